//! The connector's configuration.

use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    api::{Names, digest},
    document::plan::TableUse,
    stream::{
        CONFIG_HEADER,
        connect::{CLASS, Config, DEBEZIUM, PASSWORD},
    },
};

/// Names a file on the workers, in place of the certificate that we would send.
pub const OWN_TRUST: &str = "database.sslrootcert";
const CERTIFICATE: &str = "driver.sslfactoryarg";
const DIGEST: &str = "transforms.stamp.value.literal";

/// How the connector reaches the primary. Has no `Debug`, since it holds the password.
#[derive(Clone, Default)]
pub struct Login {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    /// The password, or a config provider's placeholder for it.
    pub password: String,
    /// Changes with the password, which restarts a connector that has only a placeholder.
    pub credentials: String,
    pub ssl_mode: &'static str,
    /// One certificate: the driver reads no more.
    pub ca: Option<String>,
}

pub struct Settings<'a> {
    pub names: &'a Names,
    pub login: &'a Login,
    pub publication: &'a str,
    pub tables: Vec<&'a TableUse>,
    pub has_clocks: bool,
    /// Leave out the columns that only serve to skip an update.
    pub keys_only: bool,
    /// Polls more often, which costs the worker CPU while nothing changes.
    pub low_latency: bool,
    /// Has the task fail, and so show its error, where Debezium would retry without end.
    pub fails_fast: bool,
    pub max_message_bytes: u64,
    pub overrides: Option<&'a Config>,
}

/// Matches just this text. The lists are split at commas, and Connect expands `${`, so neither may appear.
fn exactly(text: &str) -> String {
    let escape =
        |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_string() } else { format!("\\x{{{:x}}}", c as u32) };
    text.split('.').map(|part| part.chars().map(escape).collect::<String>()).collect::<Vec<_>>().join("\\.")
}

