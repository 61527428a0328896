//! The loop that takes documents from the queue for vectors. It runs in one of a revision's indexers, so that the rate
//! limit holds for all of them. It fills the cache under no ticket, and then has the documents written again.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;

use super::{
    builder::Built,
    context::Indexer,
    writer::{Purpose, Writer},
};
use crate::{
    document::{
        address::Routes,
        embedding::{self, TextId},
        key::Key,
    },
    embedding::Model,
    fault::Result,
    ledger::{
        QueueCursor,
        vector_cache::{Answer, CLAIM_LASTS},
    },
    protocol::records::IndexerLoop,
    stream::Progress,
};

const IDLE: Duration = Duration::from_millis(500);
const PAGE: usize = 512;
/// A page ends early once its texts take this much.
const PAGE_BYTES: usize = 1 << 20;
/// A page ends early after this long, so that a slow model's vectors reach the index as they come.
const TURN: Duration = Duration::from_secs(3);

type Texts = BTreeMap<TextId, String>;

/// Some documents from the queue, as the source has them now.
struct Page {
    /// Each with the texts that it lacks a vector for.
    documents: BTreeMap<Key, Vec<TextId>>,
    /// By embedding.
    texts: Vec<Texts>,
}

struct Embedder<'a> {
    indexer: &'a Indexer,
    writer: Writer<'a>,
    models: Vec<Model>,
    cursor: QueueCursor,
}

pub(super) async fn run(indexer: Arc<Indexer>, work: Progress, secrets_folder: PathBuf) {
    let (health, embeddings) = (&indexer.health, indexer.config.embeddings.iter());
    let models = embeddings
        .map(|one| Model::new(one.clone(), &secrets_folder, health.meter(one)))
        .collect();
    let writer = Writer::new(&indexer, IndexerLoop::Vectors);
    let mut embedder = Embedder {
        indexer: &indexer,
        writer,
        models,
        cursor: QueueCursor::default(),
    };
    while !indexer.shutdown.is_cancelled() {
        let is_ours = work.has_first_partition();
        let may_ask = is_ours && !embedder.models.iter().all(Model::is_paused);
        let has_written = may_ask && embedder.try_a_page().await;
        *health.model_trouble.lock() = embedder
            .models
            .iter()
            .find_map(Model::trouble)
            .filter(|_| is_ours);
        health.rest(IndexerLoop::Vectors);
        if !has_written {
            indexer
                .shutdown
                .run_until_cancelled(tokio::time::sleep(IDLE))
                .await;
        }
    }
}

