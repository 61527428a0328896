//! Finds names such as `child.field` in an expression.

use std::ops::Range;

use super::expression::is_word;

/// One part of a name such as `stats."Last sale"`.
#[derive(Debug, PartialEq)]
pub struct Name<'a>(&'a str);

impl Name<'_> {
    /// Without its quotes, or else in lower case.
    pub fn folded(&self) -> String {
        let unquoted = |quote: &str| {
            let inner = self.0.strip_prefix(quote)?.strip_suffix(quote)?;
            Some(inner.replace(&quote.repeat(2), quote))
        };
        unquoted("\"")
            .or_else(|| unquoted("`"))
            .unwrap_or_else(|| self.0.to_ascii_lowercase())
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

/// Splits a checked expression into its tokens, each with its offset.
pub type Tokenizer = fn(&str) -> Vec<(usize, &str)>;

/// Leaves out a schema's functions, types and collations, and names of three parts.
pub fn qualified_names(tokens: Tokenizer, sql: &str) -> Vec<Qualified<'_>> {
    let is_literal = |token: &str| token.ends_with('\'') || token.starts_with('$');
    let is_name = |token: &str| {
        !is_literal(token)
            && token
                .starts_with(|c: char| c == '"' || c == '`' || (is_word(c) && !c.is_ascii_digit()))
    };
    let tokens = tokens(sql);
    let token = |at: Option<usize>| {
        at.and_then(|at| tokens.get(at))
            .map_or("", |(_, token)| token)
    };
    let mut found = Vec::new();
    for (at, window) in tokens.windows(3).enumerate() {
        let &[(start, qualifier), (_, "."), (last, member)] = window else {
            continue;
        };
        let (before, after) = (token(at.checked_sub(1)), token(Some(at + 3)));
        let follows_a_cast = before == ":" && token(at.checked_sub(2)) == ":";
        let is_no_value = follows_a_cast
            || [".", "as", "collate"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(before))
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
pub fn substitute(
    tokens: Tokenizer,
    sql: &str,
    replacement: impl Fn(&Qualified) -> Option<String>,
) -> String {
    let mut result = sql.to_owned();
    for name in qualified_names(tokens, sql).iter().rev() {
        if let Some(replacement) = replacement(name) {
            result.replace_range(name.span.clone(), &format!(" {replacement} "));
        }
    }
    result
}
