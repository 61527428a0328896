//! What is read in one transaction: the rows of documents, the roots that exist, and the ids that a
//! change leads to.
//!
//! A backend provides the transaction, as a [`Read`]. What is done with it is the same for every
//! database.

mod errors;
mod key_stream;
mod read;

use std::{borrow::Cow, collections::HashSet, slice, time::Duration};

use tokio::time::Instant;

use self::read::cells_after_position;
pub use self::{
    errors::{ReadError, StatementError, column_changed, server_changed},
    key_stream::KeyStream,
    read::{FailingKeys, Read, Row, Rows, STATEMENT_LIMIT},
};
use super::{
    dialect::Dialect,
    exclusion::Exclusion,
    statements::{Lookup, Query},
};
use crate::{
    document::{
        assemble::{self, Batch, Layout, Root},
        key::Key,
        plan::{Column, Plan},
    },
    fault::Result,
};

/// One consistent view of the database, which may be read until a deadline.
pub struct Snapshot {
    dialect: &'static dyn Dialect,
    read: Box<dyn Read>,
    deadline: Instant,
    on_bad_row: OnBadRow,
}

/// What to do when the rows of some key make a query fail.
#[derive(Clone, Copy, PartialEq)]
enum OnBadRow {
    /// Fail the whole read.
    Fail,
    /// Find the failing keys first, and run the query without them.
    Isolate,
}

/// What a query gives.
struct QueryResult<'a> {
    rows: KeyStream<'a>,
    /// The keys that were left out because the query fails for them.
    failures: FailingKeys,
}

impl Snapshot {
    /// Wraps an open transaction. `limit` is the time for all that is read. The transaction must
    /// have the same limit for each single statement.
    pub fn new(dialect: &'static dyn Dialect, read: Box<dyn Read>, limit: Duration) -> Self {
        Self {
            dialect,
            read,
            deadline: Instant::now() + limit,
            on_bad_row: OnBadRow::Fail,
        }
    }

    /// Sets whether a key whose rows make a query fail is noted and left out, so that the other
    /// keys can still be read. Isolating failures runs each query at least twice.
    pub fn isolating_failures(mut self, isolates_failures: bool) -> Self {
        self.on_bad_row = if isolates_failures {
            OnBadRow::Isolate
        } else {
            OnBadRow::Fail
        };
        self
    }

    /// Returns the boot of the server that is being read, as `Lineage` has it.
    pub fn boot(&self) -> &str {
        self.read.boot()
    }

    /// See [`Read::align_clock`].
    pub async fn align_clock(&mut self, ticket_micros: i64) -> Result<i64> {
        self.read.align_clock(ticket_micros).await
    }

