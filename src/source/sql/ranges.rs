//! What is alike in reading a range of the root. Each dialect words a range's bounds by itself.

use super::syntax::Syntax;
use crate::{
    api::{DatabaseKind, Reason},
    document::plan::Plan,
    fault::Fault,
    source::{
        expression::Expression,
        text::{list, where_clause},
    },
};

/// The most ids to name among the rows that have no id of their own.
pub const MOST_EXAMPLES: usize = 5;

/// Returns a query for the ids of the root's rows that lie within the bounds, and that meet a
/// user's condition.
pub fn ids_where(
    syntax: &dyn Syntax,
    plan: &Plan,
    bounds: Vec<String>,
    condition: &Expression,
) -> String {
    let mut conditions = bounds;
    conditions.push(condition.sql.clone());
    format!(
        "select {} from {}{}",
        list(syntax.key_texts(&plan.id)),
        syntax.rows_of(&plan.nodes[0]),
        where_clause(conditions)
    )
}

/// Returns the fault for a condition that the server has refused with this message.
pub fn refused_condition(server: DatabaseKind, message: &str) -> Fault {
    Fault::new(
        Reason::InvalidExpression,
        format!("{server} refuses its where: {message}. Correct it."),
    )
}
