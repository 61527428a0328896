//! Makes searches from sampled documents, for a spec that gives none.
//!
//! Each field that both indices have gets one search for a value that a sampled document has. A
//! text is matched by its first words. Any other value is filtered by, and its field sorted by.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::request::{Search, SearchName};
use crate::{
    api::Object,
    document::fields::{covers, mapped_fields},
};

const MAX_FIELDS: usize = 100;
const WORDS_IN_A_SEARCH: usize = 2;
/// A longer word or keyword is hardly searched for, and may not even be indexed.
const MAX_VALUE_BYTES: usize = 256;

const TEXT_TYPES: [&str; 3] = ["match_only_text", "search_as_you_type", "text"];
const EXACT_TYPES: [&str; 13] = [
    "boolean",
    "byte",
    "date",
    "date_nanos",
    "double",
    "float",
    "half_float",
    "integer",
    "ip",
    "keyword",
    "long",
    "scaled_float",
    "short",
];

/// A field that both indices have, as the live index maps it.
#[derive(Debug, PartialEq)]
pub struct SharedField {
    path: String,
    /// Where a document has the field's value. For a sub-field such as `name.keyword`, that is `name`.
    pub source_path: String,
    is_text: bool,
    /// The path of the innermost nested field that it lies in.
    nested_path: Option<String>,
}

/// Returns the fields that searches can be made for.
pub fn shared_fields(live_mappings: &Value, shadow_mappings: &Value) -> Vec<SharedField> {
    let in_live = with_sub_fields(live_mappings);
    let in_shadow = with_sub_fields(shadow_mappings);

    let mut shared = Vec::new();
    for (path, field) in &in_live {
        let is_text = TEXT_TYPES.iter().any(|name| field.mapping["type"] == *name);
        let is_exact = EXACT_TYPES
            .iter()
            .any(|name| field.mapping["type"] == *name);
        let is_searchable = (is_text || is_exact) && field.mapping["index"] != false;
        if !is_searchable || !in_shadow.contains_key(path) {
            continue;
        }

        // The paths are sorted, so the innermost comes last.
        let nested = in_live
            .iter()
            .rfind(|(outer, field)| field.mapping["type"] == "nested" && covers(outer, path));
        shared.push(SharedField {
            path: path.clone(),
            source_path: field.source_path.clone(),
            is_text,
            nested_path: nested.map(|(outer, _)| outer.clone()),
        });
    }
    shared.truncate(MAX_FIELDS);
    shared
}

/// Returns a search for each field that has a value in one of the documents.
pub fn generate(fields: &[SharedField], documents: &[&Value]) -> Vec<Search> {
    let mut searches = Vec::new();
    for (position, field) in fields.iter().enumerate() {
        // Each field begins with another document, so that one odd document does not decide all.
        let in_turn = documents
            .iter()
            .cycle()
            .skip(position)
            .take(documents.len());
        let mut values = in_turn.filter_map(|document| first_value(document, &field.source_path));
        if let Some(body) = values.find_map(|value| field.search_for(value)) {
            searches.push(Search::new(SearchName::Field(field.path.clone()), body));
        }
    }
    searches
}

impl SharedField {
    fn search_for(&self, value: &Value) -> Option<Object> {
        let path = self.path.as_str();
        let mut query = if self.is_text {
            let words = value.as_str()?.split_whitespace().take(WORDS_IN_A_SEARCH);
            let words = Vec::from_iter(words).join(" ");
            if words.is_empty() || words.len() > MAX_VALUE_BYTES {
                return None;
            }
            json!({"match": {path: words}})
        } else {
            if value
                .as_str()
                .is_some_and(|text| text.len() > MAX_VALUE_BYTES)
            {
                return None;
            }
            json!({"term": {path: value}})
        };

        let mut body = Object::new();
        if let Some(nested_path) = &self.nested_path {
            query = json!({"nested": {"path": nested_path, "query": query}});
        } else if !self.is_text {
            body.insert("sort".into(), json!([path]));
        }
        body.insert("query".into(), query);
        body.insert("_source".into(), false.into());
        Some(body)
    }
}

struct MappedField<'m> {
    source_path: String,
    mapping: &'m Value,
}

fn with_sub_fields(mappings: &Value) -> BTreeMap<String, MappedField<'_>> {
    let mut by_path = BTreeMap::new();
    for (path, mapping) in mapped_fields(mappings) {
        for (name, sub_field) in mapping["fields"].as_object().into_iter().flatten() {
            let field = MappedField {
                source_path: path.clone(),
                mapping: sub_field,
            };
            by_path.insert(format!("{path}.{name}"), field);
        }
        let source_path = path.clone();
        by_path.insert(
            path,
            MappedField {
                source_path,
                mapping,
            },
        );
    }
    by_path
}

/// Returns the first value at a path, which may lead through lists.
fn first_value<'d>(value: &'d Value, path: &str) -> Option<&'d Value> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| first_value(item, path)),
        Value::Object(members) => {
            // A name can itself hold a dot, so the path cannot simply be split at its dots.
            let (name, member) = members.iter().find(|(name, _)| covers(name, path))?;
            first_value(member, path.get(name.len() + 1..).unwrap_or_default())
        }
        Value::Null => None,
        _ => path.is_empty().then_some(value),
    }
}
