//! PostgreSQL's types, by how they are read and seen in events.

use serde::Deserialize;

use super::sql::identifier;
use crate::document::types::{Kind, Type};

/// A type as the catalog describes it, with domains and arrays unwrapped.
#[derive(Clone, Debug, Deserialize)]
pub struct BaseType {
    pub schema: String,
    pub name: String,
    /// `pg_type.typtype`.
    pub class: char,
    pub array: bool,
    /// Whether `to_json` goes through a cast, and so may give any JSON.
    pub json_cast: bool,
}

impl From<BaseType> for Type {
    fn from(base: BaseType) -> Self {
        let kind = match (base.class, base.schema == "pg_catalog", base.name.as_str()) {
            ('e', ..) => Kind::Enum,
            ('c', ..) => Kind::Structured,
            (_, true, "int2" | "int4" | "int8") => Kind::Integer,
            (_, true, "numeric" | "float4" | "float8") => Kind::Number,
            (_, true, "bool") => Kind::Boolean,
            (_, true, "text" | "varchar") => Kind::Text,
            (_, true, "bpchar") | (_, false, "citext") => Kind::LooseText,
            (_, true, "uuid") => Kind::Uuid,
            (_, true, "inet" | "cidr" | "macaddr" | "macaddr8" | "oid") | (_, false, "ltree") => Kind::Keyword,
            (_, true, "int4range" | "int8range" | "numrange" | "daterange" | "tsrange" | "tstzrange") => Kind::Keyword,
            (_, true, "date" | "timestamp" | "timestamptz") => Kind::Date,
            (_, true, "time") => Kind::Time,
            (_, true, "interval") => Kind::Interval,
            (_, true, "bytea") => Kind::Bytes,
            (_, true, "json") => Kind::Json,
            (_, true, "jsonb") => Kind::Jsonb,
            _ if base.json_cast => Kind::Structured,
            _ => Kind::Other,
        };
        Self { sql: format!("{}.{}", identifier(&base.schema), identifier(&base.name)), kind, array: base.array }
    }
}

impl Type {
    pub fn builtin(name: &str) -> Self {
        BaseType { schema: "pg_catalog".into(), name: name.into(), class: 'b', array: false, json_cast: false }.into()
    }

    /// Whether the value can be recovered from an event.
    pub fn can_be_key(&self) -> bool {
        !self.array && !matches!(self.kind, Kind::Json | Kind::Structured | Kind::Other)
    }

    pub fn has_order(&self) -> bool {
        !matches!(self.kind, Kind::Json | Kind::Structured | Kind::Other)
    }

    /// Whether equal values in two events prove equal values in the table.
    pub fn is_exact_in_events(&self) -> bool {
        // Debezium turns the rows of a nested array into nulls, 24:00 into 00:00, and an infinite interval into zero.
        !self.array && !matches!(self.kind, Kind::Structured | Kind::Other | Kind::Interval | Kind::Time)
    }

    /// Whether an event spells the value just as PostgreSQL does.
    pub fn has_one_spelling(&self) -> bool {
        matches!(self.kind, Kind::Integer | Kind::Text | Kind::Uuid | Kind::Enum | Kind::Boolean)
    }

    /// Whether the indexer makes the JSON from plain text, which spares the database a `to_json`.
    pub fn is_read_as_text(&self) -> bool {
        !self.array && matches!(self.kind, Kind::Integer | Kind::Number | Kind::Boolean | Kind::Text)
    }
}
