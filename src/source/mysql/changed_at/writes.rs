//! Writes what events do to the times behind `changedAt`.

use super::digests::{row_digest, value_digest};
use crate::{
    document::{
        key::Key,
        plan::{ChangedAtColumn, Column},
    },
    fault::Result,
    source::{
        changed_at::{ChangedAtUpdates, Round, ValueChangeKind},
        mysql::{
            connection::pool::Pool,
            own_schema::{CHANGED_AT_TABLE, own_table},
            passing, sql, types,
        },
    },
};

/// The commit time of a passed row, which comes as microseconds since 1970.
const COMMIT_TIME: &str =
    "timestampadd(microsecond, `ip:micros`, cast('1970-01-01' as datetime(6)))";

/// Writes the updates round by round, and returns the keys to which times were carried.
///
/// An observed time never moves backwards, so replays and a second revision change nothing.
pub async fn record(
    pool: &Pool,
    schema: &str,
    watched: &ChangedAtColumn,
    updates: &ChangedAtUpdates,
) -> Result<Vec<Key>> {
    let table = own_table(schema, CHANGED_AT_TABLE);
    let mut all_new_keys = Vec::new();
    for round in &updates.rounds {
        let departures = round.departures.values();
        let new_keys: Vec<_> = departures
            .filter_map(|departure| departure.to.clone())
            .collect();

        let mut statements = Vec::new();
        if !new_keys.is_empty() {
            statements.push(pass_key_changes(watched, round));
            statements.push(carry_times(&table, watched));
        }
        statements.push(pass_value_changes(watched, round));
        statements.push(apply_value_changes(&table, watched));
        pool.run(&statements.join("; ")).await?;

        all_new_keys.extend(new_keys);
    }
    Ok(all_new_keys)
}

/// Returns the statement that passes each change of key to `carry_times`. A passed row has the old
/// key, the new key and the commit time.
fn pass_key_changes(watched: &ChangedAtColumn, round: &Round) -> String {
    let mut rows = Vec::new();
    for (old_key, departure) in &round.departures {
        let Some(new_key) = &departure.to else {
            continue;
        };
        let mut row = passing::key_inputs(&watched.key, old_key);
        row.extend(passing::key_inputs(&watched.key, new_key));
        row.push(Some(departure.committed_micros.to_string()));
        rows.push(row);
    }
    passing::pass_rows(&rows)
}

/// Returns the statement that copies each row's time from its old key to its new key.
///
/// A change of key comes as a delete and an insert, and each may go to another indexer. The delete
/// copies the time, whether or not the insert has been recorded yet. In doubt the statement does
/// nothing, and the row keeps the time of its insert.
fn carry_times(table: &str, watched: &ChangedAtColumn) -> String {
    let old_key = sql::aliases("k", watched.key.len());
    let new_key = sql::aliases("to", watched.key.len());
    let columns = [&watched.key[..], &watched.key, &[integer_column()]].concat();
    let names = [&old_key[..], &new_key, &["`ip:micros`".into()]].concat();
    let given = passing::passed_rows(&columns, &names);

    let old_row = row_digest(watched, &old_key);
    let new_row = row_digest(watched, &new_key);
    let is_its_insert = "observed_at = new_observed and value_digest = new_value";
    format!(
        "insert into {table} select * from (
           select {new_row} as new_row, value_digest as new_value, changed_at as new_time,
                  {COMMIT_TIME} as new_observed, estimated as new_estimated
           from {given} as given straight_join {table} on row_digest = {old_row}
           where coalesce(observed_at < {COMMIT_TIME}, true)) as moves
         on duplicate key update
           changed_at = if({is_its_insert}, new_time, changed_at),
           estimated = if({is_its_insert}, new_estimated, estimated)"
    )
}

/// Returns the statement that passes each value change to `apply_value_changes`. A passed row has
/// the key, the value, the commit time, and whether the user's row was deleted.
fn pass_value_changes(watched: &ChangedAtColumn, round: &Round) -> String {
    let mut rows = Vec::with_capacity(round.value_changes.len());
    for (key, change) in &round.value_changes {
        let value = change.value.as_ref();
        let is_deleted = change.happening == ValueChangeKind::Deleted;

        let mut row = passing::key_inputs(&watched.key, key);
        row.push(value.map(|value| types::input(&watched.column.ty, value)));
        row.push(Some(change.committed_micros.to_string()));
        row.push(Some(u8::from(is_deleted).to_string()));
        rows.push(row);
    }
    passing::pass_rows(&rows)
}

/// Returns the statements that remove the times of deleted rows, and record those of changed rows.
fn apply_value_changes(table: &str, watched: &ChangedAtColumn) -> String {
    let key = sql::aliases("k", watched.key.len());
    let mut columns = watched.key.clone();
    columns.extend([watched.column.clone(), integer_column(), integer_column()]);
    let mut names = key.clone();
    names.extend(["`ip:value`", "`ip:micros`", "`ip:deleted`"].map(String::from));

    let changes = format!(
        "select {} as new_row, {} as new_value, {COMMIT_TIME} as new_time from {} as given",
        row_digest(watched, &key),
        value_digest(watched, "`ip:value`"),
        passing::passed_rows(&columns, &names)
    );
    let is_newer = "observed_at is null or observed_at < new_time \
                    or (observed_at = new_time and not estimated and value_digest <> new_value)";
    format!(
        "delete {table} from ({changes} where `ip:deleted`) as `ip:changes`
         straight_join {table} on row_digest = new_row
         where coalesce(observed_at < new_time, true);
         insert into {table} select new_row, new_value, new_time, new_time, false
         from ({changes} where not `ip:deleted`) as `ip:changes` order by new_row
         on duplicate key update
           changed_at = if({is_newer}, new_time, changed_at),
           estimated = if({is_newer}, false, estimated),
           value_digest = if({is_newer}, new_value, value_digest),
           observed_at = if({is_newer}, new_time, observed_at)"
    )
}

/// Returns a parameter for a whole number.
fn integer_column() -> Column {
    Column::new("", types::integer())
}
