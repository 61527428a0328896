//! The status of the resource, which the operator writes and `kubectl describe` shows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::units::{ByteSize, Span};

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, Serving, SourceValid, Capturing, SlotHealthy, Fresh and Verified; Reconciling or Stalled while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The index that the alias points at.
    pub live: Option<IndexStatus>,
    /// The index that is being built or proved beside it.
    pub shadow: Option<IndexStatus>,
    /// The index that was live before, to which a rollback returns. Absent if that is the shadow.
    pub previous: Option<IndexStatus>,
    /// The last finished comparison: the shadow's if there is one, else the live index's.
    pub verification: Option<VerificationStatus>,
    /// The last finished sweep.
    pub sweep: Option<SweepStatus>,
    /// The last spot check that found the live index equal to the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spot_check: Option<SpotCheckStatus>,
    /// The last time that documents differed from the source although no gap was open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftStatus>,
    /// The last finished reindex request.
    pub reindex: Option<ReindexStatus>,
    /// The last time that changes may have been lost.
    pub gap: Option<GapStatus>,
    /// PostgreSQL's replication slot.
    pub slot: Option<SlotStatus>,
    /// MySQL's binary log, if the server removes it after a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binlog: Option<BinlogStatus>,
    /// Things that work but should be fixed, such as a join column with no index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The value of each request annotation (verify, sweep, rebuild, reindex, wait) that has been carried out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, String>,
    /// The version of the operator's stored state that this status describes.
    pub state_epoch: Option<i64>,
    /// Indexer pods of the revision that selector selects.
    pub consumers: Option<i32>,
    /// The label selector of those pods, for autoscalers.
    pub selector: Option<String>,
}

