//! What tells one database from another.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceId {
    /// The same for a primary and its standbys. With no `database`, it may name that too.
    pub system_id: String,
    /// The database's OID. `None` for MySQL, or if it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<u32>,
}

impl SourceId {
    /// An OID that is not known matches any.
    pub fn is(&self, other: &Self) -> bool {
        let is_same_database = self
            .database
            .zip(other.database)
            .is_none_or(|(own, other)| own == other);
        self.system_id == other.system_id && is_same_database
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.database {
            Some(oid) => write!(
                f,
                "OID {oid} on the server with system identifier {}",
                self.system_id
            ),
            None => write!(f, "on the server with system identifier {}", self.system_id),
        }
    }
}
