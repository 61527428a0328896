//! What is read in one transaction: documents' rows, the roots that exist, and the ids that a change leads to.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use tokio_postgres::{Row, error::SqlState};

use super::{
    connection::{CallError, Rows},
    database::Read,
    failing_joins::Guards,
    lookup::Lookup,
    queries::{self, Query},
    sift::{self, Failures},
};
use crate::{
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

pub struct Snapshot {
    read: Read,
    deadline: Instant,
    sifts: bool,
    guards: Guards,
}

fn texts(row: &Row, from: usize) -> impl Iterator<Item = Option<&str>> {
    (from..row.len()).map(|column| row.get(column))
}

impl Snapshot {
    /// `limit` is for all that is read, and must be the transaction's limit for one statement too.
    pub fn new(read: Read, limit: Duration, guards: Guards) -> Self {
        Self { read, deadline: Instant::now() + limit, sifts: false, guards }
    }

    /// With `sifts`, a key whose rows make a query fail is noted and left out. That runs each query at least twice.
    pub fn sifting(self, sifts: bool) -> Self {
        Self { sifts, ..self }
    }

    fn is_overdue(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn judge(&self, error: CallError) -> ReadError {
        match error.refusal() {
            Some(refusal) if !error.is_in(&sift::NOT_A_ROWS) => ReadError::BadRow(refusal.message().into()),
            _ => self.judge_server(error),
        }
    }

    fn judge_server(&self, error: CallError) -> ReadError {
        let is_timeout = error.is(&SqlState::QUERY_CANCELED) && self.is_overdue();
        if is_timeout { ReadError::TooSlow } else { ReadError::Fault(error.into()) }
    }

    async fn rows(&self, query: &str, columns: &[Column], keys: &[Key]) -> Result<(Rows<'_>, Failures), ReadError> {
        self.rows_sifted(query, columns, keys, self.sifts).await
    }

    /// A key that fails becomes null, which matches nothing and leaves the others their positions.
    async fn rows_sifted(
        &self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
        sifts: bool,
    ) -> Result<(Rows<'_>, Failures), ReadError> {
        let query = &self.guards.apply(query);
        if self.is_overdue() {
            return Err(ReadError::TooSlow);
        }
        let mut failures = Failures::new();
        if sifts && !keys.is_empty() {
            let found = sift::failures(&self.read, query, columns, keys).await;
            failures = found.map_err(|error| self.judge_server(error))?;
        }
        let mut arrays = Vec::new();
        for parts in Key::transpose(keys, columns.len()) {
            let parts = parts.into_iter().enumerate();
            arrays.push(parts.map(|(at, part)| (!failures.contains_key(&at)).then_some(part)).collect());
        }
        let rows = self.read.stream(query, arrays).await.map_err(|error| self.judge(error))?;
        Ok((rows, failures))
    }

    /// The one builder: the rows of the documents with these ids, one query for each entry.
    pub async fn batch<'a>(
        self,
        layout: &'a Layout,
        queries: &[Query],
        ids: &[Key],
        budget: usize,
    ) -> Result<Batch<'a>, ReadError> {
        let batch = self.read_batch(layout, queries, ids, budget).await;
        self.end_with(batch).await
    }

    async fn read_batch<'a>(
        &self,
        layout: &'a Layout,
        queries: &[Query],
        ids: &[Key],
        budget: usize,
    ) -> Result<Batch<'a>, ReadError> {
        let mut batch = Batch::new(layout);
        let (mut node, mut child_keys) = (0, Vec::new());
        for query in queries {
            if query.node != node {
                (node, child_keys) = (query.node, batch.take_keys(query.node));
            }
            let keys = if node == 0 { ids } else { &child_keys };
            if keys.is_empty() && !query.aggregates {
                continue;
            }
            let (mut rows, failures) = self.rows(&query.sql, &query.parameters, keys).await?;
            for (position, said) in failures {
                if let Some(said) = said {
                    batch.push_failure(node, position, &keys[position], cannot_compute(&said));
                }
            }
            while let Some(row) = rows.next().await.map_err(|error| self.judge(error))? {
                if query.aggregates {
                    batch.push_aggregates(node, row.get(0), texts(&row, 1));
                } else {
                    batch.push_row(node, row.get(0), texts(&row, 1));
                }
                if batch.bytes > budget {
                    return Err(ReadError::TooLarge);
                }
            }
        }
        // A row that has failed may have expired, and then needs no document.
        if layout.plan.routing.is_some() || (layout.plan.retention.is_some() && !batch.failed_roots.is_empty()) {
            let found: HashSet<_> = batch.roots.iter().map(|root| &root.key).collect();
            let others: Vec<_> = ids.iter().filter(|id| !found.contains(id)).cloned().collect();
            batch.excluded = self.read_roots(&layout.plan, &queries::existing(&layout.plan), &others).await?;
        }
        if ids.len() == 1 && self.is_overdue() { Err(ReadError::TooSlow) } else { Ok(batch) }
    }

    /// The roots among `ids`, without their documents. A row whose filter fails counts as there.
    pub async fn present(self, plan: &Plan, ids: &[Key]) -> Result<Vec<Root>, ReadError> {
        let roots = self.read_roots(plan, &queries::present(plan), ids).await;
        self.end_with(roots).await
    }

    async fn read_roots(&self, plan: &Plan, query: &str, ids: &[Key]) -> Result<Vec<Root>, ReadError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (mut rows, failures) = self.rows(query, &plan.id, ids).await?;
        let failed = failures.iter().filter(|(_, said)| said.is_some());
        let mut roots: Vec<_> = failed.map(|(&at, _)| Root::unread(ids[at].clone())).collect();
        while let Some(row) = rows.next().await.map_err(|error| self.judge(error))? {
            roots.extend(Root::read(plan, &mut texts(&row, 1)));
        }
        Ok(roots)
    }

    /// The links of events' values, and whether the join's expression failed on some. Those lead nowhere.
    pub async fn links(&self, lookup: &Lookup, values: Vec<Key>) -> Result<(Vec<Key>, bool), ReadError> {
        let Some(evaluation) = &lookup.evaluation else { return Ok((values, false)) };
        // An old row is not in the table, so it can fail even where an index vouches for those that are.
        let (rows, failures) = self.rows_sifted(evaluation, &lookup.inputs(), &values, !lookup.is_for_routes).await?;
        Ok((Ids { snapshot: self, rows }.all().await?, !failures.is_empty()))
    }

    /// Streams the ids that a lookup's statement gives for these values.
    pub async fn look_up(&self, query: &str, columns: &[Column], values: &[Key]) -> Result<Ids<'_>, ReadError> {
        let (rows, _) = self.rows(query, columns, values).await?;
        Ok(Ids { snapshot: self, rows })
    }

    pub async fn end(self) -> Result<()> {
        self.read.end().await
    }

    /// Past the budget, the rest of the result is not worth receiving: closing the connection ends the query.
    async fn end_with<T>(self, result: Result<T, ReadError>) -> Result<T, ReadError> {
        if matches!(result, Ok(_) | Err(ReadError::BadRow(_) | ReadError::TooSlow)) {
            self.end().await?;
        }
        result
    }
}

pub fn cannot_compute(said: &str) -> String {
    format!("PostgreSQL cannot compute it: {said}")
}

pub struct Ids<'a> {
    snapshot: &'a Snapshot,
    rows: Rows<'a>,
}

impl Ids<'_> {
    pub async fn next(&mut self) -> Result<Option<Key>, ReadError> {
        while let Some(row) = self.rows.next().await.map_err(|error| self.snapshot.judge(error))? {
            if let Some(id) = Key::new(texts(&row, 0)) {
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
