//! Makes the CustomResourceDefinition. Most of it is derived from the types, and this file adds
//! what the derive cannot say.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::spec::pipeline::IndexPipeline;

/// The bounds of each string, list and map in the spec that has no bound of its own.
const DEFAULT_MAX_LENGTH: i32 = 8192;
const DEFAULT_MAX_ITEMS: i32 = 256;
const DEFAULT_MAX_PROPERTIES: i32 = 256;

/// Returns the CRD as it is kept in `crds/`.
pub fn crd_yaml() -> String {
    serde_yaml::to_string(&crd()).expect("JSON is YAML")
}

/// Returns the OpenAPI schema that the CRD gives the spec.
pub(super) fn spec_schema() -> Value {
    let mut crd = crd();
    top_level_schemas(&mut crd)["spec"].take()
}

fn crd() -> Value {
    let mut crd = json!(IndexPipeline::crd());
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = printer_columns();

    let schemas = top_level_schemas(&mut crd);
    // kstatus takes a resource that has no status for a healthy one.
    schemas["status"]["default"] = json!({"observedGeneration": -1});
    add_bounds(&mut schemas["spec"]);
    remove_nullability(&mut schemas["spec"]);
    remove_nullability(&mut schemas["status"]);
    crd
}

/// Returns the object that holds the schemas of `spec` and `status`.
fn top_level_schemas(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
}

/// Returns the columns of `kubectl get`. Those with a priority are shown only with `-o wide`.
fn printer_columns() -> Value {
    let ready = condition_path("Ready", "status");
    let reason = condition_path("Ready", "reason");
    let message = condition_path("Ready", "message");
    let verified = condition_path("Verified", "status");
    json!([
        {"name": "Ready", "type": "string", "jsonPath": ready},
        {"name": "Reason", "type": "string", "jsonPath": reason},
        {"name": "Live", "type": "string", "jsonPath": ".status.live.index"},
        {"name": "Documents", "type": "integer", "jsonPath": ".status.live.documents"},
        {"name": "Lag", "type": "string", "jsonPath": ".status.live.lag"},
        {"name": "Verified", "type": "string", "jsonPath": verified},
        {"name": "Shadow", "type": "string", "jsonPath": ".status.shadow.revision"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Consumers", "type": "integer", "jsonPath": ".spec.consumers", "priority": 1},
        {"name": "Message", "type": "string", "jsonPath": message, "priority": 1},
    ])
}

/// Returns the JSONPath of one field of one condition.
fn condition_path(condition: &str, field: &str) -> String {
    format!(".status.conditions[?(@.type==\"{condition}\")].{field}")
}

/// Gives a bound to everything in a schema that has none. The cost check of CEL refuses rules over
/// unbounded input, and we do not want such input either.
fn add_bounds(schema: &mut Value) {
    match schema["type"].as_str() {
        Some("string") if schema.get("enum").is_none() => {
            set_if_absent(schema, "maxLength", DEFAULT_MAX_LENGTH);
        }
        // The API server takes an integer of any size, whatever its format says.
        Some("integer") if schema["format"] == "int32" => {
            set_if_absent(schema, "maximum", i32::MAX);
        }
        Some("array") => set_if_absent(schema, "maxItems", DEFAULT_MAX_ITEMS),
        Some("object") if schema.get("additionalProperties").is_some() => {
            set_if_absent(schema, "maxProperties", DEFAULT_MAX_PROPERTIES);
        }
        _ => {}
    }

    for subschema in subschemas(schema) {
        add_bounds(subschema);
    }
}

fn set_if_absent(schema: &mut Value, keyword: &str, bound: i32) {
    if schema.get(keyword).is_none() {
        schema[keyword] = json!(bound);
    }
}

/// Removes everything by which the derive allows a null for an `Option`.
///
/// The API server drops a null in a field that is not `nullable`. A `key:` with nothing after it
/// then simply means that the key is not given.
fn remove_nullability(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.retain(|keyword, value| match keyword.as_str() {
        "nullable" => false,
        "default" => !value.is_null(),
        _ => true,
    });
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }

    for subschema in subschemas(schema) {
        remove_nullability(subschema);
    }
}

/// Returns the schemas directly below a schema: of an object's fields, a list's items, or a map's
/// values.
fn subschemas(schema: &mut Value) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => found.extend(fields.values_mut()),
            ("items" | "additionalProperties", subschema) => found.push(subschema),
            _ => {}
        }
    }
    found
}
