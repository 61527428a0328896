//! PostgreSQL's types: which `Kind` each is, how a value is selected, and how far a value in one of
//! Debezium's events can be trusted.

use serde::Deserialize;

use super::sql::identifier;
use crate::document::types::{Extension, Kind, Type};

/// The schema of PostgreSQL's built-in types.
const BUILTIN_SCHEMA: &str = "pg_catalog";

/// The `pg_type.typtype` of an enum.
const ENUM_CLASS: char = 'e';
/// The `pg_type.typtype` of a composite type.
const COMPOSITE_CLASS: char = 'c';

/// PostGIS keeps the kind of geometry in these bits of a column's modifier.
const GEOMETRY_BITS: i32 = 0xfc;
/// The value of [`GEOMETRY_BITS`] in a column that holds only points.
const POINT: i32 = 1 << 2;

/// A type as the catalog describes it, with domains and arrays unwrapped.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct BaseType {
    pub schema: String,
    pub name: String,
    /// The type's `pg_type.typtype`.
    pub class: char,
    /// Whether the column holds an array of this type.
    pub array: bool,
    /// Whether `to_json` goes through a cast for this type, and so may give any JSON.
    pub json_cast: bool,
    /// The name of the extension that the type came with.
    pub extension: Option<String>,
    /// The column's `pg_attribute.atttypmod`, or the modifier of the column's domain.
    pub modifier: Option<i32>,
}

impl From<BaseType> for Type {
    fn from(base: BaseType) -> Self {
        Self {
            sql: format!("{}.{}", identifier(&base.schema), identifier(&base.name)),
            kind: base.kind(),
            array: base.array,
            extension: base.known_extension(),
        }
    }
}

impl BaseType {
    fn kind(&self) -> Kind {
        match self.class {
            ENUM_CLASS => return Kind::Enum,
            COMPOSITE_CLASS => return Kind::Structured,
            _ => {}
        }

        let kind_by_name = if self.schema == BUILTIN_SCHEMA {
            kind_of_builtin_type(&self.name)
        } else {
            kind_of_added_type(&self.name)
        };
        match kind_by_name {
            Some(kind) => kind,
            None if self.json_cast => Kind::Structured,
            None => Kind::Other,
        }
    }

    /// Returns which of PostGIS's or pgvector's types this is, if any.
    fn known_extension(&self) -> Option<Extension> {
        match (self.extension.as_deref()?, self.name.as_str()) {
            ("postgis", "geometry" | "geography") if self.is_point() => Some(Extension::Point),
            ("postgis", "geometry" | "geography") => Some(Extension::Shape),
            ("vector", "vector" | "halfvec" | "sparsevec") => Some(Extension::Vector),
            _ => None,
        }
    }

    fn is_point(&self) -> bool {
        self.modifier
            .is_some_and(|modifier| modifier & GEOMETRY_BITS == POINT)
    }
}

fn kind_of_builtin_type(name: &str) -> Option<Kind> {
    let kind = match name {
        "int2" | "int4" | "int8" => Kind::Integer,
        "numeric" | "float4" | "float8" => Kind::Number,
        "bool" => Kind::Boolean,
        "text" | "varchar" => Kind::Text,
        "bpchar" => Kind::LooseText,
        "uuid" => Kind::Uuid,
        "inet" | "cidr" | "macaddr" | "macaddr8" | "oid" => Kind::Keyword,
        "int4range" | "int8range" | "numrange" => Kind::Keyword,
        "daterange" | "tsrange" | "tstzrange" => Kind::Keyword,
        "date" | "timestamp" | "timestamptz" => Kind::Date,
        "time" => Kind::Time,
        "interval" => Kind::Interval,
        "bytea" => Kind::Bytes,
        "json" => Kind::Json,
        "jsonb" => Kind::Jsonb,
        _ => return None,
    };
    Some(kind)
}

/// Returns the kind of a type that an extension adds, in whichever schema it was installed.
fn kind_of_added_type(name: &str) -> Option<Kind> {
    match name {
        "citext" => Some(Kind::LooseText),
        "ltree" => Some(Kind::Keyword),
        _ => None,
    }
}

/// Types and their values in SQL.
impl Type {
    /// Returns the built-in type that the catalog calls `name`, such as `int8`.
    pub fn builtin(name: &str) -> Self {
        Self::from(BaseType {
            schema: BUILTIN_SCHEMA.into(),
            name: name.into(),
            ..BaseType::default()
        })
    }

