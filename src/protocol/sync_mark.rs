//! What `indexpipe sync` notes in the `_meta` of an index that it has made, under `indexpipe.sync`.
//!
//! A later sync reads this to know the index for its own. A pipeline reads it to take the index over.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::digest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncMark {
    /// The readers' alias that the index was made for.
    pub alias: String,
    /// The spec's `metadata.name`. It tells an edit from an unrelated spec that names the same alias.
    pub spec_name: String,
    /// An index's name follows from the spec alone. This shows whether the columns' types are still the same.
    pub mappings_digest: String,
    /// The further aliases that the spec named, so that one which leaves the spec is removed.
    pub aliases: Vec<String>,
    /// The dynamic settings that the spec gave, so that one which leaves the spec is unset.
    pub dynamic_settings: Vec<String>,
}

pub fn mappings_digest(mappings: &Value) -> String {
    digest(mappings, 16)
}

/// Returns the alias through which a sync writes to an index. A pipeline that takes the index over removes
/// this alias, which stops any sync that is still running.
pub fn write_alias(index: &str) -> String {
    format!("{index}-sync")
}

/// Returns the `_meta` of a sync's index as it is to be once a pipeline owns the index.
pub fn handed_over(meta: &Value, owner: &str) -> Value {
    let mut meta = meta.clone();
    if let Some(mark) = meta["indexpipe"].as_object_mut() {
        mark.remove("sync");
        mark.insert("owner".into(), owner.into());
    }
    meta
}
