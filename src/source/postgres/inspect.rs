//! Reads the catalog, and has PostgreSQL parse a spec's expressions.

use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::{
    catalog::{Analysis, Catalog, Object, REGCONFIG, Table},
    connection::CallError,
    database::{Database, Read},
    expression::{self, Expression},
    parse_tree::{Function, Tree},
    planner::{self, Draft},
    queries, sql,
};
use crate::{
    api::{Entry, Reason},
    document::plan::{Plan, TableName},
    fault::{Fault, Result},
};

const TABLES: &str = include_str!("tables.sql");

/// The tables that exist, of those named.
pub async fn tables(database: &Database, names: impl IntoIterator<Item = &TableName>) -> Result<Vec<Table>> {
    let (schemas, names): (Vec<_>, Vec<_>) = names.into_iter().map(|table| (&table.schema, &table.name)).unzip();
    let query = "select to_json(c.oid::int8) from pg_class c join pg_namespace n on n.oid = relnamespace \
        where (nspname, relname) in (select * from unnest($1::text[]::name[], $2::text[]::name[])) and relkind in ('r', 'p')";
    by_oid(database, database.json(query, &[&schemas, &names]).await?).await
}

async fn by_oid(database: &Database, oids: Vec<u32>) -> Result<Vec<Table>> {
    database.json(TABLES, &[&oids]).await
}

/// The tables that `table` points at, and that point at it.
pub async fn neighbours(database: &Database, table: &Table) -> Result<Vec<Table>> {
    let query = "select to_json(oid::int8) from pg_class where not relispartition and oid in (\
        select unnest(array[conrelid, confrelid]) from pg_constraint where contype = 'f' and $1 in (conrelid, confrelid))";
    let mut tables = by_oid(database, database.json(query, &[&table.oid]).await?).await?;
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tables)
}

/// The outer error is the database's; the inner one is the spec's.
pub async fn resolve(database: &Database, written: &str) -> Result<Result<Table>> {
    let query = "select to_json(c.oid::int8) from pg_class c join pg_namespace n on n.oid = relnamespace \
        where relkind in ('r', 'p', 'v', 'm', 'f') \
        and ((relname::text = $1 and pg_table_is_visible(c.oid)) or nspname || '.' || relname = $1)";
    let mut found = by_oid(database, database.json(query, &[&written]).await?).await?;
    let refuse = |reason, problem: String| Ok(Err(Fault::new(reason, problem)));
    match (found.pop(), found.pop()) {
        (Some(table), None) if matches!(table.kind, 'r' | 'p') => Ok(Ok(table)),
        (Some(table), None) => refuse(
            Reason::UnsupportedTable,
            format!(
                "{} is a view or a foreign table, which gives no change events; name the tables behind it",
                table.name
            ),
        ),
        (Some(_), Some(_)) => {
            refuse(Reason::UnknownTable, format!("{written} can be read as two tables; put its schema first"))
        }
        (None, _) => {
            let query = "select to_json(nspname || '.' || relname) from pg_class c join pg_namespace n on n.oid = relnamespace \
                where relkind in ('r', 'p') and lower(relname) = lower(regexp_replace(replace($1, '\"', ''), '^.*[.]', ''))";
            let similar: Vec<String> = database.json(query, &[&written]).await?;
            let fix = match similar.first() {
                Some(name) => format!("did you mean {name}?"),
                None => "create it, or spell it as stored, as table or schema.table".into(),
            };
            refuse(Reason::UnknownTable, format!("there is no table {written}; {fix}"))
        }
    }
}

/// Plans a spec, and has PostgreSQL prepare the result, which finds joins and orders that the types do not allow.
pub async fn draft(database: &Database, entries: &[Entry], clock_schema: Option<&str>) -> Result<Draft> {
    draft_on_path(database, entries, clock_schema, search_path(database).await?).await
}

/// Expressions are parsed on this search path.
pub(super) async fn draft_on_path(
    database: &Database,
    entries: &[Entry],
    clock_schema: Option<&str>,
    search_path: String,
) -> Result<Draft> {
    let catalog = catalog(database, entries, search_path).await?;
    let mut draft = planner::plan(entries, &catalog, clock_schema);
    if draft.problems.is_empty()
        && catalog.tables.values().flatten().all(|table| table.is_schema_usable && !table.hides_rows)
    {
        draft.problems = unpreparable(database, &planner::plan(entries, &catalog, None).plan).await?;
    }
    Ok(draft)
}

async fn unpreparable(database: &Database, plan: &Plan) -> Result<Vec<Fault>> {
    let mut problems = Vec::new();
    for query in queries::all(plan) {
        let read = database.read(&plan.search_path, []).await?;
        if let Err(error) = read.prepare(&query.sql).await {
            let (entry, said) = (&plan.nodes[query.node].name, complaint(error)?);
            let problem = format!("Entry {entry}: {said}; its join and orderBy need columns of types that compare");
            problems.push(Fault::new(Reason::InvalidJoin, problem));
        }
        read.end().await?;
    }
    Ok(problems)
}

