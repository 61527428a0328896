//! Pieces of SQL and of messages that are the same in every dialect.

pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items
        .into_iter()
        .map(|item| item.as_ref().to_owned())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn where_clause(conditions: Vec<String>) -> String {
    if conditions.is_empty() {
        String::new()
    } else {
        format!(" where {}", conditions.join(" and "))
    }
}

/// Returns a server's message for use inside a sentence of ours. Some of MySQL's end in a full stop.
pub fn without_full_stop(message: &str) -> &str {
    message.trim_end_matches('.')
}

/// Returns a server's message after its name, followed by a sentence on what to do.
pub fn with_fix(server: &str, message: &str, fix: &str) -> String {
    format!("{server}: {}. {fix}", without_full_stop(message))
}
