//! What Debezium's connectors have in common: most of their settings, and how their tasks fail.

use std::collections::BTreeSet;

use crate::{
    api::{Names, Spec, digest},
    document::{plan::Plan, types::Type},
    protocol::state::SchemaHistory,
    stream::{
        CONFIG_HEADER,
        connect::{Config, PASSWORD},
    },
};

/// The setting that holds the digest of the configuration. The connector copies the digest into a
/// header of each message.
const DIGEST: &str = "transforms.stamp.value.literal";

const JSON_CONVERTER: &str = "org.apache.kafka.connect.json.JsonConverter";
const REGEX_ROUTER: &str = "org.apache.kafka.connect.transforms.RegexRouter";
const INSERT_HEADER: &str = "org.apache.kafka.connect.transforms.InsertHeader";

/// The most exceptions to name from one stack trace.
const MOST_EXCEPTIONS: usize = 5;

/// How the connector reaches the primary. This type has no `Debug`, since it holds the password.
#[derive(Clone, Default)]
pub struct ConnectorLogin {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    /// The password, or a config provider's placeholder for the password.
    pub password: String,
    /// A text that changes with the password. It goes into the digest, so that a new password also
    /// restarts a connector that has only a placeholder.
    pub credentials: String,
    pub ssl_mode: &'static str,
    /// The certificate that vouches for the server.
    pub ca: Option<String>,
}

/// All that a connector's configuration is made from.
pub struct ConnectorSettings<'a> {
    pub names: &'a Names,
    pub login: &'a ConnectorLogin,
    pub spec: &'a Spec,
    /// The plans whose tables are captured.
    pub plans: Vec<&'a Plan>,
    /// Set for a connector that must keep track of the tables' definitions itself.
    pub history: Option<&'a SchemaHistory>,
    /// Whether to leave out the columns that only serve to skip an irrelevant update.
    pub keys_only: bool,
    /// Whether the task should fail, and so show its error, where Debezium would retry without end.
    pub fails_fast: bool,
    pub max_message_bytes: u64,
}

impl ConnectorSettings<'_> {
    /// Returns the patterns of the tables to capture, and then the patterns of their columns.
    ///
    /// A column is captured if it leads to a document, or if its old and new values can show that
    /// an update is irrelevant.
    pub(super) fn patterns(&self, is_comparable: fn(&Type) -> bool) -> (Vec<String>, Vec<String>) {
        let mut tables = BTreeSet::new();
        let mut columns = BTreeSet::new();

        for table in self.plans.iter().flat_map(|plan| &plan.tables) {
            tables.insert(exactly(&table.name.to_string()));

            let can_skip_updates = table.full_identity && !self.keys_only;
            for column in table.columns.values() {
                let leads_to_documents = table.identity.contains(&column.name);
                let is_compared = can_skip_updates && is_comparable(&column.ty);
                if leads_to_documents || is_compared {
                    columns.insert(exactly(&format!("{}.{}", table.name, column.name)));
                }
            }
        }
        (tables.into_iter().collect(), columns.into_iter().collect())
    }

    /// Returns the settings that every connector has. A dialect adds its own settings, among them
    /// what the transforms `changes` and `markers` match.
    pub(super) fn common(&self) -> Config {
        let mut config = Config::new();
        self.set_capturing(&mut config);
        set_converters(&mut config);
        self.set_producer(&mut config);
        self.set_transforms(&mut config);
        config
    }

    /// Completes a configuration with the user's own settings, the digest and the password.
    pub(super) fn seal(&self, mut config: Config) -> Config {
        if let Some(user_settings) = &self.spec.connect.config {
            config.extend(user_settings.clone());
        }
        // With fewer acknowledgements, Kafka can lose a change that Debezium has moved past.
        config.insert("producer.override.acks".into(), "all".into());

        let digest = digest(&(&config, &self.login.credentials), 12);
        config.insert(DIGEST.into(), format!("c{digest}"));
        config.insert(PASSWORD.into(), self.login.password.clone());
        config
    }

    /// Sets how the connector logs in and reads the log.
    fn set_capturing(&self, config: &mut Config) {
        // A change waits for the poll interval up to twice. A short interval has its cost, since
        // each poll ends in a busy wait of up to 1 ms, even when nothing changes.
        let is_in_a_hurry = self.spec.index.refresh_on_write == Some(true);
        let poll_interval = if is_in_a_hurry { "4" } else { "100" };

        let entries = [
            ("database.hostname", self.login.host.as_str()),
            ("database.port", &self.login.port.to_string()),
            ("database.user", &self.login.user),
            ("topic.prefix", &self.names.connector()),
            ("skipped.operations", "none"),
            ("tombstones.on.delete", "false"),
            ("extended.headers.enabled", "false"),
            ("decimal.handling.mode", "string"),
            ("binary.handling.mode", "hex"),
            ("event.converting.failure.handling.mode", "fail"),
            ("heartbeat.interval.ms", "10000"),
            ("poll.interval.ms", poll_interval),
            ("max.queue.size.in.bytes", "67108864"),
            ("retriable.restart.connector.wait.ms", "2000"),
        ];
        set(config, entries);
    }

    /// Sets how the connector sends messages to Kafka.
    fn set_producer(&self, config: &mut Config) {
        let request_bytes = self.max_message_bytes.to_string();
        let buffer_bytes = (2 * self.max_message_bytes).to_string();

        let entries = [
            ("producer.override.compression.type", "lz4"),
            ("producer.override.batch.size", "131072"),
            ("producer.override.linger.ms", "2"),
            ("producer.override.max.request.size", &request_bytes),
            ("producer.override.buffer.memory", &buffer_bytes),
        ];
        set(config, entries);
    }

    /// Sets the transforms that send each message to its topic and stamp it with the digest.
    fn set_transforms(&self, config: &mut Config) {
        let changes_topic = self.names.changes_topic();
        let markers_topic = self.names.markers_topic();

        let entries = [
            ("transforms.changes.type", REGEX_ROUTER),
            ("transforms.changes.replacement", &changes_topic),
            ("transforms.markers.type", REGEX_ROUTER),
            ("transforms.markers.replacement", &markers_topic),
            ("transforms.stamp.type", INSERT_HEADER),
            ("transforms.stamp.header", CONFIG_HEADER),
        ];
        set(config, entries);
    }
}

