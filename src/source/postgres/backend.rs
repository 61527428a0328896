//! PostgreSQL as a `Backend`.
//!
//! This file implements the traits through which rows are read and changed-at times are kept. The
//! operator's traits are implemented in `capture::observe`, the commands' trait in
//! `checks::commands`, and `Inspection` in `catalog::planning`.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::{
    capture::replanning::Replanner,
    catalog::{inspect, views},
    changed_at::{times, writes},
    connection::{client::Connection, pool::Database, uri::Uri},
    dialect::PostgresDialect,
    events::old_rows,
    read::{
        failing_joins::FailingJoins, partitions::SeenPartitions, ranges, replica, ticket,
        transaction::PlanRead,
    },
};
use crate::{
    api::RevisionId,
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Plan, TableName},
    },
    fault::Result,
    source::changed_at::NewRows,
    source::{
        affected::Assumptions,
        backend::{Backend, ChangedAtTable, EventCheck, IndexerChecks, Inspection, Reads, Scan},
        changed_at::ChangedAtUpdates,
        direction::Direction,
        expression::Expression,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    verify::tally::Count,
};

/// A primary and perhaps its replica, with what this process remembers about them.
pub struct Postgres {
    /// The URI of the primary.
    pub(super) uri: Uri,
    pub(super) primary: Database,
    pub(super) replica: Option<Database>,
    /// A replanner for each revision whose changes are captured.
    pub(super) replanners: Mutex<BTreeMap<RevisionId, Replanner>>,
    /// The partitions that reads have seen, kept so that the loss of one is noticed.
    partitions: SeenPartitions,
    /// The values on which a join's expression fails, which reads must leave out.
    failing_joins: FailingJoins,
}

impl Postgres {
    /// Sets up a pool of at most `connections` for each server, but does not connect yet.
    /// `application` is the name that the servers show for those connections.
    pub fn new(
        uri: &Uri,
        replica: Option<&Uri>,
        connections: usize,
        application: &str,
    ) -> Result<Self> {
        let primary = Database::new(uri, connections, application)?;
        let replica = match replica {
            Some(replica_uri) => Some(Database::new(replica_uri, connections, application)?),
            None => None,
        };

        Ok(Self {
            uri: uri.clone(),
            primary,
            replica,
            replanners: Mutex::default(),
            partitions: SeenPartitions::default(),
            failing_joins: FailingJoins::default(),
        })
    }

    /// Begins a snapshot on a connection to the primary or to the replica. `limit` is the time
    /// that each statement may take.
    async fn snapshot_on(
        &self,
        client: Connection,
        plan: &Plan,
        limit: Duration,
    ) -> Result<Snapshot> {
        let guards = self.failing_joins.guards(plan);
        let reading = PlanRead::begin(&self.primary, client, plan, limit, guards).await?;
        self.partitions.note(&reading.partitions);
        Ok(Snapshot::new(&PostgresDialect, Box::new(reading), limit))
    }
}

impl Backend for Postgres {
    fn inspection(&self) -> &dyn Inspection {
        &self.primary
    }
}

#[async_trait]
impl Reads for Postgres {
    async fn ticket(&self, _schema: &str, transactions: &[Transaction]) -> Result<Ticket> {
        let ids: Vec<_> = transactions.iter().filter_map(Transaction::id).collect();
        ticket::take(&self.primary, &self.uri, &ids).await
    }

    async fn snapshot(&self, plan: &Plan, limit: Duration) -> Result<Snapshot> {
        let client = self.primary.client().await?;
        self.snapshot_on(client, plan, limit).await
    }

    fn is_replica_exact(&self) -> bool {
        true
    }

    fn has_replica(&self) -> bool {
        self.replica.is_some()
    }

