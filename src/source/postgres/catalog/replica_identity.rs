//! Judges a table's replica identity: the columns of an old row that PostgreSQL logs.
//!
//! Two things depend on the identity. The first is the application. Once a table is published,
//! PostgreSQL refuses its updates and deletes if it has no identity. From version 18 on, PostgreSQL
//! also refuses them if the identity has a generated column that the publication does not send.
//!
//! The second is the plan. When a variant moves to another product, only the old `product_id` tells
//! which document the variant has left, so that column must be in the identity.

use super::table::{Generation, Leaf, Table, TableColumn};
use crate::document::plan::TableUse;

/// Returns true if the table writes WAL, and the application's updates go on working once the
/// table is published. The publication may also have to meet `needs_generated_published`.
pub fn is_safe_to_publish(table: &Table) -> bool {
    table
        .leaves
        .iter()
        .all(|leaf| leaf.logged && !breaks_updates(table, leaf))
}

/// Returns true if the leaf's updates would fail in any publication that sends updates.
pub fn breaks_updates(table: &Table, leaf: &Leaf) -> bool {
    // A virtual column can never be published.
    !leaf.has_identity() || identity_has_generated(table, leaf, Generation::Virtual)
}

/// Returns true if the table is safe only in a publication that sends stored generated columns.
pub fn needs_generated_published(table: &Table) -> bool {
    table
        .leaves
        .iter()
        .any(|leaf| identity_has_generated(table, leaf, Generation::Stored))
}

/// Returns the generated columns that PostgreSQL checks at each update of a published table.
/// Returns none on a server that makes no such check.
pub fn checked_generated_columns(table: &Table) -> impl Iterator<Item = &TableColumn> {
    table
        .columns
        .iter()
        .filter(|column| table.checks_generated && column.is_generated())
}

pub fn has_checked_generated_columns(table: &Table) -> bool {
    checked_generated_columns(table).next().is_some()
}

/// Returns the leaves whose identity breaks updates, or lacks a column that the plan needs. Leaves
/// out those that write no WAL, which no identity would help.
pub fn unfit_leaves<'a>(used: &TableUse, table: &'a Table) -> Vec<&'a Leaf> {
    table
        .leaves
        .iter()
        .filter(|leaf| leaf.logged && !fits(used, table, leaf))
        .collect()
}

/// Returns true if the plan needs more than the default identity, which is the primary key. A new
/// partition gets the default identity, and would then not fit.
pub fn needs_more_than_default(used: &TableUse, table: &Table) -> bool {
    let primary_key = table.primary_key();
    used.identity.iter().any(|name| !primary_key.contains(name))
}

fn fits(used: &TableUse, table: &Table, leaf: &Leaf) -> bool {
    let has_needed_columns = used.identity.iter().all(|name| leaf.identity_has(name));
    has_needed_columns && !breaks_updates(table, leaf)
}

fn identity_has_generated(table: &Table, leaf: &Leaf, generation: Generation) -> bool {
    checked_generated_columns(table)
        .any(|column| column.generated == generation && leaf.identity_has(&column.name))
}
