//! What one observation of the services finds. Maps of revisions are by id.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::tasks::{GuardReport, MarkerReport};
use crate::{
    api::{Embedding, RevisionId},
    document::plan::Plan,
    fault::{Fault, Result},
    protocol::{
        lineage::Lineage,
        records::{GapNote, IndexerLoop, ReindexProgress, StepOutcome, TimeSpent},
        source_id::SourceId,
    },
    search::indices::Indices,
    source::observation::SourceObservation,
    stream::{Offsets, TopicState, connect::ConnectorState},
    verify::lag::Lags,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Depth {
    /// Only what shows the progress of the stream and the runs.
    Quick,
    #[default]
    Full,
}

/// `None` where there was no cause to observe.
pub type Reading<T> = Option<Result<T>>;

/// The markers are read before all else, and the offsets before the outcomes and the ledger. What a marker or an
/// offset shows to be done is then in those.
#[derive(Default)]
pub struct Observation {
    pub markers: MarkerReport,
    pub guard: GuardReport,
    /// Why the operator's copy of the pipeline's logins is out of date.
    pub unsaved_logins: Option<Fault>,
    /// Whether the operator may send config placeholders to a `connect.url`.
    pub allows_placeholders: bool,
    pub offsets: Reading<BTreeMap<RevisionId, GroupOffsets>>,
    /// By the step's id.
    pub outcomes: Reading<BTreeMap<String, StepOutcome>>,
    pub full: Option<FullObservation>,
}

#[derive(Default)]
pub struct FullObservation {
    pub source: Reading<SourceObservation>,
    /// By name; `None` for one that is missing.
    pub topics: Reading<BTreeMap<String, Option<TopicState>>>,
    pub connector: Reading<Option<ConnectorState>>,
    pub search: Reading<SearchObservation>,
    pub ledger: Reading<LedgerObservation>,
    /// The Deployments that exist.
    pub deployments: Reading<BTreeMap<RevisionId, Indexers>>,
    /// The plan ConfigMaps that a recovery could use.
    pub plans: Reading<BTreeMap<RevisionId, StoredPlan>>,
    /// Our `work::connection`, unless a Secret is missing.
    pub connection: Option<String>,
}

#[derive(Clone, Debug)]
pub struct GroupOffsets {
    pub changes: Offsets,
    /// Read after `changes`.
    pub work: Offsets,
}

#[derive(Clone, Debug, Default)]
pub struct SearchObservation {
    pub indices: Indices,
    /// By index.
    pub documents: BTreeMap<String, i64>,
    /// For each planned revision that has an index, whether that has been written to.
    pub written: BTreeMap<RevisionId, bool>,
    pub rivals: Vec<Rival>,
}

/// Another pipeline that names the same alias.
#[derive(Clone, Debug)]
pub struct Rival {
    pub owner: String,
    pub wins: bool,
}

/// Empty if there is no ledger.
#[derive(Clone, Debug, Default)]
pub struct LedgerObservation {
    pub epoch: u64,
    /// The server that each revision's indexers believe.
    pub lineages: BTreeMap<String, Lineage>,
    pub revisions: BTreeMap<RevisionId, IndexerNews>,
}

/// What a revision's indexers have written down.
#[derive(Clone, Debug, Default)]
pub struct IndexerNews {
    pub gap: Option<GapNote>,
    pub rejected: i64,
    pub lags: Lags,
    pub warnings: Vec<String>,
    /// Read only while a request is open.
    pub reindexed: Option<ReindexProgress>,
    /// One for each loop that is busy.
    pub efforts: Vec<(IndexerLoop, TimeSpent)>,
    pub is_engine_queueing: bool,
    pub trouble: Option<Fault>,
    pub queue: Option<VectorQueue>,
    pub model_trouble: Option<Fault>,
    pub cut_texts: i64,
}

/// The documents that wait for a vector, if any do.
#[derive(Clone, Copy, Debug)]
pub struct VectorQueue {
    pub documents: i64,
    /// When the first began to.
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Indexers {
    pub pods: i32,
    /// Why no pod is ready.
    pub trouble: Option<Fault>,
    /// Set if the Deployment is not ours.
    pub conflict: Option<Fault>,
}

#[derive(Clone, Debug)]
pub struct StoredPlan {
    pub plan: Plan,
    pub embeddings: Vec<Embedding>,
    pub source: SourceId,
}
