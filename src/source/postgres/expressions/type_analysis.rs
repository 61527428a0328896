//! Finds an expression's type with no write to the database, not even a temporary view.
//!
//! The type is enough to build documents once. This analysis does not show whether the expression's
//! value can change while its row does not, so it is not enough for following changes.

use tokio_postgres::error::SqlState;

use super::{
    analysis::{explain_refused_probe, statement_error_message},
    references,
    tokens::LEXER,
};
use crate::{
    document::{plan::Reference, types::Type},
    fault::Result,
    source::{
        catalog::Catalog,
        expression::Expression,
        postgres::{
            catalog::table::BASE_TYPE,
            connection::{pool::Database, transaction::OpenTransaction},
            types::BaseType,
        },
        schema::{Analysis, ClockUse, Table},
        sql::{objections, qualified::Name, tokens::TokenKind},
    },
};

/// Analyses an expression over `table`, and assumes the worst of whatever cannot be found out.
///
/// The outer error is a failure of the database. The inner error says why the expression cannot be
/// used, and completes a sentence about the expression.
pub async fn analyse(
    database: &Database,
    catalog: &Catalog,
    table: &Table,
    expression: &Expression,
    references: Vec<Reference>,
) -> Result<Result<Analysis, String>> {
    let read = database.read(&catalog.search_path, []).await?;
    let analysis = analyse_in(&read, table, expression, references).await?;
    read.end().await?;
    Ok(analysis)
}

async fn analyse_in(
    read: &OpenTransaction,
    table: &Table,
    expression: &Expression,
    references: Vec<Reference>,
) -> Result<Result<Analysis, String>> {
    let probe = references::probe(&references, &expression.sql, table);
    let statement = match read.prepare(&probe).await {
        Ok(statement) => statement,
        Err(error) => {
            let objection = explain_refused_probe(error, table, &references)?;
            return Ok(Err(objection));
        }
    };
    let ty = read_type(read, &statement.columns()[0]).await?;

    // This step comes last, since it may cause an error that ends the transaction.
    let is_aggregate = match find_scope(read, &probe).await? {
        Scope::OneRow => false,
        Scope::Aggregate => true,
        Scope::Window => return Ok(Err(objections::has_a_window())),
    };

    Ok(Ok(Analysis {
        ty,
        columns: named_columns(table, expression),
        references,
        is_aggregate,
        can_fail: true,
        is_immutable: false,
        terms: Vec::new(),
        objects: Vec::new(),
        clock: ClockUse::default(),
    }))
}

/// Looks up the type of a prepared statement's column in the catalog.
pub(super) async fn read_type(
    read: &OpenTransaction,
    column: &tokio_postgres::Column,
) -> Result<Type> {
    let query =
        format!("select ({BASE_TYPE}) from (select $1::oid as atttypid, $2::int4 as atttypmod) a");
    let oid = column.type_().oid();
    let modifier = column.type_modifier();

    let base_type: BaseType = read.json(&query, &[&oid, &modifier]).await?.remove(0);
    Ok(base_type.into())
}

/// The rows from which an expression makes one value.
enum Scope {
    OneRow,
    Aggregate,
    Window,
}

/// Finds the scope by trying to group by the expression. GROUP BY takes neither an aggregate nor a
/// window function, and its error tells which of the two it has met.
async fn find_scope(read: &OpenTransaction, probe: &str) -> Result<Scope> {
    let Err(error) = read.prepare(&format!("{probe} group by 1")).await else {
        return Ok(Scope::OneRow);
    };
    if error.is(&SqlState::GROUPING_ERROR) {
        return Ok(Scope::Aggregate);
    }
    if error.is(&SqlState::WINDOWING_ERROR) {
        return Ok(Scope::Window);
    }

    // A type such as json cannot be grouped. PostgreSQL finds that only after it has looked for
    // aggregates and window functions, so such a complaint means that there are none.
    statement_error_message(error)?;
    Ok(Scope::OneRow)
}

/// Returns the table's columns whose names occur in the expression. Every column that the
/// expression reads is among them.
fn named_columns(table: &Table, expression: &Expression) -> Vec<String> {
    let mut names = Vec::new();
    for token in LEXER.split_checked(&expression.sql) {
        if matches!(token.kind, TokenKind::Word | TokenKind::QuotedName) {
            names.push(Name(token.text).folded());
        }
    }

    table
        .columns
        .iter()
        .filter(|column| names.contains(&column.name))
        .map(|column| column.name.clone())
        .collect()
}
