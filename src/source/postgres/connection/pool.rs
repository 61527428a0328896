//! A pool of connections to one server, and the read transactions that begin on them.
//!
//! Every connection gets the same settings, whatever the defaults of the server or the role are.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use deadpool_postgres::{ClientWrapper, Hook, HookError, Manager, Pool, PoolError, Runtime};
use serde::de::DeserializeOwned;
use tokio_postgres::{Client, error::SqlState};

use super::transaction::OpenTransaction;
use super::{
    client::{Connection, Parameters},
    error::{CallError, class, unavailable},
    locks::TableLocker,
    uri::Uri,
};
use crate::{
    document::plan::TableName,
    fault::{Fault, Result},
    source::{backend::refused_check, snapshot::STATEMENT_LIMIT},
};

/// How long we wait for an answer that takes the server no time. We also wait this long past the
/// time at which the server must give up a statement.
pub const PROMPTLY: Duration = Duration::from_secs(15);
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const WAIT_FOR_POOL: Duration = Duration::from_secs(90);

/// The statements that each new connection runs.
const SESSION_SETTINGS: &[&str] = &[
    // These settings decide how values are spelt.
    "set timezone = 'UTC'",
    "set datestyle = 'ISO, MDY'",
    "set intervalstyle = 'postgres'",
    "set extra_float_digits = 1",
    "set bytea_output = 'hex'",
    "set lc_monetary = 'C'",
    "set lc_numeric = 'C'",
    "set lc_time = 'C'",
    "set standard_conforming_strings = on",
    // These timeouts bound what a stalled indexer can hold.
    "set statement_timeout = '60s'",
    "set lock_timeout = '100ms'",
    "set idle_in_transaction_session_timeout = '15s'",
    // These settings decide how statements behave.
    "set synchronous_commit = local",
    "set default_transaction_isolation = 'read committed'",
    "set row_security = off",
    "set client_min_messages = error",
    // These settings steer the planner. Older servers lack the last one.
    "set jit = off",
    "set max_parallel_workers_per_gather = 0",
    "set plan_cache_mode = auto",
    "select set_config(name, 'off', false) from pg_settings \
     where name = 'enable_presorted_aggregate'",
];

/// Without this setting, a query runs to its end although its pod is gone. A server on Windows
/// refuses the setting.
const WATCH_THE_CLIENT: &str = "set client_connection_check_interval = '1s'";

/// Left to itself, the planner scans the whole of a mid-sized table for each batch of keys, which
/// makes a backfill take quadratic time.
const PREFER_INDICES: &str = "set local enable_seqscan = off; set local enable_mergejoin = off; \
    set local random_page_cost = 1.1";

/// Undoes most of [`PREFER_INDICES`], for a statement that may well need a whole table.
const ALLOW_WHOLE_SCANS: &str =
    "set local enable_seqscan to default; set local enable_mergejoin to default";

/// One database on one server. Clones share the pool of connections.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
    locker: TableLocker,
    /// Set once the function `pg_walfile_name` has turned out to be missing.
    pub lacks_wal_files: Arc<AtomicBool>,
}

