//! Connections whose settings are pinned, and read transactions that cannot get in a migration's way.

use std::{ops::Deref, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use tokio_postgres::{error::SqlState, types::ToSql};

use super::{sql, uri::Uri};
use crate::{
    api::Reason,
    document::plan::TableName,
    fault::{Fault, Result, with_causes},
};

/// The first group decides how values look. The timeouts bound what a stalled indexer can hold.
const SESSION: &str = "set timezone = 'UTC'; set datestyle = 'ISO, MDY'; set intervalstyle = 'postgres'; \
    set extra_float_digits = 1; set bytea_output = 'hex'; set lc_monetary = 'C'; set lc_numeric = 'C'; \
    set lc_time = 'C'; set standard_conforming_strings = on; \
    set statement_timeout = '60s'; set lock_timeout = '100ms'; set idle_in_transaction_session_timeout = '15s'; \
    set synchronous_commit = local; set default_transaction_isolation = 'read committed'; set row_security = off; \
    set client_min_messages = error; set jit = off; set max_parallel_workers_per_gather = 0; set plan_cache_mode = force_custom_plan; \
    select set_config(name, 'off', false) from pg_settings where name = 'enable_presorted_aggregate'";

/// Left to itself, the planner scans a mid-sized table whole for each batch of keys, which makes a backfill quadratic.
const BY_INDEX: &str =
    "set local enable_seqscan = off; set local enable_mergejoin = off; set local random_page_cost = 1.1";

#[derive(Clone)]
pub struct Database {
    pool: Pool,
}

impl Database {
    pub fn new(uri: &Uri, connections: usize, application: &str) -> Result<Self> {
        let mut config = uri.config();
        config.application_name(application);
        let pin_settings = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async move { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let pool = Pool::builder(Manager::new(config, uri.tls()?)).max_size(connections).post_create(pin_settings);
        let pool = pool.runtime(Runtime::Tokio1).create_timeout(Some(Duration::from_secs(10))).build();
        Ok(Self { pool: pool.expect("the pool has a runtime") })
    }

    pub(super) async fn client(&self) -> Result<Object> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => error.into(),
            other => unavailable(&other.to_string()),
        })
    }

    pub async fn read(&self, search_path: &str, tables: impl IntoIterator<Item = &TableName>) -> Result<Read> {
        Read::begin(self.client().await?, search_path, tables).await
    }

    pub(super) async fn execute(&self, statements: &str) -> Result<()> {
        Ok(self.client().await?.batch_execute(statements).await?)
    }

    /// Runs a query whose rows are each one JSON value.
    pub(super) async fn json<T: serde::de::DeserializeOwned>(
        &self,
        query: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<T>> {
        json_rows(&self.client().await?, query, parameters).await
    }

    /// A check's own statement, which must give one number.
    pub async fn count(&self, search_path: &str, statement: &str) -> Result<i64> {
        let read = self.read(search_path, []).await?;
        read.batch_execute("set local enable_seqscan to default; set local enable_mergejoin to default").await?;
        let row = read.query_one(&format!("select ({}\n)::int8", statement.trim().trim_end_matches(';')), &[]).await?;
        read.end().await?;
        Ok(row.get::<_, Option<i64>>(0).unwrap_or(0))
    }
}

pub(super) async fn json_rows<T: serde::de::DeserializeOwned>(
    client: &Object,
    query: &str,
    parameters: &[&(dyn ToSql + Sync)],
) -> Result<Vec<T>> {
    let rows = client.query(&client.prepare_cached(query).await?, parameters).await?;
    Ok(rows
        .iter()
        .map(|row| Ok(row.try_get::<_, tokio_postgres::types::Json<T>>(0)?.0))
        .collect::<Result<_, tokio_postgres::Error>>()?)
}

pub(super) fn parameters<T: ToSql + Sync>(values: &[T]) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| value as _).collect()
}

/// An open transaction. Dropped without `end`, it closes its connection, so none goes back to the pool half-way.
pub struct Read(Option<Object>);

impl Read {
    pub(super) async fn open(client: Object, statements: &str) -> Result<Self> {
        let read = Self(Some(client));
        if let Err(error) = read.batch_execute(statements).await {
            read.end().await?;
            return Err(error.into());
        }
        Ok(read)
    }

    /// The lock comes before the snapshot, or a table that is being rewritten would look empty. NOWAIT keeps us out
    /// of every deadlock.
    pub(super) async fn begin(
        client: Object,
        search_path: &str,
        tables: impl IntoIterator<Item = &TableName>,
    ) -> Result<Self> {
        let tables = sql::list(tables.into_iter().map(TableName::sql));
        let lock =
            if tables.is_empty() { String::new() } else { format!("lock table {tables} in access share mode nowait") };
        let begin = "begin isolation level repeatable read read only";
        Self::open(client, &format!("{begin}; set local search_path = {search_path}; {BY_INDEX}; {lock}")).await
    }

    pub async fn end(self) -> Result<()> {
        self.close("rollback").await
    }

    pub(super) async fn close(mut self, statement: &str) -> Result<()> {
        self.batch_execute(statement).await?;
        self.0 = None;
        Ok(())
    }
}

impl Deref for Read {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.0.as_ref().expect("present until the transaction ends")
    }
}

impl Drop for Read {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

/// Whether one row's values caused the error. Such a message may quote them.
pub(super) fn is_about_a_row(error: &tokio_postgres::Error) -> bool {
    error.code().is_some_and(|state| ["21", "22", "23", "2F", "38", "39", "54", "P0"].contains(&&state.code()[..2]))
}

fn unavailable(cause: &str) -> Fault {
    Fault::new(
        Reason::SourceUnavailable,
        format!("PostgreSQL: {cause}. Check that the server is up and that the URI leads to it."),
    )
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return unavailable(&with_causes(&error)) };
        let (state, said) = (refusal.code(), refusal.message());
        match *state {
            SqlState::INVALID_PASSWORD
            | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | SqlState::INVALID_CATALOG_NAME => {
                Self::new(Reason::SourceLoginFailed, format!("PostgreSQL: {said}. Correct the URI in its Secret."))
            }
            SqlState::INSUFFICIENT_PRIVILEGE => {
                Self::new(Reason::PermissionDenied, format!("PostgreSQL: {said}. `indexpipe sql` prints the grants."))
            }
            SqlState::LOCK_NOT_AVAILABLE => Self::new(
                Reason::TableLocked,
                format!("PostgreSQL: {said}. Work resumes when the other transaction ends."),
            ),
            SqlState::QUERY_CANCELED => Self::new(
                Reason::SourceSlow,
                format!("PostgreSQL: {said}. Look for a long transaction, or a join with no index."),
            ),
            _ if is_about_a_row(&error) => {
                Self::new(Reason::SourceRefused, format!("PostgreSQL: error {} on a value.", state.code()))
            }
            _ if state.code().starts_with("42") => Self::new(
                Reason::SourceRefused,
                format!("PostgreSQL: {said}. Run `indexpipe check` against this database."),
            ),
            _ => unavailable(said),
        }
    }
}
