//! What `inference` needs to know of MySQL's SQL.

use sqlparser::dialect::MySqlDialect;

use super::tokens::LEXER;
use crate::{
    document::{plan::ClockReading, types::Kind},
    source::{
        mysql::{sql, types},
        schema::TableColumn,
        sql::grammar::{ClockFunction, Comparison, Grammar},
    },
};

/// Our sessions are in UTC, so the functions with `utc` in their names give what the others do.
pub static GRAMMAR: Grammar = Grammar {
    lexer: &LEXER,
    parser: &MySqlDialect {},
    reword,
    identifier: sql::identifier,
    ignores_case: true,
    clock_functions: &[
        ClockFunction::call("now", ClockReading::Timestamp(0)),
        ClockFunction::keyword("current_timestamp", ClockReading::Timestamp(0)),
        ClockFunction::keyword("localtime", ClockReading::Timestamp(0)),
        ClockFunction::keyword("localtimestamp", ClockReading::Timestamp(0)),
        ClockFunction::keyword("utc_timestamp", ClockReading::Timestamp(0)),
        ClockFunction::call("curdate", ClockReading::Date),
        ClockFunction::keyword("current_date", ClockReading::Date),
        ClockFunction::keyword("utc_date", ClockReading::Date),
        ClockFunction::call("unix_timestamp", ClockReading::UnixSeconds),
    ],
    strict_functions: "abs concat date date_add date_sub from_unixtime json_extract json_unquote \
        lcase left lower ltrim md5 replace right rtrim substr substring_index ucase upper",
    comparison,
};

/// Takes out the `charset utf8mb4` that MySQL prints in each cast to a text, which is the default
/// of our sessions. Gives parentheses to the keywords that the parser would take for columns.
fn reword(sql: &str) -> String {
    let tokens = LEXER.split_checked(sql);
    let mut reworded = sql.to_owned();
    for (position, token) in tokens.iter().enumerate().rev() {
        let is_followed_by = |offset: usize, text: &str| {
            tokens
                .get(position + offset)
                .is_some_and(|next| next.is(text))
        };
        if token.is("charset") && is_followed_by(1, "utf8mb4") && is_followed_by(2, ")") {
            reworded.replace_range(token.start..tokens[position + 1].end(), "");
        } else if token.is("charset") && is_followed_by(2, ")") {
            reworded.replace_range(token.start..token.end(), "character set");
        } else if (token.is("utc_timestamp") || token.is("utc_date")) && !is_followed_by(1, "(") {
            reworded.insert_str(token.end(), "()");
        }
    }
    reworded
}

fn comparison(column: &TableColumn) -> Comparison {
    let ty = &column.ty;
    let class = match ty.kind {
        Kind::Integer | Kind::Unsigned | Kind::Boolean => "integer".into(),
        _ => ty.sql.clone(),
    };
    Comparison {
        class: Some(class),
        is_loose: !types::has_one_spelling(ty) || matches!(ty.kind, Kind::Json | Kind::Other),
        is_text: false,
    }
}
