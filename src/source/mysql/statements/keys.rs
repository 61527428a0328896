//! The subqueries that give a node its keys.
//!
//! A node's key has the values by which the node's rows join, and then the columns of its parent
//! that the node reads.

use crate::{
    document::plan::{Column, Plan},
    source::{
        mysql::{
            passing,
            sql::{self, MySqlSyntax, POSITION, aliased, aliases},
        },
        sql::syntax::Syntax,
    },
};

/// Returns the columns as which the parts of a node's keys are passed.
pub fn parameters(plan: &Plan, index: usize) -> Vec<Column> {
    let mut parameters = plan.key_columns(index).to_vec();
    for (_, column) in plan.nodes[index].parent_columns() {
        parameters.push(passing::nullable_parameter(column));
    }
    parameters
}

/// Returns a subquery with a row for each key that was passed.
pub fn passed_keys(plan: &Plan, index: usize) -> String {
    passing::passed_rows(&parameters(plan, index), &part_names(plan, index))
}

/// Returns a subquery with the one key that comes from the enclosing query's parent row.
pub fn key_of_parent_row(plan: &Plan, index: usize) -> String {
    let values = sql::columns(&parameters(plan, index));
    one_key(plan, index, &values)
}

/// Returns a subquery with the one key that the enclosing query has in hand as `ip:each`.
pub fn each_key(plan: &Plan, index: usize) -> String {
    let values: Vec<_> = part_names(plan, index)
        .iter()
        .map(|name| format!("`ip:each`.{name}"))
        .collect();
    one_key(plan, index, &values)
}

/// Returns the names under which these subqueries give the values that the node's rows join by.
pub fn join_value_names(plan: &Plan, index: usize) -> Vec<String> {
    aliases("k", plan.key_columns(index).len())
}

/// Returns the names of all the parts of a key.
fn part_names(plan: &Plan, index: usize) -> Vec<String> {
    let mut names = join_value_names(plan, index);
    for (position, _) in plan.nodes[index].parent_columns() {
        names.push(MySqlSyntax.reference(position));
    }
    names
}

fn one_key(plan: &Plan, index: usize, values: &[String]) -> String {
    let parts = aliased(values, &part_names(plan, index));
    format!("(select {parts}, 1 as {POSITION})")
}
