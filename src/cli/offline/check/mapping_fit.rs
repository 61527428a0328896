//! Finds the fields whose values the search engine would refuse under the spec's mappings.
//!
//! A column's type settles that for most fields. JSON can hold anything, so a sample of the
//! documents is held against the mappings too.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde_json::{Value, json};

use super::date_formats;
use crate::{
    api::Spec,
    document::{
        fields,
        plan::Plan,
        types::{Kind, Type},
    },
    operator::decide::limits,
};

const NUMBER_TYPES: [&str; 9] = [
    "byte",
    "double",
    "float",
    "half_float",
    "integer",
    "long",
    "scaled_float",
    "short",
    "unsigned_long",
];
const DATE_TYPES: [&str; 2] = ["date", "date_nanos"];
const TEXT_TYPES: [&str; 7] = [
    "binary",
    "ip",
    "keyword",
    "match_only_text",
    "search_as_you_type",
    "text",
    "wildcard",
];
const DEFAULT_DATE_FORMAT: &str = "strict_date_optional_time||epoch_millis";

#[derive(Default)]
pub struct MappingFit {
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

/// Holds a plan's types and some of its documents against the mappings.
pub fn judge(spec: &Spec, plan: &Plan, documents: &[Value]) -> MappingFit {
    let Some(given) = &spec.index.mappings else {
        return MappingFit::default();
    };
    // An ingest pipeline or a transform can make any value fit.
    if plan.is_transformed || limits::names_an_ingest_pipeline(spec) {
        return MappingFit::default();
    }

    let mappings = fields::mappings(plan, given);
    let mut settings = spec.index.settings.iter().flatten();
    let mut judge = Judge {
        mappings: fields::mapped_fields(&mappings).into_iter().collect(),
        ignores_malformed: settings
            .any(|setting| json!(setting).to_string().contains("ignore_malformed")),
        refusals: BTreeMap::new(),
        seen: BTreeSet::new(),
    };
    for document in documents {
        judge.add_members("", document);
    }

    let mut warnings = Vec::new();
    for (path, ty) in fields::leaves(plan) {
        judge.add_typical_values(&path, &typical_values(ty));
        if ty.element().can_be_an_object() && !judge.seen.contains(&path) {
            warnings.extend(judge.doubt_about_json(&path));
        }
    }
    MappingFit {
        problems: judge.refusals.into_values().collect(),
        warnings,
    }
}

struct Judge<'a> {
    /// The mapping of each field, by its path.
    mappings: BTreeMap<String, &'a Value>,
    ignores_malformed: bool,
    /// The first problem of each field, by its path.
    refusals: BTreeMap<String, String>,
    /// The paths at which there has been a value.
    seen: BTreeSet<String>,
}

