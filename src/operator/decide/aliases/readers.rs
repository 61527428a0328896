//! Chooses the index that readers get through the alias.
//!
//! A pin decides first. With no pin, the alias moves to the desired revision once the gate is open.
//! Until then the alias is *held* on the index where the operator last put it.

use super::{evidence, further, gate, moves};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    operator::{
        decide::pass::Pass,
        model::{Action, Area, Hold, SearchAction, View},
    },
    protocol::state::{Phase, Revision},
    search::indices::Indices,
};

/// The areas in which a gap can show. The gate stays closed while any of them has a fault, because
/// only a pass that has just looked for every kind of gap may open the gate.
const GAP_SOURCES: [Area; 7] = [
    Area::Source,
    Area::Publication,
    Area::Topics,
    Area::Markers,
    Area::Offsets,
    Area::Shards,
    Area::Ledger,
];

/// Says whether the last observation would have shown any gap in this revision.
pub fn can_show_every_gap(view: View, revision: &Revision) -> bool {
    let index = view.names.index(&revision.id);
    let search = view.observed.search.fresh();
    search.is_some_and(|search| search.all_shards(&index).is_some())
        && view.fit_problem_or_doubt(revision).is_none()
        && view.index_fault(revision).is_none()
        && view.fault(&GAP_SOURCES).is_none()
        && !view.memory.column_doubts.contains_key(&revision.id)
}

/// Notes that the concrete index with the alias's name has been copied, and the copy checked.
pub fn take_replies(pass: &mut Pass) {
    for action in pass.done_actions() {
        if let Action::Search(SearchAction::CopyIndex { .. }) = action {
            pass.state.is_copy_checked = true;
        }
    }
}

/// Judges the candidate, and points the readers' alias and the shadow alias where they belong.
pub fn decide(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    let indices = &search.indices;
    if pass.is_full() {
        moves::recognise(pass, indices);
    }

    let conflict = further::conflict(pass.view(), indices);
    let may_cut_over = judge_candidate(pass) && conflict.is_none();
    if pass.pipeline.is_suspended() || pass.view().fault(&[Area::Claim]).is_some() {
        return;
    }

    // Only a full pass moves an alias.
    if !pass.is_full() {
        if may_cut_over && pass.view().fault(&[Area::Alias]).is_none() {
            pass.observe_again();
        }
        return;
    }

    let pinned = follow_pin(pass, indices);
    if let Some(conflict) = conflict {
        pass.note_finding(Area::Alias, conflict);
    }

    let target = if pinned.is_some() {
        pinned
    } else if may_cut_over {
        Some(pass.names.index(&pass.memory.desired.id))
    } else if pass.observed.ledger.fresh().is_some() {
        pass.state.held.clone()
    } else {
        // Without the ledger, the state could be an older copy that holds the wrong index.
        None
    };
    if let Some(target) = target
        && can_serve(pass.view(), indices, &target)
    {
        moves::move_to(pass, indices, target);
    }

    point_shadow_alias(pass, indices);
}

/// Notes what holds the candidate at the gate. Returns true if the candidate may go live.
fn judge_candidate(pass: &mut Pass) -> bool {
    let view = pass.view();
    let Some(candidate) = view.candidate() else {
        pass.memory.hold = None;
        return false;
    };

    let evidence = evidence::gather(view, candidate);
    let hold = gate::decide(&evidence, &view.spec().cutover).err();
    let is_sound = can_show_every_gap(view, candidate) && candidate.alteration.is_none();
    let may_go_live = hold.is_none() && is_sound && view.pipeline.pin().is_none();

    // What was proved before a wait is proved again after the wait.
    if hold.as_ref().is_some_and(Hold::is_a_wait)
        && let Some(position) = pass.position_of(&candidate.id)
    {
        pass.state.revisions[position].owes_final_proof = true;
    }
    pass.memory.hold = hold;
    may_go_live
}

/// Returns the index that the pipeline's pin names. A pin that is not valid is reported instead.
fn follow_pin(pass: &mut Pass, indices: &Indices) -> Option<String> {
    let pin = pass.pipeline.pin()?;
    match pinned_index(pass.view(), indices, pin) {
        Ok(index) => Some(index),
        Err(fault) => {
            pass.note_finding(Area::Alias, fault);
            None
        }
    }
}

/// Returns the index that a pin names, by a revision's id or by the index's own name. A pin never
/// leads to a revision that has not passed the gate.
fn pinned_index(view: View, indices: &Indices, pin: &str) -> Result<String> {
    let is_desired_index = pin == view.names.index(&view.memory.desired.id);
    let problem = match view.state.revision(pin).or(view.revision_of(pin)) {
        Some(revision) if revision.is_retiring() => {
            "is being removed. Remove the pin, and revert the spec"
        }
        Some(revision) if !revision.has_served => {
            "has never been live. Remove the pin, and use cutover.approve"
        }
        Some(revision) => return Ok(view.names.index(&revision.id)),
        // After a lost state, the desired revision may have to be planned again. Its index may then
        // be there, and be partial.
        None if is_desired_index && view.live_index() != Some(pin) => {
            "is yet to be built. Remove the pin, and use cutover.approve"
        }
        None if indices.has(pin) => return Ok(pin.into()),
        None => "is neither a revision nor an index. Correct or remove it",
    };

    let message = format!("The pin names {pin}, which {problem}.");
    Err(Fault::new(Reason::InvalidPin, message))
}

/// Says whether the alias can be put on this index. An index that is being loaded again is partial,
/// and an error serves readers better than a partial index does.
fn can_serve(view: View, indices: &Indices, index: &str) -> bool {
    let revision = view.revision_of(index);
    let is_whole = revision.is_none_or(|revision| revision.phase() == Phase::Loaded);
    is_whole && indices.has(index) && index != view.names.alias
}

/// Points the shadow alias at the candidate's index, or at nothing if there is no candidate. If
/// somebody else uses the shadow alias's name, the name is left alone.
fn point_shadow_alias(pass: &mut Pass, indices: &Indices) {
    let alias = pass.names.shadow_alias();
    let from: Vec<String> = indices
        .behind(&alias)
        .into_iter()
        .map(String::from)
        .collect();
    let is_on_foreign_index = from
        .iter()
        .any(|index| indices.own(index, pass.names).is_none());
    if indices.has(&alias) || is_on_foreign_index {
        return;
    }

    let candidate = pass.view().candidate();
    let candidate_index = candidate.map(|candidate| pass.names.index(&candidate.id));
    let to = candidate_index.filter(|index| indices.own(index, pass.names).is_some());
    if from != to.as_slice() {
        pass.act(Area::Alias, SearchAction::MoveShadowAlias { from, to });
    }
}
