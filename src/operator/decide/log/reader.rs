//! Judges the connector's silence and its progress, in the ways that both kinds of log share.

use std::time::Duration;

use crate::operator::{decide::pass::Pass, model::View};

/// A task that says RUNNING and has passed on no marker for this long may be stuck.
pub const RESTART_SILENT_AFTER: Duration = Duration::from_secs(45);
/// A task that says RUNNING and has passed on no marker for this long may be retrying one change.
pub const RETRYING_AFTER: Duration = Duration::from_secs(15);
/// If no marker has arrived for this long, that alone explains why no position is confirmed.
const SILENT_AFTER: Duration = Duration::from_secs(45);

/// Says whether no marker has arrived for this long, although the connector was left alone.
pub fn has_been_silent(view: View, time: Duration) -> bool {
    view.marker_silence() > time && view.has_connector_rested(time)
}

/// Notes the position up to which Kafka has acknowledged every change.
pub fn note_confirmed(pass: &mut Pass, confirmed: Option<String>) {
    let has_moved = confirmed != pass.memory.stream.confirmed;
    if has_moved || pass.view().marker_silence() > SILENT_AFTER {
        pass.memory.stream.unconfirmed_since = None;
    }
    pass.memory.stream.confirmed = confirmed;
}
