//! The types of values, grouped by how they are rendered in a document and mapped in an index.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The most characters of a keyword that are indexed. Lucene refuses a term of over 32,766 bytes,
/// and a character can take four.
const MAX_KEYWORD_CHARACTERS: usize = 8191;

/// The type of a column or an expression.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    /// The name of the base type, as it is written in a cast.
    pub sql: String,
    /// The kind of the value, or of its elements if it is an array.
    pub kind: Kind,
    pub array: bool,
    /// If this is set, a value is rendered for searching: a geometry as GeoJSON, and a vector as
    /// an array of numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extension: Option<Extension>,
}

/// A group of database types that are treated alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A whole number that fits in 64 bits with a sign.
    Integer,
    /// A whole number from 0 up to 2^64.
    Unsigned,
    /// A decimal or floating-point number.
    Number,
    Boolean,
    Text,
    /// Text whose spelling varies among equal values, as in `char(n)` and `citext`.
    LooseText,
    Uuid,
    Enum,
    /// Text that is searched only as a whole, such as a network address or a range.
    Keyword,
    /// A date, with or without a time of day.
    Date,
    /// A time with no date.
    Time,
    Interval,
    Bytes,
    /// JSON that may be kept as it was typed, with line breaks and repeated keys.
    Json,
    /// JSON that the database gives on one line and without repeated keys.
    Jsonb,
    /// A composite type, or a type with its own cast to JSON.
    Structured,
    Other,
}

/// A geometry or a vector, whose plain JSON is of no use to a search engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extension {
    Point,
    Shape,
    Vector,
}

impl Type {
    /// Returns the type of an array's elements. Any other type returns itself.
    pub fn element(&self) -> Self {
        Self {
            array: false,
            ..self.clone()
        }
    }

    /// Returns true for a point or a shape. The search engines refuse a null in a list of these.
    pub fn is_geometry(&self) -> bool {
        matches!(self.extension, Some(Extension::Point | Extension::Shape))
    }

    /// Returns true if a value can be a JSON object with members of any name.
    pub fn can_be_an_object(&self) -> bool {
        let is_json = matches!(self.kind, Kind::Json | Kind::Jsonb | Kind::Structured);
        is_json && !self.array && self.extension.is_none()
    }

    /// Returns the mapping that a field of this type gets unless the spec gives another.
    pub fn mapping(&self) -> Value {
        match self.extension {
            Some(extension) => extension.mapping(),
            None => self.kind.mapping(),
        }
    }
}

impl Kind {
    fn mapping(self) -> Value {
        match self {
            Self::Integer => json!({"type": "long"}),
            Self::Unsigned => json!({"type": "unsigned_long"}),
            Self::Number => json!({"type": "double"}),
            Self::Boolean => json!({"type": "boolean"}),
            Self::Date => json!({"type": "date"}),
            Self::Text | Self::LooseText => json!({
                "type": "text",
                "fields": {"keyword": {"type": "keyword", "ignore_above": 256}},
            }),
            Self::Uuid | Self::Enum | Self::Time | Self::Interval => json!({"type": "keyword"}),
            Self::Keyword | Self::Bytes | Self::Other => {
                json!({"type": "keyword", "ignore_above": MAX_KEYWORD_CHARACTERS})
            }
            Self::Json | Self::Jsonb | Self::Structured => {
                json!({"type": "object", "enabled": false})
            }
        }
    }
}

impl Extension {
    fn mapping(self) -> Value {
        match self {
            Self::Point => json!({"type": "geo_point"}),
            Self::Shape => json!({"type": "geo_shape"}),
            // A vector is kept but not indexed. The search engines name their vector types
            // differently, and those types need a dimension and a metric.
            Self::Vector => json!({"type": "float", "index": false, "doc_values": false}),
        }
    }
}
