//! The table behind `changedAt`: the one value that none of the user's tables holds.

use std::collections::BTreeMap;

use super::{
    affected::Tick,
    database::{Database, Read, parameters},
    sql::{self, identifier},
};
use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{Clock, Column, Plan},
        types::Type,
    },
    fault::Result,
};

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
        database.execute(&format!("create schema {}", identifier(schema))).await?;
    }
    if !has_table {
        let columns = "clock text, key text[], value text, changed_at timestamptz, observed_at timestamptz, \
            estimated boolean not null, primary key (clock, key)";
        let table = Clock::store(schema).sql();
        database
            .execute(&format!("create table {table} ({columns}); create index on {table} (clock) where estimated"))
            .await?;
    }
    Ok(())
}

/// The schema may be a DBA's, and then stays.
pub async fn remove(database: &Database, schema: &str) -> Result<()> {
    database.execute(&format!("drop table if exists {}", Clock::store(schema).sql())).await?;
    let query = "select to_json(pg_has_role(nspowner, 'usage')) from pg_namespace where nspname = $1::text";
    if database.json::<bool>(query, &[&schema]).await? == [true] {
        database.execute(&format!("drop schema {}", identifier(schema))).await?;
    }
    Ok(())
}

/// Waiting for another writer of our own table is harmless.
async fn writing(database: &Database, search_path: &str) -> Result<Read> {
    Read::open(
        database.client().await?,
        &format!("begin; set local lock_timeout = '5s'; set local search_path = {search_path}"),
    )
    .await
}

/// Never moves an observed time backwards, so replays and a second revision change nothing.
pub async fn record(
    database: &Database,
    plan: &Plan,
    schema: &str,
    clock: &Clock,
    ticks: &BTreeMap<Key, Tick>,
) -> Result<()> {
    let extra = |ty| Column { name: String::new(), declared: String::new(), ty: Type::builtin(ty) };
    let columns = [&clock.key[..], &[clock.column.clone(), extra("int8"), extra("bool")]].concat();
    let owned = |array: Vec<&str>| array.into_iter().map(|part| Some(part.to_owned())).collect();
    let mut arrays: Vec<Vec<Option<String>>> =
        Key::transpose(ticks.keys(), clock.key.len()).into_iter().map(owned).collect();
    arrays.push(ticks.values().map(|tick| tick.value.clone()).collect());
    arrays.push(ticks.values().map(|tick| Some(tick.committed_micros.to_string())).collect());
    arrays.push(ticks.values().map(|tick| Some(tick.deleted.to_string())).collect());
    let (store, name, keys) =
        (Clock::store(schema).sql(), sql::literal(&clock.name()), sql::aliases("k", clock.key.len()));
    let key = sql::list((1..=clock.key.len()).map(|n| format!("\"ip:k{n}\"::text")));
    let statement = format!(
        "with ticks as (
            select array[{key}] as key, value::text, timestamptz 'epoch' + micros * interval '1 microsecond' as at, deleted
            from {} given ({keys}, value, micros, deleted)),
        forgotten as (
            delete from {store} c using ticks
            where deleted and c.clock = {name} and c.key = ticks.key and coalesce(c.observed_at < at, true))
        insert into {store} as c select {name}, key, value, at, at, false from ticks where not deleted order by key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at, observed_at = excluded.observed_at, estimated = false
        where c.observed_at is null or c.observed_at < excluded.observed_at
            or (c.observed_at = excluded.observed_at and not c.estimated)",
        sql::unnest(&columns)
    );
    let write = writing(database, &plan.search_path).await?;
    write.execute(&write.prepare_cached(&statement).await?, &parameters(&arrays)).await?;
    write.close("commit").await
}

/// Restarts each clock whose row holds another value than the recorded one. With `seed`, a row that has no clock
/// takes its `initial` column. An event that is still on its way overrides either.
pub async fn align(
    database: &Database,
    plan: &Plan,
    schema: &str,
    clock: &Clock,
    range: &KeyRange,
    seed: bool,
) -> Result<()> {
    let (store, name, table) = (Clock::store(schema).sql(), sql::literal(&clock.name()), clock.table.sql());
    let initial = clock.initial.as_ref().filter(|_| seed).map_or("null".into(), |column| identifier(&column.name));
    let (clause, values) = range.clause(&clock.key);
    let statement = format!(
        "insert into {store} as c
        select {name}, now.key, now.value, case when {seed} and known.key is null then now.initial else now() end,
            known.observed_at, not ({seed} and known.key is null)
        from (select array[{}] collate \"default\" as key, {}::text collate \"default\" as value, {initial}::timestamptz as initial
              from {table}{clause}) now
        left join lateral (select * from {store} where clock = {name} and key = now.key limit 1) known on true
        where known.key is null or known.value is distinct from now.value
        order by now.key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at, estimated = excluded.estimated
        where c.observed_at is not distinct from excluded.observed_at",
        sql::list(clock.key.iter().map(|column| format!("{}::text collate \"default\"", identifier(&column.name)))),
        identifier(&clock.column.name),
    );
    let write = writing(database, &plan.search_path).await?;
    write.batch_execute(&format!("lock table {table} in access share mode nowait")).await?;
    write.execute(&statement, &parameters(&values)).await?;
    write.close("commit").await
}

pub async fn estimated(database: &Database, schema: &str) -> Result<i64> {
    let query = format!("select to_json(count(*)) from {} where estimated", Clock::store(schema).sql());
    Ok(database.json(&query, &[]).await?.remove(0))
}
