//! What a topic should be like, and what it has been seen to be like.

use rdkafka::admin::ConfigEntry;

/// The topic setting that limits the size of a message.
pub const MESSAGE_SIZE: &str = "max.message.bytes";

/// A topic that a pipeline needs.
#[derive(Clone, Debug, PartialEq)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: i32,
    /// The replication factor. With `None`, the broker's default applies.
    pub replicas: Option<i32>,
    /// The settings that the operator keeps in force. All others are left to Kafka's administrator.
    pub settings: Vec<(&'static str, String)>,
}

/// What has been observed of a topic that exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopicState {
    pub partitions: i32,
    /// Whether the topic has all of [`TopicSpec::settings`]. It may lack them when, for example, a
    /// broker has created the topic anew by itself.
    pub has_settings: bool,
    /// Whether every partition takes a write that all its replicas in sync must acknowledge.
    pub takes_writes: bool,
}

/// How many replicas one partition has.
#[derive(Clone, Copy)]
pub(super) struct PartitionState {
    pub has_leader: bool,
    pub replicas: usize,
    pub in_sync: usize,
}

impl PartitionState {
    /// `settings` are those of the partition's topic.
    pub(super) fn takes_writes(self, settings: &[ConfigEntry]) -> bool {
        let setting = settings
            .iter()
            .find(|entry| entry.name == "min.insync.replicas");
        let least = setting
            .and_then(|entry| entry.value.as_ref()?.parse().ok())
            .unwrap_or(1);
        // Kafka asks for no more replicas in sync than a partition has.
        self.has_leader && self.in_sync >= self.replicas.min(least)
    }
}

impl TopicSpec {
    /// Returns true if each wanted setting is among the topic's `actual` settings. If Kafka has
    /// shown no settings at all, nothing is known to be wrong, and the answer is true as well.
    pub(super) fn has_settings_in(&self, actual: &[ConfigEntry]) -> bool {
        if actual.is_empty() {
            return true;
        }
        self.settings.iter().all(|(key, value)| {
            actual
                .iter()
                .any(|entry| entry.name == *key && entry.value.as_ref() == Some(value))
        })
    }
}
