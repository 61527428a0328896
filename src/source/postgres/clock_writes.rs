//! Writes what events do to a `changedAt` clock.
//!
//! A change of key arrives as a delete and an insert, perhaps at two indexers and in either order. The delete carries
//! the clock to the new key, and the insert leaves alone a clock of the same commit and value.

use std::collections::BTreeMap;

use super::{
    clocks::{lock_to_write, writing},
    database::{Database, Read, parameters},
    sql::{self, identifier},
    ticks::{Happening, Move, Round, Ticks},
};
use crate::{
    document::{
        key::Key,
        plan::{Clock, Column, Plan},
        types::Type,
    },
    fault::Result,
};

const COMMITTED: &str = "timestamptz 'epoch' + micros * interval '1 microsecond'";

struct ClockWriter<'a> {
    write: Read,
    clock: &'a Clock,
    store: String,
    name: String,
}

/// Never moves an observed time backwards, so replays and a second revision change nothing. Gives the keys that clocks
/// were carried to, whose documents may have been built before that.
pub async fn record(database: &Database, plan: &Plan, schema: &str, clock: &Clock, ticks: &Ticks) -> Result<Vec<Key>> {
    let mut arrivals = Vec::new();
    for round in &ticks.rounds {
        let write = writing(database, &plan.search_path).await?;
        let writer = ClockWriter { write, clock, store: Clock::store(schema).sql(), name: sql::literal(&clock.name()) };
        let mut moves = writer.moves_between_partitions(round).await?;
        moves.extend(round.moves.clone());
        arrivals.extend(writer.carry(&moves).await?);
        writer.tick(round).await?;
        writer.write.close("commit").await?;
    }
    Ok(arrivals)
}

fn unnamed(ty: &str) -> Column {
    Column::new("", Type::builtin(ty))
}

fn key_arrays<'a>(keys: impl IntoIterator<Item = &'a Key>, width: usize) -> Vec<Vec<Option<String>>> {
    let owned = |array: Vec<&str>| array.into_iter().map(|part| Some(part.to_owned())).collect();
    Key::transpose(keys, width).into_iter().map(owned).collect()
}

/// A key as the store holds it, from the aliases with this stem.
fn stored_key(stem: &str, width: usize) -> String {
    format!("array[{}]", sql::list((1..=width).map(|n| format!("\"ip:{stem}{n}\"::text"))))
}

impl ClockWriter<'_> {
    /// A row that leaves its partition gives a plain delete. Its new key has the old one's other columns.
    async fn moves_between_partitions(&self, round: &Round) -> Result<BTreeMap<Key, Move>> {
        let deleted: Vec<_> = (round.ticks.iter())
            .filter(|(key, tick)| tick.happening == Happening::Deleted && !round.moves.contains_key(key))
            .collect();
        let Clock { table, key, .. } = self.clock;
        let steady = if deleted.is_empty() { Vec::new() } else { self.steady_columns().await? };
        if steady.is_empty() {
            return Ok(BTreeMap::new());
        }
        let paired = key.iter().zip(1..).filter(|(column, _)| steady.contains(&column.name));
        let same: Vec<_> = paired.map(|(column, n)| format!("{} = \"ip:k{n}\"", identifier(&column.name))).collect();
        let query = format!(
            "select \"ip:n\", found.* from {} with ordinality given ({}, \"ip:n\"),
                lateral (select {} from {} where {} limit 2) found",
            sql::unnest(key),
            sql::aliases("k", key.len()),
            sql::texts(key),
            table.sql(),
            same.join(" and "),
        );
        let arrays = key_arrays(deleted.iter().map(|(key, _)| *key), key.len());
        self.write.batch_execute(&lock_to_write(table)).await?;
        let mut candidates = BTreeMap::<i64, Vec<Key>>::new();
        for row in self.write.query(&query, &parameters(&arrays)).await? {
            let found = Key::new((1..row.len()).map(|column| row.get::<_, Option<&str>>(column)));
            candidates.entry(row.get(0)).or_default().extend(found);
        }
        let mut moves = BTreeMap::new();
        for (position, found) in candidates {
            let (from, tick) = deleted[position as usize - 1];
            if let Ok([to]) = <[Key; 1]>::try_from(found) {
                moves.insert(from.clone(), Move { to, committed_micros: tick.committed_micros });
            }
        }
        Ok(moves)
    }

    /// The key's columns that choose no partition. None unless the table is partitioned, and an index leads with one.
    async fn steady_columns(&self) -> Result<Vec<String>> {
        let query = "with steady as (
                select attrelid, attnum, attname from pg_partitioned_table
                join pg_attribute on attrelid = partrelid and attnum <> all(partattrs)
                where partrelid = to_regclass($1) and attname = any($2::text[]))
            select to_json(attname) from steady
            where exists (select from steady join pg_index on indrelid = attrelid and indkey[0] = attnum)";
        let names: Vec<_> = self.clock.key.iter().map(|column| &column.name).collect();
        Ok(self.write.json(query, &[&self.clock.table.sql(), &names]).await?)
    }

    async fn carry(&self, moves: &BTreeMap<Key, Move>) -> Result<Vec<Key>> {
        if moves.is_empty() {
            return Ok(Vec::new());
        }
        let Self { store, name, .. } = self;
        let width = self.clock.key.len();
        let columns = [&self.clock.key[..], &self.clock.key, &[unnamed("int8")]].concat();
        let mut arrays = key_arrays(moves.keys(), width);
        arrays.extend(key_arrays(moves.values().map(|moved| &moved.to), width));
        arrays.push(moves.values().map(|moved| Some(moved.committed_micros.to_string())).collect());
        let statement = format!(
            "with moves as (select {} as old, {} as new, {COMMITTED} as at from {} given ({}, {}, micros))
            insert into {store} as c
            select distinct on (new) {name}, new, value, changed_at, at, estimated
            from moves join {store} on clock = {name} and key = old and coalesce(observed_at <= at, true)
            order by new
            on conflict (clock, key) do update
            set changed_at = excluded.changed_at, estimated = excluded.estimated
            where c.observed_at = excluded.observed_at and c.value is not distinct from excluded.value",
            stored_key("k", width),
            stored_key("to", width),
            sql::unnest(&columns),
            sql::aliases("k", width),
            sql::aliases("to", width),
        );
        self.write.query_cached(&statement, &parameters(&arrays)).await?;
        // Not only those that this write changed: a repeat must lead to the same documents.
        Ok(moves.values().map(|moved| moved.to.clone()).collect())
    }

    async fn tick(&self, round: &Round) -> Result<()> {
        let Self { store, name, .. } = self;
        let (ticks, width) = (&round.ticks, self.clock.key.len());
        let columns = [&self.clock.key[..], &[self.clock.column.clone(), unnamed("int8"), unnamed("text")]].concat();
        let mut arrays = key_arrays(ticks.keys(), width);
        arrays.push(ticks.values().map(|tick| tick.value.clone()).collect());
        arrays.push(ticks.values().map(|tick| Some(tick.committed_micros.to_string())).collect());
        arrays.push(ticks.values().map(|tick| Some(format!("{:?}", tick.happening))).collect());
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
        self.write.query_cached(&statement, &parameters(&arrays)).await?;
        Ok(())
    }
}
