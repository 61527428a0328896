//! What MySQL's errors mean for a pipeline.

use std::{ops::RangeInclusive, time::Duration};

use mysql_async::{Error, ServerError};

use crate::{
    api::Reason,
    fault::{Fault, with_causes},
    source::text::{with_fix, without_full_stop},
};

pub const NO_SUCH_TABLE: [u16; 3] = [1049, 1051, 1146];
pub const DENIED: [u16; 5] = [1044, 1142, 1143, 1227, 1370];
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
pub const CANCELLED: [u16; 2] = [1317, 3024];
pub const READ_ONLY: [u16; 2] = [1290, 1836];
pub const LOGIN_REFUSED: [u16; 8] = [1044, 1045, 1049, 1130, 1820, 1862, 3118, 3159];
pub const MIXED_COLLATIONS: [u16; 3] = [1267, 1270, 1271];

/// A lock's timeout, a deadlock, and a table that was rewritten during the transaction.
const LOCKED: [u16; 3] = [LOCK_WAIT_TIMEOUT, 1213, 1412];
const TOO_MANY_CONNECTIONS: [u16; 2] = [1203, 1226];

/// The SQLSTATE classes of errors that a row's values cause.
const BAD_VALUE_CLASSES: [&str; 3] = ["21", "22", "SR"];
/// Further errors that a row's values cause: in sorting, in converting, and in JSON paths.
const BAD_VALUE: [u16; 10] = [1038, 1300, 1301, 1366, 1411, 1525, 3143, 3149, 3636, 3854];
const BAD_REGULAR_EXPRESSION: RangeInclusive<u16> = 3684..=3700;

/// The SQLSTATE class of most mistakes in a statement.
const BAD_STATEMENT_CLASS: &str = "42";
/// Further mistakes in a statement, such as a misplaced aggregate, or a write where only reads are
/// allowed.
const BAD_STATEMENT: [u16; 18] = [
    1052, 1096, 1111, 1191, 1210, 1221, 1241, 1273, 1356, 1449, 1792, 3028, 3029, 3065, 3066, 3087,
    3088, 3995,
];
const BAD_CTE_OR_WINDOW: RangeInclusive<u16> = 3573..=3602;

/// Why a call to the server failed.
#[derive(Debug)]
pub enum CallError {
    Driver(Error),
    /// No answer came within this time.
    Timeout(Duration),
}

impl CallError {
    /// Returns the server's own error, or `None` if the server gave no answer.
    pub fn server_error(&self) -> Option<&ServerError> {
        match self {
            Self::Driver(Error::Server(error)) => Some(error),
            _ => None,
        }
    }

    /// Returns true if the server answered with one of these error codes.
    pub fn has_code_in(&self, codes: &[u16]) -> bool {
        self.server_error()
            .is_some_and(|error| codes.contains(&error.code))
    }

    /// Returns true if one row's values can have caused the error. The error's message may then
    /// quote those values.
    pub fn is_about_a_row(&self) -> bool {
        let Some(error) = self.server_error() else {
            return false;
        };

        let has_class = BAD_VALUE_CLASSES
            .iter()
            .any(|class| error.state.starts_with(class));
        has_class || BAD_VALUE.contains(&error.code) || BAD_REGULAR_EXPRESSION.contains(&error.code)
    }

    /// Returns true if the statement itself is wrong, whatever rows it reads.
    pub fn is_about_the_statement(&self) -> bool {
        let Some(error) = self.server_error() else {
            return false;
        };

        // These errors have the class of a bad statement too.
        if self.has_code_in(&DENIED) || self.has_code_in(&TOO_MANY_CONNECTIONS) {
            return false;
        }
        error.state.starts_with(BAD_STATEMENT_CLASS)
            || self.has_code_in(&BAD_STATEMENT)
            || self
                .server_error()
                .is_some_and(|error| BAD_CTE_OR_WINDOW.contains(&error.code))
            || self.has_code_in(&MIXED_COLLATIONS)
    }

    /// Returns what MySQL holds against a statement that reads no row. Fails if the trouble lies
    /// with the server and not with the statement.
    pub fn into_complaint(self) -> Result<String, Fault> {
        let is_a_complaint = self.is_about_a_row() || self.is_about_the_statement();
        match self.server_error() {
            Some(error) if is_a_complaint => Ok(without_full_stop(&error.message).into()),
            _ => Err(self.into()),
        }
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        match &error {
            CallError::Timeout(timeout) => {
                unavailable(&format!("no answer came in {} s", timeout.as_secs()))
            }
            CallError::Driver(Error::Server(refusal)) => fault_of_refusal(&error, refusal),
            CallError::Driver(other) => unavailable(&with_causes(other)),
        }
    }
}

/// Returns the fault for a server that cannot be reached or used.
pub fn unavailable(cause: &str) -> Fault {
    let fix = if cause.contains("certificate verify failed") {
        "Use the host name on its certificate, and give its authority as source.mysql.ca, or --ca."
    } else {
        "Check that the server is up and that the URI leads to it."
    };
    Fault::new(Reason::SourceUnavailable, with_fix("MySQL", cause, fix))
}

/// Returns the fault for an error that the server has sent, with advice on what to do.
fn fault_of_refusal(error: &CallError, refusal: &ServerError) -> Fault {
    let fault = |reason, fix| Fault::new(reason, with_fix("MySQL", &refusal.message, fix));

    if error.has_code_in(&DENIED) {
        let fix = "`indexpipe sql` prints the grants.";
        fault(Reason::PermissionDenied, fix)
    } else if error.has_code_in(&LOCKED) {
        let fix = "Work resumes when the other transaction ends.";
        fault(Reason::TableLocked, fix)
    } else if error.has_code_in(&CANCELLED) {
        fault(Reason::SourceSlow, "Look for a join with no index.")
    } else if error.has_code_in(&READ_ONLY) {
        fault(Reason::NotPrimary, "Point source.mysql.uri at the primary.")
    } else if error.is_about_a_row() {
        // The server's message is left out, since it may quote the row.
        let message = format!("MySQL: error {} on a value.", refusal.code);
        Fault::new(Reason::SourceRefused, message)
    } else if error.is_about_the_statement() {
        let fix = "Run `indexpipe check` against this database.";
        fault(Reason::SourceRefused, fix)
    } else {
        unavailable(&refusal.message)
    }
}

/// Waits for a call to the driver, and gives the call up after `timeout`.
pub async fn within<T>(
    timeout: Duration,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, CallError> {
    match tokio::time::timeout(timeout, call).await {
        Ok(result) => result.map_err(CallError::Driver),
        Err(_) => Err(CallError::Timeout(timeout)),
    }
}
