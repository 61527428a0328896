//! Writes what events do to the times behind `changedAt`.
//!
//! Each ON DUPLICATE KEY UPDATE assigns from left to right, so the columns that its conditions read
//! come last.

use super::{
    digests::{row_digest, value_digest},
    times::TABLE,
};
use crate::{
    document::{
        key::Key,
        plan::{ChangedAtColumn, Column},
    },
    fault::Result,
    source::{
        changed_at::{ChangedAtUpdates, Happening, Round},
        mysql::{
            connection::pool::Pool,
            sql::{self, own_table},
            types,
        },
    },
};

const COMMITTED: &str = "timestampadd(microsecond, `ip:micros`, cast('1970-01-01' as datetime(6)))";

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
