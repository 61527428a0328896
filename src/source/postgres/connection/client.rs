//! One connection, with a deadline on every call.
//!
//! The server has timeouts of its own, but they do not help when a proxy swallows a call or its
//! answer.

use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use deadpool_postgres::Object;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use tokio_postgres::{
    Row, RowStream, Statement,
    types::{Json, ToSql, Type},
};

use super::error::CallError;

type Result<T, E = CallError> = std::result::Result<T, E>;

/// The values of a statement's `$1`, `$2` and so on.
pub type Parameters<'a> = [&'a (dyn ToSql + Sync)];

/// Makes one parameter of each value.
pub fn parameters<T: ToSql + Sync>(values: &[T]) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| value as _).collect()
}

/// A connection that is borrowed from a pool, and goes back to the pool when it is dropped.
pub struct Connection {
    /// `None` once the connection has been discarded.
    client: Option<Object>,
    /// How long each call waits for its answer.
    patience: Duration,
    /// Set during a call, and left set by a call that was given up. Such a call may still be
    /// answered, so the connection must not go back to the pool.
    is_busy: AtomicBool,
}

impl Connection {
    pub fn new(client: Object, patience: Duration) -> Self {
        Self {
            client: Some(client),
            patience,
            is_busy: AtomicBool::new(false),
        }
    }

    /// Sets how long each later call waits for its answer.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// Closes the connection, in place of giving it back to the pool. No call may follow.
    pub fn discard(&mut self) {
        if let Some(pooled) = self.client.take() {
            let detached = Object::take(pooled);
            drop(detached);
        }
    }

    /// Runs statements that are separated by semicolons, in one round trip.
    pub async fn batch_execute(&self, statements: &str) -> Result<()> {
        self.call(self.client().batch_execute(statements)).await
    }

    /// Has PostgreSQL parse a statement without running it.
    pub async fn prepare(&self, statement: &str) -> Result<Statement> {
        self.call(self.client().prepare(statement)).await
    }

    /// Runs a query, and returns all its rows.
    pub async fn query(&self, query: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        self.call(self.client().query(query, parameters)).await
    }

    /// Runs a query, and keeps it prepared for the next time that this connection runs it.
    pub async fn query_cached(&self, query: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        let statement = self.call(self.client().prepare_cached(query)).await?;
        self.call(self.client().query(&statement, parameters)).await
    }

    /// Runs a query whose rows are each one JSON value, and returns the decoded values. Keeps the
    /// query prepared.
    pub async fn json<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<T>> {
        let rows = self.query_cached(query, parameters).await?;

        let mut values = Vec::with_capacity(rows.len());
        for row in &rows {
            let Json(value) = row.try_get(0).map_err(CallError::Driver)?;
            values.push(value);
        }
        Ok(values)
    }

    /// Starts a query whose parameters are all text arrays, and returns its rows as they arrive.
    ///
    /// The query is parsed anew each time. A prepared query would keep the enum labels and the
    /// overloads of functions that it first found.
    pub async fn stream(
        &self,
        query: &str,
        arrays: Vec<Vec<Option<&str>>>,
    ) -> Result<ArrivingRows<'_>> {
        let typed_arrays: Vec<_> = arrays
            .into_iter()
            .map(|array| (array, Type::TEXT_ARRAY))
            .collect();
        let request = self.client().query_typed_raw(query, typed_arrays);
        let stream = self.call(request).await?;

        Ok(ArrivingRows {
            connection: self,
            stream: Box::pin(stream),
        })
    }

    fn client(&self) -> &Object {
        self.client.as_ref().expect("no call follows `discard`")
    }

    /// Waits for the answer to a request, for no longer than the connection's patience.
    async fn call<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        self.is_busy.store(true, Ordering::Relaxed);
        let Ok(answer) = tokio::time::timeout(self.patience, request).await else {
            // Whatever has cut off this connection has probably cut off the idle ones too.
            self.close_idle_connections();
            return Err(CallError::Silent(self.patience));
        };
        self.is_busy.store(false, Ordering::Relaxed);

        answer.map_err(CallError::Driver)
    }

    fn close_idle_connections(&self) {
        if let Some(pool) = Object::pool(self.client()) {
            pool.retain(|_, _| false);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if *self.is_busy.get_mut() {
            self.discard();
        }
    }
}

/// The rows of a running query.
pub struct ArrivingRows<'a> {
    connection: &'a Connection,
    stream: Pin<Box<RowStream>>,
}

impl ArrivingRows<'_> {
    /// Returns the next row, or `None` after the last. Each row has a deadline of its own.
    pub async fn next(&mut self) -> Result<Option<Row>> {
        self.connection.call(self.stream.try_next()).await
    }
}
