//! Starting the stream anew: the connector goes with its offsets, and perhaps the slot is replaced.

use crate::{
    operator::{
        decide::{gaps, pass::Pass},
        model::{Action, ConnectAction, SlotAction},
    },
    protocol::state::Reset,
};

pub fn begin(pass: &mut Pass, reset: Reset) {
    pass.state.capture.reset = pass.state.capture.reset.max(Some(reset));
    pass.memory.connector.is_removed = false;
    pass.memory.connector.wanted = None;
    pass.memory.connector.has_confirmed = false;
    pass.memory.connector.fails_fast_after = None;
    break_stream(pass);
    pass.observe_again();
}

/// Markers that were sent before now say nothing of the stream that follows.
pub fn break_stream(pass: &mut Pass) {
    let stream = &mut pass.memory.stream;
    stream.generation += 1;
    stream.losses = 0;
    stream.unconfirmed_since = None;
    for follower in pass.memory.followers.values_mut() {
        follower.checkpoints.clear();
        follower.changes_end.clear();
        follower.work_end.clear();
    }
}

pub fn take_replies(pass: &mut Pass) {
    for action in pass.done() {
        match action {
            Action::Connect(ConnectAction::Remove(_)) => pass.memory.connector.is_removed = true,
            Action::Slot(SlotAction::Create { .. }) if pass.state.capture.reset.is_some() => {
                finish(pass)
            }
            _ => {}
        }
    }
}

/// Ends the reset. Only a sweep that begins after this can close its gap.
pub fn finish(pass: &mut Pass) {
    pass.state.capture.reset = None;
    pass.state.capture.history = None;
    pass.memory.connector.reader = None;
    gaps::reopen(pass, "the connector was reset");
    pass.observe_again();
}
