//! What applying a spec would do.

use serde::Serialize;

use super::{cost::EmbeddingCost, field_changes::FieldChanges, samples::DocumentSample};

/// The forecast for one pipeline, as `-o json` prints it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub pipeline: String,
    /// The revision of the earlier spec, or `None` for a new pipeline.
    pub revision_before: Option<String>,
    pub revision: String,
    /// Whether an index would be built.
    pub rebuilds: bool,
    /// Whether the pipeline goes back to a revision that is still kept current.
    pub is_kept: bool,
    /// Why the revision changes.
    pub causes: Vec<String>,
    /// The changes that need no new revision.
    pub in_place: Vec<String>,
    pub fields: FieldChanges,
    /// What each embedding would cost in a rebuild.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub embeddings: Vec<EmbeddingCost>,
    pub documents: Vec<DocumentSample>,
    pub notes: Vec<String>,
}
