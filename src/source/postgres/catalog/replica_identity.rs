//! Replica identities: whether one lets the application update a published table, and holds what a plan follows.

use super::table::{Leaf, Table, TableColumn};
use crate::document::plan::TableUse;

/// Those that PostgreSQL checks at each update of a published table.
pub fn generated_columns(table: &Table) -> impl Iterator<Item = &TableColumn> {
    table
        .columns
        .iter()
        .filter(|column| table.checks_generated && !column.generated.is_empty())
}

/// `kind` is as in `pg_attribute.attgenerated`.
fn has_generated(table: &Table, leaf: &Leaf, kind: &str) -> bool {
    let is_in_identity =
        |column: &TableColumn| leaf.full_identity || leaf.identity.contains(&column.name);
    generated_columns(table).any(|column| column.generated == kind && is_in_identity(column))
}

/// Whether it is safe only in a publication that sends stored generated columns.
pub fn needs_generated(table: &Table) -> bool {
    table
        .leaves
        .iter()
        .any(|leaf| has_generated(table, leaf, "s"))
}

/// In any publication that sends updates. A virtual column can never be published.
pub fn breaks_updates(table: &Table, leaf: &Leaf) -> bool {
    has_generated(table, leaf, "v") || (!leaf.full_identity && leaf.identity.is_empty())
}

pub fn is_safe_to_publish(table: &Table) -> bool {
    table
        .leaves
        .iter()
        .all(|leaf| leaf.logged && !breaks_updates(table, leaf))
}

pub fn fits(used: &TableUse, table: &Table, leaf: &Leaf) -> bool {
    let holds_all = leaf.full_identity
        || used
            .identity
            .iter()
            .all(|name| leaf.identity.contains(name));
    holds_all && !breaks_updates(table, leaf)
}

/// Whether a partition that is made with the default identity would not fit.
pub fn needs_more_than_default(used: &TableUse, table: &Table) -> bool {
    used.identity
        .iter()
        .any(|name| !table.primary_key().contains(name))
}
