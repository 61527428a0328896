//! Parses SQL with the `sqlparser` crate, within the limits that a query has.

use sqlparser::{
    ast::{
        Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Query,
    },
    parser::{Parser, ParserError, ParserOptions},
    tokenizer::Token,
};

use crate::source::sql::{grammar::Grammar, qualified::Name, tokens::TokenKind};

/// The most operators in one query or view. A chain of operators makes a tree as deep as it is
/// long, and this bounds the stack that the tree needs.
pub const MAX_OPERATORS: usize = 5000;

/// How deep the parser goes. A server prints a view with parentheses around every operation.
const PARSER_DEPTH: usize = 1000;

/// Parses a query. Returns `None` if the parser does not understand it.
pub fn query(grammar: &Grammar, sql: &str) -> Option<Box<Query>> {
    parse(grammar, sql.trim().trim_end_matches(';'), |parser| {
        parser.parse_query()
    })
}

/// Parses an expression. Returns `None` if the parser does not understand it.
pub fn expression(grammar: &Grammar, sql: &str) -> Option<Expr> {
    parse(grammar, sql, |parser| parser.parse_expr())
}

pub fn has_too_many_operators(grammar: &Grammar, sql: &str) -> bool {
    const PUNCTUATION: [&str; 4] = ["(", ")", ",", "."];
    const WORDS: [&str; 10] = [
        "and",
        "or",
        "xor",
        "is",
        "in",
        "like",
        "collate",
        "union",
        "intersect",
        "except",
    ];

    let tokens = grammar.lexer.split_checked(sql);
    let operators = tokens.iter().filter(|token| match token.kind {
        TokenKind::Sign => !PUNCTUATION.contains(&token.text),
        TokenKind::Word => WORDS.iter().any(|word| token.is(word)),
        _ => false,
    });
    operators.count() > MAX_OPERATORS
}

/// Counts the calls of the functions that may be the clock's side of a comparison. The count goes
/// by tokens, so that it also holds for a text that the parser misreads.
pub fn count_clock_readings(grammar: &Grammar, sql: &str) -> usize {
    let tokens = grammar.lexer.split_checked(sql);
    let mut count = 0;
    for (position, token) in tokens.iter().enumerate() {
        let name = Name(token.text).folded();
        let mut functions = grammar.clock_functions.iter();
        let Some(function) = functions.find(|function| function.name == name) else {
            continue;
        };

        let is_followed_by = |offset: usize, text: &str| {
            tokens
                .get(position + offset)
                .is_some_and(|next| next.is(text))
        };
        let is_name =
            position > 0 && (tokens[position - 1].is(".") || tokens[position - 1].is("as"));
        let is_keyword = function.is_keyword && token.kind == TokenKind::Word && !is_name;
        // With an argument, this function only converts a date.
        let converts_a_date = name == "unix_timestamp" && !is_followed_by(2, ")");
        if is_keyword || (is_followed_by(1, "(") && !converts_a_date) {
            count += 1;
        }
    }
    count
}

/// Returns the name that an identifier stands for.
pub fn name(grammar: &Grammar, identifier: &Ident) -> String {
    match identifier.quote_style {
        Some(quote) => {
            let doubled = format!("{quote}{quote}");
            identifier.value.replace(&doubled, &quote.to_string())
        }
        None if grammar.ignores_case => identifier.value.clone(),
        None => identifier.value.to_ascii_lowercase(),
    }
}

/// Returns the parts of a name such as `schema.table`.
pub fn name_parts(grammar: &Grammar, object: &ObjectName) -> Vec<String> {
    let identifiers = object.0.iter().filter_map(|part| part.as_ident());
    identifiers.map(|part| name(grammar, part)).collect()
}

/// Returns a function's name without its schema, in lower case.
pub fn function_name(grammar: &Grammar, object: &ObjectName) -> String {
    let last_part = name_parts(grammar, object).pop();
    last_part.unwrap_or_default().to_lowercase()
}

/// Returns those of the `candidates` that have this name. The very spelling comes first, and any
/// other letter case counts only if the dialect ignores case and nothing has that spelling.
pub fn named<'c, T>(
    grammar: &Grammar,
    candidates: impl Iterator<Item = &'c T> + Clone,
    name_of: impl Fn(&T) -> &str,
    wanted: &str,
) -> Vec<&'c T> {
    let exact: Vec<&T> = candidates
        .clone()
        .filter(|candidate| name_of(candidate) == wanted)
        .collect();
    if !exact.is_empty() || !grammar.ignores_case {
        return exact;
    }
    let wanted = wanted.to_lowercase();
    candidates
        .filter(|candidate| name_of(candidate).to_lowercase() == wanted)
        .collect()
}

/// Returns the arguments of a call, unless one of them has a name or is a star.
pub fn plain_arguments(arguments: &[FunctionArg]) -> Option<Vec<&Expr>> {
    let plain = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) => Some(expression),
        _ => None,
    });
    plain.collect()
}

/// Returns the arguments of a call that has nothing but plain arguments: no window, no filter and
/// no order. A keyword such as CURRENT_DATE is a call with no arguments.
pub fn arguments_of(function: &Function) -> Option<Vec<&Expr>> {
    if function.over.is_some() || function.filter.is_some() || !function.within_group.is_empty() {
        return None;
    }
    match &function.args {
        FunctionArguments::None => Some(Vec::new()),
        FunctionArguments::List(list) if list.clauses.is_empty() => plain_arguments(&list.args),
        _ => None,
    }
}

/// Returns the expression inside any parentheses.
pub fn without_parentheses(mut expression: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expression {
        expression = inner;
    }
    expression
}

fn parse<T>(
    grammar: &Grammar,
    sql: &str,
    parse_whole: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Option<T> {
    if has_too_many_operators(grammar, sql) {
        return None;
    }
    let mut parser = Parser::new(grammar.parser)
        .with_recursion_limit(PARSER_DEPTH)
        .with_options(ParserOptions::new().with_unescape(false))
        .try_with_sql(&(grammar.reword)(sql))
        .ok()?;

    let parsed = parse_whole(&mut parser).ok()?;
    let is_at_the_end = parser.peek_token().token == Token::EOF;
    is_at_the_end.then_some(parsed)
}
