//! Rule 1's one builder, in batches that fit in memory and that no bad or slow row can spoil.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use super::{context::Indexer, timesheet::Activity};
use crate::{
    api::{Embedding, MAX_DOCUMENT_BYTES},
    document::{
        address::Route,
        assemble::{self, Batch, Root},
        embedding::{self, Vector},
        key::{self, Key},
        plan::Plan,
    },
    fault::Result,
    ledger::vector_cache::Access,
    protocol::records::{IndexerLoop, Rejection},
    source::{snapshot::ReadError, ticket::Ticket},
};

pub const MAX_BATCH: usize = 16_384;
const BATCH_BYTES: usize = 20 << 20;
/// A batch's vectors, at four bytes a number, take at most 1.5 MB.
const BATCH_NUMBERS: usize = 384 << 10;
/// A document that takes longer to read could not be written before its ticket is late.
pub const DOCUMENT_LIMIT: Duration = Duration::from_secs(28);
const BATCH_LIMIT: Duration = Duration::from_secs(15);
const SMALL_BATCH: usize = 500;
/// For changes, which nothing may hold up, and for small batches.
const SHORT_LIMIT: Duration = Duration::from_secs(5);
/// For the last steps of the search for a slow document.
const PROBE_LIMIT: Duration = Duration::from_secs(2);
/// Each attempt that holds a slow document costs its whole limit, so few and small parts are best.
const PARTS_WHEN_SLOW: usize = 8;

pub enum Built {
    Document(Vec<u8>),
    /// No row, a filtered one, or one past its retention.
    Absent,
    Rejected(Rejection),
}

/// The documents of some ids, as of a ticket.
pub struct Documents<'a> {
    pub ticket: Ticket,
    /// Those that `batch` was read for.
    ids: Vec<Key>,
    batch: Batch<'a>,
    /// Others, which could not be read at all.
    unread: Vec<Rejection>,
    /// Others again, which are too slow for the loop over changes.
    pub for_work: Vec<Key>,
    /// Of every row that exists, in a routed plan.
    routes: Option<HashMap<Key, Route>>,
    /// Of every document, in a revision with embeddings.
    vectors: HashMap<Key, Vec<Vector>>,
    /// Those with a vector that leaves out a part of its text.
    pub with_cut_texts: HashSet<Key>,
}

pub struct Builder<'a> {
    indexer: &'a Indexer,
    lane: IndexerLoop,
    size: usize,
    most: usize,
    /// The last batch had rows that make a query fail, and so may the next.
    sifts: bool,
    /// How many ids at the front of the queue were together too slow.
    suspects: usize,
    /// What one document may take on its own.
    pub document_limit: Duration,
}

