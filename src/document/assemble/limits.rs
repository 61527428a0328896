//! The reasons that are given for a document which is rejected for passing a limit.

use std::time::Duration;

use crate::api::{MAX_DOCUMENT_BYTES, MAX_LIST_LENGTH};

/// Returns the reason for rejecting a document that is over [`MAX_DOCUMENT_BYTES`].
pub fn too_large() -> String {
    let mebibytes = MAX_DOCUMENT_BYTES >> 20;
    format!("it is over {mebibytes} MiB; leave out a column, or give a list a limit")
}

/// Returns the reason for rejecting a document whose rows take longer than `limit` to read.
pub fn too_slow(limit: Duration) -> String {
    let seconds = limit.as_secs();
    format!(
        "it takes over {seconds} s to read; index its join columns, or simplify its expressions"
    )
}

/// Returns the reason for rejecting a document in which an entry has over [`MAX_LIST_LENGTH`] rows.
pub(super) fn list_too_long(entry: &str) -> String {
    format!("entry {entry} has over {MAX_LIST_LENGTH} rows; give it a limit")
}
