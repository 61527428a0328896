//! Rule 1's one builder, in batches that fit in memory and that one bad row cannot spoil.

use std::collections::{HashSet, VecDeque};

use super::context::Indexer;
use crate::{
    api::{MAX_DOCUMENT_BYTES, Reason},
    document::{
        assemble::{self, Batch, Root},
        key::{self, Key},
    },
    fault::Result,
    source::postgres::{reader::ReadError, ticket::Ticket},
};

pub const MAX_BATCH: usize = 16_384;
const BATCH_BYTES: usize = 20 << 20;

pub enum Built {
    Document(Vec<u8>),
    /// No row, a filtered one, or one past its retention.
    Absent,
    Rejected(String),
}

/// The documents of some ids, as of a ticket.
pub struct Documents<'a> {
    pub ticket: Ticket,
    ids: Vec<Key>,
    /// The error is why the one id in `ids` cannot be built.
    batch: Result<Batch<'a>, String>,
}

pub struct Builder<'a> {
    indexer: &'a Indexer,
    size: usize,
}

impl Indexer {
    /// The roots among `ids`. A row whose filter fails with an error counts as there: it is a rejected document.
    pub(super) async fn present(&self, ids: Vec<Key>) -> Result<Vec<Root>> {
        let (plan, mut roots, mut parts) = (&self.layout.plan, Vec::new(), vec![ids]);
        while let Some(mut ids) = parts.pop().filter(|ids| !ids.is_empty()) {
            let snapshot = self.reader.snapshot(plan, &self.reader.ticket(&[]).await?).await?;
            self.health.queries.inc();
            match snapshot.present(plan, &ids).await {
                Ok(found) => roots.extend(found),
                Err(ReadError::Fault(fault)) => return Err(fault),
                Err(_) if ids.len() > 1 => parts.extend([ids.split_off(ids.len() / 2), ids]),
                Err(_) if self.reader.primary.can_hold(&plan.id, &ids[0]).await? => {
                    roots.push(Root { key: ids.remove(0), dated: None })
                }
                Err(_) => {}
            }
        }
        Ok(roots)
    }
}

impl<'a> Builder<'a> {
    pub(super) fn new(indexer: &'a Indexer) -> Self {
        Self { indexer, size: MAX_BATCH }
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

    /// Builds as many from the front of the queue as fit. The first attempt uses `ticket`, if there is one.
    pub async fn next(&mut self, queue: &mut VecDeque<Key>, mut ticket: Option<Ticket>) -> Result<Documents<'a>> {
        let Indexer { reader, layout, queries, health, .. } = self.indexer;
        loop {
            let count = self.size.min(queue.len());
            let ids = &queue.make_contiguous()[..count];
            let ticket = match ticket.take() {
                Some(ticket) => ticket,
                None => reader.ticket(&[]).await?,
            };
            // One document alone gets room for rows of which it shows only some.
            let budget = if count == 1 { 2 * MAX_DOCUMENT_BYTES } else { BATCH_BYTES };
            let read = reader.snapshot(&layout.plan, &ticket).await?.batch(layout, queries, ids, budget).await;
            health.queries.inc_by(queries.len() as u64);
            let batch = match read {
                Ok(batch) => Ok(batch),
                Err(ReadError::Fault(fault)) => {
                    if fault.reason == Reason::SourceSlow {
                        self.shrink(count);
                    }
                    return Err(fault);
                }
                Err(_) if count > 1 => {
                    self.shrink(count);
                    continue;
                }
                Err(ReadError::TooLarge) => Err(assemble::too_large()),
                Err(ReadError::BadRow(said)) if reader.primary.can_hold(&layout.plan.id, &ids[0]).await? => {
                    Err(format!("PostgreSQL cannot compute it: {said}"))
                }
                Err(ReadError::BadRow(_)) => Ok(Batch::new(layout)),
            };
            if count == self.size && batch.as_ref().is_ok_and(|batch| batch.bytes < BATCH_BYTES / 3) {
                self.size = (2 * count).min(MAX_BATCH);
            }
            return Ok(Documents { ticket, ids: queue.drain(..count).collect(), batch });
        }
    }
}

impl Documents<'_> {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Renders each document as it is asked for. A row found under another spelling of its id comes under its own.
    pub(super) fn each<'s>(
        &'s self,
        indexer: &'s Indexer,
        as_of: i64,
    ) -> Box<dyn Iterator<Item = (&'s Key, Built)> + Send + 's> {
        let batch = match &self.batch {
            Ok(batch) => batch,
            Err(reason) => return Box::new(self.ids.iter().map(|id| (id, Built::Rejected(reason.clone())))),
        };
        let mut seen = HashSet::new();
        let kept = batch
            .roots
            .iter()
            .enumerate()
            .filter(|(_, root)| !root.has_expired(&indexer.layout.plan, as_of) && seen.insert(&root.key));
        let kept: Vec<_> = kept.collect();
        let absent: Vec<_> = self.ids.iter().filter(|id| !seen.contains(id)).collect();
        let found = kept.into_iter().map(|(position, root)| {
            let document = key::id_problem(&root.key.id()).map_or_else(|| batch.document(position), Err);
            (&root.key, document.map_or_else(Built::Rejected, Built::Document))
        });
        Box::new(found.chain(absent.into_iter().map(|id| (id, Built::Absent))))
    }
}
