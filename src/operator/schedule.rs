//! What to do next with each revision. Pure.

use std::time::Duration;

use super::{gate::Hold, seen::View};
use crate::{
    api::{Reason, Span, annotation, digest},
    protocol::state::{Phase, Revision, Task},
};

/// Each one costs a set of indexers, and room in the state.
const MAX_FORMER_REVISIONS: usize = 2;
const RECHECK_EVERY: Duration = Duration::from_secs(10);
const RETRY_CHECKS_AFTER: Duration = Duration::from_secs(30);

pub fn is_sweep_due(view: View) -> bool {
    let every = view.pipeline.spec.sweep.every.unwrap_or(Span::seconds(12 * 3600)).0;
    let is_idle =
        view.state.revisions.iter().all(|revision| !revision.is_running() || revision.swept >= view.state.sweeps);
    let has_index =
        view.state.revisions.iter().any(|revision| revision.is_running() && revision.phase == Phase::Loaded);
    !every.is_zero() && is_idle && has_index && view.state.last_swept_at.is_some_and(|last| view.since(last) >= every)
}

/// The index that a revision's comparisons must also look at.
pub fn live_index_beside(view: View, revision: &Revision) -> Option<String> {
    view.candidate()
        .filter(|candidate| candidate.id == revision.id && !candidate.has_served)
        .and(view.seen.live.clone())
}

pub fn verification_settings(view: View) -> String {
    digest(&view.pipeline.spec.verification, 12)
}

pub fn next_task(view: View, revision: &Revision) -> Option<Task> {
    if revision.phase == Phase::Loading {
        return Some(Task::Backfill);
    }
    if revision.swept < view.state.sweeps {
        return Some(Task::Sweep);
    }
    let Some(proof) = revision.proof.as_ref().filter(|proof| !proof.void) else { return Some(Task::Verify) };
    let report = &proof.report;
    let hold =
        view.seen.hold.as_ref().filter(|_| view.candidate().is_some_and(|candidate| candidate.id == revision.id));
    let is_asked =
        view.state.requests.get(annotation::VERIFY).is_some_and(|request| request.seen_at > report.started_at);
    // Checks are written for the declared document, which a former revision does not have.
    let has_new_settings = revision.id == view.seen.desired && proof.settings != verification_settings(view);
    let live = live_index_beside(view, revision);
    let took = report.finished_at.duration_since(report.started_at).unsigned_abs();
    let only_checks_failed = report.tally.own.total() == 0 && !report.is_clean();
    let retries_checks = only_checks_failed && view.since(report.finished_at) > RETRY_CHECKS_AFTER.max(10 * took);
    if is_asked
        || has_new_settings
        || retries_checks
        || (live.is_some() && live != report.live_index)
        || hold == Some(&Hold::FinalProof)
    {
        return Some(Task::Verify);
    }
    let soak = view.pipeline.spec.cutover.soak.unwrap_or_default().0;
    let is_soaking =
        hold.is_some() && report.is_clean() && revision.clean_since.is_some_and(|since| view.since(since) < soak);
    (is_soaking && view.since(proof.rechecked_at) > RECHECK_EVERY).then_some(Task::Soak)
}

pub fn finished_requests(view: View) -> Vec<String> {
    let running = || view.state.revisions.iter().filter(|revision| revision.is_running());
    let open = view.state.requests.iter().filter(|(_, request)| request.done.as_ref() != Some(&request.value));
    let is_finished = |key: &str, seen_at| match key {
        annotation::REBUILD => view.desired().is_some_and(|desired| desired.phase == Phase::Loaded),
        annotation::SWEEP => running().all(|revision| revision.swept >= view.state.sweeps),
        _ => running().all(|revision| revision.proof.as_ref().is_some_and(|proof| proof.report.started_at >= seen_at)),
    };
    open.filter(|(key, request)| running().count() > 0 && is_finished(key, request.seen_at))
        .map(|(key, _)| key.clone())
        .collect()
}

/// The revisions to remove. A spec that cannot be built abandons nothing: it may be a slip, about to be put right.
pub fn unwanted(view: View) -> Vec<String> {
    let window = view.pipeline.spec.cutover.rollback_window().0;
    let is_needed = |revision: &Revision| {
        let index = view.names.index(&revision.id);
        let in_use =
            [&view.seen.live, &view.state.held, &view.state.moving_to].iter().any(|used| used.as_ref() == Some(&index));
        in_use
            || revision.id == view.seen.desired
            || view.pipeline.pin().is_some_and(|pin| pin == revision.id || pin == index)
    };
    let mut spare: Vec<_> =
        view.state.revisions.iter().filter(|revision| !revision.retiring && !is_needed(revision)).collect();
    spare.sort_by_key(|revision| std::cmp::Reverse(revision.left_at));
    let has_successor = view.desired().is_some_and(|desired| desired.phase > Phase::Planned);
    // A migration has removed what it reads, so it cannot be kept current and is no way back.
    let is_outdated = |revision: &Revision| {
        view.of(revision).unfit.is_some_and(|unfit| {
            [Reason::UnknownTable, Reason::UnknownColumn, Reason::ColumnRetyped].contains(&unfit.reason)
        })
    };
    let is_unwanted = |(rank, revision): &(usize, &Revision)| match revision.left_at {
        _ if revision.obsolete || revision.phase == Phase::Planned => true,
        Some(_) if is_outdated(revision) && view.live().is_some_and(|live| !is_outdated(live)) => true,
        Some(left_at) => view.since(left_at) >= window || *rank >= MAX_FORMER_REVISIONS,
        None => has_successor,
    };
    spare.into_iter().enumerate().filter(is_unwanted).map(|(_, revision)| revision.id.clone()).collect()
}
