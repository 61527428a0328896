//! What indexers report to the operator: gaps, their own health, and the results of their work.

use jiff::Timestamp;

use super::store::{Ledger, ONLY_ONE, Record, RecordKind};
use crate::{
    document::{plan::TableName, version::Version},
    fault::Result,
    protocol::records::{
        ClockWatermark, ColumnsNote, ForeignVersion, GapNote, HealthReport, ReindexProgress,
        StepOutcome, Suspect,
    },
    search::bulk::Bulk,
};

/// Far more pods than a revision can have.
const MAX_HEALTH_REPORTS: usize = 512;

impl Ledger {
    /// Replaces the note of the previous gap. The operator opens a gap whenever the note changes.
    pub async fn record_gap(&self, note: &GapNote) -> Result<()> {
        self.put(ONLY_ONE, None, &self.record(RecordKind::Gap, note))
            .await
    }

    pub async fn last_gap(&self) -> Result<Option<GapNote>> {
        self.get_one(RecordKind::Gap, ONLY_ONE).await
    }

    /// The note's version is the record's version too, so the ledger keeps the highest.
    pub async fn record_foreign_version(&self, note: &ForeignVersion) -> Result<()> {
        let record = self.record(RecordKind::ForeignVersion, note);
        self.put(ONLY_ONE, Some(note.version), &record).await
    }

    pub async fn foreign_version(&self) -> Result<Option<ForeignVersion>> {
        self.get_one(RecordKind::ForeignVersion, ONLY_ONE).await
    }

    /// The watermark's ticket is the record's version, so the ledger keeps the latest.
    pub async fn record_clock_watermark(&self, watermark: &ClockWatermark) -> Result<()> {
        let record = self.record(RecordKind::Clock, watermark);
        self.put(ONLY_ONE, Some(Version(watermark.ticket.0)), &record)
            .await
    }

    pub async fn clock_watermark(&self) -> Result<Option<ClockWatermark>> {
        self.get_one(RecordKind::Clock, ONLY_ONE).await
    }

    pub async fn record_columns(&self, table: &TableName, note: &ColumnsNote) -> Result<()> {
        let record = self.record(RecordKind::Columns, note);
        self.put(&table.to_string(), None, &record).await
    }

    /// Returns the last note of each table's columns, for the tables that have one.
    pub async fn columns(&self, tables: &[&TableName]) -> Result<Vec<Option<ColumnsNote>>> {
        let names: Vec<String> = tables.iter().map(ToString::to_string).collect();
        self.get(RecordKind::Columns, &names).await
    }

    pub async fn record_health(&self, pod: &str, report: &HealthReport) -> Result<()> {
        self.put(pod, None, &self.record(RecordKind::Health, report))
            .await
    }

    /// Records the report of a pod that is about to exit. It can be listed at once, before the
    /// restarted pod replaces it.
    pub async fn record_final_health(&self, pod: &str, report: &HealthReport) -> Result<()> {
        let mut bulk = Bulk::default();
        self.add_to(
            &mut bulk,
            pod,
            None,
            &self.record(RecordKind::Health, report),
        );
        self.write_and_refresh(bulk).await
    }

    /// Returns the latest report of each pod that has reported since that time.
    pub async fn health_reports(&self, since: Timestamp) -> Result<Vec<HealthReport>> {
        let listing = self
            .list(RecordKind::Health, since, MAX_HEALTH_REPORTS)
            .await?;
        Ok(listing.oldest)
    }

    pub async fn record_outcome(&self, run: &str, step: &str, outcome: &StepOutcome) -> Result<()> {
        let record = Record {
            run: Some(run.into()),
            ..self.record(RecordKind::Outcome, outcome)
        };
        self.put(step, None, &record).await
    }

    /// Returns the outcome of each step that has one, given the steps' ids.
    pub async fn outcomes(&self, steps: &[String]) -> Result<Vec<Option<StepOutcome>>> {
        self.get(RecordKind::Outcome, steps).await
    }

    pub async fn outcome(&self, step: &str) -> Result<Option<StepOutcome>> {
        self.get_one(RecordKind::Outcome, step).await
    }

    pub async fn record_suspects(&self, run: &str, step: &str, suspects: &[Suspect]) -> Result<()> {
        let record = Record {
            run: Some(run.into()),
            ..self.record(RecordKind::Suspects, suspects)
        };
        self.put(step, None, &record).await
    }

    pub async fn suspects(&self, step: &str) -> Result<Option<Vec<Suspect>>> {
        self.get_one(RecordKind::Suspects, step).await
    }

    pub async fn record_reindex_progress(&self, progress: &ReindexProgress) -> Result<()> {
        let record = self.record(RecordKind::Reindex, progress);
        self.put(ONLY_ONE, None, &record).await
    }

    /// Returns how far the latest `reindex` request has come.
    pub async fn reindex_progress(&self) -> Result<Option<ReindexProgress>> {
        self.get_one(RecordKind::Reindex, ONLY_ONE).await
    }
}
