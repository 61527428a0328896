//! Free-form JSON, and pieces of schema that several parts of the spec share.

use schemars::{Schema, SchemaGenerator, json_schema};

pub type Object = serde_json::Map<String, serde_json::Value>;

/// To Kubernetes an optional field is absent, not null.
pub fn drop_nulls(value: &mut serde_json::Value) {
    if let Some(members) = value.as_object_mut() {
        members.retain(|_, value| !value.is_null());
        members.values_mut().for_each(drop_nulls);
    }
    value.as_array_mut().into_iter().flatten().for_each(drop_nulls);
}

pub(super) const INDEX_NAME: &str = r#"^[^-_+.A-Z\\/*?"<>|\s,#:][^A-Z\\/*?"<>|\s,#:]*$"#;

pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}
