//! Observes the ledger, in which the indexers report to the operator.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{RevisionId, annotation},
    document::version::TicketNumber,
    fault::Result,
    ledger::{Ledger, PipelineLedger},
    operator::{
        model::{IndexerReports, LedgerObservation, Ownership, VectorQueue, View},
        runtime::clients::Clients,
    },
    protocol::{
        records::{HealthReport, PROTOCOL, StepOutcome},
        state::Revision,
    },
    search::{Engine, indices::Indices},
};

/// A health report that is older than this comes from a pod that has gone.
const HEALTH_REPORT_LASTS: Duration = Duration::from_secs(25);

/// Reads the operator's own records, and the reports of each revision that has joined the stream.
pub async fn observe(
    clients: &Clients,
    view: View<'_>,
    indices: &Indices,
) -> Result<LedgerObservation> {
    let engine = clients.engine()?;
    if !indices.has_ledger(view.names) {
        return Ok(LedgerObservation::default());
    }

    let pipeline_ledger = PipelineLedger::new(engine, view.names);
    let epoch = pipeline_ledger.epoch().await?;
    let lineages = pipeline_ledger.lineages().await?;

    let mut revisions = BTreeMap::new();
    for revision in view.state.joined() {
        let reports = indexer_reports(engine, view, revision).await?;
        revisions.insert(revision.id.clone(), reports);
    }
    Ok(LedgerObservation {
        owner: owner(&pipeline_ledger, view).await?,
        epoch,
        lineages,
        revisions,
    })
}

/// Reads the outcome of each pending step that has one. The outcomes are keyed by the steps' ids.
pub async fn step_outcomes(
    clients: &Clients,
    view: View<'_>,
) -> Result<BTreeMap<String, StepOutcome>> {
    let mut by_step = BTreeMap::new();
    for revision in &view.state.revisions {
        let step_ids = view.pending_steps(revision);
        if step_ids.is_empty() {
            continue;
        }

        let ledger = Ledger::new(clients.engine()?, view.names, &revision.id);
        let outcomes = ledger.outcomes(&step_ids).await?;
        for (step_id, outcome) in step_ids.into_iter().zip(outcomes) {
            if let Some(outcome) = outcome {
                by_step.insert(step_id, outcome);
            }
        }
    }
    Ok(by_step)
}

/// Reads the ticket of the clock's watermark, for each revision whose markers wait for it.
pub async fn clock_watermarks(
    clients: &Clients,
    view: View<'_>,
) -> Result<BTreeMap<RevisionId, TicketNumber>> {
    let mut by_revision = BTreeMap::new();
    for revision in view.state.joined() {
        if !revision.plan.has_boundaries() {
            continue;
        }
        let ledger = Ledger::new(clients.engine()?, view.names, &revision.id);
        if let Some(watermark) = ledger.clock_watermark().await? {
            by_revision.insert(revision.id.clone(), watermark.ticket);
        }
    }
    Ok(by_revision)
}

/// Finds out who uses the ledger.
async fn owner(ledger: &PipelineLedger, view: View<'_>) -> Result<Ownership> {
    let mut ownership = Ownership {
        record: ledger.owner().await?,
        ..Ownership::default()
    };
    if view.may_be_anothers(ownership.record.as_ref()) {
        ownership.is_in_use = true;
        ownership.has_indexers = ledger
            .has_health_report(view.now - HEALTH_REPORT_LASTS)
            .await?;
    }
    Ok(ownership)
}

async fn indexer_reports(
    engine: &Engine,
    view: View<'_>,
    revision: &Revision,
) -> Result<IndexerReports> {
    let ledger = Ledger::new(engine, view.names, &revision.id);
    let mut reports = IndexerReports::default();

    // The queue is read before the rejections, since a document can move from the queue to the
    // rejected documents, and must not be missed in both.
    if !revision.embeddings.is_empty() {
        reports.queue = vector_queue(&ledger).await?;
        reports.cut_texts = ledger.count_cut_texts().await?;
    }
    reports.gap = ledger.last_gap().await?;
    reports.foreign_version = ledger.foreign_version().await?;
    reports.rejected = ledger.count_rejections().await?;

    if view.state.capture.history.is_some() {
        let tables: Vec<_> = revision
            .plan
            .tables
            .iter()
            .map(|table| &table.name)
            .collect();
        for (table, note) in tables.iter().zip(ledger.columns(&tables).await?) {
            reports
                .columns
                .extend(note.map(|note| ((*table).clone(), note)));
        }
    }

    let reported_since = view.now - HEALTH_REPORT_LASTS;
    for report in ledger.health_reports(reported_since).await? {
        add_health_report(&mut reports, report);
    }

    if view.state.open_request(annotation::REINDEX).is_some() {
        reports.reindexed = ledger.reindex_progress().await?;
    }
    Ok(reports)
}

/// Returns `None` if no document waits for a vector.
async fn vector_queue(ledger: &Ledger) -> Result<Option<VectorQueue>> {
    let listing = ledger.list_queue(1).await?;
    let Some(oldest) = listing.oldest.first() else {
        return Ok(None);
    };
    Ok(Some(VectorQueue {
        documents: listing.total,
        since: oldest.since,
    }))
}

/// Merges one pod's health report into the reports of its revision.
fn add_health_report(reports: &mut IndexerReports, report: HealthReport) {
    reports.lags.merge(&report.lags);
    reports.time_spent.extend(report.efforts);
    reports.has_outdated_pod |= report.protocol < PROTOCOL;
    reports.is_engine_queueing |= report.was_queued;

    if report.trouble.is_some() {
        reports.trouble = report.trouble;
    }
    if report.model_trouble.is_some() {
        reports.model_trouble = report.model_trouble;
    }
    // Each pod counts for itself, and the warnings of one pod are enough.
    if report.warnings.len() >= reports.warnings.len() {
        reports.warnings = report.warnings;
    }
}
