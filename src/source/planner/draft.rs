//! What the planner returns.

use std::collections::BTreeSet;

use crate::{
    document::plan::{Plan, TableName},
    fault::Fault,
    source::schema::Object,
};

/// A plan, with all that the planner has found while making it.
#[derive(Debug, Default)]
pub struct Draft {
    /// The plan is whole only if there are no problems. Its `tables` can be checked either way.
    pub plan: Plan,
    pub problems: Vec<Fault>,
    pub missing_indexes: BTreeSet<MissingIndex>,
    /// The nodes that have at most one row for each parent row, so that their order makes no
    /// difference.
    pub single_nodes: BTreeSet<usize>,
    /// The functions, types and other objects that the plan's expressions name.
    pub objects: BTreeSet<Object>,
}

/// A side of a join that no index serves.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MissingIndex {
    pub table: TableName,
    /// The side's columns or expressions, as they were written.
    pub joined_by: Vec<String>,
    /// What follows the table's name in CREATE INDEX, or `None` if the database would index none of
    /// the expressions.
    pub definition: Option<String>,
    /// Whether the index would make the database refuse a row on which its expression fails.
    pub can_refuse_rows: bool,
}
