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
    source::postgres::{database::Database, identity, inspect, publication::Publication, publishing, slot},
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
        if let Some(database) = database {
            let fault = within(DEADLINE, "PostgreSQL", protect(&database, &name, &orders, &reports)).await.err();
            reports.send_modify(|report| report.fault = fault);
        }
        tokio::time::sleep(AT_REST).await;
    }
}

async fn protect(
    database: &Database,
    name: &str,
    orders: &GuardOrders,
    reports: &watch::Sender<GuardReport>,
) -> Result<()> {
    let look = look(database, name, orders).await?;
    let mut result = Ok(());
    // A table that is locked must not keep the others, or the slot, from their turn.
    for protection in protections(orders, &look) {
        let done = match &protection {
            Protection::Withdraw(table) => publishing::withdraw(database, name, table).await,
            Protection::SendGenerated => publishing::send_generated(database, name).await,
            Protection::DropSlot => slot::remove(database, name).await,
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

async fn look(database: &Database, name: &str, orders: &GuardOrders) -> Result<GuardLook> {
    let mut look = GuardLook::default();
    if orders.drops_slot_above.is_some() {
        look.retained_bytes = slot::read(database, name).await?.map(|slot| slot.retained_bytes);
    }
    if orders.withdraws_tables
        && let Some(publication) = Publication::read(database, name).await?
        && publication.sends_updates
    {
        let tables = inspect::tables(database, publication.tables().collect::<Vec<_>>()).await?;
        look.lacks_generated = tables.iter().any(|table| publication.lacks_generated(table));
        let unsafe_tables = tables.into_iter().filter(|table| !identity::is_safe_to_publish(table));
        look.unsafe_tables = unsafe_tables.map(|table| table.name).collect();
    }
    Ok(look)
}
