//! What indexers write to the ledger.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    api::is_default,
    document::{address::Route, key::Key, version::Version},
    fault::Fault,
    verify::{
        lag::Lags,
        tally::{Finding, Side, Tally},
    },
};

/// For each index, how many of the source's documents it held at the first look.
pub type FoundCounts = BTreeMap<Side, i64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    /// Root rows read, filtered ones included.
    pub rows: i64,
    pub tally: Tally,
    pub found: FoundCounts,
    pub has_suspects: bool,
    /// The `work::connection` of the pod that took the step. Empty in format 1.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub connection: String,
    /// Set if the step is yet to succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<StepFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub fault: Fault,
    pub attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub key: Key,
    /// May quote the document.
    pub reason: String,
    /// When it was last given all the time that a document may take, and did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_at: Option<jiff::Timestamp>,
    /// Where it may have a copy, which goes once the document is written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routes: BTreeSet<Route>,
}

impl Rejection {
    pub fn new(key: Key, reason: String) -> Self {
        Self {
            key,
            reason,
            timed_out_at: None,
            routes: BTreeSet::new(),
        }
    }
}

/// A document in the queue for a vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedDocument {
    pub key: Key,
    pub since: jiff::Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GapNote {
    /// Tells it from the note before.
    pub noticed_at: jiff::Timestamp,
    pub cause: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HealthReport {
    /// What has kept the indexer from working for a while.
    pub trouble: Option<Fault>,
    /// Of the last five to ten minutes.
    pub lags: Lags,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Of the last few seconds, for each loop that was busy for most of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub efforts: BTreeMap<IndexerLoop, TimeSpent>,
    /// The last pulse had to wait in the engine's queue, small as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_queued: bool,
    /// What has kept a model from answering for a while. Changes flow all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model_trouble: Option<Fault>,
}

/// One of an indexer's loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum IndexerLoop {
    Changes,
    Work,
    Vectors,
}

/// What a loop has spent its time on, and how many documents it has built in that time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeSpent {
    pub computing_millis: u64,
    pub database_millis: u64,
    pub engine_millis: u64,
    pub documents: u64,
}

impl TimeSpent {
    pub fn millis(&self) -> u64 {
        self.computing_millis + self.database_millis + self.engine_millis
    }
}

/// How far a revision has come with a `reindex` request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReindexProgress {
    pub request: String,
    pub after: Option<Key>,
    pub documents: i64,
    pub rejected: i64,
    pub is_finished: bool,
    /// Why it ended early.
    pub error: Option<String>,
}

/// Tells whether a document has been written since.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LastWrite {
    Sequence(i64),
    /// The version of the delete that the engine remembers, or 0.
    Deleted(Version),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suspect {
    pub finding: Finding,
    pub stamp: LastWrite,
}
