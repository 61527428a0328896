//! A repeatable-read transaction that reads a plan's tables.

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};

use crate::{
    document::{
        key::Key,
        plan::{Column, Plan, TableUse},
    },
    fault::Result,
    source::{
        mysql::{
            catalog::views,
            connection::{
                calls::{ANSWER_TIMEOUT, Connection},
                error::{CANCELLED, CallError},
                result_set::{Cells, ResultSet},
            },
            passing,
            sql::{self, identifier, list},
            types,
        },
        snapshot::{self, FailingKeys, Rows, StatementError},
    },
};

/// Begins the transaction, and has the server end it if it idles. Otherwise a migration could wait
/// for our locks, with all of the application's statements queued behind that migration.
const BEGIN: &str = "set wait_timeout = 15; set transaction isolation level repeatable read; \
                     start transaction read only";
/// Ends the transaction, and puts the session back as the pool made it.
const END: &str = "rollback; set wait_timeout = 3600, max_execution_time = 60000, timestamp = default, \
    @indexpipe_keys = null";

/// Into how many parts a span of keys is cut when a query fails on it.
const PARTS_OF_A_FAILING_SPAN: usize = 4;

pub struct ReadTransaction {
    connection: Connection,
    boot: String,
}

impl ReadTransaction {
    /// Begins a transaction in which each statement may run for `limit`. Fails if a column no
    /// longer has its planned type.
    ///
    /// It first selects no rows from each table. That takes the table's metadata lock but not yet
    /// the snapshot, so no migration can come between the check of the types and the reads.
    pub async fn begin(mut connection: Connection, plan: &Plan, limit: Duration) -> Result<Self> {
        let tables: Vec<_> = plan.read_tables().collect();
        let mut statements = format!(
            "select @indexpipe_boot; set max_execution_time = {}; {BEGIN}",
            limit.as_millis()
        );
        for view in plan.views.iter().filter(|view| view.is_named) {
            statements += &format!("; select 1 from {} limit 0", sql::table(&view.name));
        }
        for table in &tables {
            statements += "; ";
            statements += &select_no_rows(table);
        }

        connection.timeout = ANSWER_TIMEOUT;
        connection.is_in_transaction = true;
        let mut results = connection.run(&statements).await?;
        let boot = results.remove(0).text();

        // A retyped column would not fail the queries. It would make wrong documents.
        // The tables' results are the last ones.
        for (table, result) in tables.iter().rev().zip(results.iter().rev()) {
            if !has_planned_types(table, result) {
                return Err(snapshot::column_changed());
            }
        }

        if !views::are_as_planned(&mut connection, plan).await? {
            return Err(snapshot::column_changed());
        }

        connection.timeout = limit + ANSWER_TIMEOUT;
        Ok(Self { connection, boot })
    }

    /// Runs the statement that passes the keys, and then starts the query that reads them.
    async fn start_query(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'_>, StatementError> {
        let pass_keys = passing::pass_keys(columns, keys.iter().copied());
        self.connection.run(&pass_keys).await.map_err(classify)?;

        let query = passing::fill_key_lists(query, columns, keys);
        let stream = self.connection.stream(query).await;
        let rows = stream
            .map_err(classify)?
            .map_ok(|cells| Box::new(cells) as Box<dyn snapshot::Row>)
            .map_err(classify);
        Ok(rows.boxed())
    }

    /// Runs a query to its end, to see whether it fails. In MySQL, a statement that fails leaves
    /// the transaction as it was.
    async fn try_query(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<(), StatementError> {
        let keys: Vec<Option<&Key>> = keys.iter().map(Some).collect();
        let mut rows = self.start_query(query, columns, &keys).await?;
        while rows.try_next().await?.is_some() {}
        Ok(())
    }
}

#[async_trait]
impl snapshot::Read for ReadTransaction {
    fn boot(&self) -> &str {
        &self.boot
    }

    /// Without this, each statement of the transaction would see a time of its own.
    async fn align_clock(&mut self, ticket_micros: i64) -> Result<i64> {
        let seconds = ticket_micros / 1_000_000;
        let micros = ticket_micros % 1_000_000;
        self.connection
            .run(&format!("set timestamp = {seconds}.{micros:06}"))
            .await?;
        Ok(ticket_micros)
    }

    async fn rows<'a>(
        &'a mut self,
        query: &str,
        columns: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'a>, StatementError> {
        self.start_query(query, columns, keys).await
    }

    /// Finds the keys on which a query fails, by cutting up each span of keys that fails until only
    /// single keys are left.
    async fn failures(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<FailingKeys, StatementError> {
        // If the query fails with no keys at all, no key is to blame.
        self.try_query(query, columns, &[]).await?;

        let mut failures = FailingKeys::new();
        // Each span comes with the position of its first key.
        let mut spans = vec![(0, keys)];
        while let Some((start, span)) = spans.pop() {
            let message = match self.try_query(query, columns, span).await {
                Ok(()) => continue,
                Err(StatementError::BadRow(message)) => message,
                Err(error) => return Err(error),
            };

            if span.len() == 1 {
                failures.insert(start, Some(message));
                continue;
            }
            let part_size = span.len().div_ceil(PARTS_OF_A_FAILING_SPAN);
            for (index, part) in span.chunks(part_size).enumerate() {
                spans.push((start + index * part_size, part));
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

    fn text(&self, index: usize) -> Option<&str> {
        self[index].as_deref()
    }
}

/// Returns a query for no rows, whose result tells the types of the columns in use.
fn select_no_rows(table: &TableUse) -> String {
    let names = table.columns.keys().map(|name| identifier(name));
    // The constant keeps the list from being empty.
    let cells = list(names.chain(["1".into()]));
    format!("select {cells} from {} limit 0", sql::table(&table.name))
}

/// Returns true if each column in the result of `select_no_rows` can still be read as planned.
fn has_planned_types(table: &TableUse, result: &ResultSet) -> bool {
    let mut pairs = result.columns.iter().zip(table.columns.values());
    pairs.all(|(found, planned)| {
        let found_type = types::of_result(found, types::DEFAULT_COLLATION);
        types::can_be_read_as(&found_type, &planned.ty)
    })
}

fn classify(error: CallError) -> StatementError {
    match error.server_error() {
        Some(refusal) if error.is_about_a_row() => StatementError::BadRow(refusal.message.clone()),
        _ if error.has_code_in(&CANCELLED) => StatementError::Cancelled(error.into()),
        _ => StatementError::Fault(error.into()),
    }
}
