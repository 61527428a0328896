//! What either dialect can hold against a user's expression. Each text completes a sentence about
//! the expression.

use crate::document::plan::TableName;

/// The fix for a value that changes by itself.
pub const USE_A_COLUMN: &str = "store the value in a column";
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

/// Returns the objection to a literal such as `'today'`, which a server may read just once.
pub fn has_a_clock_literal() -> String {
    stale(
        "reads the clock through a literal",
        "write now() or current_date",
    )
}

/// Returns the objection to a use of the clock that is no comparison with a row's value.
pub fn reads_the_clock() -> String {
    stale(
        "reads the clock other than to compare it with one table's value by <, <=, >, >= or \
         BETWEEN, as in ends_at > now() - interval '1' day",
        "write it so, or give the entry a poll such as poll: 10m, to have all documents compared \
         and repaired that often",
    )
}

/// Returns the objection to a value that depends on who reads it.
pub fn reads_the_session(what: &str) -> String {
    format!(
        "reads {what}, so its rows depend on who reads them, and a hidden row would look \
         deleted; take that out, and put in the document what searches need to filter by"
    )
}

/// The fix for a call of a user's function that is not known to read only its arguments.
pub fn admit_the_function(name: &str) -> String {
    format!(
        "if it reads tables, add functions: [{name}] to the entry, and list those tables under \
         follows"
    )
}

pub const LOCKS_ROWS: &str = "locks rows; remove its FOR UPDATE or FOR SHARE";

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

/// Returns true if an entry's `functions` have a function, by its name alone or with its schema.
pub fn is_admitted(function: &str, admitted: &[String]) -> bool {
    admitted.iter().any(|written| {
        let bare_name = written.rsplit('.').next().unwrap_or_default();
        written == function || bare_name.eq_ignore_ascii_case(function)
    })
}
