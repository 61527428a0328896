//! The statements that a dialect makes of a plan. They take their keys as `snapshot::Read` passes them.

use crate::document::plan::{Column, TableName};

/// Reads one entry's rows or aggregates. Each result begins with the position of the key that it matched, from 1.
pub struct Query {
    pub node: usize,
    pub aggregates: bool,
    pub sql: String,
    /// What the parts of its keys are passed as.
    pub parameters: Vec<Column>,
}

/// One way in which a table's rows reach documents.
#[derive(Debug)]
pub struct Lookup {
    pub node: usize,
    pub table: TableName,
    /// The columns whose old and new values are taken from an event.
    pub columns: Vec<Column>,
    /// Turns those values, of which a null counts too, into links. `None` when they are the links.
    pub evaluation: Option<String>,
    /// What the evaluation's values are passed as.
    pub inputs: Vec<Column>,
    /// The values by which a row joins its parent, or the root's id.
    pub links: Vec<Column>,
    /// Turns links into ids. `None` when they are the ids.
    pub sql: Option<String>,
    /// Its evaluation gives an id with the values of the routing columns, and leads nowhere else.
    pub is_for_routes: bool,
}
