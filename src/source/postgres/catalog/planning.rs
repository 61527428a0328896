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
        postgres::{
            connection::pool::Database,
            dialect::PostgresDialect,
            expressions::{analysis, type_analysis},
        },
        schema::{Analysis, AnalysisDepth, Catalog, Table},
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
        match catalog.analysis_depth {
            AnalysisDepth::Full => {
                analysis::analyse(self, catalog, table, expression, references).await
            }
            AnalysisDepth::TypeOnly => {
                type_analysis::analyse(self, catalog, table, expression, references).await
            }
        }
    }

    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft> {
        draft_on_path(self, entries, schema, inspect::search_path(self).await?).await
    }

    async fn draft_without_writing(&self, entries: &[Entry]) -> Result<Draft> {
        let empty = Catalog {
            search_path: inspect::search_path(self).await?,
            analysis_depth: AnalysisDepth::TypeOnly,
            ..Catalog::default()
        };
        draft_from(self, entries, None, empty).await
    }

    async fn can_judge_expressions(&self) -> Result<bool> {
        let query = "select to_json(has_database_privilege(current_database(), 'temporary') \
                     and not pg_is_in_recovery())";
        Ok(self.json::<bool>(query, &[]).await? == [true])
    }
}

/// Expressions are parsed on this search path.
pub async fn draft_on_path(
    database: &Database,
    entries: &[Entry],
    own_schema: Option<&str>,
    search_path: String,
) -> Result<Draft> {
    let empty = Catalog {
        search_path,
        ..Catalog::default()
    };
    draft_from(database, entries, own_schema, empty).await
}

/// Fills in a catalog that has only its settings, and plans the entries against it.
async fn draft_from(
    database: &Database,
    entries: &[Entry],
    own_schema: Option<&str>,
    empty: Catalog,
) -> Result<Draft> {
    let catalog = drafting::catalog(database, entries, empty).await?;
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
