//! Compares several forms of one document field by field, for a table with a column for each form.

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

/// A longer list of numbers is taken for a vector, and is shown as one value.
const MAX_NUMBERS_LISTED: usize = 32;
/// The most characters that a shortened cell has, with its ellipsis.
const MAX_CELL_CHARS: usize = 60;
const ELLIPSIS: &str = "...";

/// Matches a position in a list, such as the `[0]` in `items[0].price`.
static LIST_POSITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[\d+\]").expect("it is valid"));

/// A document as the JSON of each value by its path, such as `items[0].price`. The default has no
/// values, and stands for a document that is absent.
#[derive(Default)]
pub struct FlatDocument {
    values: BTreeMap<String, String>,
}

/// The values that several documents have at one path.
pub struct FieldRow {
    pub path: String,
    /// One value for each document, or `None` where a document lacks the path.
    values: Vec<Option<String>>,
    /// Whether any document differs from the first at this path.
    pub differs: bool,
}

/// How to show a long value.
#[derive(Clone, Copy)]
pub enum LongValues {
    Whole,
    Shortened,
}

/// Returns a row for each path that any of the documents has, in the order of the paths.
pub fn rows(documents: &[FlatDocument]) -> Vec<FieldRow> {
    let paths: BTreeSet<&String> = documents
        .iter()
        .flat_map(|document| document.values.keys())
        .collect();
    paths
        .into_iter()
        .map(|path| FieldRow::at(path, documents))
        .collect()
}

/// Returns only the rows in which the documents differ.
pub fn differing_rows(documents: &[FlatDocument]) -> Vec<FieldRow> {
    let mut rows = rows(documents);
    rows.retain(|row| row.differs);
    rows
}

impl FlatDocument {
    /// Flattens a document. Its route, if it has one, counts as one more field.
    pub fn new(json: &str, route: &Route) -> Self {
        let mut document = Self::default();
        document.add("", json, 0);
        if let Some(route) = route {
            document
                .values
                .insert(ROUTING.into(), json!(route).to_string());
        }
        document
    }

    /// Flattens the first of a document's copies in an index, with the routes of all the copies.
    pub fn of_copies(copies: &[StoredDocument]) -> Self {
        let Some(first) = copies.first() else {
            return Self::default();
        };

        let mut document = Self::new(first.json(), &first.route);
        if copies.len() > 1 {
            let routes: Vec<&Route> = copies.iter().map(|copy| &copy.route).collect();
            document
                .values
                .insert(ROUTING.into(), json!(routes).to_string());
        }
        document
    }

    /// Leaves out the values at or below these fields. A field is written without positions in
    /// lists, so `items.price` covers `items[0].price`.
    pub fn without(mut self, fields: &[String]) -> Self {
        self.values.retain(|path, _| {
            let path = LIST_POSITION.replace_all(path, "");
            !fields.iter().any(|field| covers(field, &path))
        });
        self
    }

    /// Adds the value at `path`, or else the values inside it.
    fn add(&mut self, path: &str, json: &str, depth: usize) {
        let may_descend = depth < MAX_NESTING;
        match Json::of(json) {
            Json::Object(members) if may_descend && !members.is_empty() => {
                for (key, value) in members.iter() {
                    self.add(&format!("{path}.{key}"), value.get(), depth + 1);
                }
            }
            Json::Array(items) if may_descend && !items.is_empty() && !is_vector(&items) => {
                for (position, item) in items.iter().enumerate() {
                    self.add(&format!("{path}[{position}]"), item.get(), depth + 1);
                }
            }
            _ => {
                let path = path.strip_prefix('.').unwrap_or(path);
                self.values.insert(path.into(), json.into());
            }
        }
    }
}

impl FieldRow {
    /// Returns true if the row lies at, above or below one of these fields.
    pub fn concerns(&self, fields: &BTreeSet<String>) -> bool {
        let path = LIST_POSITION.replace_all(&self.path, "");
        fields
            .iter()
            .any(|field| covers(field, &path) || covers(&path, field))
    }

    /// Returns the row's cells: the path, and then each document's value, shortened if it is long.
    pub fn cells(&self) -> Vec<String> {
        self.labelled_cells(self.path.clone(), LongValues::Shortened)
    }

    /// Returns the row's cells, with `label` in the place of the path.
    pub fn labelled_cells(&self, label: String, long_values: LongValues) -> Vec<String> {
        let mut cells = vec![label];
        for value in &self.values {
            let cell = match (value, long_values) {
                (None, _) => "(absent)".into(),
                (Some(value), LongValues::Whole) => value.clone(),
                (Some(value), LongValues::Shortened) => shorten(value),
            };
            cells.push(cell);
        }
        cells
    }

    fn at(path: &str, documents: &[FlatDocument]) -> Self {
        let values: Vec<Option<String>> = documents
            .iter()
            .map(|document| document.values.get(path).cloned())
            .collect();
        let first = values[0].as_deref();
        let all_agree = values.iter().all(|value| agree(value.as_deref(), first));
        Self {
            path: path.into(),
            values,
            differs: !all_agree,
        }
    }
}

/// Returns true if both values are there, and a verification would find them equal.
fn agree(one: Option<&str>, other: Option<&str>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => Comparison::default().differences(one, other).is_empty(),
        _ => false,
    }
}

fn is_vector(items: &[&RawValue]) -> bool {
    items.len() > MAX_NUMBERS_LISTED && items.iter().all(|item| Decimal::of(item.get()).is_some())
}

fn shorten(value: &str) -> String {
    if value.chars().count() <= MAX_CELL_CHARS {
        return value.into();
    }
    let start: String = value
        .chars()
        .take(MAX_CELL_CHARS - ELLIPSIS.len())
        .collect();
    start + ELLIPSIS
}
