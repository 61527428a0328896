//! The CustomResourceDefinition, with what the derive cannot say.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::spec::IndexPipeline;

pub fn crd_yaml() -> String {
    serde_yaml::to_string(&crd()).expect("JSON is YAML")
}

pub(super) fn crd() -> Value {
    let mut crd = json!(IndexPipeline::crd());
    let version = &mut crd["spec"]["versions"][0];
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let condition = |name| format!(".status.conditions[?(@.type==\"{name}\")].status");
    version["additionalPrinterColumns"] = json!([
        {"name": "Ready", "type": "string", "jsonPath": ready("status")},
        {"name": "Reason", "type": "string", "jsonPath": ready("reason")},
        {"name": "Live", "type": "string", "jsonPath": ".status.live.index"},
        {"name": "Documents", "type": "integer", "jsonPath": ".status.live.documents"},
        {"name": "Lag", "type": "string", "jsonPath": ".status.live.lag"},
        {"name": "Verified", "type": "string", "jsonPath": condition("Verified")},
        {"name": "Shadow", "type": "string", "jsonPath": ".status.shadow.revision"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Consumers", "type": "integer", "jsonPath": ".spec.consumers", "priority": 1},
        {"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1},
    ]);
    let properties = &mut version["schema"]["openAPIV3Schema"]["properties"];
    // kstatus takes a resource with no status for a healthy one.
    properties["status"]["default"] = json!({"observedGeneration": -1});
    bound(&mut properties["spec"]);
    plain_optionals(properties);
    crd
}

fn subschemas(schema: &mut Value) -> Vec<&mut Value> {
    let members = schema.as_object_mut().into_iter().flatten();
    members
        .flat_map(|(key, value)| match key.as_str() {
            "properties" => value
                .as_object_mut()
                .into_iter()
                .flat_map(|all| all.values_mut())
                .collect(),
            "items" | "additionalProperties" => vec![value],
            _ => vec![],
        })
        .collect()
}

/// CEL's cost check refuses unbounded input, and so do we.
fn bound(schema: &mut Value) {
    let limit = match schema["type"].as_str() {
        Some("string") if schema.get("enum").is_none() => Some(("maxLength", 8192)),
        // The API server takes any integer, whatever the format says.
        Some("integer") if schema["format"] == "int32" => Some(("maximum", i32::MAX)),
        Some("array") => Some(("maxItems", 256)),
        Some("object") if schema.get("additionalProperties").is_some() => {
            Some(("maxProperties", 256))
        }
        _ => None,
    };
    if let Some((keyword, most)) = limit.filter(|(keyword, _)| schema.get(keyword).is_none()) {
        schema[keyword] = json!(most);
    }
    subschemas(schema).into_iter().for_each(bound);
}

/// Without `nullable` the API server drops a null, so `key:` with nothing after it means "not given".
fn plain_optionals(properties: &mut Value) {
    fn visit(schema: &mut Value) {
        if let Some(members) = schema.as_object_mut() {
            members
                .retain(|key, value| key != "nullable" && !(key == "default" && value.is_null()));
        }
        if let Some(choices) = schema.get_mut("enum").and_then(Value::as_array_mut) {
            choices.retain(|choice| !choice.is_null());
        }
        subschemas(schema).into_iter().for_each(visit);
    }
    properties
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut())
        .for_each(visit);
}
