//! Gets a connector going again. A restart cures most failures. If the connector would only fail
//! again at the same place in the log, the stream is reset and a gap opens.

use std::time::Duration;

use super::reset;
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        decide::{gaps, log::wording, pass::Pass},
        model::{Action, Area, ConnectAction, Event, View},
    },
    protocol::state::Reset,
    source::{
        connector::{self, TaskFailure},
        dialect_of,
    },
};

/// For this long after a restart or a new configuration, the failure that Kafka Connect reports may
/// still be the former task's.
const BELIEVE_FAILURE_AFTER: Duration = Duration::from_secs(8);

/// Notes that a restart which was owed has happened. A new configuration restarts a connector too.
pub fn take_replies(pass: &mut Pass) {
    for action in pass.done_actions() {
        if let Action::Connect(ConnectAction::Restart | ConnectAction::Configure(_)) = action {
            pass.state.capture.must_restart = false;
        }
    }
}

pub fn restart(pass: &mut Pass) {
    pass.memory.connector.touched_at = Some(pass.now);
    pass.act(Area::Connector, ConnectAction::Restart);
}

/// Reports a connector that has failed with this stack trace, and chooses the cure.
pub fn handle_failure(pass: &mut Pass, trace: &str) {
    let kind = pass.pipeline.spec.source.kind();
    let failure = dialect_of(kind).failure(trace);
    report_failure(pass, &failure, trace);
    if pass.pipeline.is_suspended() {
        return;
    }

    if failure == TaskFailure::UnfitValue && !pass.state.capture.keys_only {
        switch_to_keys_only(pass);
        return;
    }
    if !pass.view().has_connector_rested(BELIEVE_FAILURE_AFTER) {
        return;
    }

    match failure {
        TaskFailure::OutOfMemory | TaskFailure::Other => restart(pass),
        TaskFailure::PositionLost => skip_to_end_of_log(pass, wording::of(kind).position_lost),
        TaskFailure::SchemaLost => {
            let cause = describe_lost_definition(pass.view(), trace);
            skip_to_end_of_log(pass, &cause);
        }
        // The value is in the log for good, so the only way on is past it.
        TaskFailure::UnfitValue => {
            skip_to_end_of_log(pass, "a change could not pass through the connector");
        }
    }
}

fn report_failure(pass: &mut Pass, failure: &TaskFailure, trace: &str) {
    let advice = match failure {
        TaskFailure::OutOfMemory => "Give Kafka Connect's workers a larger heap.",
        _ => "Kafka Connect's log has the cause.",
    };
    let exceptions = connector::exceptions(trace);
    let message = format!(
        "Connector {} failed ({exceptions}), and is being restarted. {advice}",
        pass.names.connector()
    );
    pass.note_finding(
        Area::Connector,
        Fault::new(Reason::ConnectorFailed, message),
    );
}

/// Has events carry only keys from now on, which leaves out the value that could not pass.
fn switch_to_keys_only(pass: &mut Pass) {
    pass.state.capture.keys_only = true;
    let message = "A value could not pass through Kafka, so events now carry keys only, and no \
                   update is skipped.";
    pass.raise_event(Event::normal("EventsSlimmed", message));

    // The configuration may stay the same. Only a restart then shows whether the value is a key.
    restart(pass);
    pass.observe_again();
}

/// Gives up the changes that the connector has yet to read, and opens a gap with this cause.
fn skip_to_end_of_log(pass: &mut Pass, cause: &str) {
    gaps::open(pass, cause);
    reset::begin(pass, Reset::OffsetsAndSlot);
}

/// Returns the cause of the gap when the connector has lost a table's definition. A trace can quote
/// rows, so nothing is taken from it but the name of a captured table.
fn describe_lost_definition(view: View, trace: &str) -> String {
    let mut captured_tables = view
        .state
        .captured()
        .flat_map(|revision| &revision.plan.tables);
    let named = captured_tables.find(|table| trace.contains(&format!("table {} ", table.name)));
    let table = match named {
        Some(table) => table.name.to_string(),
        None => "a table".into(),
    };
    format!(
        "the connector could not read a migration, or lost track of the definition of {table}. If \
         this repeats, Kafka Connect's log has the statement that Debezium cannot parse"
    )
}
