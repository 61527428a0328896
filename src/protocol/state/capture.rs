//! What the operator remembers of the database, the connector and the topics.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::continuity::BinlogPosition;
use crate::{
    api::{Connect, is_default},
    protocol::lineage::Site,
};

/// What the operator remembers of the path from the database's log to Kafka.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capture {
    /// The database that the URI leads to, once anything of ours can be there.
    pub source: Option<Site>,
    /// Databases that may still have our slot or publication.
    pub former_sources: Vec<Former<Site>>,
    /// The Kafka Connect that last answered.
    pub connect: Option<Connect>,
    /// The Kafka Connect clusters that may still run our connector.
    pub former_connects: Vec<Former<Connect>>,
    /// Whether Kafka has ever answered. Until it has, no topic can have been made.
    pub has_kafka_answered: bool,
    /// The OID of the publication that existed when the slot was made.
    pub publication: Option<u32>,
    /// A reset of the connector's position that is under way.
    pub reset: Option<Reset>,
    /// Whether events carry only keys, because a value once could not pass through Kafka.
    pub keys_only: bool,
    /// Whether the connector must read the catalog again. No sweep can close a gap until it has.
    #[serde(skip_serializing_if = "is_default")]
    pub must_restart: bool,
    /// Rises when a topic is replaced, which restarts the indexers.
    pub topic_epoch: u32,
    /// The brokers' limit on a message, once they have refused the default.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_message_bytes: Option<u64>,
    /// Whether the operator may have started a Connect worker of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub has_worker: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub history: Option<SchemaHistory>,
    #[serde(skip_serializing_if = "is_default")]
    pub binlog: Option<BinlogPosition>,
}

/// The schema history: where a connector notes the tables' definitions, if its log does not carry
/// them. A new history is read from the catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SchemaHistory {
    /// The history's topic, or `None` if the history is kept in the connector's memory.
    pub topic: Option<String>,
    /// The digest of the tables that the history was begun for.
    pub tables: String,
    /// Whether the history's topic has been seen.
    pub is_made: bool,
    /// Whether the histories before this one have been removed.
    pub is_tidy: bool,
    /// Whether the connector has ever had a position. From then on, it must fail if it has none.
    pub has_position: bool,
}

/// A place that the spec no longer names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Former<T> {
    pub place: T,
    pub since: Timestamp,
    /// Whether a standby has taken its place, so that it is expected to be gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_failed_over: bool,
}

/// How much of the connector's position is thrown away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reset {
    /// The connector starts again from the slot's position.
    Offsets,
    /// The slot is replaced as well.
    OffsetsAndSlot,
}
