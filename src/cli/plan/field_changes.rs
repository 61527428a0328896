//! Finds the fields that an edit adds, removes, or maps otherwise.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::planned_spec::PlannedSpec;
use crate::document::fields;

#[derive(Debug, Default, Serialize)]
pub struct FieldChanges {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub remapped: Vec<RemappedField>,
}

/// A field that stays, with its two mappings.
#[derive(Debug, Serialize)]
pub struct RemappedField {
    field: String,
    before: Value,
    after: Value,
}

impl FieldChanges {
    /// Compares the fields of two specs. With no earlier spec, every field is added.
    pub fn between(before: Option<&PlannedSpec>, after: &PlannedSpec) -> Self {
        let mut unmatched = before.map(mappings_by_path).unwrap_or_default();

        let mut changes = Self::default();
        for (field, after) in mappings_by_path(after) {
            match unmatched.remove(&field) {
                None => changes.added.push(field),
                Some(before) if before == after => {}
                Some(before) => changes.remapped.push(RemappedField {
                    field,
                    before,
                    after,
                }),
            }
        }
        changes.removed = unmatched.into_keys().collect();
        changes
    }
}

impl RemappedField {
    pub fn describe(&self) -> String {
        format!("{}: {} becomes {}", self.field, self.before, self.after)
    }
}

/// Returns the mapping of each field of the document, by the field's path.
fn mappings_by_path(planned: &PlannedSpec) -> BTreeMap<String, Value> {
    let given = planned.spec.index.mappings.clone().unwrap_or_default();
    let mappings = fields::mappings(&planned.plan, &given);

    let mut by_path = BTreeMap::new();
    for (path, _) in fields::leaves(&planned.plan) {
        let mapping = mapping_at(&mappings, &path).clone();
        by_path.insert(path, mapping);
    }

    // Unless the spec gives a vector's mapping, that mapping depends on the search engine.
    for embedding in &planned.spec.embeddings {
        let given = mapping_at(&mappings, &embedding.field);
        let mapping = if given.is_object() {
            given.clone()
        } else {
            "inferred".into()
        };
        by_path.insert(embedding.field.clone(), mapping);
    }
    by_path
}

/// Returns the mapping of the field at a dotted path, or null if there is none.
fn mapping_at<'a>(mappings: &'a Value, path: &str) -> &'a Value {
    let mut mapping = mappings;
    for name in path.split('.') {
        mapping = &mapping["properties"][name];
    }
    mapping
}
