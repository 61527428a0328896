//! Keeps the list of values on which a join's expression fails up to date, for the pulse to report.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::context::Indexer;

/// A search reads whole tables, so it gets this small a share of the time.
const PAUSE_FACTOR: u32 = 100;
const LEAST_PAUSE: Duration = Duration::from_secs(10);

pub(super) async fn run(indexer: Arc<Indexer>) {
    let (reader, plan) = (&indexer.reader, &indexer.layout.plan);
    if plan.fallible_joins().next().is_none() {
        return;
    }
    // With none known, only an event or a failed statement can bring one.
    let mut is_due = true;
    loop {
        let start = Instant::now();
        if is_due || !reader.database.failing_joins(plan).is_empty() {
            is_due = reader.database.refresh_failing_joins(plan).await.is_err();
        }
        tokio::time::sleep(PAUSE_FACTOR * start.elapsed()).await;
        is_due |= tokio::time::timeout(LEAST_PAUSE, indexer.failing_join_seen.notified())
            .await
            .is_ok();
    }
}
