//! A transaction that reads a plan's tables. This is PostgreSQL's side of a `Snapshot`.

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use tokio_postgres::error::SqlState;

use super::{failing_joins::Guards, failing_keys};
use crate::{
    document::{
        key::Key,
        plan::{Column, Plan},
    },
    fault::Result,
    source::{
        postgres::{
            catalog::views,
            connection::{
                client::Connection,
                error::{CallError, SERVER_CLASSES},
                pool::Database,
                transaction::OpenTransaction,
            },
        },
        snapshot::{self, FailingKeys, Rows, StatementError},
    },
};

/// Gives the fields of a [`TableState`]. Its three arrays have an item for each planned column: the
/// table, the column's name and the declared type.
const TABLE_STATE_QUERY: &str = "select
        coalesce(bool_and(planned.type is not distinct from (
            select (select nspname from pg_namespace where oid = typnamespace) || '.' || typname
            from pg_type
            where oid = (
                select atttypid from pg_attribute
                where attrelid = to_regclass(planned.relation) and attname = planned.name::name))),
            true),
        array(
            with recursive parts (oid) as (
                select inhrelid from pg_inherits where inhparent = any($1::text[]::regclass[])
                union
                select inhrelid from parts join pg_inherits on inhparent = parts.oid)
            table parts),
        pg_postmaster_start_time()::text,
        (extract(epoch from now()) * 1000000)::int8
    from unnest($1::text[], $2::text[], $3::text[]) planned (relation, name, type)";

/// An open read of a plan's tables, whose columns have the types that the plan expects.
pub struct PlanRead {
    read: OpenTransaction,
    guards: Guards,
    /// When the server was started.
    boot: String,
    /// The time that `now()` gives throughout the read.
    began_micros: i64,
    /// The OIDs of the tables' partitions.
    pub partitions: Vec<u32>,
}

impl PlanRead {
    /// Begins a read on `connection`, in which each statement may run for `statement_limit`. Fails
    /// if a column is gone or has another type than in the plan.
    pub async fn begin(
        database: &Database,
        connection: Connection,
        plan: &Plan,
        statement_limit: Duration,
        guards: Guards,
    ) -> Result<Self> {
        let tables = plan.locked_tables();
        let read = database
            .read_on(connection, &plan.search_path, &tables, statement_limit)
            .await?;

        // The queries cast every value to text. So a column with a new type would not make them
        // fail, and would give wrong documents.
        let state = TableState::read(&read, plan).await?;
        if !state.has_planned_columns || !views::are_as_planned(&read, plan).await? {
            read.end().await?;
            return Err(snapshot::column_changed());
        }

        Ok(Self {
            read,
            guards,
            boot: state.boot,
            began_micros: state.began_micros,
            partitions: state.partitions,
        })
    }
}

#[async_trait]
impl snapshot::Read for PlanRead {
    fn boot(&self) -> &str {
        &self.boot
    }

    /// Nothing can set the time that `now()` gives, least of all inside a view.
    async fn align_clock(&mut self, _ticket_micros: i64) -> Result<i64> {
        Ok(self.began_micros)
    }

    async fn rows<'a>(
        &'a mut self,
        query: &str,
        columns: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'a>, StatementError> {
        let query = self.guards.apply(query);
        let arrays = key_arrays(keys, columns.len());
        let arriving = self.read.stream(&query, arrays).await.map_err(classify)?;

        let rows = stream::try_unfold(arriving, |mut arriving| async move {
            let Some(row) = arriving.next().await.map_err(classify)? else {
                return Ok(None);
            };
            let row: Box<dyn snapshot::Row> = Box::new(row);
            Ok(Some((row, arriving)))
        });
        Ok(rows.boxed())
    }

    async fn failures(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<FailingKeys, StatementError> {
        let query = self.guards.apply(query);
        failing_keys::find(&self.read, &query, columns, keys)
            .await
            .map_err(classify_server_error)
    }

    async fn end(self: Box<Self>) -> Result<()> {
        self.read.end().await
    }
}

impl snapshot::Row for tokio_postgres::Row {
    fn position(&self) -> i64 {
        self.get(0)
    }

    fn width(&self) -> usize {
        self.len()
    }

    fn text(&self, index: usize) -> Option<&str> {
        self.get(index)
    }
}

/// Turns keys of `width` parts into one array for each part. A missing key is null in every array.
fn key_arrays<'a>(keys: &[Option<&'a Key>], width: usize) -> Vec<Vec<Option<&'a str>>> {
    let mut arrays = vec![Vec::with_capacity(keys.len()); width];
    for key in keys {
        let mut parts = key.iter().flat_map(|key| key.parts());
        for array in &mut arrays {
            array.push(parts.next());
        }
    }
    arrays
}

/// Classifies the error of a query. A row is blamed for any refusal that is not about the server.
///
/// Nor is a row blamed for a missing privilege, which a function meets only once it is called for a
/// row. Every document would be rejected otherwise, and would leave the index.
fn classify(error: CallError) -> StatementError {
    let is_denied = error.is(&SqlState::INSUFFICIENT_PRIVILEGE);
    match error.refusal() {
        Some(refusal) if !error.is_in(&SERVER_CLASSES) && !is_denied => {
            StatementError::BadRow(refusal.message().into())
        }
        _ => classify_server_error(error),
    }
}

/// Classifies an error for which no row is to blame.
fn classify_server_error(error: CallError) -> StatementError {
    if error.is(&SqlState::QUERY_CANCELED) {
        StatementError::Cancelled(error.into())
    } else {
        StatementError::Fault(error.into())
    }
}

/// The plan's tables and their server, as a read finds them at its start.
struct TableState {
    /// Whether each column of the plan exists, with the type that the plan has for it.
    has_planned_columns: bool,
    partitions: Vec<u32>,
    boot: String,
    began_micros: i64,
}

impl TableState {
    async fn read(read: &OpenTransaction, plan: &Plan) -> Result<Self> {
        let mut tables = Vec::new();
        let mut names = Vec::new();
        let mut declared_types = Vec::new();
        for table in &plan.tables {
            for column in table.columns.values() {
                tables.push(table.name.sql());
                names.push(column.name.as_str());
                declared_types.push(column.declared.as_str());
            }
        }

        let row = read
            .query_cached(TABLE_STATE_QUERY, &[&tables, &names, &declared_types])
            .await?
            .remove(0);
        Ok(Self {
            has_planned_columns: row.get(0),
            partitions: row.get(1),
            boot: row.get(2),
            began_micros: row.get(3),
        })
    }
}
