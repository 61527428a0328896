//! A user's SQL expression, as far as the dialects agree on its form.

pub(super) const UNCLOSED: &str = "has a quote or comment that is never closed; close it";
pub(super) const NOT_ONE: &str =
    "is more than one expression, or its brackets do not match; write a single expression";

#[derive(Debug, PartialEq)]
pub struct Expression {
    /// In parentheses, and without comments.
    pub sql: String,
    /// The contents of its string literals.
    pub literals: Vec<String>,
    /// An `E'...'` or `U&'...'` literal may hold letters that `literals` does not show.
    pub has_escaped_letters: bool,
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

/// The length of the quoted text at the start of `text`, with both quotes.
pub(super) fn quoted_length(text: &str, backslashes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslashes => at += 2,
            byte if byte == bytes[0] && bytes.get(at + 1) == Some(&byte) => at += 2,
            byte if byte == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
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
