//! Turns a value as Debezium encodes it, under the connector settings of `connector_config`, into PostgreSQL input.

use serde_json::value::RawValue;

use crate::{
    document::types::{Kind, Type},
    source::{debezium::scalar_text, event::Unreadable},
};

/// Stands for a large value that an update left alone.
const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_AS_HEX: &str = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565";

pub fn is_unavailable(json: &str) -> bool {
    [UNAVAILABLE, UNAVAILABLE_AS_HEX].contains(&json.trim_matches(['"', '[', ']']))
}

/// Whether only one value of the type is spelt so.
pub fn is_exact(json: &str, ty: &Type) -> bool {
    ty.is_exact_in_events() && !is_unavailable(json)
}

/// `Ok(None)` is SQL null.
pub fn value(json: &str, ty: &Type) -> Result<Option<String>, Unreadable> {
    if !ty.array || json == "null" {
        return to_postgres(json, ty.kind);
    }
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| Unreadable)?;
    let items: Vec<_> = items
        .iter()
        .map(|item| to_postgres(item.get(), ty.kind))
        .collect::<Result<_, _>>()?;
    // That is how Debezium shows the rows of a nested array.
    if !items.is_empty() && items.iter().all(Option::is_none) {
        return Err(Unreadable);
    }
    let quote = |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let items: Vec<_> = items
        .into_iter()
        .map(|item| item.map_or("NULL".into(), quote))
        .collect();
    Ok(Some(format!("{{{}}}", items.join(","))))
}

fn to_postgres(json: &str, kind: Kind) -> Result<Option<String>, Unreadable> {
    let Some(text) = scalar_text(json)? else {
        return Ok(None);
    };
    Ok(Some(match kind {
        _ if text.contains('\0') => return Err(Unreadable),
        Kind::Integer => text.parse::<i64>().map_err(|_| Unreadable)?.to_string(),
        Kind::Number => text.replace("POSITIVE_", "").replace("NEGATIVE_", "-"),
        Kind::Bytes => format!("\\x{text}"),
        Kind::Date => date(&text).ok_or(Unreadable)?,
        _ => text,
    }))
}

/// Another value that an event spells the same way.
pub fn other_spelling(input: &str, kind: Kind) -> Option<String> {
    (kind == Kind::Time && input.chars().all(|c| "0:.Z".contains(c))).then(|| "24:00".into())
}

/// ISO years have a sign and a year 0, and Debezium's infinities are years beyond PostgreSQL's range.
fn date(text: &str) -> Option<String> {
    if text.ends_with("infinity") {
        return Some(text.into());
    }
    let (year, rest) = text.split_at(text.get(1..)?.find('-')? + 1);
    Some(match year.parse::<i64>().ok()? {
        5_874_898.. => "infinity".into(),
        ..-4713 => "-infinity".into(),
        year @ ..=0 => format!("{:04}{rest} BC", 1 - year),
        year => format!("{year:04}{rest}"),
    })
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
            assert_eq!(to_postgres(json, kind), Ok(Some(input.into())));
        }
        assert_eq!(to_postgres("null", Kind::Text), Ok(None));
        assert_eq!(to_postgres("\"x\"", Kind::Integer), Err(Unreadable));
    }
}
