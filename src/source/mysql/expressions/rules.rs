//! Judges a checked expression by its tokens: its value must not change while the row does not.

use super::{
    functions,
    tokens::{self, is_among},
};
use crate::source::sql::objections::{self, USE_A_COLUMN};

/// They need no parentheses.
const OF_THE_MOMENT: &str = "current_date current_time current_timestamp current_user localtime localtimestamp \
    utc_date utc_time utc_timestamp";

/// Completes a sentence about a checked expression.
pub fn objection(sql: &str) -> Option<String> {
    let words = tokens::words(sql);
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    for (at, token) in words.iter().enumerate().skip(1) {
        let (is_qualified, is_called) = (
            word(at - 1) == ".",
            word(at + 1) == "(" && tokens::name(token).is_some(),
        );
        let is_the_time = token == "unix_timestamp" && is_called && word(at + 2) == ")";
        if token == "@" || is_the_time || (!is_qualified && is_among(token, OF_THE_MOMENT)) {
            return Some(objections::reads_the_clock());
        }
        if is_called && (is_qualified || !functions::is_allowed(token)) {
            return Some(format!(
                "calls {token}(), which is not among MySQL's own functions that read only their arguments; use one of those, \
                 or {USE_A_COLUMN}"
            ));
        }
    }
    match reach(&words) {
        Reach::Row => None,
        Reach::Table => Some(objections::reads_a_table()),
        Reach::Window => Some(objections::has_a_window()),
    }
}

/// PostgreSQL's spellings that MySQL takes without a word, and reads as something else. Completes a sentence too.
pub fn false_friend(sql: &str, is_a_column: impl Fn(&str) -> bool) -> Option<String> {
    let words = tokens::words(sql);
    let mut tails =
        (0..words.len()).map(|at| Vec::from_iter(words[at..].iter().take(4).map(String::as_str)));
    tails.find_map(|tail| match tail[..] {
        ["|", "|", ..] => Some("has ||, which is OR in MySQL; write concat(a, b), or OR".into()),
        ["-", ">", ">", path] | ["-", ">", path, ..] if path != ">" && path.get(1..2) != Some("$") => {
            Some(format!("has {path} for a JSON path; begin it with $, as in '$.name'"))
        }
        [word, ..] if word.starts_with('"') && is_a_column(word.trim_matches('"')) => Some(format!(
            "has {word}, which is a text in MySQL; put a column's name in backticks, and a text in single quotes"
        )),
        _ => None,
    })
}

enum Reach {
    Row,
    Window,
    Table,
}

/// Where we are within one pair of parentheses.
#[derive(Clone, Copy, PartialEq)]
enum Clause {
    /// No query, so FROM is that of `extract` or `trim`.
    None,
    From,
    Other,
}

/// A subquery may read `json_table` and other subqueries.
fn reach(words: &[String]) -> Reach {
    let (mut outer, mut clause, mut wants_a_table) = (Vec::new(), Clause::None, false);
    for word in words.iter().map(String::as_str) {
        if word == "table" || (wants_a_table && !is_among(word, "json_table lateral dual select ("))
        {
            return Reach::Table;
        }
        match word {
            "(" => outer.push(std::mem::replace(
                &mut clause,
                if wants_a_table {
                    Clause::From
                } else {
                    Clause::None
                },
            )),
            ")" => clause = outer.pop().unwrap_or(Clause::None),
            "select" => clause = Clause::Other,
            "from" if clause != Clause::None => clause = Clause::From,
            "where" | "group" | "having" | "order" | "limit" if clause == Clause::From => {
                clause = Clause::Other
            }
            "over"
                if clause == Clause::None && outer.iter().all(|clause| *clause == Clause::None) =>
            {
                return Reach::Window;
            }
            _ => {}
        }
        wants_a_table = clause == Clause::From
            && (is_among(word, "from join straight_join ,") || (word == "(" && wants_a_table));
    }
    Reach::Row
}

/// The names in it that may be columns, in lower case.
pub fn names(sql: &str) -> Vec<String> {
    let words = tokens::words(sql);
    let is_a_value = |at: &usize| {
        words
            .get(at + 1)
            .is_none_or(|next| next != "(" && next != ".")
    };
    (0..words.len())
        .filter(is_a_value)
        .filter_map(|at| tokens::name(&words[at]))
        .collect()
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