/// Returns the digest that a configuration was sealed with, or an empty text if it has none.
pub fn digest_of(config: &Config) -> &str {
    config.get(DIGEST).map_or("", String::as_str)
}

/// Adds settings to a configuration, and replaces any that have the same keys.
pub(super) fn set<'a>(config: &mut Config, entries: impl IntoIterator<Item = (&'a str, &'a str)>) {
    for (key, value) in entries {
        config.insert(key.into(), value.into());
    }
}

/// Returns a regular expression that matches exactly this text.
///
/// Debezium splits its lists of patterns at commas, and Connect expands `${`. Neither may appear in
/// a pattern, so such characters are written as their codes.
pub(super) fn exactly(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => pattern.push(character),
            '.' => pattern.push_str("\\."),
            _ => pattern.push_str(&format!("\\x{{{:x}}}", u32::from(character))),
        }
    }
    pattern
}

/// Sets keys and values to be plain JSON, in which a null stays a null.
fn set_converters(config: &mut Config) {
    let entries = [
        ("key.converter", JSON_CONVERTER),
        ("key.converter.schemas.enable", "false"),
        ("key.converter.replace.null.with.default", "false"),
        ("value.converter", JSON_CONVERTER),
        ("value.converter.schemas.enable", "false"),
        ("value.converter.replace.null.with.default", "false"),
    ];
    set(config, entries);
}

/// Why a connector's task has failed, as far as its stack trace tells.
#[derive(Debug, PartialEq)]
pub enum TaskFailure {
    /// The log no longer has the stored offset, or cannot be read from there.
    PositionLost,
    /// The connector has lost track of a table's definition, and cannot read the table's changes.
    SchemaLost,
    /// A change is too large for Kafka, or Debezium cannot parse or convert it.
    UnfitValue,
    /// The worker's heap is used up. Any connector on the worker can be the cause, so this says
    /// nothing about our values.
    OutOfMemory,
    Other,
}

/// Signs in a stack trace of a change that is too large for Kafka, or that cannot be converted.
pub(super) const UNFIT_VALUE: [&str; 3] = [
    "RecordTooLargeException",
    "Failed to properly convert",
    "errors.DataException",
];

/// Signs in a stack trace that the connector has lost its connection to the database.
pub(super) const LOST_CONNECTION: [&str; 6] = [
    "java.net.",
    "EOFException",
    "FATAL:",
    "connection has been closed",
    "InterruptedException",
    "DatabaseHeartbeatImpl",
];

/// Lists the names of the first exceptions in a stack trace. Their messages are left out, since a
/// message can quote a row.
pub fn exceptions(trace: &str) -> String {
    let names: Vec<&str> = trace
        .lines()
        .filter_map(exception_name)
        .take(MOST_EXCEPTIONS)
        .collect();
    names.join(", ")
}

/// Returns the class's short name from a line such as `Caused by: a.b.DataException: text`.
/// Returns `None` for a line that begins no exception.
fn exception_name(line: &str) -> Option<&str> {
    let is_stack_frame = line.starts_with(char::is_whitespace);
    if is_stack_frame {
        return None;
    }

    let class = line.trim_start_matches("Caused by: ").split(':').next()?;
    let name = class.rsplit('.').next()?;

    let is_one_word = name.chars().all(|letter| letter.is_ascii_alphanumeric());
    let is_exception = name.ends_with("Exception") || name.ends_with("Error");
    if is_one_word && is_exception {
        Some(name)
    } else {
        None
    }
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
        let trace = "a.b.ConnectException: row (secret)\nmore secret\n\tat x.Y\n\
                     Caused by: c.DataException: secret";
        assert_eq!(exceptions(trace), "ConnectException, DataException");
    }
}
