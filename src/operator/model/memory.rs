//! What one decision leaves for the next.
//!
//! Unlike the state, the memory is not stored. A restart loses it, which costs only time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;

use super::{
    action::Command,
    area::{Area, DeletionPart},
    hold::Hold,
    reply::Comparisons,
    spot_checks::SpotChecks,
};
use crate::{
    api::{RevisionId, Span},
    document::version::TicketNumber,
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
    pub refusal: Option<PlanRefusal>,
    pub connector: ConnectorMemory,
    pub stream: StreamMemory,
    /// How far each revision has come through the stream.
    pub stream_progress: BTreeMap<RevisionId, StreamProgress>,
    /// The search cluster's minimum refresh interval, once the cluster has refused a shorter one.
    pub least_refresh: Option<Span>,
    pub upkeep: Upkeep,
    pub trimming: Trimming,
    pub removal: Removal,
    /// The former databases that were cleared while a former Connect cluster still had our
    /// connector.
    pub cleared_sources: Vec<Site>,
    /// The comparisons with a server that is in doubt. They are kept until the decision that they
    /// were asked for has been taken.
    pub comparisons: Option<Comparisons>,
    /// When the operator first saw the last `wait` request that has ended.
    pub last_wait_seen_at: Timestamp,
    /// Two times of a `wait` request: when the request was first seen, and when it had come through
    /// the stream.
    pub wait_is_through: Option<(Timestamp, Timestamp)>,
    /// When each revision with embeddings was first seen to be loaded.
    pub loaded_at: BTreeMap<RevisionId, Timestamp>,
    /// How far each revision's reindex had come when it was last told to go on, and when that was.
    pub reindexing: BTreeMap<RevisionId, (Option<ReindexProgress>, Timestamp)>,
    pub spot_checks: SpotChecks,
    /// The revisions in whose tables the connector may take one column for another.
    pub column_doubts: BTreeMap<RevisionId, ColumnDoubt>,
    pub other_cluster: Option<OtherCluster>,
    /// When the pipeline last stopped the indexers of a revision that must not run.
    pub stopped_indexers_at: Option<Timestamp>,
    /// Since when each index has failed to count its documents, by the index's name.
    pub unsearchable_since: BTreeMap<String, Timestamp>,
    /// The number of documents that sweeps have repaired.
    pub repaired: u64,
    /// When some work last made progress.
    pub progressed_at: Timestamp,
    pub next_observation: NextObservation,
    /// The changes that the last full decision asked for.
    pub last_changes: Vec<Command>,
}

/// How soon the next observation is wanted. The variants are in rising order of urgency.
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
    /// Since when the spec has asked for this revision.
    pub since: Timestamp,
    /// The generation and the rebuild counter that `id` was worked out from.
    pub inputs: Option<(i64, u32)>,
}

/// Why the desired revision could not be planned.
#[derive(Clone, Debug)]
pub struct PlanRefusal {
    pub fault: Fault,
    /// The resource's generation that was refused.
    pub generation: i64,
    pub at: Timestamp,
}

/// What is remembered about the connector.
///
/// This type has no `Debug`, since a configuration can hold the password.
#[derive(Clone, Default)]
pub struct ConnectorMemory {
    pub wanted: Option<WantedConfig>,
    /// When the connector was last configured or restarted.
    pub touched_at: Option<Timestamp>,
    /// The process that was last seen to read the slot.
    pub reader: Option<i32>,
    /// The connector has been seen to confirm a position to the slot. It does so only after Connect
    /// has stored that position.
    pub has_confirmed: bool,
    /// The reset that is under way has removed the connector, with its offsets.
    pub is_removed: bool,
    /// The connector's configuration as it was last seen, if it has config placeholders.
    pub with_placeholders: Option<Config>,
    /// Is set while the connector is told not to retry. The value is the time of the last marker
    /// that had arrived before then.
    pub fails_fast_after: Option<Timestamp>,
}

