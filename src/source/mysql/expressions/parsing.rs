//! Makes sure that a user's SQL is one expression, before it is put inside a statement.

use super::tokens::LEXER;
use crate::source::{
    expression::Expression,
    sql::enclosure::{Brackets, Enclosure},
};

const BRACKETS: Brackets = Brackets {
    opening: &["("],
    closing: &[")"],
};

/// Checks a user's text, and returns it in parentheses. The error completes a sentence about the
/// text.
///
/// Each run of spaces and comments becomes one space.
pub fn parse(text: &str) -> Result<Expression, String> {
    let mut enclosure = Enclosure::new(BRACKETS);
    let mut previous_end = 0;

    for token in LEXER.split(text)? {
        if token.is("?") {
            return Err("has a parameter, ?; write the value in its place".into());
        }

        // Two dashes would begin a comment once a space follows them.
        let is_second_dash = token.is("-") && enclosure.sql().ends_with('-');
        if token.start > previous_end || is_second_dash {
            enclosure.push_space();
        }
        enclosure.push(token)?;
        previous_end = token.end();
    }

    Ok(Expression {
        sql: enclosure.finish()?,
        literals: Vec::new(),
        has_escaped_letters: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_parentheses() {
        for text in [
            "a, b",
            "1) or (1",
            "1; do 1",
            "(a",
            r"'a\'",
            "`a",
            "a /* b",
            "?",
            "",
            "# a",
            "\"a\\\" ) \"b\"",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert_eq!(
            parse("a --/**/1 /*! ) */ + `;)` # )\n + ');\\''")
                .unwrap()
                .sql,
            "(a - - 1 + `;)` + ');\\'')"
        );
    }

    #[test]
    fn what_is_accepted_reads_the_same_again() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = [
            "'", "\"", "`", "\\", "é", "(", ")", "/", "*", "-", " ", "#", "\n", "1", ",",
        ];
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..9))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            if let Ok(expression) = parse(&text) {
                assert_eq!(
                    parse(&expression.sql).unwrap().sql,
                    format!("({})", expression.sql),
                    "{text}"
                );
            }
        }
    }
}
