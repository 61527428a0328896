//! Reads rows as of a ticket, on the replica if there is one.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{
    connection::Connection,
    database::{Database, Read, parameters},
    failing_joins::FailingJoins,
    partitions::SeenPartitions,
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
async fn replayed(replica: &Database, ticket: &Ticket, patience: Duration) -> Result<Connection> {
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
    let mut client = replica.prompt_client().await.map_err(away)?;
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        let SourceId { system_id, database } = &ticket.source;
        let rows = client.query_cached(query, &[&ticket.lsn, system_id, &(ticket.timeline as i32), database]).await;
        match rows.map(|rows| (rows[0].get(0), rows[0].get(1))).map_err(|error| away(error.into()))? {
            (true, true) => return Ok(client),
            (false, _) => {
                // The next connection may reach a real standby.
                client.discard();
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