    /// Returns what follows `::` in a cast to this type.
    pub(super) fn cast(&self) -> String {
        let mut cast = self.sql.clone();
        if self.extension == Some(Extension::Point) {
            cast.push_str("(point)");
        }
        if self.array {
            cast.push_str("[]");
        }
        cast
    }

    /// Returns SQL for the text from which the indexer makes the JSON of `value`.
    pub(super) fn cell(&self, value: &str) -> String {
        match self.extension {
            None if self.is_read_as_text() => format!("{value}::text"),
            None => format!("to_json({value})::text"),
            Some(extension) if self.array => self.extension_array_cell(extension, value),
            Some(extension) => self.extension_cell(extension, value),
        }
    }

    /// Returns true if PostgreSQL is known to be able to sort values of this type.
    pub(super) fn has_order(&self) -> bool {
        !matches!(self.kind, Kind::Json | Kind::Structured | Kind::Other)
    }

    /// Returns true if the indexer makes the JSON from plain text, which spares the database a call
    /// of `to_json`.
    fn is_read_as_text(&self) -> bool {
        let is_simple = matches!(
            self.kind,
            Kind::Integer | Kind::Number | Kind::Boolean | Kind::Text
        );
        is_simple && !self.array
    }

    /// Returns SQL for the JSON text of an array of vectors or geometries.
    fn extension_array_cell(&self, extension: Extension, value: &str) -> String {
        let item = self.extension_cell(extension, "\"ip:item\"");
        let filter = if self.is_geometry() {
            " where \"ip:json\" is not null"
        } else {
            ""
        };
        format!(
            "case when {value} is not null then to_json(array(select \"ip:json\"::json \
             from (select {item} from unnest({value}) \"ip:item\") \"ip:items\"(\"ip:json\")\
             {filter}))::text end"
        )
    }

    /// Returns SQL for the JSON text of one vector or geometry.
    fn extension_cell(&self, extension: Extension, value: &str) -> String {
        let (schema, name) = self.sql.rsplit_once('.').expect("a type has a schema");
        match extension {
            Extension::Vector if name == "\"sparsevec\"" => {
                format!("{value}::{schema}.vector::text")
            }
            Extension::Vector => format!("{value}::text"),
            Extension::Point | Extension::Shape => geo_json(schema, value),
        }
    }
}

/// Returns SQL for a geometry's GeoJSON. `schema` is where PostGIS is installed.
///
/// The search engines take only longitude and latitude, which is SRID 4326. They refuse curves, an
/// empty geometry and a `crs` member.
fn geo_json(schema: &str, value: &str) -> String {
    let without_curves = format!("{schema}.st_forcesfs({value}::{schema}.geometry)");
    let in_degrees = format!(
        "case when {schema}.st_srid(g) in (0, 4326) then g else {schema}.st_transform(g, 4326) end"
    );
    format!(
        "(select {schema}.st_asgeojson({in_degrees}, 25, 0) \
         from (select {without_curves}) \"ip:shape\"(g) where not {schema}.st_isempty(g))"
    )
}

/// Values in Debezium's events.
impl Type {
    /// Returns true if a value can be recovered from an event, and so can lead to a document.
    pub(super) fn can_be_key(&self) -> bool {
        !self.array && !matches!(self.kind, Kind::Json | Kind::Structured | Kind::Other)
    }

    /// Returns true if an expression in a join can be given a value as an event has it.
    pub(super) fn can_be_input(&self) -> bool {
        if !self.array {
            return self.kind == Kind::Json || self.can_be_key();
        }

        // Debezium fails on some arrays of other types, such as enums.
        matches!(
            self.kind,
            Kind::Integer
                | Kind::Number
                | Kind::Boolean
                | Kind::Text
                | Kind::LooseText
                | Kind::Uuid
                | Kind::Date
        )
    }

    /// Returns true if equal values in two events prove that the values were equal in the table.
    pub(super) fn is_exact_in_events(&self) -> bool {
        // Debezium turns the rows of a nested array into nulls.
        if self.array {
            return false;
        }

        // Debezium turns the time 24:00 into 00:00, and an infinite interval into zero.
        !matches!(
            self.kind,
            Kind::Time | Kind::Interval | Kind::Structured | Kind::Other
        )
    }

    /// Returns true if an event spells a value just as PostgreSQL does.
    pub(super) fn has_one_spelling(&self) -> bool {
        matches!(
            self.kind,
            Kind::Integer | Kind::Text | Kind::Uuid | Kind::Enum | Kind::Boolean
        )
    }
}
