//! What the indexer, the operator and the commands ask of a database. `schema` is always the pipeline's own.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;

use super::{
    affected::Assumptions,
    changed_at::ChangedAtUpdates,
    dialect::Dialect,
    expression::Expression,
    observation::{ObservationRequest, Planned, Slot, SourceObservation},
    planner::Draft,
    schema::{Analysis, Catalog, Table},
    snapshot::Snapshot,
    text::with_fix,
    ticket::{Ticket, Transaction},
};
use crate::{
    api::{Entry, IndexPipeline, Names, Reason},
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Column, Plan, Reference, TableName},
    },
    fault::{Fault, Result},
    protocol::lineage::Site,
    verify::tally::Count,
};

/// A primary, and perhaps its replica. It connects when it is first asked something.
pub type Database = Arc<dyn Backend>;

pub trait Backend: Reads + IndexerChecks + ChangedAtTable + Capture + Checks {
    fn inspection(&self) -> &dyn Inspection;

    fn dialect(&self) -> &'static dyn Dialect {
        self.inspection().dialect()
    }
}

/// The catalog, and planning against it.
#[async_trait]
pub trait Inspection: Send + Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    /// The outer error is the database's; the inner one is the spec's.
    async fn resolve(&self, written: &str) -> Result<Result<Table>>;
    /// The tables that this one points at, and that point at it.
    async fn neighbours(&self, table: &TableName) -> Result<Vec<Table>>;
    /// An expression's type and what it reads. The inner error completes a sentence about it.
    async fn analyse(
        &self,
        catalog: &Catalog,
        table: &Table,
        expression: &Expression,
        references: Vec<Reference>,
    ) -> Result<Result<Analysis, String>>;
    /// Plans a spec, and has the database try the result. Without `schema`, `changedAt` shows its initial value.
    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft>;

    /// Plans a spec on a standby, or for a login that may only read. The plan builds the same documents
    /// as that of `draft`, but it may not be fit for following changes. The default is for a database
    /// in which `draft` writes nothing.
    async fn draft_without_writing(&self, entries: &[Entry]) -> Result<Draft> {
        self.draft(entries, None).await
    }

    /// Returns true if this login may do on this server all that `draft` does.
    async fn can_judge_expressions(&self) -> Result<bool> {
        Ok(true)
    }
}

/// `columns` of some rows in a range, in the order of `key`.
pub struct Scan<'a> {
    pub table: &'a TableName,
    pub key: &'a [Column],
    pub columns: &'a [Column],
    pub range: &'a KeyRange,
    pub offset: usize,
    pub limit: usize,
}

/// Tickets, and the user's rows.
#[async_trait]
pub trait Reads: Send + Sync {
    /// One that has seen these transactions.
    async fn ticket(&self, schema: &str, transactions: &[Transaction]) -> Result<Ticket>;
    /// Of the primary. `limit` is for each statement.
    async fn snapshot(&self, plan: &Plan, limit: Duration) -> Result<Snapshot>;
    fn has_replica(&self) -> bool;
    /// First waits until the replica has all that `ticket` has seen.
    async fn replica_snapshot(
        &self,
        plan: &Plan,
        limit: Duration,
        schema: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Snapshot>;

    async fn scan(&self, plan: &Plan, scan: Scan<'_>) -> Result<Vec<Key>>;
    /// The ids of the rows in a range of the root that meet a user's condition.
    async fn ids_where(
        &self,
        plan: &Plan,
        range: &KeyRange,
        condition: &Expression,
    ) -> Result<Vec<Key>>;
    /// The rows in a range of the root that have no id of their own. It rests on no constraint, and not on the builder.
    async fn without_own_id(&self, plan: &Plan, range: &KeyRange) -> Result<Count>;
    /// By the database's statistics.
    async fn estimated_rows(&self, table: &TableName) -> Result<i64>;
    /// A check's own statement, which must give one number.
    async fn count(&self, search_path: &str, statement: &str) -> Result<i64>;

    /// Before the process exits: waits until the server has been told to end each query that was given up. The default
    /// is for a server that notices a closed connection by itself.
    async fn end_abandoned_queries(&self) {}
}

/// Neither `indexpipe check` nor `indexpipe sql` looks at a check's statement, so their usual advice would not help.
pub fn refused_check(server: &str, said: &str) -> Fault {
    let fix = "Correct its sql, or grant the pipeline's user what it reads.";
    Fault::new(Reason::InvalidExpression, with_fix(server, said, fix))
}

/// What the catalog says against a batch of events.
#[derive(Default)]
pub struct EventCheck {
    /// Tables whose old and new values cannot be compared.
    pub distrusted: BTreeSet<TableName>,
    pub gap: Option<String>,
}

/// What only an indexer can notice. The defaults are for a database that has no such trap.
#[async_trait]
pub trait IndexerChecks: Send + Sync {
    async fn check_events(
        &self,
        _plan: &Plan,
        _trusted: &BTreeMap<TableName, Assumptions>,
    ) -> Result<EventCheck> {
        Ok(EventCheck::default())
    }

    /// Partitions that were read, and that have left no trace since.
    async fn lost_partitions(&self) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }

    fn forget_partitions(&self, _partitions: &[u32]) {}

    /// After a statement has failed on a row: whether that may have been a join's value which is now stepped around.
    async fn exclude_failing_join_rows(&self, _plan: &Plan) -> Result<bool> {
        Ok(false)
    }

    /// Finds all such values afresh, so that those which have been corrected are forgotten.
    async fn refresh_failing_joins(&self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// A warning for each expression that has some.
    fn failing_joins(&self, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }
}

/// The table behind `changedAt`.
#[async_trait]
pub trait ChangedAtTable: Send + Sync {
    async fn create_changed_at(&self, schema: &str) -> Result<()>;
    async fn drop_changed_at(&self, schema: &str) -> Result<()>;
    /// Makes all that a plan's clocks need beside that table.
    async fn register_changed_at(&self, plan: &Plan, schema: &str) -> Result<()>;
    /// Never moves an observed time backwards. Gives the keys that times were carried to.
    async fn record_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        clock: &ChangedAtColumn,
        ticks: &ChangedAtUpdates,
    ) -> Result<Vec<Key>>;
    /// Restarts each clock whose row holds another value than the recorded one. With `seed`, a new row takes `initial`.
    async fn align_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        clock: &ChangedAtColumn,
        range: &KeyRange,
        seed: bool,
    ) -> Result<()>;
    async fn estimated_changed_at_rows(&self, schema: &str) -> Result<i64>;
}

