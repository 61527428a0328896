//! Splits SQL into tokens, as MySQL does under its default `sql_mode`.
//!
//! A hint, `/*+ ... */`, and a comment that MySQL would run, `/*! ... */`, are comments like any
//! other here. No comment in a user's expression is passed on to the server.

use sqlparser::dialect::Dialect;

use crate::source::sql::tokens::{Exception, Lexer, Unclosed, is_word};

pub static LEXER: Lexer = Lexer {
    settings: &Settings,
    exception,
};

/// Returns the tokens of checked SQL in lower case, since MySQL ignores the case of keywords and of
/// columns' names.
pub fn words(sql: &str) -> Vec<String> {
    let tokens = LEXER.split_checked(sql);
    tokens
        .iter()
        .map(|token| token.text.to_lowercase())
        .collect()
}

/// Returns the name that a word or a name in backticks stands for.
pub fn name(token: &str) -> Option<String> {
    let quoted = token
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'));
    match quoted {
        Some(quoted) => Some(quoted.replace("``", "`")),
        None if token.starts_with(is_word) => Some(token.into()),
        None => None,
    }
}

/// Returns the names in checked SQL that may be columns, in lower case.
pub fn possible_columns(sql: &str) -> Vec<String> {
    let words = words(sql);
    let mut names = Vec::new();
    for (position, word) in words.iter().enumerate() {
        let next = words.get(position + 1).map(String::as_str);
        let is_function_or_qualifier = matches!(next, Some("(" | "."));
        if !is_function_or_qualifier {
            names.extend(name(word));
        }
    }
    names
}

/// Returns true if `word` is in a list of words with spaces between them.
pub fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// The settings for `sqlparser`'s tokenizer. That crate's own `MySqlDialect` will not do: it takes
/// `@` for part of a name, and gives wrong positions to the tokens inside `/*! ... */`.
#[derive(Debug)]
struct Settings;

impl Dialect for Settings {
    fn is_identifier_start(&self, character: char) -> bool {
        is_word(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        is_word(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn supports_hash_comment(&self) -> bool {
        true
    }

    fn supports_national_string_literal(&self) -> bool {
        false
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }
}

/// Reads the first dash of `a--1` as a sign. Two dashes begin a comment only before a space, a
/// control character or the end. The crate's setting for that goes by Unicode's spaces instead.
fn exception(text: &str) -> Result<Option<Exception>, Unclosed> {
    match text.as_bytes() {
        [b'-', b'-', next, ..] if *next > b' ' => Ok(Some(Exception::SIGN)),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_end_where_mysql_ends_them() {
        let cases: &[(&str, &[&str])] = &[
            (r#"'\')' "\")" `\` )"#, &[r"'\')'", r#""\")""#, r"`\`", ")"]),
            (r"b'\')' n'\')'", &["b", r"'\')'", "n", r"'\')'"]),
            ("a--1", &["a", "-", "-", "1"]),
            ("a--\u{a0})", &["a", "-", "-", "\u{a0}", ")"]),
            ("a--\x01)\nb --", &["a", "b"]),
            ("a # )\r)\nb", &["a", "b"]),
            ("/* /* */ ) */", &[")", "*", "/"]),
            ("a /*!80000 ) */ /*+ ) */ b", &["a", "b"]),
            ("a|/* ) */b", &["a", "|", "b"]),
            ("a<@b@c", &["a", "<", "@", "b", "@", "c"]),
            ("t.1st + 2east", &["t", ".", "1st", "+", "2east"]),
            ("$a$ ) $a$", &["$a$", ")", "$a$"]),
            ("'é\n😀' ü", &["'é\n😀'", "ü"]),
            ("'a", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(words(text), *expected, "{text}");
        }
    }
}
