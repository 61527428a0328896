//! Draws tickets, and opens snapshots that show all that a ticket has seen (rule 2).
//!
//! A snapshot is opened on the replica if there is one. A pipeline may allow a *fallback*, in which
//! the primary is read for a while when the replica is behind or cannot be reached.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{
    backend::Database,
    snapshot::{Snapshot, server_changed},
    ticket::{PATIENCE, Ticket, Transaction},
};
use crate::{
    api::{Names, Reason},
    document::plan::Plan,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
};

/// How long to wait for the replica before falling back to the primary.
const FALLBACK_AFTER: Duration = Duration::from_secs(2);
/// How long to leave the replica alone after a fallback.
const FALLBACK_FOR: Duration = Duration::from_secs(10);

/// How far the replica's clock may be off the primary's, for a plan that reads the clock.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(1);

/// Reads the one database that a revision was built from.
pub struct Reader {
    pub database: Database,
    /// The name of the pipeline's own schema in the database.
    pub schema: String,
    reads_replica: bool,
    allows_fallback: bool,
    last_fallback: Mutex<Option<Instant>>,
    /// The database that every ticket must come from.
    source: SourceId,
}

impl Reader {
    pub fn new(database: Database, names: &Names, allows_fallback: bool, source: SourceId) -> Self {
        Self {
            reads_replica: database.has_replica(),
            database,
            schema: names.database_object(),
            allows_fallback,
            last_fallback: Mutex::default(),
            source,
        }
    }

    /// Returns a reader that leaves the replica alone, unless it is an exact copy of the primary.
    pub fn of_original_rows(self) -> Self {
        Self {
            reads_replica: self.reads_replica && self.database.is_replica_exact(),
            ..self
        }
    }

    /// Draws a ticket that has seen these transactions. Fails if the URI leads to another database
    /// than the revision's.
    pub async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket> {
        let ticket = self.database.ticket(&self.schema, transactions).await?;
        if !ticket.source.is(&self.source) {
            return Err(Fault::new(
                Reason::SourceReplaced,
                "The database is another one, so a new revision must be built.",
            ));
        }
        Ok(ticket)
    }

    /// Opens a snapshot of the plan's tables that includes all that `ticket` has seen. The snapshot
    /// may be read for `limit`.
    pub async fn snapshot(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        limit: Duration,
    ) -> Result<Snapshot> {
        if self.has_fallen_back_lately() || !self.reads_replica {
            return self.snapshot_of_primary(plan, ticket, limit).await;
        }

        match self.snapshot_of_replica(plan, ticket, limit).await {
            Err(fault) if self.allows_fallback && is_replica_trouble(&fault) => {
                tracing::warn!(
                    reason = fault.reason.as_str(),
                    "reading the primary in place of the replica"
                );
                *self.last_fallback.lock() = Some(Instant::now());
                self.snapshot_of_primary(plan, ticket, limit).await
            }
            result => result,
        }
    }

    fn has_fallen_back_lately(&self) -> bool {
        let last_fallback = *self.last_fallback.lock();
        last_fallback.is_some_and(|time| time.elapsed() < FALLBACK_FOR)
    }

    async fn snapshot_of_replica(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        limit: Duration,
    ) -> Result<Snapshot> {
        let patience = if self.allows_fallback {
            FALLBACK_AFTER
        } else {
            PATIENCE
        };
        loop {
            let mut snapshot = self
                .database
                .replica_snapshot(plan, limit, &self.schema, ticket, patience)
                .await?;
            match align_clock(plan, &mut snapshot, ticket).await? {
                ClockSkew::None => return Ok(snapshot),
                ClockSkew::Behind(behind) if behind <= MAX_CLOCK_SKEW => {
                    snapshot.end().await?;
                    tokio::time::sleep(behind).await;
                }
                ClockSkew::Behind(_) | ClockSkew::Ahead => {
                    snapshot.end().await?;
                    return Err(replica_has_another_time());
                }
            }
        }
    }

    async fn snapshot_of_primary(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        limit: Duration,
    ) -> Result<Snapshot> {
        let mut snapshot = self.database.snapshot(plan, limit).await?;

        // After a host name has been pointed elsewhere, two connections of one pool can lead to two
        // servers. A ticket from one server says nothing about the other.
        if snapshot.boot() != ticket.lineage.boot {
            return Err(server_changed());
        }
        if let ClockSkew::Behind(_) = align_clock(plan, &mut snapshot, ticket).await? {
            return Err(Fault::new(
                Reason::SourceUnavailable,
                "The database's clock was set back as a read began, so it is read again.",
            ));
        }
        Ok(snapshot)
    }
}

/// How the clock of a snapshot stands to the time of its ticket.
enum ClockSkew {
    None,
    Behind(Duration),
    /// It is further ahead than the ticket's age explains.
    Ahead,
}

/// A read must not see an earlier time than its ticket did. A higher version could otherwise take a
/// document back across a boundary that it has passed.
async fn align_clock(plan: &Plan, snapshot: &mut Snapshot, ticket: &Ticket) -> Result<ClockSkew> {
    if !plan.has_boundaries() {
        return Ok(ClockSkew::None);
    }
    let micros = snapshot.align_clock(ticket.micros).await?;
    let distance = Duration::from_micros(micros.abs_diff(ticket.micros));
    if micros < ticket.micros {
        Ok(ClockSkew::Behind(distance))
    } else if distance > ticket.taken.elapsed() + MAX_CLOCK_SKEW {
        Ok(ClockSkew::Ahead)
    } else {
        Ok(ClockSkew::None)
    }
}

fn replica_has_another_time() -> Fault {
    Fault::new(
        Reason::ReplicaBehind,
        "The replica's clock is over a second off the primary's, and the documents depend on the \
         time. Keep both clocks in step, as with NTP.",
    )
}

fn is_replica_trouble(fault: &Fault) -> bool {
    matches!(
        fault.reason,
        Reason::ReplicaBehind | Reason::ReplicaUnavailable
    )
}
