//! The open transaction that a backend provides for a snapshot.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;

use super::errors::StatementError;
use crate::{
    document::{key::Key, plan::Column},
    fault::Result,
};

/// The time limit for a statement that has none of its own.
pub const STATEMENT_LIMIT: Duration = Duration::from_secs(60);

/// An open read-only transaction. Dropping it without calling `end` closes its connection.
///
/// Wherever a method takes `columns`, they say what the parts of the keys are passed as.
#[async_trait]
pub trait Read: Send {
    /// Returns the boot of the server that is being read, as `Lineage` has it.
    fn boot(&self) -> &str;

    /// Has the clock show a ticket's time to the queries that follow, if the database allows that.
    /// Returns the time that the clock then shows. Both are in microseconds since 1970.
    async fn align_clock(&mut self, ticket_micros: i64) -> Result<i64>;

    /// Runs a query with these keys, and streams its rows. A key that is `None` matches nothing,
    /// but still takes up its position.
    async fn rows<'a>(
        &'a mut self,
        query: &str,
        columns: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'a>, StatementError>;

    /// Finds the keys for which a query fails. If the query fails with no keys at all, then no row
    /// is to blame, and the error is returned.
    async fn failures(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<FailingKeys, StatementError>;

    /// Ends the transaction, so that its connection can be used again.
    async fn end(self: Box<Self>) -> Result<()>;
}

/// The keys for which a query fails, by their positions counted from 0. Each has the server's
/// message, or `None` if the key is no valid input for its columns.
pub type FailingKeys = BTreeMap<usize, Option<String>>;

/// A statement's rows, as they arrive.
pub type Rows<'a> = BoxStream<'a, Result<Box<dyn Row>, StatementError>>;

/// One row of a statement's result.
pub trait Row: Send {
    /// Returns the first cell as a number. That is the position of the key that the row matched.
    fn position(&self) -> i64;

    /// Returns the number of cells.
    fn width(&self) -> usize;

    /// Returns a cell's text, or `None` for null.
    fn text(&self, index: usize) -> Option<&str>;
}

/// Returns the texts of all the cells of a row.
pub(super) fn cells(row: &dyn Row) -> impl Iterator<Item = Option<&str>> {
    (0..row.width()).map(|index| row.text(index))
}

/// Returns the texts of the cells that follow the key's position.
pub(super) fn cells_after_position(row: &dyn Row) -> impl Iterator<Item = Option<&str>> {
    (1..row.width()).map(|index| row.text(index))
}