impl<'a> Builder<'a> {
    pub(super) fn new(indexer: &'a Indexer, lane: IndexerLoop) -> Self {
        let numbers: usize = indexer
            .config
            .embeddings
            .iter()
            .map(Embedding::dimensions)
            .sum();
        let most = MAX_BATCH.min(BATCH_NUMBERS / numbers.max(1));
        Self {
            indexer,
            lane,
            size: most,
            most,
            sifts: false,
            suspects: 0,
            document_limit: DOCUMENT_LIMIT,
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn limit(&mut self, size: usize) {
        self.size = self.size.min(size);
    }

    pub fn shrink(&mut self, too_many: usize) {
        self.size = too_many.div_ceil(2).max(1);
    }

    fn time_limit(&self, count: usize) -> Duration {
        match self.lane {
            IndexerLoop::Changes => SHORT_LIMIT,
            _ if count == 1 && self.suspects <= 1 => self.document_limit,
            _ if self.suspects > 0 && count <= SMALL_BATCH => PROBE_LIMIT,
            _ if self.suspects == 0 && count > SMALL_BATCH => BATCH_LIMIT,
            _ => SHORT_LIMIT,
        }
    }

    /// Builds as many from the front of the queue as fit. The first attempt uses `ticket`, if there is one.
    pub async fn next(
        &mut self,
        queue: &mut VecDeque<Key>,
        ticket: Option<Ticket>,
    ) -> Result<Documents<'a>> {
        let (health, lane) = (&self.indexer.health, self.lane);
        let documents = health
            .during(lane, Activity::Database, self.read(queue, ticket))
            .await?;
        health.built(lane, documents.len());
        Ok(documents)
    }

    async fn read(
        &mut self,
        queue: &mut VecDeque<Key>,
        mut ticket: Option<Ticket>,
    ) -> Result<Documents<'a>> {
        let Indexer {
            reader,
            layout,
            queries,
            health,
            ..
        } = self.indexer;
        loop {
            health.beat(self.lane);
            self.suspects = self.suspects.min(queue.len());
            let count = self.size.min(queue.len());
            let ids = &queue.make_contiguous()[..count];
            let ticket = match ticket.take() {
                Some(ticket) => ticket,
                None => self.indexer.ticket(&[]).await?,
            };
            // One document alone gets room for rows of which it shows only some.
            let budget = if count == 1 {
                2 * MAX_DOCUMENT_BYTES
            } else {
                BATCH_BYTES
            };
            let (limit, start) = (self.time_limit(count), Instant::now());
            let snapshot = reader.snapshot(&layout.plan, &ticket, limit).await?;
            let read = snapshot
                .isolating_failures(self.sifts)
                .batch(layout, queries, ids, budget)
                .await;
            health.queries.inc_by(queries.len() as u64);
            let mut for_work = Vec::new();
            let has_failed = matches!(&read, Err(ReadError::BadRow(_)))
                || read.as_ref().is_ok_and(Batch::has_failures);
            if has_failed && self.indexer.exclude_failing_join_rows().await? {
                continue;
            }
            let unread = match read {
                Ok(batch) => {
                    self.adapt(count, &batch, start.elapsed() < limit / 3);
                    let mut documents = Documents::new(&layout.plan, ticket, ids.into(), batch);
                    self.find_vectors(&mut documents).await?;
                    queue.drain(..count);
                    return Ok(documents);
                }
                Err(ReadError::Fault(fault)) => return Err(fault),
                Err(ReadError::TooSlow) => self.set_aside_slow(queue, count, &mut for_work).await?,
                Err(ReadError::BadRow(_)) if !self.sifts => {
                    self.sifts = true;
                    continue;
                }
                // A filter can fail on a row that the plan for many keys visits, and the plan for one does not.
                Err(_) if count > 1 => {
                    self.shrink(count);
                    continue;
                }
                Err(ReadError::TooLarge) => reject_first(queue, assemble::too_large()),
                Err(ReadError::BadRow(said)) => {
                    reject_first(queue, reader.database.dialect().cannot_compute(&said))
                }
            };
            return Ok(Documents {
                unread,
                for_work,
                ..Documents::new(&layout.plan, ticket, Vec::new(), Batch::new(layout))
            });
        }
    }

    /// No model is called here, on the ticket's time.
    async fn find_vectors(&self, documents: &mut Documents<'_>) -> Result<()> {
        let Indexer {
            config,
            vector_cache,
            health,
            ..
        } = self.indexer;
        if config.embeddings.is_empty() {
            return Ok(());
        }
        let (mut keys, mut texts) = (Vec::new(), Vec::new());
        for (position, root) in documents.batch.roots.iter().enumerate() {
            let Ok(json) = documents.batch.document(position) else {
                continue;
            };
            let json = str::from_utf8(&json).expect("it is made of text");
            if config
                .embeddings
                .iter()
                .any(|embedding| embedding::is_over_the_limit(embedding, json))
            {
                documents.with_cut_texts.insert(root.key.clone());
            }
            keys.push(root.key.clone());
            texts.push(embedding::text_ids(&config.embeddings, json));
        }
        let lookup = vector_cache.vectors_of(&config.embeddings, &texts, Access::Use);
        let vectors = health.during(self.lane, Activity::Engine, lookup).await?;
        // Of rows that share an id, the first gives the document.
        documents.vectors = keys.into_iter().zip(vectors).rev().collect();
        let cut_for_the_model = documents
            .vectors
            .iter()
            .filter(|(_, vectors)| vectors.iter().any(Vector::is_cut));
        documents
            .with_cut_texts
            .extend(cut_for_the_model.map(|(key, _)| key.clone()));
        Ok(())
    }

