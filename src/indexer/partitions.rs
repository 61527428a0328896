//! Reports a partition that documents may have been built from, and that has gone before the operator saw it.

use std::{sync::Arc, time::Duration};

use super::context::Indexer;
use crate::fault::Result;

const LOOK_EVERY: Duration = Duration::from_secs(3);

pub(super) async fn run(indexer: Arc<Indexer>) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if let Err(fault) = look(&indexer).await {
            tracing::debug!("cannot look at the partitions: {fault}");
        }
    }
}

async fn look(indexer: &Indexer) -> Result<()> {
    let reader = &indexer.reader;
    let gone = reader.database.lost_partitions().await?;
    if !gone.is_empty() {
        indexer
            .report_gap("a partition was detached or dropped")
            .await?;
        reader.database.forget_partitions(&gone);
    }
    Ok(())
}
