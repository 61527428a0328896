//! Turns a value in an event into *input*: text that PostgreSQL reads as the same value.
//!
//! How Debezium spells a value depends on the settings in `connector_config`.

use serde_json::value::RawValue;

use crate::{
    document::types::{Kind, Type},
    source::{debezium::scalar_text, event::Unreadable},
};

/// What Debezium shows in place of a large value that an update has left alone.
const UNAVAILABLE: &str = "__debezium_unavailable_value";
/// [`UNAVAILABLE`] as it is spelt in a column of bytes.
const UNAVAILABLE_AS_HEX: &str = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565";

/// The first year of PostgreSQL's dates, as ISO 8601 counts years.
const FIRST_YEAR: i64 = -4713;
/// The last year of PostgreSQL's dates.
const LAST_YEAR: i64 = 5_874_897;

/// Returns the input for a value of type `ty`, or `None` for SQL's null.
pub fn to_input(json: &str, ty: &Type) -> Result<Option<String>, Unreadable> {
    if ty.array && json != "null" {
        array_input(json, ty.kind).map(Some)
    } else {
        scalar_input(json, ty.kind)
    }
}

/// Returns true if the event has a placeholder for a large value that an update has left alone.
pub fn is_unavailable(json: &str) -> bool {
    let text = json.trim_matches(['"', '[', ']']);
    text == UNAVAILABLE || text == UNAVAILABLE_AS_HEX
}

/// Returns true if `json` can stand for only one value of the type.
pub fn is_exact(json: &str, ty: &Type) -> bool {
    ty.is_exact_in_events() && !is_unavailable(json)
}

/// Returns another value that an event spells in the same way as `input`. There is one such case:
/// Debezium shows the time 24:00 as 00:00.
pub fn other_spelling(input: &str, kind: Kind) -> Option<String> {
    if kind != Kind::Time {
        return None;
    }

    let is_midnight = input.chars().all(|character| "0:.Z".contains(character));
    if is_midnight {
        Some("24:00".into())
    } else {
        None
    }
}

/// Returns the input for an array, such as `{"a",NULL}`.
fn array_input(json: &str, kind: Kind) -> Result<String, Unreadable> {
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| Unreadable)?;

    let mut inputs = Vec::with_capacity(items.len());
    let mut has_a_value = false;
    for item in items {
        match scalar_input(item.get(), kind)? {
            Some(input) => {
                inputs.push(quote_array_item(&input));
                has_a_value = true;
            }
            None => inputs.push("NULL".into()),
        }
    }

    // Debezium shows each row of a nested array as a null, so an array of only nulls may be one.
    if !inputs.is_empty() && !has_a_value {
        return Err(Unreadable);
    }
    Ok(format!("{{{}}}", inputs.join(",")))
}

fn quote_array_item(input: &str) -> String {
    let escaped = input.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{escaped}\"")
}

fn scalar_input(json: &str, kind: Kind) -> Result<Option<String>, Unreadable> {
    let Some(text) = scalar_text(json)? else {
        return Ok(None);
    };
    // No text in PostgreSQL can hold a NUL.
    if text.contains('\0') {
        return Err(Unreadable);
    }

    let input = match kind {
        Kind::Integer => {
            let number: i64 = text.parse().map_err(|_| Unreadable)?;
            number.to_string()
        }
        // Debezium writes POSITIVE_INFINITY and NEGATIVE_INFINITY.
        Kind::Number => text.replace("POSITIVE_", "").replace("NEGATIVE_", "-"),
        Kind::Bytes => format!("\\x{text}"),
        Kind::Date => date_input(&text).ok_or(Unreadable)?,
        _ => text,
    };
    Ok(Some(input))
}

/// Returns the input for a date or timestamp in ISO 8601, or `None` if the text has no year.
///
/// ISO 8601 gives years a sign and has a year 0, so its year -43 is 44 BC. Debezium shows an
/// infinite date as a year beyond PostgreSQL's range.
fn date_input(text: &str) -> Option<String> {
    if text.ends_with("infinity") {
        return Some(text.into());
    }

    // The first character is skipped, since it may be the year's minus sign.
    let year_length = 1 + text.get(1..)?.find('-')?;
    let (year, after_year) = text.split_at(year_length);
    let year: i64 = year.parse().ok()?;

    let input = if year > LAST_YEAR {
        "infinity".into()
    } else if year < FIRST_YEAR {
        "-infinity".into()
    } else if year <= 0 {
        format!("{:04}{after_year} BC", 1 - year)
    } else {
        format!("{year:04}{after_year}")
    };
    Some(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_become_postgres_input() {
        for (json, kind, input) in [
            ("9007199254740993", Kind::Integer, "9007199254740993"),
            ("\"NEGATIVE_INFINITY\"", Kind::Number, "-INFINITY"),
            ("\"00ff\"", Kind::Bytes, "\\x00ff"),
            ("\"-0043-03-15Z\"", Kind::Date, "0044-03-15Z BC"),
            (
                "\"+12345-01-01T00:00:00Z\"",
                Kind::Date,
                "12345-01-01T00:00:00Z",
            ),
            ("\"+292278994-08-16T23:00:00Z\"", Kind::Date, "infinity"),
            ("\"null\"", Kind::Text, "null"),
        ] {
            assert_eq!(scalar_input(json, kind), Ok(Some(input.into())));
        }
        assert_eq!(scalar_input("null", Kind::Text), Ok(None));
        assert_eq!(scalar_input("\"x\"", Kind::Integer), Err(Unreadable));
    }
}
