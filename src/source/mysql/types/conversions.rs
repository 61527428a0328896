//! Converts values to the texts of documents and keys, and from the texts of keys.

use super::properties::is_decimal;
use crate::document::types::{Kind, Type};

/// Stands for NUL in a key, since NUL separates a key's parts. Unicode promises never to assign
/// this character.
pub const NUL_IN_A_KEY: char = '\u{10ffff}';

/// Returns SQL for the text from which the indexer makes a value's JSON.
pub fn cell(ty: &Type, value: &str) -> String {
    if ty.array {
        return value.into();
    }

    match ty.kind {
        Kind::Boolean => format!("elt(1 + ({value} <> 0), 'false', 'true')"),
        Kind::Number if !is_decimal(ty) => value.into(),
        // Adding zero takes off the padding of ZEROFILL, and makes a number of a BIT value.
        Kind::Integer | Kind::Unsigned | Kind::Number => format!("({value} + 0)"),
        Kind::Date => if_valid_date(value, &date_as_json(ty, value)),
        Kind::Enum | Kind::Keyword | Kind::Time => format!("json_quote(cast({value} as char))"),
        Kind::Bytes => format!("json_quote(lower(hex({value})))"),
        Kind::Other => geometry_as_json(value),
        _ => value.into(),
    }
}

/// Returns SQL for a value as an element of a JSON array, in the form that it has in a document.
pub fn array_element(ty: &Type, value: &str) -> String {
    let cell = cell(ty, value);
    match ty.kind {
        _ if ty.array => cell,
        Kind::Text | Kind::Json | Kind::Integer | Kind::Unsigned => cell,
        // By way of a text, a decimal would become a double.
        Kind::Number if is_decimal(ty) => cell,
        _ => format!("cast(concat({cell}) as json)"),
    }
}

/// Returns SQL for a value as a part of a key.
pub fn key_text(ty: &Type, value: &str) -> String {
    if ty.array || ty.kind == Kind::Json {
        return format!("cast({value} as char)");
    }

    match ty.kind {
        Kind::Boolean => format!(
            "(case {value} + 0 when 0 then 'false' when 1 then 'true' else {value} + 0 end)"
        ),
        Kind::Integer | Kind::Unsigned | Kind::Number => format!("({value} + 0)"),
        Kind::Text | Kind::Enum | Kind::Keyword => {
            format!("replace(convert({value} using utf8mb4), '\\0', '{NUL_IN_A_KEY}')")
        }
        Kind::Bytes => format!("lower(hex({value}))"),
        _ => value.into(),
    }
}

/// Turns a part of a key into the text that MySQL reads as the part's value.
pub fn input(ty: &Type, part: &str) -> String {
    match (ty.kind, part) {
        (Kind::Boolean, "true") => "1".into(),
        (Kind::Boolean, "false") => "0".into(),
        _ => part.replace(NUL_IN_A_KEY, "\0"),
    }
}

/// Returns SQL that gives `then`, or null if the date has a zero for its year, month or day.
pub fn if_valid_date(date: &str, then: &str) -> String {
    format!("if(to_days({date}) > 365, {then}, null)")
}

/// Returns SQL that turns `1.50` into `1.5`, and `1.00` into `1`. The text must have a decimal
/// point.
pub fn without_trailing_zeros(text: &str) -> String {
    format!("trim(trailing '.' from trim(trailing '0' from {text}))")
}

/// Returns SQL for a date as a JSON string. Only a TIMESTAMP has a time zone, which is UTC.
fn date_as_json(ty: &Type, value: &str) -> String {
    if ty.sql == "date" {
        return format!("date_format({value}, '\"%Y-%m-%d\"')");
    }

    let with_micros = format!("date_format({value}, '\"%Y-%m-%dT%H:%i:%s.%f')");
    let trimmed = without_trailing_zeros(&with_micros);
    let zone = if ty.sql.starts_with("timestamp") {
        "+00:00"
    } else {
        ""
    };
    format!("concat({trimmed}, '{zone}\"')")
}

/// Returns SQL for a geometry as GeoJSON, in the longitude and latitude that the engines take.
fn geometry_as_json(value: &str) -> String {
    let in_degrees = format!("if(st_srid({value}) = 0, {value}, st_transform({value}, 4326))");
    format!("if(st_isempty({value}), null, st_asgeojson({in_degrees}))")
}
