//! Lists the expressions that an entry has, as the spec writes them.

use std::collections::BTreeMap;

use crate::{
    api::Entry,
    source::{catalog::Catalog, planner::joins, sql::order::OrderTerm},
};

/// An expression that can read only one table.
pub struct TableExpression<'a> {
    /// The name that the spec uses for the table.
    pub table: &'a str,
    pub text: &'a str,
}

/// Returns the expressions of an entry that may read its parent and its children.
pub fn of_entry(entry: &Entry) -> Vec<&str> {
    let mut texts: Vec<&str> = Vec::new();
    for (_, text) in entry.fields.iter().flatten() {
        texts.push(text);
    }
    for (_, text) in entry.aggregates.iter().flatten() {
        texts.push(text);
    }
    texts.extend(entry.value.as_deref());
    texts.extend(entry.filter.as_deref());
    for term in entry.order_by.iter().flatten() {
        texts.push(OrderTerm::of_spec(term).expression);
    }
    texts
}

/// Returns the expressions in the joins from an entry to its parent, and its junction's filter.
pub fn of_joins<'a>(
    catalog: &Catalog,
    entry: &'a Entry,
    parent: &'a Entry,
) -> Vec<TableExpression<'a>> {
    let Some(through) = &entry.through else {
        return of_join(catalog, &entry.join, entry.relation(), parent.relation());
    };

    let mut expressions = of_join(catalog, &through.join, &through.table, parent.relation());
    expressions.extend(of_join(
        catalog,
        &entry.join,
        entry.relation(),
        &through.table,
    ));
    if let Some(filter) = &through.filter {
        expressions.push(TableExpression {
            table: &through.table,
            text: filter,
        });
    }
    expressions
}

/// Returns the sides of a join's pairs that are expressions, and not plain columns.
fn of_join<'a>(
    catalog: &Catalog,
    pairs: &'a Option<BTreeMap<String, String>>,
    own_table: &'a str,
    other_table: &'a str,
) -> Vec<TableExpression<'a>> {
    let mut sides = Vec::new();
    for (own, other) in pairs.iter().flatten() {
        sides.push(TableExpression {
            table: own_table,
            text: own,
        });
        sides.push(TableExpression {
            table: other_table,
            text: other,
        });
    }

    sides.retain(|side| match &catalog.tables[side.table] {
        Ok(table) => joins::is_expression(table, side.text),
        Err(_) => false,
    });
    sides
}
