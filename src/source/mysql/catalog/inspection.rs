//! Implements `Inspection` for MySQL: looking tables up, and planning a spec against them.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{
    generated_columns, resolution,
    table::{MySqlTable, find_table},
    tables, trial,
};
use crate::{
    api::Entry,
    document::plan::{Plan, Reference, TableName, TableUse},
    fault::Result,
    source::{
        backend::{Inspection, QuerySubject},
        catalog::Catalog,
        dialect::Dialect,
        drafting,
        expression::Expression,
        mysql::{
            cascades,
            connection::pool::Pool,
            dialect::MySqlDialect,
            expressions::{analysis, examination},
            sql::{list, literal},
        },
        planner::{self, Draft},
        query_facts::QueryFacts,
        schema::{Analysis, Table},
    },
};

#[async_trait]
impl Inspection for Pool {
    fn dialect(&self) -> &'static dyn Dialect {
        &MySqlDialect
    }

    async fn resolve(&self, written: &str) -> Result<Result<Table>> {
        resolution::resolve(self, written).await
    }

    async fn neighbours(&self, table: &TableName) -> Result<Vec<Table>> {
        let schema = literal(&table.schema);
        let name = literal(&table.name);
        let query = format!(
            "select constraint_schema, table_name
             from information_schema.referential_constraints
             where unique_constraint_schema = {schema} and referenced_table_name = {name}
             union
             select unique_constraint_schema, referenced_table_name
             from information_schema.referential_constraints
             where constraint_schema = {schema} and table_name = {name}"
        );

        let mut names = BTreeSet::new();
        for [schema, name] in self.query(&query).await?.texts() {
            names.insert(TableName { schema, name });
        }
        if !names.is_empty() {
            names.insert(table.clone());
        }

        let described = tables::describe(self, &names).await?;
        Ok(described.into_iter().map(|table| table.outline).collect())
    }

    async fn tables_beside(
        &self,
        table: &TableName,
        columns: &[String],
        names: &[String],
    ) -> Result<Vec<Table>> {
        let literals =
            |texts: &[String]| list(texts.iter().map(|text| literal(text)).chain(["''".into()]));
        let query = format!(
            "select distinct table_name from information_schema.columns
             where table_schema = {} and table_name <> {}
               and (lower(column_name) in ({}) or lower(table_name) in ({}))",
            literal(&table.schema),
            literal(&table.name),
            literals(columns),
            literals(names)
        );

        let mut found = BTreeSet::new();
        for [name] in self.query(&query).await?.texts() {
            let schema = table.schema.clone();
            found.insert(TableName { schema, name });
        }
        let described = tables::describe(self, &found).await?.into_iter();
        Ok(described
            .map(|table| table.outline)
            .filter(|table| !table.is_derived())
            .collect())
    }

    async fn examine(
        &self,
        _catalog: &Catalog,
        subject: QuerySubject<'_>,
        admitted: &[String],
    ) -> Result<Result<QueryFacts>> {
        examination::examine(self, subject, admitted).await
    }

    async fn outline(&self, entry: &Entry) -> Result<Result<Table>> {
        drafting::outline(self, entry, Catalog::default()).await
    }

    async fn analyse(
        &self,
        _catalog: &Catalog,
        table: &Table,
        expression: &Expression,
        references: Vec<Reference>,
        admitted: &[String],
    ) -> Result<Result<Analysis, String>> {
        analysis::analyse(self, table, expression, references, admitted).await
    }

    /// Plans a spec. Values have only ever had one form on MySQL, so there is none to choose.
    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft> {
        let empty = Catalog {
            search_path: self.uri.database.clone(),
            ..Catalog::default()
        };
        let catalog = drafting::catalog(self, entries, empty).await?;
        let mut draft = planner::plan(&MySqlDialect, entries, &catalog, schema);

        if draft.problems.is_empty() {
            // The pipeline's own schema may not exist yet, so the trial does without it.
            let without_schema = planner::plan(&MySqlDialect, entries, &catalog, None);
            draft.problems = trial::refused_statements(self, &without_schema.plan).await?;
        }

        let names = tables::names_of(&draft.plan.tables);
        let tables = tables::describe_with_cascade_sources(self, names).await?;
        note_details(&mut draft.plan, &tables);
        if draft.problems.is_empty() {
            draft.problems = cascades::planning::add_to_plan(&mut draft.plan, &tables);
        }
        Ok(draft)
    }
}

/// Adds to a plan what follows from the details of its columns, which the planner does not see.
fn note_details(plan: &mut Plan, tables: &[MySqlTable]) {
    for used in &mut plan.tables {
        if let Some(table) = find_table(tables, &used.name) {
            generated_columns::add_base_columns(used, table);
            used.ambiguous = ambiguous_columns(used, table);
        }
    }
}

/// Returns the columns in use in which an event spells a zero date like another date.
fn ambiguous_columns(used: &TableUse, table: &MySqlTable) -> BTreeSet<String> {
    let mut ambiguous = BTreeSet::new();
    for (name, details) in &table.details {
        if details.hides_zero_dates && used.columns.contains_key(name) {
            ambiguous.insert(name.clone());
        }
    }
    ambiguous
}