    fn adapt(&mut self, count: usize, batch: &Batch, was_quick: bool) {
        self.sifts = batch.has_failures();
        self.suspects = self.suspects.saturating_sub(count);
        if count == self.size && self.suspects == 0 && was_quick && batch.bytes < BATCH_BYTES / 3 {
            self.size = (2 * count).min(self.most);
        }
    }

    /// The first `count` were too slow together. Takes from the queue those that are rejected, or left to the work loop.
    async fn set_aside_slow(
        &mut self,
        queue: &mut VecDeque<Key>,
        count: usize,
        for_work: &mut Vec<Key>,
    ) -> Result<Vec<Rejection>> {
        if self.time_limit(count) == DOCUMENT_LIMIT {
            self.suspects = 0;
            let mut rejected = reject_first(queue, assemble::too_slow(DOCUMENT_LIMIT));
            rejected[0].timed_out_at = Some(jiff::Timestamp::now());
            return Ok(rejected);
        }
        let ids: Vec<_> = queue
            .iter()
            .take(count)
            .map(|key| self.indexer.layout.plan.id_of(key))
            .collect();
        let listed = self.indexer.ledger.rejections(&ids).await?;
        let known: Vec<_> = listed
            .into_iter()
            .flatten()
            .filter(|rejection| rejection.timed_out_at.is_some())
            .collect();
        if !known.is_empty() {
            let keys: HashSet<_> = known.iter().map(|rejection| &rejection.key).collect();
            queue.retain(|id| !keys.contains(id));
        } else if self.lane == IndexerLoop::Changes {
            for_work.extend(queue.drain(..count));
            self.size = (self.size / 2).max(1);
        } else if count == 1 && self.suspects > 1 {
            // The others need not wait while it has its whole time.
            self.suspects -= 1;
            queue.rotate_left(1);
        } else {
            self.suspects = self.suspects.max(count);
            self.size = count.div_ceil(PARTS_WHEN_SLOW);
            self.document_limit = DOCUMENT_LIMIT;
        }
        Ok(known)
    }

    /// The roots among `ids`. A row whose filter fails, or takes too long, counts as there: it is a rejected document.
    pub async fn present(&self, ids: Vec<Key>) -> Result<Vec<Root>> {
        let Indexer {
            reader,
            layout,
            health,
            ..
        } = self.indexer;
        let (mut roots, mut parts, mut sifts) = (Vec::new(), vec![ids], false);
        while let Some(mut ids) = parts.pop().filter(|ids| !ids.is_empty()) {
            health.beat(self.lane);
            let limit = if ids.len() == 1 {
                DOCUMENT_LIMIT
            } else {
                BATCH_LIMIT
            };
            let snapshot = reader
                .snapshot(&layout.plan, &self.indexer.ticket(&[]).await?, limit)
                .await?;
            health.queries.inc();
            match snapshot
                .isolating_failures(sifts)
                .present(&layout.plan, &ids)
                .await
            {
                Ok(found) => roots.extend(found),
                Err(ReadError::Fault(fault)) => return Err(fault),
                Err(ReadError::BadRow(_)) if self.indexer.exclude_failing_join_rows().await? => {
                    parts.push(ids)
                }
                Err(ReadError::BadRow(_)) if !sifts => {
                    sifts = true;
                    parts.push(ids);
                }
                Err(_) if ids.len() > 1 => parts.extend(
                    ids.chunks(ids.len().div_ceil(PARTS_WHEN_SLOW))
                        .map(Vec::from),
                ),
                Err(_) => roots.push(Root::unread(ids.remove(0))),
            }
        }
        Ok(roots)
    }
}

