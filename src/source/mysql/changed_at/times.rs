//! The table behind `changedAt`. It holds digests of keys and of values, so that any type and collation fits one table.
//!
//! `observed_at` is the commit time of the latest event. It keeps replays out, and is null until there is one. Each
//! ON DUPLICATE KEY UPDATE assigns from left to right, so the columns that its conditions read come last.

use super::digests::{row_digest, value_digest};
use crate::{
    document::{
        key::KeyRange,
        plan::{ChangedAtColumn, Column},
    },
    fault::Result,
    source::mysql::{
        connection::pool::Pool,
        read::ranges,
        sql::{self, identifier, literal, own_table, where_clause},
        types,
    },
};

pub const TABLE: &str = "changed_at";

pub async fn exist(pool: &Pool, schema: &str) -> Result<bool> {
    let query = format!(
        "select 1 from information_schema.tables where table_schema = {} and table_name = '{TABLE}'",
        literal(schema)
    );
    Ok(!pool.ask(&query).await?.rows.is_empty())
}

pub async fn create(pool: &Pool, schema: &str) -> Result<()> {
    let statements = format!(
        "create database if not exists {};
         create table if not exists {} (
           row_digest binary(32) primary key, value_digest binary(32) not null, changed_at datetime(6),
           observed_at datetime(6), estimated boolean not null, index (estimated)) engine = InnoDB",
        identifier(schema),
        own_table(schema, TABLE)
    );
    pool.run(&statements).await.map(drop)
}

pub fn initial(clock: &ChangedAtColumn) -> String {
    let column = clock.initial.as_ref().map_or("null".into(), sql::column);
    format!(
        "cast({} as datetime(6))",
        types::if_a_date(&column, &column)
    )
}

pub fn recorded_time(clock: &ChangedAtColumn, schema: &str) -> String {
    let of_the_row = |column: &Column| {
        format!(
            "{}.{}",
            identifier(&clock.table.name),
            identifier(&column.name)
        )
    };
    let key: Vec<_> = clock.key.iter().map(of_the_row).collect();
    format!(
        "(select `ip:c`.changed_at from {} as `ip:c` where `ip:c`.row_digest = {})",
        own_table(schema, TABLE),
        row_digest(clock, &key)
    )
}

/// An event that is still on its way overrides what this writes. Under READ COMMITTED it locks none of the user's rows.
pub async fn align(
    pool: &Pool,
    schema: &str,
    clock: &ChangedAtColumn,
    range: &KeyRange,
    seed: bool,
) -> Result<()> {
    let store = own_table(schema, TABLE);
    let rows = format!(
        "select {} as new_row, {} as new_value, {} as initial from {}{} limit {}",
        row_digest(clock, &sql::columns(&clock.key)),
        value_digest(clock, &sql::column(&clock.column)),
        if seed { initial(clock) } else { "null".into() },
        sql::table(&clock.table),
        where_clause(ranges::conditions(range, &clock.key)),
        sql::NO_LIMIT
    );
    let (is_new, is_untouched) = (
        format!("{seed} and row_digest is null"),
        "observed_at <=> was_observed",
    );
    let statement = format!(
        "insert into {store} select * from (
           select new_row, new_value, if({is_new}, initial, now(6)) as new_time, observed_at as was_observed, not ({is_new}) as new_estimated
           from ({rows}) as present left join {store} on row_digest = new_row where not value_digest <=> new_value) as differing
         order by new_row
         on duplicate key update changed_at = if({is_untouched}, new_time, changed_at),
           estimated = if({is_untouched}, new_estimated, estimated), value_digest = if({is_untouched}, new_value, value_digest)"
    );
    pool.run(&statement).await.map(drop)
}

pub async fn estimated(pool: &Pool, schema: &str) -> Result<i64> {
    let answer = pool
        .ask(&format!(
            "select count(*) from {} where estimated = true",
            own_table(schema, TABLE)
        ))
        .await?;
    Ok(answer.count())
}
