//! The statements that a dialect makes of a plan. Each statement takes its keys in the way that
//! `snapshot::Read` passes them.

use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{Column, TableName},
    },
    source::direction::Direction,
};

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
    /// Set if the lookup cannot find the documents that a change has removed. The text is the cause
    /// of the gap that such a change opens.
    pub gap: Option<String>,
}

impl Lookup {
    /// Returns a lookup whose query takes no values.
    pub fn of_query(node: usize, table: &TableName, sql: String) -> Self {
        Self {
            node,
            table: table.clone(),
            columns: Vec::new(),
            evaluation: None,
            inputs: Vec::new(),
            links: Vec::new(),
            sql: Some(sql),
            is_for_routes: false,
            gap: None,
        }
    }
}

/// The time between two readings of the database's clock, in microseconds since 1970. The second
/// reading can be the earlier one, if the clock was set back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub from_micros: i64,
    pub to_micros: i64,
}

impl Period {
    /// One second, for having a server try the statements that take a period.
    pub const FOR_TRIALS: Self = Self {
        from_micros: 1_800_000_000_000_000,
        to_micros: 1_800_000_001_000_000,
    };
}

/// A query for whether the clock passes one boundary of one document.
pub struct DocumentCrossing<'p> {
    /// The name of the entry that has the boundary.
    pub entry: &'p str,
    /// The column or the expression that is compared with the clock.
    pub value: &'p Column,
    pub sql: String,
}

/// Which ids to list of a root that is a view or a query.
pub enum IdListing<'a> {
    /// A page of a range, in the order of the plan's range key.
    Page {
        range: &'a KeyRange,
        offset: usize,
        limit: usize,
    },
    /// The first and the last id.
    Ends,
    /// Up to `rows` ids beside each of these values of the range key.
    Beside {
        places: &'a [Key],
        direction: Direction,
        rows: usize,
    },
}
