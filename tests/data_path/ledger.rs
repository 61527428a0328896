//! The ledger, the vector cache and the model.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_trait::async_trait;
use indexpipe::{
    api::Embedding,
    document::{
        embedding::{EmbeddedText, TextId, Vector},
        key::Key,
        plan::TableName,
        version::{TicketNumber, Version},
    },
    fault::Result,
    ledger::DocumentEntry,
    protocol::records::{
        ClockWatermark, QueuedDocument, ReindexProgress, Rejection, StepOutcome, Suspect,
    },
    sync::contracts::{DocumentLedger, Reports, Texts, VectorMaker, VectorQueue, VectorStore},
};

use crate::{
    database::REFUSED,
    world::{Client, World},
};

/// Entries by id, each under the highest ticket that has written or removed it.
pub struct List<T>(BTreeMap<String, (TicketNumber, Option<T>)>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> List<T> {
    pub fn get(&self, id: &str) -> Option<&T> {
        self.0.get(id)?.1.as_ref()
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut T> {
        self.0.get_mut(id)?.1.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &T)> {
        self.0
            .iter()
            .filter_map(|(id, (_, entry))| Some((id, entry.as_ref()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    fn set(&mut self, id: &str, entry: Option<T>, ticket: TicketNumber) {
        if self.0.get(id).is_none_or(|(known, _)| *known < ticket) {
            self.0.insert(id.into(), (ticket, entry));
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    pub rejected: List<Rejection>,
    pub queued: List<QueuedDocument>,
    /// The ids that have been noted as edited, the newest last.
    pub edited: Vec<String>,
    pub gaps: Vec<String>,
    pub foreign_version: Option<Version>,
    pub outcomes: BTreeMap<String, StepOutcome>,
    pub suspects: BTreeMap<String, Vec<Suspect>>,
    pub reindex: Option<ReindexProgress>,
    pub cache: BTreeMap<TextId, Vector>,
}

/// The one number that the model makes of a text.
pub fn vector_of(text: &str) -> f32 {
    text.bytes().map(f32::from).sum()
}

impl World {
    fn record_entry(&mut self, id: &str, entry: &DocumentEntry, ticket: TicketNumber) {
        match entry {
            DocumentEntry::Rejected(rejection) => {
                self.note("a rejection");
                self.check_blame(id, &rejection.reason);
                self.ledger
                    .rejected
                    .set(id, Some(rejection.clone()), ticket);
            }
            DocumentEntry::NotRejected => self.ledger.rejected.set(id, None, ticket),
            DocumentEntry::Queued(queued) => {
                self.ledger.queued.set(id, Some(queued.clone()), ticket)
            }
            DocumentEntry::NotQueued => self.ledger.queued.set(id, None, ticket),
            DocumentEntry::Edited => {
                self.ledger.edited.retain(|earlier| earlier != id);
                self.ledger.edited.push(id.into());
            }
            DocumentEntry::TextCut(_) | DocumentEntry::TextNotCut => {
                unreachable!("no text is that long")
            }
        }
    }
}

#[async_trait]
impl DocumentLedger for Client {
    async fn record(
        &self,
        entries: &[(String, DocumentEntry)],
        ticket: TicketNumber,
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.call(|world| {
            for (id, entry) in entries {
                world.log(|| format!("{}: ledger {id} t{ticket} = {entry:?}", self.name));
                world.record_entry(id, entry, ticket);
            }
            for (id, _) in entries {
                world.check_durable(id);
            }
        })
        .await
    }

    async fn rejections(&self, ids: &[String]) -> Result<Vec<Option<Rejection>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.call(|world| {
            ids.iter()
                .map(|id| world.ledger.rejected.get(id).cloned())
                .collect()
        })
        .await
    }

    async fn record_foreign_version(&self, version: Version) -> Result<()> {
        self.call(|world| {
            world.note("a version that is no ticket");
            if !world.has_foreign_versions {
                world.fail(format!("version {version} was taken for another client's"));
            }
            world.ledger.foreign_version = world.ledger.foreign_version.max(Some(version));
        })
        .await
    }

    async fn highest_foreign_version(&self) -> Result<Option<Version>> {
        self.call(|world| world.ledger.foreign_version).await
    }

    async fn oldest_rejections(&self, limit: usize) -> Result<Vec<Rejection>> {
        self.call(|world| {
            world
                .ledger
                .rejected
                .iter()
                .take(limit)
                .map(|(_, rejection)| rejection.clone())
                .collect()
        })
        .await
    }
}

#[async_trait]
impl Reports for Client {
    async fn record_connector_columns(&self, _: &TableName, _: &str) -> Result<()> {
        unreachable!("PostgreSQL's log has no migrations")
    }

    async fn record_clock_watermark(&self, _: &ClockWatermark) -> Result<()> {
        unreachable!("the simulation's documents do not depend on the clock")
    }

    async fn clock_watermark(&self) -> Result<Option<ClockWatermark>> {
        unreachable!("the simulation's documents do not depend on the clock")
    }

    async fn record_gap(&self, cause: &str) -> Result<()> {
        self.call(|world| {
            world.log(|| format!("{}: gap, {cause}", self.name));
            world.note("a gap");
            world.ledger.gaps.push(cause.into());
        })
        .await
    }

    async fn record_outcome(&self, _: &str, step: &str, outcome: &StepOutcome) -> Result<()> {
        self.call(|world| {
            world
                .ledger
                .outcomes
                .extend([(step.into(), outcome.clone())])
        })
        .await
    }

    async fn outcome(&self, step: &str) -> Result<Option<StepOutcome>> {
        self.call(|world| world.ledger.outcomes.get(step).cloned())
            .await
    }

    async fn record_suspects(&self, _: &str, step: &str, suspects: &[Suspect]) -> Result<()> {
        self.call(|world| {
            world.log(|| format!("{}: suspects of {step}: {suspects:?}", self.name));
            world.ledger.suspects.insert(step.into(), suspects.to_vec());
        })
        .await
    }

    async fn suspects(&self, step: &str) -> Result<Option<Vec<Suspect>>> {
        self.call(|world| world.ledger.suspects.get(step).cloned())
            .await
    }

    async fn record_reindex_progress(&self, progress: &ReindexProgress) -> Result<()> {
        self.call(|world| world.ledger.reindex = Some(progress.clone()))
            .await
    }

    async fn reindex_progress(&self) -> Result<Option<ReindexProgress>> {
        self.call(|world| world.ledger.reindex.clone()).await
    }
}

#[async_trait]
impl VectorStore for Client {
    async fn fill_in(&self, _: &Embedding, texts: &mut [&mut EmbeddedText]) -> Result<()> {
        self.call(|world| {
            for text in texts {
                let cached = world.ledger.cache.get(&text.id);
                text.vector = cached.cloned().unwrap_or(Vector::Unknown);
            }
        })
        .await
    }

    async fn queued(&self, ids: &[String]) -> Result<Vec<Option<QueuedDocument>>> {
        self.call(|world| {
            ids.iter()
                .map(|id| world.ledger.queued.get(id).cloned())
                .collect()
        })
        .await
    }

    async fn have_cut_texts(&self, ids: &[String]) -> Result<Vec<bool>> {
        Ok(vec![false; ids.len()])
    }
}

#[async_trait]
impl VectorQueue for Client {
    async fn next_page(&mut self, limit: usize) -> Result<Vec<Key>> {
        self.call(|world| {
            world
                .ledger
                .queued
                .iter()
                .take(limit)
                .map(|(_, queued)| queued.key.clone())
                .collect()
        })
        .await
    }

    async fn latest_edits(&mut self, limit: usize) -> Result<Vec<Key>> {
        self.call(|world| {
            let Ledger { edited, queued, .. } = &mut world.ledger;
            edited.retain(|id| queued.get(id).is_some());
            let newest = edited.iter().rev().take(limit);
            newest
                .map(|id| queued.get(id).unwrap().key.clone())
                .collect()
        })
        .await
    }

    /// No document is stuck in this queue, so every page is its first.
    fn rewind(&mut self) {}
}

#[async_trait]
impl VectorMaker for Client {
    async fn make_vectors(&mut self, texts: &[Texts]) -> Result<BTreeSet<TextId>> {
        let mut answered = BTreeSet::new();
        for id in texts[0].ids() {
            let text = texts[0].text_of(id);
            self.world.sleep_up_to(Duration::from_secs(3)).await;
            let vector = match text {
                REFUSED => Vector::Refused {
                    reason: "it answers 400".into(),
                    is_due: false,
                },
                _ => Vector::Known {
                    numbers: [vector_of(text)].into(),
                    is_cut: false,
                },
            };
            self.call(|world| {
                world.log(|| format!("{}: the model answers for {text}", self.name));
                world.note("a vector made");
                world.ledger.cache.insert(id.clone(), vector);
            })
            .await?;
            answered.insert(id.clone());
        }
        Ok(answered)
    }
}
