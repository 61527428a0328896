//! Which run is due for each revision, and which revisions are no longer wanted.

use std::{cmp::Reverse, time::Duration};

use crate::{
    api::{Reason, RevisionId, Span, annotation, digest},
    operator::model::{Hold, View},
    protocol::{
        lineage::Site,
        state::{Phase, Proof, Request, Revision, Task},
    },
};

/// Each one costs a set of indexers, and room in the state.
const MAX_FORMER_REVISIONS: usize = 2;
const RECHECK_EVERY: Duration = Duration::from_secs(10);
/// The end of each round costs a write of the state, and the user's checks.
const SHORTEST_ROUND: Duration = Duration::from_secs(10);
const RETRY_CHECKS_AFTER: Duration = Duration::from_secs(30);

/// What a migration does to a plan, as opposed to what a grant or a replica identity puts right.
const OUTRUN: [Reason; 8] = [
    Reason::UnknownTable,
    Reason::UnknownColumn,
    Reason::ColumnRetyped,
    Reason::PlanOutdated,
    Reason::NoKey,
    Reason::InvalidJoin,
    Reason::JoinNotUnique,
    Reason::InvalidExpression,
];

fn are_all_swept(view: View) -> bool {
    view.state
        .joined()
        .all(|revision| revision.swept >= view.state.sweeps)
}

pub fn is_sweep_due(view: View) -> bool {
    let every = view
        .spec()
        .sweep
        .every
        .unwrap_or(Span::seconds(12 * 3600))
        .0;
    let has_index = view
        .state
        .joined()
        .any(|revision| revision.phase() == Phase::Loaded);
    let is_time = view
        .state
        .last_swept_at
        .is_some_and(|last| view.since(last) >= every);
    !every.is_zero()
        && view.spec().sweep.continuous.is_none()
        && has_index
        && is_time
        && are_all_swept(view)
}

/// The index that a revision's comparisons must also look at.
pub fn live_index_beside(view: View, revision: &Revision) -> Option<String> {
    if !view.is_candidate(revision) || is_rollback(view, revision) {
        return None;
    }
    view.live_index().map(Into::into)
}

/// Whether readers would go from one database's documents to another's, were this revision to go live.
pub fn replaces_the_source(view: View, candidate: &Revision) -> bool {
    let Some(live) = view.live() else {
        return false;
    };
    if live.has_plan() {
        return live.is_frozen() || !live.source.is(&candidate.source);
    }
    // Of a revision that was recovered without its plan, only the index tells.
    let index = view
        .observed
        .search
        .last()
        .and_then(|search| search.indices.get(&view.names.index(&live.id)));
    index.is_some_and(|index| {
        let built_from = Site {
            id: index.source(),
            lineage: index.lineage().unwrap_or_default(),
        };
        candidate.site().is_none_or(|site| !site.is(&built_from))
    })
}

/// A move to another database's index is no rollback, even if that index has been live before.
pub fn is_rollback(view: View, candidate: &Revision) -> bool {
    candidate.has_served && !replaces_the_source(view, candidate)
}

pub fn verification_settings(view: View) -> String {
    digest(&view.spec().verification, 12)
}

pub fn is_asked_again(view: View, proof: &Proof) -> bool {
    view.state
        .requests
        .get(annotation::VERIFY)
        .is_some_and(|request| request.seen_at > proof.report.started_at)
}

pub fn next_task(view: View, revision: &Revision) -> Option<Task> {
    if revision.phase() == Phase::Loading {
        return Some(Task::Backfill);
    }
    if revision.swept < view.state.sweeps {
        return Some(Task::Sweep);
    }
    let Some(proof) = revision.valid_proof() else {
        return Some(Task::Verify);
    };
    let hold = if view.is_candidate(revision) {
        view.memory.hold.as_ref()
    } else {
        None
    };
    if hold == Some(&Hold::FinalProof) || is_outdated(view, revision, proof) {
        return Some(Task::Verify);
    }
    let soak = view.spec().cutover.soak.unwrap_or_default().0;
    let is_soaking = hold.is_some()
        && revision
            .clean_since
            .is_some_and(|since| view.since(since) < soak);
    (is_soaking && view.since(proof.rechecked_at) > RECHECK_EVERY).then_some(Task::Soak)
}

/// Whether the continuous sweep has the revision to itself.
pub fn may_sweep_continuously(view: View, revision: &Revision) -> bool {
    view.spec().sweep.continuous.is_some() && next_task(view, revision).is_none()
}

