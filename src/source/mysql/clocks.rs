//! The table behind `changedAt`. It holds digests of keys and of values, so that any type and collation fits one table.
//!
//! `observed_at` is the commit time of the latest event. It keeps replays out, and is null until there is one. Each
//! ON DUPLICATE KEY UPDATE assigns from left to right, so the columns that its conditions read come last.

use super::{
    connection::Pool,
    ranges,
    sql::{self, identifier, list, literal, own_table, where_clause},
    types,
};
use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Column},
        types::Kind,
    },
    fault::Result,
    source::changed_at::{ChangedAtUpdates, Happening, Round},
};

pub const TABLE: &str = "changed_at";
const COMMITTED: &str = "timestampadd(microsecond, `ip:micros`, cast('1970-01-01' as datetime(6)))";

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

/// The same after a migration that gives a number or a time more digits.
fn spelling(column: &Column, value: &str) -> String {
    match column.ty.kind {
        Kind::Number => types::without_last_zeros(&format!("concat({value} + 0.0)")),
        Kind::Date => format!("date_format({value}, '%Y-%m-%d %H:%i:%s.%f')"),
        _ => format!("cast({} as char)", types::key_text(&column.ty, value)),
    }
}

fn digest(parts: impl Iterator<Item = String>) -> String {
    format!("unhex(sha2(json_array({}), 256))", list(parts))
}

fn row_digest(clock: &ChangedAtColumn, key: &[String]) -> String {
    let name =
        [&clock.table.schema, &clock.table.name, &clock.column.name].map(|part| literal(part));
    digest(
        name.into_iter().chain(
            clock
                .key
                .iter()
                .zip(key)
                .map(|(column, value)| spelling(column, value)),
        ),
    )
}

fn value_digest(clock: &ChangedAtColumn, value: &str) -> String {
    digest([spelling(&clock.column, value)].into_iter())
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

/// Never moves an observed time backwards, so replays and a second revision change nothing.
pub async fn record(
    pool: &Pool,
    schema: &str,
    clock: &ChangedAtColumn,
    ticks: &ChangedAtUpdates,
) -> Result<Vec<Key>> {
    let store = own_table(schema, TABLE);
    let mut arrivals = Vec::new();
    for round in &ticks.rounds {
        let mut statements = Vec::new();
        if round
            .departures
            .values()
            .any(|departure| departure.to.is_some())
        {
            statements.push(carry(&store, clock, round));
        }
        statements.push(tick(&store, clock, round));
        pool.run(&statements.join("; ")).await?;
        arrivals.extend(
            round
                .departures
                .values()
                .filter_map(|departure| departure.to.clone()),
        );
    }
    Ok(arrivals)
}

fn number() -> Column {
    Column::new("", types::integer())
}

/// A change of key comes as a delete and an insert, each to its own indexer. The delete copies the row's time to the
/// new key, whether or not the insert has started that clock. In doubt it does nothing, and the clock starts anew.
fn carry(store: &str, clock: &ChangedAtColumn, round: &Round) -> String {
    let (from, to) = (
        sql::aliases("k", clock.key.len()),
        sql::aliases("to", clock.key.len()),
    );
    let moves = round.departures.iter().filter_map(|(from, departure)| {
        let micros = vec![Some(departure.committed_micros.to_string())];
        Some(
            [
                sql::inputs(&clock.key, from),
                sql::inputs(&clock.key, departure.to.as_ref()?),
                micros,
            ]
            .concat(),
        )
    });
    let given = sql::given(
        &[&clock.key[..], &clock.key, &[number()]].concat(),
        &[&from[..], &to, &["`ip:micros`".into()]].concat(),
    );
    let is_its_insert = "observed_at = new_observed and value_digest = new_value";
    format!(
        "{}; insert into {store} select * from (
           select {} as new_row, value_digest as new_value, changed_at as new_time, {COMMITTED} as new_observed, estimated as new_estimated
           from {given} as given straight_join {store} on row_digest = {} where coalesce(observed_at < {COMMITTED}, true)) as moves
         on duplicate key update changed_at = if({is_its_insert}, new_time, changed_at), estimated = if({is_its_insert}, new_estimated, estimated)",
        sql::pass_rows(moves),
        row_digest(clock, &to),
        row_digest(clock, &from)
    )
}

fn tick(store: &str, clock: &ChangedAtColumn, round: &Round) -> String {
    let key = sql::aliases("k", clock.key.len());
    let ticks = round.ticks.iter().map(|(key, tick)| {
        let value = tick
            .value
            .as_ref()
            .map(|value| types::input(&clock.column.ty, value));
        let is_deleted = u8::from(tick.happening == Happening::Deleted);
        [
            sql::inputs(&clock.key, key),
            vec![
                value,
                Some(tick.committed_micros.to_string()),
                Some(is_deleted.to_string()),
            ],
        ]
        .concat()
    });
    let columns = [&clock.key[..], &[clock.column.clone(), number(), number()]].concat();
    let given = sql::given(
        &columns,
        &[
            &key[..],
            &["`ip:value`", "`ip:micros`", "`ip:deleted`"].map(String::from),
        ]
        .concat(),
    );
    let rows = format!(
        "select {} as new_row, {} as new_value, {COMMITTED} as new_time from {given} as given",
        row_digest(clock, &key),
        value_digest(clock, "`ip:value`")
    );
    let wins = "observed_at is null or observed_at < new_time or (observed_at = new_time and not estimated and value_digest <> new_value)";
    format!(
        "{};
         delete {store} from ({rows} where `ip:deleted`) as ticks straight_join {store} on row_digest = new_row
         where coalesce(observed_at < new_time, true);
         insert into {store} select new_row, new_value, new_time, new_time, false from ({rows} where not `ip:deleted`) as ticks order by new_row
         on duplicate key update changed_at = if({wins}, new_time, changed_at), estimated = if({wins}, false, estimated),
           value_digest = if({wins}, new_value, value_digest), observed_at = if({wins}, new_time, observed_at)",
        sql::pass_rows(ticks)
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
