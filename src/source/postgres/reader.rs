//! Reads rows as of a ticket, on the replica if there is one.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use deadpool_postgres::Object;
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;
use tokio_postgres::Row;

use super::{
    database::{Database, Read, is_about_a_row, parameters},
    queries::{self, Query},
    sql,
    ticket::{self, PATIENCE, Ticket},
};
use crate::{
    api::Reason,
    document::{
        assemble::{Batch, Layout, Root},
        key::Key,
        plan::{Column, Plan},
    },
    fault::{Fault, Result},
    protocol::source_id::SourceId,
};

/// With a fallback, how long to wait for the replica, and then how long to leave it alone.
const FALLBACK_AFTER: Duration = Duration::from_secs(2);
const FALLBACK_FOR: Duration = Duration::from_secs(10);

pub struct Reader {
    pub primary: Database,
    replica: Option<Database>,
    fallback: bool,
    fell_back: Mutex<Option<Instant>>,
    source: SourceId,
}

#[derive(Debug)]
pub enum ReadError {
    /// The rows passed the byte budget.
    TooLarge,
    /// Some row or key makes a statement fail. The text may quote it.
    BadRow(String),
    Fault(Fault),
}

impl From<tokio_postgres::Error> for ReadError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error().filter(|_| is_about_a_row(&error)) {
            Some(refusal) => Self::BadRow(refusal.message().into()),
            None => Self::Fault(error.into()),
        }
    }
}

impl From<Fault> for ReadError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Reader {
    pub fn new(primary: Database, replica: Option<Database>, fallback: bool, source: SourceId) -> Self {
        Self { primary, replica, fallback, fell_back: Mutex::default(), source }
    }

    pub async fn ticket(&self, transactions: &[u32]) -> Result<Ticket> {
        let ticket = ticket::take(&self.primary, transactions).await?;
        if !ticket.source.is(&self.source) {
            return Err(Fault::new(
                Reason::SourceReplaced,
                "The database is another one, so a new revision must be built.",
            ));
        }
        Ok(ticket)
    }

    /// A view of the plan's tables that includes all that `ticket` has seen.
    pub async fn snapshot(&self, plan: &Plan, ticket: &Ticket) -> Result<Snapshot> {
        let tables = plan.tables.iter().map(|table| &table.name);
        let read = Read::begin(self.client_as_of(ticket).await?, &plan.search_path, tables).await?;
        if !has_planned_columns(&read, plan).await? {
            read.end().await?;
            return Err(Fault::new(
                Reason::SourceRefused,
                "A column in use was dropped, renamed or retyped. See SourceValid.",
            ));
        }
        Ok(Snapshot(read))
    }

    async fn client_as_of(&self, ticket: &Ticket) -> Result<Object> {
        let resting = self.fell_back.lock().is_some_and(|since| since.elapsed() < FALLBACK_FOR);
        let Some(replica) = self.replica.as_ref().filter(|_| !resting) else { return self.primary.client().await };
        match replayed(replica, ticket, if self.fallback { FALLBACK_AFTER } else { PATIENCE }).await {
            Err(fault) if self.fallback => {
                tracing::warn!(reason = fault.reason.as_str(), "reading the primary in place of the replica");
                *self.fell_back.lock() = Some(Instant::now());
                self.primary.client().await
            }
            result => result,
        }
    }
}

