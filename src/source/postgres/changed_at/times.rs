//! The table behind `changedAt`: the one value that none of the user's tables holds.

use crate::{
    document::{
        key::KeyRange,
        plan::{ChangedAtColumn, Plan, TableName},
        types::{Kind, Type},
    },
    fault::Result,
    source::postgres::{
        connection::pool::{Database, Read, lock_by_select, parameters},
        sql::{self, identifier},
    },
};

/// The table that says which column each clock watches, by numbers that outlast a rename.
fn columns_table(schema: &str) -> String {
    format!("{}.clock_columns", identifier(schema))
}

/// See `moves`.
pub fn moves_table(schema: &str) -> String {
    format!("{}.clock_moves", identifier(schema))
}

/// Returns a subquery for the time that is recorded for the row in hand.
pub fn recorded_time(clock: &ChangedAtColumn, schema: &str) -> String {
    let table = identifier(&clock.table.name);
    let key = sql::list(clock.key.iter().map(|column| {
        format!(
            "{table}.{}::text collate \"default\"",
            identifier(&column.name)
        )
    }));
    format!(
        "(select \"ip:c\".changed_at from {} as \"ip:c\" where \"ip:c\".clock = {} and \"ip:c\".key = array[{key}])",
        ChangedAtColumn::store(schema).sql(),
        sql::literal(&clock.name())
    )
}

/// Whether the schema exists, and whether the table does.
async fn presence(database: &Database, schema: &str) -> Result<(bool, bool)> {
    let query = "select json_build_array(to_regnamespace($1) is not null, \
        exists (select from pg_class where relnamespace = to_regnamespace($1) and relname = 'changed_at'))";
    Ok(database.json(query, &[&schema]).await?.remove(0))
}

pub async fn exist(database: &Database, schema: &str) -> Result<bool> {
    Ok(presence(database, schema).await?.1)
}

/// `observed_at` is the commit time of the latest event. It keeps replays out, and is null until there is one.
pub async fn ensure(database: &Database, schema: &str) -> Result<()> {
    let (has_schema, has_table) = presence(database, schema).await?;
    if !has_schema {
        database
            .execute(&format!("create schema {}", identifier(schema)))
            .await?;
    }
    if !has_table {
        let columns = "clock text, key text[], value text, changed_at timestamptz, observed_at timestamptz, \
            estimated boolean not null, primary key (clock, key)";
        let table = ChangedAtColumn::store(schema).sql();
        database
            .execute(&format!(
                "create table {table} ({columns}); create index on {table} (clock) where estimated"
            ))
            .await?;
    }
    Ok(())
}

/// The schema may be a DBA's, and then stays.
pub async fn remove(database: &Database, schema: &str) -> Result<()> {
    let tables = sql::list([
        ChangedAtColumn::store(schema).sql(),
        columns_table(schema),
        moves_table(schema),
    ]);
    database
        .execute(&format!("drop table if exists {tables}"))
        .await?;
    let query =
        "select to_json(pg_has_role(nspowner, 'usage')) from pg_namespace where nspname = $1::text";
    if database.json::<bool>(query, &[&schema]).await? == [true] {
        database
            .execute(&format!("drop schema {}", identifier(schema)))
            .await?;
    }
    Ok(())
}

/// Waiting for another writer of our own table is harmless.
pub async fn writing(database: &Database, search_path: &str) -> Result<Read> {
    Read::open(
        database.client().await?,
        &format!("begin; set local lock_timeout = '5s'; set local plan_cache_mode = force_custom_plan; set local search_path = {search_path}"),
    )
    .await
}

/// Waiting for a user's table is not: that could deadlock a migration.
pub fn lock_to_write(table: &TableName) -> String {
    format!(
        "{}; set local lock_timeout = '5s'",
        lock_by_select(&[table])
    )
}

/// Makes the tables beside `changed_at`. Notes each clock's column and key by their numbers, so that
/// its times can be found after a rename or a new key.
pub async fn register(database: &Database, plan: &Plan, schema: &str) -> Result<()> {
    let table = columns_table(schema);
    let write = writing(database, &plan.search_path).await?;
    let columns = "relation oid, number int2, clock text, key int2[], primary key (relation, number, clock, key)";
    // Two processes that make a table at once would collide.
    let turn = format!(
        "select pg_advisory_xact_lock(hashtextextended({}, 0))",
        sql::literal(&table)
    );
    write
        .batch_execute(&format!(
            "{turn}; create table if not exists {table} ({columns})"
        ))
        .await?;
    if write
        .json::<bool>(
            "select to_json(to_regclass($1) is null)",
            &[&moves_table(schema)],
        )
        .await?
        == [true]
    {
        let columns = "clock text, old_key text[], new_key text[], at timestamptz, lsn int8, value text, \
            changed_at timestamptz, observed_at timestamptz, estimated boolean, primary key (clock, old_key, at, lsn)";
        let moves = moves_table(schema);
        write
            .batch_execute(&format!(
                "create table {moves} ({columns}); create index on {moves} (clock, at, new_key)"
            ))
            .await?;
    }
    let insert = format!(
        "insert into {table} select * from (
            select attrelid, attnum, $3, array(
                select attnum from unnest($4::text[]) with ordinality k (name, position)
                join pg_attribute on attrelid = a.attrelid and attname = name order by position) as key
            from pg_attribute a where attrelid = to_regclass($1) and attname = $2::text) found
        where cardinality(key) = cardinality($4) on conflict do nothing"
    );
    for clock in &plan.changed_at {
        write
            .query(
                &insert,
                &[
                    &clock.table.sql(),
                    &clock.column.name,
                    &clock.name(),
                    &key_names(clock),
                ],
            )
            .await?;
    }
    write.close("commit").await
}

