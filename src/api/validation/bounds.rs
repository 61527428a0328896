//! Checks a value against the choices, sizes and patterns in its OpenAPI schema.
//!
//! Reading the bounds from the schema means that they are stated only once, on the spec's types.

use crate::api::spec::logins::{URL_WITH_QUERY, URL_WITHOUT_LOGIN};
use regex::Regex;
use serde_json::{Value, json};

/// Adds a message to `problems` for each bound that `value`, or anything within it, breaks.
pub(super) fn check(schema: &Value, value: &Value, path: &str, problems: &mut Vec<String>) {
    check_choices(schema, value, path, problems);
    check_size(schema, value, path, problems);

    match value {
        Value::String(text) => check_pattern(schema, text, path, problems),
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                let item_path = format!("{path}[{position}]");
                check(&schema["items"], item, &item_path, problems);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                let declared = schema["properties"].get(key);
                let member_schema = declared.unwrap_or(&schema["additionalProperties"]);
                check(member_schema, member, &format!("{path}.{key}"), problems);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn check_choices(schema: &Value, value: &Value, path: &str, problems: &mut Vec<String>) {
    if let Some(choices) = schema["enum"].as_array()
        && !choices.contains(value)
    {
        problems.push(format!("{path} is {value}; give one of {}", json!(choices)));
    }
}

fn check_size(schema: &Value, value: &Value, path: &str, problems: &mut Vec<String>) {
    let Some(size) = Size::of(value) else {
        return;
    };
    let in_words = &size.in_words;

    if let Some(most) = schema[size.max_keyword].as_f64()
        && size.amount > most
    {
        problems.push(format!("{path} {in_words}; give at most {most}"));
    }
    if let Some(least) = schema[size.min_keyword].as_f64()
        && size.amount < least
    {
        problems.push(format!("{path} {in_words}; give at least {least}"));
    }
}

fn check_pattern(schema: &Value, text: &str, path: &str, problems: &mut Vec<String>) {
    let Some(pattern) = schema["pattern"].as_str() else {
        return;
    };
    let regex = Regex::new(pattern).expect("the CRD's patterns are valid");
    if regex.is_match(text) {
        return;
    }
    let fix = match pattern {
        URL_WITH_QUERY => {
            "begin it with http:// or https://, and leave out any login, space or #".into()
        }
        URL_WITHOUT_LOGIN => {
            "begin it with http:// or https://, and leave out any login, space, ? or #".into()
        }
        _ => format!("make it match {pattern}"),
    };
    problems.push(format!(
        "{path} is not in a form that Kubernetes accepts; {fix}"
    ));
}

/// What a schema can bound about a value: a number itself, or the length of anything else.
struct Size {
    amount: f64,
    /// The amount as a message gives it, such as "has 3 items".
    in_words: String,
    /// The keywords under which a schema gives the bounds.
    min_keyword: &'static str,
    max_keyword: &'static str,
}

impl Size {
    /// Returns `None` for a null or a boolean, which has no size.
    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => {
                let length = text.chars().count();
                Some(Self {
                    amount: length as f64,
                    in_words: format!("has {length} characters"),
                    min_keyword: "minLength",
                    max_keyword: "maxLength",
                })
            }
            Value::Array(items) => Some(Self {
                amount: items.len() as f64,
                in_words: format!("has {} items", items.len()),
                min_keyword: "minItems",
                max_keyword: "maxItems",
            }),
            Value::Object(members) => Some(Self {
                amount: members.len() as f64,
                in_words: format!("has {} keys", members.len()),
                min_keyword: "minProperties",
                max_keyword: "maxProperties",
            }),
            Value::Number(number) => {
                let amount = number.as_f64().unwrap_or_default();
                Some(Self {
                    amount,
                    in_words: format!("is {amount}"),
                    min_keyword: "minimum",
                    max_keyword: "maximum",
                })
            }
            Value::Null | Value::Bool(_) => None,
        }
    }
}
