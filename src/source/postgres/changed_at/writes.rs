//! Writes what events do to a `changedAt` clock.

use super::{
    moves::{COMMITTED, Moves, key_arrays, stored_key, unnamed},
    times::writing,
};
use crate::{
    document::{
        key::Key,
        plan::{ChangedAtColumn, Plan},
    },
    fault::Result,
    source::{
        changed_at::{ChangedAtUpdates, Round},
        postgres::{
            connection::pool::{Database, Read, parameters},
            sql,
        },
    },
};

/// Never moves an observed time backwards, so replays and a second revision change nothing. Gives the keys that times
/// were carried to, whose documents may have been built before that.
pub async fn record(
    database: &Database,
    plan: &Plan,
    schema: &str,
    clock: &ChangedAtColumn,
    ticks: &ChangedAtUpdates,
) -> Result<Vec<Key>> {
    let mut moves = Moves::new(clock, schema);
    let mut write = writing(database, &plan.search_path).await?;
    for round in &ticks.rounds {
        moves.note(&write, round).await?;
        tick(&write, schema, clock, round).await?;
        write.close("commit").await?;
        write = writing(database, &plan.search_path).await?;
    }
    let arrivals = moves.trace(&write, &ticks.rounds).await?;
    write.close("commit").await?;
    Ok(arrivals)
}

async fn tick(write: &Read, schema: &str, clock: &ChangedAtColumn, round: &Round) -> Result<()> {
    let (store, name) = (
        ChangedAtColumn::store(schema).sql(),
        sql::literal(&clock.name()),
    );
    let (ticks, width) = (&round.ticks, clock.key.len());
    let columns = [
        &clock.key[..],
        &[clock.column.clone(), unnamed("int8"), unnamed("text")],
    ]
    .concat();
    let mut arrays = key_arrays(ticks.keys(), width);
    arrays.push(ticks.values().map(|tick| tick.value.clone()).collect());
    arrays.push(
        ticks
            .values()
            .map(|tick| Some(tick.committed_micros.to_string()))
            .collect(),
    );
    arrays.push(
        ticks
            .values()
            .map(|tick| Some(format!("{:?}", tick.happening)))
            .collect(),
    );
    let statement = format!(
        "with ticks as (
            select {} as key, value::text, {COMMITTED} as at, happening from {} given ({}, value, micros, happening)),
        forgotten as (
            delete from {store} c using ticks
            where happening = 'Deleted' and c.clock = {name} and c.key = ticks.key
                and coalesce(c.observed_at < at, true))
        insert into {store} as c
        select {name}, key, value, at, at, false from ticks
        where happening = 'Changed' or (happening = 'MayHaveChanged' and exists (
            select from {store} c where clock = {name} and c.key = ticks.key and c.value is distinct from ticks.value))
        order by key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at, observed_at = excluded.observed_at, estimated = false
        where c.observed_at is null or c.observed_at < excluded.observed_at
            or (c.observed_at = excluded.observed_at and not c.estimated and c.value is distinct from excluded.value)",
        stored_key("k", width),
        sql::unnest(&columns),
        sql::aliases("k", width),
    );
    write.query_cached(&statement, &parameters(&arrays)).await?;
    Ok(())
}
