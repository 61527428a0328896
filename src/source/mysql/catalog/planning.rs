//! MySQL's `Inspection`.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{cascades, tables};
use crate::{
    api::{Entry, Reason},
    document::plan::{Plan, Reference, TableName},
    fault::{Fault, Result},
    source::{
        backend::Inspection,
        dialect::Dialect,
        drafting,
        expression::Expression,
        mysql::{
            connection::pool::Pool,
            dialect::MySqlDialect,
            expressions::{analysis, rules},
            sql::{self, MySqlSyntax, literal},
        },
        planner::{self, Draft},
        schema::{Analysis, Catalog, Table},
        sql::{lookups, queries},
    },
};

#[async_trait]
impl Inspection for Pool {
    fn dialect(&self) -> &'static dyn Dialect {
        &MySqlDialect
    }

    async fn resolve(&self, written: &str) -> Result<Result<Table>> {
        let name = |schema: &str, name: &str| TableName {
            schema: schema.into(),
            name: name.into(),
        };
        let mut readings = BTreeSet::from([name(&self.uri.database, written)]);
        readings.extend(
            written
                .match_indices('.')
                .map(|(at, _)| name(&written[..at], &written[at + 1..])),
        );
        let mut found = tables::describe(self, &readings).await?;
        let (reason, problem) = match (found.pop(), found.pop()) {
            (Some(table), None) if table.engine.is_empty() => (
                Reason::UnsupportedTable,
                format!(
                    "{} is a view, which gives no change events; name the tables behind it",
                    table.outline.name
                ),
            ),
            (Some(table), None) if !table.outline.is_readable => (
                Reason::PermissionDenied,
                format!(
                    "the user cannot read {}; `indexpipe sql` prints the grants",
                    table.outline.name
                ),
            ),
            (Some(table), None) => return Ok(Ok(table.outline)),
            (Some(_), Some(_)) => (
                Reason::UnknownTable,
                format!("{written} can be read as two tables; put its database first"),
            ),
            (None, _) => (Reason::UnknownTable, self.absence(written).await?),
        };
        Ok(Err(Fault::new(reason, problem)))
    }

    async fn neighbours(&self, table: &TableName) -> Result<Vec<Table>> {
        let (schema, name) = (literal(&table.schema), literal(&table.name));
        let query = format!(
            "select constraint_schema, table_name from information_schema.referential_constraints
             where unique_constraint_schema = {schema} and referenced_table_name = {name}
             union select unique_constraint_schema, referenced_table_name from information_schema.referential_constraints
             where constraint_schema = {schema} and table_name = {name}"
        );
        let mut names: BTreeSet<_> = self
            .ask(&query)
            .await?
            .texts()
            .map(|[schema, name]| TableName { schema, name })
            .collect();
        if !names.is_empty() {
            names.insert(table.clone());
        }
        Ok(tables::describe(self, &names)
            .await?
            .into_iter()
            .map(|table| table.outline)
            .collect())
    }

    async fn analyse(
        &self,
        _: &Catalog,
        table: &Table,
        expression: &Expression,
        references: Vec<Reference>,
    ) -> Result<Result<Analysis, String>> {
        analysis::analyse(self, table, expression, references).await
    }

    /// Values have had only one form here.
    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft> {
        let empty = Catalog {
            search_path: self.uri.database.clone(),
            ..Catalog::default()
        };
        let catalog = drafting::catalog(self, entries, empty).await?;
        let mut draft = planner::plan(&MySqlDialect, entries, &catalog, schema);
        if draft.problems.is_empty() {
            draft.problems = self
                .unrunnable(&planner::plan(&MySqlDialect, entries, &catalog, None).plan)
                .await?;
        }
        let names = draft
            .plan
            .tables
            .iter()
            .map(|used| used.name.clone())
            .collect();
        let tables = tables::with_cascade_sources(self, names).await?;
        note_details(&mut draft.plan, &tables);
        if draft.problems.is_empty() {
            draft.problems = cascades::add(&mut draft.plan, &tables);
        }
        Ok(draft)
    }
}

impl Pool {
    async fn absence(&self, written: &str) -> Result<String> {
        let plain = written
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .replace('`', "")
            .to_lowercase();
        let tables = self
            .ask("select table_name from information_schema.tables where table_schema = database()")
            .await?;
        let fix = match tables.texts().find(|[name]| name.to_lowercase() == plain) {
            Some([name]) => format!("did you mean {name}?"),
            None => "spell it as stored, as table or database.table, or run what `indexpipe sql` prints for a user who sees it".into(),
        };
        Ok(format!(
            "there is no table {written} that the user can see; {fix}"
        ))
    }

    /// Runs each statement for no keys, which finds joins and orders that the types do not allow.
    async fn unrunnable(&self, plan: &Plan) -> Result<Vec<Fault>> {
        let mut statements: Vec<_> = queries::all(&MySqlSyntax, plan)
            .into_iter()
            .map(|query| (query.node, query.sql))
            .collect();
        for lookup in lookups::all(&MySqlSyntax, plan) {
            statements.extend(
                lookup
                    .evaluation
                    .into_iter()
                    .chain(lookup.sql)
                    .map(|statement| (lookup.node, statement)),
            );
        }
        let (mut connection, mut problems, mut refused) =
            (self.get().await?, Vec::new(), BTreeSet::new());
        connection.run(&sql::pass_rows([].into_iter())).await?;
        for (node, statement) in statements {
            let Err(error) = connection.run(&format!("({statement}) limit 0")).await else {
                continue;
            };
            let problem = format!(
                "Entry {}: {}; its join and orderBy need values that compare, so give texts one collation, as with COLLATE",
                plan.nodes[node].name,
                error.complaint()?
            );
            if refused.insert(node) {
                problems.push(Fault::new(Reason::InvalidJoin, problem));
            }
        }
        Ok(problems)
    }
}

/// A generated column changes with those that it is made from, which are therefore in use too.
fn note_details(plan: &mut Plan, tables: &[tables::Table]) {
    for used in &mut plan.tables {
        let Some(table) = tables::find(tables, &used.name) else {
            continue;
        };
        // One is made only from earlier ones, if those are generated too.
        for column in table.outline.columns.iter().rev() {
            if !used.columns.contains_key(&column.name) {
                continue;
            }
            let names = rules::names(&table.details[&column.name].generation.replace("\\'", "'"));
            let bases = table
                .outline
                .columns
                .iter()
                .filter(|base| names.contains(&base.name.to_lowercase()));
            used.columns
                .extend(bases.map(|base| (base.name.clone(), base.into())));
        }
        let hides_zero_dates = |name: &&String| {
            table
                .details
                .get(*name)
                .is_some_and(|details| details.hides_zero_dates)
        };
        used.ambiguous = used
            .columns
            .keys()
            .filter(hides_zero_dates)
            .cloned()
            .collect();
    }
}
