//! Finds related tables by the names of columns, where no foreign key links them.
//!
//! Many applications declare no foreign keys. A column such as `issue_id` is then taken for a key
//! to the table `issue` or `issues`. Tables often share a prefix, so `post_id` in `wp_postmeta`
//! leads to `wp_posts`.

use std::slice;

use anyhow::Result;

use crate::{
    document::types::Kind,
    source::{
        Database,
        schema::{ForeignKey, Table, TableColumn},
    },
};

/// Adds the likely keys to the root and to `tables`, and adds the tables that those keys link.
/// Returns the columns that have been taken for keys, each with its table.
pub async fn add(
    database: &Database,
    root: &mut Table,
    tables: &mut Vec<Table>,
) -> Result<Vec<String>> {
    let inspection = database.inspection();
    let pointing_columns = columns_that_point_at(root);
    let found = inspection
        .tables_beside(&root.name, &pointing_columns, &likely_targets(root))
        .await?;
    add_new(tables, found);

    let mut guessed = Vec::new();
    let mut far_targets = Vec::new();
    for table in tables.iter_mut() {
        let keys = add_likely_keys(table, slice::from_ref(root));
        if !keys.is_empty() {
            far_targets.extend(likely_targets(table));
        }
        guessed.extend(keys);
    }
    guessed.extend(add_likely_keys(root, tables));

    // A table that points at the root may be a junction, and then needs its other key too.
    add_new(
        tables,
        inspection
            .tables_beside(&root.name, &[], &far_targets)
            .await?,
    );
    let targets = tables.clone();
    for table in tables {
        add_likely_keys(table, &targets);
    }
    Ok(guessed)
}

fn add_new(tables: &mut Vec<Table>, found: Vec<Table>) {
    for table in found {
        if !tables.iter().any(|known| known.name == table.name) {
            tables.push(table);
        }
    }
}

/// Gives a table a key for each column that seems to point at one of `targets`. Returns those
/// columns.
fn add_likely_keys(table: &mut Table, targets: &[Table]) -> Vec<String> {
    let mut keys = Vec::new();
    for column in unlinked_columns(table) {
        let names = likely_table_names(table, column);
        for target in targets.iter().filter(|target| target.name != table.name) {
            let is_named = names.contains(&target.name.name.to_lowercase());
            if is_named && let Some(key) = key_to(target, column) {
                keys.push(key);
                break;
            }
        }
    }

    let columns = keys
        .iter()
        .map(|key| format!("{}.{}", table.name.name, key.columns[0]));
    let columns = columns.collect();
    table.foreign_keys.extend(keys);
    columns
}

/// Returns the key from a column to a table's primary key, if both are of one kind.
fn key_to(target: &Table, column: &TableColumn) -> Option<ForeignKey> {
    let [target_column] = target.primary_key() else {
        return None;
    };
    let kinds = [column.ty.kind, target.column(target_column)?.ty.kind];
    let are_whole_numbers = kinds
        .iter()
        .all(|kind| matches!(kind, Kind::Integer | Kind::Unsigned));
    if kinds[0] != kinds[1] && !are_whole_numbers {
        return None;
    }
    Some(ForeignKey {
        columns: vec![column.name.clone()],
        target: target.name.clone(),
        target_columns: vec![target_column.clone()],
        is_on_a_partition: false,
    })
}

fn unlinked_columns(table: &Table) -> impl Iterator<Item = &TableColumn> {
    table.columns.iter().filter(|column| {
        let mut keys = table.foreign_keys.iter();
        !keys.any(|key| key.columns.contains(&column.name))
    })
}

fn likely_targets(table: &Table) -> Vec<String> {
    unlinked_columns(table)
        .flat_map(|column| likely_table_names(table, column))
        .collect()
}

/// Returns the names, in lower case, of the tables that a column may point at.
fn likely_table_names(table: &Table, column: &TableColumn) -> Vec<String> {
    let name = column.name.to_lowercase();
    let stem = name
        .strip_suffix("id")
        .unwrap_or_default()
        .trim_end_matches('_');
    if stem.is_empty() {
        return Vec::new();
    }

    let mut spellings = vec![stem.to_owned(), format!("{stem}s"), format!("{stem}es")];
    spellings.extend(stem.strip_suffix('y').map(|start| format!("{start}ies")));

    let mut names = spellings.clone();
    if let Some((prefix, _)) = table.name.name.to_lowercase().split_once('_') {
        names.extend(
            spellings
                .iter()
                .map(|spelling| format!("{prefix}_{spelling}")),
        );
    }
    names
}

/// Returns the names, in lower case, of the columns that may point at a table.
fn columns_that_point_at(table: &Table) -> Vec<String> {
    let name = table.name.name.to_lowercase();
    let without_prefix = name.split_once('_').map(|(_, rest)| rest);

    let mut columns = Vec::new();
    for name in [Some(name.as_str()), without_prefix].into_iter().flatten() {
        let mut stems = vec![name.to_owned()];
        stems.extend(name.strip_suffix('s').map(String::from));
        stems.extend(name.strip_suffix("es").map(String::from));
        stems.extend(name.strip_suffix("ies").map(|start| format!("{start}y")));
        for stem in stems {
            columns.extend([format!("{stem}_id"), format!("{stem}id")]);
        }
    }
    columns
}
