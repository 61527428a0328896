//! Reads the parts of an event that are alike in all of Debezium's connectors.

use serde::Deserialize;

use super::{
    event::{Change, Event, EventRow, Unreadable},
    ticket::Transaction,
};
use crate::document::plan::TableName;

/// The JSON of one event. Each connector has a `Source` of its own.
#[derive(Deserialize)]
pub struct Envelope<'a, Source> {
    /// The operation: `c` for an insert, `r` for a row of a snapshot, `u` for an update, `d` for a
    /// delete, and `t` for a truncation. The event for a migration has none.
    pub op: Option<char>,
    #[serde(borrow)]
    pub before: Option<EventRow<'a>>,
    #[serde(borrow)]
    after: Option<EventRow<'a>>,
    /// A change of key comes as a delete that has `new_key`, and an insert that may have `old_key`.
    #[serde(borrow)]
    new_key: Option<EventRow<'a>>,
    #[serde(borrow)]
    old_key: Option<EventRow<'a>>,
    /// The statement of a migration, if the connector sends migrations.
    pub ddl: Option<String>,
    /// What the connector has made of that statement.
    #[serde(rename = "tableChanges", default)]
    pub table_changes: Vec<TableChange>,
    pub source: Source,
}

/// The connector's idea of one table after a migration.
#[derive(Deserialize)]
pub struct TableChange {
    /// The quoted name, such as `"shop"."items"`. After a rename, a comma and the former name
    /// follow.
    pub id: String,
    /// This is `None` for a table that was dropped.
    pub table: Option<TableDefinition>,
}

#[derive(Deserialize)]
pub struct TableDefinition {
    pub columns: Vec<ColumnDefinition>,
}

#[derive(Deserialize)]
pub struct ColumnDefinition {
    pub name: String,
}

/// Where and when a change was made, as an envelope's `source` tells it.
pub struct Origin {
    pub table: TableName,
    pub transaction: Option<Transaction>,
    pub committed_micros: i64,
    /// The position in the log, which orders the changes of one transaction.
    pub lsn: u64,
}

impl<'a, Source: Into<Origin>> Envelope<'a, Source> {
    /// Returns the insert, update, delete or truncation that the envelope holds.
    pub fn into_event(self) -> Event<'a> {
        let origin: Origin = self.source.into();
        let has_its_rows = match self.op {
            Some('t') => return Event::Truncate(origin.table),
            Some('c' | 'r' | 'u') => self.after.is_some(),
            Some('d') => self.before.is_some() && self.after.is_none(),
            _ => false,
        };
        if !has_its_rows {
            return Event::Unreadable;
        }

        Event::Change(Change {
            table: origin.table,
            before: self.before,
            after: self.after,
            is_rekeying: self.new_key.is_some() || self.old_key.is_some(),
            new_key: self.new_key,
            is_update: self.op == Some('u'),
            transaction: origin.transaction,
            committed_micros: origin.committed_micros,
            lsn: origin.lsn,
        })
    }
}

/// Reads a message's envelope, and has the dialect make an event of it.
pub fn decode<'a, Source: Deserialize<'a>>(
    payload: &'a [u8],
    to_event: impl FnOnce(Envelope<'a, Source>) -> Event<'a>,
) -> Event<'a> {
    if payload.is_empty() {
        return Event::Nothing;
    }
    match serde_json::from_slice(payload) {
        Ok(envelope) => to_event(envelope),
        Err(_) => Event::Unreadable,
    }
}

/// Returns the text of a JSON string, number or boolean, or `None` for null.
pub fn scalar_text(json: &str) -> Result<Option<String>, Unreadable> {
    match json.as_bytes().first() {
        Some(b'n') => Ok(None),
        Some(b'"') => serde_json::from_str(json).map_err(|_| Unreadable),
        Some(b'{' | b'[') | None => Err(Unreadable),
        Some(_) => Ok(Some(json.to_owned())),
    }
}
