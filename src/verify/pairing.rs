//! Pairs the items of two lists that may be in different orders.
//!
//! Compared position by position, `[{"id":1},{"id":2}]` and `[{"id":"2"},{"id":"1"}]` would differ
//! in substance. Each item is therefore reduced to a *normal form*, a text that is the same for
//! items which differ only in form, and items with the same normal form are paired. The normal form
//! only finds partners. The partners are then compared in full, so a wrong pair hides nothing.

use std::collections::{BTreeMap, VecDeque};

use serde_json::value::RawValue;

use super::forms::{instant, quoted_number};
use crate::document::json::{self, Decimal, Json, MAX_NESTING};

pub(super) struct Pairing {
    /// For each item of the left list, the position of its partner in the right list.
    pub partners: Vec<usize>,
    /// Whether the items that have a match come in another order. `[a, b]` and `[b, c]` differ in
    /// an item, and not in their order.
    pub is_reordered: bool,
}

impl Pairing {
    pub fn by_position(length: usize) -> Self {
        Self {
            partners: (0..length).collect(),
            is_reordered: false,
        }
    }
}

/// Pairs the items of two lists of the same length. The items that have no match are paired with
/// each other in their order.
pub(super) fn pair_items(left: &[&RawValue], right: &[&RawValue]) -> Pairing {
    let left = normal_forms(left);
    let right = normal_forms(right);

    // An item that matches the item at its own position stays paired with it.
    let mut partners: Vec<usize> = (0..left.len()).collect();
    let displaced: Vec<usize> = (0..left.len())
        .filter(|&position| left[position] != right[position])
        .collect();

    let mut free_in_right: BTreeMap<&str, VecDeque<usize>> = BTreeMap::new();
    for &position in &displaced {
        let positions = free_in_right.entry(&right[position]).or_default();
        positions.push_back(position);
    }

    let mut unmatched_in_left = Vec::new();
    for position in displaced {
        let matches = free_in_right.get_mut(left[position].as_str());
        match matches.and_then(VecDeque::pop_front) {
            Some(partner) => partners[position] = partner,
            None => unmatched_in_left.push(position),
        }
    }

    let is_matched = |position: &usize| unmatched_in_left.binary_search(position).is_err();
    let matched = (0..left.len()).filter(is_matched);
    let is_reordered = !matched.map(|position| partners[position]).is_sorted();

    let mut unmatched_in_right: Vec<usize> = free_in_right.into_values().flatten().collect();
    unmatched_in_right.sort_unstable();
    for (position, partner) in unmatched_in_left.into_iter().zip(unmatched_in_right) {
        partners[position] = partner;
    }
    Pairing {
        partners,
        is_reordered,
    }
}

fn normal_forms(items: &[&RawValue]) -> Vec<String> {
    items
        .iter()
        .map(|item| normal_form(item.get(), 0))
        .collect()
}

/// Returns the normal form of a JSON value. It is empty for a null, an empty list or an empty
/// object, so that a member with such a value is the same as an absent member.
fn normal_form(json: &str, depth: usize) -> String {
    match Json::of(json) {
        Json::Object(members) if depth < MAX_NESTING => {
            let mut text = String::new();
            for (key, value) in members {
                let value = normal_form(value.get(), depth + 1);
                if !value.is_empty() {
                    text += &format!("{key}({value})");
                }
            }
            text
        }
        Json::Array(items) if depth < MAX_NESTING => {
            let mut items: Vec<String> = items
                .iter()
                .map(|item| format!("[{}]", normal_form(item.get(), depth + 1)))
                .collect();
            items.sort_unstable();
            items.concat()
        }
        Json::Scalar("null") => String::new(),
        _ => scalar_normal_form(json),
    }
}

fn scalar_normal_form(json: &str) -> String {
    if let Some(number) = as_number(json) {
        return format!("{number:?}");
    }
    match json::string_of(json) {
        // The quote keeps the string "true" apart from the boolean.
        Some(text) => format!("'{text}"),
        None => json.into(),
    }
}

/// Reads a number, a quoted number, or a time, which counts as its milliseconds since 1970.
fn as_number(json: &str) -> Option<Decimal> {
    if let Some(number) = Decimal::of(json).or_else(|| quoted_number(json)) {
        return Some(number);
    }
    let nanoseconds = instant(json)?.as_nanosecond();
    Decimal::of(&format!("{nanoseconds}e-6"))
}
