//! An open transaction, whose connection never goes back to the pool half-way through.

use std::ops::Deref;

use super::client::Connection;
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

/// An open transaction, which may read or write. Statements run through its [`Connection`].
///
/// A transaction that is dropped before it has ended closes its connection.
pub struct OpenTransaction {
    connection: Connection,
    has_ended: bool,
}

impl OpenTransaction {
    /// Runs `statements`, which must begin a transaction, and returns that transaction.
    pub async fn open(connection: Connection, statements: &str) -> Result<Self> {
        let transaction = Self::about_to_begin(connection);
        match transaction.batch_execute(statements).await {
            Ok(()) => Ok(transaction),
            Err(error) => transaction.give_up(error.into()).await,
        }
    }

    /// Rolls the transaction back, and gives its connection back to the pool.
    pub async fn end(self) -> Result<()> {
        self.close("rollback").await
    }

    /// Commits the transaction, and gives its connection back to the pool.
    pub async fn commit(self) -> Result<()> {
        self.close("commit").await
    }

    /// Runs `statement`, which must end the transaction.
    pub async fn close(mut self, statement: &str) -> Result<()> {
        self.batch_execute(statement).await?;
        self.has_ended = true;
        Ok(())
    }

    /// Takes charge of a connection on which the caller will send BEGIN.
    pub(super) fn about_to_begin(connection: Connection) -> Self {
        Self {
            connection,
            has_ended: false,
        }
    }

    pub(super) fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// Abandons the transaction, and returns `fault` as the error. If the server is answering, the
    /// transaction is rolled back, so that the pool keeps the connection.
    pub(super) async fn give_up<T>(self, fault: Fault) -> Result<T> {
        if fault.reason != Reason::SourceUnavailable {
            self.end().await?;
        }
        Err(fault)
    }
}

impl Deref for OpenTransaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        if !self.has_ended {
            self.connection.discard();
        }
    }
}
