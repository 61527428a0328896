//! What `inference` needs to know of PostgreSQL's SQL.

use sqlparser::dialect::PostgreSqlDialect;

use super::tokens::LEXER;
use crate::{
    document::{plan::ClockReading, types::Kind},
    source::{
        postgres::sql,
        schema::TableColumn,
        sql::grammar::{ClockFunction, Comparison, Grammar},
    },
};

pub static GRAMMAR: Grammar = Grammar {
    lexer: &LEXER,
    parser: &PostgreSqlDialect {},
    reword,
    identifier: sql::identifier,
    ignores_case: false,
    clock_functions: &[
        ClockFunction::call("now", ClockReading::Timestamp(6)),
        ClockFunction::call("transaction_timestamp", ClockReading::Timestamp(6)),
        ClockFunction::keyword("current_timestamp", ClockReading::Timestamp(6)),
        ClockFunction::keyword("localtimestamp", ClockReading::LocalTimestamp(6)),
        ClockFunction::keyword("current_date", ClockReading::Date),
    ],
    strict_functions: "abs btrim date date_trunc left lower ltrim md5 replace right rtrim \
        split_part substr to_timestamp upper",
    comparison,
};

/// Gives each empty select list a value, as in `exists (select from ...)`.
fn reword(sql: &str) -> String {
    let tokens = LEXER.split_checked(sql);
    let mut reworded = sql.to_owned();
    for pair in tokens.windows(2).rev() {
        if pair[0].is("select") && (pair[1].is("from") || pair[1].is("where")) {
            reworded.insert_str(pair[0].end(), " 1");
        }
    }
    reworded
}

fn comparison(column: &TableColumn) -> Comparison {
    let ty = &column.ty;
    let is_text = ty.kind == Kind::Text && !ty.array;
    let class = match (&column.collation, ty.kind) {
        (Some(collation), _) if !column.deterministic_collation => {
            format!("{} {collation}", ty.cast())
        }
        _ if is_text => "text".into(),
        (_, Kind::Integer) if !ty.array => "integer".into(),
        _ => ty.cast(),
    };

    let has_one_spelling = matches!(
        ty.kind,
        Kind::Integer
            | Kind::Boolean
            | Kind::Text
            | Kind::Uuid
            | Kind::Enum
            | Kind::Date
            | Kind::Bytes
    );
    Comparison {
        class: Some(class),
        is_loose: !has_one_spelling || !column.deterministic_collation,
        is_text,
    }
}
