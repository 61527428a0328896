//! Creates, alters and drops the operator's own publication.

use std::collections::BTreeSet;

use crate::{
    api::Reason,
    document::plan::TableName,
    fault::Result,
    source::postgres::{
        catalog::{
            publication::{NO_UPDATES, Publication, PublicationOptions, SEND_GENERATED, VIA_ROOT},
            table::Table,
        },
        connection::pool::Database,
        sql::identifier,
    },
};

/// Lets a statement that adds a table wait long enough to make an autovacuum yield. The lock that
/// the statement asks for blocks no reader or writer in the meantime.
const WAIT_FOR_AUTOVACUUM: &str = "set local lock_timeout = '3s'";

/// Makes the publication send every change of these tables, and of no other table. Creates the
/// publication if it is missing and there are tables to publish.
pub async fn ensure(database: &Database, name: &str, tables: &[Table]) -> Result<()> {
    let statements = match Publication::read(database, name).await? {
        Some(existing) => statements_to_alter(name, &existing, tables),
        None => statements_to_create(name, tables),
    };

    // Each statement touches at most one table and runs by itself, so that we never hold one lock
    // while we wait for another.
    for statement in &statements {
        database.execute(statement).await?;
    }
    Ok(())
}

/// Takes a table out of the publication, so that the application's updates of the table work again.
///
/// That needs a lock which an index build or a vacuum holds for as long as it runs. If the lock is
/// not to be had, the publication stops sending any table's updates and deletes instead.
pub async fn withdraw(database: &Database, name: &str, table: &TableName) -> Result<()> {
    match database.execute(&drop_table(name, table)).await {
        Err(fault) if fault.reason == Reason::TableLocked => {
            database.execute(&set_options(name, NO_UPDATES)).await
        }
        result => result,
    }
}

/// Makes the publication send stored generated columns.
pub async fn send_generated(database: &Database, name: &str) -> Result<()> {
    database.execute(&set_options(name, SEND_GENERATED)).await
}

/// Drops the publication, if it exists.
pub async fn remove(database: &Database, name: &str) -> Result<()> {
    let statement = format!("drop publication if exists {}", identifier(name));
    database.execute(&statement).await
}

fn statements_to_create(name: &str, tables: &[Table]) -> Vec<String> {
    if tables.is_empty() {
        return Vec::new();
    }

    let options = PublicationOptions::for_new(tables).sql();
    let create = format!("create publication {} with ({options})", identifier(name));

    let mut statements = vec![create];
    for table in sorted_names(tables) {
        statements.push(add_table(name, table));
    }
    statements
}

fn statements_to_alter(name: &str, existing: &Publication, tables: &[Table]) -> Vec<String> {
    // Without this option the catalog lists partitions in place of their tables, so the list cannot
    // be compared yet. The tables are put right after the next observation.
    if !existing.via_root {
        return vec![set_options(name, VIA_ROOT)];
    }

    // A table that has a row filter or a column list is dropped, and added again without.
    let wanted = sorted_names(tables);
    let mut kept = BTreeSet::new();
    let mut statements = Vec::new();
    for published in &existing.tables {
        if wanted.contains(&published.name) && published.is_whole() {
            kept.insert(&published.name);
        } else {
            statements.push(drop_table(name, &published.name));
        }
    }

    // The options come after the drops. Otherwise updates would be published again while a table
    // with no replica identity is still listed, and the updates of that table would fail.
    let lacks_generated = tables.iter().any(|table| existing.lacks_generated(table));
    if lacks_generated || !existing.all_operations {
        let options = PublicationOptions {
            sends_generated: lacks_generated,
        };
        statements.push(set_options(name, &options.sql()));
    }

    for table in wanted.difference(&kept) {
        statements.push(add_table(name, table));
    }
    statements
}

fn sorted_names(tables: &[Table]) -> BTreeSet<&TableName> {
    tables.iter().map(|table| &table.name).collect()
}

fn add_table(publication: &str, table: &TableName) -> String {
    let publication = identifier(publication);
    let table = table.sql();
    format!("{WAIT_FOR_AUTOVACUUM}; alter publication {publication} add table {table}")
}

fn drop_table(publication: &str, table: &TableName) -> String {
    let publication = identifier(publication);
    format!("alter publication {publication} drop table {}", table.sql())
}

fn set_options(publication: &str, options: &str) -> String {
    let publication = identifier(publication);
    format!("alter publication {publication} set ({options})")
}
