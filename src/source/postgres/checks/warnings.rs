//! What stops no pipeline today, and will hurt it or the database later.

use super::{dba_statements, prerequisites::Prerequisites};
use crate::{
    api::Spec,
    source::{
        planner::{Draft, MissingIndex},
        postgres::catalog::{replica_identity, server::Server, table::Table},
    },
};

/// Past this share of the server's locks, a rebuild beside the application's own use can exhaust them.
const LOCK_SHARE: u64 = 10;

pub fn warnings(
    draft: &Draft,
    prerequisites: &Prerequisites,
    server: &Server,
    spec: &Spec,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for missing in &draft.missing_indexes {
        let table = prerequisites
            .tables
            .iter()
            .find(|table| table.name == missing.table);
        warnings.extend(table.map(|table| about_index(table, missing)));
    }
    for (used, table) in prerequisites.tables_of(&draft.plan) {
        if table.kind == 'p' && replica_identity::needs_more_than_default(used, table) {
            warnings.push(about_new_partitions(table));
        }
    }
    warnings.extend(about_locks(draft, prerequisites, server, spec));
    warnings
}

fn about_index(table: &Table, missing: &MissingIndex) -> String {
    let (name, joined) = (&table.name, missing.joined_by.join(", "));
    let start =
        format!("{name} is joined by {joined}, which has no index, so each change may scan it.");
    let fix = dba_statements::for_index(table, missing).advice();
    match (&missing.definition, missing.can_refuse_rows) {
        (None, _) => format!(
            "{start} PostgreSQL indexes only what is IMMUTABLE, so keep the value in a column."
        ),
        (_, true) => format!(
            "{start} With one, PostgreSQL refuses any row on which the expression fails, so correct such rows first. {fix}"
        ),
        (_, false) => format!("{start} {fix}"),
    }
}

fn about_new_partitions(table: &Table) -> String {
    let start = format!(
        "Each new partition of {} stops the pipeline until it has",
        table.name
    );
    if replica_identity::generated_columns(table).next().is_some()
        && (table.leaves.is_empty() || !table.has_full_identity())
    {
        return format!(
            "{start} a wider replica identity. Do not make that FULL, which its generated columns can turn into \
             failing updates: run what `indexpipe sql` prints after making the partition."
        );
    }
    let copies = match table.is_itself_full {
        true => "pg_partman does, since the parent has it",
        false => "pg_partman does once the parent has it, which `indexpipe sql` sets",
    };
    format!(
        "{start} REPLICA IDENTITY FULL, which PostgreSQL does not copy to it. Set it in the transaction that makes the \
         partition; {copies}."
    )
}

/// Each read locks every partition of its tables, and every index of those.
fn about_locks(
    draft: &Draft,
    prerequisites: &Prerequisites,
    server: &Server,
    spec: &Spec,
) -> Option<String> {
    let leaves = prerequisites
        .tables_of(&draft.plan)
        .flat_map(|(_, table)| &table.leaves);
    let for_a_read: u64 = leaves.map(|leaf| 1 + leaf.index_count).sum();
    let loops = spec.source.access().connections_per_indexer().min(2) as i32;
    let held = for_a_read * u64::from((spec.consumers * loops).unsigned_abs());
    if for_a_read <= server.locks_per_transaction || held * LOCK_SHARE <= server.locks {
        return None;
    }
    let enough = (held * LOCK_SHARE * server.locks_per_transaction).div_ceil(server.locks);
    Some(format!(
        "A read locks {for_a_read} tables, partitions and indexes, so the indexers can hold {held} locks, and twice \
         that in a rebuild. The server has room for {}, and past that any session can fail. Raise \
         max_locks_per_transaction to {enough}, or lower consumers.",
        server.locks
    ))
}
