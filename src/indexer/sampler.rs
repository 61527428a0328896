//! While another index is live, measures on a sample of changes how far ahead or behind it is.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::mpsc::Receiver;

use super::context::Indexer;
use crate::{
    document::{address::Address, key::Key},
    fault::Result,
    search::read::StoredDocument,
    verify::{compare::Comparison, forms::Leniency},
};

const WATCH_FOR: Duration = Duration::from_secs(10);

pub(super) async fn run(indexer: Arc<Indexer>, mut samples: Receiver<Key>) {
    while let Some(key) = samples.recv().await {
        let is_shadow = watch(&indexer, &key).await.unwrap_or(false);
        tokio::time::sleep(Duration::from_secs(if is_shadow { 1 } else { 15 })).await;
        // The one that has waited meanwhile is stale.
        drop(samples.try_recv());
    }
}

/// Says whether there is another live index to compare with.
async fn watch(indexer: &Indexer, key: &Key) -> Result<bool> {
    let (engine, alias, start) = (&indexer.engine, &indexer.config.names.alias, Instant::now());
    let mut address = Address::unrouted(indexer.layout.plan.id_of(key));
    if indexer.layout.plan.routing.is_some() {
        address = engine
            .copies(&indexer.index, &[&address.id])
            .await?
            .nearest(&address);
    }
    let (addresses, leniency) = ([address], Leniency::default());
    // The live index may have another model's.
    let vectors: Vec<_> = indexer
        .config
        .embeddings
        .iter()
        .map(|embedding| embedding.field.clone())
        .collect();
    let comparison = Comparison {
        ignore: &vectors,
        shared_fields_only: true,
        leniency: Some(&leniency),
    };
    let mut is_first_look = true;
    loop {
        let live = engine.get(alias, &addresses, true).await?.pop().flatten();
        let own = engine
            .get(&indexer.index, &addresses, true)
            .await?
            .pop()
            .flatten();
        let Some(own) = own.filter(|own| live.as_ref().is_none_or(|live| live.index != own.index))
        else {
            return Ok(false);
        };
        let agrees = live.as_ref().map(StoredDocument::json).is_some_and(|live| {
            comparison
                .differences(own.json(), live)
                .substance
                .is_empty()
        });
        if agrees || start.elapsed() > WATCH_FOR {
            let mut lags = indexer.health.lags.lock();
            match (agrees, is_first_look) {
                (true, true) => lags.live_ahead += 1,
                (true, false) => lags.live_behind.record(start.elapsed()),
                (false, _) => lags.live_never += 1,
            }
            return Ok(true);
        }
        is_first_look = false;
        tokio::time::sleep((start.elapsed() / 4).max(Duration::from_millis(50))).await;
    }
}
