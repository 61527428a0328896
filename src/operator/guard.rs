//! The source guard. It has a task to itself, so it protects the primary whatever else hangs.

use std::time::Duration;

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

#[derive(Clone, Default)]
pub struct GuardAssignment {
    pub orders: GuardOrders,
    /// The last that the Secret gave, which outlasts the Secret.
    pub database: Option<Database>,
}

/// `name` is that of the slot and of our publication.
pub async fn run(
    name: String,
    assignments: watch::Receiver<GuardAssignment>,
    reports: watch::Sender<GuardReport>,
) {
    let mut slot_watch = SlotWatch::default();
    loop {
        let GuardAssignment { orders, database } = assignments.borrow().clone();
        let fault = match database.as_ref().and_then(|database| database.slots()) {
            Some(slots) => within(
                DEADLINE,
                "The database",
                protect(slots, &name, &orders, &mut slot_watch, &reports),
            )
            .await
            .err(),
            None => None,
        };
        reports.send_modify(|report| report.fault = fault);
        tokio::time::sleep(AT_REST).await;
    }
}

async fn protect(
    slots: &dyn Slots,
    name: &str,
    orders: &GuardOrders,
    slot_watch: &mut SlotWatch,
    reports: &watch::Sender<GuardReport>,
) -> Result<()> {
    let observation = observe(slots, name, orders).await?;
    let mut result = Ok(());
    // A table that is locked must not keep the others, or the slot, from their turn.
    for protection in protections(orders, &observation, slot_watch, jiff::Timestamp::now()) {
        let done = match &protection {
            Protection::Withdraw(table) => slots.withdraw(name, table).await,
            Protection::SendGenerated => slots.send_generated(name).await,
            Protection::DropSlot => slots.drop_slot(name).await,
        };
        if done.is_ok() {
            tracing::warn!(?protection, "protected the source");
        }
        if done.is_ok() && protection == Protection::DropSlot {
            reports.send_modify(|report| {
                report.slots_dropped += 1;
                report.dropped_bytes = observation
                    .slot
                    .as_ref()
                    .map_or(0, |slot| slot.retained_bytes);
            });
        }
        result = result.and(done);
    }
    result
}

async fn observe(slots: &dyn Slots, name: &str, orders: &GuardOrders) -> Result<GuardObservation> {
    let mut observation = GuardObservation::default();
    if orders.slot_policy != SlotPolicy::Keep {
        observation.slot = slots.slot(name).await?;
    }
    if orders.withdraws_tables {
        let harms = slots.harms(name).await?;
        observation.lacks_generated = harms.lacks_generated;
        observation.unsafe_tables = harms.unsafe_tables;
    }
    Ok(observation)
}
