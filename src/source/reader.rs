//! Reads rows as of a ticket, on the replica if there is one.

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

/// With a fallback, how long to wait for the replica, and then how long to leave it alone.
const FALLBACK_AFTER: Duration = Duration::from_secs(2);
const FALLBACK_FOR: Duration = Duration::from_secs(10);

pub struct Reader {
    pub database: Database,
    /// The pipeline's own, in that database.
    pub schema: String,
    fallback: bool,
    fell_back: Mutex<Option<Instant>>,
    source: SourceId,
}

impl Reader {
    pub fn new(database: Database, names: &Names, fallback: bool, source: SourceId) -> Self {
        Self {
            database,
            schema: names.database_object(),
            fallback,
            fell_back: Mutex::default(),
            source,
        }
    }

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

    /// A view of the plan's tables that includes all that `ticket` has seen, and may be read for `limit`.
    pub async fn snapshot(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        limit: Duration,
    ) -> Result<Snapshot> {
        let is_resting = self
            .fell_back
            .lock()
            .is_some_and(|since| since.elapsed() < FALLBACK_FOR);
        if is_resting || !self.database.has_replica() {
            return self.snapshot_of_primary(plan, ticket, limit).await;
        }
        let patience = if self.fallback {
            FALLBACK_AFTER
        } else {
            PATIENCE
        };
        match self
            .database
            .replica_snapshot(plan, limit, &self.schema, ticket, patience)
            .await
        {
            Err(fault)
                if self.fallback
                    && matches!(
                        fault.reason,
                        Reason::ReplicaBehind | Reason::ReplicaUnavailable
                    ) =>
            {
                tracing::warn!(
                    reason = fault.reason.as_str(),
                    "reading the primary in place of the replica"
                );
                *self.fell_back.lock() = Some(Instant::now());
                self.snapshot_of_primary(plan, ticket, limit).await
            }
            result => result,
        }
    }

    /// After a host name has been pointed elsewhere, two connections of one pool can lead to two servers.
    async fn snapshot_of_primary(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        limit: Duration,
    ) -> Result<Snapshot> {
        let snapshot = self.database.snapshot(plan, limit).await?;
        if snapshot.boot() == ticket.lineage.boot {
            Ok(snapshot)
        } else {
            Err(server_changed())
        }
    }
}
