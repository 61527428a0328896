//! The guard, which protects the source from failing updates and from a slot that is over its
//! budget.
//!
//! The guard has a task to itself, so that it protects the primary whatever else hangs.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

use super::{
    decide::{
        pace::AT_REST,
        source::guard::{SlotWatch, protections},
    },
    model::{GuardObservation, GuardOrders, GuardReport, Protection},
    runtime::deadline::within,
};
use crate::{
    api::SlotPolicy,
    fault::Result,
    source::{Database, backend::Slots},
};

const DEADLINE: Duration = Duration::from_secs(30);

/// What the passes of a pipeline give to its guard.
#[derive(Clone, Default)]
pub struct GuardAssignment {
    pub orders: GuardOrders,
    /// The last database that the Secret led to. The guard keeps it if the Secret is deleted.
    pub database: Option<Database>,
}

/// Checks the source every few seconds, until the task is dropped. `name` is the name of both the
/// slot and our publication.
pub async fn run(
    name: String,
    assignments: watch::Receiver<GuardAssignment>,
    reports: watch::Sender<GuardReport>,
) {
    let mut guard = Guard {
        name,
        slot_watch: SlotWatch::default(),
        reports,
    };
    loop {
        let GuardAssignment { orders, database } = assignments.borrow().clone();

        let mut fault = None;
        if let Some(database) = &database
            && let Some(slots) = database.slots()
        {
            let protecting = guard.protect(slots, &orders);
            fault = within(DEADLINE, "The database", protecting).await.err();
        }
        guard.reports.send_modify(|report| report.fault = fault);

        tokio::time::sleep(AT_REST).await;
    }
}

struct Guard {
    /// The name of the slot and of our publication.
    name: String,
    slot_watch: SlotWatch,
    reports: watch::Sender<GuardReport>,
}

impl Guard {
    /// Observes the source, and applies each protection that the source needs. Returns the fault
    /// of the first protection that failed.
    async fn protect(&mut self, slots: &dyn Slots, orders: &GuardOrders) -> Result<()> {
        let observation = self.observe(slots, orders).await?;
        let needed = protections(orders, &observation, &mut self.slot_watch, Timestamp::now());

        // A failure does not end the loop, because one locked table must not keep the other tables
        // or the slot from their turn.
        let mut first_fault = None;
        for protection in needed {
            if let Err(fault) = self.apply(slots, &protection).await {
                first_fault.get_or_insert(fault);
                continue;
            }
            tracing::warn!(?protection, "protected the source");
            if protection == Protection::DropSlot {
                self.report_dropped_slot(&observation);
            }
        }

        match first_fault {
            Some(fault) => Err(fault),
            None => Ok(()),
        }
    }

    /// Reads only what the orders allow the guard to act on.
    async fn observe(&self, slots: &dyn Slots, orders: &GuardOrders) -> Result<GuardObservation> {
        let mut observation = GuardObservation::default();
        if orders.slot_policy != SlotPolicy::Keep {
            observation.slot = slots.slot(&self.name).await?;
        }
        if orders.withdraws_tables {
            let harms = slots.harms(&self.name).await?;
            observation.lacks_generated = harms.lacks_generated;
            observation.unsafe_tables = harms.unsafe_tables;
        }
        Ok(observation)
    }

    async fn apply(&self, slots: &dyn Slots, protection: &Protection) -> Result<()> {
        match protection {
            Protection::Withdraw(table) => slots.withdraw(&self.name, table).await,
            Protection::SendGenerated => slots.send_generated(&self.name).await,
            Protection::DropSlot => slots.drop_slot(&self.name).await,
        }
    }

    fn report_dropped_slot(&self, observation: &GuardObservation) {
        let slot = observation.slot.as_ref();
        let retained_bytes = slot.map_or(0, |slot| slot.retained_bytes);
        self.reports.send_modify(|report| {
            report.slots_dropped += 1;
            report.dropped_bytes = retained_bytes;
        });
    }
}
