//! Has PostgreSQL parse a view or a query, and tell what it gives, what it reads and what it calls.
//!
//! As with an expression, a query is put in a temporary view that is never read. A command that
//! must not write to the database has the query prepared instead, and then judges nothing.

use std::collections::BTreeSet;

use tokio_postgres::error::SqlState;

use super::{
    analysis::statement_error_message,
    functions::CalledFunction,
    judgement::Parsed,
    parse_tree::ParseTree,
    parsing,
    read_relations::{Relation, Relations, StoredView},
    tokens::LEXER,
    type_analysis::read_type,
};
use crate::{
    api::Reason,
    document::plan::TableName,
    fault::{Fault, Result},
    source::{
        backend::QuerySubject,
        catalog::Catalog,
        postgres::{
            catalog::table::REGCONFIG,
            connection::{error::CallError, pool::Database, transaction::OpenTransaction},
            sql::identifier,
        },
        query_facts::{QueryFacts, QueryText},
        schema::{AnalysisDepth, Table, TableColumn},
        sql::{objections, qualified::Name},
    },
};

const PROBE_OID: &str = "select to_json('pg_temp.indexpipe_probe'::regclass::oid::int8)";

/// Gives the OIDs of the tables and views with a name in `$1` that our role may read.
const NAMED_RELATIONS: &str = "select to_json(oid::int8) from pg_class
    where relname = any($1::text[]::name[]) and relkind in ('r', 'p', 'v', 'm', 'f')
      and relpersistence <> 't' and has_table_privilege(oid, 'select')
      and has_schema_privilege(relnamespace, 'usage')";

/// See `Inspection::examine`.
pub async fn examine(
    database: &Database,
    catalog: &Catalog,
    subject: QuerySubject<'_>,
    admitted: &[String],
) -> Result<Result<QueryFacts>> {
    let search_path = &catalog.search_path;
    let transaction = match catalog.analysis_depth {
        AnalysisDepth::Full => {
            let begin = format!("begin read write; set local search_path = {search_path}");
            OpenTransaction::open(database.client().await?, &begin).await?
        }
        AnalysisDepth::TypeOnly => database.read(search_path, []).await?,
    };

    let examiner = Examiner {
        transaction: &transaction,
        subject,
        admitted,
    };
    let facts = match catalog.analysis_depth {
        AnalysisDepth::Full => examiner.examine_fully().await?,
        AnalysisDepth::TypeOnly => examiner.examine_without_writing().await?,
    };
    transaction.end().await?;
    Ok(facts)
}

struct Examiner<'a> {
    transaction: &'a OpenTransaction,
    subject: QuerySubject<'a>,
    admitted: &'a [String],
}

