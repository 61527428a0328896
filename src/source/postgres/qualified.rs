//! Finds names such as `child.field` in an expression.

use std::ops::Range;

use super::expression::{dollar_tag, is_word, quoted_length};

/// One part of a name such as `stats."Last sale"`.
#[derive(Debug, PartialEq)]
pub struct Name<'a>(&'a str);

impl Name<'_> {
    /// As PostgreSQL reads it.
    pub fn folded(&self) -> String {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(quoted) => quoted.replace("\"\"", "\""),
            None => self.0.to_ascii_lowercase(),
        }
    }

    /// Entries and fields are named in YAML, often with capitals, so the very spelling counts before the folded one.
    pub fn pick<T>(&self, find: impl Fn(&str) -> Option<T>) -> Option<T> {
        find(self.0).or_else(|| find(&self.folded()))
    }
}

/// Two names with a dot between them, where a value stands.
#[derive(Debug, PartialEq)]
pub struct Qualified<'a> {
    pub qualifier: Name<'a>,
    pub member: Name<'a>,
    span: Range<usize>,
}

impl Qualified<'_> {
    pub fn written(&self) -> String {
        format!("{}.{}", self.qualifier.0, self.member.0)
    }
}

/// `sql` has passed `parse`, so it has no comments and its quotes are closed. Each token comes with its offset.
fn tokens(sql: &str) -> Vec<(usize, &str)> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = sql[at..].chars().next() {
        let rest = &sql[at..];
        let length = match first {
            '"' | '\'' => quoted_length(rest, false),
            'e' | 'E' if rest[1..].starts_with('\'') => quoted_length(&rest[1..], true).map(|length| length + 1),
            '$' => dollar_tag(rest).and_then(|tag| Some(2 * tag.len() + rest[tag.len()..].find(tag)?)),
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

/// Leaves out a schema's functions, types and collations, and names of three parts.
pub fn qualified_names(sql: &str) -> Vec<Qualified<'_>> {
    let is_literal = |token: &str| token.ends_with('\'') || token.starts_with('$');
    let is_name = |token: &str| {
        !is_literal(token) && token.starts_with(|c: char| c == '"' || (is_word(c) && !c.is_ascii_digit()))
    };
    let tokens = tokens(sql);
    let token = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map_or("", |(_, token)| token);
    let mut found = Vec::new();
    for (at, window) in tokens.windows(3).enumerate() {
        let &[(start, qualifier), (_, "."), (last, member)] = window else { continue };
        let (before, after) = (token(at.checked_sub(1)), token(Some(at + 3)));
        let follows_a_cast = before == ":" && token(at.checked_sub(2)) == ":";
        let is_no_value = follows_a_cast
            || [".", "as", "collate"].iter().any(|word| word.eq_ignore_ascii_case(before))
            || [".", "("].contains(&after)
            || is_literal(after);
        if is_name(qualifier) && is_name(member) && !is_no_value {
            found.push(Qualified {
                qualifier: Name(qualifier),
                member: Name(member),
                span: start..last + member.len(),
            });
        }
    }
    found
}

/// Puts other SQL in the place of each qualified name for which there is some.
pub fn substitute(sql: &str, replacement: impl Fn(&Qualified) -> Option<String>) -> String {
    let mut result = sql.to_owned();
    for name in qualified_names(sql).iter().rev() {
        if let Some(replacement) = replacement(name) {
            result.replace_range(name.span.clone(), &format!(" {replacement} "));
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_stands_for_a_value_is_qualified() {
        let sql = r#"(a.b || 'c.d' || E'\'e.f' || $$g.h$$ || s.f(1.5) || x::s.t || s.t '1' || s.t.c || "A b" . "c""d" collate s.c)"#;
        let names: Vec<_> = qualified_names(sql).iter().map(Qualified::written).collect();
        assert_eq!(names, ["a.b", r#""A b"."c""d""#]);
        assert_eq!(substitute("(a.b+a.c)", |name| (name.written() == "a.c").then(|| "x".into())), "(a.b+ x )");
    }
}
