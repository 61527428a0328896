//! Builds the whole status of a pipeline.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ObjectMeta;

use super::{
    conditions::{self, Grace, to_the_second},
    progress::progress,
    warnings::warnings,
};
use crate::{
    api::{
        BinlogStatus, ByteSize, Condition, DriftStatus, GapStatus, IndexStatus, LiveDifferences,
        Names, PollStatus, Reason, ReindexStatus, SearchesStatus, SlotStatus, Span,
        SpotCheckStatus, Status, SweepStatus, VerificationStatus, annotation,
    },
    operator::{
        decide::proof::spot_checks,
        model::{Area, View},
    },
    protocol::state::{Revision, State},
    verify::{searches::SearchReport, tally::Tally},
};

/// Returns the status that follows `previous`.
pub fn of(view: View, previous: &Status, grace: Grace) -> Status {
    let observed_generation = view.pipeline.generation();
    let conditions = conditions::judge(view, &previous.conditions, grace);

    // During a deletion, or without the state, the previous status may be the last record of what
    // there is to remove or to recover. Only its conditions are replaced then. So it is while the
    // indices may be another cluster's.
    if view.pipeline.is_deleting() || view.fault(&[Area::State]).is_some() || view.stands_back() {
        return Status {
            observed_generation,
            conditions,
            ..previous.clone()
        };
    }

    let state = view.state;
    let live_index = view.live_index().or(state.held.as_deref());
    let mut previous_index = state
        .previous
        .as_deref()
        .filter(|index| Some(*index) != live_index);

    let mut shadow = view
        .candidate()
        .map(|shadow| index_status(view, &view.names.index(&shadow.id)));
    if let Some(shadow) = &mut shadow
        && previous_index == Some(&shadow.index)
    {
        shadow.was_live = Some(true);
        previous_index = None;
    }

    let scaled = scaled_revision(view);
    let scaled_indexers = scaled.and_then(|revision| view.indexers(&revision.id));

    Status {
        observed_generation,
        conditions,
        live: live_index.map(|index| index_status(view, index)),
        shadow,
        previous: previous_index.map(|index| index_status(view, index)),
        verification: verification(view),
        sweep: last_sweep(state),
        spot_check: last_spot_check(view),
        drift: last_drift(state),
        reindex: last_reindex(state),
        gap: last_gap(state),
        slot: slot(view),
        binlog: binlog(view),
        warnings: warnings(view),
        requests: finished_requests(state),
        state_epoch: state.epoch.try_into().ok(),
        consumers: Some(scaled_indexers.map_or(0, |indexers| indexers.pods)),
        selector: scaled.map(|revision| pod_selector(view.names, &revision.id)),
    }
}

/// Returns the status of an object that the API server took, but that we cannot decode.
pub fn unreadable(metadata: &ObjectMeta, error: &str) -> Status {
    let observed_generation = metadata.generation.unwrap_or(0);
    // The time is a fixed one, or each write of this status would cause the next.
    let created_at = metadata.creation_timestamp.as_ref().map(|time| time.0);

    let ready = Condition {
        kind: "Ready".into(),
        status: "False".into(),
        reason: Reason::InvalidSpec.to_string(),
        message: format!(
            "The resource cannot be read: {error}. Correct it, or upgrade the operator with its \
             CRD."
        ),
        last_transition_time: created_at.unwrap_or_default(),
        observed_generation,
    };
    let stalled = Condition {
        kind: "Stalled".into(),
        status: "True".into(),
        ..ready.clone()
    };
    Status {
        observed_generation,
        conditions: vec![ready, stalled],
        ..Status::default()
    }
}

/// Returns the revision whose pods the scale subresource reports.
fn scaled_revision(view: View<'_>) -> Option<&Revision> {
    match view.live() {
        Some(live) if !live.is_frozen() => Some(live),
        _ => view.desired(),
    }
}

fn pod_selector(names: &Names, revision: &str) -> String {
    let terms: Vec<String> = names
        .selector(revision)
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    terms.join(",")
}

/// Describes an index. One that belongs to no revision has only its name and number of documents.
fn index_status(view: View, index: &str) -> IndexStatus {
    let mut status = IndexStatus {
        index: index.into(),
        documents: view.documents(index),
        ..IndexStatus::default()
    };
    let Some(revision) = view.revision_of(index) else {
        return status;
    };

    status.revision = Some(revision.id.to_string());
    status.rejected = Some(view.rejected(revision));
    status.lag = view.lag(revision).map(Span::rounded);
    status.backlog = view.backlog(revision);
    status.progress = progress(view, revision);
    status.oldest_unchecked = oldest_unchecked(view, revision);
    status.poll = poll(revision);
    status.kept_until = kept_until(view, revision);

    let queue = view.vector_queue(revision);
    status.vector_lag = queue.map(|queue| Span::rounded(view.since(queue.since)));
    if !revision.embeddings.is_empty() {
        status.awaiting_vectors = Some(queue.map_or(0, |queue| queue.documents));
        status.cut_texts = Some(
            view.indexer_reports(revision)
                .map_or(0, |reports| reports.cut_texts),
        );
    }
    status
}

