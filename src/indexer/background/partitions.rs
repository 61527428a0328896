//! Reports a partition that documents may have been built from, and that has gone again before the
//! operator saw it. Such a partition leaves no trace in the catalog, and no event for its rows.

use std::time::Duration;

use crate::{fault::Result, source::Database, sync::contracts::Reports};

const CHECK_EVERY: Duration = Duration::from_secs(3);

pub async fn watch(database: Database, reports: impl Reports) {
    loop {
        tokio::time::sleep(CHECK_EVERY).await;
        if let Err(fault) = report_lost_partitions(&database, &reports).await {
            tracing::debug!("cannot look at the partitions: {fault}");
        }
    }
}

async fn report_lost_partitions(database: &Database, reports: &impl Reports) -> Result<()> {
    let lost = database.lost_partitions().await?;
    if !lost.is_empty() {
        reports
            .record_gap("a partition was detached or dropped")
            .await?;
        database.forget_partitions(&lost);
    }
    Ok(())
}
