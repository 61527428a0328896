//! What MySQL's errors mean for a pipeline.

use std::time::Duration;

use mysql_async::{Error, ServerError};

use crate::{
    api::Reason,
    fault::{Fault, with_causes},
    source::text::{with_fix, without_full_stop},
};

pub const NO_SUCH_TABLE: [u16; 3] = [1049, 1051, 1146];
pub const DENIED: [u16; 5] = [1044, 1142, 1143, 1227, 1370];
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
/// A lock's timeout, a deadlock, and a table that was rewritten during the transaction.
const LOCKED: [u16; 3] = [LOCK_WAIT_TIMEOUT, 1213, 1412];
pub const CANCELLED: [u16; 2] = [1317, 3024];
pub const READ_ONLY: [u16; 2] = [1290, 1836];
pub const LOGIN_REFUSED: [u16; 8] = [1044, 1045, 1049, 1130, 1820, 1862, 3118, 3159];
/// Those that a row's values cause, beside the SQLSTATE classes 21 and 22: in sorting, converting, and JSON paths.
const OF_A_ROW: [u16; 10] = [1038, 1300, 1301, 1366, 1411, 1525, 3143, 3149, 3636, 3854];
const OF_A_REGULAR_EXPRESSION: std::ops::RangeInclusive<u16> = 3684..=3700;
pub const MIXED_COLLATIONS: [u16; 3] = [1267, 1270, 1271];
/// Such as a misplaced aggregate, or a write where only reads may be. Most have the SQLSTATE class 42 instead.
const OF_A_STATEMENT: [u16; 7] = [1052, 1111, 1210, 1241, 1273, 1792, 3995];

#[derive(Debug)]
pub enum CallError {
    Driver(Error),
    /// No answer came within this time.
    Silent(Duration),
}

impl CallError {
    /// What the server said, if the error is its answer.
    pub fn refusal(&self) -> Option<&ServerError> {
        match self {
            Self::Driver(Error::Server(refusal)) => Some(refusal),
            _ => None,
        }
    }

    pub fn is_among(&self, codes: &[u16]) -> bool {
        self.refusal()
            .is_some_and(|refusal| codes.contains(&refusal.code))
    }

    /// Whether one row's values can have caused it. Such a message may quote them.
    pub fn is_about_a_row(&self) -> bool {
        let is_so = |refusal: &ServerError| {
            ["21", "22", "SR"]
                .iter()
                .any(|class| refusal.state.starts_with(class))
                || OF_A_REGULAR_EXPRESSION.contains(&refusal.code)
        };
        self.is_among(&OF_A_ROW) || self.refusal().is_some_and(is_so)
    }

    pub fn is_about_the_statement(&self) -> bool {
        const TOO_MANY_CONNECTIONS: [u16; 2] = [1203, 1226];
        let is_of_that_class = self
            .refusal()
            .is_some_and(|refusal| refusal.state.starts_with("42"));
        self.is_among(&OF_A_STATEMENT)
            || self.is_among(&MIXED_COLLATIONS)
            || (is_of_that_class
                && !self.is_among(&DENIED)
                && !self.is_among(&TOO_MANY_CONNECTIONS))
    }

    /// What MySQL holds against a statement that reads no row, as opposed to a failure of the server.
    pub fn complaint(self) -> Result<String, Fault> {
        match self
            .refusal()
            .filter(|_| self.is_about_a_row() || self.is_about_the_statement())
        {
            Some(refusal) => Ok(without_full_stop(&refusal.message).into()),
            None => Err(self.into()),
        }
    }
}

pub fn unavailable(cause: &str) -> Fault {
    let fix = if cause.contains("certificate verify failed") {
        "Use the host name on its certificate, and give its authority as source.mysql.ca, or --ca."
    } else {
        "Check that the server is up and that the URI leads to it."
    };
    Fault::new(Reason::SourceUnavailable, with_fix("MySQL", cause, fix))
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        let refusal = match &error {
            CallError::Silent(patience) => {
                return unavailable(&format!("no answer came in {} s", patience.as_secs()));
            }
            CallError::Driver(Error::Server(refusal)) => refusal,
            CallError::Driver(other) => return unavailable(&with_causes(other)),
        };
        let (reason, fix) = if error.is_among(&DENIED) {
            (
                Reason::PermissionDenied,
                "`indexpipe sql` prints the grants.",
            )
        } else if error.is_among(&LOCKED) {
            (
                Reason::TableLocked,
                "Work resumes when the other transaction ends.",
            )
        } else if error.is_among(&CANCELLED) {
            (Reason::SourceSlow, "Look for a join with no index.")
        } else if error.is_among(&READ_ONLY) {
            (Reason::NotPrimary, "Point source.mysql.uri at the primary.")
        } else if error.is_about_a_row() {
            return Self::new(
                Reason::SourceRefused,
                format!("MySQL: error {} on a value.", refusal.code),
            );
        } else if error.is_about_the_statement() {
            (
                Reason::SourceRefused,
                "Run `indexpipe check` against this database.",
            )
        } else {
            return unavailable(&refusal.message);
        };
        Self::new(reason, with_fix("MySQL", &refusal.message, fix))
    }
}
