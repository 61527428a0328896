//! Mappings for the members that the spec does not declare: those of `spread`, and of JSON that is mapped as an object.
//!
//! Left to themselves, the engines map such a member by its first value. After a 2, a 2.5 is then searched as 2, and after
//! a "2024-11" any other text is refused.

use serde_json::{Value, json};

const TEMPLATES: &str = "dynamic_templates";
const DATE_DETECTION: &str = "date_detection";

fn own_templates() -> [Value; 2] {
    let as_double =
        |detected: &str| json!({"match_mapping_type": detected, "mapping": {"type": "double"}});
    [
        json!({"indexpipe_whole_numbers": as_double("long")}),
        json!({"indexpipe_fractions": as_double("double")}),
    ]
}

fn templates(mappings: &Value) -> &[Value] {
    mappings[TEMPLATES].as_array().map_or(&[], Vec::as_slice)
}

fn is_ours(template: &Value) -> bool {
    template
        .as_object()
        .is_some_and(|named| named.keys().any(|name| name.starts_with("indexpipe_")))
}

pub fn has_rules(mappings: &Value) -> bool {
    templates(mappings).iter().any(is_ours)
}

/// What the spec itself sets stays, and its own templates go first. Adding them twice changes nothing.
pub fn add_rules(mappings: &mut Value) {
    if has_rules(mappings) || mappings["dynamic"] == "runtime" {
        return;
    }
    mappings[TEMPLATES] = [templates(mappings), &own_templates()].concat().into();
    if mappings.get(DATE_DETECTION).is_none() && mappings.get("dynamic_date_formats").is_none() {
        mappings[DATE_DETECTION] = false.into();
    }
}

/// What an index that lacks the rules of `wanted` must be sent. They hold for the members that it has not met yet.
pub fn missing_rules(wanted: &Value, found: &Value) -> Option<Value> {
    if !has_rules(wanted) || has_rules(found) {
        return None;
    }
    let all = [templates(found), &own_templates()].concat();
    let mut change = json!({TEMPLATES: all});
    if let Some(detects_dates) = wanted.get(DATE_DETECTION) {
        change[DATE_DETECTION] = detects_dates.clone();
    }
    Some(change)
}

/// Whether the engine can have given a member this type only for want of the rules.
pub fn is_a_guess(wanted: &Value, mapped_as: &str) -> bool {
    let may_give_it = |template: &Value| {
        let types = template
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, rule)| &rule["mapping"]["type"]);
        types
            .into_iter()
            .any(|ty| ty == mapped_as || ty == "{dynamic_type}" || ty.is_null())
    };
    let is_ruled_out = match mapped_as {
        "long" | "float" => wanted["numeric_detection"] != true,
        "date" => wanted[DATE_DETECTION] == false,
        _ => false,
    };
    has_rules(wanted) && is_ruled_out && !templates(wanted).iter().any(may_give_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_spec_sets_keeps_its_meaning() {
        let own = json!({"counts": {"match": "*_count", "mapping": {"type": "long"}}});
        let mut mappings = json!({TEMPLATES: [own], DATE_DETECTION: true});
        add_rules(&mut mappings);
        let once = mappings.clone();
        add_rules(&mut mappings);
        assert_eq!(mappings, once);
        assert_eq!(
            (&mappings[TEMPLATES][0], &mappings[DATE_DETECTION]),
            (&own, &json!(true))
        );
        assert_eq!(
            ["long", "float", "date"].map(|ty| is_a_guess(&mappings, ty)),
            [false, true, false]
        );
        assert_eq!(missing_rules(&mappings, &mappings), None);
        assert_eq!(
            missing_rules(&mappings, &json!({TEMPLATES: [own]})),
            Some(mappings)
        );
    }
}