/// The wait is on the reading connection and before BEGIN, since a transaction's snapshot precedes its first result.
async fn replayed(replica: &Database, ticket: &Ticket, patience: Duration) -> Result<Object> {
    let fault = |reason, what: &str| {
        Fault::new(reason, format!("{what} To read the primary meanwhile, set source.postgres.replicaFallback."))
    };
    let away = |cause: Fault| fault(Reason::ReplicaUnavailable, &format!("The replica: {cause}"));
    let query = "select pg_is_in_recovery() and (select system_identifier::text from pg_control_system()) = $2
            and (select oid from pg_database where datname = current_database()) = $4,
        coalesce(pg_last_wal_replay_lsn() >= $1::text::pg_lsn, false) and $3 = greatest(
            (select timeline_id from pg_control_checkpoint()),
            (select min_recovery_end_timeline from pg_control_recovery()),
            (select received_tli from pg_stat_wal_receiver))";
    let client = replica.client().await.map_err(away)?;
    let statement = client.prepare_cached(query).await.map_err(|error| away(error.into()))?;
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        let SourceId { system_id, database } = &ticket.source;
        let row = client.query_one(&statement, &[&ticket.lsn, system_id, &(ticket.timeline as i32), database]).await;
        match row.map(|row| (row.get(0), row.get(1))).map_err(|error| away(error.into()))? {
            (true, true) => return Ok(client),
            (false, _) => {
                // The next connection may reach a real standby.
                drop(Object::take(client));
                return Err(fault(
                    Reason::ReplicaUnavailable,
                    "replicaUri does not lead to the same database on a standby of this primary. Correct or remove it.",
                ));
            }
            _ if start.elapsed() > patience => {
                return Err(fault(
                    Reason::ReplicaBehind,
                    "The replica has not replayed the latest changes. Check its replication.",
                ));
            }
            _ => tokio::time::sleep(pause).await,
        }
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// A retyped column would not fail the queries, which cast to text; it would make wrong documents.
async fn has_planned_columns(read: &Read, plan: &Plan) -> Result<bool> {
    let mut arrays = [Vec::new(), Vec::new(), Vec::new()];
    for table in &plan.tables {
        for column in table.columns.values() {
            let values = [table.name.sql(), column.name.clone(), column.declared.clone()];
            arrays.iter_mut().zip(values).for_each(|(array, value)| array.push(value));
        }
    }
    let query = "select coalesce(bool_and(planned.type is not distinct from (
            select (select nspname from pg_namespace where oid = typnamespace) || '.' || typname from pg_type where oid = (
                select atttypid from pg_attribute where attrelid = to_regclass(planned.relation) and attname = planned.name::name))), true)
        from unnest($1::text[], $2::text[], $3::text[]) planned (relation, name, type)";
    Ok(read.query_one(&read.prepare_cached(query).await?, &parameters(&arrays)).await?.get(0))
}

pub struct Snapshot(Read);

fn texts(row: &Row, from: usize) -> impl Iterator<Item = Option<&str>> {
    (from..row.len()).map(|column| row.get(column))
}

async fn rows(read: &Read, query: &str, keys: &[Key], width: usize) -> Result<tokio_postgres::RowStream, ReadError> {
    let statement = read.prepare_cached(query).await?;
    Ok(read.query_raw(&statement, Key::transpose(keys, width)).await?)
}

/// The one builder: the rows of the documents with these ids, one query for each entry.
pub async fn read_batch<'a>(
    read: &Read,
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
        let mut rows = pin!(rows(read, &query.sql, keys, layout.plan.key_columns(node).len()).await?);
        while let Some(row) = rows.try_next().await? {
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
    Ok(batch)
}

impl Snapshot {
    pub async fn batch<'a>(
        self,
        layout: &'a Layout,
        queries: &[Query],
        ids: &[Key],
        budget: usize,
    ) -> Result<Batch<'a>, ReadError> {
        let batch = read_batch(&self.0, layout, queries, ids, budget).await;
        self.end_with(batch).await
    }

    /// The roots among `ids`, without their documents.
    pub async fn present(self, plan: &Plan, ids: &[Key]) -> Result<Vec<Root>, ReadError> {
        let roots = async {
            let rows = rows(&self.0, &queries::present(plan), ids, plan.id.len()).await?;
            Ok(rows.try_filter_map(async |row| Ok(Root::read(plan, &mut texts(&row, 1)))).try_collect().await?)
        };
        let roots = roots.await;
        self.end_with(roots).await
    }

    /// Streams the ids that a route's statement gives for these values.
    pub async fn look_up(
        &self,
        query: &str,
        width: usize,
        values: &[Key],
    ) -> Result<impl Stream<Item = Result<Key, ReadError>> + use<>, ReadError> {
        let rows = rows(&self.0, query, values, width).await?;
        Ok(rows.try_filter_map(async |row| Ok(Key::new(texts(&row, 0)))).map_err(ReadError::from))
    }

    pub async fn end(self) -> Result<()> {
        self.0.end().await
    }

    /// Past the budget, the rest of the result is not worth receiving: closing the connection ends the query.
    async fn end_with<T>(self, result: Result<T, ReadError>) -> Result<T, ReadError> {
        if matches!(result, Ok(_) | Err(ReadError::BadRow(_))) {
            self.end().await?;
        }
        result
    }
}

impl Database {
    /// Whether the text is valid input for these columns. An index may hold any id.
    pub async fn can_hold(&self, columns: &[Column], key: &Key) -> Result<bool> {
        let (client, arrays) = (self.client().await?, Key::transpose([key], columns.len()));
        match client.execute(&format!("select * from {}", sql::unnest(columns)), &parameters(&arrays)).await {
            Err(error) if is_about_a_row(&error) => Ok(false),
            result => Ok(result.map(|_| true)?),
        }
    }
}
