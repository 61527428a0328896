//! Finds an expression's type with no write to the database, not even a temporary view.
//!
//! This is enough to build documents once. It does not show whether the expression's value can change
//! while its row does not, so it is not enough for following changes.

use tokio_postgres::error::SqlState;

use super::{analysis::complaint, references, tokens::LEXER};
use crate::{
    document::plan::Reference,
    fault::Result,
    source::{
        expression::Expression,
        postgres::{
            catalog::table::BASE_TYPE,
            connection::pool::{Database, Read},
            types::BaseType,
        },
        schema::{Analysis, Catalog, Table},
        sql::{objections, qualified::Name, tokens::TokenKind},
    },
};

/// The outer error is the database's. The inner one completes a sentence about the expression.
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
    read: &Read,
    table: &Table,
    expression: &Expression,
    references: Vec<Reference>,
) -> Result<Result<Analysis, String>> {
    let probe = references::probe(&references, &expression.sql, table);
    let statement = match read.prepare(&probe).await {
        Ok(statement) => statement,
        Err(error) => {
            let fix = if error.is(&SqlState::GROUPING_ERROR) {
                objections::AGGREGATE_EVERY_COLUMN.into()
            } else {
                objections::use_known_names(&table.name)
            };
            let message = references::explain(&references, complaint(error)?);
            return Ok(Err(format!("is refused by PostgreSQL: {message}; {fix}")));
        }
    };

    let value = &statement.columns()[0];
    let query =
        format!("select ({BASE_TYPE}) from (select $1::oid as atttypid, $2::int4 as atttypmod) a");
    let parameters = [&value.type_().oid() as _, &value.type_modifier() as _];
    let base_type: BaseType = read.json(&query, &parameters).await?.remove(0);

    // GROUP BY takes no aggregate and no window function, and the error tells which of them it has met.
    // This comes last, since an error ends the transaction.
    let is_aggregate = match read.prepare(&format!("{probe} group by 1")).await {
        Ok(_) => false,
        Err(error) if error.is(&SqlState::GROUPING_ERROR) => true,
        Err(error) if error.is(&SqlState::WINDOWING_ERROR) => {
            return Ok(Err(objections::has_a_window()));
        }
        // A type such as json cannot be grouped, which is found only after those two.
        Err(error) => {
            complaint(error)?;
            false
        }
    };

    Ok(Ok(Analysis {
        ty: base_type.into(),
        columns: named_columns(table, expression),
        references,
        is_aggregate,
        can_fail: true,
        is_immutable: false,
        terms: Vec::new(),
        objects: Vec::new(),
    }))
}

/// Returns the table's columns whose names are in the expression. That includes all that it reads.
fn named_columns(table: &Table, expression: &Expression) -> Vec<String> {
    let mut names = Vec::new();
    for token in LEXER.split_checked(&expression.sql) {
        if matches!(token.kind, TokenKind::Word | TokenKind::QuotedName) {
            names.push(Name(token.text).folded());
        }
    }
    let columns = table.columns.iter().map(|column| &column.name);
    columns
        .filter(|name| names.contains(name))
        .cloned()
        .collect()
}
