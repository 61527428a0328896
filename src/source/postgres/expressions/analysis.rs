//! Has PostgreSQL parse one expression, and tell its type and what it reads.

use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::{
    parse_tree::{Function, Tree},
    references,
};
use crate::{
    document::plan::Reference,
    fault::Result,
    source::{
        expression::Expression,
        postgres::{
            catalog::table::{self, REGCONFIG, TABLES},
            connection::{
                client::CallError,
                pool::{Database, Read},
            },
        },
        schema::{Analysis, Catalog, Object, Table},
        sql::objections,
    },
};

/// What PostgreSQL holds against a statement, as opposed to a failure of the server.
pub fn complaint(error: CallError) -> Result<String> {
    let is_the_statements = error.is_in(&["0A", "22", "3F", "42", "54"])
        && !error.is(&SqlState::INSUFFICIENT_PRIVILEGE);
    match error.refusal().filter(|_| is_the_statements) {
        Some(refusal) => Ok(refusal.message().into()),
        None => Err(error.into()),
    }
}

/// A temporary view makes PostgreSQL resolve every name, cast and overload. It is rolled back and never read.
pub async fn analyse(
    database: &Database,
    catalog: &Catalog,
    table: &Table,
    expression: &Expression,
    references: Vec<Reference>,
) -> Result<Result<Analysis, String>> {
    #[derive(Deserialize)]
    struct View {
        oid: u32,
        tree: String,
        definition: String,
        objects: Vec<Object>,
    }
    let begin = format!(
        "begin read write; set local search_path = {}",
        catalog.search_path
    );
    let scratch = Read::open(database.client().await?, &begin).await?;
    let create = format!(
        "create temporary view indexpipe_probe as {}",
        references::probe(&references, &expression.sql, table)
    );
    if let Err(error) = scratch.query(&create, &[]).await {
        scratch.end().await?;
        let fix = match error.is(&SqlState::GROUPING_ERROR) {
            true => objections::AGGREGATE_EVERY_COLUMN.into(),
            false => objections::use_known_names(&table.name),
        };
        return Ok(Err(format!(
            "is refused by PostgreSQL: {}; {fix}",
            references::explain(&references, complaint(error)?)
        )));
    }
    let query = "select json_build_object('oid', ev_class::int8, 'tree', ev_action::text, 'definition', pg_get_viewdef(ev_class), \
        'objects', array(select json_build_array(refclassid::int8, refobjid::int8) from pg_depend \
            where classid = 'pg_rewrite'::regclass and objid = r.oid and refclassid <> 'pg_class'::regclass)) \
        from pg_rewrite r where ev_class = to_regclass('pg_temp.indexpipe_probe')";
    let view: View = scratch.json(query, &[]).await?.remove(0);
    let described: table::Table = scratch.json(&TABLES, &[&vec![view.oid]]).await?.remove(0);
    let Some(tree) = Tree::new(&view.tree) else {
        return Ok(Err(
            "has a form that indexpipe cannot judge; write it another way".into(),
        ));
    };
    // A comparison of rows names its operators, and not their functions.
    let query = "select json_build_object('oid', oid::int8, 'name', proname, 'builtin', pronamespace = 'pg_catalog'::regnamespace, \
        'gives_timetz', prorettype = 'timetz'::regtype, \
        'arguments_with_unsteady_default', case when proargdefaults::text like '%{SQLVALUEFUNCTION%' or exists ( \
            select from regexp_matches(pg_proc.proargdefaults::text, 'funcid ([0-9]+)', 'g') called \
            join pg_proc f on f.oid = called[1]::oid and f.provolatile <> 'i') then pronargs end, \
        'volatility', provolatile::text) from pg_proc where oid = any($1::oid[] || array( \
            select oprcode::oid from pg_operator where oid = any($2::oid[]))) order by proname";
    let operators: Vec<_> = view.objects.iter().map(|(_, oid)| oid).collect();
    let functions: Vec<Function> = scratch
        .json(query, &[&tree.functions(), &operators])
        .await?;
    scratch.end().await?;
    if let Some(objection) = tree.objection(expression, &view.definition, &functions) {
        return Ok(Err(objection));
    }
    let mut objects = view.objects;
    objects.extend(tree.parses(REGCONFIG.1).then_some(REGCONFIG));
    let used = table
        .columns
        .iter()
        .filter(|column| tree.column_numbers().any(|number| number == column.number));
    let columns = used.map(|column| column.name.clone()).collect();
    Ok(Ok(Analysis {
        ty: described.outline().columns[0].ty.clone(),
        columns,
        references,
        can_fail: tree.can_fail(&functions),
        is_immutable: tree.is_immutable(&functions),
        is_aggregate: tree.is_aggregate(),
        terms: tree.terms(),
        objects,
    }))
}
