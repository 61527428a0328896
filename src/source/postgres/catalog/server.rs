//! The server and the role, as far as they decide whether a pipeline can run.

use serde::Deserialize;

use super::provider::{self, Provider};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
    source::postgres::{connection::pool::Database, read::timeline, sql::identifier},
};

/// Anyone may call these, unless a DBA has revoked that.
pub const FUNCTIONS: [&str; 8] = [
    "pg_control_system",
    "pg_walfile_name",
    "pg_logical_emit_message",
    "pg_current_xact_id",
    "pg_create_logical_replication_slot",
    "pg_drop_replication_slot",
    "pg_get_replication_slots",
    "pg_current_wal_lsn",
];

#[derive(Clone, Debug, Deserialize)]
pub struct Server {
    pub version: i32,
    pub role: String,
    pub database: String,
    #[serde(skip)]
    pub id: SourceId,
    /// Higher than the version of any ticket that it has issued. 0 on a standby.
    #[serde(skip)]
    pub next_version: u64,
    /// Changes at a restart, and when the statistics are thrown away after a crash.
    pub started: String,
    /// As in `Lineage`.
    pub boot: String,
    pub can_create: bool,
    pub keeps_unlimited_wal: bool,
    pub locks_per_transaction: u64,
    /// What the lock table is sized for, over all sessions.
    pub locks: u64,
    provider: Provider,
    wal_level: String,
    encoding: String,
    pub in_recovery: bool,
    can_replicate: bool,
    /// The signatures of the functions that we call and the role may not.
    denied_functions: Vec<String>,
}

impl Server {
    pub async fn read(database: &Database) -> Result<Self> {
        let provider = provider::QUERY;
        let query = format!(
            "select json_build_object(
            'provider', {provider},
            'version', current_setting('server_version_num')::int,
            'role', current_user,
            'database', current_database(),
            'started', concat(pg_postmaster_start_time(), (select stats_reset from pg_stat_archiver)),
            'boot', pg_postmaster_start_time()::text,
            'can_create', has_database_privilege(current_database(), 'create'),
            'keeps_unlimited_wal', coalesce(current_setting('max_slot_wal_keep_size', true), '-1') = '-1',
            'locks_per_transaction', current_setting('max_locks_per_transaction')::int8,
            'locks', current_setting('max_locks_per_transaction')::int8
                * (current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int),
            'wal_level', current_setting('wal_level'),
            'encoding', current_setting('server_encoding'),
            'in_recovery', pg_is_in_recovery(),
            'denied_functions', array(select oid::regprocedure::text from pg_proc
                where pronamespace = 'pg_catalog'::regnamespace and proname = any($1::text[]::name[])
                    and not has_function_privilege(oid, 'execute') and 'bytea'::regtype <> all(proargtypes) order by 1),
            'can_replicate', (select bool_or(case when rolname = current_user then rolsuper or rolreplication
                else rolname = 'rds_replication' and pg_has_role(oid, 'member') end) from pg_roles))"
        );
        let mut server: Self = database.json(&query, &[&&FUNCTIONS[..]]).await?.remove(0);
        match Self::position(database).await {
            Ok(position) => (server.id, server.next_version) = position,
            // Aurora refuses these calls until wal_level is logical, which is then the thing to report.
            Err(_) if !server.problems().is_empty() => {}
            Err(fault) => return Err(fault),
        }
        Ok(server)
    }

    async fn position(database: &Database) -> Result<(SourceId, u64)> {
        let query = "select json_build_array(
            json_build_object(
                'system_id', (select system_identifier::text from pg_control_system()),
                'database', (select oid::int8 from pg_database where datname = current_database())),
            case when pg_is_in_recovery() then 0
                else ({timeline} << 48) | pg_snapshot_xmax(pg_current_snapshot())::text::int8 end)";
        timeline::query(database, query, &[]).await
    }

    pub fn problems(&self) -> Vec<Fault> {
        let mut problems = self.basic_problems();
        if !self.denied_functions.is_empty() {
            let (role, functions) = (identifier(&self.role), self.denied_functions.join(", "));
            let fix = format!("GRANT EXECUTE ON FUNCTION {functions} TO {role};");
            let message = format!(
                "Role {role} may not call what tickets, markers or the slot need. Run: {fix}"
            );
            problems.push(Fault::new(Reason::PermissionDenied, message));
        }
        problems
    }

    /// A deletion needs only to be able to drop the slot.
    pub fn problems_for_deletion(&self) -> Vec<Fault> {
        let mut problems = self.basic_problems();
        problems.retain(|problem| {
            matches!(
                problem.reason,
                Reason::NotPrimary | Reason::PermissionDenied
            )
        });
        problems
    }

    fn basic_problems(&self) -> Vec<Fault> {
        let Self {
            version,
            wal_level,
            encoding,
            ..
        } = self;
        let role = identifier(&self.role);
        let wal_fix = self.provider.wal_level_fix();
        [
            (
                *version < 140_000,
                Reason::UnsupportedServer,
                format!(
                    "PostgreSQL {} is too old. Upgrade to 14 or later.",
                    version / 10_000
                ),
            ),
            (
                encoding != "UTF8",
                Reason::UnsupportedServer,
                format!("The database's encoding is {encoding}. Debezium needs UTF8."),
            ),
            (
                self.in_recovery,
                Reason::NotPrimary,
                "source.postgres.uri leads to a standby. Point it at the primary.".into(),
            ),
            (
                wal_level != "logical",
                Reason::WalLevel,
                format!("wal_level is {wal_level}, and must be logical. {wal_fix}"),
            ),
            (
                !self.can_replicate,
                Reason::PermissionDenied,
                format!(
                    "Role {role} cannot read changes. Run: {}",
                    self.provider.replication_grant(&role)
                ),
            ),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, reason, message)| Fault::new(reason, message))
        .collect()
    }
}
