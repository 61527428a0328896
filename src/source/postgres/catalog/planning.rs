//! PostgreSQL's `Inspection`: plans a spec against the catalog, and has the server try the result.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{inspect, table::Table};
use crate::{
    api::{Entry, Reason},
    document::plan::{Node, Plan, Reference, TableName},
    fault::{Fault, Result},
    source::{
        backend::{Inspection, QuerySubject},
        catalog::Catalog,
        dialect::Dialect,
        drafting,
        expression::Expression,
        planner::{self, Draft},
        postgres::{
            connection::pool::Database,
            dialect::PostgresDialect,
            expressions::{analysis, examination, type_analysis},
            sql::PostgresSyntax,
        },
        query_facts::QueryFacts,
        schema::{self, Analysis, AnalysisDepth},
        sql::{crossings, lookups, queries},
        statements::Period,
    },
};

#[async_trait]
impl Inspection for Database {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    async fn resolve(&self, written: &str) -> Result<Result<schema::Table>> {
        let resolved = inspect::resolve(self, written).await?;
        Ok(resolved.map(|table| table.outline()))
    }

    async fn neighbours(&self, table: &TableName) -> Result<Vec<schema::Table>> {
        let neighbours = inspect::neighbours(self, table).await?;
        Ok(neighbours.iter().map(Table::outline).collect())
    }

    async fn tables_beside(
        &self,
        table: &TableName,
        columns: &[String],
        names: &[String],
    ) -> Result<Vec<schema::Table>> {
        let tables = inspect::tables_beside(self, table, columns, names).await?;
        Ok(tables.iter().map(Table::outline).collect())
    }

    async fn examine(
        &self,
        catalog: &Catalog,
        subject: QuerySubject<'_>,
        admitted: &[String],
    ) -> Result<Result<QueryFacts>> {
        examination::examine(self, catalog, subject, admitted).await
    }

    async fn outline(&self, entry: &Entry) -> Result<Result<schema::Table>> {
        let empty_catalog = Catalog {
            search_path: inspect::search_path(self).await?,
            ..Catalog::default()
        };
        drafting::outline(self, entry, empty_catalog).await
    }

    async fn analyse(
        &self,
        catalog: &Catalog,
        table: &schema::Table,
        expression: &Expression,
        references: Vec<Reference>,
        admitted: &[String],
    ) -> Result<Result<Analysis, String>> {
        match catalog.analysis_depth {
            AnalysisDepth::Full => {
                analysis::analyse(self, catalog, table, expression, references, admitted).await
            }
            AnalysisDepth::TypeOnly => {
                type_analysis::analyse(self, catalog, table, expression, references).await
            }
        }
    }

    async fn draft(&self, entries: &[Entry], schema: Option<&str>) -> Result<Draft> {
        let search_path = inspect::search_path(self).await?;
        draft_on_path(self, entries, schema, search_path).await
    }

    async fn draft_without_writing(&self, entries: &[Entry]) -> Result<Draft> {
        let empty_catalog = Catalog {
            search_path: inspect::search_path(self).await?,
            analysis_depth: AnalysisDepth::TypeOnly,
            ..Catalog::default()
        };
        draft_from(self, entries, None, empty_catalog).await
    }

    async fn can_judge_expressions(&self) -> Result<bool> {
        // A full analysis makes a temporary view, which a standby does not allow.
        let query = "select to_json(
            has_database_privilege(current_database(), 'temporary') and not pg_is_in_recovery())";
        let rows: Vec<bool> = self.json(query, &[]).await?;
        Ok(rows == [true])
    }
}

/// Plans a spec as `Inspection::draft` does, but parses its expressions on the given search path.
pub async fn draft_on_path(
    database: &Database,
    entries: &[Entry],
    own_schema: Option<&str>,
    search_path: String,
) -> Result<Draft> {
    let empty_catalog = Catalog {
        search_path,
        ..Catalog::default()
    };
    draft_from(database, entries, own_schema, empty_catalog).await
}

/// Fills in a catalog that has only its settings, and plans the entries against that catalog.
async fn draft_from(
    database: &Database,
    entries: &[Entry],
    own_schema: Option<&str>,
    empty_catalog: Catalog,
) -> Result<Draft> {
    let catalog = drafting::catalog(database, entries, empty_catalog).await?;
    let mut draft = planner::plan(&PostgresDialect, entries, &catalog, own_schema);

    let mut tables = catalog.tables.values().flatten();
    if draft.problems.is_empty() && tables.all(|table| table.is_readable) {
        // The changed-at table may not exist yet, so the plan that is tried does not read it.
        let trial = planner::plan(&PostgresDialect, entries, &catalog, None);
        draft.problems = prepare_statements(database, &trial.plan).await?;
    }
    Ok(draft)
}

/// A statement of a plan, with the node that the statement is written for.
struct NodeStatement<'a> {
    node: &'a Node,
    sql: String,
}

/// Has PostgreSQL prepare a plan's statements, and returns a problem for each that it refuses.
/// This finds the joins and orders that the columns' types do not allow.
async fn prepare_statements(database: &Database, plan: &Plan) -> Result<Vec<Fault>> {
    let mut problems = Vec::new();
    let mut refused_nodes = BTreeSet::new();
    for statement in statements_to_prepare(plan) {
        // A refusal aborts its transaction, so each statement gets a transaction of its own.
        let transaction = database.read(&plan.search_path, []).await?;
        if let Err(error) = transaction.prepare(&statement.sql).await {
            let complaint = analysis::statement_error_message(error)?;
            if refused_nodes.insert(&statement.node.name) {
                problems.push(invalid_join(statement.node, &complaint));
            }
        }
        transaction.end().await?;
    }
    Ok(problems)
}

fn statements_to_prepare(plan: &Plan) -> Vec<NodeStatement<'_>> {
    let mut statements = Vec::new();
    for query in queries::all(&PostgresSyntax, plan) {
        statements.push(NodeStatement {
            node: &plan.nodes[query.node],
            sql: query.sql,
        });
    }

    let mut all_lookups = lookups::all(&PostgresSyntax, plan);
    all_lookups.extend(crossings::all(&PostgresSyntax, plan, Period::FOR_TRIALS));
    for lookup in all_lookups {
        let node = &plan.nodes[lookup.node];
        for sql in [lookup.evaluation, lookup.sql].into_iter().flatten() {
            statements.push(NodeStatement { node, sql });
        }
    }
    statements
}

fn invalid_join(node: &Node, complaint: &str) -> Fault {
    let mut message = format!(
        "Entry {}: {complaint}; its join and orderBy need columns of types that compare",
        node.name
    );
    if !node.references.is_empty() {
        message.push_str(", as do those of the entries that it reads");
    }
    Fault::new(Reason::InvalidJoin, message)
}
