//! Free-form JSON, and pieces of schema that several parts of the spec share.

use std::sync::LazyLock;

use regex::Regex;
use schemars::{Schema, SchemaGenerator, json_schema};

pub type Object = serde_json::Map<String, serde_json::Value>;

/// To Kubernetes an optional field is absent, not null.
pub fn drop_nulls(value: &mut serde_json::Value) {
    if let Some(members) = value.as_object_mut() {
        members.retain(|_, value| !value.is_null());
        members.values_mut().for_each(drop_nulls);
    }
    value
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(drop_nulls);
}

/// What has its default is not written, so that a format stays as it was for those who do not use a new field.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) const INDEX_NAME: &str = r#"^[^-_+.A-Z\\/*?"<>|\s,#:][^A-Z\\/*?"<>|\s,#:]*$"#;

/// Whether the engines take it as the name of an index or an alias.
pub fn is_index_name(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(INDEX_NAME).expect("it is valid"));
    name.len() <= 255 && PATTERN.is_match(name)
}

pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}
