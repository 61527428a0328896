//! The whole status.

use kube::api::ObjectMeta;

use super::{
    conditions::{self, Grace, to_the_second},
    progress::progress,
    warnings::warnings,
};
use crate::{
    api::*,
    operator::model::{Area, View},
    protocol::state::{Request, Revision},
};

pub fn of(view: View, previous: &Status, grace: Grace) -> Status {
    let View { state, names, .. } = view;
    let observed_generation = view.pipeline.generation();
    let conditions = conditions::judge(view, &previous.conditions, grace);
    // Status may then be the last record of what there is to recover or to remove.
    if view.pipeline.is_deleting() || view.fault(&[Area::State]).is_some() {
        return Status {
            observed_generation,
            conditions,
            ..previous.clone()
        };
    }
    let live = view.live_index().or(state.held.as_deref());
    let scaled = view
        .live()
        .filter(|live| !live.is_frozen())
        .or(view.desired());
    let echo = |(key, request): (&String, &Request)| {
        Some((annotation::name(key).into(), request.done.clone()?))
    };
    Status {
        observed_generation,
        conditions,
        live: live.map(|index| index_status(view, index)),
        shadow: view
            .candidate()
            .map(|candidate| index_status(view, &names.index(&candidate.id))),
        previous: state
            .previous
            .as_deref()
            .filter(|index| live != Some(index))
            .map(|index| index_status(view, index)),
        verification: verification(view),
        sweep: state.last_sweep.clone().map(|sweep| SweepStatus {
            finished_at: to_the_second(sweep.finished_at),
            ..sweep
        }),
        reindex: state.last_reindex.clone().map(|reindex| ReindexStatus {
            finished_at: to_the_second(reindex.finished_at),
            ..reindex
        }),
        gap: state.gap.clone().map(|gap| GapStatus {
            opened_at: to_the_second(gap.opened_at),
            open: state.has_open_gap(),
            ..gap
        }),
        slot: view.slot().map(|slot| SlotStatus {
            name: names.database_object(),
            retained_wal: ByteSize::whole_mebibytes(slot.retained_bytes),
            wal_budget: view.spec().source.wal_budget(),
        }),
        binlog: view.retention().map(|(retention, left)| BinlogStatus {
            retention: Span::rounded(retention),
            left: Span::rounded(left),
        }),
        warnings: warnings(view),
        requests: state.requests.iter().filter_map(echo).collect(),
        state_epoch: state.epoch.try_into().ok(),
        consumers: Some(
            scaled
                .and_then(|revision| view.indexers(&revision.id))
                .map_or(0, |indexers| indexers.pods),
        ),
        selector: scaled.map(|revision| selector(names, &revision.id)),
    }
}

fn selector(names: &Names, revision: &str) -> String {
    let terms: Vec<_> = names
        .selector(revision)
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    terms.join(",")
}

fn index_status(view: View, index: &str) -> IndexStatus {
    let status = IndexStatus {
        index: index.into(),
        documents: view.documents(index),
        ..IndexStatus::default()
    };
    let Some(revision) = view.revision_of(index) else {
        return status;
    };
    let window = view.spec().cutover.rollback_window().0;
    let left_at = if revision.id == view.memory.desired.id {
        None
    } else {
        revision.left_at
    };
    let (has_embeddings, queue) = (!revision.embeddings.is_empty(), view.vector_queue(revision));
    IndexStatus {
        revision: Some(revision.id.to_string()),
        rejected: Some(view.rejected(revision)),
        lag: view.lag(revision).map(Span::rounded),
        backlog: view.backlog(revision),
        awaiting_vectors: has_embeddings.then(|| queue.map_or(0, |queue| queue.documents)),
        vector_lag: queue.map(|queue| Span::rounded(view.since(queue.since))),
        cut_texts: has_embeddings.then(|| view.news(revision).map_or(0, |news| news.cut_texts)),
        progress: progress(view, revision),
        oldest_unchecked: oldest_unchecked(view, revision),
        kept_until: left_at
            .and_then(|left_at| left_at.checked_add(window).ok())
            .map(to_the_second),
        ..status
    }
}

/// A comparison reaches each document at some time after its start.
fn oldest_unchecked(view: View, revision: &Revision) -> Option<Span> {
    let proof = revision
        .proof
        .as_ref()
        .filter(|_| view.spec().sweep.continuous.is_some())?;
    Some(Span::rounded(view.since(proof.report.started_at)))
}

fn verification(view: View) -> Option<VerificationStatus> {
    let report = [view.candidate(), view.live()]
        .into_iter()
        .flatten()
        .find_map(|revision| revision.proof.as_ref())
        .map(|proof| &proof.report)?;
    let (own, live) = (&report.tally.own, &report.tally.live);
    Some(VerificationStatus {
        revision: report.revision.clone(),
        finished_at: to_the_second(report.finished_at),
        checked: report.tally.checked,
        missing: own.missing.count,
        extra: own.extra.count,
        mismatched: own.mismatched.count,
        failed_checks: report.failed_checks(),
        live: report.live_index.as_ref().map(|_| LiveDifferences {
            differing: live.total(),
            missing: live.missing.count,
            extra: live.extra.count,
            fields: live
                .fields
                .iter()
                .map(|(path, field)| (path.clone(), field.count))
                .collect(),
            forms: live
                .forms
                .iter()
                .map(|(form, found)| (format!("{form:?}"), found.documents))
                .collect(),
            sampled: report.tally.live_sample,
        }),
    })
}

/// The status without the figures that move all the time.
pub fn steady_part(status: &Status) -> Status {
    let mut status = status.clone();
    status
        .conditions
        .iter_mut()
        .for_each(|condition| condition.message.clear());
    for index in [&mut status.live, &mut status.shadow, &mut status.previous]
        .into_iter()
        .flatten()
    {
        index.lag = None;
        index.backlog = None;
        index.awaiting_vectors = index.awaiting_vectors.map(i64::signum);
        index.cut_texts = index.cut_texts.map(i64::signum);
        index.vector_lag = None;
        index.oldest_unchecked = index.oldest_unchecked.map(|_| Span::default());
        index.progress = index.progress.take().map(|progress| Progress {
            rows: 0,
            total: 0,
            percent: 0,
            remaining: None,
            ..progress
        });
    }
    status.slot = None;
    status.binlog = None;
    status
}

/// For an object that the API server took but that we cannot decode.
pub fn unreadable(metadata: &ObjectMeta, error: &str) -> Status {
    let observed_generation = metadata.generation.unwrap_or(0);
    let condition = |kind: &str, status: &str| Condition {
        kind: kind.into(),
        status: status.into(),
        reason: Reason::InvalidSpec.to_string(),
        message: format!(
            "The resource cannot be read: {error}. Correct it, or upgrade the operator with its CRD."
        ),
        // A fixed time, or each write would cause the next.
        last_transition_time: metadata
            .creation_timestamp
            .as_ref()
            .map(|time| time.0)
            .unwrap_or_default(),
        observed_generation,
    };
    let conditions = vec![condition("Ready", "False"), condition("Stalled", "True")];
    Status {
        observed_generation,
        conditions,
        ..Status::default()
    }
}
