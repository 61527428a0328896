//! Connections whose settings are pinned, and read transactions that cannot get in a migration's way.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use deadpool_postgres::{Hook, HookError, Manager, Pool, PoolError, Runtime};
use serde::de::DeserializeOwned;
use tokio_postgres::{error::SqlState, types::ToSql};

use super::{
    client::{Connection, Parameters, unavailable},
    uri::Uri,
};
use crate::{
    api::Reason,
    document::plan::TableName,
    fault::{Fault, Result},
    source::{backend::refused_check, postgres::sql, snapshot::STATEMENT_LIMIT},
};

/// The first group decides how values look. The timeouts bound what a stalled indexer can hold.
const SESSION: &str = "set timezone = 'UTC'; set datestyle = 'ISO, MDY'; set intervalstyle = 'postgres'; \
    set extra_float_digits = 1; set bytea_output = 'hex'; set lc_monetary = 'C'; set lc_numeric = 'C'; \
    set lc_time = 'C'; set standard_conforming_strings = on; \
    set statement_timeout = '60s'; set lock_timeout = '100ms'; set idle_in_transaction_session_timeout = '15s'; \
    set synchronous_commit = local; set default_transaction_isolation = 'read committed'; set row_security = off; \
    set client_min_messages = error; set jit = off; set max_parallel_workers_per_gather = 0; set plan_cache_mode = auto; \
    select set_config(name, 'off', false) from pg_settings where name = 'enable_presorted_aggregate'";

/// Without it, a query runs to its end although its pod is gone. A server on Windows refuses it.
const WATCH_THE_CLIENT: &str = "set client_connection_check_interval = '1s'";

/// Left to itself, the planner scans a mid-sized table whole for each batch of keys, which makes a backfill quadratic.
const BY_INDEX: &str = "set local enable_seqscan = off; set local enable_mergejoin = off; set local random_page_cost = 1.1";

/// How long we wait for an answer that takes the server no time, or past the time at which it must give up.
pub const PROMPTLY: Duration = Duration::from_secs(15);
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const WAIT_FOR_POOL: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Database {
    pool: Pool,
    /// Set once LOCK has been refused, as it is to a role that may read only some columns.
    locks_by_select: Arc<AtomicBool>,
    /// Set once `pg_walfile_name` has turned out to be missing.
    pub lacks_wal_files: Arc<AtomicBool>,
}

async fn pin_session(client: &tokio_postgres::Client) -> Result<(), tokio_postgres::Error> {
    client.batch_execute(SESSION).await?;
    match client.batch_execute(WATCH_THE_CLIENT).await {
        Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => Ok(()),
        result => result,
    }
}

