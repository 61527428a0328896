//! Rule 5 for a migration that was kept out of the binlog. Indexers find all other migrations in
//! the binlog.
//!
//! Fingerprints are stored, so their form must not change.

use std::collections::BTreeMap;

use crate::{
    api::digest,
    document::plan::{Plan, TableName, TableUse},
    fault::Result,
    protocol::fingerprint::{Stamp, Subject},
    source::mysql::{
        catalog::{
            table::{MySqlTable, find_table},
            views,
        },
        connection::pool::Pool,
    },
};

/// Returns the fingerprints of the tables that a plan reads.
pub fn of_tables(
    plan: &Plan,
    tables: &[MySqlTable],
    creations: &BTreeMap<TableName, Stamp>,
) -> Vec<(Subject, String)> {
    let mut of_columns = Vec::new();
    let mut of_creations = Vec::new();
    for used in plan.read_tables() {
        let name = used.name.to_string();
        if let Some(table) = find_table(tables, &used.name) {
            let definitions = column_definitions(used, table);
            let order = column_order(used, table).fingerprint();
            of_columns.push((Subject::ColumnDefinitions(name.clone()), definitions));
            of_columns.push((Subject::ColumnOrder(name.clone()), order));
        }
        if let Some(creation) = creations.get(&used.name) {
            of_creations.push((Subject::TableCreation(name), creation.fingerprint()));
        }
    }

    // A gap is named after the first fingerprint that has changed, and the columns say more.
    [of_columns, of_creations].concat()
}

/// Reads the fingerprints of a plan's views and stored functions.
pub async fn of_views_and_functions(pool: &Pool, plan: &Plan) -> Result<Vec<(Subject, String)>> {
    let mut fingerprints = Vec::new();
    if !plan.views.is_empty() {
        for (name, view) in views::of_plan(&mut pool.get().await?, plan).await? {
            fingerprints.push((Subject::View(name.to_string()), view.definition));
        }
    }
    for function in views::functions_of_plan(pool, plan).await? {
        let subject = Subject::Definition(format!("function {}", function.name));
        fingerprints.push((subject, function.version));
    }
    Ok(fingerprints)
}

/// Returns a digest of the types and details of the columns in use.
fn column_definitions(used: &TableUse, table: &MySqlTable) -> String {
    let mut definitions = Vec::new();
    for name in used.columns.keys() {
        let ty = table.outline.column(name).map(|column| &column.ty);
        definitions.push((ty, table.details.get(name)));
    }
    digest(&definitions, 12)
}

/// Returns a stamp that tells when a column in use has moved while the number of columns stayed.
///
/// Debezium skips a migration that it cannot parse, and goes on with the columns that it knew. If
/// their number has changed, it fails at the next row. Otherwise it takes one column for another.
fn column_order(used: &TableUse, table: &MySqlTable) -> Stamp {
    let columns = &table.outline.columns;
    let positions: Vec<_> = used
        .columns
        .keys()
        .map(|name| columns.iter().position(|column| column.name == *name))
        .collect();
    Stamp {
        definition: String::new(),
        version: Some(format!("{positions:?}")),
        excuse: Some(columns.len().to_string()),
    }
}
