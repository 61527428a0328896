//! Puts a user's text in parentheses, and proves that it cannot leave them.
//!
//! The text cannot leave them if its brackets are balanced, it has no semicolon, and it has no
//! comma outside brackets. So `true) or (true` and `a, b` are refused, and `concat(a, ');')` is
//! not.

use super::tokens::{Token, Unclosed};

const NOT_ONE: &str =
    "is more than one expression, or its brackets do not match; write a single expression";

/// What a dialect counts as brackets.
pub struct Brackets {
    pub opening: &'static [&'static str],
    pub closing: &'static [&'static str],
}

/// An expression that is being copied token by token. Each error completes a sentence about it.
pub struct Enclosure {
    brackets: Brackets,
    depth: u32,
    sql: String,
}

impl Enclosure {
    pub fn new(brackets: Brackets) -> Self {
        Self {
            brackets,
            depth: 0,
            sql: String::new(),
        }
    }

    /// Returns what has been copied so far.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    pub fn push_space(&mut self) {
        self.sql.push(' ');
    }

    /// Copies a token that is no space and no comment.
    pub fn push(&mut self, token: Token) -> Result<(), String> {
        match token.text {
            ";" | "\0" => return Err(NOT_ONE.into()),
            "," if self.depth == 0 => return Err(NOT_ONE.into()),
            text if self.brackets.opening.contains(&text) => self.depth += 1,
            text if self.brackets.closing.contains(&text) => {
                self.depth = self.depth.checked_sub(1).ok_or(NOT_ONE)?;
            }
            _ => {}
        }
        self.sql.push_str(token.text);
        Ok(())
    }

    /// Returns the expression in its parentheses.
    pub fn finish(&self) -> Result<String, String> {
        let sql = self.sql.trim();
        if sql.is_empty() {
            return Err("is empty; write an expression, or remove the key".into());
        }
        if self.depth > 0 {
            return Err(NOT_ONE.into());
        }
        Ok(format!("({sql})"))
    }
}

impl From<Unclosed> for String {
    fn from(_: Unclosed) -> Self {
        "has a quote or comment that is never closed; close it".into()
    }
}
