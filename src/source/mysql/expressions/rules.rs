//! Judges a parsed expression by its words. Its value must not change while its row does not.
//!
//! Each objection completes a sentence about the expression.

use super::{
    functions,
    reach::{Reach, reach_of},
    tokens::{self, is_among},
};
use crate::source::sql::objections::{self, USE_A_COLUMN};

/// The functions that read the clock or the session, and need no parentheses.
const BARE_FUNCTIONS: &str = "current_date current_time current_timestamp current_user localtime \
    localtimestamp utc_date utc_time utc_timestamp";

/// Returns why an expression's value may not follow from its row alone.
pub fn objection(sql: &str) -> Option<String> {
    let words = tokens::words(sql);

    // The first word is the parenthesis that the parser has put around the expression.
    for position in 1..words.len() {
        if let Some(objection) = objection_to_word(&words, position) {
            return Some(objection);
        }
    }

    match reach_of(&words) {
        Reach::OwnRow => None,
        Reach::Table => Some(objections::reads_a_table()),
        Reach::Window => Some(objections::has_a_window()),
    }
}

/// Returns an objection to a spelling from PostgreSQL that MySQL accepts, but reads as something
/// else. `is_a_column` is given names in lower case.
pub fn postgres_spelling(sql: &str, is_a_column: impl Fn(&str) -> bool) -> Option<String> {
    let words = tokens::words(sql);
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    for position in 0..words.len() {
        match words[position..] {
            ["|", "|", ..] => {
                return Some("has ||, which is OR in MySQL; write concat(a, b), or OR".into());
            }
            ["-", ">", ">", path, ..] | ["-", ">", path, ..] if is_bad_json_path(path) => {
                return Some(format!(
                    "has {path} for a JSON path; begin it with $, as in '$.name'"
                ));
            }
            [word, ..] if word.starts_with('"') && is_a_column(word.trim_matches('"')) => {
                return Some(format!(
                    "has {word}, which is a text in MySQL; put a column's name in backticks, and a \
                     text in single quotes"
                ));
            }
            _ => {}
        }
    }
    None
}

/// Returns an objection if the word at `position` reads the clock or the session, or calls a
/// function that is not allowed.
fn objection_to_word(words: &[String], position: usize) -> Option<String> {
    let word = words[position].as_str();
    let is_qualified = words[position - 1] == ".";
    let next = words.get(position + 1).map(String::as_str);
    let after_next = words.get(position + 2).map(String::as_str);
    let is_called = next == Some("(") && tokens::name(word).is_some();

    let is_a_variable = word == "@";
    let is_a_bare_function = !is_qualified && is_among(word, BARE_FUNCTIONS);
    // With an argument, this function only converts a date.
    let is_the_unix_time = word == "unix_timestamp" && is_called && after_next == Some(")");
    if is_a_variable || is_a_bare_function || is_the_unix_time {
        return Some(objections::reads_the_clock());
    }

    if is_called && (is_qualified || !functions::is_allowed(word)) {
        return Some(format!(
            "calls {word}(), which is not among MySQL's own functions that read only their \
             arguments; use one of those, or {USE_A_COLUMN}"
        ));
    }
    None
}

/// Returns true if the word after `->` is neither the end of `->>` nor a quoted path such as
/// `'$.name'`.
fn is_bad_json_path(word: &str) -> bool {
    word != ">" && word.get(1..2) != Some("$")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::mysql::expressions::parsing::parse;

    #[test]
    fn only_what_follows_from_the_row_is_accepted() {
        for (text, refusal) in [
            (
                "concat_ws(' ', `now`, t.current_date, 'rand()', extract(year from d), unix_timestamp(d))",
                None,
            ),
            (
                "(select max(n) from (select n from json_table(a, '$[*]' columns (n int path '$', m int path '$')) j order by 1, n) s)",
                None,
            ),
            ("(select 1.5from dual)", None),
            ("(select 1.5from t)", Some("reads a table")),
            ("(select 1 from dual.t)", Some("reads a table")),
            ("NOW ()", Some("now()")),
            ("d < current_date", Some("clock")),
            ("unix_timestamp()", Some("clock")),
            ("@a + @@b", Some("session")),
            ("shop.abs(a)", Some("abs()")),
            ("`abs`(a)", Some("`abs`()")),
            ("sum(a) over ()", Some("window")),
            ("(select 1 from t)", Some("reads a table")),
            ("a in (table t)", Some("reads a table")),
            ("(select 1 from (select 1) a, (t))", Some("reads a table")),
            (
                "(select 1 from (select 1) a left join (select 2) b on true, t)",
                Some("reads a table"),
            ),
            (
                "(select (select 1 from t) from dual)",
                Some("reads a table"),
            ),
        ] {
            let found = objection(&parse(text).unwrap().sql);
            assert_eq!(found.is_some(), refusal.is_some(), "{text}: {found:?}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(refusal.unwrap_or_default()),
                "{text}"
            );
        }
    }
}
