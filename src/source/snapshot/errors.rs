//! The ways in which a read can fail.

use tokio::time::Instant;

use crate::{api::Reason, fault::Fault};

/// Why a snapshot could not give what was asked of it.
#[derive(Debug)]
pub enum ReadError {
    /// The rows took more bytes than the budget allows.
    TooLarge,
    /// The server was still at work when the time was up.
    TooSlow,
    /// Some row or key may have made a statement fail. The server's message may quote the row.
    BadRow(String),
    Fault(Fault),
}

impl From<Fault> for ReadError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// Why one statement has failed, as a backend reports it.
#[derive(Debug)]
pub enum StatementError {
    /// Some row or key may have made the statement fail. The server's message may quote the row.
    BadRow(String),
    /// The server ended the statement, perhaps because of its time limit.
    Cancelled(Fault),
    Fault(Fault),
}

impl StatementError {
    /// Returns what the error means for the whole read. A cancelled statement counts as too slow
    /// only once the `deadline` has passed. Before that, something else has cancelled it.
    pub(super) fn into_read_error(self, deadline: Instant) -> ReadError {
        match self {
            Self::BadRow(message) => ReadError::BadRow(message),
            Self::Cancelled(_) if Instant::now() >= deadline => ReadError::TooSlow,
            Self::Cancelled(fault) | Self::Fault(fault) => ReadError::Fault(fault),
        }
    }
}

/// Returns the fault for a read that finds other columns than its plan has.
pub fn column_changed() -> Fault {
    Fault::new(
        Reason::SourceRefused,
        "A column in use was dropped, renamed or retyped, or a view was redefined. See SourceValid.",
    )
}

/// Returns the fault for a read that has reached another server than the call before it, or the
/// same server after a restart.
pub fn server_changed() -> Fault {
    Fault::new(
        Reason::SourceUnavailable,
        "The database restarted or was replaced as a read began, so it is read again.",
    )
}
