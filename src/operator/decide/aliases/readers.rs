//! The alias: held where it is, or moved by a pin or through the gate.

use super::{
    further,
    gate::{self, Evidence, Live},
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
    operator::{
        decide::{
            pass::Pass,
            proof::schedule,
            revisions::{embeddings, life},
        },
        model::{
            Action, Area, Event, Hold, KubernetesAction, SearchAction, SearchObservation, View,
        },
    },
    protocol::state::{Phase, Proof, Revision, Task},
    search::indices::Indices,
};

/// Only a pass that has just looked for every kind of gap may open the gate.
pub const GAP_SOURCES: [Area; 6] = [
    Area::Source,
    Area::Publication,
    Area::Topics,
    Area::Markers,
    Area::Offsets,
    Area::Ledger,
];

/// Whether the alias can ever be ours. Nothing is built until it can.
pub fn check_claim(pass: &mut Pass) {
    if let Some(conflict) = pass
        .observed
        .search
        .last()
        .and_then(|search| conflict(pass.view(), search))
    {
        pass.find(Area::Claim, conflict);
    }
}

fn conflict(view: View, search: &SearchObservation) -> Option<Fault> {
    let alias = &view.names.alias;
    if let Some(winner) = search.rivals.iter().find(|rival| rival.wins) {
        let message = format!(
            "Pipeline {} has the alias {alias}. Delete one of the two.",
            winner.owner
        );
        return Some(Fault::new(Reason::AliasConflict, message));
    }
    let behind = search.indices.behind(alias);
    if behind.len() > 1 && view.state.held.is_none() {
        let message = format!(
            "The alias {alias} is on several indices ({}). Leave it on one.",
            behind.join(", ")
        );
        return Some(Fault::new(Reason::AliasConflict, message));
    }
    search.indices.get(alias)?;
    let problem = match view.spec().cutover.replace_index.as_ref().map(|replace| &replace.keep_as) {
        None => "Set cutover.replaceIndex.keepAs to the name of a copy, and it is copied and replaced at the cut-over."
            .into(),
        Some(copy) if search.indices.has(copy) && view.state.copy.as_ref() != Some(copy) => {
            format!("It cannot be copied to {copy}, which exists. Give cutover.replaceIndex.keepAs another name.")
        }
        Some(_) => return None,
    };
    Some(Fault::new(
        Reason::AliasIsIndex,
        format!("{alias} is an index, not an alias. {problem}"),
    ))
}

pub fn take_replies(pass: &mut Pass) {
    if pass
        .done()
        .any(|action| matches!(action, Action::Search(SearchAction::CopyIndex { .. })))
    {
        pass.state.is_copy_checked = true;
    }
}

pub fn decide(pass: &mut Pass) {
    let Some(search) = pass.observed.search.fresh() else {
        return;
    };
    if pass.is_full() {
        recognise_move(pass, &search.indices);
    }
    let conflict = further::conflict(pass.view(), &search.indices);
    let is_open = judge_candidate(pass) && conflict.is_none();
    if pass.pipeline.is_suspended() || pass.view().fault(&[Area::Claim]).is_some() {
        return;
    }
    if !pass.is_full() {
        if is_open && pass.view().fault(&[Area::Alias]).is_none() {
            pass.observe_again();
        }
        return;
    }
    let pinned = pass
        .pipeline
        .pin()
        .map(|pin| pinned_index(pass.view(), &search.indices, pin));
    if let Some(Err(fault)) = &pinned {
        pass.find(Area::Alias, fault.clone());
    }
    if let Some(conflict) = conflict {
        pass.find(Area::Alias, conflict);
    }
    let target = match pinned {
        Some(Ok(index)) => Some(index),
        _ if is_open => Some(pass.names.index(&pass.memory.desired.id)),
        // Without the ledger, the state could be an older copy.
        _ if pass.observed.ledger.fresh().is_none() => None,
        _ => pass.state.held.clone(),
    };
    if let Some(target) = target.filter(|target| can_serve(pass.view(), &search.indices, target)) {
        move_to(pass, &search.indices, target);
    }
    point_shadow_alias(pass, &search.indices);
}

