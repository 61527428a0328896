//! Has PostgreSQL parse one expression, and tell the expression's type and what it reads.
//!
//! The expression is put in a temporary view. That makes PostgreSQL resolve every name, cast and
//! overload, and store the result in its catalog. The view is never read, and is rolled back.

use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::{functions::CalledFunction, judgement::Parsed, parse_tree::ParseTree, references};
use crate::{
    document::plan::Reference,
    fault::Result,
    source::{
        catalog::Catalog,
        expression::Expression,
        postgres::{
            catalog::table::{self, REGCONFIG, TABLES},
            connection::{
                error::{CallError, class},
                pool::Database,
                transaction::OpenTransaction,
            },
        },
        schema::{Analysis, ClockUse, Object, Table},
        sql::objections,
    },
};

/// The classes of the errors that a statement's own text causes.
const STATEMENT_CLASSES: [&str; 5] = [
    class::FEATURE_NOT_SUPPORTED,
    class::DATA_EXCEPTION,
    class::INVALID_SCHEMA_NAME,
    class::SYNTAX_OR_ACCESS_RULE,
    class::PROGRAM_LIMIT_EXCEEDED,
];

/// Gives the [`ProbeView`].
const VIEW_QUERY: &str = "select json_build_object(
        'oid', ev_class::int8,
        'tree', ev_action::text,
        'definition', pg_get_viewdef(ev_class),
        'objects', array(
            select json_build_array(refclassid::int8, refobjid::int8) from pg_depend
            where classid = 'pg_rewrite'::regclass and objid = r.oid
                and refclassid <> 'pg_class'::regclass))
    from pg_rewrite r
    where ev_class = to_regclass('pg_temp.indexpipe_probe')";

/// What the catalog says about the temporary view.
#[derive(Deserialize)]
struct ProbeView {
    oid: u32,
    /// The view's parse tree, as the text of a `pg_node_tree`.
    tree: String,
    /// The view's query, as PostgreSQL prints it.
    definition: String,
    /// What the view depends on, other than tables.
    objects: Vec<Object>,
}

/// Analyses an expression over `table`.
///
/// The outer error is a failure of the database. The inner error says why the expression cannot be
/// used, and completes a sentence about the expression.
pub async fn analyse(
    database: &Database,
    catalog: &Catalog,
    table: &Table,
    expression: &Expression,
    references: Vec<Reference>,
    admitted: &[String],
) -> Result<Result<Analysis, String>> {
    let search_path = &catalog.search_path;
    let begin = format!("begin read write; set local search_path = {search_path}");
    let transaction = OpenTransaction::open(database.client().await?, &begin).await?;

    let probe = references::probe(&references, &expression.sql, table);
    let create_view = format!("create temporary view indexpipe_probe as {probe}");
    if let Err(error) = transaction.query(&create_view, &[]).await {
        transaction.end().await?;
        let objection = explain_refused_probe(error, table, &references)?;
        return Ok(Err(objection));
    }

    let view: ProbeView = transaction.json(VIEW_QUERY, &[]).await?.remove(0);
    let view_oids = vec![view.oid];
    let view_as_table: table::Table = transaction.json(&TABLES, &[&view_oids]).await?.remove(0);
    let Some(tree) = ParseTree::new(&view.tree) else {
        let objection = "has a form that indexpipe cannot judge; write it another way";
        return Ok(Err(objection.into()));
    };
    let functions =
        CalledFunction::read(&transaction, &tree.function_oids(), &view.objects).await?;
    transaction.end().await?;

    let parsed = Parsed {
        tree: &tree,
        text: expression,
        printed_view: &view.definition,
        functions: &functions,
        admitted,
    };
    if let Some(objection) = parsed.objection_to_expression() {
        return Ok(Err(objection));
    }

    // Text that is turned into a `regconfig` can name any text search configuration.
    let mut objects = view.objects;
    let (_, regconfig_oid) = REGCONFIG;
    if tree.parses_text_as(regconfig_oid) {
        objects.push(REGCONFIG);
    }

    Ok(Ok(Analysis {
        ty: view_as_table.outline().columns[0].ty.clone(),
        columns: columns_read(table, &tree),
        references,
        can_fail: tree.can_fail(&functions),
        is_immutable: tree.is_immutable(&functions),
        is_aggregate: tree.is_aggregate(),
        terms: tree.terms(),
        objects,
        clock: ClockUse {
            comparisons: Vec::new(),
            has_other_use: parsed.has_other_clock_use(),
        },
    }))
}

/// Returns PostgreSQL's message if the statement itself is at fault. Any other error, such as a
/// failure of the server or a missing privilege, is passed on.
pub fn statement_error_message(error: CallError) -> Result<String> {
    let is_the_statements_fault =
        error.is_in(&STATEMENT_CLASSES) && !error.is(&SqlState::INSUFFICIENT_PRIVILEGE);
    match error.refusal() {
        Some(refusal) if is_the_statements_fault => Ok(refusal.message().into()),
        _ => Err(error.into()),
    }
}

/// Returns the objection to an expression whose probe PostgreSQL has refused. Passes the error on
/// if the expression is not at fault.
pub(super) fn explain_refused_probe(
    error: CallError,
    table: &Table,
    references: &[Reference],
) -> Result<String> {
    let fix = if error.is(&SqlState::GROUPING_ERROR) {
        objections::AGGREGATE_EVERY_COLUMN.into()
    } else {
        objections::use_known_names(&table.name)
    };
    let message = references::explain(references, statement_error_message(error)?);
    Ok(format!("is refused by PostgreSQL: {message}; {fix}"))
}

/// Returns the names of the columns that the expression reads, in the table's order.
fn columns_read(table: &Table, tree: &ParseTree) -> Vec<String> {
    let numbers = tree.table_column_numbers();
    table
        .columns
        .iter()
        .filter(|column| numbers.contains(&column.number))
        .map(|column| column.name.clone())
        .collect()
}
