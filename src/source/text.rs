//! Pieces of SQL and of messages that are the same in every dialect.

/// Joins items with a comma and a space.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::new();
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            text.push_str(", ");
        }
        text.push_str(item.as_ref());
    }
    text
}

/// Returns a WHERE clause with a space before it, or an empty text if there are no conditions.
pub fn where_clause(conditions: Vec<String>) -> String {
    if conditions.is_empty() {
        String::new()
    } else {
        format!(" where {}", conditions.join(" and "))
    }
}

/// Returns a server's message for use inside a sentence of ours. Some of MySQL's messages end in a
/// full stop.
pub fn without_full_stop(message: &str) -> &str {
    message.trim_end_matches('.')
}

/// Returns a server's name and its message, followed by a sentence on what to do.
pub fn with_fix(server: &str, message: &str, fix: &str) -> String {
    format!("{server}: {}. {fix}", without_full_stop(message))
}

/// Returns the warning for a clause which says that a function reads a table.
pub fn hidden_read_warning(read: &str) -> String {
    format!(
        "Documents can go wrong, since {read}. Only a spot check or a sweep finds that. \
         Join the table in the spec instead, or name it under the entry's follows."
    )
}
