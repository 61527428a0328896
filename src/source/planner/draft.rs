//! What the planner returns.

use std::collections::BTreeSet;

use crate::{
    api::Reason,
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
    /// The tables that have been refused for lack of a path, each as a spec would name it.
    pub tables_without_path: Vec<String>,
    /// The columns of the root's view or query that hold another constant in each branch of a union.
    pub kind_columns: Vec<String>,
    /// Whether anything has been refused that `poll` on its entry would allow.
    pub needs_poll: bool,
}

impl Draft {
    /// Drops the problems that matter only for following changes. This is for a command that reads
    /// each document once.
    pub fn without_need_to_follow(mut self) -> Self {
        self.problems
            .retain(|problem| problem.reason != Reason::NoPath);
        self
    }
}

/// Why a table is searched by some values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexPurpose {
    Join,
    /// They give the ids of a view or a query.
    Id,
    /// They are compared with the clock, or they decide when a row expires.
    Clock,
}

/// Some values by which a table is searched, and that no index serves.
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
    pub purpose: IndexPurpose,
}

impl MissingIndex {
    /// Returns the sentence with which a warning about the index begins.
    pub fn describe(&self) -> String {
        let table = &self.table;
        let values = self.joined_by.join(", ");
        match self.purpose {
            IndexPurpose::Join => format!(
                "{table} is joined by {values}, which has no index, so each change may scan it."
            ),
            IndexPurpose::Id => format!(
                "The ids come from {values} of {table}, which has no index, so each change may \
                 scan that table."
            ),
            IndexPurpose::Clock => format!(
                "The clock is compared with {values} of {table}, which has no index, so that table \
                 is scanned every few seconds, and a large one makes documents change late."
            ),
        }
    }
}
