//! Why a call to PostgreSQL failed, and the `Fault` that tells a user what to do about it.
//!
//! The server gives each error a code of five characters, the SQLSTATE. The first two characters
//! are the error's *class*.

use std::time::Duration;

use tokio_postgres::error::{DbError, SqlState};

use crate::{
    api::Reason,
    fault::{Fault, with_causes},
};

/// The classes of SQLSTATE that this crate tells apart, under the names in PostgreSQL's manual.
pub mod class {
    pub const CONNECTION_EXCEPTION: &str = "08";
    pub const FEATURE_NOT_SUPPORTED: &str = "0A";
    pub const CARDINALITY_VIOLATION: &str = "21";
    pub const DATA_EXCEPTION: &str = "22";
    pub const INTEGRITY_CONSTRAINT_VIOLATION: &str = "23";
    pub const INVALID_TRANSACTION_STATE: &str = "25";
    pub const INVALID_STATEMENT_NAME: &str = "26";
    pub const INVALID_AUTHORIZATION: &str = "28";
    pub const SQL_ROUTINE_EXCEPTION: &str = "2F";
    pub const EXTERNAL_ROUTINE_EXCEPTION: &str = "38";
    pub const EXTERNAL_ROUTINE_INVOCATION_EXCEPTION: &str = "39";
    pub const INVALID_CATALOG_NAME: &str = "3D";
    pub const INVALID_SCHEMA_NAME: &str = "3F";
    pub const TRANSACTION_ROLLBACK: &str = "40";
    pub const SYNTAX_OR_ACCESS_RULE: &str = "42";
    pub const INSUFFICIENT_RESOURCES: &str = "53";
    pub const PROGRAM_LIMIT_EXCEEDED: &str = "54";
    pub const OBJECT_NOT_IN_PREREQUISITE_STATE: &str = "55";
    pub const OPERATOR_INTERVENTION: &str = "57";
    pub const SYSTEM_ERROR: &str = "58";
    pub const SNAPSHOT_FAILURE: &str = "72";
    pub const FOREIGN_DATA_WRAPPER_ERROR: &str = "HV";
    pub const PLPGSQL_ERROR: &str = "P0";
}

/// The classes of the errors that the values of one row cause.
const ROW_CLASSES: [&str; 8] = [
    class::CARDINALITY_VIOLATION,
    class::DATA_EXCEPTION,
    class::INTEGRITY_CONSTRAINT_VIOLATION,
    class::SQL_ROUTINE_EXCEPTION,
    class::EXTERNAL_ROUTINE_EXCEPTION,
    class::EXTERNAL_ROUTINE_INVOCATION_EXCEPTION,
    class::PROGRAM_LIMIT_EXCEEDED,
    class::PLPGSQL_ERROR,
];

/// The classes of the errors that tell of the server, the session or the transaction. A row may be
/// the cause of any other error.
pub const SERVER_CLASSES: [&str; 12] = [
    class::CONNECTION_EXCEPTION,
    class::INVALID_TRANSACTION_STATE,
    class::INVALID_STATEMENT_NAME,
    class::INVALID_AUTHORIZATION,
    class::INVALID_CATALOG_NAME,
    class::TRANSACTION_ROLLBACK,
    class::INSUFFICIENT_RESOURCES,
    class::OBJECT_NOT_IN_PREREQUISITE_STATE,
    class::OPERATOR_INTERVENTION,
    class::SYSTEM_ERROR,
    class::SNAPSHOT_FAILURE,
    class::FOREIGN_DATA_WRAPPER_ERROR,
];

#[derive(Debug)]
pub enum CallError {
    /// The server refused the call, or the driver could not complete it.
    Driver(tokio_postgres::Error),
    /// No answer came within this time.
    Silent(Duration),
}

impl CallError {
    /// Returns the server's own error, or `None` if the call failed in another way.
    pub fn refusal(&self) -> Option<&DbError> {
        match self {
            Self::Driver(error) => error.as_db_error(),
            Self::Silent(_) => None,
        }
    }

    /// Returns true if the server refused the call with this SQLSTATE.
    pub fn is(&self, state: &SqlState) -> bool {
        self.refusal()
            .is_some_and(|refusal| refusal.code() == state)
    }

    /// Returns true if the server refused the call with an SQLSTATE in one of these classes.
    pub fn is_in(&self, classes: &[&str]) -> bool {
        self.refusal()
            .is_some_and(|refusal| classes.contains(&class_of(refusal)))
    }

    /// Returns true if the values of one row caused the error. Its message may quote those values.
    pub fn is_about_a_row(&self) -> bool {
        self.is_in(&ROW_CLASSES)
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        CallError::Driver(error).into()
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        match &error {
            CallError::Silent(patience) => {
                unavailable(&format!("no answer came in {} s", patience.as_secs()))
            }
            CallError::Driver(cause) => match cause.as_db_error() {
                Some(refusal) if error.is_about_a_row() => refused_value(refusal),
                Some(refusal) => refused_call(refusal),
                None => unavailable(&with_causes(cause)),
            },
        }
    }
}

/// Returns the fault for a server that cannot be reached, or cannot work just now.
pub fn unavailable(cause: &str) -> Fault {
    let fix = if cause.contains("certificate verify failed") {
        "Use the host name on its certificate, and give its authority as source.postgres.ca, or \
         --ca."
    } else {
        "Check that the server is up and that the URI leads to it."
    };
    Fault::new(
        Reason::SourceUnavailable,
        format!("PostgreSQL: {cause}. {fix}"),
    )
}

/// Returns a fault that has only the error's code, since the server's message may quote a row.
fn refused_value(refusal: &DbError) -> Fault {
    let code = refusal.code().code();
    Fault::new(
        Reason::SourceRefused,
        format!("PostgreSQL: error {code} on a value."),
    )
}

/// Returns a fault that has the server's message, followed by what to do.
fn refused_call(refusal: &DbError) -> Fault {
    let message = refusal.message();
    let (reason, fix) = match *refusal.code() {
        SqlState::INVALID_PASSWORD
        | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
        | SqlState::INVALID_CATALOG_NAME => (
            Reason::SourceLoginFailed,
            "Correct the URI, in its Secret or in --db.",
        ),
        SqlState::INSUFFICIENT_PRIVILEGE if message.contains("row-level security") => (
            Reason::RowSecurity,
            "The hidden rows would look deleted, so nothing is read. Give BYPASSRLS to the \
             pipeline's role, and to the owner of any view or function that reads the table.",
        ),
        SqlState::INSUFFICIENT_PRIVILEGE => (
            Reason::PermissionDenied,
            "`indexpipe sql` prints the grants.",
        ),
        SqlState::LOCK_NOT_AVAILABLE => (
            Reason::TableLocked,
            "Work resumes when the other transaction ends.",
        ),
        SqlState::QUERY_CANCELED => (
            Reason::SourceSlow,
            "Look for a long transaction, or a join with no index.",
        ),
        _ if class_of(refusal) == class::SYNTAX_OR_ACCESS_RULE => (
            Reason::SourceRefused,
            "Run `indexpipe check` against this database.",
        ),
        _ => return unavailable(message),
    };
    Fault::new(reason, format!("PostgreSQL: {message}. {fix}"))
}

fn class_of(refusal: &DbError) -> &str {
    &refusal.code().code()[..2]
}
