//! What the operator remembers of the database, the connector and the topics.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Connect, is_default},
    protocol::lineage::Site,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capture {
    /// The database that the URI leads to, once anything of ours can be there.
    pub source: Option<Site>,
    /// Databases that may still have our slot or publication.
    pub former_sources: Vec<Former<Site>>,
    /// The Kafka Connect that last answered.
    pub connect: Option<Connect>,
    /// Those that may still run our connector.
    pub former_connects: Vec<Former<Connect>>,
    /// Until it has, no topic can have been made.
    pub has_kafka_answered: bool,
    /// The OID of the publication that the slot was made after.
    pub publication: Option<u32>,
    pub reset: Option<Reset>,
    pub keys_only: bool,
    /// The connector must read the catalog again, and no sweep can close a gap until it has.
    #[serde(skip_serializing_if = "is_default")]
    pub must_restart: bool,
    /// Raised when a topic is replaced, which restarts the indexers.
    pub topic_epoch: u32,
    /// The brokers' limit on a message, once they have refused the default.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_message_bytes: Option<u64>,
    /// The operator may have started a Connect worker of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub has_worker: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub history: Option<History>,
}

/// Where a connector notes the tables' definitions, if its log does not carry them. A new one is read from the catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// `None` if it is kept in the connector's memory.
    pub topic: Option<String>,
    /// The digest of the tables that it was begun for.
    pub tables: String,
    /// Its topic has been seen.
    pub is_made: bool,
    /// Those before it have been removed.
    pub is_tidy: bool,
    /// The connector has had a position, so from now on it must fail if it has none.
    pub has_position: bool,
}

/// A place that the spec no longer names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Former<T> {
    pub place: T,
    pub since: Timestamp,
    /// A standby has taken its place, so it is expected to be gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_failed_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reset {
    /// The connector starts again from the slot's position.
    Offsets,
    OffsetsAndSlot,
}