impl Database {
    pub fn new(uri: &Uri, connections: usize, application: &str) -> Result<Self> {
        let mut config = uri.config();
        config.application_name(application);
        let pin_settings = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async move {
                let answer = tokio::time::timeout(PROMPTLY, pin_session(client)).await;
                answer
                    .map_err(|_| HookError::message("no answer came"))?
                    .map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(Manager::new(config, uri.tls()?))
            .max_size(connections)
            .post_create(pin_settings)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_WITHIN))
            .wait_timeout(Some(WAIT_FOR_POOL))
            .build();
        Ok(Self {
            pool: pool.expect("the pool has a runtime"),
            locks_by_select: Arc::default(),
            lacks_wal_files: Arc::default(),
        })
    }

    pub async fn client(&self) -> Result<Connection> {
        let client = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                error.into()
            }
            other => unavailable(&other.to_string()),
        })?;
        Ok(Connection::new(client, STATEMENT_LIMIT + PROMPTLY))
    }

    /// For statements that take the server no time.
    pub async fn prompt_client(&self) -> Result<Connection> {
        let mut client = self.client().await?;
        client.set_patience(PROMPTLY);
        Ok(client)
    }

    pub async fn read(
        &self,
        search_path: &str,
        tables: impl IntoIterator<Item = &TableName>,
    ) -> Result<Read> {
        let tables: Vec<_> = tables.into_iter().collect();
        self.read_on(self.client().await?, search_path, &tables, STATEMENT_LIMIT)
            .await
    }

    /// The lock comes before the snapshot, or a table that is being rewritten would look empty. Never waiting for it
    /// keeps us out of every deadlock. `limit` is for each statement.
    pub async fn read_on(
        &self,
        mut client: Connection,
        search_path: &str,
        tables: &[&TableName],
        limit: Duration,
    ) -> Result<Read> {
        client.set_patience(PROMPTLY);
        let begin = format!(
            "begin isolation level repeatable read read only; set local search_path = {search_path}; \
             set local statement_timeout = {}; {BY_INDEX}",
            limit.as_millis()
        );
        let mut read = Read::of(client);
        let locked = match tables {
            [] => read.batch_execute(&begin).await.map_err(Fault::from),
            _ => self.begin_with_locks(&read, &begin, tables).await,
        };
        if let Err(fault) = locked {
            return read.fail(fault).await;
        }
        read.connection.set_patience(limit + PROMPTLY);
        Ok(read)
    }

    async fn begin_with_locks(
        &self,
        read: &Read,
        begin: &str,
        tables: &[&TableName],
    ) -> Result<()> {
        let names: Vec<_> = tables.iter().map(|table| table.sql()).collect();
        if !self.locks_by_select.load(Ordering::Relaxed) {
            let lock = format!(
                "{begin}; lock table {} in access share mode nowait",
                sql::list(&names)
            );
            match read.batch_execute(&lock).await.map_err(Fault::from) {
                Err(fault) if fault.reason == Reason::PermissionDenied => {}
                result => return result,
            }
            self.locks_by_select.store(true, Ordering::Relaxed);
            read.batch_execute("rollback").await?;
        }
        read.batch_execute(&format!("{begin}; {}", lock_by_select(tables)))
            .await?;
        // A select takes its snapshot before its lock, and a rewrite can commit in between.
        let query = "select to_json(exists (
            select from unnest($1::text[]::regclass[]) whole,
                lateral (select whole as relid union select relid from pg_partition_tree(whole)) part
            left join pg_class c on c.oid = part.relid
            where c.oid is null or c.relfilenode <> pg_relation_filenode(part.relid)))";
        if read.json::<bool>(query, &[&names]).await? == [true] {
            return Err(Fault::new(
                Reason::TableLocked,
                "A table was rewritten as a read began, so it is read again.",
            ));
        }
        Ok(())
    }

    pub async fn execute(&self, statements: &str) -> Result<()> {
        Ok(self.client().await?.batch_execute(statements).await?)
    }

    /// Runs a query whose rows are each one JSON value.
    pub async fn json<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<T>> {
        Ok(self.client().await?.json(query, parameters).await?)
    }

    /// A check's own statement, which must give one number.
    pub async fn count(&self, search_path: &str, statement: &str) -> Result<i64> {
        let read = self.read(search_path, []).await?;
        read.batch_execute(
            "set local enable_seqscan to default; set local enable_mergejoin to default",
        )
        .await?;
        let query = format!(
            "select ({}\n)::int8",
            statement.trim().trim_end_matches(';')
        );
        let rows = read
            .query(&query, &[])
            .await
            .map_err(|error| match error.refusal() {
                Some(refusal) if error.is_in(&["25", "42"]) => {
                    refused_check("PostgreSQL", refusal.message())
                }
                _ => error.into(),
            })?;
        read.end().await?;
        Ok(rows[0].get::<_, Option<i64>>(0).unwrap_or(0))
    }
}

/// Does what LOCK NOWAIT does, for a role that may read any one column of each table. Leaves `lock_timeout` low.
pub fn lock_by_select(tables: &[&TableName]) -> String {
    let selects: String = tables
        .iter()
        .map(|table| format!("; select from {} limit 0", table.sql()))
        .collect();
    format!("set local lock_timeout = '1ms'{selects}")
}

pub fn parameters<T: ToSql + Sync>(values: &[T]) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| value as _).collect()
}

/// An open transaction. Dropped without `end`, it closes its connection, so none goes back to the pool half-way.
pub struct Read {
    connection: Connection,
    has_ended: bool,
}

impl Read {
    fn of(connection: Connection) -> Self {
        Self {
            connection,
            has_ended: false,
        }
    }

    pub async fn open(client: Connection, statements: &str) -> Result<Self> {
        let read = Self::of(client);
        match read.batch_execute(statements).await {
            Ok(()) => Ok(read),
            Err(error) => read.fail(error.into()).await,
        }
    }

    /// Keeps the connection, if the server is answering.
    async fn fail<T>(self, fault: Fault) -> Result<T> {
        if fault.reason != Reason::SourceUnavailable {
            self.end().await?;
        }
        Err(fault)
    }

    pub async fn end(self) -> Result<()> {
        self.close("rollback").await
    }

    pub async fn close(mut self, statement: &str) -> Result<()> {
        self.batch_execute(statement).await?;
        self.has_ended = true;
        Ok(())
    }
}

impl Deref for Read {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Read {
    fn drop(&mut self) {
        if !self.has_ended {
            self.connection.discard();
        }
    }
}
