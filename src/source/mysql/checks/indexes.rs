//! Advises on the indexes that a plan's joins lack.

use crate::source::{
    mysql::{
        catalog::table::{MySqlTable, find_table},
        sql::{self, identifier},
    },
    planner::MissingIndex,
};

/// Is run before an index is added. Every other statement on the table queues behind one that waits
/// for its lock, so the wait must be short.
pub const LIMIT_LOCK_WAIT: &str = "SET SESSION lock_wait_timeout = 2;";

/// Returns the statement that adds a missing index, or `None` if no index can serve the join. The
/// statement blocks writers only for a moment at its start and at its end.
pub fn add_index_statement(missing: &MissingIndex, tables: &[MySqlTable]) -> Option<String> {
    let can_be_indexed = missing.definition.is_some();
    if !can_be_indexed {
        return None;
    }
    let table = find_table(tables, &missing.table)?;

    let mut parts = Vec::new();
    for name in &missing.joined_by {
        let Some(details) = table.details.get(name) else {
            continue;
        };
        let mut part = identifier(name);
        // Only the start of a long value can be indexed.
        if is_long(&details.column_type) {
            part += "(191)";
        }
        parts.push(part);
    }

    Some(format!(
        "ALTER TABLE {} ADD INDEX ({}), ALGORITHM = INPLACE, LOCK = NONE;",
        sql::table(&missing.table),
        sql::list(parts)
    ))
}

/// Returns the warning for a missing index, with its fix.
pub fn warning(missing: &MissingIndex, tables: &[MySqlTable]) -> String {
    let fix = match add_index_statement(missing, tables) {
        Some(statement) => format!("Run: {LIMIT_LOCK_WAIT} {statement}"),
        None => {
            "MySQL joins by index only on a plain column, so keep the value in an indexed one, \
                 or in a junction table."
                .into()
        }
    };
    format!("{} {fix}", missing.describe())
}

/// Returns true for a type such as `mediumtext`, `blob` or `varchar(1000)`.
fn is_long(column_type: &str) -> bool {
    if column_type.ends_with("text") || column_type.ends_with("blob") {
        return true;
    }

    let length = column_type.trim_matches(|character: char| !character.is_ascii_digit());
    column_type.starts_with("var") && length.parse::<u32>().is_ok_and(|length| length > 255)
}
