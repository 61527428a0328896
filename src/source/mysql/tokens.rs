//! Splits SQL into tokens, as MySQL does under its default `sql_mode`.

use crate::source::expression::{is_word, quoted_length};

/// Each with its offset. Comments are left out. `None` if a quote or a comment is never closed.
pub fn split(text: &str) -> Option<Vec<(usize, &str)>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let is_dashes = rest
            .strip_prefix("--")
            .is_some_and(|after| after.chars().next().is_none_or(|c| c <= ' '));
        let (length, is_token) = match first {
            _ if first == '#' || is_dashes => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/")? + 4, false),
            '\'' | '"' | '`' => (quoted_length(rest, first != '`')?, true),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => (1, !first.is_ascii_whitespace()),
        };
        if is_token {
            tokens.push((at, &rest[..length]));
        }
        at += length;
    }
    Some(tokens)
}

/// Of an expression that has been checked.
pub fn of_checked(sql: &str) -> Vec<(usize, &str)> {
    split(sql).unwrap_or_default()
}

/// In lower case, since MySQL ignores the case of keywords and of columns' names.
pub fn words(sql: &str) -> Vec<String> {
    of_checked(sql)
        .into_iter()
        .map(|(_, token)| token.to_lowercase())
        .collect()
}

/// What a word or a quoted name stands for.
pub fn name(token: &str) -> Option<String> {
    match token
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'))
    {
        Some(quoted) => Some(quoted.replace("``", "`")),
        None => token.starts_with(is_word).then(|| token.into()),
    }
}

pub fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}
