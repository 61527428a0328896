//! What a plan needs of each table in order to follow its changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::column::{Column, TableName};
use crate::api::is_default;

/// All that a plan needs of one table, over all the entries that use the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableUse {
    pub name: TableName,
    /// The first entry that uses the table, for messages.
    pub entry: String,
    /// For each column that `entry` does not use, the first entry that does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_entries: BTreeMap<String, String>,
    /// The columns that the plan uses, by name.
    pub columns: BTreeMap<String, Column>,
    /// The columns whose old and new values events must carry.
    pub identity: BTreeSet<String>,
    /// Whether events carry whole old rows. If they do not, Debezium makes up the other values.
    pub full_identity: bool,
    /// The columns in which an event can spell two values alike, although their type would not.
    #[serde(rename = "blurred", default, skip_serializing_if = "is_default")]
    pub ambiguous: BTreeSet<String>,
}

impl TableUse {
    /// Returns the entry to name in a message about a column.
    pub fn entry_of(&self, column: &str) -> &str {
        self.other_entries.get(column).unwrap_or(&self.entry)
    }
}

/// A column whose last change is recorded for `changedAt`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedAtColumn {
    pub table: TableName,
    /// The columns that identify a row of the table.
    pub key: Vec<Column>,
    pub column: Column,
    /// The column whose time is copied for the rows that are older than the pipeline.
    pub initial: Option<Column>,
}

/// What a change in one table does to the plan's rows through foreign keys, in a database that
/// does not log those effects.
///
/// For example, deleting an order deletes its items by `ON DELETE CASCADE`. MySQL logs only the
/// order's delete, so the documents of the items must be found from the order's event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cascade {
    /// The table whose change sets off the cascade.
    pub table: TableName,
    /// True if a delete sets off the cascade, and false if a change of `columns` does.
    pub on_delete: bool,
    pub columns: Vec<String>,
    /// What the event tells of the rows that the cascade changes.
    pub leads: Vec<CascadeTrace>,
    /// A table in which the cascade changes rows whose documents cannot be found from the event.
    pub loses: Option<TableName>,
}

/// What is known of the rows that a cascade changes in one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CascadeTrace {
    pub table: TableName,
    /// For some columns of `table`, the column of the event that has their value.
    pub columns: BTreeMap<String, Column>,
}
