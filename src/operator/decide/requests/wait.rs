//! Drives the `wait` request, which is done once all that was committed before the request is
//! searchable through the alias.
//!
//! The live revision must catch up with a marker that was sent after the request, and its documents
//! must get their vectors. A refresh of the index then ends the request.

use crate::{
    api::annotation,
    operator::{
        decide::{aliases::readers::can_show_every_gap, pass::Pass},
        model::{Action, Area, SearchAction, View},
    },
    protocol::state::{Phase, Revision},
};

/// Ends the open request if the index that is live now has been refreshed for that request.
pub fn take_replies(pass: &mut Pass) {
    let Some(wait) = pass.state.open_request(annotation::WAIT) else {
        return;
    };
    let live_index = pass.view().live_index();
    let is_refreshed = pass.done_actions().any(|action| match action {
        Action::Search(SearchAction::Refresh { index, request }) => {
            *request == wait.value && live_index == Some(index)
        }
        _ => false,
    });

    if is_refreshed {
        pass.memory.last_wait_seen_at = wait.seen_at;
        pass.state.finish_request(annotation::WAIT);
    }
}

/// Asks for the refresh once the live index holds all that the open request waits for.
pub fn decide(pass: &mut Pass) {
    let view = pass.view();
    let Some(wait) = view.state.open_request(annotation::WAIT) else {
        return;
    };
    let Some(index) = view.live_index() else {
        return;
    };
    let Some(live) = view.live() else {
        return;
    };
    if pass.pipeline.is_suspended() || may_lack_changes(view, live) {
        return;
    }
    if !view.has_caught_up(live, wait.seen_at) {
        return;
    }

    // By the time that the request is through the stream, each earlier change has its vector or is
    // in the queue for one. Documents that join the queue later are not waited for.
    let through_at = match view.memory.wait_is_through {
        Some((seen_at, through_at)) if seen_at == wait.seen_at => through_at,
        _ => view.now,
    };
    if !view.has_vectors_until(live, through_at) {
        pass.memory.wait_is_through = Some((wait.seen_at, through_at));
        return;
    }

    // Only a full observation has seen every gap and rejected document from before the marker.
    if pass.is_full() {
        let refresh = SearchAction::Refresh {
            index: index.into(),
            request: wait.value.clone(),
        };
        pass.act_and_observe(Area::Requests, refresh);
    } else if view.fault(&[Area::Requests]).is_none() {
        pass.observe_again();
    }
}

/// Says whether the revision's index may lack changes even after it has caught up with a marker.
fn may_lack_changes(view: View, revision: &Revision) -> bool {
    let is_whole = revision.phase() == Phase::Loaded
        && revision.gap_until.is_none()
        && view.state.capture.reset.is_none();
    !is_whole || !can_show_every_gap(view, revision)
}
