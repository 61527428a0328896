//! What the indexer, the operator and the commands ask of a database server.
//!
//! A [`Backend`] is the sum of several small traits, one for each topic. Wherever a method takes a
//! `schema`, that is the name of the pipeline's own schema, and never one of the user's.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;

use super::{
    affected::Assumptions,
    catalog::Catalog,
    changed_at::ChangedAtUpdates,
    dialect::Dialect,
    expression::Expression,
    observation::{ObservationRequest, Planned, Slot, SourceObservation},
    planner::Draft,
    query_facts::QueryFacts,
    schema::{Analysis, Table},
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
    source::{changed_at::NewRows, direction::Direction},
    verify::tally::Count,
};

/// A primary, and perhaps its replica. No connection is made until the first request.
pub type Database = Arc<dyn Backend>;

/// All that one kind of database server must be able to do.
pub trait Backend: Reads + IndexerChecks + ChangedAtTable + Capture + Checks {
    fn inspection(&self) -> &dyn Inspection;

    fn dialect(&self) -> &'static dyn Dialect {
        self.inspection().dialect()
    }
}

/// Reads the catalog, and plans specs against it.
#[async_trait]
pub trait Inspection: Send + Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    /// Finds the table that a spec names as `written`. The outer error is a failure of the
    /// database, and the inner error is a mistake in the spec.
    async fn resolve(&self, written: &str) -> Result<Result<Table>>;

    /// Returns the tables that a foreign key links to `table`, in either direction.
    async fn neighbours(&self, table: &TableName) -> Result<Vec<Table>>;

    /// Returns the other tables of a table's schema that have one of these columns or names. They
    /// may be related to the table although no foreign key says so.
    async fn tables_beside(
        &self,
        table: &TableName,
        columns: &[String],
        names: &[String],
    ) -> Result<Vec<Table>>;

    /// Finds what a view or a query gives and reads, and whether it can be used. `admitted` are the
    /// entry's `functions`. The inner error is a mistake in the spec.
    async fn examine(
        &self,
        catalog: &Catalog,
        subject: QuerySubject<'_>,
        admitted: &[String],
    ) -> Result<Result<QueryFacts>>;

    /// Returns the columns that an entry's query gives. The inner error is a mistake in the spec.
    async fn outline(&self, entry: &Entry) -> Result<Result<Table>>;

    /// Finds an expression's type and what the expression reads. The inner error completes a
    /// sentence about the expression.
    async fn analyse(
        &self,
        catalog: &Catalog,
        table: &Table,
        expression: &Expression,
        references: Vec<Reference>,
        admitted: &[String],
    ) -> Result<Result<Analysis, String>>;

    /// Plans a spec, and has the database try the plan's statements. Without a `schema`, each
    /// `changedAt` shows its initial value.
    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft>;

    /// Plans a spec on a standby, or for a login that may only read.
    ///
    /// The plan builds the same documents as a plan from `draft`, but may not be fit for following
    /// changes. The default is for a database in which `draft` writes nothing.
    async fn draft_without_writing(&self, entries: &[Entry]) -> Result<Draft> {
        self.draft(entries, None).await
    }

    /// Returns true if this login may do on this server all that `draft` does.
    async fn can_judge_expressions(&self) -> Result<bool> {
        Ok(true)
    }
}

/// A table that the statement of a node reads whole, according to EXPLAIN.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WholeScan {
    /// The index of the node in the plan.
    pub node: usize,
    /// The table's name or its alias.
    pub table: String,
    /// About how many rows the table has.
    pub rows: i64,
}

/// What [`Inspection::examine`] is asked about.
#[derive(Clone, Copy)]
pub enum QuerySubject<'a> {
    View(&'a Table),
    /// A query that is known to be one SELECT, in parentheses.
    Query(&'a Expression),
}

/// A request for some columns of the rows in a range.
pub struct Scan<'a> {
    pub table: &'a TableName,
    /// The columns that `range` bounds, and by which the rows are sorted.
    pub key: &'a [Column],
    /// The columns to return.
    pub columns: &'a [Column],
    pub range: &'a KeyRange,
    /// How many rows to skip at the start of the range.
    pub offset: usize,
    pub limit: usize,
}

/// Draws tickets, and reads the user's rows.
#[async_trait]
pub trait Reads: Send + Sync {
    /// Draws a ticket that has seen these transactions.
    async fn ticket(&self, schema: &str, transactions: &[Transaction]) -> Result<Ticket>;

    /// Opens a snapshot on the primary. Each statement in the snapshot may run for `limit`.
    async fn snapshot(&self, plan: &Plan, limit: Duration) -> Result<Snapshot>;

    fn has_replica(&self) -> bool;

    /// Says whether a replica of this kind of database copies the primary's files. A replica that
    /// repeats the primary's changes in its own tables can come to have other rows.
    fn is_replica_exact(&self) -> bool;