/// What the operator keeps in the database, so that changes can be followed.
#[async_trait]
pub trait Capture: Send + Sync {
    async fn observe(&self, request: ObservationRequest<'_>) -> Result<SourceObservation>;
    /// Returns which database and server this is, as a new pipeline would find them. It need not be fit
    /// for a pipeline.
    async fn site(&self) -> Result<Site>;
    /// Plans the pipeline's spec for a new revision. Fails unless the database fits it.
    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned>;
    /// Commits a marker.
    async fn mark(&self, names: &Names, content: &str) -> Result<Ticket>;
    /// How many transactions that began before a marker's may still commit changes that the log will lack.
    async fn open_before(&self, marker: u64) -> Result<i64>;
    /// Ends a `observation::Closure`. Every ticket from then on is higher than `above`.
    async fn open_tickets(&self, schema: &str, above: u64) -> Result<()>;
    /// Removes what the log was followed by, but for a slot. `changedAt` stays.
    async fn release(&self, pipeline: &IndexPipeline) -> Result<()>;
    /// The same with the slot, if this is still that site. It never touches `present`, the one that is now in use.
    async fn leave(
        &self,
        pipeline: &IndexPipeline,
        former: &Site,
        present: Option<&Site>,
    ) -> Result<()>;
    /// `None` for a database with an `observation::Binlog`.
    fn slots(&self) -> Option<&dyn Slots>;
}

/// Published tables in which the application's updates would fail.
#[derive(Clone, Debug, Default)]
pub struct Harms {
    pub unsafe_tables: BTreeSet<TableName>,
    /// Some table's would, for a stored generated column that the publication leaves out.
    pub lacks_generated: bool,
}

/// A log that is kept for its reader, and has only the tables that are published. `name` is that of both.
#[async_trait]
pub trait Slots: Send + Sync {
    /// Makes the publication hold just those of these tables that are safe to publish.
    async fn publish(&self, name: &str, tables: &BTreeSet<TableName>) -> Result<()>;
    /// False while older transactions are open.
    async fn create_slot(&self, name: &str, fails_over: bool) -> Result<bool>;
    async fn drop_slot(&self, name: &str) -> Result<()>;
    async fn slot(&self, name: &str) -> Result<Option<Slot>>;
    async fn harms(&self, name: &str) -> Result<Harms>;
    async fn withdraw(&self, name: &str, table: &TableName) -> Result<()>;
    async fn send_generated(&self, name: &str) -> Result<()>;
}

#[derive(Default)]
pub struct Findings {
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

/// For `indexpipe check` and `indexpipe sql`.
#[async_trait]
pub trait Checks: Send + Sync {
    /// The server's settings, the user's rights on it, and the replica if there is one.
    async fn check_server(&self) -> Result<Findings>;
    /// Gives the plan's tables too. With `schema_only`, what it takes to follow their changes is left out.
    async fn check_plan(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        schema_only: bool,
    ) -> Result<(Findings, Vec<Table>)>;
    /// What a DBA runs so that a user who owns nothing can run the pipeline. The inner error is what no script can fix.
    async fn script(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        user: &str,
    ) -> Result<Result<String, String>>;
    /// How to replace a table's key with no harm to the application, to follow a message. May be empty.
    fn advice_on_keys(&self) -> &'static str;
}