pub fn config(settings: &Settings) -> Config {
    let Settings { names, login, .. } = settings;
    let prefix = names.connector();
    let (mut tables, mut columns) = (BTreeSet::new(), BTreeSet::new());
    for table in &settings.tables {
        tables.insert(exactly(&table.name.to_string()));
        let compared = |column: &crate::document::plan::Column| {
            table.full_identity && !settings.keys_only && column.ty.is_exact_in_events()
        };
        let wanted = table.columns.values().filter(|column| table.identity.contains(&column.name) || compared(column));
        columns.extend(wanted.map(|column| exactly(&format!("{}.{}", table.name, column.name))));
    }
    let joined = |patterns: BTreeSet<String>| patterns.into_iter().collect::<Vec<_>>().join(",");
    let router = "org.apache.kafka.connect.transforms.RegexRouter";
    let json = "org.apache.kafka.connect.json.JsonConverter";
    let entries = [
        (CLASS, DEBEZIUM),
        ("database.hostname", &login.host),
        ("database.port", &login.port.to_string()),
        ("database.dbname", &login.database),
        ("database.user", &login.user),
        ("database.sslmode", if login.ssl_mode == "allow" { "prefer" } else { login.ssl_mode }),
        ("plugin.name", "pgoutput"),
        ("slot.name", &names.in_postgres()),
        ("publication.name", settings.publication),
        ("publication.autocreate.mode", "disabled"),
        ("snapshot.mode", "no_data"),
        ("topic.prefix", &prefix),
        ("table.include.list", &joined(tables)),
        ("column.include.list", &joined(columns)),
        ("message.prefix.include.list", &exactly(&prefix)),
        ("skipped.operations", "none"),
        ("tombstones.on.delete", "false"),
        ("extended.headers.enabled", "false"),
        // `decode` reads these forms. Debezium parses PostgreSQL's text, and misreads other styles of it.
        ("driver.options", "-c bytea_output=hex -c intervalstyle=postgres -c lc_monetary=C -c extra_float_digits=1"),
        ("decimal.handling.mode", "string"),
        ("time.precision.mode", "isostring"),
        ("interval.handling.mode", "string"),
        ("binary.handling.mode", "hex"),
        ("event.converting.failure.handling.mode", "fail"),
        // Keeps the slot moving on idle tables even while the operator is away.
        ("heartbeat.interval.ms", "10000"),
        (
            "heartbeat.action.query",
            &format!(
                "select set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, '{prefix}', '')"
            ),
        ),
        // A change waits this long up to twice, and each poll ends in a busy wait of up to 1 ms, even at rest.
        ("poll.interval.ms", if settings.low_latency { "4" } else { "100" }),
        ("max.queue.size.in.bytes", "67108864"),
        ("retriable.restart.connector.wait.ms", "2000"),
        ("slot.retry.delay.ms", "2000"),
        ("status.update.interval.ms", "2000"),
        ("key.converter", json),
        ("key.converter.schemas.enable", "false"),
        ("key.converter.replace.null.with.default", "false"),
        ("value.converter", json),
        ("value.converter.schemas.enable", "false"),
        ("value.converter.replace.null.with.default", "false"),
        ("producer.override.compression.type", "lz4"),
        ("producer.override.batch.size", "131072"),
        ("producer.override.linger.ms", "2"),
        ("producer.override.max.request.size", &settings.max_message_bytes.to_string()),
        ("producer.override.buffer.memory", &(2 * settings.max_message_bytes).to_string()),
        ("transforms", "changes,markers,stamp"),
        ("transforms.changes.type", router),
        ("transforms.changes.regex", &format!("{prefix}\\..*\\..*")),
        ("transforms.changes.replacement", &names.changes_topic()),
        ("transforms.markers.type", router),
        ("transforms.markers.regex", &format!("{prefix}\\.message|__debezium-heartbeat\\..*")),
        ("transforms.markers.replacement", &names.markers_topic()),
        ("transforms.stamp.type", "org.apache.kafka.connect.transforms.InsertHeader"),
        ("transforms.stamp.header", CONFIG_HEADER),
    ];
    let mut config: Config = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    if settings.fails_fast {
        config.insert("errors.max.retries".into(), "0".into());
    }
    if settings.has_clocks {
        // A change of key comes as a delete and an insert, and only a header links the two.
        let new_key = [
            ("transforms", "changes,markers,stamp,key"),
            ("transforms.key.type", "io.debezium.transforms.HeaderToValue"),
            ("transforms.key.headers", "__debezium.newkey"),
            ("transforms.key.fields", "new_key"),
            ("transforms.key.operation", "move"),
        ];
        config.extend(new_key.map(|(key, value)| (key.into(), value.into())));
    }
    let has_own_trust = settings.overrides.is_some_and(|overrides| overrides.contains_key(OWN_TRUST));
    if let Some(ca) = &login.ca {
        // The one way to give the driver a certificate that is not a file on the worker.
        config.insert("database.sslfactory".into(), "org.postgresql.ssl.SingleCertValidatingFactory".into());
        config.insert(CERTIFICATE.into(), ca.trim().into());
    } else if login.ssl_mode.starts_with("verify") && !has_own_trust {
        config.insert("database.sslfactory".into(), "org.postgresql.ssl.DefaultJavaSSLFactory".into());
    }
    config.extend(settings.overrides.cloned().unwrap_or_default());
    // With less, Kafka can lose a change that Debezium has moved past.
    config.insert("producer.override.acks".into(), "all".into());
    config.insert(DIGEST.into(), format!("c{}", digest(&(&config, &login.credentials), 12)));
    config.insert(PASSWORD.into(), login.password.clone());
    config
}

pub fn digest_of(config: &Config) -> &str {
    config.get(DIGEST).map_or("", String::as_str)
}

