//! Carries a `changedAt` time to its row's new key.
//!
//! A change of key arrives as a delete and an insert, and each key's events may go to another indexer. So the delete
//! only notes a *move*, with the time that the row had, and the insert starts the clock as for any new row. Afterwards
//! both trace the row back through the moves that are known. Whichever comes last finds the whole way.

use std::collections::BTreeSet;

use super::times::{lock_to_write, moves_table};
use crate::{
    document::{
        key::Key,
        plan::{ChangedAtColumn, Column},
        types::Type,
    },
    fault::Result,
    source::{
        changed_at::{Departure, Happening, Round},
        postgres::{
            connection::pool::{Read, parameters},
            sql::{self, identifier},
        },
    },
};

pub const COMMITTED: &str = "timestamptz 'epoch' + micros * interval '1 microsecond'";
/// Longer than one Kafka partition can be behind another without a gap.
const KEPT_FOR: &str = "7 days";

pub fn unnamed(ty: &str) -> Column {
    Column::new("", Type::builtin(ty))
}

pub fn key_arrays<'a>(
    keys: impl IntoIterator<Item = &'a Key>,
    width: usize,
) -> Vec<Vec<Option<String>>> {
    let owned = |array: Vec<&str>| {
        array
            .into_iter()
            .map(|part| Some(part.to_owned()))
            .collect()
    };
    Key::transpose(keys, width).into_iter().map(owned).collect()
}

/// A key as the store holds it, from the aliases with this stem.
pub fn stored_key(stem: &str, width: usize) -> String {
    format!(
        "array[{}]",
        sql::list((1..=width).map(|n| format!("\"ip:{stem}{n}\"::text")))
    )
}

pub struct Moves<'a> {
    clock: &'a ChangedAtColumn,
    store: String,
    table: String,
    name: String,
    /// Keys to which a row may have come.
    arrivals: BTreeSet<Key>,
}

impl<'a> Moves<'a> {
    pub fn new(clock: &'a ChangedAtColumn, schema: &str) -> Self {
        let (store, name) = (
            ChangedAtColumn::store(schema).sql(),
            sql::literal(&clock.name()),
        );
        Self {
            clock,
            store,
            table: moves_table(schema),
            name,
            arrivals: BTreeSet::new(),
        }
    }

