//! Differences of form: two values that say the same in other words.

use std::collections::{BTreeMap, VecDeque};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{
    api::{Accepted, Form},
    document::{
        fields::{self, covers},
        json::{Decimal, Json, MAX_NESTING},
        plan::Plan,
    },
};

/// In a field of these types, the order of a list is its meaning.
const POSITIONAL: [&str; 8] = [
    "geo_point",
    "geo_shape",
    "point",
    "shape",
    "xy_point",
    "xy_shape",
    "dense_vector",
    "knn_vector",
];

/// What it takes to tell form from substance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leniency {
    /// The paths of coordinates and vectors.
    positional: Vec<String>,
}

impl Leniency {
    pub fn new(plan: &Plan, mappings: &Value) -> Self {
        let of_extensions = fields::leaves(plan)
            .into_iter()
            .filter(|(_, ty)| ty.extension.is_some());
        let mut positional: Vec<_> = of_extensions.map(|(path, _)| path).collect();
        for (path, field) in fields::mapped_fields(mappings) {
            if POSITIONAL.iter().any(|ty| field["type"] == *ty) {
                positional.push(path);
            }
        }
        Self { positional }
    }

    pub(super) fn may_reorder(&self, path: &str) -> bool {
        path.rsplit('.').next() != Some("coordinates")
            && !self.positional.iter().any(|field| covers(field, path))
    }
}

/// The first entry that accepts a difference. `form` is `None` for one of substance, which no form covers.
pub fn acceptance<'a>(
    accept: &'a [Accepted],
    path: &str,
    form: Option<Form>,
) -> Option<&'a Accepted> {
    accept
        .iter()
        .find(|accepted| match (&accepted.field, accepted.form) {
            (Some(field), None) => covers(field, path),
            (field, Some(named)) => {
                form == Some(named) && field.as_ref().is_none_or(|field| covers(field, path))
            }
            (None, None) => false,
        })
}

/// The form in which two values differ, if that is all. `None` stands for an absent member.
pub(super) fn between(left: Option<&str>, right: Option<&str>) -> Option<Form> {
    let one_way = |a: Option<&str>, b: Option<&str>| match (a, b) {
        (Some("null"), None) => Some(Form::NullOrAbsent),
        (Some(a), None | Some("null")) if is_empty(a) => Some(Form::EmptyOrAbsent),
        (Some(a), Some(b)) if quoted_number(a).is_some_and(|a| Some(a) == Decimal::of(b)) => {
            Some(Form::NumberAsText)
        }
        (Some(a), Some(b)) if instant(a).is_some_and(|a| spells(b, a)) => Some(Form::SameInstant),
        _ => None,
    };
    one_way(left, right).or_else(|| one_way(right, left))
}

fn is_empty(json: &str) -> bool {
    json.starts_with(['[', '{']) && json[1..json.len() - 1].trim().is_empty()
}

/// Only what JSON would take for a number, so "007" stays text.
fn quoted_number(json: &str) -> Option<Decimal> {
    let text = json.strip_prefix('"')?.strip_suffix('"')?;
    serde_json::from_str::<&RawValue>(text)
        .ok()
        .filter(|value| value.get() == text)
        .and(Decimal::of(text))
}

/// As the engines read it: with no offset it is in UTC, and a date is its midnight.
fn instant(json: &str) -> Option<Timestamp> {
    let text: String = serde_json::from_str(json)
        .ok()
        .filter(|text: &String| text.find('-') == Some(4))?;
    let text = text.strip_suffix(" UTC").unwrap_or(&text);
    text.parse().ok().or_else(|| {
        TimeZone::UTC
            .to_timestamp(text.parse::<civil::DateTime>().ok()?)
            .ok()
    })
}

fn spells(json: &str, time: Timestamp) -> bool {
    let since_1970 = |unit: i128| {
        json.parse::<i64>()
            .is_ok_and(|count| i128::from(count) * unit == time.as_nanosecond())
    };
    instant(json) == Some(time) || since_1970(1_000_000) || since_1970(1_000_000_000)
}

/// For each item of `left`, the position of its like in `right`, which is as long. The rest are paired in order.
pub(super) fn pairing(left: &[&RawValue], right: &[&RawValue]) -> Vec<usize> {
    let gists = |items: &[&RawValue]| {
        items
            .iter()
            .map(|item| gist(item.get(), 0))
            .collect::<Vec<_>>()
    };
    let (left, right) = (gists(left), gists(right));
    let moved: Vec<_> = (0..left.len())
        .filter(|&at| left[at] != right[at])
        .collect();
    let mut free: BTreeMap<&str, VecDeque<usize>> = BTreeMap::new();
    moved
        .iter()
        .for_each(|&at| free.entry(&right[at]).or_default().push_back(at));
    let mut partners: Vec<_> = (0..left.len()).collect();
    let mut unlike = Vec::new();
    for at in moved {
        match free
            .get_mut(left[at].as_str())
            .and_then(VecDeque::pop_front)
        {
            Some(partner) => partners[at] = partner,
            None => unlike.push(at),
        }
    }
    let mut rest: Vec<_> = free.into_values().flatten().collect();
    rest.sort_unstable();
    unlike
        .into_iter()
        .zip(rest)
        .for_each(|(at, partner)| partners[at] = partner);
    partners
}

/// The same text for values that differ only in form. It only finds partners, which are then compared in full.
fn gist(json: &str, depth: usize) -> String {
    match Json::of(json) {
        Json::Object(members) if depth < MAX_NESTING => {
            let gists = members
                .iter()
                .map(|(key, value)| (key, gist(value.get(), depth + 1)));
            gists
                .filter(|(_, gist)| !gist.is_empty())
                .map(|(key, gist)| format!("{key}({gist})"))
                .collect()
        }
        Json::Array(items) if depth < MAX_NESTING => {
            let mut gists: Vec<_> = items
                .iter()
                .map(|item| format!("[{}]", gist(item.get(), depth + 1)))
                .collect();
            gists.sort_unstable();
            gists.concat()
        }
        Json::Scalar("null") => String::new(),
        _ => {
            let time = || Decimal::of(&format!("{}e-6", instant(json)?.as_nanosecond()));
            match Decimal::of(json)
                .or_else(|| quoted_number(json))
                .or_else(time)
            {
                Some(number) => format!("{number:?}"),
                None => serde_json::from_str::<String>(json)
                    .map_or_else(|_| json.into(), |text| format!("'{text}")),
            }
        }
    }
}