/// Says whether the gate is open.
fn judge_candidate(pass: &mut Pass) -> bool {
    let view = pass.view();
    let Some(candidate) = view.candidate() else {
        pass.memory.hold = None;
        return false;
    };
    let hold = gate::decide(&evidence(view, candidate), &view.spec().cutover).err();
    let is_sound = view.unproved_fit(candidate).is_none() && view.index_fault(candidate).is_none();
    let is_open = hold.is_none()
        && is_sound
        && view.pipeline.pin().is_none()
        && view.fault(&GAP_SOURCES).is_none();
    if hold.as_ref().is_some_and(Hold::is_a_wait)
        && let Some(position) = pass.position(&candidate.id)
    {
        pass.state.revisions[position].owes_final_proof = true;
    }
    pass.memory.hold = hold;
    is_open
}

fn evidence<'a>(view: View<'a>, candidate: &'a Revision) -> Evidence<'a> {
    let routing = |revision: &'a Revision| {
        revision
            .plan
            .routing
            .as_ref()
            .map(|routing| &routing.written)
    };
    let live = match (view.live_index(), view.live()) {
        (None, _) => Live::None,
        (Some(index), Some(live)) => Live::Own {
            index: index.into(),
            is_of_another_database: schedule::replaces_the_source(view, candidate),
            is_kept_current: live.has_joined() && view.unfit(live).is_none(),
            is_routed_alike: !live.has_plan() || routing(live) == routing(candidate),
            documents: view.documents(index),
        },
        (Some(index), None) => Live::Foreign {
            index: index.into(),
            documents: view.documents(index),
        },
    };
    // A request, a sweep or new checks call the last result into question. A rollback does not wait for those.
    let is_in_doubt = |proof: &Proof| {
        schedule::is_asked_again(view, proof)
            || proof.settings != schedule::verification_settings(view)
            || candidate.run.as_ref().is_some_and(|run| {
                run.task == Task::Sweep && (!run.is_continuous || run.repaired() > 0)
            })
    };
    let is_rollback = schedule::is_rollback(view, candidate);
    let proof = candidate
        .valid_proof()
        .filter(|proof| is_rollback || !is_in_doubt(proof));
    let report = proof.map(|proof| &proof.report);
    // What a `wait` has found searchable must stay so.
    let asked_for = view.memory.desired.since.max(view.memory.awaited);
    Evidence {
        revision: &candidate.id,
        is_loaded: candidate.phase() == Phase::Loaded && candidate.has_joined(),
        has_open_gap: candidate.gap_until.is_some() || view.state.capture.reset.is_some(),
        awaits_vectors: embeddings::holds_the_gate(view, candidate),
        report,
        documents: view.documents(&view.names.index(&candidate.id)),
        rejected: view.rejected(candidate),
        clean_for: candidate
            .clean_since
            .map(|since| view.since(since))
            .unwrap_or_default(),
        owes_final_proof: candidate.owes_final_proof,
        is_caught_up: report
            .is_some_and(|report| view.has_caught_up(candidate, report.finished_at.max(asked_for))),
        lag: view.lag(candidate),
        has_served: is_rollback,
        live,
    }
}

/// A pin never leads to a revision that has not passed the gate.
fn pinned_index(view: View, indices: &Indices, pin: &str) -> Result<String> {
    let invalid = |problem: &str| {
        Err(Fault::new(
            Reason::InvalidPin,
            format!("The pin names {pin}, which {problem}."),
        ))
    };
    match view.state.revision(pin).or(view.revision_of(pin)) {
        Some(revision) if revision.is_retiring() => {
            invalid("is being removed. Remove the pin, and revert the spec")
        }
        Some(revision) if !revision.has_served => {
            invalid("has never been live. Remove the pin, and use cutover.approve")
        }
        Some(revision) => Ok(view.names.index(&revision.id)),
        // After a lost state, the spec's revision may have to be planned again, and its index may be partial.
        None if pin == view.names.index(&view.memory.desired.id)
            && view.live_index() != Some(pin) =>
        {
            invalid("is yet to be built. Remove the pin, and use cutover.approve")
        }
        None if indices.has(pin) => Ok(pin.into()),
        None => invalid("is neither a revision nor an index. Correct or remove it"),
    }
}

/// An index that is being loaded again is partial, and an error serves readers better than that.
fn can_serve(view: View, indices: &Indices, index: &str) -> bool {
    let is_whole = view
        .revision_of(index)
        .is_none_or(|revision| revision.phase() == Phase::Loaded);
    is_whole && indices.has(index) && index != view.names.alias
}

