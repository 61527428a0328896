//! Tells one database from another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A database's identity, which its copies share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceId {
    /// The server's identifier, which a primary shares with its standbys. If `database` is `None`,
    /// this text may name the database too.
    pub system_id: String,
    /// The database's OID. It is `None` for MySQL, or if it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<u32>,
}

impl SourceId {
    /// Returns true if both are the same database. An OID that is not known matches any.
    pub fn is(&self, other: &Self) -> bool {
        let is_same_database = match (self.database, other.database) {
            (Some(own_oid), Some(other_oid)) => own_oid == other_oid,
            _ => true,
        };
        self.system_id == other.system_id && is_same_database
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(oid) = self.database {
            write!(f, "OID {oid} ")?;
        }
        write!(f, "on the server with system identifier {}", self.system_id)
    }
}
