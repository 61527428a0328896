//! Finds tables in the catalog, and reads their descriptions.
//!
//! Each search has two steps. A small query finds the tables' OIDs, and the query `TABLES` then
//! describes the tables.

use super::table::{TABLES, Table};
use crate::{
    api::Reason,
    document::plan::TableName,
    fault::{Fault, Result},
    source::postgres::{
        connection::{pool::Database, transaction::OpenTransaction},
        sql,
    },
};

/// Begins the transaction in which `TABLES` runs. Every observation runs that query. Without these
/// settings, PostgreSQL would plan the query anew each time, and scan whole catalogs for it.
const BEGIN_WITH_GENERIC_PLAN: &str = "begin; \
    set local plan_cache_mode = force_generic_plan; \
    set local enable_seqscan = off; \
    set local enable_hashjoin = off; \
    set local enable_mergejoin = off";

/// Describes the named tables. Leaves out any that does not exist.
pub async fn tables(
    database: &Database,
    names: impl IntoIterator<Item = &TableName>,
) -> Result<Vec<Table>> {
    let mut schemas = Vec::new();
    let mut bare_names = Vec::new();
    for table in names {
        schemas.push(&table.schema);
        bare_names.push(&table.name);
    }

    let query = "select to_json(c.oid::int8)
        from pg_class c join pg_namespace n on n.oid = relnamespace
        where (nspname, relname) in (select * from unnest($1::text[]::name[], $2::text[]::name[]))
            and relkind in ('r', 'p')";
    let oids = database.json(query, &[&schemas, &bare_names]).await?;
    describe(database, oids).await
}

/// Describes the tables that a foreign key connects with `table`, in either direction, in the
/// order of their names. A foreign key on a partition counts as one of the partitioned table.
pub async fn neighbours(database: &Database, table: &TableName) -> Result<Vec<Table>> {
    let query = "select to_json(oid::int8)
        from pg_class
        where not relispartition and oid in (
            select unnest(array[whole, confrelid])
            from pg_constraint, coalesce(pg_partition_root(conrelid)::oid, conrelid) whole
            where contype = 'f' and to_regclass($1) in (whole, confrelid))";
    let oids = database.json(query, &[&table.sql()]).await?;

    let mut tables = describe(database, oids).await?;
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tables)
}

/// Describes the other tables of a table's schema that have one of these columns or names.
pub async fn tables_beside(
    database: &Database,
    table: &TableName,
    columns: &[String],
    names: &[String],
) -> Result<Vec<Table>> {
    let query = "select to_json(c.oid::int8) from pg_class c
        join pg_class own on own.oid = to_regclass($1) and own.relnamespace = c.relnamespace
        where c.relkind in ('r', 'p') and not c.relispartition and c.oid <> own.oid
          and (lower(c.relname) = any($3) or exists (
              select from pg_attribute
              where attrelid = c.oid and not attisdropped and lower(attname) = any($2)))";
    let oids = database
        .json(query, &[&table.sql(), &columns, &names])
        .await?;

    let mut tables = describe(database, oids).await?;
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tables)
}

/// Finds the table or the view that a spec has written as `table` or as `schema.table`.
///
/// The outer error is a failure of the database. The inner error is a mistake in the spec.
pub async fn resolve(database: &Database, written: &str) -> Result<Result<Table>> {
    let query = "select to_json(c.oid::int8)
        from pg_class c join pg_namespace n on n.oid = relnamespace
        where relkind in ('r', 'p', 'v', 'm', 'f') and (
            (relname::text = $1 and pg_table_is_visible(c.oid))
            or nspname || '.' || relname = $1)";
    let oids = database.json(query, &[&written]).await?;
    let mut candidates = describe(database, oids).await?;

    if candidates.len() > 1 {
        let message = format!("{written} can be read as two tables; put its schema first");
        return Ok(Err(Fault::new(Reason::UnknownTable, message)));
    }
    let Some(table) = candidates.pop() else {
        let fix = fix_for_unknown_table(database, written).await?;
        let message = format!("there is no table {written}; {fix}");
        return Ok(Err(Fault::new(Reason::UnknownTable, message)));
    };
    Ok(Ok(table))
}

/// Returns the search path for a new plan, as SQL: `pg_catalog`, then the role's own path, and
/// then the schemas of extensions.
///
/// The extensions' schemas are there because an extension's operator, such as the `=` of citext,
/// is found only through the path.
pub async fn search_path(database: &Database) -> Result<String> {
    let query = "select to_json(current_schemas(false) || array(
        select distinct nspname
        from pg_extension join pg_namespace n on n.oid = extnamespace
        where nspname <> 'pg_catalog'
        order by 1))";
    let rows: Vec<Vec<String>> = database.json(query, &[]).await?;

    let mut schemas = vec!["pg_catalog".to_owned()];
    schemas.extend(rows.into_iter().flatten());
    Ok(sql::identifiers(schemas))
}

async fn describe(database: &Database, oids: Vec<u32>) -> Result<Vec<Table>> {
    let client = database.client().await?;
    let transaction = OpenTransaction::open(client, BEGIN_WITH_GENERIC_PLAN).await?;
    let tables = transaction.json(&TABLES, &[&oids]).await?;
    transaction.end().await?;
    Ok(tables)
}

/// Returns the end of a message about a table that does not exist. Suggests a table whose name
/// differs only in its case, its quotes or its schema, if there is one.
async fn fix_for_unknown_table(database: &Database, written: &str) -> Result<String> {
    let query = "select to_json(nspname || '.' || relname)
        from pg_class c join pg_namespace n on n.oid = relnamespace
        where relkind in ('r', 'p', 'v', 'm', 'f')
          and lower(relname) = lower(regexp_replace(replace($1, '\"', ''), '^.*[.]', ''))";
    let similar_names: Vec<String> = database.json(query, &[&written]).await?;

    match similar_names.first() {
        Some(name) => Ok(format!("did you mean {name}?")),
        None => Ok("create it, or spell it as stored, as table or schema.table".into()),
    }
}
