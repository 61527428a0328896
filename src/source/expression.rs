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

/// Splits `paid_at desc nulls last` into the expression and its direction.
pub fn split_direction(term: &str) -> (&str, String) {
    fn without<'a>(text: &'a str, words: &[&'static str]) -> Option<(&'a str, &'static str)> {
        let (rest, last) = text.trim_end().rsplit_once(char::is_whitespace)?;
        Some((
            rest,
            words.iter().find(|word| word.eq_ignore_ascii_case(last))?,
        ))
    }
    let nulls = without(term, &["first", "last"])
        .and_then(|(rest, end)| Some((without(rest, &["nulls"])?.0, end)));
    let (term, nulls) = nulls.map_or((term, String::new()), |(rest, end)| {
        (rest, format!(" nulls {end}"))
    });
    match without(term, &["asc", "desc"]) {
        Some((rest, direction)) => (rest, format!(" {direction}{nulls}")),
        None => (term, nulls),
    }
}
