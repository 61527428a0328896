//! JSON taken apart one level at a time, so that numbers keep every digit.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// Below this, values are taken as opaque text, which bounds recursion.
pub const MAX_NESTING: usize = 100;

pub enum Json<'a> {
    Object(BTreeMap<String, &'a RawValue>),
    Array(Vec<&'a RawValue>),
    Scalar(&'a str),
}

impl<'a> Json<'a> {
    pub fn of(text: &'a str) -> Self {
        let parsed = match text.trim_start().as_bytes().first() {
            Some(b'{') => serde_json::from_str(text).map(Self::Object).ok(),
            Some(b'[') => serde_json::from_str(text).map(Self::Array).ok(),
            _ => None,
        };
        parsed.unwrap_or(Self::Scalar(text.trim()))
    }
}

/// A number in a form that is the same for all its spellings.
#[derive(Debug, Default, PartialEq)]
pub struct Decimal {
    is_negative: bool,
    significant: String,
    power: i64,
}

impl Decimal {
    /// `None` for a JSON value that is no number.
    pub fn of(json: &str) -> Option<Self> {
        let unsigned = json.strip_prefix('-').unwrap_or(json);
        if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        let significant = digits.trim_end_matches('0');
        let power = exponent
            .parse::<i64>()
            .ok()?
            .checked_add(whole.len() as i64 - significant.len() as i64)?;
        Some(match significant.trim_start_matches('0') {
            "" => Self::default(),
            significant => Self {
                is_negative: json.starts_with('-'),
                significant: significant.into(),
                power,
            },
        })
    }
}

/// `json` keeps repeated keys and line breaks as typed, and a bulk request can hold neither.
pub fn on_one_line(text: &str) -> String {
    fn write(text: &str, depth: usize) -> String {
        let inner = |value: &RawValue| write(value.get(), depth + 1);
        match Json::of(text) {
            Json::Object(members) if depth < MAX_NESTING => {
                let members = members
                    .iter()
                    .map(|(key, value)| format!("{}:{}", serde_json::json!(key), inner(value)));
                format!("{{{}}}", members.collect::<Vec<_>>().join(","))
            }
            Json::Array(items) if depth < MAX_NESTING => {
                format!(
                    "[{}]",
                    items.into_iter().map(inner).collect::<Vec<_>>().join(",")
                )
            }
            _ => text.trim().replace(['\n', '\r'], " "),
        }
    }
    write(text, 0)
}

/// Indented for people.
pub fn pretty(text: &str) -> String {
    fn write(text: &str, depth: usize) -> String {
        let inner = |value: &RawValue| write(value.get(), depth + 1);
        let block = |open, lines: Vec<String>, close| {
            let indent = "  ".repeat(depth);
            format!(
                "{open}\n{indent}  {}\n{indent}{close}",
                lines.join(&format!(",\n{indent}  "))
            )
        };
        match Json::of(text) {
            Json::Object(members) if !members.is_empty() && depth < MAX_NESTING => {
                let member = |(key, value)| format!("{}: {}", serde_json::json!(key), inner(value));
                block('{', members.into_iter().map(member).collect(), '}')
            }
            Json::Array(items) if !items.is_empty() && depth < MAX_NESTING => {
                block('[', items.into_iter().map(inner).collect(), ']')
            }
            _ => text.trim().into(),
        }
    }
    write(text, 0)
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
