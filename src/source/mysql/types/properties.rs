//! What a type is called, and what can be done with its values.

use crate::document::types::{Extension, Kind, Type};

/// How the collations begin in whose character sets Java and MySQL agree on every character.
const CHARSETS_IN_EVENTS: [&str; 4] = ["utf8mb4_", "utf8mb3_", "latin1_", "ascii_"];

/// Returns a text's collation, or `None` for a type that is no text.
pub fn collation(ty: &Type) -> Option<&str> {
    ty.sql.strip_prefix("longtext collate ")
}

/// Returns true if values are passed as decimals, as those of DECIMAL and BIT columns are.
pub fn is_decimal(ty: &Type) -> bool {
    ty.sql.starts_with("decimal")
}

/// Returns what a plan records as a column's declared type. A column keeps its family when it is
/// widened or given another collation.
pub fn family(ty: &Type) -> &str {
    match ty.kind {
        Kind::Integer => "integer",
        Kind::Unsigned => "bigint unsigned",
        Kind::Boolean => "boolean",
        Kind::Number => "decimal or floating-point",
        Kind::Text => "text",
        Kind::Enum | Kind::Keyword => "enum or set",
        Kind::Bytes => "binary",
        _ if ty.extension == Some(Extension::Point) => "point",
        _ => ty.sql.split('(').next().unwrap_or_default(),
    }
}

/// Names a type in a message about what the type cannot do. The name is more exact than the family
/// where the family would mislead.
pub fn name(ty: &Type) -> String {
    match (ty.kind, collation(ty)) {
        (Kind::Integer | Kind::Unsigned | Kind::Boolean, _) if is_decimal(ty) => "bit".into(),
        (Kind::Number, _) if is_decimal(ty) => "decimal".into(),
        (Kind::Number, _) => ty.sql.clone(),
        (Kind::Text | Kind::Enum, Some(collation)) if !ty.array && !can_be_key(ty) => {
            format!("{} in {collation}", family(ty))
        }
        _ => family(ty).into(),
    }
}

/// Returns true if the SQL that was made for the `planned` type still gives JSON for a column of
/// the type `found`.
pub fn can_be_read_as(found: &Type, planned: &Type) -> bool {
    broad_kind(found) == broad_kind(planned)
}

/// Returns true if a value can be recovered from an event.
pub fn can_be_key(ty: &Type) -> bool {
    if ty.array {
        return false;
    }

    match ty.kind {
        // A whole number that is passed as a decimal comes from a BIT column.
        Kind::Integer | Kind::Unsigned | Kind::Boolean => !is_decimal(ty),
        Kind::Number => is_decimal(ty),
        Kind::Text | Kind::Enum => collation(ty).is_some_and(is_intact_in_events),
        Kind::Date | Kind::Bytes => true,
        _ => false,
    }
}

/// Returns true if equal values in two events can prove that the table's values are equal.
pub fn is_comparable(ty: &Type) -> bool {
    ty.kind != Kind::Other
}

/// Returns true if equal values are always spelt alike. That is false for most texts, since most
/// collations ignore case, accents or trailing spaces.
pub fn has_one_spelling(ty: &Type) -> bool {
    collation(ty).is_none_or(|name| name == "utf8mb4_0900_bin")
}

/// Returns true if an event spells a value just as `key_text` does.
pub fn is_spelt_in_events(ty: &Type) -> bool {
    !matches!(ty.kind, Kind::Date | Kind::Number)
}

fn broad_kind(ty: &Type) -> Kind {
    match ty.kind {
        Kind::Unsigned | Kind::Boolean => Kind::Integer,
        Kind::Enum | Kind::Keyword => Kind::Text,
        kind => kind,
    }
}

fn is_intact_in_events(collation: &str) -> bool {
    CHARSETS_IN_EVENTS
        .iter()
        .any(|charset| collation.starts_with(charset))
}
