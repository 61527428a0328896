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
