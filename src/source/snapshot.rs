//! What is read in one transaction: documents' rows, the roots that exist, and the ids that a change leads to.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use async_trait::async_trait;
use futures::{TryStreamExt, stream::BoxStream};
use tokio::time::Instant;

use super::{
    dialect::Dialect,
    exclusion::Exclusion,
    statements::{Lookup, Query},
};
use crate::{
    api::Reason,
    document::{
        assemble::{Batch, Layout, Root},
        key::Key,
        plan::{Column, Plan},
    },
    fault::{Fault, Result},
};

#[derive(Debug)]
pub enum ReadError {
    /// The rows passed the byte budget.
    TooLarge,
    /// The server was still at work when the time was up.
    TooSlow,
    /// Some row or key may have made a statement fail. The text may quote it.
    BadRow(String),
    Fault(Fault),
}

impl From<Fault> for ReadError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// For a read that finds other columns than its plan has.
pub fn column_changed() -> Fault {
    Fault::new(
        Reason::SourceRefused,
        "A column in use was dropped, renamed or retyped. See SourceValid.",
    )
}

/// For a read that has reached another server, or another start of it, than the call before.
pub fn server_changed() -> Fault {
    Fault::new(
        Reason::SourceUnavailable,
        "The database restarted or was replaced as a read began, so it is read again.",
    )
}

/// The limit for a statement that has none of its own.
pub const STATEMENT_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub enum StatementError {
    /// Some row or key may have made it fail. The text may quote it.
    BadRow(String),
    /// The server ended it, perhaps for its time limit.
    Cancelled(Fault),
    Fault(Fault),
}

/// By the key's position from 0: the server's message, or `None` if the key is no valid input for its columns.
pub type Failures = BTreeMap<usize, Option<String>>;

pub trait Row: Send {
    /// Its first cell, as a number.
    fn position(&self) -> i64;
    fn width(&self) -> usize;
    fn text(&self, at: usize) -> Option<&str>;
}

pub type Rows<'a> = BoxStream<'a, Result<Box<dyn Row>, StatementError>>;

/// An open read-only transaction. Dropped without `end`, it closes its connection.
#[async_trait]
pub trait Read: Send {
    /// Of the server that it reads, as in `Lineage`.
    fn boot(&self) -> &str;

    /// `columns` are what the keys' parts are passed as. A key that is `None` matches nothing, and keeps its position.
    async fn rows<'a>(
        &'a mut self,
        query: &str,
        columns: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'a>, StatementError>;

    /// The keys for which the query fails. An error that it gives with no keys at all is no row's.
    async fn failures(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<Failures, StatementError>;

    async fn end(self: Box<Self>) -> Result<()>;
}

pub struct Snapshot {
    dialect: &'static dyn Dialect,
    read: Box<dyn Read>,
    deadline: Instant,
    sifts: bool,
}

fn texts(row: &dyn Row, from: usize) -> impl Iterator<Item = Option<&str>> {
    (from..row.width()).map(|column| row.text(column))
}

fn judge(error: StatementError, deadline: Instant) -> ReadError {
    match error {
        StatementError::BadRow(said) => ReadError::BadRow(said),
        StatementError::Cancelled(_) if Instant::now() >= deadline => ReadError::TooSlow,
        StatementError::Cancelled(fault) | StatementError::Fault(fault) => ReadError::Fault(fault),
    }
}

impl Snapshot {
    /// `limit` is for all that is read, and must be the transaction's limit for one statement too.
    pub fn new(dialect: &'static dyn Dialect, read: Box<dyn Read>, limit: Duration) -> Self {
        Self {
            dialect,
            read,
            deadline: Instant::now() + limit,
            sifts: false,
        }
    }

    /// With `sifts`, a key whose rows make a query fail is noted and left out. That runs each query at least twice.
    pub fn isolating_failures(self, sifts: bool) -> Self {
        Self { sifts, ..self }
    }

    pub fn boot(&self) -> &str {
        self.read.boot()
    }

    fn is_overdue(&self) -> bool {
        Instant::now() >= self.deadline
    }

    async fn rows(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
        sifts: bool,
    ) -> Result<(KeyStream<'_>, Failures), ReadError> {
        if self.is_overdue() {
            return Err(ReadError::TooSlow);
        }
        let deadline = self.deadline;
        let mut failures = Failures::new();
        if sifts && !keys.is_empty() {
            failures = self
                .read
                .failures(query, columns, keys)
                .await
                .map_err(|error| judge(error, deadline))?;
        }
        let keys: Vec<_> = keys
            .iter()
            .enumerate()
            .map(|(at, key)| (!failures.contains_key(&at)).then_some(key))
            .collect();
        let rows = self
            .read
            .rows(query, columns, &keys)
            .await
            .map_err(|error| judge(error, deadline))?;
        Ok((KeyStream { rows, deadline }, failures))
    }

    /// The one builder: the rows of the documents with these ids, one query for each entry.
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

