//! Traces a row back through its changes of key, and gives the row the time that it had before.
//!
//! Suppose that a row's price changed on Monday, and that its key went from 1 to 2 on Tuesday and
//! from 2 to 3 on Wednesday. Key 3 at first has Wednesday's time, like any new row. The moves that
//! `moves` has noted lead back from 3 to 2 to 1, with the same price all the way. So key 3 gets
//! Monday's time.

use std::collections::BTreeSet;

use super::{
    moves::steady_parts,
    store::{COMMIT_TIME, Store, key_from_aliases},
};
use crate::{
    document::key::Key,
    fault::Result,
    source::{
        changed_at::{Round, ValueChangeKind},
        postgres::{
            connection::{client::parameters, transaction::OpenTransaction},
            sql,
        },
    },
};

/// Carries times to the keys that rows have moved to. Returns the keys whose documents may have
/// been built with another time.
///
/// `arrivals` has the keys that `moves::note` returned. Call this after `rounds` are committed.
pub async fn carry_times(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    rounds: &[Round],
    mut arrivals: BTreeSet<Key>,
) -> Result<Vec<Key>> {
    arrivals.extend(keys_changed_beside_a_move(transaction, store, rounds).await?);
    if arrivals.is_empty() {
        return Ok(Vec::new());
    }

    let steady = steady_parts(transaction, store.watched).await?;
    let statement = carry_statement(store, &steady);
    let arrays = store.key_arrays(&arrivals);
    let traced: Vec<Vec<Option<String>>> =
        transaction.json(&statement, &parameters(&arrays)).await?;
    Ok(traced.into_iter().filter_map(Key::new).collect())
}

/// Returns the keys that got a value in a commit for which a move is known. Each may be the insert
/// of a change of key whose delete went to another indexer.
async fn keys_changed_beside_a_move(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    rounds: &[Round],
) -> Result<Vec<Key>> {
    let mut changes = Vec::new();
    let mut commit_times = BTreeSet::new();
    for round in rounds {
        for (key, change) in &round.value_changes {
            if change.happening == ValueChangeKind::Changed {
                changes.push((key, change.committed_micros));
                commit_times.insert(change.committed_micros);
            }
        }
    }

    let Store {
        name, moves_table, ..
    } = store;
    let query = format!(
        "select to_json(micros) from unnest($1::int8[]) micros
        where exists (
            select from {moves_table} where clock = {name} and at = {COMMIT_TIME} offset 0)"
    );
    let commit_times: Vec<i64> = commit_times.into_iter().collect();
    let times_of_moves: Vec<i64> = transaction.json(&query, &[&commit_times]).await?;

    let mut keys = Vec::new();
    for (key, commit_time) in changes {
        if times_of_moves.contains(&commit_time) {
            keys.push(key.clone());
        }
    }
    Ok(keys)
}

/// Returns a statement that takes the arrivals as an array for each key column. It has four steps:
///
/// 1. `reached` goes forward from the arrivals, to every key that their rows may have reached.
/// 2. `way` goes back from each of those keys, move by move, while the value stays the same.
/// 3. `origin` keeps the earliest move of each way.
/// 4. `carried` gives each key the time of its origin, if that time is earlier than the key's own.
fn carry_statement(store: &Store, steady: &[bool]) -> String {
    let Store {
        watched,
        name,
        times_table,
        moves_table,
        ..
    } = store;
    let given_rows = sql::unnest(&watched.key);
    let key_aliases = sql::aliases("k", store.key_width());
    let key = key_from_aliases("k", store.key_width());
    let leads_to_key = new_key_condition("c.key", steady);
    let leads_to_old_key = new_key_condition("way.old_key", steady);

    format!(
        "with recursive reached (key) as (
            select {key} from {given_rows} given ({key_aliases})
            union
            select new_key from reached, lateral (
                select new_key from {moves_table}
                where clock = {name} and old_key = key offset 0) m),
        way as (
            select c.key, c.observed_at as arrived_at, 1 as steps, m.*
            from reached join {times_table} c on c.clock = {name} and c.key = reached.key, lateral (
                select * from {moves_table}
                where clock = {name} and at = c.observed_at and {leads_to_key}
                order by lsn desc limit 1) m
            where m.value is not distinct from c.value
            union all
            select way.key, arrived_at, steps + 1, m.*
            from way, lateral (
                select * from {moves_table}
                where clock = {name} and at = way.observed_at and {leads_to_old_key}
                    and (at, lsn) < (way.at, way.lsn)
                order by lsn desc limit 1) m
            where m.value is not distinct from way.value),
        origin as (select distinct on (key) * from way order by key, steps desc),
        carried as (
            update {times_table} c set changed_at = origin.changed_at, estimated = origin.estimated
            from origin
            where c.clock = {name} and c.key = origin.key and c.observed_at = arrived_at
                and c.value is not distinct from origin.value
                and c.changed_at > coalesce(origin.changed_at, '-infinity'))
        select to_json(key) from origin"
    )
}

/// Returns a condition that holds for a move to `key`. A move to another partition has only the
/// steady parts of its new key, and nulls for the other parts.
fn new_key_condition(key: &str, steady: &[bool]) -> String {
    let mut parts = Vec::new();
    for (&is_steady, number) in steady.iter().zip(1..) {
        if is_steady {
            parts.push(format!("{key}[{number}]"));
        } else {
            parts.push("null".into());
        }
    }
    format!("new_key in ({key}, array[{}]::text[])", sql::list(parts))
}
