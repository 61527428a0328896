//! Makes the mappings of a revision's index.
//!
//! A mapping is inferred for each field from its type, and the mappings that the spec gives are
//! laid over the inferred ones. Giving `items` the type `nested` therefore keeps the inferred
//! mappings of the fields in `items`, while giving `name` the type `keyword` replaces its mapping.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    members::{Content, leaves, members, spread},
    properties::{mapped_fields, property},
};
use crate::{
    api::Object,
    document::{dynamic, plan::Plan},
};

/// Returns the mappings inferred from a plan, with the `given` ones laid over them field by field.
pub fn mappings(plan: &Plan, given: &Object) -> Value {
    let mut mappings = inferred_mapping(plan, 0);
    overlay(&mut mappings, given);
    add_dynamic_rules(plan, &mut mappings);
    mappings
}

/// Adds the rules of [`dynamic`] if a document can have members that its mappings do not declare.
pub fn add_dynamic_rules(plan: &Plan, mappings: &mut Value) {
    if plan.has_undeclared_members() || indexes_json_members(plan, mappings) {
        dynamic::add_rules(mappings);
    }
}

/// Finds the members that an index has mapped by their first value, and returns the path and the
/// type of each. `wanted` are the mappings of the revision, and `found` are those of its index.
pub fn guessed<'a>(wanted: &Value, found: &'a Value) -> Vec<(String, &'a str)> {
    let declared: BTreeSet<String> = mapped_fields(wanted)
        .into_iter()
        .map(|(path, _)| path)
        .collect();

    let mut guessed = Vec::new();
    for (path, field) in mapped_fields(found) {
        let Some(mapped_as) = field["type"].as_str() else {
            continue;
        };
        if !declared.contains(&path) && dynamic::is_a_guess(wanted, mapped_as) {
            guessed.push((path, mapped_as));
        }
    }
    guessed
}

/// Returns true if `path` is a field of the document, or lies within a field whose content is
/// free, such as JSON. With `spread` or a transform, any path can be a field.
pub fn has_path(plan: &Plan, path: &str) -> bool {
    if plan.has_undeclared_members() {
        return true;
    }

    let inferred = mappings(plan, &Object::new());
    let mut mapping = &inferred;
    for part in path.split('.') {
        let has_free_content = mapping["enabled"] == false
            || mapping["type"] == "geo_point"
            || mapping["type"] == "geo_shape";
        if has_free_content {
            return true;
        }
        mapping = &mapping["properties"][part];
    }
    !mapping.is_null()
}

/// Returns the mapping of a node's objects, as inferred from the types of their members.
fn inferred_mapping(plan: &Plan, index: usize) -> Value {
    let spread = spread(plan, index);
    let mut mapping = json!({"properties": {}});
    for member in members(plan, index) {
        if spread.contains(&member.name) {
            continue;
        }
        // JSON is not indexed, so a text that a transform has made of it would never be found.
        if plan.is_transformed
            && matches!(member.content, Content::Value(ty) if ty.element().can_be_an_object())
        {
            continue;
        }
        *property(&mut mapping, member.name) = match member.content {
            Content::Value(ty) => ty.mapping(),
            Content::Rows(child) => inferred_mapping(plan, child),
        };
    }
    mapping
}

/// Lays a given mapping over an inferred one. Two objects are merged, and in any other case the
/// given mapping replaces the inferred one.
fn overlay(mapping: &mut Value, given: &Object) {
    if mapping.get("properties").is_none() || !is_indexed_object(given) {
        *mapping = given.clone().into();
        return;
    }

    for (key, value) in given {
        match value {
            Value::Object(fields) if key == "properties" => overlay_fields(mapping, fields),
            _ => mapping[key] = value.clone(),
        }
    }
}

fn overlay_fields(mapping: &mut Value, given_fields: &Object) {
    for (name, given) in given_fields {
        let field = property(mapping, name);
        match given {
            Value::Object(given) => overlay(field, given),
            _ => *field = given.clone(),
        }
    }
}

/// Returns true if the mappings make the search engine index the members of some JSON value.
fn indexes_json_members(plan: &Plan, mappings: &Value) -> bool {
    let mut json_paths = Vec::new();
    for (path, ty) in leaves(plan) {
        if ty.element().can_be_an_object() {
            json_paths.push(path);
        }
    }

    mapped_fields(mappings).iter().any(|(path, field)| {
        // A mapping that is not an object has neither a type nor `enabled`, like an empty one.
        json_paths.contains(path) && field.as_object().is_none_or(is_indexed_object)
    })
}

/// Returns true if a field's mapping makes it an object whose members are indexed.
fn is_indexed_object(mapping: &Object) -> bool {
    let is_object = mapping
        .get("type")
        .is_none_or(|given| given == "object" || given == "nested");
    let is_enabled = mapping
        .get("enabled")
        .is_none_or(|enabled| enabled != false);
    is_object && is_enabled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::types::{Kind, Type};

    #[test]
    fn given_mappings_replace_leaves_and_keep_their_siblings() {
        let text = Type {
            sql: String::new(),
            kind: Kind::Text,
            array: false,
            extension: None,
        }
        .mapping();
        let mut mapping =
            json!({"properties": {"a": text, "list": {"properties": {"b": text, "c": text}}}});
        let given = json!({"dynamic": false, "properties": {
            "a": {"type": "keyword"}, "list": {"type": "nested"}, "list.b": {"type": "long"}}});
        overlay(&mut mapping, given.as_object().unwrap());
        let list = json!({"type": "nested", "properties": {"b": {"type": "long"}, "c": text}});
        assert_eq!(
            mapping,
            json!({"dynamic": false, "properties": {"a": {"type": "keyword"}, "list": list}})
        );
    }
}
