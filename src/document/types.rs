//! The types of values, by how they are rendered and mapped.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Integer,
    /// Up to 2^64.
    Unsigned,
    Number,
    Boolean,
    Text,
    /// `char(n)` and `citext`: text whose spelling varies among equal values.
    LooseText,
    Uuid,
    Enum,
    Keyword,
    Date,
    Time,
    Interval,
    Bytes,
    Json,
    Jsonb,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    /// The base type's name, fit for a cast.
    pub sql: String,
    pub kind: Kind,
    pub array: bool,
    /// If this is set, a value is rendered for searching: a geometry as GeoJSON, and a vector as an array of numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extension: Option<Extension>,
}

impl Type {
    /// Of an array, its elements' type. Of any other, itself.
    pub fn element(&self) -> Self {
        Self {
            array: false,
            ..self.clone()
        }
    }

    /// The engines refuse a null in a list of these.
    pub fn is_geometry(&self) -> bool {
        matches!(self.extension, Some(Extension::Point | Extension::Shape))
    }

    pub fn can_be_an_object(&self) -> bool {
        !self.array
            && self.extension.is_none()
            && matches!(self.kind, Kind::Json | Kind::Jsonb | Kind::Structured)
    }

    pub fn mapping(&self) -> Value {
        match self.extension {
            Some(Extension::Point) => return json!({"type": "geo_point"}),
            Some(Extension::Shape) => return json!({"type": "geo_shape"}),
            // The engines name their vector types differently, and those need a dimension and a metric.
            Some(Extension::Vector) => {
                return json!({"type": "float", "index": false, "doc_values": false});
            }
            None => {}
        }
        match self.kind {
            Kind::Integer => json!({"type": "long"}),
            Kind::Unsigned => json!({"type": "unsigned_long"}),
            Kind::Number => json!({"type": "double"}),
            Kind::Boolean => json!({"type": "boolean"}),
            Kind::Date => json!({"type": "date"}),
            Kind::Text | Kind::LooseText => {
                json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}})
            }
            Kind::Uuid | Kind::Enum | Kind::Time | Kind::Interval => json!({"type": "keyword"}),
            // Lucene refuses a term over 32,766 bytes.
            Kind::Keyword | Kind::Bytes | Kind::Other => {
                json!({"type": "keyword", "ignore_above": 8191})
            }
            Kind::Json | Kind::Jsonb | Kind::Structured => {
                json!({"type": "object", "enabled": false})
            }
        }
    }
}
