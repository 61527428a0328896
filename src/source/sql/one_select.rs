//! Makes sure that a user's query is one SELECT of a bounded size, before any server sees it.
//!
//! The query is then only ever run as a subquery, in a read-only transaction with a time limit.

use super::tokens::{Token, TokenKind};
use crate::{
    api::MAX_QUERY_LENGTH,
    source::{dialect::Dialect, expression::Expression},
};

/// How deep the parentheses of a query may lie within each other.
pub const MAX_QUERY_DEPTH: usize = 64;

const NOT_ONE_SELECT: &str = "must be one SELECT, with nothing before or after it";

/// Checks a query, and returns it in parentheses and without comments. The error completes a
/// sentence about the query.
pub fn parse(dialect: &dyn Dialect, text: &str) -> Result<Expression, String> {
    let length = text.chars().count();
    if length > MAX_QUERY_LENGTH {
        return Err(format!(
            "has {length} characters, and the limit is {MAX_QUERY_LENGTH}; make it a view, or \
             move a part to an entry of its own"
        ));
    }
    if text.contains('\0') {
        return Err("has a NUL character; remove it".into());
    }

    // A query that was copied from a file or a console can have a byte order mark and a semicolon.
    let text = text.trim_start_matches('\u{feff}');
    let mut tokens = dialect.lexer().split(text)?;
    while tokens.pop_if(|token| token.is(";")).is_some() {}
    check_tokens(&tokens)?;

    let end = tokens.last().map_or(0, Token::end);
    let enclosed = dialect.parse(&format!("({})", &text[..end]));
    let mut expression = enclosed?;
    // The dialect has put the text in one more pair of parentheses.
    expression.sql = expression.sql[1..expression.sql.len() - 1].to_owned();
    Ok(expression)
}

fn check_tokens(tokens: &[Token]) -> Result<(), String> {
    let first_word = tokens.iter().find(|token| !token.is("("));
    let begins_a_query = first_word.is_some_and(|word| word.is("select") || word.is("with"));
    if !begins_a_query || tokens.iter().any(|token| token.is(";")) {
        return Err(NOT_ONE_SELECT.into());
    }

    let mut depth: usize = 0;
    for token in tokens.iter().filter(|token| token.kind == TokenKind::Sign) {
        if token.is("(") || token.is("[") {
            depth += 1;
        } else if token.is(")") || token.is("]") {
            depth = depth.checked_sub(1).ok_or(UNBALANCED)?;
        }
        if depth > MAX_QUERY_DEPTH {
            return Err(format!(
                "has parentheses over {MAX_QUERY_DEPTH} levels deep; flatten it"
            ));
        }
    }
    if depth > 0 {
        return Err(UNBALANCED.into());
    }
    Ok(())
}

const UNBALANCED: &str = "has parentheses that do not match; correct them";
