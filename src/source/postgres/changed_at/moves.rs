//! Notes that a row has left its key, so that the row's time can follow it to its new key.
//!
//! A change of key arrives as a delete and an insert, and the events of the two keys may go to two
//! indexers. So the indexer that gets the delete only notes a *move*, with the time that the row
//! had. The indexer that gets the insert records a time as for any new row. Afterwards, each of
//! them traces the row back through the moves that are known, as `tracing` describes. Whichever
//! indexer comes last finds the whole way.
//!
//! When a row moves to another partition, the delete does not name the new key. Suppose that the
//! key is `(id, region)` and the table is partitioned by `region`. Then `id` is a *steady* part of
//! the key. If `(7, 'eu')` is deleted and just one row has the id 7 now, we take that for a move,
//! and note the new key as `(7, null)`.

use serde::Deserialize;

use super::store::{
    COMMIT_TIME, Store, TextArray, key_from_aliases, key_names, lock_users_table, parameter_of_type,
};
use crate::{
    document::{key::Key, plan::ChangedAtColumn},
    fault::Result,
    source::{
        changed_at::{Departure, Round},
        postgres::{
            connection::{client::parameters, transaction::OpenTransaction},
            sql::{self, identifier},
        },
    },
};

/// How long a move is kept. This is longer than one Kafka partition can be behind another without
/// a gap.
const KEPT_FOR: &str = "7 days";

struct Move<'a> {
    old_key: &'a Key,
    /// The parts of the new key. A part that is not known is `None`.
    new_key: Vec<Option<&'a str>>,
    departure: &'a Departure,
}

/// The only row that has the steady parts of a deleted key.
#[derive(Deserialize)]
struct Successor {
    /// The position of the deleted key among those that were asked about, from 0.
    position: usize,
    key: Vec<Option<String>>,
}

/// Notes a move for each row that has left its key in `round` and lives on under another key.
/// Returns the keys at which those rows may have arrived.
///
/// Call this before the round's value changes are written, which delete the times that it copies.
pub async fn note(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    round: &Round,
) -> Result<Vec<Key>> {
    let mut moves = Vec::new();
    let mut arrivals = Vec::new();
    let mut deleted_keys = Vec::new();

    for (old_key, departure) in &round.departures {
        let Some(new_key) = &departure.to else {
            deleted_keys.push(old_key);
            continue;
        };
        moves.push(Move {
            old_key,
            new_key: new_key.parts().map(Some).collect(),
            departure,
        });
        arrivals.push(new_key.clone());
    }

    // A delete that names no new key may be a move to another partition.
    if !deleted_keys.is_empty() {
        let steady = steady_parts(transaction, store.watched).await?;
        for successor in find_successors(transaction, store, &steady, &deleted_keys).await? {
            let Some(present_key) = Key::new(successor.key) else {
                continue;
            };
            // The row may have moved again since, so only the steady parts of the key that it went
            // to first are known.
            let old_key = deleted_keys[successor.position];
            moves.push(Move {
                old_key,
                new_key: only_steady_parts(old_key, &steady),
                departure: &round.departures[old_key],
            });
            arrivals.push(present_key);
        }
    }

    if !moves.is_empty() {
        insert(transaction, store, &moves).await?;
    }
    Ok(arrivals)
}

/// Returns, for each key column, whether the column keeps its value when a row moves to another
/// partition. The list is empty unless the table is partitioned and one of its indices leads with
/// such a column.
pub async fn steady_parts(
    transaction: &OpenTransaction,
    watched: &ChangedAtColumn,
) -> Result<Vec<bool>> {
    let query = "with steady as (
            select attrelid, attnum, attname from pg_partitioned_table
            join pg_attribute on attrelid = partrelid and attnum <> all(partattrs)
            where partrelid = to_regclass($1) and attname = any($2::text[]))
        select to_json(attname) from steady
        where exists (
            select from steady join pg_index on indrelid = attrelid and indkey[0] = attnum)";
    let table = watched.table.sql();
    let names = key_names(watched);
    let steady_names: Vec<String> = transaction.json(query, &[&table, &names]).await?;

    if steady_names.is_empty() {
        return Ok(Vec::new());
    }
    let is_steady = names.iter().map(|name| steady_names.contains(name));
    Ok(is_steady.collect())
}

