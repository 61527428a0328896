//! The reasons that are given for a document which is rejected for passing a limit.

use std::time::Duration;

use crate::{
    api::{MAX_DOCUMENT_BYTES, MAX_LIST_LENGTH},
    document::plan::{Node, Plan},
};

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

/// Returns the reason for rejecting a document whose id several rows of a view or a query have.
pub(super) fn shared_id(plan: &Plan) -> String {
    format!(
        "several rows of {} have its id; make the id unique there, or add a column to it",
        plan.nodes[0].table
    )
}

/// Returns the reason for rejecting the rows of a view or a query whose id has a null.
pub fn lacks_id(plan: &Plan) -> String {
    let columns: Vec<&str> = plan.id.iter().map(|column| column.name.as_str()).collect();
    format!(
        "at least one row of {} has no id, since {} is null; give it one, or leave it out",
        plan.nodes[0].table,
        columns.join(" or ")
    )
}

/// Returns the reason for rejecting a document for which a node has several rows in place of one.
pub(super) fn several_rows(node: &Node) -> String {
    format!(
        "entry {} has several rows for it, and its shape holds one; add orderBy to say which one \
         counts, or set shape: List",
        node.name
    )
}