impl Examiner<'_> {
    async fn examine_fully(&self) -> Result<Result<QueryFacts>> {
        let create_view = format!("create temporary view indexpipe_probe as {}", self.sql());
        if let Err(error) = self.transaction.query(&create_view, &[]).await {
            return Ok(Err(self.refusal(error)?));
        }
        let probe_oid: u32 = self.transaction.json(PROBE_OID, &[]).await?.remove(0);
        let relations = Relations::read(self.transaction, vec![probe_oid]).await?;
        let probe = &relations.0[&probe_oid];

        let mut facts = QueryFacts::of_nothing(&self.outline(probe.table.outline().columns));
        facts.text = relations.text_of(probe).expect("the probe is a view");
        for relation in relations.0.values() {
            let name = if relation.table.oid == probe_oid {
                &facts.outline.name
            } else {
                facts.relations.push(relations.facts_of(relation));
                &relation.table.name
            };
            let name = name.clone();
            if let Err(problem) = self.judge(relation, &name, &mut facts).await? {
                return Ok(Err(problem));
            }
        }
        Ok(Ok(facts))
    }

    /// Takes every table that the text may name for one that it reads. Such facts serve only to
    /// find the tables that ids come from.
    async fn examine_without_writing(&self) -> Result<Result<QueryFacts>> {
        let sql = self.sql();
        let statement = match self
            .transaction
            .prepare(&format!("select * from {sql} as query"))
            .await
        {
            Ok(statement) => statement,
            Err(error) => return Ok(Err(self.refusal(error)?)),
        };
        let mut columns = Vec::new();
        for (column, number) in statement.columns().iter().zip(1..) {
            let ty = read_type(self.transaction, column).await?;
            columns.push(TableColumn::of_result(column.name(), number, ty));
        }

        let tokens = LEXER.split_checked(&sql);
        let names: Vec<String> = tokens
            .iter()
            .map(|token| Name(token.text).folded())
            .collect();
        let oids: Vec<u32> = self.transaction.json(NAMED_RELATIONS, &[&names]).await?;
        let relations = Relations::read(self.transaction, oids.clone()).await?;

        let mut facts = QueryFacts::of_nothing(&self.outline(columns));
        facts.text = QueryText {
            sql,
            ..QueryText::default()
        };
        for relation in relations.0.values() {
            let read = relations.facts_of(relation);
            if oids.contains(&relation.table.oid) {
                facts.text.reads.insert(read.table.name.clone(), 0);
            }
            facts.relations.push(read);
        }
        Ok(Ok(facts))
    }

    /// Judges one relation that is read, and adds what its text calls to the facts.
    async fn judge(
        &self,
        relation: &Relation,
        name: &TableName,
        facts: &mut QueryFacts,
    ) -> Result<Result<()>> {
        let refuse = |problem: String| {
            Ok(Err(Fault::new(
                Reason::InvalidQuery,
                format!("{name} {problem}"),
            )))
        };
        if relation.described.is_system {
            let what = format!("the system catalog {name}");
            let message = format!(
                "{} {}",
                facts.outline.name,
                objections::reads_the_session(&what)
            );
            return Ok(Err(Fault::new(Reason::InvalidQuery, message)));
        }
        let Some(view) = &relation.described.view else {
            return Ok(Ok(()));
        };
        if let Some(problem) = hidden_rows(relation, view) {
            return Ok(Err(problem));
        }
        let Some(tree) = ParseTree::of_query(&view.tree) else {
            return refuse("has a form that indexpipe cannot judge; write it another way".into());
        };

        // PostgreSQL has printed a view's literals as constants, and ours may still read the clock.
        let printed = parsing::parse(view.printed.trim_end_matches(';')).unwrap_or_default();
        let text = match self.subject {
            QuerySubject::Query(query) if *name == TableName::of_query() => query,
            _ => &printed,
        };
        let functions =
            CalledFunction::read(self.transaction, &tree.function_oids(), &view.objects).await?;
        let parsed = Parsed {
            tree: &tree,
            text,
            printed_view: &view.printed,
            functions: &functions,
            admitted: self.admitted,
        };
        if let Some(objection) = parsed.objection_to_query() {
            return refuse(objection);
        }

        facts.has_other_clock_use |= parsed.has_other_clock_use();
        facts
            .aggregates
            .extend(names_of(&functions, |function| function.is_aggregate));
        facts
            .opaque_functions
            .extend(names_of(&functions, |function| {
                function.returns_set
                    || !function.is_harmless()
                    || function.is_admitted(self.admitted)
            }));
        facts.objects.extend(&view.objects);
        if tree.parses_text_as(REGCONFIG.1) {
            facts.objects.push(REGCONFIG);
        }
        Ok(Ok(()))
    }

    /// Returns the query in parentheses. A view's query selects all its columns.
    fn sql(&self) -> String {
        match self.subject {
            QuerySubject::View(view) => format!("(select * from {})", view.name.sql()),
            QuerySubject::Query(query) => query.sql.clone(),
        }
    }

    fn outline(&self, columns: Vec<TableColumn>) -> Table {
        match self.subject {
            QuerySubject::View(view) => view.clone(),
            QuerySubject::Query(query) => Table::of_query(&query.sql, columns),
        }
    }

    /// Returns the problem of a query that PostgreSQL has refused. Passes the error on if the query
    /// is not at fault.
    fn refusal(&self, error: CallError) -> Result<Fault> {
        let fix = if error.is(&SqlState::DUPLICATE_COLUMN) {
            "give each column a name of its own with AS"
        } else {
            "it must be one SELECT that runs as it is"
        };
        let complaint = statement_error_message(error)?;
        let name = self.outline(Vec::new()).name;
        let message = format!("{name} is refused by PostgreSQL: {complaint}; {fix}");
        Ok(Fault::new(Reason::InvalidQuery, message))
    }
}

/// Returns the problem of a view that reads a table as an owner from whom row security hides rows.
fn hidden_rows(relation: &Relation, view: &StoredView) -> Option<Fault> {
    let table = view.tables_hidden_from_owner.first()?;
    let name = &relation.table.name;
    let owner = identifier(&view.owner);
    let message = format!(
        "{name} reads {table} as its owner {owner}, from whom row-level security hides rows, which \
         would look deleted. Run: ALTER VIEW {} SET (security_invoker = true); and give the \
         pipeline's role BYPASSRLS. Before PostgreSQL 15, give the view an owner that has BYPASSRLS.",
        name.sql()
    );
    Some(Fault::new(Reason::RowSecurity, message))
}

fn names_of(
    functions: &[CalledFunction],
    is_wanted: impl Fn(&CalledFunction) -> bool,
) -> BTreeSet<String> {
    let wanted = functions.iter().filter(|function| is_wanted(function));
    wanted
        .map(|function| function.name.to_lowercase())
        .collect()
}
