//! The ledger and the vector cache, under the contracts that they fulfil.

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{
    api::Embedding,
    document::{
        embedding::EmbeddedText,
        key::Key,
        plan::TableName,
        version::{TicketNumber, Version},
    },
    fault::Result,
    ledger::{
        DocumentEntry, Ledger, QueueCursor,
        vector_cache::{CacheAccess, VectorCache},
    },
    protocol::records::{
        ClockWatermark, ColumnsNote, ForeignVersion, GapNote, QueuedDocument, ReindexProgress,
        Rejection, StepOutcome, Suspect,
    },
    sync::contracts::{DocumentLedger, Reports, VectorQueue, VectorStore},
};

#[async_trait]
impl DocumentLedger for Ledger {
    async fn record(
        &self,
        entries: &[(String, DocumentEntry)],
        ticket: TicketNumber,
    ) -> Result<()> {
        self.record_documents(entries, ticket).await
    }

    async fn rejections(&self, ids: &[String]) -> Result<Vec<Option<Rejection>>> {
        Ledger::rejections(self, ids).await
    }

    async fn oldest_rejections(&self, limit: usize) -> Result<Vec<Rejection>> {
        Ok(self.list_rejections(limit).await?.oldest)
    }

    async fn record_foreign_version(&self, version: Version) -> Result<()> {
        let note = ForeignVersion {
            noticed_at: Timestamp::now(),
            version,
        };
        Ledger::record_foreign_version(self, &note).await
    }

    async fn highest_foreign_version(&self) -> Result<Option<Version>> {
        Ok(self.foreign_version().await?.map(|note| note.version))
    }
}

#[async_trait]
impl Reports for Ledger {
    async fn record_gap(&self, cause: &str) -> Result<()> {
        tracing::warn!(cause, "changes may have been lost");
        let note = GapNote {
            noticed_at: Timestamp::now(),
            cause: cause.into(),
        };
        Ledger::record_gap(self, &note).await
    }

    async fn record_connector_columns(&self, table: &TableName, columns: &str) -> Result<()> {
        let note = ColumnsNote {
            noticed_at: Timestamp::now(),
            columns: columns.into(),
        };
        self.record_columns(table, &note).await
    }

    async fn record_clock_watermark(&self, watermark: &ClockWatermark) -> Result<()> {
        Ledger::record_clock_watermark(self, watermark).await
    }

    async fn clock_watermark(&self) -> Result<Option<ClockWatermark>> {
        Ledger::clock_watermark(self).await
    }

    async fn record_outcome(&self, run: &str, step: &str, outcome: &StepOutcome) -> Result<()> {
        Ledger::record_outcome(self, run, step, outcome).await
    }

    async fn outcome(&self, step: &str) -> Result<Option<StepOutcome>> {
        Ledger::outcome(self, step).await
    }

    async fn record_suspects(&self, run: &str, step: &str, suspects: &[Suspect]) -> Result<()> {
        Ledger::record_suspects(self, run, step, suspects).await
    }

    async fn suspects(&self, step: &str) -> Result<Option<Vec<Suspect>>> {
        Ledger::suspects(self, step).await
    }

    async fn record_reindex_progress(&self, progress: &ReindexProgress) -> Result<()> {
        Ledger::record_reindex_progress(self, progress).await
    }

    async fn reindex_progress(&self) -> Result<Option<ReindexProgress>> {
        Ledger::reindex_progress(self).await
    }
}

pub struct StoredVectors {
    pub cache: VectorCache,
    pub ledger: Ledger,
}

#[async_trait]
impl VectorStore for StoredVectors {
    async fn fill_in(&self, embedding: &Embedding, texts: &mut [&mut EmbeddedText]) -> Result<()> {
        self.cache.fill_in(embedding, texts, CacheAccess::Use).await
    }

    async fn queued(&self, ids: &[String]) -> Result<Vec<Option<QueuedDocument>>> {
        self.ledger.queued_documents(ids).await
    }

    async fn have_cut_texts(&self, ids: &[String]) -> Result<Vec<bool>> {
        self.ledger.have_cut_texts(ids).await
    }
}

pub struct LedgerVectorQueue {
    ledger: Ledger,
    cursor: QueueCursor,
}

impl LedgerVectorQueue {
    pub fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            cursor: QueueCursor::default(),
        }
    }
}

#[async_trait]
impl VectorQueue for LedgerVectorQueue {
    async fn next_page(&mut self, limit: usize) -> Result<Vec<Key>> {
        let page = self.ledger.next_in_queue(&mut self.cursor, limit).await?;
        Ok(page.into_iter().map(|queued| queued.key).collect())
    }

    async fn latest_edits(&mut self, limit: usize) -> Result<Vec<Key>> {
        self.ledger.latest_edits(limit).await
    }

    fn rewind(&mut self) {
        self.cursor = QueueCursor::default();
    }
}
