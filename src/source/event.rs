//! What a message of the changes topic says.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::ticket::Transaction;
use crate::document::plan::TableName;

pub type Row<'a> = BTreeMap<String, &'a RawValue>;

/// An insert, update or delete.
pub struct Change<'a> {
    pub table: TableName,
    /// An update may have none, if the columns that lead to its documents stayed as they were.
    pub before: Option<Row<'a>>,
    pub after: Option<Row<'a>>,
    /// Set on a delete that is the first half of a change of key.
    pub new_key: Option<Row<'a>>,
    /// Whether it is known to be either half of one.
    pub is_rekeying: bool,
    pub is_update: bool,
    pub transaction: Option<Transaction>,
    pub committed_micros: i64,
    /// Orders the changes of one transaction.
    pub lsn: u64,
}

pub enum Event<'a> {
    Change(Change<'a>),
    Truncate(TableName),
    /// A statement that can have changed the plan's rows without an event for each, in words.
    Migration(String),
    /// A tombstone, a heartbeat, a marker or a harmless migration.
    Nothing,
    /// It may have been a change.
    Unreadable,
}

/// A value that cannot be recovered from its event.
#[derive(Debug, PartialEq)]
pub struct Unreadable;
