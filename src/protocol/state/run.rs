//! A backfill, verification or sweep that is under way.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::is_default,
    document::key::Key,
    protocol::scan::{ScanSpan, Watermarks},
    protocol::{
        records::FoundCounts,
        work::{ComparisonRules, Step},
    },
    verify::{
        report::CheckSample,
        tally::{Side, Tally},
    },
};

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Backfill,
    Verify,
    Sweep,
    /// Compares just the documents written since the last comparison.
    Soak,
}

/// A run, and all that it has found so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub task: Task,
    pub started_at: Timestamp,
    pub rules: ComparisonRules,
    /// The digest of the spec's `verification` that the run follows.
    pub settings: String,
    /// What `State::sweeps` was at the run's start.
    pub sweeps: u64,
    /// Whether this is the whole comparison that `Revision::owes_final_proof` asks for.
    pub is_final_proof: bool,
    /// Whether this is a poll, or a round of the continuous sweep. Nothing waits for such a run,
    /// and it gives way to any other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_continuous: bool,
    /// Whether this is a poll.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_poll: bool,
    /// What `PlanFit::refreshes` was at the run's start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refreshes: String,
    pub stage: Stage,
    /// The steps that have been sent, and have no outcome yet.
    pub pending: Vec<Step>,
    /// The steps that have found suspects. Each has the time up to which changes must be indexed
    /// before its suspects are settled.
    pub suspects: Vec<(String, Timestamp)>,
    /// When the throttle allows the next step.
    pub next_step_at: Timestamp,
    pub rows: i64,
    pub estimated_rows: i64,
    pub tally: Tally,
    pub found: FoundCounts,
    /// For each index, its shards' sequence numbers before the first range was compared.
    pub numbers_at_start: BTreeMap<Side, Watermarks>,
    /// For each shard, the sequence number up to which the run covers writes.
    pub sequence_numbers: Watermarks,
}

/// Where a run stands. The stages come in this order, and a task skips those that it does not need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    CatchingUp,
    /// Waits for the transactions that are older than `before`. They may have written rows for
    /// which no event will come.
    AwaitingTransactions {
        before: u64,
    },
    /// Brings the `changedAt` table in line with the rows, for one changed-at column at a time.
    #[serde(rename = "Clocks")]
    ChangedAt {
        /// The column's position in the plan.
        #[serde(rename = "clock")]
        column: usize,
        after: Option<Key>,
    },
    /// Cuts the root table's keys into ranges, and sends a step for each.
    Ranges {
        after: Option<Key>,
    },
    /// Waits for the outcomes of the last ranges, which must be in before the scans can be planned.
    LastRanges,
    /// Scans the indices' shards.
    Scans(Vec<ShardScan>),
    /// Waits until every step has its outcome, and every suspect is settled.
    Draining,
    /// Waits until the checks that end a comparison can be judged.
    Checking {
        samples: Vec<CheckSample>,
        writes_before: i64,
        taken_at: Timestamp,
    },
}

/// What is left to scan of one shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardScan {
    pub side: Side,
    #[serde(flatten)]
    pub span: ScanSpan,
    /// How many sequence numbers there are for each document that is still in the shard.
    pub spread: i64,
}

impl Run {
    /// Returns the number of documents that the run has repaired so far.
    pub fn repaired(&self) -> i64 {
        if self.task == Task::Sweep {
            self.tally.repairable()
        } else {
            0
        }
    }
}
