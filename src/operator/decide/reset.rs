//! Starting the stream anew: the connector goes with its offsets, and perhaps the slot is replaced.

use super::{gaps, pass::Pass};
use crate::{
    operator::model::{Action, Area, ConnectAction, SourceAction},
    protocol::state::Reset,
    stream::connect::Config,
};

pub fn begin(pass: &mut Pass, reset: Reset) {
    pass.state.capture.reset = pass.state.capture.reset.max(Some(reset));
    pass.memory.connector.is_removed = false;
    pass.memory.connector.wanted = None;
    pass.memory.connector.has_confirmed = false;
    pass.memory.connector.fails_fast_after = None;
    break_stream(pass);
    pass.look_again();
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

/// Kafka Connect has just answered, so a new slot will have a reader.
pub fn drive(pass: &mut Pass, reset: Reset, config: Config, has_connector: bool) {
    if has_connector || !pass.memory.connector.is_removed {
        pass.memory.connector.is_removed = false;
        return pass.change(Area::Connector, ConnectAction::Remove(Some(config)));
    }
    match reset {
        Reset::Offsets => finish(pass),
        Reset::OffsetsAndSlot => {
            pass.change(Area::Connector, SourceAction::DropSlot);
            pass.change(Area::Connector, SourceAction::CreateSlot);
        }
    }
}

pub fn take_replies(pass: &mut Pass) {
    for action in pass.done() {
        match action {
            Action::Connect(ConnectAction::Remove(_)) => pass.memory.connector.is_removed = true,
            Action::Source(SourceAction::CreateSlot) if pass.state.capture.reset.is_some() => {
                finish(pass)
            }
            _ => {}
        }
    }
}

fn finish(pass: &mut Pass) {
    pass.state.capture.reset = None;
    pass.state.capture.history = None;
    pass.memory.connector.reader = None;
    gaps::reopen(pass, "the connector was reset");
    pass.look_again();
}
