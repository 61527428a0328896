//! The statements that a dialect makes of a plan. Each statement takes its keys in the way that
//! `snapshot::Read` passes them.

use crate::document::plan::{Column, TableName};

/// A statement that reads one entry's rows or aggregates. Each result begins with the position of
/// the key that it matched, counted from 1.
pub struct Query {
    /// The index of the entry's node in the plan.
    pub node: usize,
    /// True if the query gives the node's aggregates, and false if it gives the node's rows.
    pub aggregates: bool,
    pub sql: String,
    /// What the parts of the query's keys are passed as.
    pub parameters: Vec<Column>,
}

/// One way in which a table's rows reach documents.
///
/// A lookup has two steps, and either may be needless. `evaluation` turns an event's values into
/// *links*, as when a join is by `lower(email)`. Then `sql` turns the links into document ids.
#[derive(Debug)]
pub struct Lookup {
    /// The index of the node whose rows, or whose junction's rows, the lookup starts from.
    pub node: usize,
    pub table: TableName,
    /// The columns whose old and new values are taken from an event.
    pub columns: Vec<Column>,
    /// The query that turns the values of `columns` into links. A null counts as a value here.
    /// There is no query if the values are the links already.
    pub evaluation: Option<String>,
    /// What the values are passed to `evaluation` as.
    pub inputs: Vec<Column>,
    /// The values by which a row joins its parent. For the root, they are the id.
    pub links: Vec<Column>,
    /// The query that turns links into ids. There is no query if the links are the ids already.
    pub sql: Option<String>,
    /// Whether `evaluation` gives an id together with the values of the routing columns. Such a
    /// lookup leads nowhere else.
    pub is_for_routes: bool,
}
