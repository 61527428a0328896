//! The database that documents are built from.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;

use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, TableName},
    },
    fault::Result,
    source::{
        affected::Assumptions,
        backend::EventCheck,
        changed_at::ChangedAtUpdates,
        dialect::Dialect,
        direction::Direction,
        expression::Expression,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    verify::tally::Count,
};

/// The rows of one plan's tables.
///
/// The contract is rule 2: take a ticket, then read.
///
/// - Each ticket has a higher number than every ticket that was taken before it.
/// - A snapshot for a ticket shows one committed state of the database. That state includes all
///   that this ticket or any earlier ticket has waited for. It may include later commits too.
#[async_trait]
pub trait Source: Send + Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    /// Takes a ticket, after waiting until these transactions are visible.
    async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket>;

    /// Fails unless the ticket comes from the very server whose rows the index is to hold, and that
    /// server is known not to have gone back in time since it was started.
    async fn require_present_server(&self, ticket: &Ticket) -> Result<()>;

    /// Begins a read for a ticket. The read may last for `time_limit`.
    async fn snapshot(&self, ticket: &Ticket, time_limit: Duration) -> Result<Snapshot>;

    /// Returns the range of the root's next `rows` rows. The last range is open at its end.
    async fn next_range(&self, after: Option<Key>, rows: usize) -> Result<KeyRange>;

    /// Returns up to `limit` ids from the start of a range of the root, and what is left of the
    /// range. Rows that a filter excludes are among them.
    async fn ids_in(&self, range: &KeyRange, limit: usize) -> Result<(Vec<Key>, Option<KeyRange>)>;

    /// Returns the ids of the root's first and last rows.
    async fn outer_ids(&self) -> Result<Vec<Key>>;

    /// Returns the ids of up to `rows` rows beside each of these values of the plan's range key.
    /// Rows that a filter excludes are among them.
    async fn ids_beside_each(
        &self,
        places: &[Key],
        direction: Direction,
        rows: usize,
    ) -> Result<Vec<Key>>;

    /// Counts the rows in a range of the root whose id is null, or is another row's too.
    async fn rows_without_own_id(&self, range: &KeyRange) -> Result<Count>;

    /// Finds the rows on which a join's expression fails, and leaves them out of later reads.
    /// Returns true if it found new ones, so that a read which has failed should be tried again.
    async fn exclude_failing_join_rows(&self) -> Result<bool>;
}

/// What following a database's changes takes, beside reading its rows.
#[async_trait]
pub trait ChangeSource: Send + Sync {
    /// Holds what was assumed about a batch of events against the catalog.
    async fn check_events(
        &self,
        assumptions: &BTreeMap<TableName, Assumptions>,
    ) -> Result<EventCheck>;

    /// Makes all that the plan's `changedAt` columns need in the database. It can be repeated.
    async fn prepare_changed_at(&self) -> Result<()>;

    /// Records when a column's values changed. A ticket that is taken afterwards sees these times.
    /// Returns the new keys of the rows whose key has changed, since their times have moved there.
    async fn record_changed_at(
        &self,
        column: &ChangedAtColumn,
        updates: &ChangedAtUpdates,
    ) -> Result<Vec<Key>>;

    /// Takes note that an event had a value on which a join's expression fails.
    fn note_failing_join(&self);

    /// Returns the ids of the rows in a range of the root that meet a user's condition.
    async fn ids_where(&self, range: &KeyRange, condition: &Expression) -> Result<Vec<Key>>;
}