/// Returns the longest that a continuous sweep can have left a document uncompared.
fn oldest_unchecked(view: View, revision: &Revision) -> Option<Span> {
    let sweeps_continuously = view.spec().sweep.continuous.is_some();
    if !sweeps_continuously {
        return None;
    }
    // The last comparison reached each document at some time after its start.
    let started_at = revision.proof.as_ref()?.report.started_at;
    Some(Span::rounded(view.since(started_at)))
}

fn poll(revision: &Revision) -> Option<PollStatus> {
    let report = revision.proof.as_ref().map(|proof| &proof.report);
    Some(PollStatus {
        every: revision.plan.poll_period()?,
        last_started_at: report.map(|report| to_the_second(report.started_at)),
        last_finished_at: report.map(|report| to_the_second(report.finished_at)),
        updated: report.map(|report| report.tally.polled),
    })
}

/// Returns the end of the rollback window, for a revision that the spec does not ask for.
fn kept_until(view: View, revision: &Revision) -> Option<Timestamp> {
    if revision.id == view.memory.desired.id {
        return None;
    }
    let window = view.spec().cutover.rollback_window().0;
    let end = revision.left_at?.checked_add(window).ok()?;
    Some(to_the_second(end))
}

/// Describes the last comparison: the shadow's if it has had one, and otherwise the live index's.
fn verification(view: View) -> Option<VerificationStatus> {
    let proved_shadow = view.candidate().filter(|shadow| shadow.proof.is_some());
    let revision = proved_shadow.or(view.live())?;
    let report = &revision.proof.as_ref()?.report;

    let tally = &report.tally;
    let live = if report.live_index.is_some() {
        Some(live_differences(tally))
    } else {
        None
    };
    Some(VerificationStatus {
        revision: report.revision.clone(),
        finished_at: to_the_second(report.finished_at),
        checked: tally.checked,
        missing: tally.own.missing.count,
        extra: tally.own.extra.count,
        mismatched: tally.own.mismatched.count,
        failed_checks: report.failed_checks(),
        live,
        searches: revision
            .searches
            .as_ref()
            .map(|compared| searches(&compared.report)),
    })
}

/// A search can hold what a user has typed, so status names it only by its line.
fn searches(report: &SearchReport) -> SearchesStatus {
    SearchesStatus {
        compared: report.compared,
        generated: report.generated,
        newly_failing: report.newly_failing.count,
        newly_empty: report.newly_empty.count,
        overlap: report.overlap,
        newly_failing_lines: report.newly_failing.lines(),
        newly_empty_lines: report.newly_empty.lines(),
        least_overlap_lines: report.least_overlap.lines(),
        error: report.error.clone(),
    }
}

fn live_differences(tally: &Tally) -> LiveDifferences {
    let live = &tally.live;
    let fields = live
        .fields
        .iter()
        .map(|(path, field)| (path.clone(), field.count));
    let forms = live
        .forms
        .iter()
        .map(|(form, found)| (format!("{form:?}"), found.documents));
    LiveDifferences {
        differing: live.total(),
        missing: live.missing.count,
        extra: live.extra.count,
        fields: fields.collect(),
        forms: forms.collect(),
        sampled: tally.live_sample,
    }
}

fn last_sweep(state: &State) -> Option<SweepStatus> {
    let mut sweep = state.last_sweep.clone()?;
    sweep.finished_at = to_the_second(sweep.finished_at);
    Some(sweep)
}

fn last_spot_check(view: View) -> Option<SpotCheckStatus> {
    let mut check = spot_checks::last_clean(view, view.live()?)?.clone();
    check.checked_at = to_the_second(check.checked_at);
    Some(check)
}

fn last_drift(state: &State) -> Option<DriftStatus> {
    let mut drift = state.drift.clone()?;
    drift.found_at = to_the_second(drift.found_at);
    Some(drift)
}

fn last_reindex(state: &State) -> Option<ReindexStatus> {
    let mut reindex = state.last_reindex.clone()?;
    reindex.finished_at = to_the_second(reindex.finished_at);
    Some(reindex)
}

fn last_gap(state: &State) -> Option<GapStatus> {
    let mut gap = state.gap.clone()?;
    gap.opened_at = to_the_second(gap.opened_at);
    gap.open = state.has_open_gap();
    Some(gap)
}

fn slot(view: View) -> Option<SlotStatus> {
    let slot = view.slot()?;
    Some(SlotStatus {
        name: view.names.database_object(),
        retained_wal: ByteSize::whole_mebibytes(slot.retained_bytes),
        wal_budget: view.spec().source.wal_budget(),
    })
}

fn binlog(view: View) -> Option<BinlogStatus> {
    let retention = view.log_retention()?;
    Some(BinlogStatus {
        retention: Span::rounded(retention.period),
        left: Span::rounded(retention.left),
    })
}

/// Returns the last value of each request that has been carried out, by the request's name.
fn finished_requests(state: &State) -> BTreeMap<String, String> {
    let mut finished = BTreeMap::new();
    for (key, request) in &state.requests {
        if let Some(value) = &request.done {
            finished.insert(annotation::name(key).into(), value.clone());
        }
    }
    finished
}