/// Returns the parts of `key`, with `None` in place of each part that is not steady.
fn only_steady_parts<'a>(key: &'a Key, steady: &[bool]) -> Vec<Option<&'a str>> {
    let mut parts = Vec::new();
    for (part, &is_steady) in key.parts().zip(steady) {
        parts.push(if is_steady { Some(part) } else { None });
    }
    parts
}

/// Returns a successor for each deleted key whose steady parts are found in exactly one row.
async fn find_successors(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    steady: &[bool],
    deleted_keys: &[&Key],
) -> Result<Vec<Successor>> {
    if steady.is_empty() {
        return Ok(Vec::new());
    }

    let query = successors_query(store.watched, steady);
    let arrays = store.key_arrays(deleted_keys.iter().copied());
    lock_users_table(transaction, &store.watched.table).await?;
    Ok(transaction.json(&query, &parameters(&arrays)).await?)
}

/// Returns a query that takes an array for each key column, and gives [`Successor`]s.
fn successors_query(watched: &ChangedAtColumn, steady: &[bool]) -> String {
    let aliases = sql::each_alias("k", watched.key.len());
    let mut key_parts = Vec::new();
    let mut conditions = Vec::new();
    for (position, column) in watched.key.iter().enumerate() {
        let column = identifier(&column.name);
        key_parts.push(format!("{column}::text collate \"C\""));
        if steady[position] {
            conditions.push(format!("{column} = {}", aliases[position]));
        }
    }

    let users_table = watched.table.sql();
    let given_rows = sql::unnest(&watched.key);
    let key_aliases = sql::list(aliases);
    let key_parts = sql::list(key_parts);
    let has_same_steady_parts = conditions.join(" and ");
    format!(
        r#"select json_build_object('position', "ip:n" - 1, 'key', min(found.key))
        from {given_rows} with ordinality given ({key_aliases}, "ip:n"),
            lateral (
                select array[{key_parts}] as key from {users_table}
                where {has_same_steady_parts} limit 2) found
        group by "ip:n" having count(*) = 1"#
    )
}

/// Stores each move with the value and time of its old key, and deletes the moves that are too old.
async fn insert(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    moves: &[Move<'_>],
) -> Result<()> {
    let mut old_keys = Vec::new();
    let mut new_key_arrays = vec![TextArray::new(); store.key_width()];
    let mut commit_times = TextArray::new();
    let mut log_positions = TextArray::new();
    for moved in moves {
        old_keys.push(moved.old_key);
        for (array, part) in new_key_arrays.iter_mut().zip(&moved.new_key) {
            array.push(part.map(String::from));
        }
        commit_times.push(Some(moved.departure.committed_micros.to_string()));
        log_positions.push(Some(moved.departure.lsn.to_string()));
    }

    let mut arrays = store.key_arrays(old_keys);
    arrays.extend(new_key_arrays);
    arrays.extend([commit_times, log_positions]);
    transaction
        .query_cached(&insert_statement(store), &parameters(&arrays))
        .await?;
    Ok(())
}

/// Returns a statement that takes an array for each column of the old key and of the new key, and
/// then arrays of the commit times and the positions in the log.
fn insert_statement(store: &Store) -> String {
    let Store {
        watched,
        name,
        times_table,
        moves_table,
        ..
    } = store;

    let mut columns = watched.key.clone();
    columns.extend_from_slice(&watched.key);
    columns.push(parameter_of_type("int8"));
    columns.push(parameter_of_type("int8"));
    let given_rows = sql::unnest(&columns);

    let width = store.key_width();
    let old_aliases = sql::aliases("k", width);
    let new_aliases = sql::aliases("to", width);
    let old_key = key_from_aliases("k", width);
    let new_key = key_from_aliases("to", width);

    format!(
        "with moves as (
            select {old_key} as old, {new_key} as new, {COMMIT_TIME} as at, lsn
            from {given_rows} given ({old_aliases}, {new_aliases}, micros, lsn)),
        pruned as (
            delete from {moves_table}
            where clock = {name} and at < (select min(at) from moves) - interval '{KEPT_FOR}')
        insert into {moves_table}
        select {name}, old, new, at, lsn, value, changed_at, observed_at, estimated
        from moves join {times_table}
            on clock = {name} and key = old and coalesce(observed_at <= at, true)
        order by old
        on conflict do nothing"
    )
}
