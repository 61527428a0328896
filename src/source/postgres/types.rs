//! PostgreSQL's types, by how they are read and seen in events.

use serde::Deserialize;

use super::sql::identifier;
use crate::document::types::{Extension, Kind, Type};

/// A type as the catalog describes it, with domains and arrays unwrapped.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct BaseType {
    pub schema: String,
    pub name: String,
    /// `pg_type.typtype`.
    pub class: char,
    pub array: bool,
    /// Whether `to_json` goes through a cast, and so may give any JSON.
    pub json_cast: bool,
    /// The extension that it came with.
    pub extension: Option<String>,
    /// `pg_attribute.atttypmod`, or that of its domain.
    pub modifier: Option<i32>,
}

/// PostGIS keeps the kind of geometry in these bits of a column's modifier.
const GEOMETRY_BITS: i32 = 0xfc;
const POINT: i32 = 1 << 2;

impl BaseType {
    fn extension(&self) -> Option<Extension> {
        let is_point = self
            .modifier
            .is_some_and(|modifier| modifier & GEOMETRY_BITS == POINT);
        match (self.extension.as_deref()?, self.name.as_str()) {
            ("postgis", "geometry" | "geography") => Some(if is_point {
                Extension::Point
            } else {
                Extension::Shape
            }),
            ("vector", "vector" | "halfvec" | "sparsevec") => Some(Extension::Vector),
            _ => None,
        }
    }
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
            (_, true, "inet" | "cidr" | "macaddr" | "macaddr8" | "oid") | (_, false, "ltree") => {
                Kind::Keyword
            }
            (
                _,
                true,
                "int4range" | "int8range" | "numrange" | "daterange" | "tsrange" | "tstzrange",
            ) => Kind::Keyword,
            (_, true, "date" | "timestamp" | "timestamptz") => Kind::Date,
            (_, true, "time") => Kind::Time,
            (_, true, "interval") => Kind::Interval,
            (_, true, "bytea") => Kind::Bytes,
            (_, true, "json") => Kind::Json,
            (_, true, "jsonb") => Kind::Jsonb,
            _ if base.json_cast => Kind::Structured,
            _ => Kind::Other,
        };
        let sql = format!("{}.{}", identifier(&base.schema), identifier(&base.name));
        Self {
            sql,
            kind,
            array: base.array,
            extension: base.extension(),
        }
    }
}

impl Type {
    pub fn builtin(name: &str) -> Self {
        BaseType {
            schema: "pg_catalog".into(),
            name: name.into(),
            ..BaseType::default()
        }
        .into()
    }

    /// What follows `::` in a cast.
    pub(super) fn cast(&self) -> String {
        let modifier = if self.extension == Some(Extension::Point) {
            "(point)"
        } else {
            ""
        };
        format!(
            "{}{modifier}{}",
            self.sql,
            if self.array { "[]" } else { "" }
        )
    }

    /// SQL for the text from which the indexer makes a value's JSON.
    pub(super) fn cell(&self, value: &str) -> String {
        match self.extension {
            None if self.is_read_as_text() => format!("{value}::text"),
            None => format!("to_json({value})::text"),
            Some(extension) if self.array => format!(
                "case when {value} is not null then to_json(array(select \"ip:json\"::json \
                 from (select {} from unnest({value}) \"ip:item\") \"ip:items\"(\"ip:json\"){}))::text end",
                self.extension_cell(extension, "\"ip:item\""),
                if self.is_geometry() {
                    " where \"ip:json\" is not null"
                } else {
                    ""
                }
            ),
            Some(extension) => self.extension_cell(extension, value),
        }
    }

    fn extension_cell(&self, extension: Extension, value: &str) -> String {
        let (schema, name) = self.sql.rsplit_once('.').expect("it has a schema");
        match extension {
            Extension::Vector if name == "\"sparsevec\"" => {
                format!("{value}::{schema}.vector::text")
            }
            Extension::Vector => format!("{value}::text"),
            // The engines take longitude and latitude, and refuse curves, an empty geometry and a `crs` member.
            Extension::Point | Extension::Shape => format!(
                "(select {schema}.st_asgeojson(case when {schema}.st_srid(g) in (0, 4326) then g \
                 else {schema}.st_transform(g, 4326) end, 25, 0) \
                 from (select {schema}.st_forcesfs({value}::{schema}.geometry)) \"ip:shape\"(g) where not {schema}.st_isempty(g))"
            ),
        }
    }

    /// Whether an expression in a join can be given the value as an event has it.
    pub(super) fn can_be_input(&self) -> bool {
        match self.array {
            // Debezium fails on some arrays of other types, such as enums.
            true => matches!(
                self.kind,
                Kind::Integer
                    | Kind::Number
                    | Kind::Boolean
                    | Kind::Text
                    | Kind::LooseText
                    | Kind::Uuid
                    | Kind::Date
            ),
            false => self.kind == Kind::Json || self.can_be_key(),
        }
    }

    /// Whether the value can be recovered from an event.
    pub(super) fn can_be_key(&self) -> bool {
        !self.array && !matches!(self.kind, Kind::Json | Kind::Structured | Kind::Other)
    }

    pub(super) fn has_order(&self) -> bool {
        !matches!(self.kind, Kind::Json | Kind::Structured | Kind::Other)
    }

    /// Whether equal values in two events prove equal values in the table.
    pub(super) fn is_exact_in_events(&self) -> bool {
        // Debezium turns the rows of a nested array into nulls, 24:00 into 00:00, and an infinite interval into zero.
        !self.array
            && !matches!(
                self.kind,
                Kind::Structured | Kind::Other | Kind::Interval | Kind::Time
            )
    }

    /// Whether an event spells the value just as PostgreSQL does.
    pub(super) fn has_one_spelling(&self) -> bool {
        matches!(
            self.kind,
            Kind::Integer | Kind::Text | Kind::Uuid | Kind::Enum | Kind::Boolean
        )
    }

    /// Whether the indexer makes the JSON from plain text, which spares the database a `to_json`.
    fn is_read_as_text(&self) -> bool {
        !self.array
            && matches!(
                self.kind,
                Kind::Integer | Kind::Number | Kind::Boolean | Kind::Text
            )
    }
}
