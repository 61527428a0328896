//! Reads the SQL that a plan stores back into typed values.
//!
//! A plan is a stored format, and holds each expression and each term of an order as plain text.
//! This is the only file that looks into that text, and it does so by tokens. Two rules of the
//! planner make that possible:
//!
//! - A user's expression stands in parentheses. A column's name or a tie-breaker does not.
//! - An expression holds each reference as it was written, such as `copies.total`.

use std::collections::BTreeSet;

use super::{
    order::{OrderTerm, Sorting},
    qualified::{self, Qualified},
    syntax::Syntax,
    tokens::Lexer,
};
use crate::document::plan::Reference;

/// Some of a node's references, by their positions among them.
pub type ReferenceSet = BTreeSet<usize>;

/// SQL as it is run, with an alias in the place of each reference.
#[derive(Debug, Default)]
pub struct BoundSql {
    pub sql: String,
    /// The references whose aliases it has. Its FROM clause must provide those.
    pub reads: ReferenceSet,
}

impl BoundSql {
    /// Binds an expression of the node that has these references.
    pub fn new(syntax: &dyn Syntax, references: &[Reference], stored: &str) -> Self {
        let mut reads = ReferenceSet::new();
        if references.is_empty() {
            let sql = stored.into();
            return Self { sql, reads };
        }

        let sql = qualified::substitute(syntax.lexer(), stored, |name| {
            let position = reference_position(references, name)?;
            reads.insert(position);
            Some(syntax.reference(position))
        });
        Self { sql, reads }
    }

    /// Adds an item to a list with commas.
    pub fn push(&mut self, item: &str, reads: &ReferenceSet) {
        if !self.sql.is_empty() {
            self.sql.push_str(", ");
        }
        self.sql.push_str(item);
        self.reads.extend(reads);
    }
}

/// Returns the position of the reference that a name in an expression stands for.
pub fn reference_position(references: &[Reference], name: &Qualified) -> Option<usize> {
    let written = name.written();
    references
        .iter()
        .position(|reference| reference.written == written)
}

/// Returns what the user wrote, or `None` if the planner made this SQL itself.
pub fn user_expression<'a>(lexer: &Lexer, stored: &'a str) -> Option<&'a str> {
    match lexer.split_checked(stored)[..] {
        [first, .., last] if first.is("(") && last.is(")") => {
            Some(&stored[first.end()..last.start])
        }
        _ => None,
    }
}

/// Splits a term of a node's order into its expression and its sorting.
pub fn order_term<'a>(lexer: &Lexer, stored: &'a str) -> OrderTerm<'a> {
    let tokens = lexer.split_checked(stored);
    let mut words: Vec<_> = tokens.iter().map(|token| token.text).collect();
    let sorting = Sorting::take_from(&mut words);

    let last = tokens[..words.len()].last();
    let end = last.map_or(stored.len(), |token| token.end());
    OrderTerm {
        expression: &stored[..end],
        sorting,
    }
}

/// Returns a term as the user wrote it, or `None` if the planner added it to break ties.
pub fn user_order_term<'a>(lexer: &Lexer, stored: &'a str) -> Option<OrderTerm<'a>> {
    let term = order_term(lexer, stored);
    Some(OrderTerm {
        expression: user_expression(lexer, term.expression)?,
        sorting: term.sorting,
    })
}
