//! A ticket is a rising number that is drawn from the database before each read (rule 2), and that
//! becomes the version of the documents which are built from the read (rule 3).

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    document::version::TicketNumber,
    protocol::{lineage::Lineage, source_id::SourceId},
};

/// How long one attempt waits for a ticket or for a replica. The attempt then fails, so that its
/// caller can report the wait.
pub const PATIENCE: Duration = Duration::from_secs(5);

const MICROS_PER_SECOND: i64 = 1_000_000;

/// A ticket's number, with what the database said of itself when the ticket was drawn.
#[derive(Clone, Debug)]
pub struct Ticket {
    pub number: TicketNumber,
    /// The lowest number since the last failover. Any ticket from before the failover is lower
    /// still, even if its transaction was lost.
    pub first_number: TicketNumber,
    pub source: SourceId,
    pub lineage: Lineage,
    /// The time by the database's clock, which also stamps events.
    pub micros: i64,
    /// When the ticket was drawn, by this process's clock.
    pub taken: Instant,
    /// Whether the ticket was to see a transaction that this database does not have. The event of
    /// that transaction comes from another history.
    pub lacks_a_transaction: bool,
}

impl Ticket {
    /// Returns the database's time in seconds, by which retention is judged.
    pub fn seconds(&self) -> i64 {
        self.micros / MICROS_PER_SECOND
    }
}

/// How an event names the transaction that made it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transaction {
    /// The low 32 bits of PostgreSQL's transaction id.
    Id(u32),
    /// MySQL's global transaction identifier.
    Gtid(String),
}

impl Transaction {
    /// Returns PostgreSQL's transaction id, or `None` for a transaction of MySQL's.
    pub fn id(&self) -> Option<u32> {
        match self {
            Self::Id(id) => Some(*id),
            Self::Gtid(_) => None,
        }
    }
}
