//! Makes sure that a user's SQL is one expression, before it is put inside a statement.

use crate::source::expression::{Expression, NOT_ONE, UNCLOSED, is_word, quoted_length};

/// The `$tag$` at the start of `text`.
pub(super) fn dollar_tag(text: &str) -> Option<&str> {
    let tag = &text[..text[1..].find('$')? + 2];
    (tag.chars().all(is_word) && !tag[1..].starts_with(|c: char| c.is_ascii_digit())).then_some(tag)
}

fn escapes_a_letter(literal: &str) -> bool {
    let single = literal.replace("\\\\", "");
    let mut escapes = single.split('\\').skip(1);
    escapes
        .any(|after| after.starts_with(|c: char| c.is_ascii_alphanumeric() && !"bfnrt".contains(c)))
}

fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

/// With balanced brackets and no comma or semicolon outside them, text cannot leave the parentheses around it.
pub fn parse(text: &str) -> Result<Expression, String> {
    let (mut sql, mut literals, mut depth, mut rest) = (String::new(), Vec::new(), 0_u32, text);
    let mut has_escaped_letters = false;
    while let Some(first) = rest.chars().next() {
        // Line breaks go too: across one, PostgreSQL would join two literals under the first one's escaping.
        let blank = match first {
            '-' if rest.starts_with("--") => Some(rest.find(['\n', '\r']).unwrap_or(rest.len())),
            '/' if rest.starts_with("/*") => Some(comment_length(rest).ok_or(UNCLOSED)?),
            _ => first.is_ascii_whitespace().then_some(1),
        };
        if let Some(length) = blank {
            sql.push(' ');
            rest = &rest[length..];
            continue;
        }
        let length = match first {
            '"' => quoted_length(rest, false).ok_or(UNCLOSED)?,
            '\'' | 'e' | 'E' if first == '\'' || rest[1..].starts_with('\'') => {
                let start = usize::from(first != '\'');
                let length = start + quoted_length(&rest[start..], start == 1).ok_or(UNCLOSED)?;
                let literal = &rest[start + 1..length - 1];
                has_escaped_letters |= sql.ends_with("U&")
                    || sql.ends_with("u&")
                    || (start == 1 && escapes_a_letter(literal));
                literals.push(literal.to_owned());
                length
            }
            '$' => {
                let tag = dollar_tag(rest)
                    .ok_or("has a parameter such as $1; write the value in its place")?;
                let body = rest[tag.len()..].find(tag).ok_or(UNCLOSED)?;
                literals.push(rest[tag.len()..tag.len() + body].to_owned());
                2 * tag.len() + body
            }
            '0'..='9' => 1,
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            '(' | '[' => {
                depth += 1;
                1
            }
            ')' | ']' => {
                depth = depth.checked_sub(1).ok_or(NOT_ONE)?;
                1
            }
            ';' | '\0' => return Err(NOT_ONE.into()),
            ',' if depth == 0 => return Err(NOT_ONE.into()),
            _ => 1,
        };
        sql.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    match sql.trim() {
        "" => Err("is empty; write an expression, or remove the key".into()),
        _ if depth > 0 => Err(NOT_ONE.into()),
        sql => Ok(Expression {
            sql: format!("({sql})"),
            literals,
            has_escaped_letters,
        }),
    }
}

/// `sql` has passed `parse`, so it has no comments and its quotes are closed. Each token comes with its offset.
pub fn tokens(sql: &str) -> Vec<(usize, &str)> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = sql[at..].chars().next() {
        let rest = &sql[at..];
        let length = match first {
            '"' | '\'' => quoted_length(rest, false),
            'e' | 'E' if rest[1..].starts_with('\'') => {
                quoted_length(&rest[1..], true).map(|length| length + 1)
            }
            '$' => {
                dollar_tag(rest).and_then(|tag| Some(2 * tag.len() + rest[tag.len()..].find(tag)?))
            }
            _ if is_word(first) => rest.find(|c| !is_word(c)),
            _ => Some(1),
        };
        let length = length.unwrap_or(rest.len());
        if first != ' ' {
            tokens.push((at, &rest[..length]));
        }
        at += length;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::expression::split_direction;
    use crate::source::qualified::{Qualified, qualified_names, substitute};

    #[test]
    fn only_a_name_that_stands_for_a_value_is_qualified() {
        let sql = r#"(a.b || 'c.d' || E'\'e.f' || $$g.h$$ || s.f(1.5) || x::s.t || s.t '1' || s.t.c || "A b" . "c""d" collate s.c)"#;
        let names: Vec<_> = qualified_names(tokens, sql)
            .iter()
            .map(Qualified::written)
            .collect();
        assert_eq!(names, ["a.b", r#""A b"."c""d""#]);
        assert_eq!(
            substitute(tokens, "(a.b+a.c)", |name| (name.written() == "a.c")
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
        ];
        for text in escapes {
            assert!(parse(text).is_err(), "{text}");
        }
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

    #[test]
    fn a_direction_is_split_off() {
        assert_eq!(
            split_direction("a + b DESC Nulls last"),
            ("a + b", " desc nulls last".into())
        );
        assert_eq!(split_direction("a || last"), ("a || last", String::new()));
    }
}
