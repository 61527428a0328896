//! Turns a value as Debezium encodes it, under the connector settings of `connector_config`, into a part of a key.

use jiff::{SignedDuration, civil::DateTime};

use crate::{
    document::types::{Kind, Type},
    source::{
        debezium::scalar_text,
        event::Unreadable,
        mysql::types::{self, NUL_IN_A_KEY},
    },
};

const START_OF_1970: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Whether only one value of the type is spelt so.
pub fn is_exact(json: &str, ty: &Type) -> bool {
    match ty.kind {
        // A zero date comes as null, or as the start of 1970.
        Kind::Date => json != "null" && json != "0" && !json.starts_with("\"1970-01-01T00:00:00"),
        // A column that the log calls BOOLEAN gives true for every number but 0.
        Kind::Boolean => json != "true" || types::is_decimal(ty),
        _ => types::is_comparable(ty) && !json.contains(char::REPLACEMENT_CHARACTER),
    }
}

/// `Ok(None)` is SQL null.
pub fn value(json: &str, ty: &Type) -> Result<Option<String>, Unreadable> {
    let Some(text) = scalar_text(json)? else {
        return Ok(None);
    };
    Ok(Some(match (ty.kind, text.as_str()) {
        _ if ty.array => text,
        (Kind::Boolean, "1") => "true".into(),
        (Kind::Boolean, "0") => "false".into(),
        // The log counts years from 1900, and so gives the year 0000 as that.
        (Kind::Integer, "1900") if ty.sql == types::YEAR => "0".into(),
        (Kind::Integer | Kind::Unsigned, _) => {
            text.parse::<i128>().map_err(|_| Unreadable)?.to_string()
        }
        (Kind::Date, _) => date(&text, &ty.sql).ok_or(Unreadable)?,
        // Java has no character for five of latin1's bytes.
        _ if text.contains(char::REPLACEMENT_CHARACTER)
            && !ty.sql.contains("utf8")
            && ty.kind != Kind::Json =>
        {
            return Err(Unreadable);
        }
        _ => text.replace('\0', &NUL_IN_A_KEY.to_string()),
    }))
}

/// A TIMESTAMP comes as text in UTC, and the others as a count since 1970, whose unit follows from the type.
fn date(text: &str, ty: &str) -> Option<String> {
    let since = match ty {
        _ if ty.starts_with("timestamp") => return Some(text.strip_suffix('Z')?.replace('T', " ")),
        "date" => SignedDuration::from_hours(24 * i64::from(text.parse::<i32>().ok()?)),
        "datetime(4)" | "datetime(5)" | "datetime(6)" => {
            SignedDuration::from_micros(text.parse().ok()?)
        }
        _ => SignedDuration::from_millis(text.parse().ok()?),
    };
    let time = START_OF_1970.checked_add(since).ok()?;
    Some(if ty == "date" {
        time.date().to_string()
    } else {
        time.to_string().replace('T', " ")
    })
}
