//! Finds names such as `child.field` in an expression.

use std::ops::Range;

use super::tokens::{Lexer, Token, TokenKind};

/// One part of a name such as `stats."Last sale"`.
#[derive(Debug, PartialEq)]
pub struct Name<'a>(pub &'a str);

impl Name<'_> {
    /// Returns a quoted name without its quotes, and any other name in lower case.
    pub fn folded(&self) -> String {
        for quote in ["\"", "`"] {
            if let Some(unquoted) = unquote(self.0, quote) {
                return unquoted;
            }
        }
        self.0.to_ascii_lowercase()
    }

    /// Returns what `find` gives for the name as it is written, or else for the folded name. The
    /// written name comes first because entries and fields are named in YAML, often with capitals.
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
    /// Returns both names as they are written, with the dot between them.
    pub fn written(&self) -> String {
        format!("{}.{}", self.qualifier.0, self.member.0)
    }
}

/// Returns the qualified names in a checked expression. Leaves out a schema's functions, types and
/// collations, and names of three parts.
pub fn qualified_names<'a>(lexer: &'a Lexer, sql: &'a str) -> Vec<Qualified<'a>> {
    let tokens = lexer.split_checked(sql);

    let mut names = Vec::new();
    for (index, window) in tokens.windows(3).enumerate() {
        let [qualifier, dot, member] = window else {
            continue;
        };
        let is_qualified_name = is_name(qualifier) && dot.is(".") && is_name(member);
        if is_qualified_name && stands_for_a_value(&tokens[..index], &tokens[index + 3..]) {
            names.push(Qualified {
                qualifier: Name(qualifier.text),
                member: Name(member.text),
                span: qualifier.start..member.end(),
            });
        }
    }
    names
}

/// Puts other SQL in the place of each qualified name for which `replacement` gives some.
pub fn substitute(
    lexer: &Lexer,
    sql: &str,
    mut replacement: impl FnMut(&Qualified) -> Option<String>,
) -> String {
    let mut result = sql.to_owned();
    for name in qualified_names(lexer, sql).iter().rev() {
        if let Some(replacement) = replacement(name) {
            result.replace_range(name.span.clone(), &format!(" {replacement} "));
        }
    }
    result
}

/// Returns the name inside these quotes, or `None` if the text does not stand in them.
fn unquote(text: &str, quote: &str) -> Option<String> {
    let inner = text.strip_prefix(quote)?.strip_suffix(quote)?;
    let doubled_quote = quote.repeat(2);
    Some(inner.replace(&doubled_quote, quote))
}

fn is_name(token: &Token) -> bool {
    match token.kind {
        TokenKind::QuotedName => true,
        TokenKind::Word => !token
            .text
            .starts_with(|first: char| first.is_ascii_digit() || first == '$'),
        _ => false,
    }
}

/// Returns true if a name between these tokens is a value: no type, collation or function, and no
/// part of a longer name.
fn stands_for_a_value(before: &[Token], after: &[Token]) -> bool {
    let follows_a_cast = matches!(before, [.., first, second] if first.is(":") && second.is(":"));
    let follows_another_use = before
        .last()
        .is_some_and(|token| token.is(".") || token.is("as") || token.is("collate"));
    let leads_another_use = after
        .first()
        .is_some_and(|token| token.is(".") || token.is("(") || token.kind == TokenKind::Literal);

    !follows_a_cast && !follows_another_use && !leads_another_use
}