/// What PostgreSQL holds against a statement, as opposed to a failure of the server.
fn complaint(error: CallError) -> Result<String> {
    let is_the_statements =
        error.is_in(&["0A", "22", "3F", "42", "54"]) && !error.is(&SqlState::INSUFFICIENT_PRIVILEGE);
    match error.refusal().filter(|_| is_the_statements) {
        Some(refusal) => Ok(refusal.message().into()),
        None => Err(error.into()),
    }
}

async fn search_path(database: &Database) -> Result<String> {
    // An extension's operators, such as citext's `=`, are found only through the path.
    let query = "select to_json(current_schemas(false) || array(select distinct nspname from pg_extension \
        join pg_namespace n on n.oid = extnamespace where nspname <> 'pg_catalog' order by 1))";
    let schemas: Vec<Vec<String>> = database.json(query, &[]).await?;
    Ok(sql::identifiers(["pg_catalog".to_owned()].into_iter().chain(schemas.into_iter().flatten())))
}

async fn catalog(database: &Database, entries: &[Entry], search_path: String) -> Result<Catalog> {
    let mut catalog = Catalog { search_path, ..Catalog::default() };
    let entries = &entries[..entries.len().min(crate::api::MAX_ENTRIES)];
    for written in entries
        .iter()
        .flat_map(|entry| entry.through.iter().map(|through| &through.table).chain([&entry.table]))
        .collect::<Vec<_>>()
    {
        if !catalog.tables.contains_key(written) {
            catalog.tables.insert(written.clone(), resolve(database, written).await?);
        }
    }
    for (written, text) in entries.iter().flat_map(expression::all_in).collect::<Vec<_>>() {
        let (Ok(table), Ok(parsed)) = (&catalog.tables[written], expression::parse(text)) else { continue };
        if catalog.expressions.contains_key(&(written.into(), parsed.sql.clone())) {
            continue;
        }
        let analysis = analyse(database, &catalog.search_path, table, &parsed).await?;
        catalog.expressions.insert((written.into(), parsed.sql), analysis);
    }
    Ok(catalog)
}

/// A temporary view makes PostgreSQL resolve every name, cast and overload. It is rolled back and never read.
async fn analyse(
    database: &Database,
    search_path: &str,
    table: &Table,
    expression: &Expression,
) -> Result<Result<Analysis, String>> {
    #[derive(Deserialize)]
    struct View {
        oid: u32,
        tree: String,
        definition: String,
        objects: Vec<Object>,
    }
    let scratch =
        Read::open(database.client().await?, &format!("begin read write; set local search_path = {search_path}"))
            .await?;
    let create = format!(
        "create temporary view indexpipe_probe as select {} as value from {}",
        expression.sql,
        table.name.sql()
    );
    if let Err(error) = scratch.query(&create, &[]).await {
        scratch.end().await?;
        return Ok(Err(format!(
            "is refused by PostgreSQL: {}; it can use only the columns of {}",
            complaint(error)?,
            table.name
        )));
    }
    let query = "select json_build_object('oid', ev_class::int8, 'tree', ev_action::text, 'definition', pg_get_viewdef(ev_class), \
        'objects', array(select json_build_array(refclassid::int8, refobjid::int8) from pg_depend \
            where classid = 'pg_rewrite'::regclass and objid = r.oid and refclassid <> 'pg_class'::regclass)) \
        from pg_rewrite r where ev_class = to_regclass('pg_temp.indexpipe_probe')";
    let view: View = scratch.json(query, &[]).await?.remove(0);
    let described: Table = scratch.json(TABLES, &[&vec![view.oid]]).await?.remove(0);
    let Some(tree) = Tree::new(&view.tree) else {
        return Ok(Err("has a form that indexpipe cannot judge; write it another way".into()));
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
    let functions: Vec<Function> = scratch.json(query, &[&tree.functions(), &operators]).await?;
    scratch.end().await?;
    if let Some(objection) = tree.objection(expression, &view.definition, &functions) {
        return Ok(Err(objection));
    }
    let mut objects = view.objects;
    objects.extend(tree.parses(REGCONFIG.1).then_some(REGCONFIG));
    let used = table.columns.iter().filter(|column| tree.column_numbers().any(|number| number == column.number));
    let columns = used.map(|column| column.name.clone()).collect();
    Ok(Ok(Analysis {
        ty: described.columns[0].ty.clone(),
        columns,
        is_aggregate: tree.is_aggregate(),
        terms: tree.terms(),
        objects,
    }))
}
