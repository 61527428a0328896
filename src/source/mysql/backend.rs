//! MySQL as a `Backend`: reading, and `changedAt`.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;

use super::{
    catalog::tables,
    changed_at::{times, writes},
    connection::{
        error::{CallError, DENIED},
        pool::{Connection, Pool},
        uri::Uri,
    },
    dialect::MySqlDialect,
    expressions::parsing,
    read::{ranges, replica::Replica, ticket, transaction::Reading},
};
use crate::{
    api::Reason,
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Plan, TableName},
    },
    fault::{Fault, Result},
    source::{
        backend::{Backend, ChangedAtTable, IndexerChecks, Inspection, Reads, Scan, refused_check},
        changed_at::ChangedAtUpdates,
        expression::Expression,
        planner::Draft,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    verify::tally::Count,
};

pub struct MySql {
    pub(super) primary: Pool,
    pub(super) replica: Option<Replica>,
    /// By revision: its spec as it last planned, with the digest of all that this rested on.
    pub(super) drafts: tokio::sync::Mutex<BTreeMap<String, (String, Draft)>>,
}

impl MySql {
    pub fn new(uri: &Uri, replica: Option<&Uri>, connections: usize, application: &str) -> Self {
        let pool = |uri| Pool::new(uri, connections, application);
        Self {
            primary: pool(uri),
            replica: replica.map(pool).map(Replica::new),
            drafts: Default::default(),
        }
    }
}

impl Backend for MySql {
    fn inspection(&self) -> &dyn Inspection {
        &self.primary
    }
}

/// Events say all that they seem to, and the log has every migration.
impl IndexerChecks for MySql {}

/// Returns the fault for an error in a check's own statement.
fn fault_of_check(error: CallError) -> Fault {
    match error.refusal() {
        Some(refusal) if error.is_about_the_statement() || error.is_among(&DENIED) => {
            refused_check("MySQL", &refusal.message)
        }
        _ => error.into(),
    }
}

async fn snapshot_on(connection: Connection, plan: &Plan, limit: Duration) -> Result<Snapshot> {
    Ok(Snapshot::new(
        &MySqlDialect,
        Box::new(Reading::begin(connection, plan, limit).await?),
        limit,
    ))
}

#[async_trait]
impl Reads for MySql {
    async fn ticket(&self, schema: &str, transactions: &[Transaction]) -> Result<Ticket> {
        ticket::take(&self.primary, schema, transactions).await
    }

    async fn snapshot(&self, plan: &Plan, limit: Duration) -> Result<Snapshot> {
        snapshot_on(self.primary.get().await?, plan, limit).await
    }

    fn has_replica(&self) -> bool {
        self.replica.is_some()
    }

    async fn replica_snapshot(
        &self,
        plan: &Plan,
        limit: Duration,
        schema: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Snapshot> {
        let replica = self.replica.as_ref().expect("the reader has asked");
        snapshot_on(
            replica.applied(schema, ticket, patience).await?,
            plan,
            limit,
        )
        .await
    }

    async fn scan(&self, _: &Plan, scan: Scan<'_>) -> Result<Vec<Key>> {
        ranges::scan(&self.primary, scan).await
    }

    async fn estimated_rows(&self, table: &TableName) -> Result<i64> {
        Ok(tables::describe(&self.primary, &[table.clone()].into())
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

    async fn count(&self, _: &str, statement: &str) -> Result<i64> {
        let subquery = format!("({}\n)", statement.trim().trim_end_matches(';'));
        let checked = parsing::parse(&subquery).map_err(|problem| {
            Fault::new(Reason::InvalidExpression, format!("Its sql {problem}."))
        })?;

        let query = format!("select cast({} as signed)", checked.sql);
        let connection = self.primary.get().await?;
        let answer = connection.ask_read_only(&query).await;
        Ok(answer.map_err(fault_of_check)?.count())
    }

    async fn end_abandoned_queries(&self) {
        self.primary.finish_kills().await;
        if let Some(replica) = &self.replica {
            replica.pool.finish_kills().await;
        }
    }
}

#[async_trait]
impl ChangedAtTable for MySql {
    async fn create_changed_at(&self, schema: &str) -> Result<()> {
        times::create(&self.primary, schema).await
    }

    async fn drop_changed_at(&self, schema: &str) -> Result<()> {
        ticket::drop_tables(&self.primary, schema, &[times::TABLE]).await
    }

    /// The one table is all that they need.
    async fn register_changed_at(&self, _: &Plan, _: &str) -> Result<()> {
        Ok(())
    }

    async fn record_changed_at(
        &self,
        _: &Plan,
        schema: &str,
        clock: &ChangedAtColumn,
        ticks: &ChangedAtUpdates,
    ) -> Result<Vec<Key>> {
        writes::record(&self.primary, schema, clock, ticks).await
    }

    async fn align_changed_at(
        &self,
        _: &Plan,
        schema: &str,
        clock: &ChangedAtColumn,
        range: &KeyRange,
        seed: bool,
    ) -> Result<()> {
        times::align(&self.primary, schema, clock, range, seed).await
    }

    async fn estimated_changed_at_rows(&self, schema: &str) -> Result<i64> {
        times::estimated(&self.primary, schema).await
    }
}
