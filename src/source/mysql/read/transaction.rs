//! A transaction that reads a plan's tables.

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};

use crate::{
    document::{
        key::Key,
        plan::{Column, Plan},
    },
    fault::Result,
    source::{
        mysql::{
            connection::{
                error::{CANCELLED, CallError},
                pool::{Cells, Connection, PROMPTLY},
            },
            sql::{self, identifier, list},
            types,
        },
        snapshot::{self, Failures, Rows, StatementError},
    },
};

/// Every statement queues behind a migration that waits for our locks. So the server ends a transaction that idles.
const BEGIN: &str = "set wait_timeout = 15; set transaction isolation level repeatable read; start transaction read only";
const END: &str =
    "rollback; set wait_timeout = 3600, max_execution_time = 60000, @indexpipe_keys = null";

pub struct Reading {
    connection: Connection,
    boot: String,
}

impl Reading {
    /// Selecting no rows takes each table's metadata lock, and not yet the snapshot. So no migration comes between.
    pub async fn begin(mut connection: Connection, plan: &Plan, limit: Duration) -> Result<Self> {
        let tables: Vec<_> = plan.read_tables().collect();
        let mut statements = format!(
            "select @indexpipe_boot; set max_execution_time = {}; {BEGIN}",
            limit.as_millis()
        );
        for table in &tables {
            let columns = table
                .columns
                .keys()
                .map(|name| identifier(name))
                .chain(["1".into()]);
            statements += &format!(
                "; select {} from {} limit 0",
                list(columns),
                sql::table(&table.name)
            );
        }
        connection.patience = PROMPTLY;
        connection.is_in_transaction = true;
        let mut answers = connection.run(&statements).await?;
        let [boot] = answers.remove(0).texts().next().unwrap_or_default();
        // A retyped column would not fail the queries; it would make wrong documents.
        for (table, answer) in tables.iter().rev().zip(answers.iter().rev()) {
            let found = answer
                .columns
                .iter()
                .map(|column| types::of_result(column, types::DEFAULT_COLLATION));
            if !found
                .zip(table.columns.values())
                .all(|(found, planned)| types::can_be_read_as(&found, &planned.ty))
            {
                return Err(snapshot::column_changed());
            }
        }
        connection.patience = limit + PROMPTLY;
        Ok(Self { connection, boot })
    }

    async fn start(&mut self, query: &str, passing: &str) -> Result<Rows<'_>, StatementError> {
        self.connection.run(passing).await.map_err(judge)?;
        let rows = self.connection.stream(query.into()).await.map_err(judge)?;
        Ok(rows
            .map_ok(|cells| Box::new(cells) as Box<dyn snapshot::Row>)
            .map_err(judge)
            .boxed())
    }

    /// Runs the query to its end. A statement that fails leaves the transaction as it was.
    async fn attempt(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<(), StatementError> {
        let mut rows = self
            .start(query, &sql::pass(columns, keys.iter().map(Some)))
            .await?;
        while rows.try_next().await?.is_some() {}
        Ok(())
    }
}

fn judge(error: CallError) -> StatementError {
    match error.refusal() {
        Some(refusal) if error.is_about_a_row() => StatementError::BadRow(refusal.message.clone()),
        _ if error.is_among(&CANCELLED) => StatementError::Cancelled(error.into()),
        _ => StatementError::Fault(error.into()),
    }
}

#[async_trait]
impl snapshot::Read for Reading {
    fn boot(&self) -> &str {
        &self.boot
    }

    async fn rows<'a>(
        &'a mut self,
        query: &str,
        columns: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'a>, StatementError> {
        self.start(query, &sql::pass(columns, keys.iter().copied()))
            .await
    }

    /// Cuts each span of keys that fails into four, down to single keys.
    async fn failures(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<Failures, StatementError> {
        self.attempt(query, columns, &[]).await?;
        let (mut failures, mut spans) = (Failures::new(), vec![(0, keys)]);
        while let Some((start, span)) = spans.pop() {
            match self.attempt(query, columns, span).await {
                Err(StatementError::BadRow(said)) if span.len() == 1 => {
                    drop(failures.insert(start, Some(said)))
                }
                Err(StatementError::BadRow(_)) => {
                    let size = span.len().div_ceil(4);
                    spans.extend((start..).step_by(size).zip(span.chunks(size)));
                }
                other => other?,
            }
        }
        Ok(failures)
    }

    async fn end(mut self: Box<Self>) -> Result<()> {
        self.connection.run(END).await?;
        self.connection.is_in_transaction = false;
        Ok(())
    }
}

impl snapshot::Row for Cells {
    fn position(&self) -> i64 {
        self[0]
            .as_ref()
            .and_then(|text| text.parse().ok())
            .expect("each query begins with it")
    }

    fn width(&self) -> usize {
        self.len()
    }

    fn text(&self, at: usize) -> Option<&str> {
        self[at].as_deref()
    }
}
