//! Sorts index settings into static ones, which take a new index, and dynamic ones, which can be
//! changed on an open index.

use serde_json::Value;

use super::schema::Object;

/// The settings that name an ingest pipeline.
pub const INGEST_SETTINGS: [&str; 2] = ["index.default_pipeline", "index.final_pipeline"];

/// What the dynamic settings of both search engines begin with, after `index.`.
const DYNAMIC_SETTINGS: &[&str] = &[
    "analyze.max_token_count",
    "auto_expand_replicas",
    "default_pipeline",
    "final_pipeline",
    "gc_deletes",
    "highlight.",
    "indexing.slowlog.",
    "lifecycle.",
    "mapping.depth.limit",
    "mapping.field_name_length.limit",
    "mapping.nested_fields.limit",
    "mapping.nested_objects.limit",
    "mapping.total_fields.limit",
    "max_",
    "merge.",
    "number_of_replicas",
    "priority",
    "query.default_field",
    "refresh_interval",
    "requests.cache.enable",
    "routing.allocation.",
    "routing.rebalance.",
    "search.",
    "translog.",
    "unassigned.",
    "write.wait_for_active_shards",
];

/// Returns the static settings, and then the dynamic settings.
///
/// Both are in the form in which the search engines report settings: flat keys that begin with
/// `index.`, and values as text. `{"number_of_shards": 2}` gives `{"index.number_of_shards": "2"}`.
pub fn split_settings(settings: Option<&Object>) -> (Object, Object) {
    let mut flat = Vec::new();
    if let Some(settings) = settings {
        flatten("", settings, &mut flat);
    }

    let mut static_settings = Object::new();
    let mut dynamic_settings = Object::new();
    for (key, value) in flat {
        let short_name = key.strip_prefix("index.").unwrap_or(&key);
        let name = format!("index.{short_name}");

        // The search engines would take a new ingest pipeline on an open index, but the pipeline
        // would not reach the documents that are already there.
        let names_a_pipeline = INGEST_SETTINGS.contains(&name.as_str()) && value != "_none";
        if can_change_in_place(short_name) && !names_a_pipeline {
            dynamic_settings.insert(name, value);
        } else {
            static_settings.insert(name, value);
        }
    }
    (static_settings, dynamic_settings)
}

fn can_change_in_place(short_name: &str) -> bool {
    DYNAMIC_SETTINGS
        .iter()
        .any(|prefix| short_name.starts_with(prefix))
}

/// Adds each setting to `flat` under its whole dotted path. Leaves out a setting that is null.
fn flatten(prefix: &str, settings: &Object, flat: &mut Vec<(String, Value)>) {
    for (key, value) in settings {
        match value {
            Value::Object(inner) => flatten(&format!("{prefix}{key}."), inner, flat),
            Value::Null => {}
            _ => flat.push((format!("{prefix}{key}"), as_text(value))),
        }
    }
}

/// Turns numbers and booleans into strings, also within a list.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        other => other.clone(),
    }
}
