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
///
/// Each number is one word, and ends where MySQL ends it. The lexer splits `1.5from` into `1`, `.`
/// and `5from`, which would hide the keyword. This returns `1.5` and `from`.
pub fn words(sql: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut last_number_end = 0;
    for token in LEXER.split_checked(sql) {
        if token.start >= last_number_end
            && !ends_within_a_name(&sql[last_number_end..token.start])
            && let Some(number) = number_at_start(&sql[token.start..])
        {
            words.push(number.to_lowercase());
            last_number_end = token.start + number.len();
        }

        // The last number may have taken the whole of this token, or its start.
        let start = token.start.max(last_number_end);
        if start < token.end() {
            words.push(sql[start..token.end()].to_lowercase());
        }
    }
    words
}

/// Returns the name that a word or a name in backticks stands for.
pub fn name(token: &str) -> Option<String> {
    let quoted = token
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'));
    match quoted {
        Some(quoted) => Some(quoted.replace("``", "`")),
        None if token.chars().all(is_word) => Some(token.into()),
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

/// Returns the number with which a text begins, such as `1`, `1.`, `.5` or `1e-3`.
///
/// A number with a point or an exponent ends before any letter that follows. Mere digits with a
/// letter after them are no number, but a name such as `1st`.
fn number_at_start(text: &str) -> Option<&str> {
    let after_digits = skip_digits(text);
    let after_fraction = match after_digits.strip_prefix('.') {
        Some(fraction) => skip_digits(fraction),
        None => after_digits,
    };
    let mantissa = &text[..text.len() - after_fraction.len()];
    if mantissa.is_empty() || mantissa == "." {
        return None;
    }

    let rest = skip_exponent(after_fraction);
    let is_mere_digits = rest.len() == after_digits.len();
    if is_mere_digits && rest.starts_with(is_word) {
        return None;
    }
    Some(&text[..text.len() - rest.len()])
}

fn skip_digits(text: &str) -> &str {
    text.trim_start_matches(|character: char| character.is_ascii_digit())
}

/// Returns what follows an exponent such as `e-3`, or the whole text if it begins with none.
fn skip_exponent(text: &str) -> &str {
    let Some(signed) = text.strip_prefix(['e', 'E']) else {
        return text;
    };
    let digits = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let rest = skip_digits(digits);
    if rest.len() < digits.len() {
        rest
    } else {
        text
    }
}

/// Returns true if what comes directly after a text belongs to a name, and so is no number. In
/// `t.5from`, neither the dot nor the digit begins a number.
fn ends_within_a_name(text: &str) -> bool {
    text.ends_with(is_word) || text.ends_with(['`', '"', '.'])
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
    fn numbers_end_where_mysql_ends_them() {
        let cases: &[(&str, &[&str])] = &[
            (
                "1.5from 1.from .5from",
                &["1.5", "from", "1.", "from", ".5", "from"],
            ),
            ("1E0from 1.e-3from", &["1e0", "from", "1.e-3", "from"]),
            ("1.5+1e+1-2", &["1.5", "+", "1e+1", "-", "2"]),
            ("1from 1e 0x1e1f", &["1from", "1e", "0x1e1f"]),
            ("t.5from t.1e0x", &["t", ".", "5from", "t", ".", "1e0x"]),
            ("`t`.1st 1a.5b", &["`t`", ".", "1st", "1a", ".", "5b"]),
            ("1.5é'1.5a'", &["1.5", "é", "'1.5a'"]),
        ];
        for (text, expected) in cases {
            assert_eq!(words(text), *expected, "{text}");
        }
    }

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
