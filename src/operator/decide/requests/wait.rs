//! The `wait` request: done once all that was committed before it is searchable through the alias.

use crate::{
    api::annotation,
    operator::{
        decide::{aliases::readers::GAP_SOURCES, pass::Pass},
        model::{Action, Area, SearchAction},
    },
    protocol::state::Phase,
};

pub fn take_replies(pass: &mut Pass) {
    let Some(open) = pass.state.open_request(annotation::WAIT).cloned() else {
        return;
    };
    let live = pass.view().live_index();
    let answers_it = |action: &Action| match action {
        Action::Search(SearchAction::Refresh { index, request }) => {
            *request == open.value && live == Some(index)
        }
        _ => false,
    };
    if pass.done().any(answers_it) {
        pass.state.finish_request(annotation::WAIT);
        pass.memory.awaited = open.seen_at;
    }
}

pub fn decide(pass: &mut Pass) {
    let view = pass.view();
    let (Some(request), Some(index), Some(live)) = (
        view.state.open_request(annotation::WAIT),
        view.live_index(),
        view.live(),
    ) else {
        return;
    };
    let is_whole = live.phase() == Phase::Loaded
        && live.gap_until.is_none()
        && view.state.capture.reset.is_none();
    let is_sound = view.unproved_fit(live).is_none() && view.fault(&GAP_SOURCES).is_none();
    if !is_whole
        || !is_sound
        || !view.has_caught_up(live, request.seen_at)
        || pass.pipeline.is_suspended()
    {
        return;
    }
    // By the time that it is through, each earlier change has its vector or is in the queue.
    let known = view
        .memory
        .wait_is_through
        .filter(|(seen_at, _)| *seen_at == request.seen_at);
    let (seen_at, through_at) = known.unwrap_or((request.seen_at, view.now));
    if !view.has_vectors_until(live, through_at) {
        pass.memory.wait_is_through = Some((seen_at, through_at));
        return;
    }
    // Only a full observation has seen every gap and rejected document from before the marker.
    if pass.is_full() {
        let refresh = SearchAction::Refresh {
            index: index.into(),
            request: request.value.clone(),
        };
        pass.change(Area::Requests, refresh);
    } else if view.fault(&[Area::Requests]).is_none() {
        pass.observe_again();
    }
}
