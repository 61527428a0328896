//! Judges an expression or a query by its words. Its values must not change while its rows do not.
//! What it does with the clock is judged by `inference`.
//!
//! Each objection completes a sentence about the expression.

use super::{
    functions,
    grammar::GRAMMAR,
    reach::{Reach, reach_of},
    tokens::{self, is_among},
};
use crate::source::{
    mysql::catalog::views::StoredFunction,
    sql::objections::{self, USE_A_COLUMN},
};

/// The functions that read the time of day, or a clock that runs on during a statement.
const OTHER_CLOCKS: &str = "current_time curtime sysdate utc_time";

/// The functions that tell who is reading.
const SESSION_FUNCTIONS: &str =
    "connection_id current_role current_user session_user system_user user";

/// What some SQL is, which decides the words that it may have.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Expression,
    Query,
}

/// Returns why an expression's value may not follow from its row and the clock alone. `admitted`
/// are the stored functions that the entry may call.
pub fn objection(sql: &str, admitted: &[StoredFunction]) -> Option<String> {
    let words = tokens::words(sql);
    if let Some(objection) = objection_to_words(&words, Extent::Expression, admitted) {
        return Some(objection);
    }

    match reach_of(&words) {
        Reach::OwnRow => None,
        Reach::Table => Some(objections::reads_a_table()),
        Reach::Window => Some(objections::has_a_window()),
    }
}

/// Returns why the rows of a query or a view may not follow from its tables and the clock alone.
pub fn objection_to_query(sql: &str, admitted: &[StoredFunction]) -> Option<String> {
    let words = tokens::words(sql);
    let locks_rows = words.windows(2).any(|pair| {
        matches!(
            [&*pair[0], &*pair[1]],
            ["for", "update" | "share"] | ["lock", "in"]
        )
    });
    if locks_rows {
        return Some(objections::LOCKS_ROWS.into());
    }
    // With a condition pushed into it, or in a correlated subquery, EXCEPT loses rows in 8.4.
    if words.iter().any(|word| word == "except") {
        let objection = "has EXCEPT, for which MySQL can give wrong rows when it is asked for only \
                         some of them; write NOT EXISTS in its place";
        return Some(objection.into());
    }
    // If a column can be null on one side only, INTERSECT takes a null for another row's value.
    if words.iter().any(|word| word == "intersect") {
        let objection = "has INTERSECT, for which MySQL can give wrong rows when a column has \
                         nulls; write EXISTS in its place";
        return Some(objection.into());
    }
    objection_to_words(&words, Extent::Query, admitted)
}

/// Returns true if some SQL reads the clock in a way that no comparison can make predictable.
pub fn has_other_clock_use(sql: &str) -> bool {
    let words = tokens::words(sql);
    words.windows(2).any(|pair| {
        let is_keyword = pair[0].contains('_');
        is_among(&pair[0], OTHER_CLOCKS) && (is_keyword || pair[1] == "(")
    })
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

/// The first word is a parenthesis or a keyword, and is not judged.
fn objection_to_words(
    words: &[String],
    extent: Extent,
    admitted: &[StoredFunction],
) -> Option<String> {
    (1..words.len()).find_map(|position| objection_to_word(words, position, extent, admitted))
}

/// Returns an objection if the word at `position` reads the session, or calls a function that is
/// not allowed.
fn objection_to_word(
    words: &[String],
    position: usize,
    extent: Extent,
    admitted: &[StoredFunction],
) -> Option<String> {
    let word = words[position].as_str();
    let is_qualified = words[position - 1] == ".";
    if word == "@" {
        return Some(objections::reads_the_session("a variable of the session"));
    }
    if word == "current_user" && !is_qualified {
        return Some(objections::reads_the_session(
            "the session through current_user",
        ));
    }

    let name = tokens::name(word)?;
    let is_called = words.get(position + 1).is_some_and(|next| next == "(");
    if !is_called || (extent == Extent::Query && lists_columns(words, position)) {
        return None;
    }

    let stored = admitted
        .iter()
        .find(|function| function.name.name.to_lowercase() == name);
    if is_among(word, SESSION_FUNCTIONS)
        || stored.is_some_and(|function| function.names_the_session)
    {
        return Some(objections::reads_the_session(&format!(
            "the session through {name}()"
        )));
    }

    let mut clocks = GRAMMAR.clock_functions.iter();
    let is_a_clock = clocks.any(|clock| clock.name == word) || is_among(word, OTHER_CLOCKS);
    let is_allowed = match extent {
        Extent::Expression => functions::is_allowed(word),
        Extent::Query => functions::is_allowed_in_query(word),
    };
    if stored.is_some() || (!is_qualified && (is_allowed || is_a_clock)) {
        return None;
    }
    Some(format!(
        "calls {word}(), which is not among MySQL's own functions that read only their arguments; \
         use one of those, or {USE_A_COLUMN}. For a stored function that the user may execute, {}",
        objections::admit_the_function(&name)
    ))
}

/// Returns true if the parenthesis after a word holds the names of columns, as it does after the
/// name of a CTE or the alias of a subquery.
fn lists_columns(words: &[String], position: usize) -> bool {
    let follows_a_subquery = words[position - 1] == ")" || words[position - 1] == "as";
    let after_list = words[position..]
        .iter()
        .skip_while(|word| *word != ")")
        .skip(1);
    let begins_a_cte = after_list.take(2).eq(["as", "("]);
    follows_a_subquery || begins_a_cte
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
            // Whether these compare the clock with a value is for `inference` to say.
            (
                "NOW () < d and d < current_date and unix_timestamp() > n",
                None,
            ),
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
            let found = objection(&parse(text).unwrap().sql, &[]);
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
