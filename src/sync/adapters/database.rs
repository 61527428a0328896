//! A PostgreSQL or MySQL database as a `Source`.

use std::time::Duration;

use async_trait::async_trait;

use crate::{
    document::{
        key::{Key, KeyRange},
        plan::Plan,
    },
    fault::Result,
    source::{
        Database,
        dialect::Dialect,
        direction::Direction,
        ranges,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    sync::contracts::Source,
    verify::tally::Count,
};

/// The part of a `Source` that differs between a pipeline and a command that runs on its own.
#[async_trait]
pub trait Tickets: Send + Sync {
    async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket>;

    async fn require_present_server(&self, ticket: &Ticket) -> Result<()>;

    async fn snapshot(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        time_limit: Duration,
    ) -> Result<Snapshot>;
}

pub struct DatabaseSource<T> {
    pub database: Database,
    pub plan: Plan,
    pub tickets: T,
}

#[async_trait]
impl<T: Tickets> Source for DatabaseSource<T> {
    fn dialect(&self) -> &'static dyn Dialect {
        self.database.dialect()
    }

    async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket> {
        self.tickets.ticket(transactions).await
    }

    async fn require_present_server(&self, ticket: &Ticket) -> Result<()> {
        self.tickets.require_present_server(ticket).await
    }

    async fn snapshot(&self, ticket: &Ticket, time_limit: Duration) -> Result<Snapshot> {
        self.tickets.snapshot(&self.plan, ticket, time_limit).await
    }

    async fn next_range(&self, after: Option<Key>, rows: usize) -> Result<KeyRange> {
        ranges::next_of_root(&self.database, &self.plan, after, rows).await
    }

    async fn ids_in(&self, range: &KeyRange, limit: usize) -> Result<(Vec<Key>, Option<KeyRange>)> {
        ranges::ids(&self.database, &self.plan, range, limit).await
    }

    async fn outer_ids(&self) -> Result<Vec<Key>> {
        ranges::outer_ids(&self.database, &self.plan).await
    }

    async fn ids_beside_each(
        &self,
        places: &[Key],
        direction: Direction,
        rows: usize,
    ) -> Result<Vec<Key>> {
        ranges::ids_beside_each(&self.database, &self.plan, places, direction, rows).await
    }

    async fn rows_without_own_id(&self, range: &KeyRange) -> Result<Count> {
        // Such rows of a view or a query are found as documents are built, and are rejected.
        if self.plan.derived_root().is_some() {
            return Ok(Count::default());
        }
        self.database.without_own_id(&self.plan, range).await
    }

    async fn exclude_failing_join_rows(&self) -> Result<bool> {
        self.database.exclude_failing_join_rows(&self.plan).await
    }
}