    /// Waits for up to `patience` until the replica has all that `ticket` has seen, and then opens
    /// a snapshot on the replica.
    async fn replica_snapshot(
        &self,
        plan: &Plan,
        limit: Duration,
        schema: &str,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Snapshot>;

    /// Returns the requested columns of each row as a key.
    async fn scan(&self, plan: &Plan, scan: Scan<'_>) -> Result<Vec<Key>>;

    /// Runs a statement of `Statements::derived_ids`, and returns each row as a key.
    async fn list_ids(&self, plan: &Plan, statement: &str) -> Result<Vec<Key>>;

    /// Returns the ids of the root's first and last rows, in the order of the plan's range key.
    async fn outer_ids(&self, plan: &Plan) -> Result<Vec<Key>>;

    /// Returns the ids of up to `rows` root rows beside each of these values of the range key. Each
    /// value costs one lookup in the key's index. There must be at least one value.
    async fn ids_beside_each(
        &self,
        plan: &Plan,
        places: &[Key],
        direction: Direction,
        rows: usize,
    ) -> Result<Vec<Key>>;

    /// Returns the ids of the root's rows in a range that meet a user's condition.
    async fn ids_where(
        &self,
        plan: &Plan,
        range: &KeyRange,
        condition: &Expression,
    ) -> Result<Vec<Key>>;

    /// Counts the root's rows in a range that have no id of their own. The count relies neither on
    /// a constraint nor on the builder.
    async fn without_own_id(&self, plan: &Plan, range: &KeyRange) -> Result<Count>;

    /// Returns a table's number of rows according to the database's statistics.
    async fn estimated_rows(&self, table: &TableName) -> Result<i64>;

    /// Runs the statement of a user's check, which must give one number.
    async fn count(&self, search_path: &str, statement: &str) -> Result<i64>;

    /// Waits until the server has been told to end each query that was given up. A process calls
    /// this before it exits. The default is for a server that notices a closed connection by
    /// itself.
    async fn end_abandoned_queries(&self) {}
}

/// Returns the fault for a check's statement that the server has refused with this message.
///
/// The usual advice is to run `indexpipe check` or `indexpipe sql`. That would not help here, since
/// neither command looks at a check's statement.
pub fn refused_check(server: &str, message: &str) -> Fault {
    let fix = "Correct its sql, or grant the pipeline's user what it reads.";
    Fault::new(Reason::InvalidExpression, with_fix(server, message, fix))
}

/// What the catalog says against the assumptions of a batch of events.
#[derive(Default)]
pub struct EventCheck {
    /// The tables whose old and new values cannot be compared.
    pub distrusted: BTreeSet<TableName>,
    /// Set if the events may hide some affected documents. The text says why.
    pub gap: Option<String>,
}

/// Looks for troubles that only an indexer can notice. Each default is for a database in which the
/// trouble cannot arise.
#[async_trait]
pub trait IndexerChecks: Send + Sync {
    /// Checks what a batch took on trust from its events against the catalog.
    async fn check_events(
        &self,
        _plan: &Plan,
        _trusted: &BTreeMap<TableName, Assumptions>,
    ) -> Result<EventCheck> {
        Ok(EventCheck::default())
    }

    /// Returns the partitions that this process has read, and that have since gone without a trace.
    async fn lost_partitions(&self) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }

    /// Stops `lost_partitions` from returning these partitions.
    fn forget_partitions(&self, _partitions: &[u32]) {}

    /// Finds the rows on which a join's expression fails, and leaves them out of later queries.
    ///
    /// This is called after a statement has failed on a row. Returns true if a join may have been
    /// the cause, so that the caller should retry.
    async fn exclude_failing_join_rows(&self, _plan: &Plan) -> Result<bool> {
        Ok(false)
    }

    /// Finds all the rows on which a join's expression fails afresh, so that rows which have been
    /// corrected are no longer left out.
    async fn refresh_failing_joins(&self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// Returns a warning for each join expression that is known to fail on some rows.
    fn failing_joins(&self, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }
}

/// Keeps the changed-at table, which records when each column under `changedAt` last changed.
#[async_trait]
pub trait ChangedAtTable: Send + Sync {
    async fn create_changed_at(&self, schema: &str) -> Result<()>;

    async fn drop_changed_at(&self, schema: &str) -> Result<()>;

    /// Creates all that a plan's changed-at columns need beside the table itself.
    async fn register_changed_at(&self, plan: &Plan, schema: &str) -> Result<()>;

    /// Records what a batch of events did to one column. An observed time never moves backwards.
    ///
    /// A row that gets another key takes its time along. Returns the keys that times were carried
    /// to.
    async fn record_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        changed_at: &ChangedAtColumn,
        updates: &ChangedAtUpdates,
    ) -> Result<Vec<Key>>;

    /// Records a change for each row in the range that holds another value than the recorded one.
    async fn align_changed_at(
        &self,
        plan: &Plan,
        schema: &str,
        changed_at: &ChangedAtColumn,
        range: &KeyRange,
        new_rows: NewRows,
    ) -> Result<()>;

    async fn estimated_changed_at_rows(&self, schema: &str) -> Result<i64>;
}

/// Manages what the operator keeps in the database so that changes can be followed.
#[async_trait]
pub trait Capture: Send + Sync {
    /// Reads all that a full observation needs to know of the database.
    async fn observe(&self, request: ObservationRequest<'_>) -> Result<SourceObservation>;

    /// Returns which database and server this is, as a new pipeline would find them. The database
    /// need not be fit for a pipeline.
    async fn site(&self) -> Result<Site>;

    /// Plans the pipeline's spec for a new revision. Fails unless the database fits the spec.
    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned>;

    /// Commits a marker, and returns the ticket of the marker's transaction.
    async fn mark(&self, names: &Names, content: &str) -> Result<Ticket>;

    /// Counts the transactions that began before a marker's transaction, and that may still commit
    /// changes which the log will lack.
    async fn open_before(&self, marker: u64) -> Result<i64>;

    /// Lets the server give tickets again after `ClosedTickets` were observed. Every ticket from then
    /// on is higher than `above`.
    async fn open_tickets(&self, schema: &str, above: u64) -> Result<()>;

    /// Removes what the pipeline created in order to follow the log. The slot and the changed-at
    /// table stay.
    async fn release(&self, pipeline: &IndexPipeline) -> Result<()>;

    /// Does what `release` does and drops the slot too, provided that this database is still the
    /// `former` site. Never touches the `present` site, which the pipeline uses now.
    async fn leave(
        &self,
        pipeline: &IndexPipeline,
        former: &Site,
        present: Option<&Site>,
    ) -> Result<()>;

    /// Returns the methods for slots, or `None` for a database with an `observation::Binlog`.
    fn slots(&self) -> Option<&dyn Slots>;
}

/// The ways in which a publication would make the application's updates fail.
#[derive(Clone, Debug, Default)]
pub struct Harms {
    /// The published tables in which updates would fail.
    pub unsafe_tables: BTreeSet<TableName>,
    /// Updates of some table would fail because the publication leaves out a stored generated
    /// column.
    pub lacks_generated: bool,
}

/// Manages a replication slot, which keeps the log for its reader, and a publication, which lists
/// the tables that the slot passes on. The slot and the publication share one `name`.
#[async_trait]
pub trait Slots: Send + Sync {
    /// Makes the publication hold exactly those of `tables` that are safe to publish.
    async fn publish(&self, name: &str, tables: &BTreeSet<TableName>) -> Result<()>;

