//! Finds out whether an expression reads more than its own row.
//!
//! A subquery is fine as long as it reads only `json_table` and other subqueries. So this walks
//! through the words, and keeps track of the places at which a table's name could stand.

use super::tokens::is_among;

/// The words that may stand in a table's place without naming a table.
const NOT_A_TABLE: &str = "json_table lateral dual select (";
/// The words of a FROM clause after which a table is expected.
const BEFORE_A_TABLE: &str = "from join straight_join ,";

/// What an expression reads.
pub enum Reach {
    OwnRow,
    /// It has a window function outside any subquery, which reads the query's other rows.
    Window,
    Table,
}

/// The clause that a word is in, within the innermost pair of parentheses.
#[derive(Clone, Copy, PartialEq)]
enum Clause {
    /// These parentheses hold no query, so a FROM is that of `extract` or `trim`.
    NoQuery,
    From,
    Other,
}

/// Returns what an expression with these words reads.
pub fn reach_of(words: &[String]) -> Reach {
    let mut clause = Clause::NoQuery;
    let mut enclosing_clauses = Vec::new();
    let mut expects_table = false;

    for (position, word) in words.iter().map(String::as_str).enumerate() {
        let is_a_name = is_beside_a_dot(words, position);
        let may_name_a_table = is_a_name || !is_among(word, NOT_A_TABLE);
        if word == "table" || (expects_table && may_name_a_table) {
            return Reach::Table;
        }

        match word {
            "(" => {
                enclosing_clauses.push(clause);
                // In a table's place, parentheses may hold a list of tables.
                clause = if expects_table {
                    Clause::From
                } else {
                    Clause::NoQuery
                };
            }
            ")" => clause = enclosing_clauses.pop().unwrap_or(Clause::NoQuery),
            "from" if clause != Clause::NoQuery => clause = Clause::From,
            // A name that looks like a keyword does not end the list of tables.
            _ if is_a_name && clause == Clause::From => {}
            "select" => clause = Clause::Other,
            "where" | "group" | "having" | "order" | "limit" if clause == Clause::From => {
                clause = Clause::Other;
            }
            "over" if !is_in_a_query(clause, &enclosing_clauses) => return Reach::Window,
            _ => {}
        }

        let opens_table_list = word == "(" && expects_table;
        expects_table =
            clause == Clause::From && (is_among(word, BEFORE_A_TABLE) || opens_table_list);
    }
    Reach::OwnRow
}

/// Returns true if a word is part of a qualified name. MySQL reads even a keyword as a name there,
/// as in `a.where` or `limit.n`.
fn is_beside_a_dot(words: &[String], position: usize) -> bool {
    let follows_a_dot = words[..position].last().is_some_and(|word| word == ".");
    let precedes_a_dot = words.get(position + 1).is_some_and(|word| word == ".");
    follows_a_dot || precedes_a_dot
}

fn is_in_a_query(clause: Clause, enclosing_clauses: &[Clause]) -> bool {
    let mut all_clauses = enclosing_clauses.iter().chain([&clause]);
    all_clauses.any(|clause| *clause != Clause::NoQuery)
}
