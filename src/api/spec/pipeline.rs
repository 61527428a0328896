//! The top level of the spec. `IndexPipeline`, the type of the whole resource, is derived from it.

use std::collections::BTreeMap;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    connections::{Connect, Kafka, Search},
    embedding::{Embedding, MAX_EMBEDDINGS},
    logins::SecretRef,
    pods::IndexerPods,
    proof::{Backfill, Cutover, Sweep, Verification},
    source::Source,
    tables::{Entry, MAX_ENTRIES},
    transform::Transform,
};
use crate::api::{
    names::{Names, annotation},
    schema::{INDEX_NAME, Object, any_object, is_default},
    status::Status,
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
    #[serde(default = "default_consumers")]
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
    /// Vectors for search by meaning. A new field, input, chunks, model, dimensions, parameters or maxCharacters builds a new revision.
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

fn default_consumers() -> i32 {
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

impl Alias {
    /// Returns the alias's filter and routing as the engines report them.
    pub fn definition(&self) -> Object {
        let mut definition = Object::new();
        if let Some(filter) = &self.filter {
            definition.insert("filter".into(), filter.clone().into());
        }
        if let Some(routing) = &self.routing {
            definition.insert("index_routing".into(), routing.clone().into());
            definition.insert("search_routing".into(), routing.clone().into());
        }
        definition
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

impl Spec {
    /// Returns the search engine's URL and then the alias. No two pipelines may have the same pair.
    pub fn alias_claim(&self) -> (String, String) {
        let url = self.search.url.trim_end_matches('/').to_lowercase();
        (url, self.index.alias.clone())
    }

    /// Returns the entries as the planner takes them, with the root marked if there is a transform.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = self.tables.clone();
        if let Some(root) = entries.first_mut() {
            root.is_transformed = self.transform.is_some();
        }
        entries
    }

    /// Returns the root's template for routes, if it has one.
    pub fn routing(&self) -> Option<&str> {
        self.tables.first()?.routing.as_deref()
    }

    /// Returns the Secrets of the database, Kafka, the search engine and Kafka Connect. Each
    /// embedding gives its own Secrets, and so does the transform.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.indexer_secrets().chain(self.connect.secrets())
    }

    /// Returns the Secrets that indexers cannot start without. Only the operator calls Kafka
    /// Connect, so its Secrets are not among them.
    pub fn indexer_secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.source
            .secrets()
            .chain(self.kafka.secrets())
            .chain(self.search.secrets())
    }

    /// Finds the settings of pods that the CRD lets through and that Kubernetes would refuse.
    pub fn pod_problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if let Some(worker) = &self.connect.worker {
            problems.extend(worker.problems("spec.connect.worker"));
        }
        problems.extend(self.indexer.problems());
        problems
    }

    /// Returns true if a login assumes an AWS role, and so needs a token of the ServiceAccount in
    /// `indexer.serviceAccountName`.
    pub fn names_an_aws_role(&self) -> bool {
        let for_kafka = self.kafka.sasl.as_ref().and_then(|sasl| sasl.aws.as_ref());
        let for_search = self.search.aws.as_ref();
        [for_kafka, for_search]
            .into_iter()
            .flatten()
            .any(|aws| aws.role_arn.is_some())
    }
}

impl Spec {
    /// Says whether the live index gets spot checks. A user who has turned the periodic sweep off
    /// has asked for no sweep of our choosing, and so gets none unless the spec asks for them.
    pub fn has_spot_checks(&self) -> bool {
        let is_sweep_off = self.sweep.every.is_some_and(|every| every.0.is_zero());
        self.verification.spot_checks.unwrap_or(!is_sweep_off)
    }
}

impl IndexPipeline {
    /// Returns the names of everything that this pipeline makes.
    pub fn names(&self) -> Names {
        let namespace = self.metadata.namespace.as_deref().unwrap_or("default");
        Names::new(namespace, &self.name_any(), &self.spec.index.alias)
    }

    /// Returns the value of an annotation. An empty value counts as no annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        let value = self.annotations().get(key)?;
        non_empty(value)
    }

    /// Returns true if the user has frozen the operator's changes.
    pub fn is_suspended(&self) -> bool {
        self.spec.suspend == Some(true)
    }

    /// Returns true if the resource has been deleted, and waits for its clean-up.
    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Returns true if the user wants the deletion to end without its clean-up.
    pub fn is_abandoned(&self) -> bool {
        self.is_deleting() && self.annotation(annotation::ABANDON) == Some("true")
    }

    /// Returns the resource's uid, which is empty if no API server has stored the resource.
    pub fn id(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    /// Returns the generation of the spec, which is 0 if no API server has stored the resource.
    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or(0)
    }

    /// Returns true if two versions of the resource agree in everything through which a user can
    /// ask for something: the spec, the annotations and deletion.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.generation() == other.generation()
            && self.annotations() == other.annotations()
            && self.is_deleting() == other.is_deleting()
    }

    /// Returns the revision or index on which the user holds the alias.
    ///
    /// The annotation wins over the spec, so that an emergency rollback outlasts a GitOps sync.
    pub fn pin(&self) -> Option<&str> {
        let in_spec = self.spec.cutover.pin.as_deref().and_then(non_empty);
        self.annotation(annotation::PIN).or(in_spec)
    }
}

fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}
