//! PostgreSQL as a `Backend`: reading, and `changedAt`.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;

use super::{
    capture::replanning::Replanner,
    catalog::inspect,
    changed_at::{times, writes},
    connection::{client::Connection, pool::Database, uri::Uri},
    dialect::PostgresDialect,
    events::old_rows,
    read::{
        failing_joins::FailingJoins, partitions::SeenPartitions, ranges, replica, ticket,
        transaction::Reading,
    },
};
use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Plan, TableName},
    },
    fault::Result,
    source::{
        affected::Assumptions,
        backend::{Backend, ChangedAtTable, EventCheck, IndexerChecks, Inspection, Reads, Scan},
        changed_at::ChangedAtUpdates,
        expression::Expression,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    verify::tally::Count,
};

pub struct Postgres {
    pub(super) uri: Uri,
    pub(super) primary: Database,
    pub(super) replica: Option<Database>,
    /// By revision.
    pub(super) replanners: tokio::sync::Mutex<BTreeMap<String, Replanner>>,
    partitions: SeenPartitions,
    failing_joins: FailingJoins,
}

impl Postgres {
    pub fn new(
        uri: &Uri,
        replica: Option<&Uri>,
        connections: usize,
        application: &str,
    ) -> Result<Self> {
        Ok(Self {
            uri: uri.clone(),
            primary: Database::new(uri, connections, application)?,
            replica: replica
                .map(|uri| Database::new(uri, connections, application))
                .transpose()?,
            replanners: Default::default(),
            partitions: SeenPartitions::default(),
            failing_joins: FailingJoins::default(),
        })
    }

    async fn snapshot_on(
        &self,
        client: Connection,
        plan: &Plan,
        limit: Duration,
    ) -> Result<Snapshot> {
        let reading = Reading::begin(
            &self.primary,
            client,
            plan,
            limit,
            self.failing_joins.guards(plan),
        )
        .await?;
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
    async fn ticket(&self, _: &str, transactions: &[Transaction]) -> Result<Ticket> {
        let ids: Vec<_> = transactions.iter().filter_map(Transaction::id).collect();
        ticket::take(&self.primary, &self.uri, &ids).await
    }

    async fn snapshot(&self, plan: &Plan, limit: Duration) -> Result<Snapshot> {
        self.snapshot_on(self.primary.client().await?, plan, limit)
            .await
    }

    fn has_replica(&self) -> bool {
        self.replica.is_some()
    }

    async fn replica_snapshot(
        &self,
        plan: &Plan,
        limit: Duration,
        _: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Snapshot> {
        let replica = self.replica.as_ref().expect("the reader has asked");
        self.snapshot_on(
            replica::replayed(&self.primary, replica, ticket, patience).await?,
            plan,
            limit,
        )
        .await
    }

    async fn scan(&self, plan: &Plan, scan: Scan<'_>) -> Result<Vec<Key>> {
        ranges::scan(&self.primary, &plan.search_path, scan).await
    }

    async fn estimated_rows(&self, table: &TableName) -> Result<i64> {
        Ok(inspect::tables(&self.primary, [table])
            .await?
            .first()
            .map_or(0, |table| table.estimated_rows))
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
        let mut doubts = EventCheck::default();
        for ((table, trust), history) in trusted
            .iter()
            .zip(old_rows::read(&self.primary, plan, trusted).await?)
        {
            if trust.has_lost_old_values(&history) {
                doubts.gap = Some(format!(
                    "{table} may have had a narrower replica identity for a time"
                ));
            }
            if trust.has_compared_wrongly(&history) {
                doubts.distrusted.insert(table.clone());
            }
        }
        Ok(doubts)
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
        clock: &ChangedAtColumn,
        ticks: &ChangedAtUpdates,
    ) -> Result<Vec<Key>> {
        writes::record(&self.primary, plan, schema, clock, ticks).await
    }

    async fn align_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        clock: &ChangedAtColumn,
        range: &KeyRange,
        seed: bool,
    ) -> Result<()> {
        times::align(&self.primary, plan, schema, clock, range, seed).await
    }

    async fn estimated_changed_at_rows(&self, schema: &str) -> Result<i64> {
        times::estimated(&self.primary, schema).await
    }
}
