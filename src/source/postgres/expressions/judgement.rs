//! Judges an expression by its parse tree: could its value change while the row does not?
//!
//! A document is built again only when an event says that one of its rows has changed. An
//! expression such as `random()` changes with no event, so its document would go stale. We refuse
//! such an expression, and also any expression of which we cannot tell. What an expression does
//! with the clock is judged by `inference`.

use super::{
    functions::CalledFunction,
    nodes::{self, Keyword},
    parse_tree::ParseTree,
    tokens::{self, LEXER},
};
use crate::source::{
    expression::Expression,
    postgres::catalog::node_tree::TreeNode,
    sql::{
        objections::{self, USE_A_COLUMN},
        tokens::TokenKind,
    },
};

/// The words that make PostgreSQL read the clock when it parses them as a date or a time.
const CLOCK_WORDS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

/// An expression or a query, with all that PostgreSQL has said about it.
pub struct Parsed<'a> {
    pub tree: &'a ParseTree<'a>,
    pub text: &'a Expression,
    /// The view that has the text, as PostgreSQL prints it.
    pub printed_view: &'a str,
    pub functions: &'a [CalledFunction],
    /// The entry's `functions`.
    pub admitted: &'a [String],
}

impl Parsed<'_> {
    /// Returns the first reason why the expression cannot be used, or `None` if there is no reason.
    /// The reason completes a sentence about the expression.
    pub fn objection_to_expression(&self) -> Option<String> {
        objection_to_shape(self.tree).or_else(|| self.objection_to_values())
    }

    /// Does what `objection_to_expression` does, for a whole query or view.
    pub fn objection_to_query(&self) -> Option<String> {
        if self.tree.has_node("ROWMARKCLAUSE") {
            return Some(objections::LOCKS_ROWS.into());
        }
        if self.tree.has_node("TABLESAMPLECLAUSE") {
            return Some(objections::stale("takes a TABLESAMPLE", "remove it"));
        }
        if self.tree.column_numbers().any(|number| number < 0) {
            return Some(objections::stale("reads a system column", "remove it"));
        }
        self.objection_to_values()
    }

    /// Returns true if the clock is read in a way that no comparison can make predictable.
    pub fn has_other_clock_use(&self) -> bool {
        self.has_keyword(Keyword::OtherClock)
            || self.functions.iter().any(CalledFunction::is_other_clock)
    }

    fn objection_to_values(&self) -> Option<String> {
        if self.has_keyword(Keyword::Session) {
            return Some(objections::reads_the_session(
                "the session, as current_user does",
            ));
        }
        objection_to_clock_literals(self.tree, self.text, self.printed_view)
            .or_else(|| objection_to_calls(self.tree, self.functions, self.admitted))
            .or_else(|| objection_to_unknown_node(self.tree))
    }

    fn has_keyword(&self, keyword: Keyword) -> bool {
        let mut keywords = self.tree.nodes().filter_map(nodes::keyword);
        keywords.any(|found| found == keyword)
    }
}

/// Objects unless the expression makes one value from named columns of its own rows.
fn objection_to_shape(tree: &ParseTree) -> Option<String> {
    if tree.nodes().any(nodes::is_table_or_view) {
        return Some(objections::reads_a_table());
    }
    if tree.has_window_function() {
        return Some(objections::has_a_window());
    }
    if tree.returns_a_set() {
        return Some("returns a set of rows; use a function that returns an array".into());
    }
    if tree.reads_whole_row_or_system_column() {
        let problem = "reads a whole row or a system column";
        return Some(objections::stale(problem, "name the columns"));
    }
    None
}

/// Objects if the expression may read the clock through a literal.
fn objection_to_clock_literals(
    tree: &ParseTree,
    expression: &Expression,
    printed_view: &str,
) -> Option<String> {
    if has_literal_that_reads_the_clock(tree, expression, printed_view) {
        return Some(objections::has_a_clock_literal());
    }

    if may_hide_a_clock_word(tree, expression) {
        let problem = "makes a date from computed or escaped text, which can be a word such as now \
            that reads the clock";
        let fix = "write the date as a plain literal";
        return Some(objections::stale(problem, fix));
    }
    None
}

