//! What the operator remembers of a pipeline. It is kept in a ConfigMap, so its JSON is a stored format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    records::Found,
    work::{Rules, Step},
};
use crate::{
    api::{GapStatus, Object, SweepStatus},
    document::{key::Key, plan::Plan},
    verify::{
        report::{CheckSample, Report},
        tally::{Side, Tally},
    },
};

pub const FORMAT: u32 = 1;
/// The ConfigMap's key.
pub const KEY: &str = "state.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: u32,
    pub rebuilds: u32,
    pub revisions: Vec<Revision>,
    /// The index that we last put the alias on, and keep it on.
    pub held: Option<String>,
    /// Set just before the alias moves, so that a restart can tell our own move from drift.
    pub moving_to: Option<String>,
    pub previous: Option<String>,
    /// The copy of a concrete index that we have begun to make.
    pub copy: Option<String>,
    pub is_copy_checked: bool,
    pub capture: Capture,
    pub highest_version: u64,
    pub gap: Option<GapStatus>,
    /// Counts the sweeps that have been called for. Each revision notes the last that it has done.
    pub sweeps: u64,
    pub last_swept_at: Option<Timestamp>,
    pub last_sweep: Option<SweepStatus>,
    /// By annotation.
    pub requests: BTreeMap<String, Request>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub value: String,
    pub seen_at: Timestamp,
    /// The last value that has been carried out.
    pub done: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capture {
    /// Whether anything may have been made in PostgreSQL, Kafka or Connect.
    pub begun: bool,
    /// The OID of the publication that the slot was made after.
    pub publication: Option<u32>,
    pub has_slot: bool,
    pub has_connector: bool,
    /// Kafka Connect has taken the connector, and keeps its offsets even if it is deleted.
    pub may_have_offsets: bool,
    pub reset: Option<Reset>,
    pub keys_only: bool,
    /// Raised when a topic is replaced, which restarts the indexers.
    pub topic_epoch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reset {
    /// The connector starts again from the slot's position.
    Offsets,
    OffsetsAndSlot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    /// Its index has yet to be made. Nothing is published for it.
    #[default]
    Planned,
    /// It waits for a marker from a connector that covers its tables.
    Joining,
    /// Its group's offsets are fixed, and its indexers run.
    Loading,
    Loaded,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub id: String,
    pub plan: Plan,
    pub mappings: Value,
    pub static_settings: Object,
    /// The dynamic settings that we have set, so that one which leaves the spec is unset.
    pub dynamic_settings: Vec<String>,
    pub system_id: String,
    pub warnings: Vec<String>,
    pub phase: Phase,
    /// Its index was there already, and may hold anything.
    pub adopted: bool,
    /// Its versions do not compare with this database's tickets.
    pub obsolete: bool,
    pub retiring: bool,
    pub has_served: bool,
    pub left_at: Option<Timestamp>,
    /// Values that must not change, each under the words for its change.
    pub facts: BTreeMap<String, String>,
    /// The number of the sweep that will close its open gap.
    pub gap_until: Option<u64>,
    /// The number of the sweep for its latest gap, open or not.
    pub last_gap: u64,
    pub swept: u64,
    pub run: Option<Run>,
    pub proof: Option<Proof>,
    /// Since when every comparison has been clean.
    pub clean_since: Option<Timestamp>,
    /// It has waited for a person or a soak since its last whole comparison.
    pub owes_final_proof: bool,
    /// Every change from before this time is in its index.
    pub current_as_of: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub report: Report,
    /// A gap has opened since, or the differences have been repaired.
    pub void: bool,
    /// The digest of the `verification` that it followed.
    pub settings: String,
    /// For each shard, the writes that it covers.
    pub sequence_numbers: Vec<i64>,
    pub rechecked_at: Timestamp,
}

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
    pub rules: Rules,
    pub settings: String,
    /// `State::sweeps` at its start.
    pub sweeps: u64,
    pub is_final_proof: bool,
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
    pub found: Found,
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
    Clocks {
        clock: usize,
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

impl Revision {
    /// Whether the publication and the connector must cover it.
    pub fn is_captured(&self) -> bool {
        self.phase >= Phase::Joining && !self.obsolete && !self.retiring
    }

    /// Whether its indexers run.
    pub fn is_running(&self) -> bool {
        self.is_captured() && self.phase >= Phase::Loading
    }

    pub fn valid_report(&self) -> Option<&Report> {
        self.proof.as_ref().filter(|proof| !proof.void).map(|proof| &proof.report)
    }
}

impl State {
    pub fn revision(&self, id: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.id == id)
    }

    pub fn has_open_gap(&self) -> bool {
        self.revisions.iter().any(|revision| revision.is_running() && revision.gap_until.is_some())
    }

    /// Rule 5: sweeps every running revision, and voids all earlier proof. Says whether this is news.
    pub fn open_gap(&mut self, cause: &str, now: Timestamp) -> bool {
        if !self.revisions.iter().any(Revision::is_running) {
            return false;
        }
        let is_news = !self.has_open_gap() || self.gap.as_ref().is_none_or(|gap| gap.cause != cause);
        if is_news {
            let count = self.gap.as_ref().map_or(0, |gap| gap.count) + 1;
            self.gap = Some(GapStatus { count, cause: cause.into(), opened_at: now, open: true });
        }
        self.sweeps += 1;
        for revision in self.revisions.iter_mut().filter(|revision| revision.is_running()) {
            (revision.gap_until, revision.last_gap) = (Some(self.sweeps), self.sweeps);
            revision.clean_since = None;
            revision.proof.iter_mut().for_each(|proof| proof.void = true);
            // A backfill or a sweep still does good, and to restart it at each gap could starve it.
            revision.run.take_if(|run| matches!(run.task, Task::Verify | Task::Soak));
        }
        is_news
    }

    /// Nothing that was built can be kept current any more.
    pub fn start_over(&mut self) {
        self.rebuilds += 1;
        self.highest_version = 0;
        self.capture.reset = Some(Reset::OffsetsAndSlot);
        self.revisions.iter_mut().for_each(|revision| (revision.obsolete, revision.run) = (true, None));
    }
}
