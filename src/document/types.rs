//! The types of values, by how they are rendered and mapped.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Integer,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    /// The base type's name, fit for a cast.
    pub sql: String,
    pub kind: Kind,
    pub array: bool,
}

impl Type {
    pub fn mapping(&self) -> Value {
        match self.kind {
            Kind::Integer => json!({"type": "long"}),
            Kind::Number => json!({"type": "double"}),
            Kind::Boolean => json!({"type": "boolean"}),
            Kind::Date => json!({"type": "date"}),
            Kind::Text | Kind::LooseText => {
                json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}})
            }
            Kind::Uuid | Kind::Enum | Kind::Time | Kind::Interval => json!({"type": "keyword"}),
            // Lucene refuses a term over 32,766 bytes.
            Kind::Keyword | Kind::Bytes | Kind::Other => json!({"type": "keyword", "ignore_above": 8191}),
            Kind::Json | Kind::Jsonb | Kind::Structured => json!({"type": "object", "enabled": false}),
        }
    }
}
