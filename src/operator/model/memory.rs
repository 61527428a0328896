//! What one decision leaves for the next. It is lost at a restart, which costs only time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;

use super::{
    action::Command,
    area::{Area, Part},
    hold::Hold,
    reply::Comparisons,
};
use crate::{
    api::{RevisionId, Span},
    fault::Fault,
    protocol::{lineage::Site, records::ReindexProgress},
    stream::connect::Config,
};

#[derive(Clone, Default)]
pub struct Memory {
    pub desired: Desired,
    /// Why the desired revision is not live.
    pub hold: Option<Hold>,
    /// What the last decisions found wrong, or are waiting for.
    pub findings: BTreeMap<Area, Fault>,
    pub refusal: Option<Refusal>,
    pub connector: ConnectorMemory,
    pub stream: StreamMemory,
    /// By revision.
    pub followers: BTreeMap<RevisionId, Follower>,
    /// The search cluster's minimum refresh interval, once it has refused a shorter one.
    pub least_refresh: Option<Span>,
    pub upkeep: Upkeep,
    pub trimming: Trimming,
    pub removal: Removal,
    /// Former databases that were cleared while a former Kafka Connect still had our connector.
    pub cleared_sources: Vec<Site>,
    /// Kept until the decision that they were asked for has been taken.
    pub comparisons: Option<Comparisons>,
    /// When the last `wait` that has ended was seen.
    pub awaited: Timestamp,
    /// When the `wait` that was seen at the first time had come through the stream.
    pub wait_is_through: Option<(Timestamp, Timestamp)>,
    /// By revision with embeddings: when it was first seen to be loaded.
    pub loaded_at: BTreeMap<RevisionId, Timestamp>,
    /// By revision: how far its reindex had come when it was last told to go on, and when that was.
    pub reindexing: BTreeMap<RevisionId, (Option<ReindexProgress>, Timestamp)>,
    /// Documents that sweeps have repaired.
    pub repaired: u64,
    /// When something last moved on.
    pub progressed_at: Timestamp,
    pub next_observation: NextObservation,
    /// The changes that the last full decision asked for.
    pub last_changes: Vec<Command>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NextObservation {
    #[default]
    WhenDue,
    QuickAtOnce,
    FullAtOnce,
}

/// The revision that the spec asks for.
#[derive(Clone, Debug, Default)]
pub struct Desired {
    pub id: RevisionId,
    pub since: Timestamp,
    /// The generation and the rebuild counter that `id` was worked out from.
    pub inputs: Option<(i64, u32)>,
}

/// Why the desired revision could not be planned.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub fault: Fault,
    pub generation: i64,
    pub at: Timestamp,
}

/// Has no `Debug`, since a configuration can hold the password.
#[derive(Clone, Default)]
pub struct ConnectorMemory {
    pub wanted: Option<WantedConfig>,
    /// When it was last configured or restarted.
    pub touched_at: Option<Timestamp>,
    /// The process that was last seen to read the slot.
    pub reader: Option<i32>,
    /// It has been seen to confirm a position to the slot, which it does only after Connect has stored that.
    pub has_confirmed: bool,
    /// The reset under way has removed it, with its offsets.
    pub is_removed: bool,
    /// Its configuration as it was last seen, if that has config placeholders.
    pub with_placeholders: Option<Config>,
    /// Set while it is told not to retry, to the last marker that had arrived before.
    pub fails_fast_after: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct WantedConfig {
    pub digest: String,
    /// Those that it covers.
    pub revisions: Vec<RevisionId>,
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct StreamMemory {
    /// See `MarkerOrders`.
    pub generation: u64,
    /// The counts of the markers' and the guard's reports that have been dealt with.
    pub losses: u64,
    pub slots_dropped: u64,
    pub last_arrival: Option<Timestamp>,
    /// The slot's confirmed position, and when the first marker arrived after it last moved.
    pub confirmed: Option<String>,
    pub unconfirmed_since: Option<Timestamp>,
}

/// How far a revision has come through the stream.
#[derive(Clone, Debug, Default)]
pub struct Follower {
    pub checkpoints: VecDeque<Checkpoint>,
    /// The last marker that became a checkpoint.
    pub last_marker: Option<Timestamp>,
    /// The last one that is through.
    pub current_as_of: Option<Timestamp>,
    /// Each topic's last end offsets, which never go back.
    pub changes_end: Vec<i64>,
    pub work_end: Vec<i64>,
    /// When a step with no outcome that counts was last sent again.
    pub resent_at: Option<Timestamp>,
}

/// A marker that has arrived, and the offsets that must be committed before it is through.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub sent_at: Timestamp,
    pub changes: Vec<i64>,
    /// Known once `changes` are committed.
    pub work: Option<Vec<i64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Upkeep {
    pub tidied_at: Option<Timestamp>,
    pub retried_at: Option<Timestamp>,
    /// The number of rejected documents, and since when it has stood still.
    pub rejected: i64,
    pub rejected_since: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Trimming {
    /// By topic: how far its slowest reader had come at `noted_at`.
    pub committed: BTreeMap<String, Vec<i64>>,
    pub noted_at: Option<Timestamp>,
    /// Why the last attempt failed.
    pub fault: Option<Fault>,
}

/// How far a deletion has come.
#[derive(Clone, Debug, Default)]
pub struct Removal {
    /// Every revision of which a trace has been seen.
    pub revisions: BTreeSet<RevisionId>,
    pub done: BTreeSet<Part>,
    pub abandoned_at: Option<Timestamp>,
    /// The event that names what is left behind has been raised.
    pub has_told: bool,
}
