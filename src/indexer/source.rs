//! The database as a pipeline uses it: with real tickets, a replica, and change events.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    api::Reason,
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Plan, TableName},
    },
    fault::{Fault, Result},
    ledger::PipelineLedger,
    protocol::lineage::Lineage,
    source::{
        Database,
        affected::Assumptions,
        backend::EventCheck,
        changed_at::ChangedAtUpdates,
        expression::Expression,
        reader::Reader,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    sync::{adapters::Tickets, contracts::ChangeSource},
};

/// Gives tickets only from a server that the operator has compared with the index (rule 9). Nothing
/// from a staging copy is therefore ever written, even while the operator is down.
pub struct BelievedTickets {
    reader: Reader,
    ledger: PipelineLedger,
    revision: String,
    /// The server that the ledger last said to believe.
    believed: Mutex<Option<Lineage>>,
}

impl BelievedTickets {
    pub fn new(reader: Reader, ledger: PipelineLedger, revision: &str) -> Self {
        Self {
            reader,
            ledger,
            revision: revision.into(),
            believed: Mutex::default(),
        }
    }

    /// Reads from the ledger which server to believe, and remembers it.
    async fn read_believed(&self) -> Result<Option<Lineage>> {
        let believed = self.ledger.lineages().await?.remove(&self.revision);
        self.believed.lock().clone_from(&believed);
        Ok(believed)
    }

    fn believes(&self, lineage: &Lineage) -> bool {
        self.believed
            .lock()
            .as_ref()
            .is_some_and(|believed| believed.is_same_server(lineage))
    }
}

#[async_trait]
impl Tickets for BelievedTickets {
    async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket> {
        let ticket = self.reader.ticket(transactions).await?;
        if self.believes(&ticket.lineage) {
            return Ok(ticket);
        }

        // The operator may have compared this server since the ledger was last read.
        self.read_believed().await?;
        if self.believes(&ticket.lineage) {
            return Ok(ticket);
        }
        Err(uncompared_server())
    }

    /// The operator names a boot in the ledger only once it has seen that the server's tickets have
    /// not gone back.
    async fn require_present_server(&self, ticket: &Ticket) -> Result<()> {
        match self.read_believed().await? {
            Some(believed) if believed.is_same_boot(&ticket.lineage) => Ok(()),
            _ => Err(uncompared_server()),
        }
    }

    async fn snapshot(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        time_limit: Duration,
    ) -> Result<Snapshot> {
        self.reader.snapshot(plan, ticket, time_limit).await
    }
}

fn uncompared_server() -> Fault {
    Fault::new(
        Reason::ComparingSource,
        "The indexers have reached a server that the operator has not compared with the index yet, \
         so they hold its changes.",
    )
}

pub struct DatabaseChanges {
    pub database: Database,
    pub plan: Plan,
    /// The pipeline's own schema in that database.
    pub schema: String,
    /// Is told when an event has had a value on which a join's expression fails.
    pub failing_join_seen: Arc<Notify>,
}

#[async_trait]
impl ChangeSource for DatabaseChanges {
    async fn check_events(
        &self,
        assumptions: &BTreeMap<TableName, Assumptions>,
    ) -> Result<EventCheck> {
        self.database.check_events(&self.plan, assumptions).await
    }

    async fn prepare_changed_at(&self) -> Result<()> {
        self.database
            .register_changed_at(&self.plan, &self.schema)
            .await
    }

    async fn record_changed_at(
        &self,
        column: &ChangedAtColumn,
        updates: &ChangedAtUpdates,
    ) -> Result<Vec<Key>> {
        self.database
            .record_changed_at(&self.plan, &self.schema, column, updates)
            .await
    }

    fn note_failing_join(&self) {
        self.failing_join_seen.notify_one();
    }

    async fn ids_where(&self, range: &KeyRange, condition: &Expression) -> Result<Vec<Key>> {
        self.database.ids_where(&self.plan, range, condition).await
    }
}