/// A move counts once it is seen, whatever its call answered. An alias that is found on our index is adopted.
fn recognise_move(pass: &mut Pass, indices: &Indices) {
    let moving_to = pass.state.moving_to.take();
    let moving_from = pass.state.moving_from.take();
    let Some(live) = pass.view().live_index_in(indices) else {
        return;
    };
    let alias = &pass.names.alias;
    let is_our_move = moving_to.as_deref() == Some(live);
    let own = pass
        .names
        .revision_of(live)
        .and_then(|id| pass.position(id))
        .filter(|&position| pass.state.revisions[position].phase() > Phase::Planned);
    if pass.state.held.as_deref() == Some(live) {
        if is_our_move && indices.behind(alias) == [live] {
            let message =
                format!("Put {alias} back on {live}. To hold it elsewhere, use cutover.pin.");
            pass.tell(Event::normal("AliasRestored", message));
        }
    } else if is_our_move {
        let from = pass.state.held.take().or(moving_from);
        let origin = from
            .as_ref()
            .map_or(String::new(), |from| format!(" from {from}"));
        pass.tell(Event::normal(
            "AliasMoved",
            format!("Moved {alias}{origin} to {live}."),
        ));
        leave(pass, from);
    } else if pass.state.held.is_some() || own.is_none() {
        return;
    }
    pass.state.held = Some(live.into());
    if let Some(position) = own {
        life::went_live(&mut pass.state.revisions[position]);
    }
}

fn leave(pass: &mut Pass, index: Option<String>) {
    if let Some(position) = index
        .as_ref()
        .and_then(|index| pass.position(pass.names.revision_of(index)?))
    {
        life::left(pass, position);
    }
    let copy = pass.state.copy.take();
    if let Some(previous) = index.or(copy) {
        pass.state.previous = Some(previous);
    }
}

fn move_to(pass: &mut Pass, indices: &Indices, to: String) {
    let from: Vec<String> = indices
        .behind(&pass.names.alias)
        .into_iter()
        .map(Into::into)
        .collect();
    if from == [to.as_str()] {
        return further::keep_declared(pass, indices);
    }
    let action = match indices.has(&pass.names.alias) {
        true => replace_concrete_index(pass, indices, &to),
        false => {
            let changes = further::moving(pass, indices, &from, &to);
            Some(SearchAction::MoveAlias {
                from: from.clone(),
                to: to.clone(),
                changes,
            })
        }
    };
    let Some(action) = action else { return };
    pass.state.moving_from = from.into_iter().next();
    pass.state.moving_to = Some(to);
    pass.change(Area::Alias, KubernetesAction::ConfirmSpec);
    pass.change(Area::Alias, action);
}

/// The one case in which an index that we did not make is changed, and only with a checked copy.
fn replace_concrete_index(pass: &mut Pass, indices: &Indices, to: &str) -> Option<SearchAction> {
    let copy = &pass.pipeline.spec.cutover.replace_index.as_ref()?.keep_as;
    let was_blocked = indices.get(&pass.names.alias)?.is_set("index.blocks.write");
    let replaces_a_copy = pass.state.copy.as_ref() == Some(copy);
    // Once the swap has been asked for it may still land, so its copy stays, and the block that keeps it whole.
    if replaces_a_copy && was_blocked && pass.state.is_copy_checked && indices.has(copy) {
        let changes = further::replacing(pass, indices, copy, to);
        return Some(SearchAction::ReplaceIndex {
            to: to.into(),
            changes,
        });
    }
    pass.state.copy = Some(copy.clone());
    pass.state.is_copy_checked = false;
    Some(SearchAction::CopyIndex {
        copy: copy.clone(),
        replaces_a_copy,
        was_blocked,
    })
}

fn point_shadow_alias(pass: &mut Pass, indices: &Indices) {
    let alias = pass.names.shadow_alias();
    let is_ours = |index: &String| indices.own(index, pass.names).is_some();
    let to = pass
        .view()
        .candidate()
        .map(|candidate| pass.names.index(&candidate.id))
        .filter(is_ours);
    let from: Vec<String> = indices.behind(&alias).into_iter().map(Into::into).collect();
    let is_free = !indices.has(&alias) && from.iter().all(is_ours);
    if is_free && from != to.as_slice() {
        pass.act(Area::Alias, SearchAction::MoveShadowAlias { from, to });
    }
}