/// The URI and the certificate with which a connector logs in, unless its password is a placeholder.
pub fn uri_of(config: &Config) -> Option<(String, Option<String>)> {
    let encoded = |key: &str| Some(utf8_percent_encode(config.get(key)?, NON_ALPHANUMERIC).to_string());
    if config.get(PASSWORD)?.starts_with("${") {
        return None;
    }
    let uri = format!(
        "postgresql://{}:{}@{}:{}/{}?sslmode={}",
        encoded("database.user")?,
        encoded(PASSWORD)?,
        encoded("database.hostname")?,
        config.get("database.port")?,
        encoded("database.dbname")?,
        config.get("database.sslmode")?,
    );
    Some((uri, config.get(CERTIFICATE).cloned()))
}

/// Why a task failed, by its stack trace.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The stored offset lies before what the slot still has, or before the publication was made.
    PositionLost,
    /// A change is too large for Kafka, or Debezium cannot parse or convert it.
    UnfitValue,
    /// Any connector on the worker can have used up its heap, so this says nothing of our values.
    OutOfMemory,
    Other,
}

/// Whatever is thrown below these will be thrown again for the same change, unless it is a lost connection.
const HANDLING_A_CHANGE: [&str; 3] =
    ["PgOutputMessageDecoder", "PostgresChangeRecordEmitter", "EventDispatcher.dispatchDataChangeEvent"];
const LOST_CONNECTION: [&str; 6] = [
    "java.net.",
    "EOFException",
    "FATAL:",
    "connection has been closed",
    "InterruptedException",
    "DatabaseHeartbeatImpl",
];

pub fn failure(trace: &str) -> Failure {
    let mentions = |signs: &[&str]| signs.iter().any(|sign| trace.contains(sign));
    let predates_publication = |line: &str| line.contains("publication \"") && line.contains("\" does not exist");
    if mentions(&["OutOfMemoryError"]) {
        Failure::OutOfMemory
    } else if mentions(&[
        "no longer available on the server",
        "can no longer get changes",
        "can no longer access replication slot",
    ]) || trace.lines().any(predates_publication)
    {
        Failure::PositionLost
    } else if mentions(&["RecordTooLargeException", "Failed to properly convert", "errors.DataException"])
        || (mentions(&HANDLING_A_CHANGE) && !mentions(&LOST_CONNECTION))
    {
        Failure::UnfitValue
    } else {
        Failure::Other
    }
}

/// The exceptions' names only, since their messages can quote rows.
pub fn exceptions(trace: &str) -> String {
    let heads = trace.lines().filter(|line| !line.starts_with(char::is_whitespace));
    let names = heads.filter_map(|line| line.trim_start_matches("Caused by: ").split(':').next()?.rsplit('.').next());
    let is_name = |name: &&str| {
        name.chars().all(|c| c.is_ascii_alphanumeric()) && (name.ends_with("Exception") || name.ends_with("Error"))
    };
    names.filter(is_name).take(5).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_a_list_or_start_a_placeholder() {
        assert_eq!(exactly("s.a,b${é"), r"s\.a\x{2c}b\x{24}\x{7b}\x{e9}");
    }

    #[test]
    fn a_worker_without_memory_says_nothing_of_our_values() {
        let unfit = "ConnectException\n\tat io.debezium.connector.postgresql.PostgresChangeRecordEmitter";
        assert_eq!(failure(unfit), Failure::UnfitValue);
        assert_eq!(failure(&format!("{unfit}\nCaused by: java.lang.OutOfMemoryError")), Failure::OutOfMemory);
    }

    #[test]
    fn any_error_in_decoding_is_the_changes_but_a_lost_connection() {
        let decoding =
            "NumberFormatException\n\tat io.debezium.connector.postgresql.connection.pgoutput.PgOutputMessageDecoder";
        assert_eq!(failure(decoding), Failure::UnfitValue);
        assert_eq!(failure(&format!("{decoding}\nCaused by: java.net.SocketException")), Failure::Other);
    }

    #[test]
    fn a_trace_gives_up_no_values() {
        let trace = "a.b.ConnectException: row (secret)\nmore secret\n\tat x.Y\nCaused by: c.DataException: secret";
        assert_eq!(exceptions(trace), "ConnectException, DataException");
    }
}
