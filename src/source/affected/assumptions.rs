//! What an indexer believes of the old rows in events, until the catalog has confirmed it.

use std::collections::BTreeSet;

use crate::source::ticket::Transaction;

/// What a batch took on trust from one table's events.
#[derive(Debug, Default)]
pub struct Assumptions {
    /// The transactions whose events were trusted.
    pub transactions: BTreeSet<Transaction>,
    /// Some update was taken to leave a column alone, since its old and new values looked equal.
    pub has_compared: bool,
    /// Some update came with no old row, although the plan expects the replica identity FULL.
    pub lacks_old_row: bool,
    /// Some delete gave null or zero for a column that leads to documents.
    pub has_blank_key: bool,
    /// The columns that lead to documents, and for which a delete gave any other value. That value
    /// may be the column's default, in the place of a value that the log left out.
    pub deleted: BTreeSet<String>,
}
