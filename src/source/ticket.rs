//! Rules 2 and 3: take a ticket, then read; the ticket is the version.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    document::version::TicketNumber,
    protocol::{lineage::Lineage, source_id::SourceId},
};

/// How long one attempt waits for a ticket or a replica, before its caller gets to report the wait.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// What an event calls the transaction that made it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transaction {
    /// The low 32 bits of its id.
    Id(u32),
    Gtid(String),
}

impl Transaction {
    pub fn id(&self) -> Option<u32> {
        if let Self::Id(id) = self {
            Some(*id)
        } else {
            None
        }
    }
}

#[derive(Clone, Debug)]
pub struct Ticket {
    pub number: TicketNumber,
    /// The lowest number since the last failover. Any that was issued before is lower still, even
    /// if it was lost.
    pub first_number: TicketNumber,
    pub source: SourceId,
    pub lineage: Lineage,
    /// The database's clock, which also stamps events.
    pub micros: i64,
    pub taken: Instant,
    /// It was to see a transaction that this database does not have: that event is from another history.
    pub lacks_a_transaction: bool,
}

impl Ticket {
    /// The time by which retention is judged.
    pub fn seconds(&self) -> i64 {
        self.micros / 1_000_000
    }
}
