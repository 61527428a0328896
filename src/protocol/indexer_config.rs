//! The plan ConfigMap, which the operator writes and indexers mount.

use serde::{Deserialize, Serialize};

use super::source_id::SourceId;
use crate::{
    api::{Embedding, Kafka, Names, OnReject, Search, Source, Transform, is_default},
    document::plan::Plan,
};

/// The format of [`IndexerConfig`] that this release writes.
pub const FORMAT: u32 = 1;
/// The key under which the ConfigMap holds its [`IndexerConfig`].
pub const KEY: &str = "plan.json";

/// The file that an indexer starts from. It names Secrets, and holds none of their values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexerConfig {
    pub format: u32,
    pub names: Names,
    /// The uid of the pipeline's resource, with which indexers stamp their commits.
    #[serde(default)]
    pub pipeline_uid: String,
    pub revision: String,
    /// The identity of the database that the revision was planned on.
    #[serde(flatten)]
    pub source: SourceId,
    /// How to reach that database, as the spec says.
    #[serde(flatten)]
    pub servers: Source,
    pub kafka: Kafka,
    pub search: Search,
    pub refresh_on_write: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_reject: OnReject,
    pub plan: Plan,
    #[serde(default, skip_serializing_if = "is_default")]
    pub embeddings: Vec<Embedding>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transform: Option<Transform>,
}