    async fn read_batch<'a>(
        &mut self,
        layout: &'a Layout,
        queries: &[Query],
        ids: &[Key],
        budget: usize,
    ) -> Result<Batch<'a>, ReadError> {
        let (mut batch, dialect) = (Batch::new(layout), self.dialect);
        let (mut node, mut child_keys) = (0, Vec::new());
        for query in queries {
            if query.node != node {
                (node, child_keys) = (query.node, batch.take_keys(query.node));
            }
            let keys = if node == 0 { ids } else { &child_keys };
            if keys.is_empty() && !query.aggregates {
                continue;
            }
            let (mut rows, failures) = self
                .rows(&query.sql, &query.parameters, keys, self.sifts)
                .await?;
            for (position, said) in failures {
                if let Some(said) = said {
                    batch.push_failure(
                        node,
                        position,
                        &keys[position],
                        dialect.cannot_compute(&said),
                    );
                }
            }
            while let Some(row) = rows.next_row().await? {
                if query.aggregates {
                    batch.push_aggregates(node, row.position(), texts(&*row, 1));
                } else {
                    batch.push_row(node, row.position(), texts(&*row, 1));
                }
                if batch.bytes > budget {
                    return Err(ReadError::TooLarge);
                }
            }
        }
        // A row that has failed may have expired, and then needs no document.
        if layout.plan.routing.is_some()
            || (layout.plan.retention.is_some() && !batch.failed_roots.is_empty())
        {
            let found: HashSet<_> = batch.roots.iter().map(|root| &root.key).collect();
            let others: Vec<_> = ids
                .iter()
                .filter(|id| !found.contains(id))
                .cloned()
                .collect();
            batch.excluded = self
                .read_roots(&layout.plan, &dialect.existing(&layout.plan), &others)
                .await?;
        }
        if ids.len() == 1 && self.is_overdue() {
            Err(ReadError::TooSlow)
        } else {
            Ok(batch)
        }
    }

    /// The roots among `ids`, without their documents. A row whose filter fails counts as there.
    pub async fn present(mut self, plan: &Plan, ids: &[Key]) -> Result<Vec<Root>, ReadError> {
        let roots = self
            .read_roots(plan, &self.dialect.present(plan), ids)
            .await;
        self.end_with(roots).await
    }

    async fn read_roots(
        &mut self,
        plan: &Plan,
        query: &str,
        ids: &[Key],
    ) -> Result<Vec<Root>, ReadError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (mut rows, failures) = self.rows(query, &plan.id, ids, self.sifts).await?;
        let failed = failures.iter().filter(|(_, said)| said.is_some());
        let mut roots: Vec<_> = failed
            .map(|(&at, _)| Root::unreadable(ids[at].clone()))
            .collect();
        while let Some(row) = rows.next_row().await? {
            roots.extend(Root::read(plan, &mut texts(&*row, 1)));
        }
        Ok(roots)
    }

    /// The links of events' values, and whether the join's expression failed on some. Those lead nowhere.
    pub async fn links(
        &mut self,
        lookup: &Lookup,
        values: Vec<Key>,
    ) -> Result<(Vec<Key>, bool), ReadError> {
        let Some(evaluation) = &lookup.evaluation else {
            return Ok((values, false));
        };
        // An old row is not in the table, so it can fail even where an index vouches for those that are.
        let (rows, failures) = self
            .rows(evaluation, &lookup.inputs, &values, !lookup.is_for_routes)
            .await?;
        Ok((rows.all().await?, !failures.is_empty()))
    }

    /// Streams the ids that a lookup's statement gives for these values.
    pub async fn look_up(
        &mut self,
        query: &str,
        columns: &[Column],
        values: &[Key],
    ) -> Result<KeyStream<'_>, ReadError> {
        Ok(self.rows(query, columns, values, self.sifts).await?.0)
    }

    /// What keeps a row from having a document, if anything does.
    pub async fn exclusion(
        &mut self,
        plan: &Plan,
        key: &Key,
    ) -> Result<Option<Exclusion>, ReadError> {
        for (exclusion, query) in self.dialect.exclusions(plan) {
            if self
                .look_up(&query, &plan.id, std::slice::from_ref(key))
                .await?
                .all()
                .await?
                .is_empty()
            {
                return Ok(Some(exclusion));
            }
        }
        Ok(None)
    }

    pub async fn end(self) -> Result<()> {
        self.read.end().await
    }

    /// Past the budget, the rest of the result is not worth receiving: closing the connection ends the query.
    async fn end_with<T>(self, result: Result<T, ReadError>) -> Result<T, ReadError> {
        if matches!(
            result,
            Ok(_) | Err(ReadError::BadRow(_) | ReadError::TooSlow)
        ) {
            self.end().await?;
        }
        result
    }
}

/// A statement's rows, as they come.
pub struct KeyStream<'a> {
    rows: Rows<'a>,
    deadline: Instant,
}

impl KeyStream<'_> {
    async fn next_row(&mut self) -> Result<Option<Box<dyn Row>>, ReadError> {
        self.rows
            .try_next()
            .await
            .map_err(|error| judge(error, self.deadline))
    }

    /// The next row that has no null, as a key.
    pub async fn next(&mut self) -> Result<Option<Key>, ReadError> {
        while let Some(row) = self.next_row().await? {
            if let Some(id) = Key::new(texts(&*row, 0)) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub async fn all(mut self) -> Result<Vec<Key>, ReadError> {
        let mut all = Vec::new();
        while let Some(id) = self.next().await? {
            all.push(id);
        }
        Ok(all)
    }
}