    /// Reads the rows of the documents with these ids, and ends the snapshot. Fails once the rows
    /// take more than `budget` bytes.
    ///
    /// Every document is built from this one function's result, whatever it is built for.
    pub async fn batch<'a>(
        mut self,
        layout: &'a Layout,
        queries: &[Query],
        ids: &[Key],
        budget: usize,
    ) -> Result<Batch<'a>, ReadError> {
        let batch = self.read_batch(layout, queries, ids, budget).await;
        self.end_with(batch).await
    }

    /// Returns the roots among `ids` without reading their documents, and ends the snapshot. A row
    /// on which the filter fails with an error counts as present.
    pub async fn present(mut self, plan: &Plan, ids: &[Key]) -> Result<Vec<Root>, ReadError> {
        let query = self.dialect.present(plan);
        let roots = self.read_roots(plan, &query, ids).await;
        self.end_with(roots).await
    }

    /// Turns the values from events into a lookup's links. Also returns true if the join's
    /// expression failed on some values, which then give no link.
    pub async fn links(
        &mut self,
        lookup: &Lookup,
        values: Vec<Key>,
    ) -> Result<(Vec<Key>, bool), ReadError> {
        let Some(evaluation) = &lookup.evaluation else {
            return Ok((values, false));
        };

        // An index on the expression vouches only for the rows that are in the table. An old row is
        // not among them, so the expression can always fail on it.
        let on_bad_row = if lookup.is_for_routes {
            OnBadRow::Fail
        } else {
            OnBadRow::Isolate
        };
        let QueryResult { rows, failures } = self
            .run(evaluation, &lookup.inputs, &values, on_bad_row)
            .await?;

        let links = rows.all().await?;
        let has_failures = !failures.is_empty();
        Ok((links, has_failures))
    }

    /// Streams the ids that a lookup's statement gives for these values.
    pub async fn look_up(
        &mut self,
        query: &str,
        columns: &[Column],
        values: &[Key],
    ) -> Result<KeyStream<'_>, ReadError> {
        let result = self.run(query, columns, values, self.on_bad_row).await?;
        Ok(result.rows)
    }

    /// Returns what keeps the root's row with this key from having a document, if anything does.
    pub async fn exclusion(
        &mut self,
        plan: &Plan,
        key: &Key,
    ) -> Result<Option<Exclusion>, ReadError> {
        for (exclusion, query) in self.dialect.exclusions(plan) {
            let rows = self.look_up(&query, &plan.id, slice::from_ref(key)).await?;
            if rows.all().await?.is_empty() {
                return Ok(Some(exclusion));
            }
        }
        Ok(None)
    }

    /// Ends the transaction, so that its connection can be used again.
    pub async fn end(self) -> Result<()> {
        self.read.end().await
    }

    /// Ends the snapshot in the way that suits the result of a read, and passes the result on.
    async fn end_with<T>(self, result: Result<T, ReadError>) -> Result<T, ReadError> {
        match &result {
            Ok(_) | Err(ReadError::BadRow(_) | ReadError::TooSlow) => self.end().await?,
            // Dropping the snapshot closes its connection, which ends the query. Past the budget,
            // the rest of the rows are not worth receiving.
            Err(ReadError::TooLarge | ReadError::Fault(_)) => {}
        }
        result
    }

    /// Runs the queries from the root down. The rows of each parent give the keys of its children.
    async fn read_batch<'a>(
        &mut self,
        layout: &'a Layout,
        queries: &[Query],
        ids: &[Key],
        budget: usize,
    ) -> Result<Batch<'a>, ReadError> {
        let mut batch = Batch::new(layout);
        let all_ids = ids;
        let ids = &*real_ids(all_ids);
        if ids.len() < all_ids.len() {
            self.look_for_row_without_id(&layout.plan, &mut batch)
                .await?;
        }

        // A node can have two queries in a row, for its rows and its aggregates, which share keys.
        let mut node = 0;
        let mut child_keys = Vec::new();
        for query in queries {
            if query.node != node {
                node = query.node;
                child_keys = batch.take_keys(node);
            }
            let keys = if node == 0 { ids } else { &child_keys };

            // Aggregates are read even for no keys, since they have a value for no rows.
            if !keys.is_empty() || query.aggregates {
                self.read_into(&mut batch, query, keys, budget).await?;
            }
        }

        let plan = &layout.plan;
        if needs_excluded_roots(plan, &batch) {
            let missing_ids = ids_without_root(ids, &batch);
            let query = self.dialect.existing(plan);
            batch.excluded = self.read_roots(plan, &query, &missing_ids).await?;
        }

        if all_ids.len() == 1 && self.is_overdue() {
            return Err(ReadError::TooSlow);
        }
        Ok(batch)
    }

    /// Notes a failure in the batch if any row of the root has a null in its id.
    async fn look_for_row_without_id(
        &mut self,
        plan: &Plan,
        batch: &mut Batch<'_>,
    ) -> Result<(), ReadError> {
        let query = self.dialect.row_without_id(plan);
        let rows = self.look_up(&query, &[], &[]).await?;
        if !rows.all().await?.is_empty() {
            batch.push_failure(0, 0, &Key::of_rows_without_id(), assemble::lacks_id(plan));
        }
        Ok(())
    }

    /// Runs one node's query, and adds its rows and its failures to the batch.
    async fn read_into(
        &mut self,
        batch: &mut Batch<'_>,
        query: &Query,
        keys: &[Key],
        budget: usize,
    ) -> Result<(), ReadError> {
        let dialect = self.dialect;
        let QueryResult { mut rows, failures } = self
            .run(&query.sql, &query.parameters, keys, self.on_bad_row)
            .await?;

        for (position, message) in failures {
            // A failure with no message is a key that no row can have, so nothing is missing.
            if let Some(message) = message {
                let reason = dialect.cannot_compute(&message);
                batch.push_failure(query.node, position, &keys[position], reason);
            }
        }

        while let Some(row) = rows.next_row().await? {
            let cells = cells_after_position(&*row);
            if query.aggregates {
                batch.push_aggregates(query.node, row.position(), cells);
            } else {
                batch.push_row(query.node, row.position(), cells);
            }
            if batch.bytes > budget {
                return Err(ReadError::TooLarge);
            }
        }
        Ok(())
    }

    /// Runs a query for the root's own cells. An id on whose row the query fails gives a root that
    /// is marked as unreadable.
    async fn read_roots(
        &mut self,
        plan: &Plan,
        query: &str,
        ids: &[Key],
    ) -> Result<Vec<Root>, ReadError> {
        let ids = &*real_ids(ids);
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let QueryResult { mut rows, failures } =
            self.run(query, &plan.id, ids, self.on_bad_row).await?;

        let mut roots = Vec::new();
        for (position, message) in failures {
            if message.is_some() {
                roots.push(Root::unreadable(ids[position].clone()));
            }
        }
        while let Some(row) = rows.next_row().await? {
            if let Some(root) = Root::read(plan, &mut cells_after_position(&*row)) {
                roots.push(root);
            }
        }
        Ok(roots)
    }

    /// Starts a query with these keys, unless the deadline has passed.
    async fn run(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
        on_bad_row: OnBadRow,
    ) -> Result<QueryResult<'_>, ReadError> {
        if self.is_overdue() {
            return Err(ReadError::TooSlow);
        }
        let deadline = self.deadline;

        let mut failures = FailingKeys::new();
        if on_bad_row == OnBadRow::Isolate && !keys.is_empty() {
            let found = self.read.failures(query, columns, keys).await;
            failures = found.map_err(|error| error.into_read_error(deadline))?;
        }

        let mut passed_keys: Vec<Option<&Key>> = keys.iter().map(Some).collect();
        for &position in failures.keys() {
            passed_keys[position] = None;
        }

        let started = self.read.rows(query, columns, &passed_keys).await;
        let rows = started.map_err(|error| error.into_read_error(deadline))?;
        Ok(QueryResult {
            rows: KeyStream::new(rows, deadline),
            failures,
        })
    }

    fn is_overdue(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

/// Leaves out the key that stands for the rows without an id, which no query can be given.
fn real_ids(ids: &[Key]) -> Cow<'_, [Key]> {
    if !ids.iter().any(Key::is_of_rows_without_id) {
        return Cow::Borrowed(ids);
    }
    let real = ids.iter().filter(|id| !id.is_of_rows_without_id());
    Cow::Owned(real.cloned().collect())
}

/// Returns true if the batch must also know the root's rows that exist but gave no document.
fn needs_excluded_roots(plan: &Plan, batch: &Batch) -> bool {
    // Such a row still tells the route under which its document is to be deleted.
    let needs_routes = plan.routing.is_some();
    // A row that has failed may have expired, and then needs no document.
    let needs_expiries = plan.retention.is_some() && !batch.failed_roots.is_empty();

    needs_routes || needs_expiries
}

fn ids_without_root(ids: &[Key], batch: &Batch) -> Vec<Key> {
    let found: HashSet<&Key> = batch.roots.iter().map(|root| &root.key).collect();
    ids.iter()
        .filter(|id| !found.contains(id))
        .cloned()
        .collect()
}
