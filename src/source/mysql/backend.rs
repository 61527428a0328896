//! Implements `Backend` for MySQL, with the parts that read rows and keep `changedAt`.
//!
//! The other parts are in `capture::operator`, `checks::commands` and `catalog::inspection`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_trait::async_trait;

use super::{
    catalog::tables,
    changed_at::{times, writes},
    connection::{
        calls::Connection,
        error::{CallError, DENIED},
        pool::Pool,
        uri::Uri,
    },
    dialect::MySqlDialect,
    expressions::parsing,
    own_schema::{self, CHANGED_AT_TABLE},
    read::{ranges, replica::Replica, ticket, transaction::ReadTransaction},
};
use crate::{
    api::Reason,
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Plan, TableName},
    },
    fault::{Fault, Result},
    source::changed_at::NewRows,
    source::{
        backend::{Backend, ChangedAtTable, IndexerChecks, Inspection, Reads, Scan, refused_check},
        changed_at::ChangedAtUpdates,
        direction::Direction,
        expression::Expression,
        planner::Draft,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    verify::tally::Count,
};

/// A MySQL primary, and perhaps its replica.
pub struct MySql {
    pub(super) primary: Pool,
    pub(super) replica: Option<Replica>,
    /// The latest draft of each revision, by the revision's id.
    pub(super) drafts: tokio::sync::Mutex<BTreeMap<String, CachedDraft>>,
}

/// A revision's spec as it was last planned. It is kept to save planning at every observation.
pub(super) struct CachedDraft {
    /// The digest of everything that the draft was made from.
    pub inputs_digest: String,
    pub draft: Draft,
}

impl MySql {
    /// Makes a pool of at most `connections` for each server, without connecting yet.
    pub fn new(uri: &Uri, replica: Option<&Uri>, connections: usize, application: &str) -> Self {
        Self {
            primary: Pool::new(uri, connections, application),
            replica: replica.map(|uri| Replica::new(Pool::new(uri, connections, application))),
            drafts: Default::default(),
        }
    }
}

impl Backend for MySql {
    fn inspection(&self) -> &dyn Inspection {
        &self.primary
    }
}

/// Indexers need no checks of their own. MySQL's events can be taken at their word, and the binlog
/// has every migration.
impl IndexerChecks for MySql {}

#[async_trait]
impl Reads for MySql {
    async fn ticket(&self, schema: &str, transactions: &[Transaction]) -> Result<Ticket> {
        ticket::take(&self.primary, schema, transactions).await
    }

    async fn snapshot(&self, plan: &Plan, limit: Duration) -> Result<Snapshot> {
        let connection = self.primary.get().await?;
        begin_snapshot(connection, plan, limit).await
    }

    fn is_replica_exact(&self) -> bool {
        false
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
        let connection = replica.wait_for_ticket(schema, ticket, patience).await?;
        begin_snapshot(connection, plan, limit).await
    }

    async fn scan(&self, _plan: &Plan, scan: Scan<'_>) -> Result<Vec<Key>> {
        ranges::scan(&self.primary, scan).await
    }

    async fn list_ids(&self, _plan: &Plan, statement: &str) -> Result<Vec<Key>> {
        ranges::list_ids(&self.primary, statement).await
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
        let names = BTreeSet::from([table.clone()]);
        let found = tables::describe(&self.primary, &names).await?;
        Ok(found.first().map_or(0, |table| table.estimated_rows))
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

    async fn count(&self, _search_path: &str, statement: &str) -> Result<i64> {
        // The line break ends a comment on the statement's last line.
        let subquery = format!("({}\n)", statement.trim().trim_end_matches(';'));
        let checked = parsing::parse(&subquery).map_err(|problem| {
            Fault::new(Reason::InvalidExpression, format!("Its sql {problem}."))
        })?;

        let query = format!("select cast({} as signed)", checked.sql);
        let connection = self.primary.get().await?;
        match connection.query_read_only(&query).await {
            Ok(result) => Ok(result.number()),
            Err(error) => Err(fault_of_check(error)),
        }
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
        times::create_table(&self.primary, schema).await
    }

    async fn drop_changed_at(&self, schema: &str) -> Result<()> {
        own_schema::drop_tables(&self.primary, schema, &[CHANGED_AT_TABLE]).await
    }

    /// Does nothing, since the changed-at table is all that a plan needs on MySQL.
    async fn register_changed_at(&self, _plan: &Plan, _schema: &str) -> Result<()> {
        Ok(())
    }

    async fn record_changed_at(
        &self,
        _plan: &Plan,
        schema: &str,
        watched: &ChangedAtColumn,
        updates: &ChangedAtUpdates,
    ) -> Result<Vec<Key>> {
        writes::record(&self.primary, schema, watched, updates).await
    }

    async fn align_changed_at(
        &self,
        _plan: &Plan,
        schema: &str,
        watched: &ChangedAtColumn,
        range: &KeyRange,
        new_rows: NewRows,
    ) -> Result<()> {
        times::align(&self.primary, schema, watched, range, new_rows).await
    }

    async fn estimated_changed_at_rows(&self, schema: &str) -> Result<i64> {
        times::count_estimated(&self.primary, schema).await
    }
}

async fn begin_snapshot(connection: Connection, plan: &Plan, limit: Duration) -> Result<Snapshot> {
    let transaction = ReadTransaction::begin(connection, plan, limit).await?;
    Ok(Snapshot::new(&MySqlDialect, Box::new(transaction), limit))
}

/// Returns the fault for an error in a check's own statement.
fn fault_of_check(error: CallError) -> Fault {
    let is_users_mistake = error.is_about_the_statement() || error.has_code_in(&DENIED);
    match error.server_error() {
        Some(refusal) if is_users_mistake => refused_check("MySQL", &refusal.message),
        _ => error.into(),
    }
}
