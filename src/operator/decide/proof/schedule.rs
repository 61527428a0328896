//! Says which run is due for each revision.

use std::time::Duration;

use super::{drift, polls};
use crate::{
    api::{Span, Verification, annotation, digest},
    operator::{
        decide::revisions::candidate,
        model::{Hold, View},
    },
    protocol::state::{Phase, Proof, Revision, Task},
    verify::report::Report,
};

/// The time between periodic sweeps, unless the spec gives another.
const DEFAULT_SWEEP_SECONDS: u64 = 12 * 3600;
/// The time between two comparisons of a soaking revision's recent writes.
const RECHECK_EVERY: Duration = Duration::from_secs(10);
/// The least time between the starts of two rounds of the continuous sweep. The end of each round
/// costs a write of the state, and a run of the user's checks.
const SHORTEST_ROUND: Duration = Duration::from_secs(10);
/// The least time before a verification is repeated because the user's checks have failed.
const RETRY_CHECKS_AFTER: Duration = Duration::from_secs(30);

/// Returns the task of the run that is due for a revision. A poll or a round of the continuous
/// sweep does not count.
pub fn next_task(view: View, revision: &Revision) -> Option<Task> {
    if revision.phase() == Phase::Loading {
        return Some(Task::Backfill);
    }
    if revision.swept < view.state.sweeps {
        if drift::sweep_held_until(view, revision).is_some() {
            return None;
        }
        return Some(Task::Sweep);
    }

    let Some(proof) = revision.valid_proof() else {
        return Some(Task::Verify);
    };
    let hold = hold_of(view, revision);
    if hold == Some(&Hold::FinalProof) || is_outdated(view, revision, proof) {
        return Some(Task::Verify);
    }

    let is_soaking = hold.is_some() && is_within_soak(view, revision);
    if is_soaking && view.since(proof.rechecked_at) > RECHECK_EVERY {
        return Some(Task::Soak);
    }
    None
}

/// Says whether it is time for the periodic sweep, and the last sweep has ended.
pub fn is_sweep_due(view: View) -> bool {
    let sweep = &view.spec().sweep;
    let every = sweep
        .every
        .unwrap_or(Span::seconds(DEFAULT_SWEEP_SECONDS))
        .0;
    if every.is_zero() || sweep.continuous.is_some() {
        return false;
    }

    let has_loaded_index = view
        .state
        .joined()
        .any(|revision| revision.phase() == Phase::Loaded);
    let is_time = view
        .state
        .last_swept_at
        .is_some_and(|last| view.since(last) >= every);
    has_loaded_index && is_time && are_all_swept(view)
}

/// Says whether every revision has done the last sweep that was called for.
pub fn are_all_swept(view: View) -> bool {
    view.state
        .joined()
        .all(|revision| revision.swept >= view.state.sweeps)
}

/// Says whether the spec asks for a continuous sweep, and no other run is due for the revision.
pub fn may_sweep_continuously(view: View, revision: &Revision) -> bool {
    view.spec().sweep.continuous.is_some()
        && is_idle(view, revision)
        && !is_poll_due(view, revision)
}

/// Says whether the revision's next poll may begin.
pub fn is_poll_due(view: View, revision: &Revision) -> bool {
    polls::is_due(view, revision, SHORTEST_ROUND) && is_idle(view, revision)
}

/// Says whether no run is due for the revision that anything waits for.
pub fn is_idle(view: View, revision: &Revision) -> bool {
    let awaits_a_sweep = revision.swept < view.state.sweeps;
    !awaits_a_sweep && next_task(view, revision).is_none()
}

/// Says whether the next round of the continuous sweep may begin.
pub fn is_round_due(view: View, revision: &Revision) -> bool {
    let last_start = revision.proof.as_ref().map(|proof| proof.report.started_at);
    may_sweep_continuously(view, revision) && view.is_older(last_start, SHORTEST_ROUND)
}

/// Returns a digest of the spec's `verification`. A proof holds the digest that it was made under.
pub fn verification_settings(view: View) -> String {
    // Spot checks and searches have no part in a proof.
    let settings = Verification {
        spot_checks: None,
        searches: None,
        ..view.spec().verification.clone()
    };
    digest(&settings, 12)
}

/// Says whether a `verify` request was made after this proof's comparison began.
pub fn is_asked_again(view: View, proof: &Proof) -> bool {
    let request = view.state.requests.get(annotation::VERIFY);
    request.is_some_and(|request| request.seen_at > proof.report.started_at)
}

/// Returns why the gate is closed, if this revision is the one that waits at the gate.
fn hold_of<'a>(view: View<'a>, revision: &Revision) -> Option<&'a Hold> {
    if !view.is_candidate(revision) {
        return None;
    }
    view.memory.hold.as_ref()
}

/// Says whether the revision is clean, and has been so for less than the soak's time.
fn is_within_soak(view: View, revision: &Revision) -> bool {
    let soak = view.spec().cutover.soak.unwrap_or_default().0;
    revision
        .clean_since
        .is_some_and(|since| view.since(since) < soak)
}

/// Says whether a proof that still stands must be made again.
fn is_outdated(view: View, revision: &Revision, proof: &Proof) -> bool {
    // Checks are written for the document that the spec declares, which a former revision lacks.
    let is_desired = revision.id == view.memory.desired.id;
    let has_new_settings = is_desired && proof.settings != verification_settings(view);

    let live_index = candidate::live_index_beside(view, revision);
    let has_new_live_index = live_index.is_some() && live_index != proof.report.live_index;

    is_asked_again(view, proof)
        || has_new_settings
        || has_new_live_index
        || are_checks_due_again(view, &proof.report)
}

/// Says whether a verification in which only the user's checks failed is to be tried again. The
/// longer the verification took, the longer the pause before the next.
fn are_checks_due_again(view: View, report: &Report) -> bool {
    let have_only_checks_failed = report.tally.own.total() == 0 && !report.is_clean();
    let time_taken = report
        .finished_at
        .duration_since(report.started_at)
        .unsigned_abs();
    let pause = RETRY_CHECKS_AFTER.max(10 * time_taken);
    have_only_checks_failed && view.since(report.finished_at) > pause
}
