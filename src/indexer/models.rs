//! The loop that has a revision's texts embedded, and its calls to the models.
//!
//! The loop works in only one of a revision's indexers, so that the rate limit holds for all of them.

use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::join_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{health::Health, loops::LoopParts};
use crate::{
    api::Embedding,
    document::embedding::TextId,
    embedding::Model,
    fault::Result,
    ledger::vector_cache::{CLAIM_DURATION, VectorCache},
    protocol::records::IndexerLoop,
    stream::GroupProgress,
    sync::{
        contracts::{Activity, Monitor, Texts, VectorMaker, VectorQueue},
        work::Embedder,
    },
};

const IDLE_WAIT: Duration = Duration::from_millis(500);
/// A model's turn ends after this long, so that a slow model's vectors reach the index as they come.
const TURN: Duration = Duration::from_secs(3);

/// The models of a revision's embeddings.
pub struct Models {
    models: Vec<Model>,
    cache_filler: CacheFiller,
    health: Arc<Health>,
}

/// Has one model at a time fill the vector cache.
struct CacheFiller {
    cache: VectorCache,
    monitor: Arc<dyn Monitor>,
    shutdown: CancellationToken,
}

/// Works through the queue for vectors, whenever this indexer has the work topic's first partition.
pub async fn follow_vector_queue(
    parts: LoopParts,
    mut queue: impl VectorQueue,
    mut models: Models,
    work: GroupProgress,
) {
    let Some(mut embedder) = Embedder::new(&parts.context, &parts.target) else {
        return;
    };
    while !parts.shutdown.is_cancelled() {
        let is_our_job = work.has_first_partition();
        let mut has_written = false;
        if is_our_job && !models.models.iter().all(Model::is_paused) {
            has_written = embedder.take_page(&mut queue, &mut models).await;
        }

        let trouble = if is_our_job {
            models.models.iter().find_map(Model::trouble)
        } else {
            None
        };
        models.health.set_model_trouble(trouble);

        parts.context.monitor().switch_to(Activity::Idle);
        if !has_written {
            parts
                .shutdown
                .run_until_cancelled(tokio::time::sleep(IDLE_WAIT))
                .await;
        }
    }
}

impl Models {
    pub fn new(
        embeddings: &[Embedding],
        secrets_folder: &Path,
        cache: VectorCache,
        health: &Arc<Health>,
        shutdown: CancellationToken,
    ) -> Self {
        let mut models = Vec::new();
        for embedding in embeddings {
            models.push(Model::new(
                embedding.clone(),
                secrets_folder,
                health.metrics.meter(embedding),
            ));
        }
        let monitor = health.monitor(IndexerLoop::Vectors);
        Self {
            models,
            cache_filler: CacheFiller {
                cache,
                monitor,
                shutdown,
            },
            health: health.clone(),
        }
    }
}

#[async_trait]
impl VectorMaker for Models {
    async fn make_vectors(&mut self, texts: &[Texts]) -> Result<BTreeSet<TextId>> {
        let mut turns = Vec::new();
        for (model, texts) in self.models.iter().zip(texts) {
            turns.push(self.cache_filler.take_turn(model, texts));
        }
        let mut answered = BTreeSet::new();
        for text_ids in join_all(turns).await {
            answered.extend(text_ids?);
        }
        Ok(answered)
    }
}

impl CacheFiller {
    /// Returns the texts for which it has put the model's answer in the cache.
    async fn take_turn(&self, model: &Model, texts: &Texts) -> Result<Vec<TextId>> {
        // A text on which the server hangs must not be among the first every time.
        let mut remaining: Vec<&TextId> = texts.ids().collect();
        let first = fastrand::usize(..remaining.len().max(1));
        remaining.rotate_left(first);

        let mut answered = Vec::new();
        let started_at = Instant::now();
        while !remaining.is_empty()
            && started_at.elapsed() < TURN
            && !self.shutdown.is_cancelled()
            && model.is_ready()
        {
            let (requests, texts_per_request) = model.capacity();
            let count = remaining.len().min(requests * texts_per_request);
            let wanted: Vec<&TextId> = remaining.drain(..count).collect();

            // Every running revision sees a new text at once, and only one of them is to pay for it.
            let claimed = self.cache.claim(&model.embedding, &wanted).await?;
            let mut sending = Vec::new();
            for text_ids in claimed.chunks(texts_per_request) {
                sending.push(self.embed(model, text_ids, texts));
            }
            tokio::select! {
                sent = join_all(sending) => answered.extend(sent.concat()),
                () = self.renew_claims_for_ever(&claimed) => {}
            }
            self.cache.release(&claimed).await?;
        }
        Ok(answered)
    }

    /// Sends one request to the model, and stores its answers. Returns the texts that it answered.
    async fn embed(&self, model: &Model, text_ids: &[&TextId], texts: &Texts) -> Vec<TextId> {
        let request: Vec<&str> = text_ids.iter().map(|id| texts.text_of(id)).collect();
        let mut answers = Vec::new();
        for (position, answer) in model.embed(&request).await {
            answers.push((text_ids[position], answer));
        }

        // The answers are paid for, so they wait for the engine however long it is away.
        self.monitor
            .persist(|| self.cache.store(&model.embedding, &answers))
            .await;
        self.monitor.switch_to(Activity::Idle);
        answers.into_iter().map(|(id, _)| id.clone()).collect()
    }

    async fn renew_claims_for_ever(&self, text_ids: &[&TextId]) {
        loop {
            tokio::time::sleep(CLAIM_DURATION / 3).await;
            // At worst, a claim that lapses has a text paid for twice.
            self.cache.renew(text_ids).await.ok();
        }
    }
}
