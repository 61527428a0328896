//! Tells from a stack trace why the connector's task has failed.

use crate::source::connector::{LOST_CONNECTION, TaskFailure, UNFIT_VALUE};

/// Messages that say that the log no longer reaches back to the connector's position.
const LOG_IS_GONE: [&str; 3] = [
    "no longer available on the server",
    "can no longer get changes",
    "can no longer access replication slot",
];

/// Debezium's code for handling one change. An exception from within this code will be thrown again
/// for the same change, unless the cause is a lost connection.
const HANDLING_A_CHANGE: [&str; 3] = [
    "PgOutputMessageDecoder",
    "PostgresChangeRecordEmitter",
    "EventDispatcher.dispatchDataChangeEvent",
];

/// Returns the kind of failure that a stack trace shows.
pub fn classify(trace: &str) -> TaskFailure {
    if trace.contains("OutOfMemoryError") {
        return TaskFailure::OutOfMemory;
    }
    if mentions_any(trace, &LOG_IS_GONE) || predates_publication(trace) {
        return TaskFailure::PositionLost;
    }

    let fails_on_a_change =
        mentions_any(trace, &HANDLING_A_CHANGE) && !mentions_any(trace, &LOST_CONNECTION);
    if fails_on_a_change || mentions_any(trace, &UNFIT_VALUE) {
        return TaskFailure::UnfitValue;
    }
    TaskFailure::Other
}

fn mentions_any(trace: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| trace.contains(sign))
}

/// Returns true if the connector has reached a part of the log from before its publication existed.
fn predates_publication(trace: &str) -> bool {
    trace
        .lines()
        .any(|line| line.contains("publication \"") && line.contains("\" does not exist"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_without_memory_says_nothing_of_our_values() {
        let unfit =
            "ConnectException\n\tat io.debezium.connector.postgresql.PostgresChangeRecordEmitter";
        assert_eq!(classify(unfit), TaskFailure::UnfitValue);
        assert_eq!(
            classify(&format!("{unfit}\nCaused by: java.lang.OutOfMemoryError")),
            TaskFailure::OutOfMemory
        );
    }

    #[test]
    fn any_error_in_decoding_is_the_changes_but_a_lost_connection() {
        let decoding = "NumberFormatException\n\tat \
            io.debezium.connector.postgresql.connection.pgoutput.PgOutputMessageDecoder";
        assert_eq!(classify(decoding), TaskFailure::UnfitValue);
        assert_eq!(
            classify(&format!("{decoding}\nCaused by: java.net.SocketException")),
            TaskFailure::Other
        );
    }
}
