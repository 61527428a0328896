//! What one observation of the services finds.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::tasks::{GuardReport, MarkerReport};
use crate::{
    api::{Embedding, RevisionId, Transform},
    document::{
        plan::{Plan, TableName},
        version::TicketNumber,
    },
    fault::{Fault, Result},
    protocol::{
        lineage::Lineage,
        owner::OwnerRecord,
        records::{
            ColumnsNote, ForeignVersion, GapNote, IndexerLoop, ReindexProgress, StepOutcome,
            TimeSpent,
        },
        source_id::SourceId,
    },
    search::{indices::Indices, shards::Shards},
    source::observation::SourceObservation,
    stream::{Offsets, TopicState, connect::ConnectorState},
    verify::lag::Lags,
};

/// How much an observation looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Depth {
    /// The observation reads only what shows the progress of the stream and the runs.
    Quick,
    #[default]
    Full,
}

/// One service's answer or fault, or `None` if there was no cause to ask the service.
pub type Reading<T> = Option<Result<T>>;

/// The readings of one pass.
///
/// The markers are read before everything else, and the offsets before the outcomes and the ledger.
/// Whatever a marker or an offset shows to be done is therefore in the outcomes and the ledger.
#[derive(Default)]
pub struct Observation {
    pub markers: MarkerReport,
    pub guard: GuardReport,
    /// Why the operator's copy of the pipeline's logins is out of date.
    pub unsaved_logins: Option<Fault>,
    /// Whether the operator may send config placeholders to a `connect.url`.
    pub allows_placeholders: bool,
    /// Stands for the operator's process, as in `OwnerRecord`.
    pub operator: String,
    pub offsets: Reading<BTreeMap<RevisionId, GroupOffsets>>,
    /// The outcomes of the pending steps, by the step's id.
    pub outcomes: Reading<BTreeMap<String, StepOutcome>>,
    /// Is `None` in a quick observation.
    pub full: Option<FullObservation>,
}

/// The readings that only a full observation takes.
#[derive(Default)]
pub struct FullObservation {
    pub source: Reading<SourceObservation>,
    pub kafka_owner: Reading<Ownership>,
    /// The state of each topic by its name, or `None` for a topic that is missing.
    pub topics: Reading<BTreeMap<String, Option<TopicState>>>,
    pub connector: Reading<Option<ConnectorState>>,
    pub search: Reading<SearchObservation>,
    pub ledger: Reading<LedgerObservation>,
    /// The Deployments that exist.
    pub deployments: Reading<BTreeMap<RevisionId, Indexers>>,
    /// Whether the pipeline has indexers in this cluster, of any revision. It is observed only if
    /// [`Self::shows_indexers_without_owner`].
    pub has_own_indexers: Reading<bool>,
    /// The plan ConfigMaps that a recovery could use.
    pub plans: Reading<BTreeMap<RevisionId, StoredPlan>>,
    /// The version of the ConfigMap in `verification.searches`, or `None` if that is missing.
    pub searches_version: Reading<Option<String>>,
    /// The operator's own `protocol::work::connection`, or `None` if a Secret is missing.
    pub connection: Option<String>,
}

impl FullObservation {
    /// Says whether indexers are at work in a service that has no owner record.
    pub fn shows_indexers_without_owner(&self) -> bool {
        let in_kafka = self.kafka_owner.iter().flatten();
        let in_ledger = self.ledger.iter().flatten().map(|ledger| &ledger.owner);
        in_kafka
            .chain(in_ledger)
            .any(|ownership| ownership.has_indexers && ownership.record.is_none())
    }
}

/// Who uses the pipeline's names in Kafka, or in the search engine.
#[derive(Clone, Debug, Default)]
pub struct Ownership {
    pub record: Option<OwnerRecord>,
    /// Whether the pipeline's topics exist, or its ledger. This and the next field are observed
    /// only if `View::may_be_anothers` holds for the record.
    pub is_in_use: bool,
    /// Whether indexers are at work there.
    pub has_indexers: bool,
}

