//! Mappings for the members that the spec does not declare. Such members come from `spread`, from
//! a transform, and from JSON that is mapped as an object.
//!
//! Left to themselves, the search engines map such a member by its first value. If the first value
//! is 2, a later 2.5 is searched as 2. If the first value is "2024-11", the member becomes a date,
//! and any other text is refused. Our *rules* prevent both: they map every number as a double, and
//! they turn off the detection of dates.

use serde_json::{Value, json};

const TEMPLATES: &str = "dynamic_templates";
const DATE_DETECTION: &str = "date_detection";

/// Returns true if the mappings have our rules.
pub fn has_rules(mappings: &Value) -> bool {
    templates(mappings).iter().any(is_ours)
}

/// Returns the change of mappings that gives an index the rules of `wanted`, or `None` if it needs
/// no change. `found` is what the index has.
///
/// The rules then hold only for the members that the index has not met yet.
pub fn missing_rules(wanted: &Value, found: &Value) -> Option<Value> {
    if !has_rules(wanted) || has_rules(found) {
        return None;
    }

    let mut change = json!({TEMPLATES: with_our_templates(found)});
    if let Some(detects_dates) = wanted.get(DATE_DETECTION) {
        change[DATE_DETECTION] = detects_dates.clone();
    }
    Some(change)
}

/// Adds our rules to some mappings, unless they have the rules already.
///
/// Whatever the spec itself sets stays as it is, and the spec's templates go before ours.
pub(super) fn add_rules(mappings: &mut Value) {
    if has_rules(mappings) || mappings["dynamic"] == "runtime" {
        return;
    }
    mappings[TEMPLATES] = with_our_templates(mappings);

    let configures_dates =
        mappings.get(DATE_DETECTION).is_some() || mappings.get("dynamic_date_formats").is_some();
    if !configures_dates {
        mappings[DATE_DETECTION] = false.into();
    }
}

/// Returns true if an undeclared member can have been mapped as `mapped_as` only because its index
/// lacked the rules of `wanted` at the time.
pub(super) fn is_a_guess(wanted: &Value, mapped_as: &str) -> bool {
    let rules_prevent_it = match mapped_as {
        "long" | "float" => wanted["numeric_detection"] != true,
        "date" => wanted[DATE_DETECTION] == false,
        _ => false,
    };
    let a_template_may_give_it = templates(wanted)
        .iter()
        .any(|template| may_map_as(template, mapped_as));
    has_rules(wanted) && rules_prevent_it && !a_template_may_give_it
}

/// Returns the dynamic templates. Each is an object with one member, whose key is its name.
fn templates(mappings: &Value) -> &[Value] {
    match &mappings[TEMPLATES] {
        Value::Array(templates) => templates,
        _ => &[],
    }
}

/// Returns the list of the mappings' dynamic templates, followed by ours.
fn with_our_templates(mappings: &Value) -> Value {
    let mut all = templates(mappings).to_vec();
    all.push(json!({"indexpipe_whole_numbers": map_as_double("long")}));
    all.push(json!({"indexpipe_fractions": map_as_double("double")}));
    all.into()
}

fn map_as_double(detected_type: &str) -> Value {
    json!({"match_mapping_type": detected_type, "mapping": {"type": "double"}})
}

fn is_ours(template: &Value) -> bool {
    let Some(by_name) = template.as_object() else {
        return false;
    };
    by_name.keys().any(|name| name.starts_with("indexpipe_"))
}

/// Returns true if a template names this type, or leaves the type for the search engine to choose.
fn may_map_as(template: &Value, mapped_as: &str) -> bool {
    let Some(by_name) = template.as_object() else {
        return false;
    };
    by_name.values().any(|rule| {
        let given = &rule["mapping"]["type"];
        given == mapped_as || given == "{dynamic_type}" || given.is_null()
    })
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
