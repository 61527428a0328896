//! What Debezium's connectors have in common.

use std::collections::BTreeSet;

use crate::{
    api::{Names, Spec, digest},
    document::{
        plan::{Column, Plan},
        types::Type,
    },
    protocol::state::History,
    stream::{
        CONFIG_HEADER,
        connect::{Config, PASSWORD},
    },
};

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
    /// The certificate that vouches for the server.
    pub ca: Option<String>,
}

pub struct Settings<'a> {
    pub names: &'a Names,
    pub login: &'a Login,
    pub spec: &'a Spec,
    pub plans: Vec<&'a Plan>,
    /// For a connector that must keep track of the tables' definitions itself.
    pub history: Option<&'a History>,
    /// Leave out the columns that only serve to skip an update.
    pub keys_only: bool,
    /// Has the task fail, and so show its error, where Debezium would retry without end.
    pub fails_fast: bool,
    pub max_message_bytes: u64,
}

/// Matches just this text. The lists are split at commas, and Connect expands `${`, so neither may appear.
pub(super) fn exactly(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_alphanumeric() || c == '_' {
            c.to_string()
        } else {
            format!("\\x{{{:x}}}", c as u32)
        }
    };
    text.split('.')
        .map(|part| part.chars().map(escape).collect::<String>())
        .collect::<Vec<_>>()
        .join("\\.")
}

pub(super) fn set<'a>(config: &mut Config, entries: impl IntoIterator<Item = (&'a str, &'a str)>) {
    config.extend(
        entries
            .into_iter()
            .map(|(key, value)| (key.into(), value.into())),
    );
}

impl Settings<'_> {
    /// For the tables, and for their columns that lead to a document or show that an update is irrelevant.
    pub(super) fn patterns(&self, is_comparable: fn(&Type) -> bool) -> (Vec<String>, Vec<String>) {
        let (mut tables, mut columns) = (BTreeSet::new(), BTreeSet::new());
        for table in self.plans.iter().flat_map(|plan| &plan.tables) {
            tables.insert(exactly(&table.name.to_string()));
            let compared = |column: &Column| {
                table.full_identity && !self.keys_only && is_comparable(&column.ty)
            };
            let wanted = table
                .columns
                .values()
                .filter(|column| table.identity.contains(&column.name) || compared(column));
            columns
                .extend(wanted.map(|column| exactly(&format!("{}.{}", table.name, column.name))));
        }
        (Vec::from_iter(tables), Vec::from_iter(columns))
    }

    /// A dialect adds its own, and says what the transforms `changes` and `markers` match.
    pub(super) fn common(&self) -> Config {
        let Self { names, login, .. } = self;
        let router = "org.apache.kafka.connect.transforms.RegexRouter";
        let json = "org.apache.kafka.connect.json.JsonConverter";
        let is_in_a_hurry = self.spec.index.refresh_on_write == Some(true);
        let entries = [
            ("database.hostname", login.host.as_str()),
            ("database.port", &login.port.to_string()),
            ("database.user", &login.user),
            ("topic.prefix", &names.connector()),
            ("skipped.operations", "none"),
            ("tombstones.on.delete", "false"),
            ("extended.headers.enabled", "false"),
            ("decimal.handling.mode", "string"),
            ("binary.handling.mode", "hex"),
            ("event.converting.failure.handling.mode", "fail"),
            ("heartbeat.interval.ms", "10000"),
            // A change waits this long up to twice, and each poll ends in a busy wait of up to 1 ms, even at rest.
            ("poll.interval.ms", if is_in_a_hurry { "4" } else { "100" }),
            ("max.queue.size.in.bytes", "67108864"),
            ("retriable.restart.connector.wait.ms", "2000"),
            ("key.converter", json),
            ("key.converter.schemas.enable", "false"),
            ("key.converter.replace.null.with.default", "false"),
            ("value.converter", json),
            ("value.converter.schemas.enable", "false"),
            ("value.converter.replace.null.with.default", "false"),
            ("producer.override.compression.type", "lz4"),
            ("producer.override.batch.size", "131072"),
            ("producer.override.linger.ms", "2"),
            (
                "producer.override.max.request.size",
                &self.max_message_bytes.to_string(),
            ),
            (
                "producer.override.buffer.memory",
                &(2 * self.max_message_bytes).to_string(),
            ),
            ("transforms.changes.type", router),
            ("transforms.changes.replacement", &names.changes_topic()),
            ("transforms.markers.type", router),
            ("transforms.markers.replacement", &names.markers_topic()),
            (
                "transforms.stamp.type",
                "org.apache.kafka.connect.transforms.InsertHeader",
            ),
            ("transforms.stamp.header", CONFIG_HEADER),
        ];
        let mut config = Config::new();
        set(&mut config, entries);
        config
    }

    /// Adds the user's own settings, the digest and the password.
    pub(super) fn seal(&self, mut config: Config) -> Config {
        config.extend(self.spec.connect.config.clone().unwrap_or_default());
        // With less, Kafka can lose a change that Debezium has moved past.
        config.insert("producer.override.acks".into(), "all".into());
        config.insert(
            DIGEST.into(),
            format!("c{}", digest(&(&config, &self.login.credentials), 12)),
        );
        config.insert(PASSWORD.into(), self.login.password.clone());
        config
    }
}

pub fn digest_of(config: &Config) -> &str {
    config.get(DIGEST).map_or("", String::as_str)
}

/// Why a task failed, by its stack trace.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The log no longer has the stored offset, or cannot be read from there.
    PositionLost,
    /// It has lost track of a table's definition, and cannot read its changes.
    SchemaLost,
    /// A change is too large for Kafka, or Debezium cannot parse or convert it.
    UnfitValue,
    /// Any connector on the worker can have used up its heap, so this says nothing of our values.
    OutOfMemory,
    Other,
}

/// Signs in a stack trace of a change that is too large for Kafka, or that cannot be converted.
pub(super) const UNFIT_VALUE: [&str; 3] = [
    "RecordTooLargeException",
    "Failed to properly convert",
    "errors.DataException",
];

pub(super) const LOST_CONNECTION: [&str; 6] = [
    "java.net.",
    "EOFException",
    "FATAL:",
    "connection has been closed",
    "InterruptedException",
    "DatabaseHeartbeatImpl",
];

/// The exceptions' names only, since their messages can quote rows.
pub fn exceptions(trace: &str) -> String {
    let heads = trace
        .lines()
        .filter(|line| !line.starts_with(char::is_whitespace));
    let names = heads.filter_map(|line| {
        line.trim_start_matches("Caused by: ")
            .split(':')
            .next()?
            .rsplit('.')
            .next()
    });
    let is_name = |name: &&str| {
        name.chars().all(|c| c.is_ascii_alphanumeric())
            && (name.ends_with("Exception") || name.ends_with("Error"))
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
    fn a_trace_gives_up_no_values() {
        let trace = "a.b.ConnectException: row (secret)\nmore secret\n\tat x.Y\nCaused by: c.DataException: secret";
        assert_eq!(exceptions(trace), "ConnectException, DataException");
    }
}
