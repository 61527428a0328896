//! What an index has answered to a search, and how far two such answers agree.
//!
//! Two indices with the same documents rank them differently. Deleted documents count in the
//! statistics of terms, so scores are never compared between indices. And hits with equal scores
//! come in the order in which they were written, so a hit that is level with an index's tenth counts
//! as one of its first ten.

use std::collections::BTreeSet;

use serde_json::Value;

use super::request::{FIRST_HITS, Search};

/// Sums of fractions depend on the order of the documents, in their last digits.
const RELATIVE_TOLERANCE: f64 = 1e-6;
/// The members of an aggregation that differ between indices with the same documents.
const INCIDENTAL_MEMBERS: [&str; 6] = [
    "_index",
    "_score",
    "_seq_no",
    "_version",
    "doc_count_error_upper_bound",
    "max_score",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    /// The number of all hits.
    pub total: i64,
    /// The time that the engine says it has taken.
    pub millis: u64,
    hits: Vec<Hit>,
    aggregations: Value,
}

#[derive(Clone, Debug, PartialEq)]
struct Hit {
    id: String,
    /// The id, or in a collapsed search the value of the hit's group.
    identity: Value,
    /// The sort values, or else the score.
    rank: Value,
}

impl Results {
    /// Reads the engine's answer to one of a search's requests.
    pub fn read(search: &Search, mut answer: Value) -> Self {
        let hits = answer["hits"]["hits"].as_array().into_iter().flatten();
        Self {
            total: answer["hits"]["total"]["value"].as_i64().unwrap_or(0),
            millis: answer["took"].as_u64().unwrap_or(0),
            hits: hits.map(|hit| Hit::read(search, hit)).collect(),
            aggregations: answer
                .get_mut("aggregations")
                .map(Value::take)
                .unwrap_or_default(),
        }
    }

    /// Returns the ids to ask this index about, in order to learn which of the `other` index's first
    /// hits are level with its tenth. That tenth comes first. Returns none if there is no need.
    pub fn ids_in_doubt<'r>(&'r self, other: &'r Self) -> Vec<&'r str> {
        let Some(last) = self.hits.get(FIRST_HITS - 1) else {
            return Vec::new();
        };
        let lacking = other.hits.iter().filter(|hit| !self.has(hit));
        let mut ids: Vec<&str> = lacking.map(|hit| hit.id.as_str()).collect();
        if !ids.is_empty() {
            ids.insert(0, &last.id);
        }
        ids
    }

    /// Counts the `other` index's first hits that this index has among its own, or level with its
    /// tenth. `ranks` is this index's answer about the `ids_in_doubt`.
    pub fn count_shared(&self, other: &Self, ranks: Option<&Self>) -> usize {
        let last = self.hits.get(FIRST_HITS - 1);
        let rank_of = |hit: &Hit| {
            let ranked = ranks?
                .hits
                .iter()
                .find(|ranked| ranked.identity == hit.identity)?;
            Some(&ranked.rank)
        };
        let last_rank = last.and_then(rank_of);
        let is_level = |hit: &Hit| last_rank.is_some() && rank_of(hit) == last_rank;
        other
            .hits
            .iter()
            .filter(|hit| self.has(hit) || is_level(hit))
            .count()
    }

    /// Compares the aggregations of both, and then forgets them, since they can be large.
    pub fn take_and_compare_aggregations(&mut self, other: &mut Self) -> bool {
        are_alike(&self.aggregations.take(), &other.aggregations.take())
    }

    fn has(&self, hit: &Hit) -> bool {
        self.hits.iter().any(|own| own.identity == hit.identity)
    }
}

/// Returns the share of their first hits that two indices have in common, given what `count_shared`
/// says of each. The lower count holds: an index that gives all documents one score has every hit of
/// the other level with its tenth, and yet ranks nothing alike.
pub fn overlap(one: &Results, other: &Results, shared: [usize; 2]) -> f64 {
    let longer = one.hits.len().max(other.hits.len());
    if longer == 0 {
        return 1.0;
    }
    shared[0].min(shared[1]) as f64 / longer as f64
}

impl Hit {
    fn read(search: &Search, hit: &Value) -> Self {
        let identity = match search.collapse_field() {
            Some(field) => &hit["fields"][field],
            None => &hit["_id"],
        };
        let rank = match hit["sort"].as_array() {
            Some(values) => values
                .iter()
                .take(search.meaningful_sort_values())
                .cloned()
                .collect(),
            None => hit["_score"].clone(),
        };
        Self {
            id: hit["_id"].as_str().unwrap_or_default().into(),
            identity: identity.clone(),
            rank,
        }
    }
}

fn are_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(members), Value::Object(other_members)) => {
            let names: BTreeSet<&String> = members.keys().chain(other_members.keys()).collect();
            let mut compared = names
                .into_iter()
                .filter(|name| !INCIDENTAL_MEMBERS.contains(&name.as_str()));
            compared.all(|name| are_alike(&one[name], &other[name]))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && one
                    .iter()
                    .zip(other)
                    .all(|(one, other)| are_alike(one, other))
        }
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            let one = one.as_f64().unwrap_or_default();
            let other = other.as_f64().unwrap_or_default();
            (one - other).abs() <= RELATIVE_TOLERANCE * one.abs().max(other.abs())
        }
        _ => one == other,
    }
}
