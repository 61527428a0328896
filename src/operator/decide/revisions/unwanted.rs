//! Says which revisions are no longer wanted.
//!
//! A revision is *needed* while readers have its index, the pin names it, or the spec asks for it.
//! Any other revision is *spare*. A spare revision that readers have left is kept for a while, as
//! the way back.

use std::cmp::Reverse;

use crate::{
    api::{Reason, RevisionId},
    operator::model::View,
    protocol::state::{Phase, Revision},
};

/// Each former revision costs a set of indexers, and room in the state.
const MAX_FORMER_REVISIONS: usize = 2;

/// The reasons for which a plan no longer fits after a migration. A problem that a grant or a
/// replica identity puts right is not among them.
const MIGRATION_REASONS: [Reason; 8] = [
    Reason::UnknownTable,
    Reason::UnknownColumn,
    Reason::ColumnRetyped,
    Reason::PlanOutdated,
    Reason::NoKey,
    Reason::InvalidJoin,
    Reason::JoinNotUnique,
    Reason::InvalidExpression,
];

/// Returns the revisions to remove.
pub fn ids(view: View) -> Vec<RevisionId> {
    let revisions = view.state.revisions.iter();
    let mut spare: Vec<_> = revisions
        .filter(|revision| !revision.is_retiring() && !is_needed(view, revision))
        .collect();
    spare.sort_by_key(|revision| Reverse(revision.left_at));

    let mut unwanted = Vec::new();
    for (rank, revision) in spare.into_iter().enumerate() {
        if is_unwanted(view, revision, rank) {
            unwanted.push(revision.id.clone());
        }
    }
    unwanted
}

/// Says whether a former revision is about to be removed, for a migration that readers never
/// notice.
pub fn is_left_behind(view: View, revision: &Revision) -> bool {
    let has_sound_live = view.live().is_some_and(|live| !is_outrun(view, live));
    revision.left_at.is_some()
        && !is_needed(view, revision)
        && is_outrun(view, revision)
        && has_sound_live
}

/// Judges a spare revision. `rank` is 0 for the spare revision that readers have left last.
fn is_unwanted(view: View, revision: &Revision, rank: usize) -> bool {
    if is_beyond_use(view, revision) || revision.phase() == Phase::Planned {
        return true;
    }

    let Some(left_at) = revision.left_at else {
        // A shadow goes only once its successor is being built. A spec that cannot be built may be
        // a slip that is about to be fixed, so it abandons nothing.
        return view
            .desired()
            .is_some_and(|desired| desired.phase() > Phase::Planned);
    };
    let is_window_over = view.since(left_at) >= view.spec().cutover.rollback_window().0;
    is_left_behind(view, revision) || is_window_over || rank >= MAX_FORMER_REVISIONS
}

fn is_needed(view: View, revision: &Revision) -> bool {
    let index = view.names.index(&revision.id);
    let is_in_use = view.live_index() == Some(&index)
        || view.state.held.as_ref() == Some(&index)
        || view.state.moving_to.as_ref() == Some(&index);

    let pin = view.pipeline.pin();
    let is_pinned = pin.is_some_and(|pin| pin == revision.id.as_str() || pin == index);

    is_in_use || is_pinned || revision.id == view.memory.desired.id
}

/// Says whether a migration has removed or changed what the revision reads. Such a revision cannot
/// be kept current, and so is no way back.
fn is_outrun(view: View, revision: &Revision) -> bool {
    view.fit_problem(revision)
        .is_some_and(|fault| MIGRATION_REASONS.contains(&fault.reason))
}

/// Says whether the revision is obsolete, and is of no use to readers either. A revision that has
/// only lost its plan is not kept current, but its index can still be pinned.
fn is_beyond_use(view: View, revision: &Revision) -> bool {
    let has_index = view.documents(&view.names.index(&revision.id)).is_some();
    let is_kept_for_a_pin = !revision.has_plan() && revision.has_served && has_index;
    revision.is_obsolete() && !is_kept_for_a_pin
}
