//! Takes JSON apart one level at a time, and keeps each value as its text.
//!
//! `serde_json::Value` would round a number such as 12345678901234567890.10. Here a number is never
//! parsed, so it keeps every digit.

use std::collections::BTreeMap;

use serde_json::{json, value::RawValue};

/// Values that lie deeper than this are treated as opaque text, which bounds recursion.
pub const MAX_NESTING: usize = 100;

/// The top level of a JSON value. The values inside it are still text.
pub enum Json<'a> {
    /// If a key is repeated, its last value is kept.
    Object(BTreeMap<String, &'a RawValue>),
    Array(Vec<&'a RawValue>),
    /// Any other value as it is written, so a string keeps its quotes.
    Scalar(&'a str),
}

impl<'a> Json<'a> {
    /// Takes the top level of `text` apart. Text that cannot be parsed counts as a scalar.
    pub fn of(text: &'a str) -> Self {
        let parsed = match text.trim_start().as_bytes().first() {
            Some(b'{') => serde_json::from_str(text).map(Self::Object).ok(),
            Some(b'[') => serde_json::from_str(text).map(Self::Array).ok(),
            _ => None,
        };
        parsed.unwrap_or(Self::Scalar(text.trim()))
    }
}

/// A number, in a form that is the same for all its spellings.
///
/// `1.50` and `15e-1` both have the digits `15` and the power -1. Zero is the default.
#[derive(Debug, Default, PartialEq)]
pub struct Decimal {
    is_negative: bool,
    /// The digits, with no zeros at either end.
    significant: String,
    /// The power of ten by which the digits are multiplied.
    power: i64,
}

impl Decimal {
    /// Reads a JSON value. Returns `None` if it is not a number.
    pub fn of(json: &str) -> Option<Self> {
        let unsigned = json.strip_prefix('-').unwrap_or(json);
        if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }

        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent: i64 = exponent.parse().ok()?;

        let all_digits = format!("{whole}{fraction}");
        let digits = all_digits.trim_end_matches('0');
        let power = exponent.checked_add(whole.len() as i64 - digits.len() as i64)?;

        let significant = digits.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        Some(Self {
            is_negative: json.starts_with('-'),
            significant: significant.into(),
            power,
        })
    }
}

/// Returns the text that a JSON string holds, or `None` for any other value.
pub fn string_of(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

/// Returns the text that a JSON string holds, and any other value as it is written.
pub fn unquoted(json: &str) -> String {
    string_of(json).unwrap_or_else(|| json.into())
}

/// Returns JSON indented for people to read.
pub fn pretty(text: &str) -> String {
    indented(text, 0)
}

/// Returns JSON without line breaks and without repeated keys.
///
/// A column of type `json` keeps both as they were typed, and a bulk request can hold neither.
pub(super) fn on_one_line(text: &str) -> String {
    compacted(text, 0)
}

fn compacted(text: &str, depth: usize) -> String {
    match Json::of(text) {
        Json::Object(members) if depth < MAX_NESTING => {
            let members: Vec<String> = members
                .iter()
                .map(|(key, value)| format!("{}:{}", json!(key), compacted(value.get(), depth + 1)))
                .collect();
            format!("{{{}}}", members.join(","))
        }
        Json::Array(items) if depth < MAX_NESTING => {
            let items: Vec<String> = items
                .iter()
                .map(|item| compacted(item.get(), depth + 1))
                .collect();
            format!("[{}]", items.join(","))
        }
        _ => text.trim().replace(['\n', '\r'], " "),
    }
}

fn indented(text: &str, depth: usize) -> String {
    match Json::of(text) {
        Json::Object(members) if !members.is_empty() && depth < MAX_NESTING => {
            let lines: Vec<String> = members
                .iter()
                .map(|(key, value)| format!("{}: {}", json!(key), indented(value.get(), depth + 1)))
                .collect();
            indented_block('{', &lines, '}', depth)
        }
        Json::Array(items) if !items.is_empty() && depth < MAX_NESTING => {
            let lines: Vec<String> = items
                .iter()
                .map(|item| indented(item.get(), depth + 1))
                .collect();
            indented_block('[', &lines, ']', depth)
        }
        _ => text.trim().into(),
    }
}

/// Puts `lines` between two brackets, one level deeper than `depth`.
fn indented_block(open: char, lines: &[String], close: char, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let body = lines.join(&format!(",\n{indent}  "));
    format!("{open}\n{indent}  {body}\n{indent}{close}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_repeated_key_wins_and_digits_stay() {
        let text = "{\"a\": 1,\n \"b\": [12345678901234567890.10, \"x\\ny\"],\r\n \"a\": {}}";
        assert_eq!(
            super::on_one_line(text),
            r#"{"a":{},"b":[12345678901234567890.10,"x\ny"]}"#
        );
    }
}
