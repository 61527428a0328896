//! Keeps up to date the list of rows on which a join's expression fails, for the health report.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Notify, time::Instant};

use crate::{document::plan::Plan, source::Database};

/// A search for those rows reads whole tables, so the pause after it is this many times as long.
const PAUSE_FACTOR: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_secs(10);

/// `seen_in_event` is told whenever an event has had a value on which a join's expression fails.
pub async fn watch(database: Database, plan: Plan, seen_in_event: Arc<Notify>) {
    if plan.fallible_joins().next().is_none() {
        return;
    }
    let mut is_search_due = true;
    loop {
        // While no such row is known, only an event or a failed statement can bring one. While some
        // are known, only a search shows that they have been corrected.
        let started_at = Instant::now();
        if is_search_due || !database.failing_joins(&plan).is_empty() {
            is_search_due = database.refresh_failing_joins(&plan).await.is_err();
        }
        tokio::time::sleep(PAUSE_FACTOR * started_at.elapsed()).await;

        let notified = tokio::time::timeout(SHORTEST_PAUSE, seen_in_event.notified()).await;
        is_search_due |= notified.is_ok();
    }
}
