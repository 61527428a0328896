//! Differences of *form*, in which two values say the same thing in different ways.
//!
//! An index that another indexer built may hold `"1.5"` where we write `1.50`, or may leave out a
//! member where we write `null`. Such differences are counted apart from differences of
//! *substance*, so that a person can accept a form without accepting wrong values.

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{
    api::{Accepted, Form},
    document::{
        fields::{self, covers},
        json::{self, Decimal},
        plan::Plan,
    },
};

/// In a field that is mapped as one of these types, the order of a list is part of its meaning.
const POSITIONAL_TYPES: [&str; 9] = [
    "geo_point",
    "geo_shape",
    "point",
    "shape",
    "xy_point",
    "xy_shape",
    "dense_vector",
    "knn_vector",
    "rank_vectors",
];

const NANOSECONDS_PER_MILLISECOND: i128 = 1_000_000;
const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;

/// What a comparison must know of a revision's fields in order to tell form from substance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leniency {
    /// The paths of coordinates and vectors, in which another order is another value.
    positional: Vec<String>,
}

impl Leniency {
    /// Finds the coordinates and vectors, both by their types in the plan and by their mappings.
    pub fn new(plan: &Plan, mappings: &Value) -> Self {
        let mut positional = Vec::new();
        for (path, ty) in fields::leaves(plan) {
            if ty.extension.is_some() {
                positional.push(path);
            }
        }
        for (path, field) in fields::mapped_fields(mappings) {
            if POSITIONAL_TYPES.iter().any(|name| field["type"] == *name) {
                positional.push(path);
            }
        }
        Self { positional }
    }

    /// Returns true if another order of the list at `path` is only a difference of form.
    pub(super) fn may_reorder(&self, path: &str) -> bool {
        // GeoJSON can also lie within a JSON column, where no type or mapping shows it.
        let is_geojson = path.rsplit('.').next() == Some("coordinates");
        !is_geojson && !self.positional.iter().any(|field| covers(field, path))
    }
}

/// Returns the first item of `cutover.accept` that accepts a difference at `path`.
///
/// `form` is `None` for a difference of substance, which no item that names a form accepts.
pub fn acceptance<'a>(
    accept: &'a [Accepted],
    path: &str,
    form: Option<Form>,
) -> Option<&'a Accepted> {
    accept.iter().find(|item| accepts(item, path, form))
}

/// Returns the form in which two unequal JSON values differ, or `None` if they differ in
/// substance. A value of `None` stands for a member that is absent.
pub(super) fn between(left: Option<&str>, right: Option<&str>) -> Option<Form> {
    one_way(left, right).or_else(|| one_way(right, left))
}

/// Returns the number in a JSON string such as `"1.5"`.
///
/// The string must hold exactly what JSON would take for a number, so `"007"` stays text.
pub(super) fn quoted_number(json: &str) -> Option<Decimal> {
    let text = json.strip_prefix('"')?.strip_suffix('"')?;
    let parsed: &RawValue = serde_json::from_str(text).ok()?;

    let has_white_space_around = parsed.get() != text;
    if has_white_space_around {
        return None;
    }
    Decimal::of(text)
}

/// Returns the time in a JSON string, as the search engines read it. A time with no offset is in
/// UTC, and a date stands for its midnight.
pub(super) fn instant(json: &str) -> Option<Timestamp> {
    let text = json::string_of(json)?;
    let begins_with_year = text.find('-') == Some(4);
    if !begins_with_year {
        return None;
    }

    let text = text.strip_suffix(" UTC").unwrap_or(&text);
    if let Ok(with_offset) = text.parse() {
        return Some(with_offset);
    }
    let without_offset: civil::DateTime = text.parse().ok()?;
    TimeZone::UTC.to_timestamp(without_offset).ok()
}

fn accepts(item: &Accepted, path: &str, form: Option<Form>) -> bool {
    match (&item.field, item.form) {
        (Some(field), Some(accepted)) => covers(field, path) && form == Some(accepted),
        (Some(field), None) => covers(field, path),
        (None, Some(accepted)) => form == Some(accepted),
        (None, None) => false,
    }
}

/// Does half the work of [`between`]: finds the form in which `first` is the null, the empty
/// value, the quoted number or the written time.
fn one_way(first: Option<&str>, second: Option<&str>) -> Option<Form> {
    let first = first?;
    if first == "null" && second.is_none() {
        return Some(Form::NullOrAbsent);
    }
    if matches!(second, None | Some("null")) && is_empty_list_or_object(first) {
        return Some(Form::EmptyOrAbsent);
    }

    let second = second?;
    if let Some(number) = quoted_number(first)
        && Decimal::of(second) == Some(number)
    {
        return Some(Form::NumberAsText);
    }
    if let Some(time) = instant(first)
        && stands_for(second, time)
    {
        return Some(Form::SameInstant);
    }
    None
}

fn is_empty_list_or_object(json: &str) -> bool {
    if !json.starts_with(['[', '{']) {
        return false;
    }
    let between_brackets = &json[1..json.len() - 1];
    between_brackets.trim().is_empty()
}

/// Returns true if a JSON value is `time`: as text, or as milliseconds or seconds since 1970.
fn stands_for(json: &str, time: Timestamp) -> bool {
    let Ok(count) = json.parse::<i64>() else {
        return instant(json) == Some(time);
    };
    let count = i128::from(count);
    let nanoseconds = time.as_nanosecond();
    count * NANOSECONDS_PER_MILLISECOND == nanoseconds
        || count * NANOSECONDS_PER_SECOND == nanoseconds
}
