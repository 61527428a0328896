//! Who runs the server, which decides the advice that a message gives.
//!
//! No managed service gives its customers a superuser, so each service has its own way to change a
//! setting or to grant a right.

use serde::Deserialize;

/// An SQL expression that gives the name of the server's `Provider`. Each provider is recognised
/// by the role that it gives its customers.
pub const PROVIDER_SQL: &str = "case
    when to_regrole('rds_replication') is not null then 'Amazon'
    when to_regrole('cloudsqlsuperuser') is not null then 'Google'
    when to_regrole('azure_pg_admin') is not null then 'Azure'
    when to_regrole('supabase_admin') is not null then 'Supabase'
    else 'Other' end";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Provider {
    Amazon,
    Google,
    Azure,
    Supabase,
    Other,
}

impl Provider {
    /// Returns a sentence that tells how to set `wal_level` to `logical`.
    pub fn wal_level_fix(self) -> &'static str {
        match self {
            Self::Amazon => {
                "Set rds.logical_replication to 1 in the parameter group (on Aurora, the \
                 cluster's), and reboot the writer."
            }
            Self::Google => {
                "Turn on the instance's flag cloudsql.logical_decoding, which restarts it."
            }
            Self::Azure => "Set the server parameter wal_level to logical, and restart the server.",
            Self::Supabase => {
                "Supabase sets it for every project, so ask its support to restore it."
            }
            Self::Other => {
                "Set wal_level = logical in postgresql.conf, or in the settings of whatever \
                 manages the server, and restart it."
            }
        }
    }

    /// Returns the statement that lets a role read changes. `role` must be quoted already.
    pub fn replication_grant(self, role: &str) -> String {
        match self {
            Self::Amazon => format!("GRANT rds_replication TO {role};"),
            Self::Supabase => format!(
                "ALTER ROLE {role} REPLICATION; -- Before PostgreSQL 17, use the role postgres."
            ),
            Self::Google | Self::Azure | Self::Other => format!("ALTER ROLE {role} REPLICATION;"),
        }
    }
}
