//! Reads values as Debezium encodes them under the settings in `connector_config`.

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

/// Returns true if an event spells only one value of the type as `json`.
pub fn is_exact(json: &str, ty: &Type) -> bool {
    match ty.kind {
        // A zero date comes as null, or as the start of 1970.
        Kind::Date => json != "null" && json != "0" && !json.starts_with("\"1970-01-01T00:00:00"),
        // A column that the binlog calls BOOLEAN gives true for every number but 0. A BIT(1), which
        // is passed as a decimal, has no other number than 1.
        Kind::Boolean => json != "true" || types::is_decimal(ty),
        _ => types::is_comparable(ty) && !json.contains(char::REPLACEMENT_CHARACTER),
    }
}

/// Turns a value of an event into a part of a key. Returns `Ok(None)` for SQL's null.
pub fn key_part(json: &str, ty: &Type) -> Result<Option<String>, Unreadable> {
    let Some(text) = scalar_text(json)? else {
        return Ok(None);
    };
    if ty.array {
        return Ok(Some(text));
    }

    let part = match (ty.kind, text.as_str()) {
        (Kind::Boolean, "1") => "true".into(),
        (Kind::Boolean, "0") => "false".into(),
        // The binlog counts years from 1900, and so gives the year 0000 as 1900.
        (Kind::Integer, "1900") if ty.sql == types::YEAR => "0".into(),
        (Kind::Integer | Kind::Unsigned, _) => {
            let number: i128 = text.parse().map_err(|_| Unreadable)?;
            number.to_string()
        }
        (Kind::Date, _) => date_text(&text, &ty.sql).ok_or(Unreadable)?,
        _ if has_lost_a_character(&text, ty) => return Err(Unreadable),
        _ => text.replace('\0', &NUL_IN_A_KEY.to_string()),
    };
    Ok(Some(part))
}

/// Returns true if a text has a replacement character that its column cannot hold. Java puts one in
/// place of each of the five bytes of latin1 for which it has no character.
fn has_lost_a_character(text: &str, ty: &Type) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER) && !ty.sql.contains("utf8") && ty.kind != Kind::Json
}

/// Returns a date of an event as MySQL reads it.
///
/// A TIMESTAMP comes as a text in UTC. The other types come as a count since 1970, whose unit
/// follows from the type.
fn date_text(text: &str, sql_type: &str) -> Option<String> {
    if sql_type.starts_with("timestamp") {
        return Some(text.strip_suffix('Z')?.replace('T', " "));
    }

    if sql_type == "date" {
        let days: i32 = text.parse().ok()?;
        let elapsed = SignedDuration::from_hours(24 * i64::from(days));
        let midnight = START_OF_1970.checked_add(elapsed).ok()?;
        return Some(midnight.date().to_string());
    }

    let count = text.parse().ok()?;
    let elapsed = match sql_type {
        "datetime(4)" | "datetime(5)" | "datetime(6)" => SignedDuration::from_micros(count),
        _ => SignedDuration::from_millis(count),
    };
    let time = START_OF_1970.checked_add(elapsed).ok()?;
    Some(time.to_string().replace('T', " "))
}