impl Embedder<'_> {
    /// Says whether it has written a document.
    async fn try_a_page(&mut self) -> bool {
        let health = &self.indexer.health;
        health.wake(IndexerLoop::Vectors);
        match self.take_a_page().await {
            Ok(has_written) => {
                health.recovered(IndexerLoop::Vectors);
                has_written
            }
            Err(fault) => {
                health.back_off(IndexerLoop::Vectors, fault).await;
                false
            }
        }
    }

    async fn take_a_page(&mut self) -> Result<bool> {
        let indexer = self.indexer;
        let waiting = indexer.ledger.next_in_queue(&mut self.cursor, PAGE).await?;
        let page = self
            .read(waiting.into_iter().map(|waiting| waiting.key).collect())
            .await?;
        // Each request has its own deadline, and there may be many.
        indexer.health.rest(IndexerLoop::Vectors);
        let turns = self
            .models
            .iter_mut()
            .zip(&page.texts)
            .map(|(model, texts)| take_a_turn(indexer, model, texts));
        let mut answered = HashSet::new();
        for ids in join_all(turns).await {
            answered.extend(ids?);
        }
        indexer.health.wake(IndexerLoop::Vectors);
        let has_news = |lacking: &[TextId]| {
            lacking.is_empty() || lacking.iter().any(|id| answered.contains(id))
        };
        let ready: Vec<_> = page
            .documents
            .iter()
            .filter(|(_, lacking)| has_news(lacking))
            .map(|(key, _)| key.clone())
            .collect();
        let has_written = !ready.is_empty();
        // The oldest go first for as long as there is headway. The cursor only leads past those that are stuck.
        if has_written {
            self.cursor = QueueCursor::default();
        }
        self.writer
            .sync(ready, &Routes::new(), None, Purpose::Change)
            .await;
        Ok(has_written)
    }

    async fn read(&mut self, mut keys: VecDeque<Key>) -> Result<Page> {
        let (indexer, embeddings) = (self.indexer, &self.indexer.config.embeddings);
        let mut page = Page {
            documents: BTreeMap::new(),
            texts: vec![Texts::new(); embeddings.len()],
        };
        let mut bytes = 0;
        while !keys.is_empty() && bytes < PAGE_BYTES {
            let documents = self.writer.builder.next(&mut keys, None).await?;
            for (key, built) in documents.each(indexer, documents.ticket.seconds()) {
                let lacking = page.documents.entry(key.clone()).or_default();
                let Built::Document(json) = built else {
                    continue;
                };
                let json = str::from_utf8(&json).expect("it is made of text");
                for (at, _) in documents
                    .vectors(key)
                    .iter()
                    .enumerate()
                    .filter(|(_, vector)| vector.needs_model())
                {
                    let Some(text) = embedding::text(&embeddings[at], json) else {
                        continue;
                    };
                    let id = embedding::text_id(&embeddings[at], &text);
                    bytes += text.len();
                    lacking.push(id.clone());
                    page.texts[at].insert(id, text);
                }
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
        }
        Ok(page)
    }
}

/// Gives the texts whose answers it has put in the cache.
async fn take_a_turn<'a>(
    indexer: &Indexer,
    model: &mut Model,
    texts: &'a Texts,
) -> Result<Vec<&'a TextId>> {
    let mut left: Vec<_> = texts.keys().collect();
    // A text on which the server hangs must not always be among the first.
    let turn_by = jiff::Timestamp::now().subsec_microsecond() as usize % left.len().max(1);
    left.rotate_left(turn_by);
    let (mut answered, start) = (Vec::new(), Instant::now());
    while !left.is_empty()
        && start.elapsed() < TURN
        && !indexer.shutdown.is_cancelled()
        && model.get_ready()
    {
        let (requests, size) = model.capacity();
        let wanted: Vec<_> = left.drain(..left.len().min(requests * size)).collect();
        let claimed = indexer
            .vector_cache
            .claim(&model.embedding, &wanted)
            .await?;
        let sending = join_all(
            claimed
                .chunks(size)
                .map(|ids| send(indexer, model, ids, texts)),
        );
        tokio::select! {
            sent = sending => answered.extend(sent.concat()),
            () = keep_claims(indexer, &claimed) => {}
        }
        indexer.vector_cache.release(&claimed).await?;
    }
    Ok(answered)
}

async fn send<'a>(
    indexer: &Indexer,
    model: &Model,
    ids: &[&'a TextId],
    texts: &Texts,
) -> Vec<&'a TextId> {
    let answers = model
        .embed(&Vec::from_iter(ids.iter().map(|id| texts[*id].as_str())))
        .await;
    let answers: Vec<(_, Answer)> = answers
        .into_iter()
        .map(|(at, answer)| (ids[at], answer))
        .collect();
    // They are paid for, so they wait for the engine however long it is away.
    indexer
        .health
        .persist(IndexerLoop::Vectors, || {
            indexer.vector_cache.store(&model.embedding, &answers)
        })
        .await;
    indexer.health.rest(IndexerLoop::Vectors);
    answers.into_iter().map(|(id, _)| id).collect()
}

/// Never returns. A claim that lapses costs a text twice, at worst.
async fn keep_claims(indexer: &Indexer, ids: &[&TextId]) {
    loop {
        tokio::time::sleep(CLAIM_LASTS / 3).await;
        indexer.vector_cache.renew(ids).await.ok();
    }
}
