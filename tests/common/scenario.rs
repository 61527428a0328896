//! A schema, a spec over it, and edits, with an independent SQL statement of the documents.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Scenario {
    pub name: String,
    pub schema: String,
    /// The spec's `tables`.
    pub tables: Value,
    /// Merged into the spec's `index`, on the whole stack.
    #[serde(default)]
    #[allow(dead_code)]
    pub index: serde_json::Map<String, Value>,
    /// Gives `id`, `routing` and `document` for all that the index must hold.
    pub expected: String,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Step {
    Edit(String),
    /// Changes documents without an event for each row, so only a sweep can find them.
    Gap {
        gap: String,
    },
}

impl Step {
    pub fn sql(&self) -> &str {
        match self {
            Self::Edit(sql) | Self::Gap { gap: sql } => sql,
        }
    }
}
