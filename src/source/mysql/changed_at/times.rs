//! Makes and reads the changed-at table, and aligns it with the user's rows.

use super::digests::{row_digest, value_digest};
use crate::{
    document::{key::KeyRange, plan::ChangedAtColumn},
    fault::Result,
    source::changed_at::NewRows,
    source::mysql::{
        connection::pool::Pool,
        own_schema::{CHANGED_AT_TABLE, own_table},
        read::ranges,
        sql::{self, NO_LIMIT, identifier, literal, where_clause},
        types,
    },
};

pub async fn has_table(pool: &Pool, schema: &str) -> Result<bool> {
    let query = format!(
        "select 1 from information_schema.tables \
         where table_schema = {} and table_name = '{CHANGED_AT_TABLE}'",
        literal(schema)
    );
    Ok(pool.query(&query).await?.has_rows())
}

pub async fn create_table(pool: &Pool, schema: &str) -> Result<()> {
    let database = identifier(schema);
    let table = own_table(schema, CHANGED_AT_TABLE);
    let statements = format!(
        "create database if not exists {database};
         create table if not exists {table} (
           row_digest binary(32) primary key, value_digest binary(32) not null,
           changed_at datetime(6), observed_at datetime(6), estimated boolean not null,
           index (estimated)) engine = InnoDB"
    );
    pool.run(&statements).await?;
    Ok(())
}

/// Returns SQL for the time in a row's `initial` column. It gives null if there is no such column.
pub fn initial_time(watched: &ChangedAtColumn) -> String {
    let value = match &watched.initial {
        Some(column) => sql::column(column),
        None => "null".into(),
    };
    let valid_date = types::if_valid_date(&value, &value);
    format!("cast({valid_date} as datetime(6))")
}

/// Returns a subquery for the time that is recorded for the enclosing query's row.
pub fn recorded_time(watched: &ChangedAtColumn, schema: &str) -> String {
    let watched_table = identifier(&watched.table.name);
    let key: Vec<_> = watched
        .key
        .iter()
        .map(|column| format!("{watched_table}.{}", identifier(&column.name)))
        .collect();

    format!(
        "(select `ip:c`.changed_at from {} as `ip:c` where `ip:c`.row_digest = {})",
        own_table(schema, CHANGED_AT_TABLE),
        row_digest(watched, &key)
    )
}

/// Records a new time for each row in a range whose value differs from the recorded value.
///
/// An event that is still on its way overrides what this writes. Under READ COMMITTED, the
/// statement locks none of the user's rows.
pub async fn align(
    pool: &Pool,
    schema: &str,
    watched: &ChangedAtColumn,
    range: &KeyRange,
    new_rows: NewRows,
) -> Result<()> {
    let table = own_table(schema, CHANGED_AT_TABLE);
    let present_rows = select_present_rows(watched, range, new_rows);
    let is_seeding = new_rows == NewRows::TakeInitialTime;
    let takes_initial = format!("{is_seeding} and row_digest is null");
    // No event has been recorded for the row since this statement read it.
    let is_untouched = "observed_at <=> was_observed";

    let statement = format!(
        "insert into {table} select * from (
           select new_row, new_value, if({takes_initial}, initial, now(6)) as new_time,
                  observed_at as was_observed, not ({takes_initial}) as new_estimated
           from ({present_rows}) as present left join {table} on row_digest = new_row
           where not value_digest <=> new_value) as differing
         order by new_row
         on duplicate key update
           changed_at = if({is_untouched}, new_time, changed_at),
           estimated = if({is_untouched}, new_estimated, estimated),
           value_digest = if({is_untouched}, new_value, value_digest)"
    );
    pool.run(&statement).await?;
    Ok(())
}

/// Counts the times that are only estimates.
pub async fn count_estimated(pool: &Pool, schema: &str) -> Result<i64> {
    let table = own_table(schema, CHANGED_AT_TABLE);
    let query = format!("select count(*) from {table} where estimated = true");
    Ok(pool.query(&query).await?.number())
}

/// Returns a query for the digests and the initial time of each of the user's rows in a range.
fn select_present_rows(watched: &ChangedAtColumn, range: &KeyRange, new_rows: NewRows) -> String {
    let row = row_digest(watched, &sql::columns(&watched.key));
    let value = value_digest(watched, &sql::column(&watched.column));
    let initial = match new_rows {
        NewRows::TakeInitialTime => initial_time(watched),
        NewRows::TakePresentTime => "null".into(),
    };
    let table = sql::table(&watched.table);
    let in_range = where_clause(ranges::conditions(range, &watched.key));

    format!(
        "select {row} as new_row, {value} as new_value, {initial} as initial \
         from {table}{in_range} limit {NO_LIMIT}"
    )
}