/// Objects to a call whose result can change, or that is sure to fail.
fn objection_to_calls(
    tree: &ParseTree,
    functions: &[CalledFunction],
    admitted: &[String],
) -> Option<String> {
    for function in functions {
        let name = &function.name;
        if function.reads_the_session() {
            return Some(objections::reads_the_session(&format!(
                "the session through {name}()"
            )));
        }

        let is_a_clock = function.is_comparable_clock() || function.is_other_clock();
        if function.is_harmless() || is_a_clock || function.is_admitted(admitted) {
            continue;
        }
        let problem = format!("calls {name}(), whose result can change while the row does not");
        let fix = if function.is_builtin {
            USE_A_COLUMN.into()
        } else {
            format!(
                "if it reads only its arguments, declare it IMMUTABLE, or call it from a function \
                 of yours that is; {}",
                objections::admit_the_function(name)
            )
        };
        return Some(objections::stale(&problem, &fix));
    }

    for function in functions {
        let mut calls = tree.nodes();
        if calls.any(|call| function.takes_unsteady_default_in(call)) {
            let problem = format!("calls {}() with a default that can change", function.name);
            return Some(objections::stale(&problem, "give every argument"));
        }
    }

    if tree.nodes().any(|node| lacks_collation(node, functions)) {
        let objection =
            "mixes two collations, and PostgreSQL will not choose one; add COLLATE to one side";
        return Some(objection.into());
    }
    None
}

fn objection_to_unknown_node(tree: &ParseTree) -> Option<String> {
    let unknown = tree.nodes().find(|node| !nodes::is_known(node))?;
    Some(format!(
        "has a construct that indexpipe cannot judge ({}); if it reads only the row, wrap it in a \
         function that is declared IMMUTABLE",
        unknown.tag
    ))
}

/// Returns true if a literal with one of the [`CLOCK_WORDS`] is read as a date.
///
/// The parser turns `'today'::date` into a constant, so the word is not in the tree. We notice that
/// the user's text has more such words than the view as PostgreSQL prints it. A word that is still
/// text in the tree counts too, if the expression parses any text as a date when it runs.
fn has_literal_that_reads_the_clock(
    tree: &ParseTree,
    expression: &Expression,
    printed_view: &str,
) -> bool {
    let mut written_words = 0;
    for literal in &expression.literals {
        written_words += count_clock_words(literal);
    }
    if written_words == 0 {
        return false;
    }

    let mut printed_words = 0;
    for token in LEXER.split_checked(printed_view) {
        if token.kind == TokenKind::Literal {
            printed_words += count_clock_words(tokens::contents(&token));
        }
    }
    written_words > printed_words || tree.nodes().any(nodes::parses_a_date)
}

/// Returns true if a date is made from text in which a clock word would not be seen, as in
/// `E'\x6eow'::date` or `('no' || 'w')::date`.
fn may_hide_a_clock_word(tree: &ParseTree, expression: &Expression) -> bool {
    let has_date = tree
        .nodes()
        .any(|node| nodes::is_date_constant(node) || nodes::parses_a_date(node));
    if expression.has_escaped_letters && has_date {
        return true;
    }

    tree.nodes()
        .filter(|node| nodes::parses_a_date(node))
        .flat_map(TreeNode::all)
        .any(computes_text_from_constants)
}

fn computes_text_from_constants(node: &TreeNode) -> bool {
    let is_call = nodes::function_oid(node).is_some();
    is_call && nodes::gives_text(node) && !nodes::reads_the_row(node)
}

fn count_clock_words(text: &str) -> usize {
    text.split(|character: char| !character.is_ascii_alphabetic())
        .filter(|word| is_clock_word(word))
        .count()
}

fn is_clock_word(word: &str) -> bool {
    CLOCK_WORDS
        .iter()
        .any(|clock_word| clock_word.eq_ignore_ascii_case(word))
}

/// Returns true for a call that needs a collation and has none. PostgreSQL accepts such a call, and
/// then fails on every row.
fn lacks_collation(node: &TreeNode, functions: &[CalledFunction]) -> bool {
    if !nodes::has_undecided_collation(node) {
        return false;
    }

    let oid = nodes::function_oid(node);
    match functions.iter().find(|function| Some(function.oid) == oid) {
        Some(function) => function.needs_collation(),
        None => true,
    }
}