impl Status {
    /// Returns the condition of this type, such as `Ready`.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.kind == kind)
    }

    /// Returns the index that was live before, even if it is the shadow now.
    pub fn former_live(&self) -> Option<&IndexStatus> {
        let shadow = self.shadow.as_ref();
        self.previous
            .as_ref()
            .or(shadow.filter(|shadow| shadow.was_live == Some(true)))
    }

    /// Returns the revisions of the live, shadow and previous indices, in that order. An index that
    /// indexpipe did not build has no revision.
    pub fn revisions(&self) -> impl Iterator<Item = &str> {
        let indices = self.live.iter().chain(&self.shadow).chain(&self.previous);
        indices.filter_map(|index| index.revision.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The condition's name.
    #[serde(rename = "type")]
    pub kind: String,
    /// True, False or Unknown.
    pub status: String,
    /// A word for the cause, for programs.
    pub reason: String,
    /// The cause and the fix, for people.
    pub message: String,
    /// When status last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
    /// The generation of the spec that it was judged against.
    pub observed_generation: i64,
}

impl Condition {
    /// Returns true if the status is `True`, and false if it is `False` or `Unknown`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndexStatus {
    /// Absent for an index that indexpipe did not build.
    pub revision: Option<String>,
    /// The index's name.
    pub index: String,
    /// Documents in it.
    pub documents: Option<i64>,
    /// Documents that are rejected; `indexpipe rejected` lists them.
    pub rejected: Option<i64>,
    /// At most this long ago, every change was searchable.
    pub lag: Option<Span>,
    /// Change events and work items that wait in Kafka.
    pub backlog: Option<i64>,
    /// With embeddings: documents that wait for a vector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaiting_vectors: Option<i64>,
    /// How long the first of those has waited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector_lag: Option<Span>,
    /// With embeddings: documents whose text is cut, at maxCharacters, at the limit on chunks, or because the model refused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_texts: Option<i64>,
    /// The backfill, verification or sweep under way.
    pub progress: Option<Progress>,
    /// With sweep.continuous: every document has been compared with the source within this time.
    pub oldest_unchecked: Option<Span>,
    /// With poll: how often all documents are brought up to date, and when they last were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll: Option<PollStatus>,
    /// Set on a shadow that was live before, as after a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was_live: Option<bool>,
    /// When a former revision will be removed.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub kept_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PollStatus {
    /// The shortest poll in the spec.
    pub every: Span,
    /// When the last finished poll began. The documents show all that is polled as of this time.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub last_started_at: Option<Timestamp>,
    /// When that poll ended.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub last_finished_at: Option<Timestamp>,
    /// Documents that it wrote or removed.
    pub updated: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Backfill, Verify or Sweep.
    pub task: String,
    /// Root rows done.
    pub rows: i64,
    /// Root rows in all, as the database estimates them.
    pub total: i64,
    /// Work done, of 100. A comparison goes on after the last row, to look for extra documents.
    pub percent: i32,
    /// The time left at the pace so far.
    pub remaining: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerificationStatus {
    /// The revision that was compared.
    pub revision: String,
    /// When the comparison ended.
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    /// Source documents compared.
    pub checked: i64,
    /// In the source, not in the index.
    pub missing: i64,
    /// In the index, not in the source.
    pub extra: i64,
    /// In both, with different values.
    pub mismatched: i64,
    /// The names of the checks that failed or could not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    /// How the live index differs, when a shadow was compared.
    pub live: Option<LiveDifferences>,
    /// How searches differ between the live index and this revision, as compared before its cut-over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searches: Option<SearchesStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchesStatus {
    /// Searches that were sent to both indices.
    pub compared: i64,
    /// The spec names no searches, so these were made from sampled documents. They hold up nothing.
    pub generated: bool,
    /// Searches that work on the live index, and fail on this revision.
    pub newly_failing: i64,
    /// Searches that find something in the live index, and nothing in this revision.
    pub newly_empty: i64,
    /// The mean share of the first ten hits that both indices have in common.
    pub overlap: Option<f64>,
    /// The first line numbers of those that newly fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub newly_failing_lines: Vec<i64>,
    /// The first line numbers of those that newly find nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub newly_empty_lines: Vec<i64>,
    /// The line numbers of those with the least overlap, the worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub least_overlap_lines: Vec<i64>,
    /// Why the searches could not be compared.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiveDifferences {
    /// Documents that differ in substance, the missing and extra ones included.
    pub differing: i64,
    /// In the source, not in the live index.
    pub missing: i64,
    /// In the live index, not in the source.
    pub extra: i64,
    /// For each field's path, the documents that differ in its substance.
    pub fields: BTreeMap<String, i64>,
    /// For each form, such as NullOrAbsent, the documents of another indexer's index that differ in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub forms: BTreeMap<String, i64>,
    /// Set if these figures are of a sample, to the number of documents in it. Extra ones are then not looked for.
    pub sampled: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReindexStatus {
    /// When it ended.
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    /// Documents that were built again, or removed if the source has none.
    pub documents: i64,
    /// Those of them that are rejected.
    pub rejected: i64,
    /// Why it was not carried out in full.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SweepStatus {
    /// The revision that was swept.
    pub revision: String,
    /// When the sweep ended.
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    /// Source documents compared.
    pub checked: i64,
    /// Documents repaired: the sum of the next three.
    pub repaired: i64,
    /// Documents that were missing.
    pub missing: i64,
    /// Documents that should not have been there.
    pub extra: i64,
    /// Documents that had wrong values.
    pub mismatched: i64,
    /// Documents removed by retention.
    pub expired: i64,
    /// changedAt values that are the time of a sweep, because the change itself was never seen.
    pub estimated_clocks: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpotCheckStatus {
    /// The revision that was checked.
    pub revision: String,
    /// When the check began.
    #[schemars(with = "String")]
    pub checked_at: Timestamp,
    /// Source documents compared.
    pub checked: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftStatus {
    /// Times that drift has been found so far.
    pub count: i64,
    /// When it was last found.
    #[schemars(with = "String")]
    pub found_at: Timestamp,
    /// Source documents compared then. After a spot check these figures are of a sample.
    pub checked: i64,
    /// In the source, not in the index.
    pub missing: i64,
    /// In the index, not in the source.
    pub extra: i64,
    /// In both, with different values.
    pub mismatched: i64,
    /// The likeliest cause.
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GapStatus {
    /// Gaps so far.
    pub count: i64,
    /// What opened the last one.
    pub cause: String,
    /// When it was noticed.
    #[schemars(with = "String")]
    pub opened_at: Timestamp,
    /// Whether some revision has yet to be swept.
    pub open: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlotStatus {
    /// Its name in pg_replication_slots.
    pub name: String,
    /// WAL that the primary keeps for it.
    pub retained_wal: ByteSize,
    /// The most that it should keep.
    pub wal_budget: ByteSize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BinlogStatus {
    /// How long the server keeps it.
    pub retention: Span,
    /// How much longer it keeps what the connector has yet to read.
    pub left: Span,
}
