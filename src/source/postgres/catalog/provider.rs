//! Who runs the server, which decides what its users can do about a problem. None of them gets a superuser.

use serde::Deserialize;

/// Each provider is known by the role that it gives its customers.
pub const QUERY: &str = "case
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
    pub fn wal_level_fix(self) -> &'static str {
        match self {
            Self::Amazon => {
                "Set rds.logical_replication to 1 in the parameter group (on Aurora, the cluster's), and reboot the writer."
            }
            Self::Google => {
                "Turn on the instance's flag cloudsql.logical_decoding, which restarts it."
            }
            Self::Azure => "Set the server parameter wal_level to logical, and restart the server.",
            Self::Supabase => {
                "Supabase sets it for every project, so ask its support to restore it."
            }
            Self::Other => {
                "Set wal_level = logical in postgresql.conf, or in the settings of whatever manages the server, and restart it."
            }
        }
    }

    /// `role` is an SQL identifier.
    pub fn replication_grant(self, role: &str) -> String {
        match self {
            Self::Amazon => format!("GRANT rds_replication TO {role};"),
            Self::Supabase => format!(
                "ALTER ROLE {role} REPLICATION; -- Before PostgreSQL 17, use the role postgres."
            ),
            _ => format!("ALTER ROLE {role} REPLICATION;"),
        }
    }
}