pub fn is_round_due(view: View, revision: &Revision) -> bool {
    let last_start = revision.proof.as_ref().map(|proof| proof.report.started_at);
    may_sweep_continuously(view, revision) && view.is_older(last_start, SHORTEST_ROUND)
}

fn is_outdated(view: View, revision: &Revision, proof: &Proof) -> bool {
    let report = &proof.report;
    // Checks are written for the declared document, which a former revision does not have.
    let has_new_settings =
        revision.id == view.memory.desired.id && proof.settings != verification_settings(view);
    let live = live_index_beside(view, revision);
    let has_new_live_index = live.is_some() && live != report.live_index;
    let took = report
        .finished_at
        .duration_since(report.started_at)
        .unsigned_abs();
    let only_checks_failed = report.tally.own.total() == 0 && !report.is_clean();
    let retries_checks =
        only_checks_failed && view.since(report.finished_at) > RETRY_CHECKS_AFTER.max(10 * took);
    is_asked_again(view, proof) || has_new_settings || has_new_live_index || retries_checks
}

pub fn finished_requests(view: View) -> Vec<String> {
    if view.state.joined().next().is_none() {
        return Vec::new();
    }
    let is_finished = |key: &str, request: &Request| match key {
        annotation::REBUILD => view
            .desired()
            .is_some_and(|desired| desired.phase() == Phase::Loaded),
        annotation::SWEEP => are_all_swept(view),
        annotation::VERIFY => view.state.joined().all(|revision| {
            revision
                .proof
                .as_ref()
                .is_some_and(|proof| proof.report.started_at >= request.seen_at)
        }),
        _ => false,
    };
    let finished = view
        .state
        .requests
        .iter()
        .filter(|(key, request)| request.is_open() && is_finished(key, request));
    finished.map(|(key, _)| key.clone()).collect()
}

fn is_needed(view: View, revision: &Revision) -> bool {
    let index = view.names.index(&revision.id);
    let in_use = [
        view.live_index(),
        view.state.held.as_deref(),
        view.state.moving_to.as_deref(),
    ];
    let is_pinned = view
        .pipeline
        .pin()
        .is_some_and(|pin| pin == revision.id.as_str() || pin == index);
    in_use.contains(&Some(&index)) || is_pinned || revision.id == view.memory.desired.id
}

/// A migration has removed or changed what it reads, so it cannot be kept current and is no way back.
fn is_outrun(view: View, revision: &Revision) -> bool {
    view.unfit(revision)
        .is_some_and(|unfit| OUTRUN.contains(&unfit.reason))
}

/// One that has only lost its plan is not kept current, but can still be pinned.
fn is_beyond_use(view: View, revision: &Revision) -> bool {
    let can_be_pinned =
        revision.has_served && view.documents(&view.names.index(&revision.id)).is_some();
    revision.is_obsolete() && (revision.has_plan() || !can_be_pinned)
}

/// Whether it is about to be removed for a migration that readers never notice.
pub fn is_left_behind(view: View, revision: &Revision) -> bool {
    let has_sound_live = view.live().is_some_and(|live| !is_outrun(view, live));
    revision.left_at.is_some()
        && !is_needed(view, revision)
        && is_outrun(view, revision)
        && has_sound_live
}

/// The revisions to remove. A spec that cannot be built abandons nothing: it may be a slip, about to be fixed.
pub fn unwanted(view: View) -> Vec<RevisionId> {
    let mut spare: Vec<_> = view
        .state
        .revisions
        .iter()
        .filter(|revision| !revision.is_retiring() && !is_needed(view, revision))
        .collect();
    spare.sort_by_key(|revision| Reverse(revision.left_at));
    let window = view.spec().cutover.rollback_window().0;
    let has_successor = view
        .desired()
        .is_some_and(|desired| desired.phase() > Phase::Planned);
    let is_unwanted = |rank: usize, revision: &Revision| match revision.left_at {
        _ if is_beyond_use(view, revision) || revision.phase() == Phase::Planned => true,
        Some(_) if is_left_behind(view, revision) => true,
        Some(left_at) => view.since(left_at) >= window || rank >= MAX_FORMER_REVISIONS,
        None => has_successor,
    };
    let unwanted = spare
        .into_iter()
        .enumerate()
        .filter(|(rank, revision)| is_unwanted(*rank, revision));
    unwanted.map(|(_, revision)| revision.id.clone()).collect()
}
