//! PostgreSQL's `Inspection`.

use async_trait::async_trait;

use super::{inspect, table};
use crate::{
    api::Entry,
    document::plan::{Reference, TableName},
    fault::Result,
    source::{
        backend::Inspection,
        dialect::Dialect,
        drafting,
        expression::Expression,
        planner::{self, Draft},
        postgres::{connection::pool::Database, dialect::PostgresDialect, expressions::analysis},
        schema::{Analysis, Catalog, Table},
    },
};

#[async_trait]
impl Inspection for Database {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    async fn resolve(&self, written: &str) -> Result<Result<Table>> {
        Ok(inspect::resolve(self, written)
            .await?
            .map(|table| table.outline()))
    }

    async fn neighbours(&self, table: &TableName) -> Result<Vec<Table>> {
        Ok(inspect::neighbours(self, table)
            .await?
            .iter()
            .map(table::Table::outline)
            .collect())
    }

    async fn analyse(
        &self,
        catalog: &Catalog,
        table: &Table,
        expression: &Expression,
        references: Vec<Reference>,
    ) -> Result<Result<Analysis, String>> {
        analysis::analyse(self, catalog, table, expression, references).await
    }

    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft> {
        draft_on_path(self, entries, schema, inspect::search_path(self).await?).await
    }
}

/// Expressions are parsed on this search path.
pub async fn draft_on_path(
    database: &Database,
    entries: &[Entry],
    own_schema: Option<&str>,
    search_path: String,
) -> Result<Draft> {
    let catalog = drafting::catalog(
        database,
        entries,
        Catalog {
            search_path,
            ..Catalog::default()
        },
    )
    .await?;
    let mut draft = planner::plan(&PostgresDialect, entries, &catalog, own_schema);
    if draft.problems.is_empty()
        && catalog
            .tables
            .values()
            .flatten()
            .all(|table| table.is_readable)
    {
        let without_clocks = planner::plan(&PostgresDialect, entries, &catalog, None).plan;
        draft.problems = inspect::unpreparable(database, &without_clocks).await?;
    }
    Ok(draft)
}
