//! A backfill, verification or sweep that is under way.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::is_default,
    document::key::Key,
    protocol::{
        records::FoundCounts,
        work::{ComparisonRules, Step},
    },
    verify::{
        report::CheckSample,
        tally::{Side, Tally},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Backfill,
    Verify,
    Sweep,
    /// Compares just the documents written since the last comparison.
    Soak,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub task: Task,
    pub started_at: Timestamp,
    pub rules: ComparisonRules,
    pub settings: String,
    /// `State::sweeps` at its start.
    pub sweeps: u64,
    pub is_final_proof: bool,
    /// It is a round of the continuous sweep, which nothing waits for and which gives way to any other run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_continuous: bool,
    pub stage: Stage,
    /// Sent, with no outcome yet.
    pub pending: Vec<Step>,
    /// Steps with suspects, and the time up to which changes must be indexed before those are settled.
    pub suspects: Vec<(String, Timestamp)>,
    /// The throttle allows the next step then.
    pub next_step_at: Timestamp,
    pub rows: i64,
    pub estimated_rows: i64,
    pub tally: Tally,
    pub found: FoundCounts,
    /// For each index, its shards' sequence numbers before the first range was compared.
    pub numbers_at_start: BTreeMap<Side, Vec<i64>>,
    pub sequence_numbers: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    CatchingUp,
    /// Transactions older than this one may have written rows for which no event will come.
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
    Ranges {
        after: Option<Key>,
    },
    /// The last ranges must be in before the scans can be planned.
    LastRanges,
    Scans(Vec<ShardScan>),
    Draining,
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
    pub shard: usize,
    pub after: i64,
    pub until: i64,
    /// Sequence numbers for each document that is still there.
    pub spread: i64,
}

impl Run {
    /// So far.
    pub fn repaired(&self) -> i64 {
        if self.task == Task::Sweep {
            self.tally.repairable()
        } else {
            0
        }
    }
}
