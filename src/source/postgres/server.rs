//! The server and the role, as far as they decide whether a pipeline can run.

use serde::Deserialize;

use super::{database::Database, sql::identifier};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
};

#[derive(Clone, Debug, Deserialize)]
pub struct Server {
    pub version: i32,
    pub role: String,
    pub database: String,
    pub id: SourceId,
    /// Higher than the version of any ticket that it has issued. 0 on a standby.
    pub next_version: u64,
    /// Changes at a restart, and when the statistics are thrown away after a crash.
    pub started: String,
    pub can_create: bool,
    pub keeps_unlimited_wal: bool,
    wal_level: String,
    encoding: String,
    in_recovery: bool,
    can_replicate: bool,
}

impl Server {
    pub async fn read(database: &Database) -> Result<Self> {
        let query = "select json_build_object(
            'version', current_setting('server_version_num')::int,
            'role', current_user,
            'database', current_database(),
            'id', json_build_object(
                'system_id', (select system_identifier::text from pg_control_system()),
                'database', (select oid::int8 from pg_database where datname = current_database())),
            'next_version', case when pg_is_in_recovery() then 0 else
                (('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::int8 << 48)
                | pg_snapshot_xmax(pg_current_snapshot())::text::int8 end,
            'started', concat(pg_postmaster_start_time(), (select stats_reset from pg_stat_archiver)),
            'can_create', has_database_privilege(current_database(), 'create'),
            'keeps_unlimited_wal', coalesce(current_setting('max_slot_wal_keep_size', true), '-1') = '-1',
            'wal_level', current_setting('wal_level'),
            'encoding', current_setting('server_encoding'),
            'in_recovery', pg_is_in_recovery(),
            'can_replicate', (select bool_or(case when rolname = current_user then rolsuper or rolreplication
                else rolname = 'rds_replication' and pg_has_role(oid, 'member') end) from pg_roles))";
        Ok(database.json(query, &[]).await?.remove(0))
    }

    pub fn problems(&self) -> Vec<Fault> {
        let Self { version, wal_level, encoding, .. } = self;
        let role = identifier(&self.role);
        let wal_fix = "Run: ALTER SYSTEM SET wal_level = logical; then restart PostgreSQL.";
        [
            (
                *version < 140_000,
                Reason::UnsupportedServer,
                format!("PostgreSQL {} is too old. Upgrade to 14 or later.", version / 10_000),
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
                format!("Role {role} cannot read changes. Run: ALTER ROLE {role} REPLICATION;"),
            ),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, reason, message)| Fault::new(reason, message))
        .collect()
    }
}
