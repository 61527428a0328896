//! Helps to word messages.

/// Returns a count with the words that agree with it, such as "1 document is" or "2 documents are".
pub fn counted(count: i64, one: &str, many: &str) -> String {
    format!("{count} {}", agreeing(count, one, many))
}

/// Returns "1 document", "2 documents" and so on.
pub fn documents(count: i64) -> String {
    counted(count, "document", "documents")
}

/// Returns the sentence that opens the warning about a former revision which gets no changes.
pub fn not_kept_current(revision: &str) -> String {
    format!("Revision {revision} is not kept current.")
}

/// Returns the words that agree with a count.
pub fn agreeing<'a>(count: i64, one: &'a str, many: &'a str) -> &'a str {
    if count == 1 { one } else { many }
}
