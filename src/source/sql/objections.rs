//! What either dialect can hold against a user's expression. Each text completes a sentence about
//! the expression.

use crate::document::plan::TableName;

/// The fix for a value that changes by itself.
pub const USE_A_COLUMN: &str = "store the value in a column, or use retention for an age limit";
/// The fix for a column that stands beside an aggregate call.
pub const AGGREGATE_EVERY_COLUMN: &str = "in aggregates, every column stands inside an aggregate \
    call; the parent's fields can do the rest";

/// Returns the fix for a name that the server does not know.
pub fn use_known_names(table: &TableName) -> String {
    format!(
        "it can use only the columns of {table}, and outside joins child.field of a direct child \
         and parent.column"
    )
}

/// Returns the objection to a value that can change with no event for its row.
pub fn stale(what: &str, fix: &str) -> String {
    format!("{what}, so it would go stale unseen; {fix}")
}

pub fn reads_the_clock() -> String {
    stale("reads the clock or the session", USE_A_COLUMN)
}

pub fn reads_a_table() -> String {
    stale(
        "has a subquery that reads a table",
        "add that table as an entry, with hidden: true, and read it as entry.field",
    )
}

pub fn has_a_window() -> String {
    stale(
        "has a window function, which reads other rows",
        "use aggregates, or orderBy with limit",
    )
}
