//! The plan ConfigMap, which the operator writes and indexers mount.

use serde::{Deserialize, Serialize};

use super::source_id::SourceId;
use crate::{
    api::{Embedding, Kafka, Names, OnReject, Search, Source, is_default},
    document::plan::Plan,
};

pub const FORMAT: u32 = 1;
/// The ConfigMap's key.
pub const KEY: &str = "plan.json";

/// The file that an indexer starts from. It names Secrets and holds none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexerConfig {
    pub format: u32,
    pub names: Names,
    pub revision: String,
    #[serde(flatten)]
    pub source: SourceId,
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
}
