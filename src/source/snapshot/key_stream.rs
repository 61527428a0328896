//! Receives a statement's rows one by one, so that a large result need not fit in memory.

use futures::TryStreamExt;
use tokio::time::Instant;

use super::{
    errors::ReadError,
    read::{Row, Rows, cells},
};
use crate::document::key::Key;

/// A statement's rows, which can be taken as keys while they arrive.
pub struct KeyStream<'a> {
    rows: Rows<'a>,
    deadline: Instant,
}

impl<'a> KeyStream<'a> {
    pub(super) fn new(rows: Rows<'a>, deadline: Instant) -> Self {
        Self { rows, deadline }
    }

    /// Returns the next row as a key, or `None` at the end. Skips each row that has a null.
    pub async fn next(&mut self) -> Result<Option<Key>, ReadError> {
        while let Some(row) = self.next_row().await? {
            if let Some(key) = Key::new(cells(&*row)) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    /// Returns all the remaining keys.
    pub async fn all(mut self) -> Result<Vec<Key>, ReadError> {
        let mut keys = Vec::new();
        while let Some(key) = self.next().await? {
            keys.push(key);
        }
        Ok(keys)
    }

    pub(super) async fn next_row(&mut self) -> Result<Option<Box<dyn Row>>, ReadError> {
        let row = self.rows.try_next().await;
        row.map_err(|error| error.into_read_error(self.deadline))
    }
}
