//! The relation `"ip:keys"`, which has a row for each key whose rows a statement is to find.
//!
//! A node's key holds the values that the node is joined by, followed by the parent's columns that
//! the node's expressions read. The relation adds the key's position, by which each row that is
//! found gets back to its document.

use crate::{
    document::{
        plan::{Column, Node, Plan},
        types::Type,
    },
    source::{
        postgres::sql::{self, PostgresSyntax, each_alias, list},
        sql::{rows::Given, syntax::Syntax},
    },
};

/// The column that has the position of the key which a row matched, counted from 1.
pub const POSITION: &str = "\"ip:n\"";

/// Returns the relation with its alias, for a FROM clause.
pub fn relation(plan: &Plan, index: usize, given: Given) -> String {
    let mut columns = join_aliases(plan, index);
    columns.extend(parent_aliases(&plan.nodes[index]));
    let alias = format!("\"ip:keys\"({}, {POSITION})", list(columns));

    match given {
        Given::Keys => from_parameters(plan, index, &alias),
        Given::ParentRow => from_parent_row(plan, index, &alias),
    }
}

/// Returns the columns as which the parts of a node's keys are passed.
///
/// Each parameter is an array with one part of every key. A part that is itself an array therefore
/// goes as text. So does a column of the parent, which may be null.
pub fn parameters(plan: &Plan, index: usize) -> Vec<Column> {
    let mut parameters = Vec::new();
    for column in plan.key_columns(index) {
        if column.ty.array {
            parameters.push(as_text(column));
        } else {
            parameters.push(column.clone());
        }
    }
    for (_, column) in plan.nodes[index].parent_columns() {
        parameters.push(as_text(column));
    }
    parameters
}

/// Returns a column of the same name whose type is text.
pub fn as_text(column: &Column) -> Column {
    Column::new(&column.name, Type::builtin("text"))
}

/// Returns the names that the relation has for the values which a node is joined by.
pub fn join_aliases(plan: &Plan, index: usize) -> Vec<String> {
    each_alias("k", plan.key_columns(index).len())
}

/// Returns the names that the relation has for the parent's columns which a node reads.
pub fn parent_aliases(node: &Node) -> Vec<String> {
    node.parent_columns()
        .map(|(reference, _)| PostgresSyntax.reference(reference))
        .collect()
}

/// Returns the relation for the keys that are passed with the statement.
fn from_parameters(plan: &Plan, index: usize, alias: &str) -> String {
    let node = &plan.nodes[index];
    let key_columns = plan.key_columns(index);
    let arrays = sql::unnest(&parameters(plan, index));
    let passed = format!("{arrays} with ordinality as {alias}");

    let reads_parent = node.parent_columns().next().is_some();
    let has_array = key_columns.iter().any(|column| column.ty.array);
    if !reads_parent && !has_array {
        return passed;
    }

    // Some parts were passed as text, and must be given their own types again.
    let mut values = Vec::new();
    for (column, part) in key_columns.iter().zip(join_aliases(plan, index)) {
        values.push(format!("{part}::{}", column.ty.cast()));
    }
    for ((_, column), part) in node.parent_columns().zip(parent_aliases(node)) {
        values.push(sql::from_nullable(&part, column));
    }
    format!(
        "(select {}, {POSITION} from {passed}) as {alias}",
        list(values)
    )
}

/// Returns the relation for one key, which is taken from the row of the enclosing query.
fn from_parent_row(plan: &Plan, index: usize, alias: &str) -> String {
    let mut values: Vec<_> = plan.key_columns(index).iter().map(Column::sql).collect();
    for (_, column) in plan.nodes[index].parent_columns() {
        values.push(column.sql());
    }
    format!("(select {}, 1) as {alias}", list(values))
}