impl Judge<'_> {
    fn add_members(&mut self, prefix: &str, object: &Value) {
        for (name, value) in object.as_object().into_iter().flatten() {
            self.add_value(&format!("{prefix}{name}"), value);
        }
    }

    fn add_value(&mut self, path: &str, value: &Value) {
        if let Value::Array(items) = value {
            items.iter().for_each(|item| self.add_value(path, item));
            return;
        }
        if value.is_null() {
            return;
        }

        self.seen.insert(path.into());
        if let Some(mapping) = self.mappings.get(path)
            && let Some(refusal) = self.refusal(mapping, value)
        {
            let problem = format!(
                "index.mappings has {path} as {}, and the search engine would reject each \
                 document in which {path} {refusal}",
                type_of(mapping)
            );
            self.refusals.entry(path.into()).or_insert(problem);
        }
        self.add_members(&format!("{path}."), value);
    }

    /// Judges a field by its column's type. The type does not tell which of these shapes its values
    /// have, so a mapping is wrong only if it refuses every one of them.
    fn add_typical_values(&mut self, path: &str, values: &[Value]) {
        if let Some(mapping) = self.mappings.get(path)
            && let Some(first) = values.first()
            && values
                .iter()
                .all(|value| self.refusal(mapping, value).is_some())
        {
            self.add_value(path, first);
        }
    }

    /// Says what is wrong with a value, and how to put it right.
    fn refusal(&self, mapping: &Value, value: &Value) -> Option<String> {
        let mapped_as = type_of(mapping);
        if matches!(mapped_as, "object" | "nested") {
            let is_parsed = mapping["enabled"] != false;
            return (is_parsed && !value.is_object()).then(|| {
                "is a single value. Make an object of it with an entry or under fields, or map it \
                 as a value."
                    .into()
            });
        }
        if takes_only_single_values(mapped_as) && value.is_object() {
            return Some(
                "is a JSON object. Cast it to text under fields, or map it as an object.".into(),
            );
        }

        if self.ignores_malformed || mapping["ignore_malformed"] == true {
            return None;
        }
        if DATE_TYPES.contains(&mapped_as) {
            return date_refusal(mapping, value);
        }
        let is_number = value.is_number() || value.as_str().is_some_and(is_numeric_or_empty);
        if NUMBER_TYPES.contains(&mapped_as) && !is_number {
            return Some("is no number. Cast it under fields, or change the mapping.".into());
        }
        if is_out_of_range(mapped_as, value) {
            return Some("is too large for that type. Map it as long.".into());
        }
        let text = value.as_str().filter(|text| !text.is_empty());
        if mapped_as == "ip" && text.is_some_and(|text| text.parse::<IpAddr>().is_err()) {
            return Some("is no IP address. Map it as keyword.".into());
        }
        if mapped_as == "boolean" && value.is_number() {
            return Some(
                "is a number. Compare it with 0 under fields, or change the mapping.".into(),
            );
        }
        None
    }

    fn doubt_about_json(&self, path: &str) -> Option<String> {
        let mapped_as = type_of(self.mappings.get(path)?);
        takes_only_single_values(mapped_as).then(|| {
            format!(
                "index.mappings has {path} as {mapped_as}, and {path} is JSON. The search engine \
                 rejects each document in which it is an object. If it can be one, cast it to \
                 text under fields, or map it as an object."
            )
        })
    }
}

fn date_refusal(mapping: &Value, value: &Value) -> Option<String> {
    let format = mapping["format"].as_str().unwrap_or(DEFAULT_DATE_FORMAT);
    let text = value.as_str().filter(|text| !text.is_empty())?;
    if date_formats::may_take(format, text) {
        return None;
    }
    if !date_formats::may_take(DEFAULT_DATE_FORMAT, text) {
        return Some(format!(
            "is no date in the format {format}. Cast it under fields, or change the mapping."
        ));
    }
    Some(format!(
        "is not in the format {format}. Dates are written in ISO 8601, so add \
         ||strict_date_optional_time to that format, or format the value under fields."
    ))
}

fn type_of(mapping: &Value) -> &str {
    mapping["type"].as_str().unwrap_or("object")
}

fn takes_only_single_values(mapped_as: &str) -> bool {
    let lists = [&NUMBER_TYPES[..], &DATE_TYPES, &TEXT_TYPES, &["boolean"]];
    lists.iter().any(|types| types.contains(&mapped_as))
}

fn is_out_of_range(mapped_as: &str, value: &Value) -> bool {
    value.as_i64().is_some_and(|number| match mapped_as {
        "byte" => i8::try_from(number).is_err(),
        "short" => i16::try_from(number).is_err(),
        "integer" => i32::try_from(number).is_err(),
        _ => false,
    })
}

fn is_numeric_or_empty(text: &str) -> bool {
    text.is_empty() || text.trim().parse::<f64>().is_ok()
}

/// Returns a value of each shape that a type's values can have. Returns none for JSON.
fn typical_values(ty: &Type) -> Vec<Value> {
    if ty.extension.is_some() || ty.element().can_be_an_object() {
        return Vec::new();
    }
    match ty.kind {
        Kind::Integer | Kind::Unsigned | Kind::Number => vec![json!(1)],
        Kind::Boolean => vec![json!(true)],
        Kind::Date if ty.sql.contains("time") => {
            vec![
                json!("2026-01-02T03:04:05+00:00"),
                json!("2026-01-02T03:04:05"),
            ]
        }
        Kind::Date => vec![json!("2026-01-02")],
        // A text column may hold numbers or dates. The empty text passes those checks, so it fails
        // only under a mapping for objects.
        _ => vec![json!("")],
    }
}