    /// Creates the slot. Returns false if that cannot be done yet, since older transactions are
    /// still open.
    async fn create_slot(&self, name: &str, fails_over: bool) -> Result<bool>;

    async fn drop_slot(&self, name: &str) -> Result<()>;

    async fn slot(&self, name: &str) -> Result<Option<Slot>>;

    /// Finds out whether the publication makes the application's updates fail.
    async fn harms(&self, name: &str) -> Result<Harms>;

    /// Takes a table out of the publication.
    async fn withdraw(&self, name: &str, table: &TableName) -> Result<()>;

    /// Makes the publication pass on stored generated columns.
    async fn send_generated(&self, name: &str) -> Result<()>;
}

/// What a check has found, as messages for the user.
#[derive(Default)]
pub struct CheckFindings {
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

/// Serves the commands `indexpipe check` and `indexpipe sql`.
#[async_trait]
pub trait Checks: Send + Sync {
    /// Checks the server's settings, the user's rights on the server, and the replica if there is
    /// one.
    async fn check_server(&self) -> Result<CheckFindings>;

    /// Checks a plan against the database, and returns the findings with the plan's tables.
    async fn check_plan(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        scope: CheckScope,
    ) -> Result<(CheckFindings, Vec<Table>)>;

    /// Returns the tables that the database would read whole for one document of a view or a query.
    async fn whole_scans(&self, plan: &Plan) -> Result<BTreeSet<WholeScan>>;

    /// Returns the script that a DBA runs so that a user who owns nothing can run the pipeline. The
    /// inner error is a problem that no script can fix.
    async fn script(
        &self,
        pipeline: &IndexPipeline,
        draft: &Draft,
        user: &str,
    ) -> Result<Result<String, String>>;

    /// Returns advice on how to replace a table's key with no harm to the application. The advice
    /// is appended to a message, and may be empty.
    fn advice_on_keys(&self) -> &'static str;
}

/// How much of the database a check looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckScope {
    TablesOnly,
    /// The tables, and also all that it takes to follow their changes.
    TablesAndCapture,
}
