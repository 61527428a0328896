//! The connector's configuration.

use crate::{
    document::types::Type,
    source::{
        connector::{self, Failure, LOST_CONNECTION, Settings, UNFIT_VALUE, exactly},
        postgres::checks::prerequisites,
    },
    stream::connect::{CLASS, Config, PASSWORD, has_placeholder},
};

/// Names a file on the workers, in place of the certificate that we would send.
pub const OWN_TRUST: &str = "database.sslrootcert";
const CERTIFICATE: &str = "driver.sslfactoryarg";
pub const CONNECTOR: &str = "io.debezium.connector.postgresql.PostgresConnector";

pub fn config(settings: &Settings) -> Config {
    let Settings { names, login, .. } = settings;
    let prefix = names.connector();
    let (tables, columns) = settings.patterns(Type::is_exact_in_events);
    let entries = [
        (CLASS, CONNECTOR),
        ("database.dbname", &login.database),
        (
            "database.sslmode",
            if login.ssl_mode == "allow" {
                "prefer"
            } else {
                login.ssl_mode
            },
        ),
        ("plugin.name", "pgoutput"),
        ("slot.name", &names.database_object()),
        (
            "publication.name",
            &prerequisites::publication_name(&settings.spec.source, names),
        ),
        ("publication.autocreate.mode", "disabled"),
        ("snapshot.mode", "no_data"),
        ("table.include.list", &tables.join(",")),
        ("column.include.list", &columns.join(",")),
        ("message.prefix.include.list", &exactly(&prefix)),
        // `values` reads these forms. Debezium parses PostgreSQL's text, and misreads other styles of it.
        (
            "driver.options",
            "-c bytea_output=hex -c intervalstyle=postgres -c lc_monetary=C -c extra_float_digits=1",
        ),
        ("time.precision.mode", "isostring"),
        ("interval.handling.mode", "string"),
        // Keeps the slot moving on idle tables even while the operator is away.
        (
            "heartbeat.action.query",
            &format!(
                "select set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, '{prefix}', '')"
            ),
        ),
        ("slot.retry.delay.ms", "2000"),
        ("status.update.interval.ms", "2000"),
        ("transforms", "changes,markers,stamp"),
        ("transforms.changes.regex", &format!("{prefix}\\..*\\..*")),
        (
            "transforms.markers.regex",
            &format!("{prefix}\\.message|__debezium-heartbeat\\..*"),
        ),
    ];
    let mut config = settings.common();
    connector::set(&mut config, entries);
    if settings.fails_fast {
        config.insert("errors.max.retries".into(), "0".into());
    }
    if settings
        .plans
        .iter()
        .any(|plan| !plan.changed_at.is_empty())
    {
        // A change of key comes as a delete and an insert, and only a header links the two.
        let new_key = [
            ("transforms", "changes,markers,stamp,key"),
            (
                "transforms.key.type",
                "io.debezium.transforms.HeaderToValue",
            ),
            ("transforms.key.headers", "__debezium.newkey"),
            ("transforms.key.fields", "new_key"),
            ("transforms.key.operation", "move"),
        ];
        connector::set(&mut config, new_key);
    }
    if let Some(ca) = &login.ca {
        // The one way to give the driver a certificate that is not a file on the worker.
        config.insert(
            "database.sslfactory".into(),
            "org.postgresql.ssl.SingleCertValidatingFactory".into(),
        );
        config.insert(CERTIFICATE.into(), ca.trim().into());
    } else if login.ssl_mode.starts_with("verify") && !settings.spec.connect.sets(OWN_TRUST) {
        config.insert(
            "database.sslfactory".into(),
            "org.postgresql.ssl.DefaultJavaSSLFactory".into(),
        );
    }
    let mut config = settings.seal(config);
    let connect = &settings.spec.connect;
    if connect.password.is_none() && !connect.is_managed() && has_placeholder(&login.password) {
        config.insert(PASSWORD.into(), shielded(&login.password));
    }
    config
}

/// The same password to SCRAM, which drops soft hyphens, and no placeholder to Kafka Connect.
fn shielded(password: &str) -> String {
    password.replace("${", "$\u{ad}{")
}

/// Whatever is thrown below these will be thrown again for the same change, unless it is a lost connection.
const HANDLING_A_CHANGE: [&str; 3] = [
    "PgOutputMessageDecoder",
    "PostgresChangeRecordEmitter",
    "EventDispatcher.dispatchDataChangeEvent",
];

pub fn failure(trace: &str) -> Failure {
    let mentions = |signs: &[&str]| signs.iter().any(|sign| trace.contains(sign));
    let predates_publication =
        |line: &str| line.contains("publication \"") && line.contains("\" does not exist");
    if mentions(&["OutOfMemoryError"]) {
        Failure::OutOfMemory
    } else if mentions(&[
        "no longer available on the server",
        "can no longer get changes",
        "can no longer access replication slot",
    ]) || trace.lines().any(predates_publication)
    {
        Failure::PositionLost
    } else if mentions(&UNFIT_VALUE)
        || (mentions(&HANDLING_A_CHANGE) && !mentions(&LOST_CONNECTION))
    {
        Failure::UnfitValue
    } else {
        Failure::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_without_memory_says_nothing_of_our_values() {
        let unfit =
            "ConnectException\n\tat io.debezium.connector.postgresql.PostgresChangeRecordEmitter";
        assert_eq!(failure(unfit), Failure::UnfitValue);
        assert_eq!(
            failure(&format!("{unfit}\nCaused by: java.lang.OutOfMemoryError")),
            Failure::OutOfMemory
        );
    }

    #[test]
    fn any_error_in_decoding_is_the_changes_but_a_lost_connection() {
        let decoding = "NumberFormatException\n\tat io.debezium.connector.postgresql.connection.pgoutput.PgOutputMessageDecoder";
        assert_eq!(failure(decoding), Failure::UnfitValue);
        assert_eq!(
            failure(&format!("{decoding}\nCaused by: java.net.SocketException")),
            Failure::Other
        );
    }
}
