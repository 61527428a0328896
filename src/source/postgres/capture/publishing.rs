//! Keeps the operator's own publication in shape.

use std::collections::BTreeSet;

use crate::{
    api::Reason,
    document::plan::TableName,
    fault::Result,
    source::postgres::{
        catalog::{
            publication::{GENERATED, NO_UPDATES, Publication, VIA_ROOT, options},
            table::Table,
        },
        connection::pool::Database,
        sql::identifier,
    },
};

/// One table a statement, so that we never hold one lock while we wait for another.
pub async fn ensure(database: &Database, name: &str, tables: &[Table]) -> Result<()> {
    let wanted: BTreeSet<_> = tables.iter().map(|table| table.name.clone()).collect();
    let existing = Publication::read(database, name).await?;
    let alter = format!("alter publication {}", identifier(name));
    let listed = existing.as_ref().map_or(&[][..], |known| &known.tables);
    let (kept, dropped): (Vec<_>, Vec<_>) = listed
        .iter()
        .partition(|table| wanted.contains(&table.name) && table.is_whole());
    let mut statements: Vec<_> = dropped
        .iter()
        .map(|table| format!("{alter} drop table {}", table.name.sql()))
        .collect();
    match &existing {
        None if wanted.is_empty() => {}
        None => {
            let options = options(tables.iter().any(|table| table.checks_generated));
            statements.push(format!(
                "create publication {} with ({options})",
                identifier(name)
            ));
        }
        // Its list names partitions while this is off, so the tables wait for the next look.
        Some(known) if !known.via_root => {
            return database.execute(&format!("{alter} set ({VIA_ROOT})")).await;
        }
        // After the drops, or a table that has no replica identity would fail its updates again.
        Some(known) => {
            let generated = tables.iter().any(|table| known.lacks_generated(table));
            if generated || !known.all_operations {
                statements.push(format!("{alter} set ({})", options(generated)));
            }
        }
    }
    let added = wanted
        .iter()
        .filter(|table| !kept.iter().any(|kept| kept.name == **table));
    // Long enough to make an autovacuum yield. This lock blocks no reader or writer while it waits.
    statements.extend(added.map(|table| {
        format!(
            "set local lock_timeout = '3s'; {alter} add table {}",
            table.sql()
        )
    }));
    for statement in &statements {
        database.execute(statement).await?;
    }
    Ok(())
}

/// Taking the table out needs a lock that an index build or a vacuum holds throughout. Then no update is published.
pub async fn withdraw(database: &Database, name: &str, table: &TableName) -> Result<()> {
    let alter = format!("alter publication {}", identifier(name));
    match database
        .execute(&format!("{alter} drop table {}", table.sql()))
        .await
    {
        Err(fault) if fault.reason == Reason::TableLocked => {
            database
                .execute(&format!("{alter} set ({NO_UPDATES})"))
                .await
        }
        result => result,
    }
}

pub async fn send_generated(database: &Database, name: &str) -> Result<()> {
    database
        .execute(&format!(
            "alter publication {} set ({GENERATED})",
            identifier(name)
        ))
        .await
}

pub async fn remove(database: &Database, name: &str) -> Result<()> {
    database
        .execute(&format!("drop publication if exists {}", identifier(name)))
        .await
}
