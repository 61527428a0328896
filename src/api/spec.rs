//! The top level of the spec.

use std::collections::BTreeMap;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    connections::{Connect, Kafka, Search},
    embedding::{Embedding, MAX_EMBEDDINGS},
    logins::SecretRef,
    names::{Names, annotation},
    pods::IndexerPods,
    proof::{Backfill, Cutover, Sweep, Verification},
    schema::{INDEX_NAME, Object, any_object, is_default},
    source::Source,
    status::Status,
    tables::{Entry, MAX_ENTRIES},
};

/// The tables, the index that is kept equal to them, and the services between.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "indexpipe.dev",
    version = "v1alpha1",
    kind = "IndexPipeline",
    shortname = "ixp",
    namespaced,
    status = "Status",
    doc = "Keeps a search index equal to PostgreSQL or MySQL tables, and proves that it is.",
    scale(
        spec_replicas_path = ".spec.consumers",
        status_replicas_path = ".status.consumers",
        label_selector_path = ".status.selector"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub source: Source,
    pub kafka: Kafka,
    #[serde(default, skip_serializing_if = "is_default")]
    pub connect: Connect,
    pub search: Search,
    /// Indexer replicas for each revision. 0 pauses indexing.
    #[serde(default = "one")]
    #[schemars(range(min = 0, max = 256))]
    pub consumers: i32,
    /// The document. The first entry is the root: one row, one document.
    #[schemars(length(min = 1, max = MAX_ENTRIES), extend("x-kubernetes-validations" = [
        {"rule": "self.all(e, self.exists_one(o, o.name == e.name))", "message": "give each entry its own name"},
        {"rule": "self.all(e, !has(e.parent) || self.exists(o, o.name == e.parent && o.name != e.name))",
         "message": "parent must be the name of another entry"},
        {"rule": "size(self) == 0 || !(has(self[0].parent) || has(self[0].join) || has(self[0].through) || has(self[0].ancestors) || has(self[0].value) || has(self[0].aggregates) || has(self[0].orderBy) || has(self[0].limit) || has(self[0].__as__))",
         "message": "the first entry is the root; remove its parent, join, through, ancestors, value, aggregates, orderBy, limit and as"},
        {"rule": "self.all(e, e.name == self[0].name || !(has(e.id) || has(e.retention) || has(e.idFormat) || has(e.routing) || has(e.omit)))",
         "message": "id and retention belong on the first entry, as do idFormat, routing and omit"}
    ]))]
    pub tables: Vec<Entry>,
    pub index: Index,
    /// Vectors for search by meaning. A new field, input, model, dimensions or maxCharacters builds a new revision.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = MAX_EMBEDDINGS))]
    pub embeddings: Vec<Embedding>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verification: Verification,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cutover: Cutover,
    #[serde(default, skip_serializing_if = "is_default")]
    pub backfill: Backfill,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sweep: Sweep,
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexer: IndexerPods,
    /// Freezes the operator's changes. Indexers keep running.
    pub suspend: Option<bool>,
    /// Retain (the default) keeps indices, cached vectors and changedAt history when the pipeline is deleted. Delete removes them.
    pub deletion_policy: Option<DeletionPolicy>,
}

fn one() -> i32 {
    1
}

/// The index that readers query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Index {
    /// The name that readers use. Each revision's index is named <alias>-<revision>.
    #[schemars(length(max = 200), regex(pattern = INDEX_NAME), extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "the alias cannot change; make a second pipeline for the new name"}
    ]))]
    pub alias: String,
    /// Index settings. A change to a static one builds a new revision.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub settings: Option<Object>,
    /// Mappings that override the inferred ones, field by field.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub mappings: Option<Object>,
    /// Refresh after each batch of changes: less lag, for more work in the engine. Default: false.
    pub refresh_on_write: Option<bool>,
    /// What becomes of a document that cannot be brought up to date. Remove (the default) takes it out of the index until it can be built. Keep leaves its last good copy, with whatever permissions that shows.
    pub on_reject: Option<OnReject>,
    /// Further aliases by name, which move with the main one. An entry for the main one gives it a filter or routing.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 100))]
    pub aliases: BTreeMap<String, Alias>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum OnReject {
    #[default]
    Remove,
    Keep,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alias {
    /// A query in the engine's DSL. Readers of the alias get only the documents that match it.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub filter: Option<Object>,
    /// The route that its searches and reads go to.
    #[schemars(length(min = 1, max = 512))]
    pub routing: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

impl Spec {
    /// The engine's URL and the alias, which no two pipelines may share.
    pub fn alias_claim(&self) -> (String, String) {
        (
            self.search.url.trim_end_matches('/').to_lowercase(),
            self.index.alias.clone(),
        )
    }

    /// The root's template for routes.
    pub fn routing(&self) -> Option<&str> {
        self.tables.first()?.routing.as_deref()
    }

    /// The Secrets that indexers cannot start without. Kafka Connect's are the operator's alone.
    pub fn indexer_secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.source
            .secrets()
            .chain(self.kafka.secrets())
            .chain(self.search.secrets())
    }

    pub fn pod_problems(&self) -> Vec<String> {
        let of_worker = self
            .connect
            .worker
            .iter()
            .flat_map(|worker| worker.problems("spec.connect.worker"));
        of_worker.chain(self.indexer.problems()).collect()
    }

    /// Whether a login needs a token of `indexer.serviceAccountName`.
    pub fn names_an_aws_role(&self) -> bool {
        let for_kafka = self.kafka.sasl.iter().flat_map(|sasl| &sasl.aws);
        for_kafka
            .chain(&self.search.aws)
            .any(|aws| aws.role_arn.is_some())
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.indexer_secrets().chain(self.connect.secrets())
    }
}

impl IndexPipeline {
    pub fn names(&self) -> Names {
        Names::new(
            self.metadata.namespace.as_deref().unwrap_or("default"),
            &self.name_any(),
            &self.spec.index.alias,
        )
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations()
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.suspend == Some(true)
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_deleting() && self.annotation(annotation::ABANDON) == Some("true")
    }

    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or(0)
    }

    /// Whether the two agree in all that a user can ask through.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.generation() == other.generation()
            && self.annotations() == other.annotations()
            && self.is_deleting() == other.is_deleting()
    }

    /// The annotation wins, so that an emergency rollback outlasts a GitOps sync.
    pub fn pin(&self) -> Option<&str> {
        self.annotation(annotation::PIN).or(self
            .spec
            .cutover
            .pin
            .as_deref()
            .filter(|pin| !pin.is_empty()))
    }
}
