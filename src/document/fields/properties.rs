//! Finds the fields in mappings as the search engines write them, where the fields of an object lie
//! under its `properties`.

use std::slice;

use serde_json::{Value, json};

use crate::api::Object;

/// Returns the path and the mapping of every field in some mappings, objects included.
pub fn mapped_fields(mappings: &Value) -> Vec<(String, &Value)> {
    let mut fields = Vec::new();
    let mut pending_objects = vec![(String::new(), mappings)];
    while let Some((prefix, object)) = pending_objects.pop() {
        let Some(properties) = object["properties"].as_object() else {
            continue;
        };
        for (name, field) in properties {
            fields.push((format!("{prefix}{name}"), field));
            pending_objects.push((format!("{prefix}{name}."), field));
        }
    }
    fields
}

/// Returns the paths in the given mappings that are meant for a value of the document.
///
/// Leaves out the fields that the search engine fills by itself: an alias, a constant, and the
/// target of a `copy_to`.
pub fn mapped_paths(given: &Object) -> Vec<String> {
    let mut paths = Vec::new();
    let mut copy_targets = Vec::new();
    let mut pending_objects = vec![(String::new(), given)];
    while let Some((prefix, object)) = pending_objects.pop() {
        let Some(Value::Object(properties)) = object.get("properties") else {
            continue;
        };
        for (name, field) in properties {
            copy_targets.extend(copy_to(field));

            let path = format!("{prefix}{name}");
            if let Some(inner) = field.as_object()
                && inner.contains_key("properties")
            {
                pending_objects.push((format!("{path}."), inner));
            } else if field["type"] != "alias" && field["type"] != "constant_keyword" {
                paths.push(path);
            }
        }
    }

    paths.retain(|path| !copy_targets.contains(&path.as_str()));
    paths
}

/// Returns the mapping of the field at `path`, for the caller to change. A field that is not there
/// is made, as a null, along with the objects that lead to it.
pub fn property<'a>(mapping: &'a mut Value, path: &str) -> &'a mut Value {
    let mut current = mapping;
    for part in path.split('.') {
        let can_hold_fields =
            current.is_object() && matches!(current["properties"], Value::Object(_) | Value::Null);
        if !can_hold_fields {
            *current = json!({});
        }
        current = &mut current["properties"][part];
    }
    current
}

/// Returns the paths in a field's `copy_to`, which can be one path or a list of paths.
fn copy_to(field: &Value) -> impl Iterator<Item = &str> {
    let targets = match &field["copy_to"] {
        Value::Array(targets) => targets.as_slice(),
        target => slice::from_ref(target),
    };
    targets.iter().filter_map(Value::as_str)
}
