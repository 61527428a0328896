//! Tells from a stack trace why the connector's task has failed.

use crate::source::connector::{LOST_CONNECTION, TaskFailure, UNFIT_VALUE};

/// Signs that the connector cannot go on from where it stopped.
const POSITION_LOST: [&str; 6] = [
    "no longer available on the server",
    "while attempting schema only recovery",
    "history topic",
    "Error code: 1236",
    "purged required binary logs",
    "Could not find first log file name",
];
/// Signs that the connector has a wrong idea of a table's definition, or none.
const SCHEMA_LOST: [&str; 5] = [
    "whose schema isn't known",
    "out of sync with real database schema",
    "internal schema size",
    "ParsingException",
    "Error parsing",
];

pub fn classify(trace: &str) -> TaskFailure {
    let failed_on_an_event =
        trace.contains("Error processing binlog event") && !mentions(trace, &LOST_CONNECTION);

    if trace.contains("OutOfMemoryError") {
        TaskFailure::OutOfMemory
    } else if mentions(trace, &POSITION_LOST) {
        TaskFailure::PositionLost
    } else if mentions(trace, &SCHEMA_LOST) {
        TaskFailure::SchemaLost
    } else if mentions(trace, &UNFIT_VALUE) || failed_on_an_event {
        TaskFailure::UnfitValue
    } else {
        TaskFailure::Other
    }
}

fn mentions(trace: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| trace.contains(sign))
}
