//! Begins and ends a *reset*, which starts the stream anew. The connector is removed with its
//! offsets, and the slot may be replaced too. `connector` takes the steps in between.

use crate::{
    operator::{
        decide::{gaps, pass::Pass},
        model::{Action, ConnectAction, SlotAction},
    },
    protocol::state::Reset,
};

/// Begins a reset. If one is under way already, the more thorough of the two starts from its
/// beginning.
pub fn begin(pass: &mut Pass, reset: Reset) {
    pass.state.capture.reset = pass.state.capture.reset.max(Some(reset));

    let connector = &mut pass.memory.connector;
    connector.is_removed = false;
    connector.wanted = None;
    connector.has_confirmed = false;
    connector.fails_fast_after = None;

    break_stream(pass);
    pass.observe_again();
}

/// Ends the reset. Only a sweep that begins after this can close the reset's gap.
pub fn finish(pass: &mut Pass) {
    pass.state.capture.reset = None;
    pass.state.capture.history = None;
    pass.memory.connector.reader = None;
    gaps::reopen(pass, "the connector was reset");
    pass.observe_again();
}

/// Forgets the markers that have been sent so far, since they say nothing of the stream that
/// follows.
pub fn break_stream(pass: &mut Pass) {
    let stream = &mut pass.memory.stream;
    stream.generation += 1;
    stream.losses = 0;
    stream.unconfirmed_since = None;

    for follower in pass.memory.stream_progress.values_mut() {
        follower.checkpoints.clear();
        follower.changes_end.clear();
        follower.work_end.clear();
    }
}

/// Notes that the connector has been removed, and ends the reset once its new slot is made.
pub fn take_replies(pass: &mut Pass) {
    for action in pass.done_actions() {
        match action {
            Action::Connect(ConnectAction::Remove(_)) => pass.memory.connector.is_removed = true,
            Action::Slot(SlotAction::Create { .. }) if pass.state.capture.reset.is_some() => {
                finish(pass);
            }
            _ => {}
        }
    }
}
