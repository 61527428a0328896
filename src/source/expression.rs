//! A user's SQL expression, as far as the dialects agree on its form.

/// A text that is known to be exactly one expression.
#[derive(Debug, Default, PartialEq)]
pub struct Expression {
    /// The expression in parentheses, and without comments.
    pub sql: String,
    /// The contents of the expression's string literals.
    pub literals: Vec<String>,
    /// Whether an `E'...'` or `U&'...'` literal may hold letters that `literals` does not show.
    pub has_escaped_letters: bool,
}
