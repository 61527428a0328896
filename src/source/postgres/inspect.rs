//! Reads the catalog, and has PostgreSQL parse a spec's expressions.

use super::{
    analysis::{TABLES, analyse, complaint},
    catalog::{Catalog, Table},
    database::{Database, Read},
    expression, joins, lookup,
    planner::{self, Draft},
    queries,
    references::Scope,
    sql,
};
use crate::{
    api::{Entry, MAX_ENTRIES, Reason},
    document::{
        plan::{Plan, TableName},
        rules,
        types::ValueForm,
    },
    fault::{Fault, Result},
};

/// Every look describes the tables. Left to itself, PostgreSQL plans that anew each time, and scans whole catalogs for it.
const PLAN_ONCE: &str = "begin; set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off; \
    set local enable_hashjoin = off; set local enable_mergejoin = off";

/// The tables that exist, of those named.
pub async fn tables(database: &Database, names: impl IntoIterator<Item = &TableName>) -> Result<Vec<Table>> {
    let (schemas, names): (Vec<_>, Vec<_>) = names.into_iter().map(|table| (&table.schema, &table.name)).unzip();
    let query = "select to_json(c.oid::int8) from pg_class c join pg_namespace n on n.oid = relnamespace \
        where (nspname, relname) in (select * from unnest($1::text[]::name[], $2::text[]::name[])) and relkind in ('r', 'p')";
    by_oid(database, database.json(query, &[&schemas, &names]).await?).await
}

async fn by_oid(database: &Database, oids: Vec<u32>) -> Result<Vec<Table>> {
    let read = Read::open(database.client().await?, PLAN_ONCE).await?;
    let tables = read.json(TABLES, &[&oids]).await?;
    read.end().await?;
    Ok(tables)
}

/// The tables that `table` points at, and that point at it. A partition's foreign key counts as its whole table's.
pub async fn neighbours(database: &Database, table: &Table) -> Result<Vec<Table>> {
    let query = "select to_json(oid::int8) from pg_class where not relispartition and oid in (\
        select unnest(array[whole, confrelid]) from pg_constraint, coalesce(pg_partition_root(conrelid)::oid, conrelid) whole \
        where contype = 'f' and $1 in (whole, confrelid))";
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
pub async fn draft(
    database: &Database,
    entries: &[Entry],
    clock_schema: Option<&str>,
    form: ValueForm,
) -> Result<Draft> {
    draft_on_path(database, entries, clock_schema, form, search_path(database).await?).await
}

/// Expressions are parsed on this search path.
pub(super) async fn draft_on_path(
    database: &Database,
    entries: &[Entry],
    clock_schema: Option<&str>,
    value_form: ValueForm,
    search_path: String,
) -> Result<Draft> {
    let catalog = catalog(database, entries, Catalog { search_path, value_form, ..Catalog::default() }).await?;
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
    let mut statements: Vec<_> = queries::all(plan).into_iter().map(|query| (query.node, query.sql)).collect();
    statements.extend(lookup::all(plan).into_iter().filter_map(|lookup| Some((lookup.node, lookup.evaluation?))));
    for (node, statement) in statements {
        let read = database.read(&plan.search_path, []).await?;
        if let Err(error) = read.prepare(&statement).await {
            let (entry, said) = (&plan.nodes[node], complaint(error)?);
            let others = if entry.references.is_empty() { "" } else { ", as do those of the entries that it reads" };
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

async fn search_path(database: &Database) -> Result<String> {
    // An extension's operators, such as citext's `=`, are found only through the path.
    let query = "select to_json(current_schemas(false) || array(select distinct nspname from pg_extension \
        join pg_namespace n on n.oid = extnamespace where nspname <> 'pg_catalog' order by 1))";
    let schemas: Vec<Vec<String>> = database.json(query, &[]).await?;
    Ok(sql::identifiers(["pg_catalog".to_owned()].into_iter().chain(schemas.into_iter().flatten())))
}

async fn catalog(database: &Database, entries: &[Entry], mut catalog: Catalog) -> Result<Catalog> {
    for entry in entries.iter().take(MAX_ENTRIES) {
        for written in entry.through.iter().map(|through| &through.table).chain([&entry.table]).collect::<Vec<_>>() {
            if !catalog.tables.contains_key(written) {
                let table = resolve(database, written).await?.map(|table| table.in_form(catalog.value_form));
                catalog.tables.insert(written.clone(), table);
            }
        }
    }
    let order = rules::hierarchy(entries).map(|hierarchy| hierarchy.order).unwrap_or_default();
    // Children come first, since an expression that reads one needs its types.
    for &(at, parent) in order.iter().rev() {
        let (entry, parent) = (&entries[at], parent.map(|parent| &entries[parent]));
        for (written, text) in over_one_table(&catalog, entry, parent) {
            analyse_alone(database, &mut catalog, written, text).await?;
        }
        let children: Vec<_> =
            order.iter().filter(|(_, above)| *above == Some(at)).map(|&(child, _)| &entries[child]).collect();
        for text in over_entries(entry) {
            let (Ok(table), Ok(parsed)) = (&catalog.tables[&entry.table], expression::parse(text)) else { continue };
            let analysis = match (Scope { catalog: &catalog, table, parent, children: &children }).resolve(&parsed.sql)
            {
                Ok(references) if references.is_empty() => {
                    analyse_alone(database, &mut catalog, &entry.table, text).await?;
                    continue;
                }
                Ok(references) => analyse(database, &catalog, table, &parsed, references).await?,
                Err(problem) => Err(problem),
            };
            catalog.linked_expressions.insert((entry.name.clone(), parsed.sql), analysis);
        }
    }
    Ok(catalog)
}

async fn analyse_alone(database: &Database, catalog: &mut Catalog, written: &str, text: &str) -> Result<()> {
    let (Ok(table), Ok(parsed)) = (&catalog.tables[written], expression::parse(text)) else { return Ok(()) };
    if catalog.analysis(None, written, &parsed.sql).is_none() {
        let analysis = analyse(database, catalog, table, &parsed, Vec::new()).await?;
        catalog.expressions.insert((written.into(), parsed.sql), analysis);
    }
    Ok(())
}

/// The expressions of an entry that may read its parent and its children.
fn over_entries(entry: &Entry) -> Vec<&str> {
    let outputs = entry.fields.iter().chain(&entry.aggregates).flat_map(|named| named.values()).chain(&entry.value);
    let order = entry.order_by.iter().flatten().map(|term| expression::split_direction(term).0);
    outputs.chain(&entry.filter).map(String::as_str).chain(order).collect()
}

/// Those of its joins and its junction, each with the one table that it reads.
fn over_one_table<'a>(catalog: &Catalog, entry: &'a Entry, parent: Option<&'a Entry>) -> Vec<(&'a str, &'a str)> {
    let Some(parent) = parent else { return Vec::new() };
    let (links, filter) = match &entry.through {
        Some(through) => (
            vec![(&through.join, &through.table, &parent.table), (&entry.join, &entry.table, &through.table)],
            through.filter.as_deref().map(|filter| (through.table.as_str(), filter)),
        ),
        None => (vec![(&entry.join, &entry.table, &parent.table)], None),
    };
    let mut found = Vec::new();
    for (pairs, own, other) in links {
        found.extend(pairs.iter().flatten().flat_map(|(ours, theirs)| [(&**own, &**ours), (&**other, &**theirs)]));
    }
    found.retain(|(written, side)| {
        catalog.tables[*written].as_ref().is_ok_and(|table| joins::is_expression(table, side))
    });
    found.extend(filter);
    found
}
