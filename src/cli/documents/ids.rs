//! Reads a document's id as a user has typed it.

use anyhow::{Result, bail};
use serde_json::json;

use crate::document::{key::Key, plan::Plan};

/// Returns the key of the row that has this id, or `None` if no row can have the id.
///
/// Without an `idFormat`, the id for a key of several columns is a JSON array. Spaces between the
/// array's items do not count.
pub fn key_of(plan: &Plan, id: &str) -> Result<Option<Key>> {
    if plan.id.len() == 1 || plan.id_format.is_some() {
        return Ok(plan.key_of(id));
    }

    match serde_json::from_str::<Vec<String>>(id) {
        Ok(parts) if parts.len() == plan.id.len() => Ok(Key::new(parts.iter().map(Some))),
        _ => {
            let columns: Vec<_> = plan.id.iter().map(|column| &column.name).collect();
            bail!(
                "write the id as a JSON array of texts, such as {}",
                json!(columns)
            )
        }
    }
}

/// Returns true if both plans take their ids from the same columns of the same table, so that a key
/// means the same row in both.
pub fn have_same_keys(one: &Plan, other: &Plan) -> bool {
    one.nodes[0].table == other.nodes[0].table && one.id == other.id
}