impl Database {
    /// Makes a pool of at most `connections`, which are opened as they are needed. The server shows
    /// them under the name `application`.
    pub fn new(uri: &Uri, connections: usize, application: &str) -> Result<Self> {
        let mut config = uri.config();
        config.application_name(application);

        let set_up =
            Hook::async_fn(|client: &mut ClientWrapper, _| Box::pin(set_up_new_connection(client)));
        let pool = Pool::builder(Manager::new(config, uri.tls()?))
            .max_size(connections)
            .post_create(set_up)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_WITHIN))
            .wait_timeout(Some(WAIT_FOR_POOL))
            .build()
            .expect("the pool has a runtime");

        Ok(Self {
            pool,
            locker: TableLocker::default(),
            lacks_wal_files: Arc::default(),
        })
    }

    /// Borrows a connection whose calls may take as long as the server lets a statement run.
    pub async fn client(&self) -> Result<Connection> {
        let client = self.pool.get().await.map_err(pool_fault)?;
        Ok(Connection::new(client, STATEMENT_LIMIT + PROMPTLY))
    }

    /// Borrows a connection for statements that take the server no time.
    pub async fn prompt_client(&self) -> Result<Connection> {
        let mut connection = self.client().await?;
        connection.set_patience(PROMPTLY);
        Ok(connection)
    }

    /// Begins a read-only transaction that sees one snapshot of `tables`.
    pub async fn read(
        &self,
        search_path: &str,
        tables: impl IntoIterator<Item = &TableName>,
    ) -> Result<OpenTransaction> {
        let tables: Vec<_> = tables.into_iter().collect();
        let connection = self.client().await?;
        self.read_on(connection, search_path, &tables, STATEMENT_LIMIT)
            .await
    }

    /// Begins a read-only transaction on `connection`, which may lead to a replica. Each statement
    /// may run for `statement_limit`.
    ///
    /// Fails at once if a migration has locked one of the tables. `locks` explains why.
    pub async fn read_on(
        &self,
        mut connection: Connection,
        search_path: &str,
        tables: &[&TableName],
        statement_limit: Duration,
    ) -> Result<OpenTransaction> {
        let limit_millis = statement_limit.as_millis();
        let begin = format!(
            "begin isolation level repeatable read read only; \
             set local search_path = {search_path}; \
             set local statement_timeout = {limit_millis}; {PREFER_INDICES}"
        );

        connection.set_patience(PROMPTLY);
        let mut read = OpenTransaction::about_to_begin(connection);
        if let Err(fault) = self.locker.begin_with_locks(&read, &begin, tables).await {
            return read.give_up(fault).await;
        }

        read.connection_mut()
            .set_patience(statement_limit + PROMPTLY);
        Ok(read)
    }

    /// Runs statements that are separated by semicolons.
    pub async fn execute(&self, statements: &str) -> Result<()> {
        let connection = self.client().await?;
        Ok(connection.batch_execute(statements).await?)
    }

    /// Runs a query whose rows are each one JSON value, and returns the decoded values.
    pub async fn json<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<T>> {
        let connection = self.client().await?;
        Ok(connection.json(query, parameters).await?)
    }

    /// Runs the statement of a user's check, which must give one number. A null counts as 0.
    pub async fn count(&self, search_path: &str, statement: &str) -> Result<i64> {
        // The line break ends a comment that the statement may end in.
        let statement = statement.trim().trim_end_matches(';');
        let query = format!("select ({statement}\n)::int8");

        let read = self.read(search_path, []).await?;
        read.batch_execute(ALLOW_WHOLE_SCANS).await?;
        let rows = read.query(&query, &[]).await.map_err(check_fault)?;
        read.end().await?;

        let count: Option<i64> = rows[0].get(0);
        Ok(count.unwrap_or(0))
    }
}

async fn set_up_new_connection(client: &Client) -> Result<(), HookError> {
    match tokio::time::timeout(PROMPTLY, apply_session_settings(client)).await {
        Ok(answer) => answer.map_err(HookError::Backend),
        Err(_) => Err(HookError::message("no answer came")),
    }
}

async fn apply_session_settings(client: &Client) -> Result<(), tokio_postgres::Error> {
    client.batch_execute(&SESSION_SETTINGS.join("; ")).await?;

    match client.batch_execute(WATCH_THE_CLIENT).await {
        Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => Ok(()),
        result => result,
    }
}

fn pool_fault(error: PoolError) -> Fault {
    match error {
        PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
            error.into()
        }
        other => unavailable(&other.to_string()),
    }
}

/// Returns the fault for a failed check. The check is blamed if it is not valid or tries to write.
fn check_fault(error: CallError) -> Fault {
    let is_the_checks_fault = error.is_in(&[
        class::INVALID_TRANSACTION_STATE,
        class::SYNTAX_OR_ACCESS_RULE,
    ]);
    match error.refusal() {
        Some(refusal) if is_the_checks_fault => refused_check("PostgreSQL", refusal.message()),
        _ => error.into(),
    }
}
