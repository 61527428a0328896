//! What indexers write to the ledger.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::spot_check::SpotCheckOutcome;
use crate::{
    api::is_default,
    document::{
        address::Route,
        key::Key,
        version::{TicketNumber, Version},
    },
    fault::Fault,
    verify::{
        lag::Lags,
        tally::{Finding, Side, Tally},
    },
};

/// Rises when indexers learn something that the operator relies on. While an upgrade replaces the
/// pods, the operator waits until all of them report this number.
pub const PROTOCOL: u32 = 1;

/// For each index, how many of the source's documents it held in a comparison's first pass.
pub type FoundCounts = BTreeMap<Side, i64>;

/// What one step of a run has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    /// Counts the root rows that were read, filtered ones included.
    pub rows: i64,
    pub tally: Tally,
    pub found: FoundCounts,
    pub has_suspects: bool,
    /// The `work::connection` of the pod that took the step. An outcome without one does not count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub connection: String,
    /// This is set while the step has yet to succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<StepFailure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spot_check: Option<SpotCheckOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub fault: Fault,
    pub attempts: u32,
}

/// A document that cannot be built or written: a dead letter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub key: Key,
    /// The reason may quote the document.
    pub reason: String,
    /// When the document was last given all the time that one may take, and did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_at: Option<jiff::Timestamp>,
    /// The routes at which the document may have a copy. Those copies are deleted once it is written.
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

/// An indexer's word that changes may have been lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GapNote {
    /// This tells the note from the one before it, which may have the same cause.
    pub noticed_at: jiff::Timestamp,
    pub cause: String,
}

/// An indexer's word that a document has a version which is no ticket. Another client has written
/// that document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignVersion {
    pub noticed_at: jiff::Timestamp,
    pub version: Version,
}

/// The time up to which the documents that the clock changes are indexed, or on the work topic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockWatermark {
    /// By the database's clock, in microseconds since 1970.
    pub micros: i64,
    /// The ticket that gave this time.
    pub ticket: TicketNumber,
    /// When its writer means to move it on.
    pub next_turn_at: jiff::Timestamp,
}

/// An indexer's word of the columns that the connector takes a table to have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnsNote {
    pub noticed_at: jiff::Timestamp,
    /// A digest of the columns' names in their order, or an empty text if they are not known.
    pub columns: String,
}

/// What one indexer says of itself, every few seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HealthReport {
    /// The indexer's [`PROTOCOL`].
    #[serde(default)]
    pub protocol: u32,
    /// What has kept the indexer from working for a while.
    pub trouble: Option<Fault>,
    /// The lags of the last five to ten minutes.
    pub lags: Lags,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Where the last few seconds went, for each loop that was busy for most of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub efforts: BTreeMap<IndexerLoop, TimeSpent>,
    /// The previous report had to wait in the engine's queue, although a report is small.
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
    Clock,
}

/// What a loop has spent its time on, and how many documents it has built in that time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeSpent {
    pub computing_millis: u64,
    pub database_millis: u64,
    pub engine_millis: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transform_millis: u64,
    pub documents: u64,
}

impl TimeSpent {
    pub fn millis(&self) -> u64 {
        self.computing_millis + self.database_millis + self.engine_millis + self.transform_millis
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
    /// Why the request ended early.
    pub error: Option<String>,
}

/// The last write at an address. Two of these tell whether it was written in between.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LastWrite {
    /// The sequence number of the document that is there.
    Sequence(i64),
    /// No document is there. This is the version of the delete that the engine remembers, or 0.
    Deleted(Version),
}

/// A difference that may only be a change on its way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suspect {
    pub finding: Finding,
    pub stamp: LastWrite,
    /// Whether it has already outlasted one marker. It counts once it has outlasted a second.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_outlasted_a_marker: bool,
    /// A ticket from just after the difference was found. A write that delivers a later change has
    /// at least this ticket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<TicketNumber>,
    /// Whether it was written with a version that no such ticket gives, and differed afterwards.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_rewritten: bool,
}
