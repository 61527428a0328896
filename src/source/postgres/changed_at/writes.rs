//! Records what a batch of events does to the times of one watched column.

use std::collections::BTreeSet;

use super::{
    moves,
    store::{COMMIT_TIME, Store, TextArray, begin_write, key_from_aliases, parameter_of_type},
    tracing,
};
use crate::{
    document::{
        key::Key,
        plan::{ChangedAtColumn, Plan},
    },
    fault::Result,
    source::{
        changed_at::{ChangedAtUpdates, Round, ValueChangeKind},
        postgres::{
            connection::{client::parameters, pool::Database, transaction::OpenTransaction},
            sql,
        },
    },
};

/// Writes the updates, each round in a transaction of its own. Returns the keys to which a time was
/// carried from an old key, since their documents may have been built before the time arrived.
///
/// An observed time never moves backwards. So nothing changes when events are delivered again, or
/// when a second revision records the same events.
pub async fn record(
    database: &Database,
    plan: &Plan,
    schema: &str,
    watched: &ChangedAtColumn,
    updates: &ChangedAtUpdates,
) -> Result<Vec<Key>> {
    let store = Store::new(watched, schema);
    let mut arrivals = BTreeSet::new();

    for round in &updates.rounds {
        let transaction = begin_write(database, &plan.search_path).await?;
        // The moves come first, since they copy times that the value changes delete.
        arrivals.extend(moves::note(&transaction, &store, round).await?);
        write_value_changes(&transaction, &store, round).await?;
        transaction.commit().await?;
    }

    let transaction = begin_write(database, &plan.search_path).await?;
    let carried_to = tracing::carry_times(&transaction, &store, &updates.rounds, arrivals).await?;
    transaction.commit().await?;
    Ok(carried_to)
}

/// Records each changed value with the time of its commit, and forgets each deleted row.
async fn write_value_changes(
    transaction: &OpenTransaction,
    store: &Store<'_>,
    round: &Round,
) -> Result<()> {
    let mut values = TextArray::new();
    let mut commit_times = TextArray::new();
    let mut happenings = TextArray::new();
    for change in round.value_changes.values() {
        values.push(change.value.clone());
        commit_times.push(Some(change.committed_micros.to_string()));
        happenings.push(Some(name_in_sql(change.happening).into()));
    }

    let mut arrays = store.key_arrays(round.value_changes.keys());
    arrays.extend([values, commit_times, happenings]);
    transaction
        .query_cached(&value_changes_statement(store), &parameters(&arrays))
        .await?;
    Ok(())
}

/// Returns the word by which [`value_changes_statement`] knows a happening.
fn name_in_sql(happening: ValueChangeKind) -> &'static str {
    match happening {
        ValueChangeKind::Changed => "Changed",
        ValueChangeKind::MayHaveChanged => "MayHaveChanged",
        ValueChangeKind::Deleted => "Deleted",
    }
}

/// Returns a statement that takes an array for each key column, and then arrays of the values, the
/// commit times and the happenings.
fn value_changes_statement(store: &Store) -> String {
    let Store {
        watched,
        name,
        times_table,
        ..
    } = store;

    let mut columns = watched.key.clone();
    columns.push(watched.column.clone());
    columns.push(parameter_of_type("int8"));
    columns.push(parameter_of_type("text"));
    let given_rows = sql::unnest(&columns);
    let key_aliases = sql::aliases("k", store.key_width());
    let key = key_from_aliases("k", store.key_width());

    format!(
        "with changes as (
            select {key} as key, value::text, {COMMIT_TIME} as at, happening
            from {given_rows} given ({key_aliases}, value, micros, happening)),
        forgotten as (
            delete from {times_table} c using changes
            where happening = 'Deleted' and c.clock = {name} and c.key = changes.key
                and coalesce(c.observed_at < at, true))
        insert into {times_table} as c
        select {name}, key, value, at, at, false from changes
        where happening = 'Changed' or (happening = 'MayHaveChanged' and exists (
            select from {times_table} c
            where clock = {name} and c.key = changes.key
                and c.value is distinct from changes.value))
        order by key
        on conflict (clock, key) do update
        set value = excluded.value, changed_at = excluded.changed_at,
            observed_at = excluded.observed_at, estimated = false
        where c.observed_at is null or c.observed_at < excluded.observed_at
            or (c.observed_at = excluded.observed_at and not c.estimated
                and c.value is distinct from excluded.value)"
    )
}