fn key_names(clock: &ChangedAtColumn) -> Vec<String> {
    clock.key.iter().map(|column| column.name.clone()).collect()
}

/// The clocks that watched this one's column under another name or key, each with its key's present names.
async fn formers(
    write: &Read,
    schema: &str,
    clock: &ChangedAtColumn,
) -> Result<Vec<(String, Vec<String>)>> {
    let query = format!(
        "select json_build_array(clock, names) from {} join pg_attribute a on attrelid = relation and attnum = number,
            lateral (select array(
                select attname from unnest(key) with ordinality k (part, position)
                join pg_attribute on attrelid = relation and attnum = part
                where has_column_privilege(attrelid, attnum, 'select') order by position) as names) present
        where relation = to_regclass($1) and a.attname = $2::text and cardinality(names) = cardinality(key)",
        columns_table(schema)
    );
    let mut formers: Vec<_> = write
        .json(&query, &[&clock.table.sql(), &clock.column.name])
        .await?;
    formers.retain(|former| *former != (clock.name(), key_names(clock)));
    Ok(formers)
}

fn stored_key(names: &[String]) -> String {
    let parts = names
        .iter()
        .map(|name| format!("{}::text collate \"default\"", identifier(name)));
    format!("array[{}] collate \"default\"", sql::list(parts))
}

/// Copies what those clocks recorded for a range of rows, where it is later than our own.
async fn inherit(
    write: &Read,
    schema: &str,
    clock: &ChangedAtColumn,
    range: &KeyRange,
) -> Result<()> {
    let (store, name) = (
        ChangedAtColumn::store(schema).sql(),
        sql::literal(&clock.name()),
    );
    let (clause, values) = range.clause(&clock.key);
    for (former_name, former_key) in formers(write, schema, clock).await? {
        let statement = format!(
            "insert into {store} as c
            select {name}, now.key, value, changed_at, observed_at, estimated
            from (select {} as key, {} as former_key from {}{clause}) now,
                lateral (select * from {store} where clock = {} and key = former_key limit 1) former
            order by now.key
            on conflict (clock, key) do update
            set value = excluded.value, changed_at = excluded.changed_at, observed_at = excluded.observed_at,
                estimated = excluded.estimated
            where excluded.changed_at > coalesce(c.changed_at, '-infinity')",
            stored_key(&key_names(clock)),
            stored_key(&former_key),
            clock.table.sql(),
            sql::literal(&former_name),
        );
        write.query(&statement, &parameters(&values)).await?;
    }
    Ok(())
}

/// A condition: a migration has changed how the recorded value is spelt, and not the value.
fn is_respelt(ty: &Type) -> String {
    match ty.kind {
        Kind::Integer | Kind::Number => {
            let is_number = |text| format!("{text} ~ '^-?[0-9]+([.][0-9]+)?$'");
            format!(
                "case when {} and {} then known.value::numeric = now.value::numeric end",
                is_number("known.value"),
                is_number("now.value")
            )
        }
        // A label cannot be dropped, so one that is gone was renamed.
        Kind::Enum => format!(
            "(now.value is not null and known.value <> all(enum_range(null::{})::text[]))",
            ty.sql
        ),
        _ => "false".into(),
    }
}

/// Restarts each clock whose row holds another value than the recorded one. With `seed`, a row that has no clock,
/// even under a former name or key, takes its `initial` column. An event that is still on its way overrides either.
pub async fn align(
    database: &Database,
    plan: &Plan,
    schema: &str,
    clock: &ChangedAtColumn,
    range: &KeyRange,
    seed: bool,
) -> Result<()> {
    let (store, name, table) = (
        ChangedAtColumn::store(schema).sql(),
        sql::literal(&clock.name()),
        clock.table.sql(),
    );
    let initial = clock
        .initial
        .as_ref()
        .filter(|_| seed)
        .map_or("null".into(), |column| identifier(&column.name));
    let (clause, values) = range.clause(&clock.key);
    let respelt = is_respelt(&clock.column.ty);
    let statement = format!(
        "insert into {store} as c
        select {name}, now.key, now.value,
            case when {respelt} then known.changed_at when {seed} and known.key is null then now.initial else now() end,
            known.observed_at, case when {respelt} then known.estimated else not ({seed} and known.key is null) end
        from (select {} as key, {}::text collate \"default\" as value, {initial}::timestamptz as initial
              from {table}{clause}) now
        left join lateral (select * from {store} where clock = {name} and key = now.key limit 1) known on true
        where known.key is null or known.value is distinct from now.value
        order by now.key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at, estimated = excluded.estimated
        where c.observed_at is not distinct from excluded.observed_at",
        stored_key(&key_names(clock)),
        identifier(&clock.column.name),
    );
    if seed {
        register(database, plan, schema).await?;
    }
    let write = writing(database, &plan.search_path).await?;
    write.batch_execute(&lock_to_write(&clock.table)).await?;
    if seed {
        inherit(&write, schema, clock, range).await?;
    }
    write.query(&statement, &parameters(&values)).await?;
    write.close("commit").await
}

pub async fn estimated(database: &Database, schema: &str) -> Result<i64> {
    let query = format!(
        "select to_json(count(*)) from {} where estimated",
        ChangedAtColumn::store(schema).sql()
    );
    Ok(database.json(&query, &[]).await?.remove(0))
}
