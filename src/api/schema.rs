//! Free-form JSON, and the pieces of schema that several parts of the spec share.

use std::sync::LazyLock;

use regex::Regex;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

/// A JSON object with any members.
pub type Object = Map<String, Value>;

/// Matches the names that the search engines take for an index or an alias, whatever their length.
pub(super) const INDEX_NAME: &str = r#"^[^-_+.A-Z\\/*?"<>|\s,#:][^A-Z\\/*?"<>|\s,#:]*$"#;

const MAX_INDEX_NAME_BYTES: usize = 255;

/// Removes every member that is null, at any depth. To Kubernetes, an optional field that is not
/// given is absent, and not null.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            for member in members.values_mut() {
                drop_nulls(member);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// Returns true if a value is its type's default.
///
/// This is for `skip_serializing_if`. A new field that has its default is then not written, so a
/// stored format stays as it was for everyone who does not use the field.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Returns true if the search engines take `name` as the name of an index or an alias.
pub fn is_index_name(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(INDEX_NAME).expect("it is valid"));
    name.len() <= MAX_INDEX_NAME_BYTES && PATTERN.is_match(name)
}

/// Returns the schema of an [`Object`]. Without it, the API server would prune every member.
pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Returns the schema of a list of [`Object`]s.
pub(super) fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}
