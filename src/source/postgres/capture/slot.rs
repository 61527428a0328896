//! Reads, creates and drops the pipeline's replication slot.

use crate::{
    api::Reason,
    fault::Result,
    source::{
        observation::Slot,
        postgres::{
            connection::{pool::Database, transaction::OpenTransaction},
            sql::literal,
        },
    },
};

pub struct NewSlot<'a> {
    pub name: &'a str,
    /// Whether standbys may copy the slot, so that it outlasts a failover.
    pub fails_over: bool,
}

/// Reads the slot of this name, whichever database of the server it is in. Returns `None` if there
/// is no such slot.
pub async fn read(database: &Database, name: &str) -> Result<Option<Slot>> {
    // A column that older versions lack is read through `to_jsonb`, which gives null for it.
    let query = "select json_build_object(
            'retained_bytes', greatest(pg_current_wal_lsn() - restart_lsn, 0),
            'lost', coalesce(wal_status = 'lost', false)
                or to_jsonb(s) ->> 'invalidation_reason' is not null,
            'unreserved', coalesce(wal_status = 'unreserved', false),
            'confirmed', confirmed_flush_lsn,
            'failover', coalesce((to_jsonb(s) ->> 'failover')::bool, false),
            'reader', active_pid,
            'database', datoid::int8)
        from pg_replication_slots s
        where slot_name = $1::text";
    let mut rows = database.json(query, &[&name]).await?;
    Ok(rows.pop())
}

/// Tries to create a slot, and returns true if it was created.
///
/// PostgreSQL first waits for every open transaction that has written to end. The result is false
/// if some of those transactions are still open after ten seconds.
pub async fn try_create(database: &Database, slot: NewSlot<'_>) -> Result<bool> {
    let name = literal(slot.name);
    // Before PostgreSQL 17 the function has no such parameter, so it cannot be passed as false.
    let failover = if slot.fails_over {
        ", failover => true"
    } else {
        ""
    };
    let statements = format!(
        "begin; set local lock_timeout = 0; set local statement_timeout = '10s'; \
         select pg_create_logical_replication_slot({name}, 'pgoutput'{failover})"
    );

    let client = database.client().await?;
    match OpenTransaction::open(client, &statements).await {
        Ok(transaction) => {
            transaction.close("commit").await?;
            Ok(true)
        }
        Err(fault) if fault.reason == Reason::SourceSlow => Ok(false),
        Err(fault) => Err(fault),
    }
}

/// Drops the slot, if it exists. First ends the connection that streams from the slot, which is
/// that of the pipeline's own connector.
pub async fn remove(database: &Database, name: &str) -> Result<()> {
    let name = literal(name);
    let statements = format!(
        "select pg_terminate_backend(active_pid, 5000) \
         from pg_replication_slots where slot_name = {name}; \
         select pg_drop_replication_slot(slot_name) \
         from pg_replication_slots where slot_name = {name}"
    );
    database.execute(&statements).await
}

/// Drops a standby's own slot of this name. Leaves a slot that the standby copies from its primary,
/// because the connector needs that copy after a failover.
pub async fn remove_from_standby(database: &Database, name: &str) -> Result<()> {
    let name = literal(name);
    let statement = format!(
        "select pg_drop_replication_slot(slot_name) from pg_replication_slots s \
         where slot_name = {name} and not coalesce((to_jsonb(s) ->> 'synced')::bool, false)"
    );
    database.execute(&statement).await
}
