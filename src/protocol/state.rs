//! What the operator remembers of a pipeline. It is kept in a ConfigMap, so its JSON is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    lineage::{Lineage, Site},
    records::FoundCounts,
    source_id::SourceId,
    work::{ComparisonRules, Step},
};
use crate::{
    api::{Connect, Embedding, GapStatus, Object, ReindexStatus, SweepStatus, is_default},
    document::{key::Key, plan::Plan},
    verify::{
        report::{CheckSample, Report},
        tally::{Side, Tally},
    },
};

pub const FORMAT: u32 = 3;
/// The ConfigMap's key.
pub const KEY: &str = "state.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: u32,
    /// Rises with every change but for progress. Status and the ledger repeat it, which shows up an older copy.
    pub epoch: u64,
    /// The highest epoch that the ledger may hold.
    pub ledger_epoch: u64,
    /// It was once rebuilt from what existed, so it cannot vouch for what was never made.
    pub was_recovered: bool,
    pub rebuilds: u32,
    /// The highest that `rebuilds` has been, if it has gone back since.
    #[serde(skip_serializing_if = "is_default")]
    pub most_rebuilds: u32,
    pub revisions: Vec<Revision>,
    /// The index that we last put the alias on, and keep it on.
    pub held: Option<String>,
    /// Set just before the alias moves, so that a restart can tell our own move from drift.
    pub moving_to: Option<String>,
    pub moving_from: Option<String>,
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
    #[serde(skip_serializing_if = "is_default")]
    pub last_reindex: Option<ReindexStatus>,
    /// The aliases that we have made because the spec named them, so that one which leaves the spec is removed.
    #[serde(skip_serializing_if = "is_default")]
    pub declared_aliases: BTreeSet<String>,
    /// Others, which a rollback took along to another indexer's index. They come back with the readers.
    #[serde(skip_serializing_if = "is_default")]
    pub carried_aliases: BTreeSet<String>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rejoin {
    /// The topic holds events that its plan cannot read, such as another database's, which it must skip.
    FromTheEnd,
    FromItsOffsets,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub id: String,
    pub plan: Plan,
    /// Each with the URL and the Secrets that the spec last gave for its model.
    #[serde(skip_serializing_if = "is_default")]
    pub embeddings: Vec<Embedding>,
    /// If its index has an ingest pipeline, the `ignoreFields` that the spec last gave for that.
    #[serde(skip_serializing_if = "is_default")]
    pub ingested_fields: Vec<String>,
    /// Null after a recovery, until the spec asks for this revision.
    pub mappings: Value,
    pub static_settings: Object,
    /// The dynamic settings that we have set, so that one which leaves the spec is unset.
    pub dynamic_settings: Vec<String>,
    #[serde(flatten)]
    pub source: SourceId,
    /// The server whose rows its index is known to hold. `None` if that has yet to be shown.
    pub lineage: Option<Lineage>,
    /// The last server with the same `source` that was found to be a stranger to it.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: Option<Lineage>,
    pub warnings: Vec<String>,
    pub phase: Phase,
    /// Its index was there already, and may hold anything.
    pub adopted: bool,
    /// It can never be kept current again.
    pub obsolete: bool,
    /// Set while the URI leads to another database, to the highest version that its own had issued.
    pub detached_at_version: Option<u64>,
    /// Set while it waits for a connector that covers it again.
    pub rejoin: Option<Rejoin>,
    pub retiring: bool,
    pub has_served: bool,
    pub left_at: Option<Timestamp>,
    /// Values that must not change, by `Subject::key`.
    #[serde(alias = "facts")]
    pub fingerprints: BTreeMap<String, String>,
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

impl Request {
    pub fn is_open(&self) -> bool {
        self.done.as_ref() != Some(&self.value)
    }
}

impl Revision {
    pub fn site(&self) -> Option<Site> {
        Some(Site {
            id: self.source.clone(),
            lineage: self.lineage.clone()?,
        })
    }

    /// Whether its index is left as it is.
    pub fn is_frozen(&self) -> bool {
        self.obsolete || self.detached_at_version.is_some()
    }

    /// Whether it is being built or kept current.
    pub fn is_active(&self) -> bool {
        !self.is_frozen() && !self.retiring
    }

    /// Whether the publication and the connector must cover it.
    pub fn is_captured(&self) -> bool {
        self.is_active() && self.phase >= Phase::Joining
    }

    /// Whether it relies on every change coming through.
    pub fn has_joined(&self) -> bool {
        self.is_active() && self.phase >= Phase::Loading
    }

    /// Whether its indexers run.
    pub fn is_running(&self) -> bool {
        self.has_joined() && self.rejoin != Some(Rejoin::FromTheEnd)
    }

    /// Whether a marker tells how current it is.
    pub fn is_following(&self) -> bool {
        self.has_joined() && self.rejoin.is_none()
    }

    /// Whether it waits for a marker from a connector that covers it.
    pub fn is_joining(&self) -> bool {
        self.is_captured() && !self.is_following()
    }

    /// A revision that was recovered from its index alone has none.
    pub fn has_plan(&self) -> bool {
        !self.plan.nodes.is_empty()
    }

    pub fn valid_proof(&self) -> Option<&Proof> {
        self.proof.as_ref().filter(|proof| !proof.void)
    }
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

impl State {
    pub fn empty() -> Self {
        Self {
            format: FORMAT,
            ..Self::default()
        }
    }

    pub fn revision(&self, id: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.id == id)
    }

    pub fn highest_rebuilds(&self) -> u32 {
        self.rebuilds.max(self.most_rebuilds)
    }

    /// A count is never used twice. It would give a former revision's name, and that revision's approval would hold.
    pub fn next_rebuilds(&self) -> u32 {
        self.highest_rebuilds() + 1
    }

    pub fn captured(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter(|revision| revision.is_captured())
    }

    pub fn joined(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter(|revision| revision.has_joined())
    }

    /// The latest time as of which any revision is current.
    pub fn indexed_as_of(&self) -> Option<Timestamp> {
        self.joined()
            .filter_map(|revision| revision.current_as_of)
            .max()
    }

    pub fn open_request(&self, annotation: &str) -> Option<&Request> {
        self.requests
            .get(annotation)
            .filter(|request| request.is_open())
    }

    /// Notes that the value which is being carried out is done.
    pub fn finish_request(&mut self, annotation: &str) {
        if let Some(request) = self.requests.get_mut(annotation) {
            request.done = Some(request.value.clone());
        }
    }

    /// By revision: the server that its indexers may take tickets from.
    pub fn lineages(&self) -> BTreeMap<String, Lineage> {
        self.revisions
            .iter()
            .filter_map(|revision| Some((revision.id.clone(), revision.lineage.clone()?)))
            .collect()
    }

    pub fn has_open_gap(&self) -> bool {
        self.joined().any(|revision| revision.gap_until.is_some())
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.revisions
            .iter()
            .filter_map(|revision| revision.run.as_ref())
    }

    /// One that somebody may be waiting for.
    pub fn has_run(&self) -> bool {
        self.runs().any(|run| !run.is_continuous)
    }

    /// Progress is what may be lost in a crash, at the cost of repeating it.
    pub fn differs_beyond_progress(&self, earlier: &Self) -> bool {
        if self == earlier {
            return false;
        }
        let mut rewound = self.clone();
        rewound.highest_version = earlier.highest_version;
        for (revision, earlier) in rewound.revisions.iter_mut().zip(&earlier.revisions) {
            revision.current_as_of = earlier.current_as_of;
            // Steps' outcomes outlive a crash, so the rules that they were taken under must too.
            if revision
                .run
                .as_ref()
                .zip(earlier.run.as_ref())
                .is_some_and(|(a, b)| a.id == b.id && a.rules == b.rules)
            {
                revision.run.clone_from(&earlier.run);
            }
        }
        rewound != *earlier
    }
}
