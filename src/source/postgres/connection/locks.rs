//! Locks a user's tables at the start of a read, without getting in the way of a migration.
//!
//! The locks must come before the transaction's snapshot. Otherwise a table that a migration is
//! rewriting would look empty. We never wait for a lock, which keeps us out of every deadlock.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::client::Connection;
use crate::{
    api::Reason,
    document::plan::TableName,
    fault::{Fault, Result},
    source::postgres::sql,
};

/// Tells whether any table in `$1`, or any of its partitions, has another file now than in the
/// transaction's snapshot.
const WAS_REWRITTEN: &str = "select to_json(exists (
    select from unnest($1::text[]::regclass[]) whole,
        lateral (select whole as relid union select relid from pg_partition_tree(whole)) part
    left join pg_class c on c.oid = part.relid
    where c.oid is null or c.relfilenode <> pg_relation_filenode(part.relid)))";

/// Takes locks in the way that the role is allowed to. Clones share what they have learnt.
#[derive(Clone, Default)]
pub(super) struct TableLocker {
    /// Set once LOCK has been refused, as it is to a role that may read only some columns.
    must_lock_by_select: Arc<AtomicBool>,
}

impl TableLocker {
    /// Runs `begin`, which starts a transaction, and locks `tables` in the same round trip.
    pub async fn begin_with_locks(
        &self,
        connection: &Connection,
        begin: &str,
        tables: &[&TableName],
    ) -> Result<()> {
        if tables.is_empty() {
            connection.batch_execute(begin).await?;
            return Ok(());
        }

        if !self.must_lock_by_select.load(Ordering::Relaxed) {
            match begin_and_lock(connection, begin, tables).await {
                Err(fault) if fault.reason == Reason::PermissionDenied => {
                    self.must_lock_by_select.store(true, Ordering::Relaxed);
                    connection.batch_execute("rollback").await?;
                }
                result => return result,
            }
        }
        begin_and_lock_by_select(connection, begin, tables).await
    }
}

/// Returns statements that do what LOCK NOWAIT does, for a role that may read any one column of
/// each table. The statements leave `lock_timeout` low for the rest of the transaction.
pub fn lock_by_select(tables: &[&TableName]) -> String {
    let mut statements = String::from("set local lock_timeout = '1ms'");
    for table in tables {
        statements += &format!("; select from {} limit 0", table.sql());
    }
    statements
}

async fn begin_and_lock(connection: &Connection, begin: &str, tables: &[&TableName]) -> Result<()> {
    let names = sql::list(quoted_names(tables));
    let statements = format!("{begin}; lock table {names} in access share mode nowait");
    connection.batch_execute(&statements).await?;
    Ok(())
}

async fn begin_and_lock_by_select(
    connection: &Connection,
    begin: &str,
    tables: &[&TableName],
) -> Result<()> {
    let statements = format!("{begin}; {}", lock_by_select(tables));
    connection.batch_execute(&statements).await?;

    // A select takes its snapshot before its lock, and a rewrite can commit between the two.
    let names = quoted_names(tables);
    let was_rewritten = connection.json::<bool>(WAS_REWRITTEN, &[&names]).await? == [true];
    if was_rewritten {
        return Err(Fault::new(
            Reason::TableLocked,
            "A table was rewritten as a read began, so it is read again.",
        ));
    }
    Ok(())
}

fn quoted_names(tables: &[&TableName]) -> Vec<String> {
    tables.iter().map(|table| table.sql()).collect()
}
