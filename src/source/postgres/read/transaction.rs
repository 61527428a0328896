//! A transaction that reads a plan's tables.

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
        postgres::connection::{
            client::{CallError, Connection},
            pool::{Database, Read, parameters},
        },
        snapshot::{self, Failures, Rows, StatementError},
    },
};

pub struct Reading {
    read: Read,
    guards: Guards,
    boot: String,
    /// The OIDs of the tables' partitions.
    pub partitions: Vec<u32>,
}

impl Reading {
    pub async fn begin(
        database: &Database,
        client: Connection,
        plan: &Plan,
        limit: Duration,
        guards: Guards,
    ) -> Result<Self> {
        let tables: Vec<_> = plan.tables.iter().map(|table| &table.name).collect();
        let read = database
            .read_on(client, &plan.search_path, &tables, limit)
            .await?;
        let shape = Shape::read(&read, plan).await?;
        if !shape.has_planned_columns {
            read.end().await?;
            return Err(snapshot::column_changed());
        }
        Ok(Self {
            read,
            guards,
            boot: shape.boot,
            partitions: shape.partitions,
        })
    }
}

fn judge(error: CallError) -> StatementError {
    match error.refusal() {
        Some(refusal) if !error.is_in(&failing_keys::NOT_A_ROWS) => {
            StatementError::BadRow(refusal.message().into())
        }
        _ => judge_server(error),
    }
}

fn judge_server(error: CallError) -> StatementError {
    match error.is(&SqlState::QUERY_CANCELED) {
        true => StatementError::Cancelled(error.into()),
        false => StatementError::Fault(error.into()),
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
        let mut arrays = vec![Vec::with_capacity(keys.len()); columns.len()];
        for key in keys {
            let mut parts = key.iter().flat_map(|key| key.parts());
            arrays.iter_mut().for_each(|array| array.push(parts.next()));
        }
        let rows = self
            .read
            .stream(&self.guards.apply(query), arrays)
            .await
            .map_err(judge)?;
        let rows = stream::try_unfold(rows, |mut rows| async move {
            let row = rows.next().await.map_err(judge)?;
            Ok(row.map(|row| (Box::new(row) as Box<dyn snapshot::Row>, rows)))
        });
        Ok(rows.boxed())
    }

    async fn failures(
        &mut self,
        query: &str,
        columns: &[Column],
        keys: &[Key],
    ) -> Result<Failures, StatementError> {
        failing_keys::failures(&self.read, &self.guards.apply(query), columns, keys)
            .await
            .map_err(judge_server)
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

    fn text(&self, at: usize) -> Option<&str> {
        self.get(at)
    }
}

/// The plan's tables, as a read finds them.
struct Shape {
    /// A retyped column would not fail the queries, which cast to text; it would make wrong documents.
    has_planned_columns: bool,
    partitions: Vec<u32>,
    boot: String,
}

impl Shape {
    async fn read(read: &Read, plan: &Plan) -> Result<Self> {
        let mut arrays = [Vec::new(), Vec::new(), Vec::new()];
        for table in &plan.tables {
            for column in table.columns.values() {
                let values = [
                    table.name.sql(),
                    column.name.clone(),
                    column.declared.clone(),
                ];
                arrays
                    .iter_mut()
                    .zip(values)
                    .for_each(|(array, value)| array.push(value));
            }
        }
        let query = "select coalesce(bool_and(planned.type is not distinct from (
                select (select nspname from pg_namespace where oid = typnamespace) || '.' || typname from pg_type where oid = (
                    select atttypid from pg_attribute where attrelid = to_regclass(planned.relation) and attname = planned.name::name))), true),
                array(with recursive parts (oid) as (
                    select inhrelid from pg_inherits where inhparent = any($1::text[]::regclass[])
                    union select inhrelid from parts join pg_inherits on inhparent = parts.oid) table parts),
                pg_postmaster_start_time()::text
            from unnest($1::text[], $2::text[], $3::text[]) planned (relation, name, type)";
        let row = read
            .query_cached(query, &parameters(&arrays))
            .await?
            .remove(0);
        Ok(Self {
            has_planned_columns: row.get(0),
            partitions: row.get(1),
            boot: row.get(2),
        })
    }
}
