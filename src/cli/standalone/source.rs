//! The database as these commands read it. They write nothing to it, so they cannot draw real tickets.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    document::{plan::Plan, version::TicketNumber},
    fault::Result,
    source::{
        Database,
        snapshot::Snapshot,
        ticket::{Ticket, Transaction},
    },
    sync::{adapters::Tickets, standalone::TicketCounter},
};

/// Numbers the reads of this process. Every read goes to the one server that `--db` names, so a later
/// read sees all that an earlier one saw, as rule 2 demands.
pub struct CountedTickets {
    pub database: Database,
    pub counter: Arc<TicketCounter>,
}

#[async_trait]
impl Tickets for CountedTickets {
    async fn ticket(&self, _: &[Transaction]) -> Result<Ticket> {
        Ok(Ticket {
            number: self.counter.next(),
            first_number: TicketNumber::default(),
            source: Default::default(),
            lineage: Default::default(),
            micros: Timestamp::now().as_microsecond(),
            taken: Instant::now(),
            lacks_a_transaction: false,
        })
    }

    /// A command reads the one server that it was given.
    async fn require_present_server(&self, _: &Ticket) -> Result<()> {
        Ok(())
    }

    async fn snapshot(&self, plan: &Plan, _: &Ticket, time_limit: Duration) -> Result<Snapshot> {
        self.database.snapshot(plan, time_limit).await
    }
}