    /// For each key column, whether it stays when a row moves to another partition. Empty unless the table is
    /// partitioned, and an index leads with such a column.
    async fn steady_parts(&self, write: &Read) -> Result<Vec<bool>> {
        let query = "with steady as (
                select attrelid, attnum, attname from pg_partitioned_table
                join pg_attribute on attrelid = partrelid and attnum <> all(partattrs)
                where partrelid = to_regclass($1) and attname = any($2::text[]))
            select to_json(attname) from steady
            where exists (select from steady join pg_index on indrelid = attrelid and indkey[0] = attnum)";
        let names: Vec<_> = self.clock.key.iter().map(|column| &column.name).collect();
        let steady: Vec<String> = write
            .json(query, &[&self.clock.table.sql(), &names])
            .await?;
        Ok(if steady.is_empty() {
            Vec::new()
        } else {
            names.iter().map(|name| steady.contains(name)).collect()
        })
    }

    /// Must come before the round's ticks, which delete the times that it copies.
    pub async fn note(&mut self, write: &Read, round: &Round) -> Result<()> {
        let (mut moves, mut deleted) = (Vec::new(), Vec::new());
        for (from, departure) in &round.departures {
            match &departure.to {
                Some(to) => moves.push((from, to.parts().map(Some).collect(), departure)),
                None => deleted.push((from, departure)),
            }
            self.arrivals.extend(departure.to.clone());
        }
        let steady = if deleted.is_empty() {
            Vec::new()
        } else {
            self.steady_parts(write).await?
        };
        if !steady.is_empty() {
            for (position, now) in self
                .successors(write, &steady, deleted.iter().map(|(from, _)| *from))
                .await?
            {
                let (from, departure) = deleted[position];
                // It may have moved again since, so only the steady parts of its next key are known.
                let to = from
                    .parts()
                    .zip(&steady)
                    .map(|(part, is_steady)| is_steady.then_some(part));
                moves.push((from, to.collect(), departure));
                self.arrivals.insert(now);
            }
        }
        if moves.is_empty() {
            Ok(())
        } else {
            self.insert(write, &moves).await
        }
    }

    /// For each of these keys whose steady parts just one row has now: its position, and that row's key.
    async fn successors(
        &self,
        write: &Read,
        steady: &[bool],
        keys: impl Iterator<Item = &Key>,
    ) -> Result<Vec<(usize, Key)>> {
        let ChangedAtColumn { table, key, .. } = self.clock;
        let paired = key
            .iter()
            .zip(1..)
            .zip(steady)
            .filter(|(_, is_steady)| **is_steady);
        let same: Vec<_> = paired
            .map(|((column, n), _)| format!("{} = \"ip:k{n}\"", identifier(&column.name)))
            .collect();
        let query = format!(
            "select json_build_array(\"ip:n\" - 1, min(found.key)) from {} with ordinality given ({}, \"ip:n\"),
                lateral (select array[{}] as key from {} where {} limit 2) found
            group by \"ip:n\" having count(*) = 1",
            sql::unnest(key),
            sql::aliases("k", key.len()),
            sql::list(key.iter().map(|column| format!("{}::text collate \"C\"", identifier(&column.name)))),
            table.sql(),
            same.join(" and "),
        );
        let arrays = key_arrays(keys, key.len());
        write.batch_execute(&lock_to_write(table)).await?;
        let found: Vec<(usize, Vec<Option<String>>)> =
            write.json(&query, &parameters(&arrays)).await?;
        Ok(found
            .into_iter()
            .filter_map(|(position, parts)| Some((position, Key::new(parts)?)))
            .collect())
    }

    async fn insert(
        &self,
        write: &Read,
        moves: &[(&Key, Vec<Option<&str>>, &Departure)],
    ) -> Result<()> {
        let Self {
            store,
            table,
            name,
            clock,
            ..
        } = self;
        let width = clock.key.len();
        let columns = [
            &clock.key[..],
            &clock.key,
            &[unnamed("int8"), unnamed("int8")],
        ]
        .concat();
        let mut arrays = key_arrays(moves.iter().map(|(from, ..)| *from), width);
        arrays.extend((0..width).map(|part| {
            moves
                .iter()
                .map(|(_, to, _)| to[part].map(String::from))
                .collect()
        }));
        arrays.push(
            moves
                .iter()
                .map(|(.., departure)| Some(departure.committed_micros.to_string()))
                .collect(),
        );
        arrays.push(
            moves
                .iter()
                .map(|(.., departure)| Some(departure.lsn.to_string()))
                .collect(),
        );
        let statement = format!(
            "with moves as (select {} as old, {} as new, {COMMITTED} as at, lsn from {} given ({}, {}, micros, lsn)),
            pruned as (
                delete from {table} where clock = {name} and at < (select min(at) from moves) - interval '{KEPT_FOR}')
            insert into {table}
            select {name}, old, new, at, lsn, value, changed_at, observed_at, estimated
            from moves join {store} on clock = {name} and key = old and coalesce(observed_at <= at, true)
            order by old on conflict do nothing",
            stored_key("k", width),
            stored_key("to", width),
            sql::unnest(&columns),
            sql::aliases("k", width),
            sql::aliases("to", width),
        );
        write.query_cached(&statement, &parameters(&arrays)).await?;
        Ok(())
    }

    /// Must come after the rounds are committed. Gives the keys whose documents may have been built with another time.
    pub async fn trace(mut self, write: &Read, rounds: &[Round]) -> Result<Vec<Key>> {
        let ticks = || {
            rounds
                .iter()
                .flat_map(|round| &round.ticks)
                .filter(|(_, tick)| tick.happening == Happening::Changed)
        };
        let commits: BTreeSet<_> = ticks().map(|(_, tick)| tick.committed_micros).collect();
        let query = format!(
            "select to_json(micros) from unnest($1::int8[]) micros
            where exists (select from {} where clock = {} and at = {COMMITTED} offset 0)",
            self.table, self.name
        );
        let with_moves: Vec<i64> = write.json(&query, &[&Vec::from_iter(commits)]).await?;
        let inserted = ticks().filter(|(_, tick)| with_moves.contains(&tick.committed_micros));
        self.arrivals.extend(inserted.map(|(key, _)| key.clone()));
        if self.arrivals.is_empty() {
            return Ok(Vec::new());
        }
        let statement = self.tracing(&self.steady_parts(write).await?);
        let arrays = key_arrays(&self.arrivals, self.clock.key.len());
        let traced: Vec<Vec<Option<String>>> = write.json(&statement, &parameters(&arrays)).await?;
        Ok(traced.into_iter().filter_map(Key::new).collect())
    }

    /// Goes forward from the arrivals to every key that their rows may have reached, and from each of those back.
    fn tracing(&self, steady: &[bool]) -> String {
        let Self {
            store,
            table,
            name,
            clock,
            ..
        } = self;
        let move_into = |key: &str, at: &str, more: &str| {
            let part = |(is_steady, n): (&bool, usize)| {
                if *is_steady {
                    format!("{key}[{n}]")
                } else {
                    "null".into()
                }
            };
            let steady_part = format!(
                "array[{}]::text[]",
                sql::list(steady.iter().zip(1..).map(part))
            );
            format!(
                "lateral (select * from {table} where clock = {name} and at = {at} and new_key in ({key}, {steady_part})
                    {more} order by lsn desc limit 1) m"
            )
        };
        format!(
            "with recursive reached (key) as (
                select {} from {} given ({})
                union
                select new_key from reached, lateral (
                    select new_key from {table} where clock = {name} and old_key = key offset 0) m),
            way as (
                select c.key, c.observed_at as arrived_at, 1 as steps, m.*
                from reached join {store} c on c.clock = {name} and c.key = reached.key, {}
                where m.value is not distinct from c.value
                union all
                select way.key, arrived_at, steps + 1, m.* from way, {} where m.value is not distinct from way.value),
            origin as (select distinct on (key) * from way order by key, steps desc),
            carried as (
                update {store} c set changed_at = origin.changed_at, estimated = origin.estimated from origin
                where c.clock = {name} and c.key = origin.key and c.observed_at = arrived_at
                    and c.value is not distinct from origin.value and c.changed_at > coalesce(origin.changed_at, '-infinity'))
            select to_json(key) from origin",
            stored_key("k", clock.key.len()),
            sql::unnest(&clock.key),
            sql::aliases("k", clock.key.len()),
            move_into("c.key", "c.observed_at", ""),
            move_into("way.old_key", "way.observed_at", "and (at, lsn) < (way.at, way.lsn)"),
        )
    }
}
