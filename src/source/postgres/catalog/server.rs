//! The server's settings and our role's rights, as far as they decide whether a pipeline can run.

use serde::Deserialize;

use super::provider::{PROVIDER_SQL, Provider};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
    source::postgres::{connection::pool::Database, read::timeline, sql::identifier},
};

/// The functions that a pipeline calls. Any role may call them, unless a DBA has revoked the right.
pub const REQUIRED_FUNCTIONS: &[&str] = &[
    "pg_control_system",
    "pg_walfile_name",
    "pg_logical_emit_message",
    "pg_current_xact_id",
    "pg_create_logical_replication_slot",
    "pg_drop_replication_slot",
    "pg_get_replication_slots",
    "pg_current_wal_lsn",
];

const OLDEST_SUPPORTED_VERSION: i32 = 140_000;
const FIRST_VERSION_WITH_FAILOVER_SLOTS: i32 = 170_000;

/// Gives the values of `Server::id` and `Server::next_version`.
const ID_AND_NEXT_VERSION: &str = "select json_build_array(
    json_build_object(
        'system_id', (select system_identifier::text from pg_control_system()),
        'database', (select oid::int8 from pg_database where datname = current_database())),
    case when pg_is_in_recovery() then 0
        else ({timeline} << 48) | pg_snapshot_xmax(pg_current_snapshot())::text::int8 end)";

#[derive(Clone, Debug, Deserialize)]
pub struct Server {
    /// The version as in `server_version_num`, such as 170002 for 17.2.
    version: i32,
    /// The role that we are logged in as.
    pub role: String,
    pub database: String,
    #[serde(skip)]
    pub id: SourceId,
    /// A number higher than that of any ticket which the server has issued. It is 0 on a standby.
    #[serde(skip)]
    pub next_version: u64,
    /// A text that changes at a restart, and when the statistics are thrown away after a crash.
    pub started: String,
    /// When the server was started, as a `Lineage` holds that time.
    pub boot: String,
    /// Whether the role has CREATE on the database.
    pub can_create: bool,
    /// Whether the server lets a slot retain any amount of WAL.
    pub keeps_unlimited_wal: bool,
    pub locks_per_transaction: u64,
    /// The number of locks that the server's lock table is sized for, over all sessions.
    pub locks: u64,
    provider: Provider,
    wal_level: String,
    encoding: String,
    /// Whether the server is a standby.
    pub in_recovery: bool,
    can_replicate: bool,
    /// The signatures of the `REQUIRED_FUNCTIONS` that the role may not call.
    denied_functions: Vec<String>,
}

impl Server {
    /// Reads the server's settings and the role's rights. If the server has `problems`, then `id`
    /// and `next_version` may be left at their defaults.
    pub async fn read(database: &Database) -> Result<Self> {
        let query = include_str!("server.sql").replace("{provider}", PROVIDER_SQL);
        let mut rows = database.json(&query, &[&REQUIRED_FUNCTIONS]).await?;
        let mut server: Self = rows.remove(0);

        match timeline::query(database, ID_AND_NEXT_VERSION, &[]).await {
            Ok((id, next_version)) => {
                server.id = id;
                server.next_version = next_version;
            }
            // Aurora refuses this query until `wal_level` is logical. The setting is then the thing
            // to report, and not the refusal.
            Err(_) if !server.problems().is_empty() => {}
            Err(fault) => return Err(fault),
        }
        Ok(server)
    }

    /// Returns the timeline, which makes up the upper bits of every ticket's number (rule 3).
    pub fn timeline(&self) -> u64 {
        self.next_version >> 48
    }

    /// Returns true if the server can have a slot copied to its standbys.
    pub fn has_failover_slots(&self) -> bool {
        self.version >= FIRST_VERSION_WITH_FAILOVER_SLOTS
    }

    /// Returns all that keeps any pipeline from running on this server as this role.
    pub fn problems(&self) -> Vec<Fault> {
        let mut problems = Vec::new();
        problems.extend(self.version_problem());
        problems.extend(self.encoding_problem());
        problems.extend(self.standby_problem());
        problems.extend(self.wal_level_problem());
        problems.extend(self.replication_problem());
        problems.extend(self.function_problem());
        problems
    }

    /// Returns what keeps a pipeline from being deleted. A deletion needs only to drop the slot.
    pub fn problems_for_deletion(&self) -> Vec<Fault> {
        let mut problems = Vec::new();
        problems.extend(self.standby_problem());
        problems.extend(self.replication_problem());
        problems
    }

    fn version_problem(&self) -> Option<Fault> {
        if self.version >= OLDEST_SUPPORTED_VERSION {
            return None;
        }
        let major = self.version / 10_000;
        let message = format!("PostgreSQL {major} is too old. Upgrade to 14 or later.");
        Some(Fault::new(Reason::UnsupportedServer, message))
    }

    fn encoding_problem(&self) -> Option<Fault> {
        let encoding = &self.encoding;
        if encoding == "UTF8" {
            return None;
        }
        let message = format!("The database's encoding is {encoding}. Debezium needs UTF8.");
        Some(Fault::new(Reason::UnsupportedServer, message))
    }

    fn standby_problem(&self) -> Option<Fault> {
        if !self.in_recovery {
            return None;
        }
        let message = "source.postgres.uri leads to a standby. Point it at the primary.";
        Some(Fault::new(Reason::NotPrimary, message))
    }

    fn wal_level_problem(&self) -> Option<Fault> {
        let wal_level = &self.wal_level;
        if wal_level == "logical" {
            return None;
        }
        let fix = self.provider.wal_level_fix();
        let message = format!("wal_level is {wal_level}, and must be logical. {fix}");
        Some(Fault::new(Reason::WalLevel, message))
    }

    fn replication_problem(&self) -> Option<Fault> {
        if self.can_replicate {
            return None;
        }
        let role = identifier(&self.role);
        let grant = self.provider.replication_grant(&role);
        let message = format!("Role {role} cannot read changes. Run: {grant}");
        Some(Fault::new(Reason::PermissionDenied, message))
    }

    fn function_problem(&self) -> Option<Fault> {
        if self.denied_functions.is_empty() {
            return None;
        }
        let role = identifier(&self.role);
        let functions = self.denied_functions.join(", ");
        let message = format!(
            "Role {role} may not call what tickets, markers or the slot need. \
             Run: GRANT EXECUTE ON FUNCTION {functions} TO {role};"
        );
        Some(Fault::new(Reason::PermissionDenied, message))
    }
}
