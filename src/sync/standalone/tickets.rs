//! Ticket numbers for a process that writes nothing to the database.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::document::{
    plan::Plan,
    version::{TicketNumber, Version},
};

/// Counts from 1 in each process, and skips ahead when it meets a document with a higher version.
///
/// The numbers stay far below those of any database's tickets. A pipeline that later takes over the
/// index can therefore write over every document.
#[derive(Default)]
pub struct TicketCounter {
    last: AtomicU64,
}

impl TicketCounter {
    pub fn next(&self) -> TicketNumber {
        TicketNumber(self.last.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Makes sure that every later ticket can write and delete over this version.
    pub fn rise_above(&self, plan: &Plan, version: Version) {
        // In a routed plan each ticket takes two versions.
        let versions_per_ticket = plan.delete_version(TicketNumber(1)).0;
        self.last
            .fetch_max(version.0 / versions_per_ticket, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::plan::Template;

    #[test]
    fn the_next_ticket_is_the_lowest_that_outranks_a_version() {
        let routing = Template {
            written: String::new(),
            literals: Vec::new(),
            columns: Vec::new(),
        };
        for plan in [
            Plan::default(),
            Plan {
                routing: Some(routing),
                ..Plan::default()
            },
        ] {
            for version in (0..50).map(Version) {
                let counter = TicketCounter::default();
                counter.rise_above(&plan, version);
                let ticket = counter.next();
                assert!(plan.delete_version(ticket) > version);
                assert!(plan.delete_version(TicketNumber(ticket.0 - 1)) <= version);
            }
        }
    }
}
