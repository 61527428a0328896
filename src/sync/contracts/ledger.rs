//! The records that outlive an indexer. A record is durable once the call that makes it has returned.

use async_trait::async_trait;

use crate::{
    document::{
        plan::TableName,
        version::{TicketNumber, Version},
    },
    fault::Result,
    ledger::DocumentEntry,
    protocol::records::{ClockWatermark, ReindexProgress, Rejection, StepOutcome, Suspect},
};

/// The lists of documents that need more work, such as the rejected ones.
///
/// An entry has the ticket of its document's write as its version. Of two entries for one document
/// and list, the entry with the higher ticket holds, in whatever order they arrive.
#[async_trait]
pub trait DocumentLedger: Send + Sync {
    /// Records entries, each with its document's id.
    async fn record(&self, entries: &[(String, DocumentEntry)], ticket: TicketNumber)
    -> Result<()>;

    /// Returns the rejection of each id that has one.
    async fn rejections(&self, ids: &[String]) -> Result<Vec<Option<Rejection>>>;

    /// Returns the rejected documents that were tried longest ago.
    async fn oldest_rejections(&self, limit: usize) -> Result<Vec<Rejection>>;

    /// Records that a document has, or is about to get, a version that is no ticket. The ledger
    /// keeps only the highest such version.
    async fn record_foreign_version(&self, version: Version) -> Result<()>;

    /// Returns the highest version that has been recorded as no ticket.
    async fn highest_foreign_version(&self) -> Result<Option<Version>>;
}

/// What an indexer tells the operator. A step can be taken by any indexer, and more than once, so
/// indexers also read these records back.
#[async_trait]
pub trait Reports: Send + Sync {
    /// Reports that changes may have been lost (rule 5). The operator then has the index swept.
    async fn record_gap(&self, cause: &str) -> Result<()>;

    /// Reports which columns the connector takes a table to have after a migration (rule 8). The
    /// operator holds that against the catalog.
    async fn record_connector_columns(&self, table: &TableName, columns: &str) -> Result<()>;

    /// Records how far the clock has been followed. A watermark with a lower ticket is ignored.
    async fn record_clock_watermark(&self, watermark: &ClockWatermark) -> Result<()>;

    async fn clock_watermark(&self) -> Result<Option<ClockWatermark>>;

    async fn record_outcome(&self, run: &str, step: &str, outcome: &StepOutcome) -> Result<()>;

    async fn outcome(&self, step: &str) -> Result<Option<StepOutcome>>;

    async fn record_suspects(&self, run: &str, step: &str, suspects: &[Suspect]) -> Result<()>;

    async fn suspects(&self, step: &str) -> Result<Option<Vec<Suspect>>>;

    async fn record_reindex_progress(&self, progress: &ReindexProgress) -> Result<()>;

    async fn reindex_progress(&self) -> Result<Option<ReindexProgress>>;
}
