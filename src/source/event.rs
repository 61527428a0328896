//! What a message of the changes topic says, in a form that is the same for every database.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::ticket::Transaction;
use crate::{api::digest, document::plan::TableName};

/// One message of the changes topic.
pub enum Event<'a> {
    Change(Change<'a>),
    Truncate(TableName),
    Migration(Migration),
    /// A tombstone, a heartbeat or a marker.
    Nothing,
    /// A message that cannot be understood, and that may have been a change.
    Unreadable,
}

/// A statement that the log has as text.
#[derive(Default)]
pub struct Migration {
    /// Why the statement can have changed the plan's rows without an event for each row, if it can.
    pub gap: Option<String>,
    /// For each of the plan's tables that the statement has touched, the [`columns_digest`] of the
    /// columns that the connector now takes it to have. The text is empty if the event does not
    /// tell.
    pub columns: BTreeMap<TableName, String>,
}

/// Returns a digest of the names of a table's columns, in their order.
pub fn columns_digest<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<String> = names.map(str::to_lowercase).collect();
    digest(&names, 12)
}

/// An insert, update or delete of one row.
pub struct Change<'a> {
    pub table: TableName,
    /// The old row. An insert has none. An update may have none either, if the columns that lead to
    /// its documents stayed as they were.
    pub before: Option<EventRow<'a>>,
    /// The new row. A delete has none.
    pub after: Option<EventRow<'a>>,
    /// A change of key comes as a delete and an insert. The delete has the row's next key here.
    pub new_key: Option<EventRow<'a>>,
    /// Whether the event is known to be either half of a change of key.
    pub is_rekeying: bool,
    pub is_update: bool,
    pub transaction: Option<Transaction>,
    pub committed_micros: i64,
    /// The position in the log, which orders the changes of one transaction.
    pub lsn: u64,
}

/// The values of a row by their columns' names, each as the JSON that the event has.
pub type EventRow<'a> = BTreeMap<String, &'a RawValue>;

/// The error for a value that cannot be recovered from its event.
#[derive(Debug, PartialEq)]
pub struct Unreadable;
