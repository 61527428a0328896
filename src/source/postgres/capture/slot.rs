//! The replication slot.

use crate::{
    api::Reason,
    fault::Result,
    source::{
        observation::Slot,
        postgres::{
            catalog::server::Server,
            connection::pool::{Database, Read},
            sql::literal,
        },
    },
};

pub async fn read(database: &Database, name: &str) -> Result<Option<Slot>> {
    let query = "select json_build_object(
        'retained_bytes', greatest(pg_current_wal_lsn() - restart_lsn, 0),
        'lost', coalesce(wal_status = 'lost', false) or to_jsonb(s) ->> 'invalidation_reason' is not null,
        'unreserved', coalesce(wal_status = 'unreserved', false),
        'confirmed', confirmed_flush_lsn,
        'failover', coalesce((to_jsonb(s) ->> 'failover')::bool, false),
        'reader', active_pid,
        'database', datoid::int8)
        from pg_replication_slots s where slot_name = $1::text";
    Ok(database.json(query, &[&name]).await?.pop())
}

pub fn has_failover_slots(server: &Server) -> bool {
    server.version >= 170_000
}

/// PostgreSQL first waits for every open writing transaction to end. False if they have not.
pub async fn create(database: &Database, has_failover_slots: bool, name: &str) -> Result<bool> {
    let failover = if has_failover_slots {
        ", failover => true"
    } else {
        ""
    };
    let statements = format!(
        "begin; set local lock_timeout = 0; set local statement_timeout = '10s'; \
         select pg_create_logical_replication_slot({}, 'pgoutput'{failover})",
        literal(name)
    );
    match Read::open(database.client().await?, &statements).await {
        Ok(created) => created.close("commit").await.map(|()| true),
        Err(fault) if fault.reason == Reason::SourceSlow => Ok(false),
        Err(fault) => Err(fault),
    }
}

/// Ends the connection that streams from it, which is the pipeline's own connector.
pub async fn remove(database: &Database, name: &str) -> Result<()> {
    let slot = format!(
        "from pg_replication_slots where slot_name = {}",
        literal(name)
    );
    database
        .execute(&format!(
            "select pg_terminate_backend(active_pid, 5000) {slot}; select pg_drop_replication_slot(slot_name) {slot}"
        ))
        .await
}

/// Leaves a slot that the standby copies from its primary, since that is the one to fail over to.
pub async fn remove_from_standby(database: &Database, name: &str) -> Result<()> {
    database
        .execute(&format!(
            "select pg_drop_replication_slot(slot_name) from pg_replication_slots s \
             where slot_name = {} and not coalesce((to_jsonb(s) ->> 'synced')::bool, false)",
            literal(name)
        ))
        .await
}
