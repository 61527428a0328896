//! Versions of one document, field by field.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{json, value::RawValue};

use crate::{
    document::{
        address::Route,
        fields::covers,
        json::{Decimal, Json, MAX_NESTING},
    },
    search::read::StoredDocument,
    verify::{compare::Comparison, tally::ROUTING},
};

/// A longer list of numbers is a vector, and is shown as one value.
const MOST_NUMBERS_LISTED: usize = 32;

/// Each value's JSON by its path, such as `items[0].price`. Empty for no document.
#[derive(Default)]
pub struct Version(BTreeMap<String, String>);

pub struct Row {
    pub path: String,
    values: Vec<Option<String>>,
    /// From the first version, in any other.
    pub differs: bool,
}

impl Version {
    pub fn new(json: &str, route: &Route) -> Self {
        let mut version = Self::default();
        version.add("", json, 0);
        version.0.extend(
            route
                .as_ref()
                .map(|route| (ROUTING.into(), json!(route).to_string())),
        );
        version
    }

    /// The first copy, with the routes of all.
    pub fn stored(copies: &[StoredDocument]) -> Self {
        let Some(first) = copies.first() else {
            return Self::default();
        };
        let mut version = Self::new(first.json(), &first.route);
        if copies.len() > 1 {
            version.0.insert(
                ROUTING.into(),
                json!(Vec::from_iter(copies.iter().map(|copy| &copy.route))).to_string(),
            );
        }
        version
    }

    /// Without the values at or below these paths, which have no positions in lists.
    pub fn without(mut self, paths: &[String]) -> Self {
        static POSITION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\[\d+\]").expect("it is valid"));
        self.0.retain(|path, _| {
            !paths
                .iter()
                .any(|ignored| covers(ignored, &POSITION.replace_all(path, "")))
        });
        self
    }

    fn add(&mut self, path: &str, json: &str, depth: usize) {
        match Json::of(json) {
            Json::Object(members) if !members.is_empty() && depth < MAX_NESTING => {
                members.iter().for_each(|(key, value)| {
                    self.add(&format!("{path}.{key}"), value.get(), depth + 1)
                });
            }
            Json::Array(items)
                if !items.is_empty() && !is_a_vector(&items) && depth < MAX_NESTING =>
            {
                items.iter().enumerate().for_each(|(at, item)| {
                    self.add(&format!("{path}[{at}]"), item.get(), depth + 1)
                });
            }
            _ => drop(
                self.0
                    .insert(path.strip_prefix('.').unwrap_or(path).into(), json.into()),
            ),
        }
    }
}

fn is_a_vector(items: &[&RawValue]) -> bool {
    items.len() > MOST_NUMBERS_LISTED && items.iter().all(|item| Decimal::of(item.get()).is_some())
}

pub fn rows(versions: &[Version]) -> Vec<Row> {
    let paths: BTreeSet<_> = versions
        .iter()
        .flat_map(|version| version.0.keys())
        .collect();
    let row = |path: &String| {
        let values: Vec<_> = versions
            .iter()
            .map(|version| version.0.get(path).cloned())
            .collect();
        let is_like_the_first = |value: &Option<String>| {
            value
                .as_ref()
                .zip(values[0].as_ref())
                .is_some_and(|(a, b)| Comparison::default().differences(a, b).is_empty())
        };
        Row {
            path: path.clone(),
            differs: !values.iter().all(is_like_the_first),
            values,
        }
    };
    paths.into_iter().map(row).collect()
}

impl Row {
    pub fn cells(&self, label: String, is_whole: bool) -> Vec<String> {
        let cell = |value: &Option<String>| match value {
            None => "(absent)".into(),
            Some(value) if is_whole || value.chars().count() <= 60 => value.clone(),
            Some(value) => format!("{}...", value.chars().take(57).collect::<String>()),
        };
        [label]
            .into_iter()
            .chain(self.values.iter().map(cell))
            .collect()
    }
}
