//! Reads the catalog.

use super::table::{TABLES, Table};
use crate::{
    api::Reason,
    document::plan::{Plan, TableName},
    fault::{Fault, Result},
    source::{
        postgres::{
            connection::pool::{Database, Read},
            expressions::analysis::complaint,
            sql::{self, PostgresSyntax},
        },
        sql::{lookups, queries},
    },
};

/// Every look describes the tables. Left to itself, PostgreSQL plans that anew each time, and scans whole catalogs for it.
const PLAN_ONCE: &str = "begin; set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off; \
    set local enable_hashjoin = off; set local enable_mergejoin = off";

/// The tables that exist, of those named.
pub async fn tables(
    database: &Database,
    names: impl IntoIterator<Item = &TableName>,
) -> Result<Vec<Table>> {
    let (schemas, names): (Vec<_>, Vec<_>) = names
        .into_iter()
        .map(|table| (&table.schema, &table.name))
        .unzip();
    let query = "select to_json(c.oid::int8) from pg_class c join pg_namespace n on n.oid = relnamespace \
        where (nspname, relname) in (select * from unnest($1::text[]::name[], $2::text[]::name[])) and relkind in ('r', 'p')";
    by_oid(database, database.json(query, &[&schemas, &names]).await?).await
}

async fn by_oid(database: &Database, oids: Vec<u32>) -> Result<Vec<Table>> {
    let read = Read::open(database.client().await?, PLAN_ONCE).await?;
    let tables = read.json(&TABLES, &[&oids]).await?;
    read.end().await?;
    Ok(tables)
}

/// The tables that `table` points at, and that point at it. A partition's foreign key counts as its whole table's.
pub async fn neighbours(database: &Database, table: &TableName) -> Result<Vec<Table>> {
    let query = "select to_json(oid::int8) from pg_class where not relispartition and oid in (\
        select unnest(array[whole, confrelid]) from pg_constraint, coalesce(pg_partition_root(conrelid)::oid, conrelid) whole \
        where contype = 'f' and to_regclass($1) in (whole, confrelid))";
    let mut tables = by_oid(database, database.json(query, &[&table.sql()]).await?).await?;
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
        (Some(_), Some(_)) => refuse(
            Reason::UnknownTable,
            format!("{written} can be read as two tables; put its schema first"),
        ),
        (None, _) => {
            let query = "select to_json(nspname || '.' || relname) from pg_class c join pg_namespace n on n.oid = relnamespace \
                where relkind in ('r', 'p') and lower(relname) = lower(regexp_replace(replace($1, '\"', ''), '^.*[.]', ''))";
            let similar: Vec<String> = database.json(query, &[&written]).await?;
            let fix = match similar.first() {
                Some(name) => format!("did you mean {name}?"),
                None => "create it, or spell it as stored, as table or schema.table".into(),
            };
            refuse(
                Reason::UnknownTable,
                format!("there is no table {written}; {fix}"),
            )
        }
    }
}

/// Has PostgreSQL prepare a plan, which finds joins and orders that the types do not allow.
pub async fn unpreparable(database: &Database, plan: &Plan) -> Result<Vec<Fault>> {
    let mut problems = Vec::new();
    let mut statements: Vec<_> = queries::all(&PostgresSyntax, plan)
        .into_iter()
        .map(|query| (query.node, query.sql))
        .collect();
    statements.extend(
        lookups::all(&PostgresSyntax, plan)
            .into_iter()
            .filter_map(|lookup| Some((lookup.node, lookup.evaluation?))),
    );
    for (node, statement) in statements {
        let read = database.read(&plan.search_path, []).await?;
        if let Err(error) = read.prepare(&statement).await {
            let (entry, said) = (&plan.nodes[node], complaint(error)?);
            let others = if entry.references.is_empty() {
                ""
            } else {
                ", as do those of the entries that it reads"
            };
            let problem = format!(
                "Entry {}: {said}; its join and orderBy need columns of types that compare{others}",
                entry.name
            );
            problems.push(Fault::new(Reason::InvalidJoin, problem));
        }
        read.end().await?;
    }
    Ok(problems)
}

pub async fn search_path(database: &Database) -> Result<String> {
    // An extension's operators, such as citext's `=`, are found only through the path.
    let query = "select to_json(current_schemas(false) || array(select distinct nspname from pg_extension \
        join pg_namespace n on n.oid = extnamespace where nspname <> 'pg_catalog' order by 1))";
    let schemas: Vec<Vec<String>> = database.json(query, &[]).await?;
    Ok(sql::identifiers(
        ["pg_catalog".to_owned()]
            .into_iter()
            .chain(schemas.into_iter().flatten()),
    ))
}
