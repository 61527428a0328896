//! Finds what stops no pipeline today, but will hurt the pipeline or the database later.

use super::{dba_statements, prerequisites::Prerequisites};
use crate::{
    api::Spec,
    document::plan::Plan,
    source::{
        planner::{Draft, MissingIndex},
        postgres::catalog::{replica_identity, server::Server, table::Table},
    },
};

/// The indexers should hold at most one in this many of the server's locks. Past that share, a
/// rebuild together with the application's own use can exhaust the locks.
const LOCK_SHARE_DIVISOR: u64 = 10;

/// An indexer reads in two loops at once, one for changes and one for bulk work.
const READING_LOOPS: usize = 2;

/// Returns the warnings about a draft's missing indexes, future partitions and locks.
pub fn warnings(
    draft: &Draft,
    prerequisites: &Prerequisites,
    server: &Server,
    spec: &Spec,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for missing in &draft.missing_indexes {
        if let Some(table) = prerequisites.table(&missing.table) {
            warnings.push(about_missing_index(table, missing));
        }
    }

    for (used, table) in prerequisites.tables_of(&draft.plan) {
        if table.is_partitioned() && replica_identity::needs_more_than_default(used, table) {
            warnings.push(about_new_partitions(table));
        }
    }

    let locks_per_read = locks_per_read(&draft.plan, prerequisites);
    warnings.extend(about_locks(locks_per_read, server, spec));
    warnings
}

fn about_missing_index(table: &Table, missing: &MissingIndex) -> String {
    let opening = missing.describe();
    if missing.definition.is_none() {
        return format!(
            "{opening} PostgreSQL indexes only what is IMMUTABLE, so keep the value in a column."
        );
    }

    let fix = dba_statements::for_index(table, missing).advice();
    if missing.can_refuse_rows {
        format!(
            "{opening} With one, PostgreSQL refuses any row on which the expression fails, so \
             correct such rows first. {fix}"
        )
    } else {
        format!("{opening} {fix}")
    }
}

/// Returns the warning for a partitioned table that needs more than the default replica identity.
fn about_new_partitions(table: &Table) -> String {
    let opening = format!(
        "Each new partition of {} stops the pipeline until it has",
        table.name
    );

    let is_full_already = !table.leaves.is_empty() && table.has_full_identity();
    if replica_identity::has_checked_generated_columns(table) && !is_full_already {
        return format!(
            "{opening} a wider replica identity. Do not make that FULL, which its generated \
             columns can turn into failing updates: run what `indexpipe sql` prints after making \
             the partition."
        );
    }

    let about_partman = if table.is_itself_full {
        "pg_partman does, since the parent has it"
    } else {
        "pg_partman does once the parent has it, which `indexpipe sql` sets"
    };
    format!(
        "{opening} REPLICA IDENTITY FULL, which PostgreSQL does not copy to it. Set it in the \
         transaction that makes the partition; {about_partman}."
    )
}

/// Counts the locks of one read, which locks every leaf of the plan's tables, and every index of
/// those leaves.
fn locks_per_read(plan: &Plan, prerequisites: &Prerequisites) -> u64 {
    let mut locks = 0;
    for (_, table) in prerequisites.tables_of(plan) {
        for leaf in &table.leaves {
            locks += 1 + leaf.index_count;
        }
    }
    locks
}

/// Returns a warning if the indexers' reads can take too many of the server's locks.
fn about_locks(locks_per_read: u64, server: &Server, spec: &Spec) -> Option<String> {
    let connections = spec.source.access().connections_per_indexer();
    let reads_per_indexer = connections.min(READING_LOOPS) as u64;
    let indexers = u64::from(spec.consumers.unsigned_abs());
    let held = locks_per_read * reads_per_indexer * indexers;

    let needed_capacity = held * LOCK_SHARE_DIVISOR;
    if locks_per_read <= server.locks_per_transaction || needed_capacity <= server.locks {
        return None;
    }

    // The server's capacity grows in proportion to `max_locks_per_transaction`.
    let needed_setting = (needed_capacity * server.locks_per_transaction).div_ceil(server.locks);
    Some(format!(
        "A read locks {locks_per_read} tables, partitions and indexes, so the indexers can hold \
         {held} locks, and twice that in a rebuild. The server has room for {}, and past that any \
         session can fail. Raise max_locks_per_transaction to {needed_setting}, or lower \
         consumers.",
        server.locks
    ))
}
