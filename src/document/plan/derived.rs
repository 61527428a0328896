//! What a plan holds for an entry whose rows come from a view or a query.

use serde::{Deserialize, Serialize};

use super::column::{Column, TableName};
use crate::api::is_default;

/// The view or the query that gives a node its rows. Such rows have no key and no events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Derived {
    /// The entry's query in parentheses, or `None` if the node's `table` names a view.
    pub query: Option<String>,
    /// All the columns of the rows.
    pub columns: Vec<Column>,
    /// Whether each key needs a subquery of its own. That is so if a grouped subquery is joined by
    /// the key, since only a single value is passed down into such a subquery.
    pub is_read_key_by_key: bool,
    /// For the root, the tables from which every id comes. The list is empty if they are not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id_sources: Vec<IdSource>,
    /// For the root, whether a row may have a null in its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_lack_id: bool,
}

/// A table whose rows give the ids of some documents. A `UNION ALL` has one for each branch.
///
/// Ids are listed from this table and not from the query. That needs only an index, however much
/// work the query is. It also lists the ids of the rows that the query leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdSource {
    pub table: TableName,
    /// For each column of the plan's id, the table's column or the expression that gives it.
    pub id: Vec<Column>,
    /// The same for each routing column.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routing: Vec<Column>,
    /// Whether an index has the table's rows in the order of these ids.
    pub is_indexed: bool,
}

/// Something that a plan reads and gets no events of: a view, a materialised view, a foreign table
/// or a table that is polled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewUse {
    pub name: TableName,
    /// The first entry that reads it, for messages.
    pub entry: String,
    pub kind: ViewKind,
    /// A digest of its definition. No document is read under any other definition. A polled table
    /// has an empty text here.
    pub definition: String,
    /// Whether an entry names it. Otherwise it is read only by another view.
    pub is_named: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ViewKind {
    View,
    Materialized,
    Foreign,
    PolledTable,
}
