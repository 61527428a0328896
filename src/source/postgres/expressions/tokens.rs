//! Splits SQL into tokens, as PostgreSQL does with `standard_conforming_strings` on.
//!
//! The crate `sqlparser` does most of the work. This file has the crate's settings, and the few
//! cases in which the crate and PostgreSQL disagree on where a token ends.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, PostgreSqlDialect};

use crate::source::sql::tokens::{
    Exception, Lexer, Token, TokenKind, Unclosed, first_token_length, is_word,
};

pub static LEXER: Lexer = Lexer {
    settings: &Settings {
        has_backslash_escapes: false,
    },
    exception,
};

/// The settings for reading the inside of an `E'...'` literal.
const WITH_ESCAPES: Settings = Settings {
    has_backslash_escapes: true,
};

/// Returns what stands between a literal's quotes, with its escapes as they were written.
pub fn contents<'a>(literal: &Token<'a>) -> &'a str {
    let text = literal.text;
    if let Some(tag) = dollar_tag(text) {
        return &text[tag.len()..text.len() - tag.len()];
    }
    let opening = if has_escapes(literal) { "E'" } else { "'" };
    &text[opening.len()..text.len() - 1]
}

/// Returns true for an `E'...'` literal.
pub fn has_escapes(literal: &Token) -> bool {
    literal.text.starts_with(['e', 'E'])
}

/// Tells the crate how to split SQL. The crate's own `PostgreSqlDialect` will not do: it misses a
/// comment that directly follows an operator, and refuses a `U&'...'` literal that has an escape
/// character of its own.
#[derive(Debug)]
struct Settings {
    has_backslash_escapes: bool,
}

impl Dialect for Settings {
    /// Makes a carriage return end a `--` comment. The crate has no setting for that.
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        is_word(character) && character != '$'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        is_word(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_national_string_literal(&self) -> bool {
        false
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        self.has_backslash_escapes
    }
}

/// Returns the token at the start of `text`, if it is one that the crate would misread.
fn exception(text: &str) -> Result<Option<Exception>, Unclosed> {
    // The crate decodes such a literal as it reads it, and refuses good ones such as E'\xc3\xa9'.
    if is_escape_literal(text) {
        let length = 1 + first_token_length(&WITH_ESCAPES, &text[1..])?;
        let kind = TokenKind::Literal;
        return Ok(Some(Exception { kind, length }));
    }

    // The crate takes `$1$` for a tag, and not `$€$`. PostgreSQL does the opposite.
    if text.starts_with('$') {
        let Some(tag) = dollar_tag(text) else {
            return Ok(Some(Exception::SIGN));
        };
        let contents_length = text[tag.len()..].find(tag).ok_or(Unclosed)?;
        let length = tag.len() + contents_length + tag.len();
        let kind = TokenKind::Literal;
        return Ok(Some(Exception { kind, length }));
    }

    // No name begins with a digit, so an `E'...'` or `$tag$` literal can follow a number directly.
    let after_digits = text.trim_start_matches(|first: char| first.is_ascii_digit());
    if is_escape_literal(after_digits) || after_digits.starts_with('$') {
        let length = text.len() - after_digits.len();
        let kind = TokenKind::Word;
        return Ok(Some(Exception { kind, length }));
    }

    Ok(None)
}

fn is_escape_literal(text: &str) -> bool {
    text.starts_with("e'") || text.starts_with("E'")
}

/// Returns the `$tag$` at the start of `text`.
fn dollar_tag(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix('$')?.split_once('$')?;
    if name.starts_with(|first: char| first.is_ascii_digit()) || !name.chars().all(is_word) {
        return None;
    }
    Some(&text[..name.len() + 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_end_where_postgres_ends_them() {
        let cases: &[(&str, &[&str])] = &[
            (r"x'\' ) '", &[]),
            (r"x'\' b'\' n'\'", &["x", r"'\'", "b", r"'\'", "n", r"'\'"]),
            (r"E'\xc3\xa9\')' a", &[r"E'\xc3\xa9\')'", "a"]),
            (r"e'\ud83d\ude00'", &[r"e'\ud83d\ude00'"]),
            (r"type'\' a", &["type", r"'\'", "a"]),
            (r"U&'\' uescape '!'", &["U", "&", r"'\'", "uescape", "'!'"]),
            ("$€$ ) $é$ $€$ a", &["$€$ ) $é$ $€$", "a"]),
            ("$1$ ) $1$", &["$", "1", "$", ")", "$", "1", "$"]),
            ("0xa$b$ ) 1L$b$", &["0xa$b$", ")", "1L$b$"]),
            ("1$b$ ) $b$", &["1", "$b$ ) $b$"]),
            ("a||/* ) */b", &["a", "|", "|", "b"]),
            ("a #-- )\nb", &["a", "#", "b"]),
            ("a <>-- )\r)", &["a", "<", ">", ")"]),
            ("/* /* */ ) */ a", &["a"]),
            ("(a)._b", &["(", "a", ")", ".", "_b"]),
            ("é\n\u{a0}😀 \"\n\"\"\"", &["é", "\u{a0}😀", "\"\n\"\"\""]),
            ("`)`", &["`", ")", "`"]),
        ];
        for (text, expected) in cases {
            let tokens = LEXER.split_checked(text);
            let found: Vec<_> = tokens.iter().map(|token| token.text).collect();
            assert_eq!(found, *expected, "{text}");
        }
    }
}
