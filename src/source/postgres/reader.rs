//! Reads rows as of a ticket, on the replica if there is one.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{
    connection::Connection,
    database::{Database, Read, parameters},
    failing_joins::FailingJoins,
    partitions::SeenPartitions,
    replica,
    snapshot::Snapshot,
    ticket::{self, PATIENCE, Ticket},
};
use crate::{
    api::Reason,
    document::plan::Plan,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
};

/// With a fallback, how long to wait for the replica, and then how long to leave it alone.
const FALLBACK_AFTER: Duration = Duration::from_secs(2);
const FALLBACK_FOR: Duration = Duration::from_secs(10);

pub struct Reader {
    pub primary: Database,
    pub partitions: SeenPartitions,
    pub failing_joins: FailingJoins,
    replica: Option<Database>,
    fallback: bool,
    fell_back: Mutex<Option<Instant>>,
    source: SourceId,
}

impl Reader {
    pub fn new(primary: Database, replica: Option<Database>, fallback: bool, source: SourceId) -> Self {
        Self {
            primary,
            partitions: SeenPartitions::default(),
            failing_joins: FailingJoins::default(),
            replica,
            fallback,
            fell_back: Mutex::default(),
            source,
        }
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

    /// A view of the plan's tables that includes all that `ticket` has seen, and may be read for `limit`.
    pub async fn snapshot(&self, plan: &Plan, ticket: &Ticket, limit: Duration) -> Result<Snapshot> {
        let tables: Vec<_> = plan.tables.iter().map(|table| &table.name).collect();
        let read = self.primary.read_on(self.client_as_of(ticket).await?, &plan.search_path, &tables, limit).await?;
        let shape = Shape::read(&read, plan).await?;
        if !shape.has_planned_columns {
            read.end().await?;
            return Err(Fault::new(
                Reason::SourceRefused,
                "A column in use was dropped, renamed or retyped. See SourceValid.",
            ));
        }
        self.partitions.note(&shape.partitions);
        Ok(Snapshot::new(read, limit, self.failing_joins.guards(plan)))
    }

    async fn client_as_of(&self, ticket: &Ticket) -> Result<Connection> {
        let resting = self.fell_back.lock().is_some_and(|since| since.elapsed() < FALLBACK_FOR);
        let Some(replica) = self.replica.as_ref().filter(|_| !resting) else { return self.primary.client().await };
        match replica::replayed(&self.primary, replica, ticket, if self.fallback { FALLBACK_AFTER } else { PATIENCE })
            .await
        {
            Err(fault) if self.fallback => {
                tracing::warn!(reason = fault.reason.as_str(), "reading the primary in place of the replica");
                *self.fell_back.lock() = Some(Instant::now());
                self.primary.client().await
            }
            result => result,
        }
    }
}

/// The plan's tables, as a read finds them.
struct Shape {
    /// A retyped column would not fail the queries, which cast to text; it would make wrong documents.
    has_planned_columns: bool,
    partitions: Vec<u32>,
}

impl Shape {
    async fn read(read: &Read, plan: &Plan) -> Result<Self> {
        let mut arrays = [Vec::new(), Vec::new(), Vec::new()];
        for table in &plan.tables {
            for column in table.columns.values() {
                let values = [table.name.sql(), column.name.clone(), column.declared.clone()];
                arrays.iter_mut().zip(values).for_each(|(array, value)| array.push(value));
            }
        }
        let query = "select coalesce(bool_and(planned.type is not distinct from (
                select (select nspname from pg_namespace where oid = typnamespace) || '.' || typname from pg_type where oid = (
                    select atttypid from pg_attribute where attrelid = to_regclass(planned.relation) and attname = planned.name::name))), true),
                array(with recursive parts (oid) as (
                    select inhrelid from pg_inherits where inhparent = any($1::text[]::regclass[])
                    union select inhrelid from parts join pg_inherits on inhparent = parts.oid) table parts)
            from unnest($1::text[], $2::text[], $3::text[]) planned (relation, name, type)";
        let row = read.query_cached(query, &parameters(&arrays)).await?.remove(0);
        Ok(Self { has_planned_columns: row.get(0), partitions: row.get(1) })
    }
}
