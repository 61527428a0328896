//! A user's SQL expression, as far as the dialects agree on its form.

#[derive(Debug, PartialEq)]
pub struct Expression {
    /// In parentheses, and without comments.
    pub sql: String,
    /// The contents of its string literals.
    pub literals: Vec<String>,
    /// An `E'...'` or `U&'...'` literal may hold letters that `literals` does not show.
    pub has_escaped_letters: bool,
}