fn reject_first(queue: &mut VecDeque<Key>, reason: String) -> Vec<Rejection> {
    queue
        .pop_front()
        .map(|key| Rejection::new(key, reason))
        .into_iter()
        .collect()
}

impl<'a> Documents<'a> {
    fn new(plan: &Plan, ticket: Ticket, ids: Vec<Key>, batch: Batch<'a>) -> Self {
        let rows = batch.roots.iter().chain(&batch.excluded);
        let routes = plan.routing.is_some().then(|| {
            rows.map(|root| (root.key.clone(), root.route.clone()))
                .collect()
        });
        Self {
            ticket,
            ids,
            batch,
            unread: Vec::new(),
            for_work: Vec::new(),
            routes,
            vectors: HashMap::new(),
            with_cut_texts: HashSet::new(),
        }
    }

    /// Where its document belongs, or would belong. In a routed plan, only a row can tell.
    pub fn route(&self, key: &Key) -> Option<&Route> {
        self.routes
            .as_ref()
            .map_or(Some(&None), |routes| routes.get(key))
    }

    /// One for each embedding, or none if the key has no document.
    pub fn vectors(&self, key: &Key) -> &[Vector] {
        self.vectors.get(key).map_or(&[], Vec::as_slice)
    }

    /// The documents that have a text and no vector for it.
    pub fn lacking_vectors(&self, plan: &Plan, as_of: i64) -> impl Iterator<Item = &Key> {
        let is_lacking =
            |vector: &Vector| matches!(vector, Vector::Unknown | Vector::Refused { .. });
        let kept = self
            .batch
            .roots
            .iter()
            .filter(move |root| !root.has_expired(plan, as_of));
        kept.map(|root| &root.key)
            .filter(move |key| self.vectors(key).iter().any(is_lacking))
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Renders each document as it is asked for. A row found under another spelling of its id comes under its own.
    pub(super) fn each<'s>(
        &'s self,
        indexer: &'s Indexer,
        as_of: i64,
    ) -> Box<dyn Iterator<Item = (&'s Key, Built)> + Send + 's> {
        let batch = &self.batch;
        let rejected =
            |key: &Key, reason: String| Built::Rejected(Rejection::new(key.clone(), reason));
        let mut seen = HashSet::new();
        let mut kept = Vec::new();
        for (position, root) in batch.roots.iter().enumerate() {
            if !root.has_expired(&indexer.layout.plan, as_of) && seen.insert(&root.key) {
                kept.push((position, root));
            }
        }
        let found = kept.into_iter().map(move |(position, root)| {
            let document = key::id_problem(&indexer.layout.plan.id_of(&root.key))
                .map_or_else(|| batch.document(position), Err);
            let with_vectors = |mut json| {
                embedding::add_vectors(
                    &mut json,
                    &indexer.config.embeddings,
                    self.vectors(&root.key),
                );
                Built::Document(json)
            };
            (
                &root.key,
                document.map_or_else(|reason| rejected(&root.key, reason), with_vectors),
            )
        });
        let expired = batch
            .excluded
            .iter()
            .filter(|root| root.has_expired(&indexer.layout.plan, as_of));
        let expired: HashSet<_> = expired.map(|root| &root.key).collect();
        let others = self
            .ids
            .iter()
            .filter(move |id| !seen.contains(id))
            .map(move |id| {
                let failure = batch.failed_roots.get(id).filter(|_| !expired.contains(id));
                (
                    id,
                    failure.map_or(Built::Absent, |reason| rejected(id, reason.clone())),
                )
            });
        let unread = self
            .unread
            .iter()
            .map(|rejection| (&rejection.key, Built::Rejected(rejection.clone())));
        Box::new(found.chain(others).chain(unread))
    }
}
