//! A search, and the requests by which it is tried on an index.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Object;

/// The number of hits whose overlap is measured.
pub(super) const FIRST_HITS: usize = 10;
/// An index refuses a search for later hits than this, unless its settings allow more.
const USUAL_RESULT_WINDOW: u64 = 10_000;

/// These members tie a request to one moment or one index, or let it end with partial results.
const REMOVED_MEMBERS: [&str; 6] = [
    "explain",
    "pit",
    "profile",
    "slice",
    "terminate_after",
    "timeout",
];
/// A sort by one of these is by the order of writing, which two indices never share.
const INTERNAL_ORDERS: [&str; 3] = ["_doc", "_seq_no", "_shard_doc"];

/// What stands for a search in reports. It holds nothing that a user has typed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SearchName {
    /// The line of the file, counted from 1.
    Line(i64),
    /// The path of the field that the search was made for.
    Field(String),
}

impl fmt::Display for SearchName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(formatter, "line {number}"),
            Self::Field(path) => write!(formatter, "field {path}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub name: SearchName,
    body: Object,
}

impl Search {
    pub fn new(name: SearchName, mut body: Object) -> Self {
        body.retain(|member, _| !REMOVED_MEMBERS.contains(&member.as_str()));
        // With this, hits would lack their ids.
        if body
            .get("stored_fields")
            .is_some_and(|fields| fields == "_none_")
        {
            body.insert("stored_fields".into(), json!([]));
        }
        Self { name, body }
    }

    /// Returns the request for the first hits, the number of all hits and the aggregations. All else
    /// stays as it was written, since a highlight or a script can fail too.
    pub fn request(&self) -> Value {
        let mut request = self.body.clone();
        request.remove("from");
        if self.number("size") != Some(0) {
            request.insert("size".into(), FIRST_HITS.into());
        }
        request.insert("track_total_hits".into(), true.into());
        request.into()
    }

    /// Returns the search as it was written, if it asks for a page that few indices allow.
    pub fn request_for_deep_page(&self) -> Option<Value> {
        let from = self.number("from").unwrap_or(0);
        let size = self.number("size").unwrap_or(FIRST_HITS as u64);
        let is_deep = from.saturating_add(size) > USUAL_RESULT_WINDOW;
        is_deep.then(|| self.body.clone().into())
    }

    /// Returns the request for how just these documents rank. A post filter changes no score.
    pub fn request_for_ranks(&self, ids: &[&str]) -> Value {
        let mut request = self.body.clone();
        for member in ["aggregations", "aggs", "from", "highlight", "suggest"] {
            request.remove(member);
        }

        let mut filters = vec![json!({"ids": {"values": ids}})];
        filters.extend(request.remove("post_filter"));
        request.insert("post_filter".into(), json!({"bool": {"filter": filters}}));
        request.insert("size".into(), ids.len().into());
        request.into()
    }

    /// Returns false if the search asks for no hits, or for hits in a random order.
    pub fn has_ranking(&self) -> bool {
        let is_random = self
            .body
            .values()
            .any(|value| has_member(value, "random_score"));
        self.number("size") != Some(0) && !is_random
    }

    /// Returns how many of a hit's sort values come before one that tells only the order of writing.
    pub(super) fn meaningful_sort_values(&self) -> usize {
        let terms = match self.body.get("sort") {
            Some(Value::Array(terms)) => terms.as_slice(),
            Some(term) => std::slice::from_ref(term),
            None => &[],
        };
        let is_internal = |term: &Value| {
            INTERNAL_ORDERS
                .iter()
                .any(|name| term == name || term.get(name).is_some())
        };
        terms.iter().position(is_internal).unwrap_or(usize::MAX)
    }

    /// Returns the field by whose values the hits are collapsed, if they are.
    pub(super) fn collapse_field(&self) -> Option<&str> {
        self.body.get("collapse")?["field"].as_str()
    }

    /// The engines take a number in quotes too.
    fn number(&self, member: &str) -> Option<u64> {
        let value = self.body.get(member)?;
        value.as_u64().or_else(|| value.as_str()?.parse().ok())
    }
}

fn has_member(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(members) => {
            members.contains_key(name) || members.values().any(|member| has_member(member, name))
        }
        Value::Array(items) => items.iter().any(|item| has_member(item, name)),
        _ => false,
    }
}