/// The offsets of a revision's two consumer groups.
#[derive(Clone, Debug)]
pub struct GroupOffsets {
    pub changes: Offsets,
    /// These offsets are read after `changes`.
    pub work: Offsets,
    /// The ticket of the clock's watermark, if the revision's plan has boundaries. It is read before
    /// the offsets.
    pub clock: Option<TicketNumber>,
}

#[derive(Clone, Debug, Default)]
pub struct SearchObservation {
    pub indices: Indices,
    /// The number of documents in each index, by the index's name.
    pub documents: BTreeMap<String, i64>,
    /// Why an index could not be counted, by the index's name.
    pub count_faults: BTreeMap<String, Fault>,
    /// The shards of each of the pipeline's open indices, by the index's name.
    pub shards: BTreeMap<String, Shards>,
    /// Why the shards could not be observed.
    pub shards_fault: Option<Fault>,
    pub rivals: Vec<Rival>,
}

impl SearchObservation {
    /// Returns the shards of an index, unless one of them is away or has not been observed.
    pub fn all_shards(&self, index: &str) -> Option<&Shards> {
        let shard_count = self.indices.get(index)?.shard_count()?;
        self.shards
            .get(index)
            .filter(|shards| shards.len() == shard_count)
    }
}

/// Another pipeline that names the same alias.
#[derive(Clone, Debug)]
pub struct Rival {
    pub owner: String,
    /// The other pipeline's claim to the alias beats ours.
    pub wins: bool,
}

/// What the ledger holds. The observation is empty if there is no ledger.
#[derive(Clone, Debug, Default)]
pub struct LedgerObservation {
    pub owner: Ownership,
    /// The state's epoch, as the operator last recorded it in the ledger.
    pub epoch: u64,
    /// The server that each revision's indexers believe.
    pub lineages: BTreeMap<String, Lineage>,
    pub revisions: BTreeMap<RevisionId, IndexerReports>,
}

/// What a revision's indexers have written to the ledger.
#[derive(Clone, Debug, Default)]
pub struct IndexerReports {
    pub gap: Option<GapNote>,
    pub foreign_version: Option<ForeignVersion>,
    /// The connector's idea of each table that has been migrated.
    pub columns: BTreeMap<TableName, ColumnsNote>,
    /// Some pod runs an earlier release than the operator, as it does during an upgrade.
    pub has_outdated_pod: bool,
    /// The number of rejected documents.
    pub rejected: i64,
    pub lags: Lags,
    pub warnings: Vec<String>,
    /// How far a reindex has come. This is read only while a `reindex` request is open.
    pub reindexed: Option<ReindexProgress>,
    /// How each busy loop of each pod spends its time.
    pub time_spent: Vec<(IndexerLoop, TimeSpent)>,
    pub is_engine_queueing: bool,
    /// What keeps an indexer from its work.
    pub trouble: Option<Fault>,
    /// Is `None` if no document waits for a vector.
    pub queue: Option<VectorQueue>,
    /// What keeps an embedding model from giving vectors.
    pub model_trouble: Option<Fault>,
    pub cut_texts: i64,
}

/// The documents that wait for a vector.
#[derive(Clone, Copy, Debug)]
pub struct VectorQueue {
    pub documents: i64,
    /// When the first of the documents began to wait.
    pub since: Timestamp,
}

/// The state of a revision's Deployment.
#[derive(Clone, Debug, Default)]
pub struct Indexers {
    pub pods: i32,
    /// Why no pod is ready.
    pub trouble: Option<Fault>,
    /// Is set if the Deployment is not ours.
    pub conflict: Option<Fault>,
}

/// What a revision's plan ConfigMap tells a recovery about the revision.
#[derive(Clone, Debug)]
pub struct StoredPlan {
    pub plan: Plan,
    pub embeddings: Vec<Embedding>,
    pub transform: Option<Transform>,
    pub source: SourceId,
}
