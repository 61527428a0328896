//! How far a deletion has come: which parts are gone, and which must be looked for again.

use crate::{
    fault::Fault,
    operator::{
        decide::{ownership, pass::Pass, source::formers},
        model::{Action, Area, ConnectAction, DeletionPart, View},
    },
};

/// Notes the parts that the last decision's actions have removed.
pub fn take_replies(pass: &mut Pass) {
    // A connector that was still there may have made the slot again.
    if pass.has_finished(&Area::Removal(DeletionPart::Source)) && are_connectors_gone(pass.view()) {
        pass.memory.removal.done.insert(DeletionPart::Source);
    }
    for part in [
        DeletionPart::Connector,
        DeletionPart::Kafka,
        DeletionPart::Search,
    ] {
        if pass.has_finished(&Area::Removal(part)) {
            pass.memory.removal.done.insert(part);
        }
    }

    // A former cluster that was away has run its connector until now. That connector may have made
    // the slot and the topics again.
    let has_left_former_connect = pass
        .done_actions()
        .any(|action| matches!(action, Action::Connect(ConnectAction::Leave(_))));
    if has_left_former_connect {
        repeat(pass, &[DeletionPart::Source, DeletionPart::Kafka]);
    }
}

/// Says whether the engine shows a revision that nothing else knew of when this pass observed. That
/// revision's Deployment has then not been looked for.
pub fn has_newly_found_revision(view: View) -> bool {
    let indices = view.observed.search.last().map(|search| &search.indices);
    view.known_revisions(indices) != view.known_revisions(None)
}

/// Notes every revision of which there is a trace. An engine that was away may show one more, and
/// the parts that each revision has for itself must then be removed again.
pub fn note_revisions(pass: &mut Pass) {
    let indices = pass.observed.search.last().map(|search| &search.indices);
    let revisions = pass.view().known_revisions(indices);
    if revisions != pass.memory.removal.revisions {
        repeat(
            pass,
            &[
                DeletionPart::Indexers,
                DeletionPart::Kafka,
                DeletionPart::Search,
            ],
        );
    }
    pass.memory.removal.revisions = revisions;
}

/// Has the connector, the slot and the topics looked for again if the spec was edited during the
/// deletion, and names a former place again.
pub fn note_return_to_former_place(pass: &mut Pass) {
    if formers::is_back_at_a_former_place(pass.view()) {
        repeat(
            pass,
            &[
                DeletionPart::Connector,
                DeletionPart::Source,
                DeletionPart::Kafka,
            ],
        );
    }
}

/// Says whether there is any sign that the pipeline has made something. A pipeline that never got
/// as far as a plan goes at once, even if its services cannot be reached.
pub fn has_anything_to_remove(view: View) -> bool {
    let removal = &view.memory.removal;
    let is_under_way = !removal.revisions.is_empty() || !removal.done.is_empty();

    let capture = &view.state.capture;
    let has_used_a_database = capture.source.is_some() || !capture.former_sources.is_empty();

    let has_lost_state = view.is_state_behind(view.observed.ledger.fresh());

    is_under_way || has_used_a_database || has_lost_state || view.shows_things_of_our_name()
}

pub fn is_done(view: View, part: DeletionPart) -> bool {
    view.memory.removal.done.contains(&part)
}

/// Says whether the connector is gone from the present cluster and from every former one. A former
/// cluster that cannot be reached, or must be spared, holds up nothing, and is named at the end.
pub fn are_connectors_gone(view: View) -> bool {
    if !is_done(view, DeletionPart::Connector) {
        return false;
    }
    if ownership::is_in_question(view) {
        return true;
    }
    formers::commands_to_leave_connects(view)
        .iter()
        .all(|command| last_failure(view, &command.area).is_some())
}

/// Returns why the last action in this area has failed. An action that only waits has not failed.
pub fn last_failure<'a>(view: View<'a>, area: &Area) -> Option<&'a Fault> {
    let fault = view.observed.action_faults.get(area);
    fault.filter(|fault| !fault.is_a_wait())
}

/// Has these parts removed once more, even if they were gone.
fn repeat(pass: &mut Pass, parts: &[DeletionPart]) {
    for part in parts {
        pass.memory.removal.done.remove(part);
    }
}
