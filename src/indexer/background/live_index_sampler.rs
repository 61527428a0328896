//! While another index is live, measures on a sample of changes how far ahead or behind it is.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc::Receiver, time::Instant};

use crate::{
    document::{address::Address, key::Key, plan::Plan},
    fault::Result,
    indexer::health::Health,
    protocol::indexer_config::IndexerConfig,
    search::{Engine, read::StoredDocument},
    verify::{compare::Comparison, forms::Leniency},
};

/// A change that the live index lacks for this long counts as one that it never gets.
const WATCH_FOR: Duration = Duration::from_secs(10);
const SHORTEST_POLL: Duration = Duration::from_millis(50);
const PAUSE_AS_SHADOW: Duration = Duration::from_secs(1);
const PAUSE_OTHERWISE: Duration = Duration::from_secs(15);

pub struct LiveIndexSampler {
    engine: Engine,
    health: Arc<Health>,
    plan: Plan,
    own_index: String,
    alias: String,
    /// These are not compared, since the live index may have another model's vectors.
    vector_fields: Vec<String>,
}

/// When the live index had a change, beside our own index.
enum Arrival {
    Earlier,
    Later(Duration),
    Never,
}

impl LiveIndexSampler {
    pub fn new(config: &IndexerConfig, engine: &Engine, health: &Arc<Health>) -> Self {
        Self {
            engine: engine.clone(),
            health: health.clone(),
            plan: config.plan.clone(),
            own_index: config.names.index(&config.revision),
            alias: config.names.alias.clone(),
            vector_fields: config
                .embeddings
                .iter()
                .map(|embedding| embedding.field.clone())
                .collect(),
        }
    }

    /// Each sample is the key of a document that has just been written to our own index.
    pub async fn run(self, mut samples: Receiver<Key>) {
        while let Some(key) = samples.recv().await {
            let mut pause = PAUSE_OTHERWISE;
            if let Ok(Some(arrival)) = self.watch(&key).await {
                self.record(arrival);
                pause = PAUSE_AS_SHADOW;
            }
            tokio::time::sleep(pause).await;

            // The sample that has waited meanwhile is stale.
            samples.try_recv().ok();
        }
    }

    /// Waits until the live index agrees with ours on a document. Returns `None` if ours is the live
    /// index, or has no such document.
    async fn watch(&self, key: &Key) -> Result<Option<Arrival>> {
        let started_at = Instant::now();
        let address = self.address_in_own_index(key).await?;
        let mut is_first_poll = true;
        loop {
            let live = self.fetch(&self.alias, &address).await?;
            let Some(own) = self.fetch(&self.own_index, &address).await? else {
                return Ok(None);
            };
            if let Some(live) = &live {
                if live.index == own.index {
                    return Ok(None);
                }
                if self.agree(&own, live) {
                    let arrival = if is_first_poll {
                        Arrival::Earlier
                    } else {
                        Arrival::Later(started_at.elapsed())
                    };
                    return Ok(Some(arrival));
                }
            }
            if started_at.elapsed() > WATCH_FOR {
                return Ok(Some(Arrival::Never));
            }
            is_first_poll = false;
            tokio::time::sleep(SHORTEST_POLL.max(started_at.elapsed() / 4)).await;
        }
    }

    async fn address_in_own_index(&self, key: &Key) -> Result<Address> {
        let unrouted = Address::unrouted(self.plan.id_of(key));
        if self.plan.routing.is_none() {
            return Ok(unrouted);
        }
        let copies = self.engine.copies(&self.own_index, &[&unrouted.id]).await?;
        Ok(copies.nearest(&unrouted))
    }

    async fn fetch(&self, index: &str, address: &Address) -> Result<Option<StoredDocument>> {
        let mut documents = self
            .engine
            .get(index, std::slice::from_ref(address), true)
            .await?;
        Ok(documents.pop().flatten())
    }

    fn agree(&self, own: &StoredDocument, live: &StoredDocument) -> bool {
        let comparison = Comparison {
            ignore: &self.vector_fields,
            shared_fields_only: true,
            leniency: Some(&Leniency::default()),
        };
        comparison
            .differences(own.json(), live.json())
            .substance
            .is_empty()
    }

    fn record(&self, arrival: Arrival) {
        let mut lags = self.health.lags.lock();
        match arrival {
            Arrival::Earlier => lags.live_ahead += 1,
            Arrival::Later(delay) => lags.live_behind.record(delay),
            Arrival::Never => lags.live_never += 1,
        }
    }
}
