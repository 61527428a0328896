//! Makes sure that a user's SQL is one expression, before it is put inside a statement.

use super::tokens::{self, LEXER};
use crate::source::{
    expression::Expression,
    sql::{
        enclosure::{Brackets, Enclosure},
        tokens::{Token, TokenKind},
    },
};

const BRACKETS: Brackets = Brackets {
    opening: &["(", "["],
    closing: &[")", "]"],
};

/// Checks a user's text, and puts it in parentheses. The error completes a sentence about the
/// text.
///
/// Comments and line breaks become spaces. Across a line break, PostgreSQL would join two literals
/// under the first one's escaping.
pub fn parse(text: &str) -> Result<Expression, String> {
    let mut enclosure = Enclosure::new(BRACKETS);
    let mut literals = Vec::new();
    let mut has_escaped_letters = false;

    for token in LEXER.scan(text) {
        let token = token?;
        match token.kind {
            TokenKind::Comment => enclosure.push_space(),
            // A carriage return with its line feed is one token, and stored plans have two spaces.
            TokenKind::Space => {
                for _ in token.text.chars() {
                    enclosure.push_space();
                }
            }
            TokenKind::Sign if token.is("$") => {
                return Err("has a parameter such as $1; write the value in its place".into());
            }
            TokenKind::Literal => {
                if may_hide_letters(&token, enclosure.sql()) {
                    has_escaped_letters = true;
                }
                literals.push(tokens::contents(&token).to_owned());
                enclosure.push(token)?;
            }
            _ => enclosure.push(token)?,
        }
    }

    // To PostgreSQL, a no-break space is part of a name. Once such a space is trimmed from the
    // start, the rest of the name can begin a literal, as `E'` and `$a$` do. So the trimmed text is
    // checked anew.
    let sql = enclosure.finish()?;
    let copied = enclosure.sql().trim_start_matches(' ');
    if copied.starts_with(char::is_whitespace) {
        return parse(copied.trim_start());
    }

    Ok(Expression {
        sql,
        literals,
        has_escaped_letters,
    })
}

/// Returns true if a literal may spell a letter as an escape. `preceding` is the SQL before the
/// literal, which shows whether the literal is a `U&'...'` one.
fn may_hide_letters(literal: &Token, preceding: &str) -> bool {
    let is_dollar_quoted = literal.text.starts_with('$');
    let follows_unicode_prefix = preceding.ends_with("U&") || preceding.ends_with("u&");
    if follows_unicode_prefix && !is_dollar_quoted {
        return true;
    }
    tokens::has_escapes(literal) && escapes_a_letter(tokens::contents(literal))
}

/// Returns true if an `E'...'` literal has an escape that can stand for a letter, such as `\x6e`.
fn escapes_a_letter(contents: &str) -> bool {
    let without_escaped_backslashes = contents.replace("\\\\", "");
    let mut escapes = without_escaped_backslashes.split('\\').skip(1);
    escapes.any(|escape| escape.starts_with(can_begin_escaped_letter))
}

/// Returns true if a backslash and this character can begin the escape of a letter.
fn can_begin_escaped_letter(character: char) -> bool {
    let gives_control_character = "bfnrt".contains(character);
    character.is_ascii_alphanumeric() && !gives_control_character
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::sql::qualified::{Qualified, qualified_names, substitute};

    #[test]
    fn only_a_name_that_stands_for_a_value_is_qualified() {
        let sql = r#"(a.b || 'c.d' || E'\'e.f' || $$g.h$$ || s.f(1.5) || x::s.t || s.t '1' || s.t.c || "A b" . "c""d" collate s.c)"#;
        let names: Vec<_> = qualified_names(&LEXER, sql)
            .iter()
            .map(Qualified::written)
            .collect();
        assert_eq!(names, ["a.b", r#""A b"."c""d""#]);
        assert_eq!(
            substitute(&LEXER, "(a.b+a.c)", |name| (name.written() == "a.c")
                .then(|| "x".into())),
            "(a.b+ x )"
        );
    }

    #[test]
    fn text_cannot_leave_its_parentheses() {
        let escapes = [
            "a, b",
            "true) or (true",
            "1; drop table t",
            "(a",
            "'a",
            "a /* b",
            "$1",
            "",
            "-- a",
            r"E'\'",
            "a]",
            "1e'\\'' ) or ('",
            "a$b$ ) $b$",
            r"x'\' ) or ('\'",
            "a ||/* ( */ ) + (b /* ) */",
            "a -- \r) + (b",
            "a\0",
        ];
        for text in escapes {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_leading_no_break_space_cannot_hide_a_quote() {
        assert!(parse("\u{a0}E'\\' || ' ) or (true --'").is_err());
        assert!(parse("/**/\u{a0}$a$ ' $a$ ) or (true --'").is_err());
        assert_eq!(parse("\u{a0}name").unwrap().sql, "(name)");
    }

    #[test]
    fn quotes_and_comments_hide_punctuation() {
        let parsed =
            parse("f(\"a;)\", ');''', E'\\');', $q$,)$q$) -- )\n+ /* ; /* , */ */ 1").unwrap();
        assert_eq!(
            parsed.sql,
            "(f(\"a;)\", ');''', E'\\');', $q$,)$q$)   +   1)"
        );
        assert_eq!(parsed.literals, [");''", "\\');", ",)"]);
    }

    #[test]
    fn any_text_gives_an_answer() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = [
            "'", "\"", "$", "e", "\\", "é", "(", ")", "/*", "*/", "--", "\n", "1", ",",
        ];
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..8))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            if let Ok(expression) = parse(&text) {
                assert_eq!(
                    parse(&expression.sql).unwrap().literals,
                    expression.literals,
                    "{text}"
                );
            }
        }
    }
}