    async fn replica_snapshot(
        &self,
        plan: &Plan,
        limit: Duration,
        _schema: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Snapshot> {
        let replica = self
            .replica
            .as_ref()
            .expect("the caller has checked `has_replica`");
        let client = replica::replayed(&self.primary, replica, ticket, patience).await?;
        self.snapshot_on(client, plan, limit).await
    }

    async fn scan(&self, plan: &Plan, scan: Scan<'_>) -> Result<Vec<Key>> {
        ranges::scan(&self.primary, &plan.search_path, scan).await
    }

    async fn list_ids(&self, plan: &Plan, statement: &str) -> Result<Vec<Key>> {
        ranges::list_ids(&self.primary, plan, statement).await
    }

    async fn outer_ids(&self, plan: &Plan) -> Result<Vec<Key>> {
        ranges::outer_ids(&self.primary, plan).await
    }

    async fn ids_beside_each(
        &self,
        plan: &Plan,
        places: &[Key],
        direction: Direction,
        rows: usize,
    ) -> Result<Vec<Key>> {
        ranges::ids_beside_each(&self.primary, plan, places, direction, rows).await
    }

    async fn estimated_rows(&self, table: &TableName) -> Result<i64> {
        let tables = inspect::tables(&self.primary, [table]).await?;
        if let Some(table) = tables.first() {
            return Ok(table.estimated_rows);
        }
        let views = views::read(&self.primary, &[table]).await?;
        Ok(views.first().map_or(0, |view| view.estimated_rows))
    }

    async fn ids_where(
        &self,
        plan: &Plan,
        range: &KeyRange,
        condition: &Expression,
    ) -> Result<Vec<Key>> {
        ranges::ids_where(&self.primary, plan, range, condition).await
    }

    async fn without_own_id(&self, plan: &Plan, range: &KeyRange) -> Result<Count> {
        ranges::without_own_id(&self.primary, plan, range).await
    }

    async fn count(&self, search_path: &str, statement: &str) -> Result<i64> {
        self.primary.count(search_path, statement).await
    }
}

#[async_trait]
impl IndexerChecks for Postgres {
    async fn check_events(
        &self,
        plan: &Plan,
        trusted: &BTreeMap<TableName, Assumptions>,
    ) -> Result<EventCheck> {
        let histories = old_rows::read(&self.primary, plan, trusted).await?;

        let mut check = EventCheck::default();
        for ((table, assumptions), history) in trusted.iter().zip(histories) {
            if assumptions.has_lost_old_values(&history) {
                let cause = format!("{table} may have had a narrower replica identity for a time");
                check.gap = Some(cause);
            }
            if assumptions.has_compared_wrongly(&history) {
                check.distrusted.insert(table.clone());
            }
        }
        Ok(check)
    }

    async fn lost_partitions(&self) -> Result<Vec<u32>> {
        self.partitions.gone(&self.primary).await
    }

    fn forget_partitions(&self, partitions: &[u32]) {
        self.partitions.forget(partitions);
    }

    async fn exclude_failing_join_rows(&self, plan: &Plan) -> Result<bool> {
        self.failing_joins.find_more(&self.primary, plan).await
    }

    async fn refresh_failing_joins(&self, plan: &Plan) -> Result<()> {
        self.failing_joins.refresh(&self.primary, plan).await
    }

    fn failing_joins(&self, plan: &Plan) -> Vec<String> {
        self.failing_joins.warnings(plan)
    }
}

#[async_trait]
impl ChangedAtTable for Postgres {
    async fn create_changed_at(&self, schema: &str) -> Result<()> {
        times::ensure(&self.primary, schema).await
    }

    async fn drop_changed_at(&self, schema: &str) -> Result<()> {
        times::remove(&self.primary, schema).await
    }

    async fn register_changed_at(&self, plan: &Plan, schema: &str) -> Result<()> {
        times::register(&self.primary, plan, schema).await
    }

    async fn record_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        column: &ChangedAtColumn,
        updates: &ChangedAtUpdates,
    ) -> Result<Vec<Key>> {
        writes::record(&self.primary, plan, schema, column, updates).await
    }

    async fn align_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        column: &ChangedAtColumn,
        range: &KeyRange,
        new_rows: NewRows,
    ) -> Result<()> {
        times::align(&self.primary, plan, schema, column, range, new_rows).await
    }

    async fn estimated_changed_at_rows(&self, schema: &str) -> Result<i64> {
        times::estimated(&self.primary, schema).await
    }
}
