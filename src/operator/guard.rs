//! The source guard. It has a task to itself, so it protects the primary whatever else hangs.

use std::time::Duration;

use tokio::sync::watch;

use super::{
    decide::{guard::protections, pace::AT_REST},
    model::{GuardLook, GuardOrders, GuardReport, Protection},
    runtime::deadline::within,
};
use crate::{
    fault::Result,
    source::{Database, backend::Slots},
};

const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct Assignment {
    pub orders: GuardOrders,
    /// The last that the Secret gave, which outlasts the Secret.
    pub database: Option<Database>,
}

/// `name` is that of the slot and of our publication.
pub async fn run(name: String, assignments: watch::Receiver<Assignment>, reports: watch::Sender<GuardReport>) {
    loop {
        let Assignment { orders, database } = assignments.borrow().clone();
        let fault = match database.as_ref().and_then(|database| database.slots()) {
            Some(slots) => within(DEADLINE, "The database", protect(slots, &name, &orders, &reports)).await.err(),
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
    reports: &watch::Sender<GuardReport>,
) -> Result<()> {
    let look = look(slots, name, orders).await?;
    let mut result = Ok(());
    // A table that is locked must not keep the others, or the slot, from their turn.
    for protection in protections(orders, &look) {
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
                report.dropped_bytes = look.retained_bytes.unwrap_or(0);
            });
        }
        result = result.and(done);
    }
    result
}

async fn look(slots: &dyn Slots, name: &str, orders: &GuardOrders) -> Result<GuardLook> {
    let mut look = GuardLook::default();
    if orders.drops_slot_above.is_some() {
        look.retained_bytes = slots.retained_bytes(name).await?;
    }
    if orders.withdraws_tables {
        let harms = slots.harms(name).await?;
        look.lacks_generated = harms.lacks_generated;
        look.unsafe_tables = harms.unsafe_tables;
    }
    Ok(look)
}