/// The configuration that the connector should have.
#[derive(Clone, Debug)]
pub struct WantedConfig {
    pub digest: String,
    /// The revisions whose tables the configuration covers.
    pub revisions: Vec<RevisionId>,
    pub since: Timestamp,
}

/// What is remembered about the stream of changes from the database to Kafka.
#[derive(Clone, Debug, Default)]
pub struct StreamMemory {
    /// See `MarkerOrders::generation`.
    pub generation: u64,
    /// How many of the losses in the markers' report have been dealt with.
    pub losses: u64,
    /// How many of the dropped slots in the guard's report have been dealt with.
    pub slots_dropped: u64,
    /// When the last marker that has arrived was sent.
    pub last_arrival: Option<Timestamp>,
    /// The slot's confirmed position.
    pub confirmed: Option<String>,
    /// When the first marker arrived after the confirmed position last moved.
    pub unconfirmed_since: Option<Timestamp>,
    /// When every partition of the changes topic was last seen to take writes.
    pub writable_at: Option<Timestamp>,
    /// When a partition of the changes topic last could not take writes.
    pub unwritable_at: Option<Timestamp>,
    /// How many XA transactions MySQL had committed at the last observation.
    pub xa_commits: Option<u64>,
    /// When that number was last seen to rise.
    pub xa_committed_at: Option<Timestamp>,
}

/// The catalog and the connector disagree on the columns of a revision's tables.
#[derive(Clone, Debug)]
pub struct ColumnDoubt {
    /// A digest of what both say.
    pub disagreement: String,
    /// Since when both have said just that.
    pub since: Timestamp,
}

/// What has been seen of a pipeline that has this one's name on another cluster.
#[derive(Clone, Debug)]
pub struct OtherCluster {
    pub first_seen_at: Timestamp,
    /// When it last showed that it is alive.
    pub alive_at: Timestamp,
    /// The time in its newest record, by its own clock.
    pub renewed_at: Option<Timestamp>,
    /// Whether the slot of our name may be that pipeline's.
    pub may_have_the_slot: bool,
    /// Every revision of which there is a trace. If the state is lost, this cluster may still run
    /// indexers for any of them.
    pub revisions: BTreeSet<RevisionId>,
}

/// How far a revision has come through the stream.
#[derive(Clone, Debug, Default)]
pub struct StreamProgress {
    /// The markers that have arrived and are not through yet, the oldest first.
    pub checkpoints: VecDeque<Checkpoint>,
    /// The time of the last marker that became a checkpoint.
    pub last_marker: Option<Timestamp>,
    /// The time of the last marker that is through.
    pub current_as_of: Option<Timestamp>,
    /// The end offsets that the changes topic last had. End offsets never go back.
    pub changes_end: Vec<i64>,
    /// The end offsets that the work topic last had.
    pub work_end: Vec<i64>,
    /// When a step was last sent again because it had no outcome that counts.
    pub resent_at: Option<Timestamp>,
}

/// A marker that has arrived, and the offsets that must be committed before the marker is
/// through.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub sent_at: Timestamp,
    /// The offsets in the changes topic.
    pub changes: Vec<i64>,
    /// The ticket that the clock's watermark must reach, if the revision's plan has boundaries.
    pub clock: Option<TicketNumber>,
    /// The offsets in the work topic, which are known once `changes` and `clock` have been reached.
    pub work: Option<Vec<i64>>,
}

/// When the ledger was last tidied, and when rejected documents were last retried.
#[derive(Clone, Debug, Default)]
pub struct Upkeep {
    pub tidied_at: Option<Timestamp>,
    pub retried_at: Option<Timestamp>,
    /// The number of rejected documents.
    pub rejected: i64,
    /// Since when the number of rejected documents has stood still.
    pub rejected_since: Timestamp,
}

/// What is remembered about removing indexed events from Kafka.
#[derive(Clone, Debug, Default)]
pub struct Trimming {
    /// How far the slowest reader of each topic had come at `noted_at`.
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
    pub done: BTreeSet<DeletionPart>,
    pub abandoned_at: Option<Timestamp>,
    /// The event that names what is left behind has been raised.
    pub has_warned: bool,
}
