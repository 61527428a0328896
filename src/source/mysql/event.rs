//! Debezium's JSON.

use serde::Deserialize;

use super::ddl;
use crate::{
    document::plan::{Plan, TableName},
    source::{
        event::{Change, Event, Row},
        ticket::Transaction,
    },
};

#[derive(Deserialize)]
struct Envelope<'a> {
    op: Option<char>,
    #[serde(borrow)]
    before: Option<Row<'a>>,
    #[serde(borrow)]
    after: Option<Row<'a>>,
    #[serde(borrow)]
    new_key: Option<Row<'a>>,
    #[serde(borrow)]
    old_key: Option<Row<'a>>,
    ddl: Option<String>,
    source: Source,
}

#[derive(Deserialize)]
struct Source {
    db: String,
    table: Option<String>,
    /// Set while the connector reads the tables' definitions from the catalog.
    snapshot: Option<String>,
    gtid: Option<String>,
    ts_us: i64,
}

pub fn decode<'a>(plan: &Plan, payload: &'a [u8]) -> Event<'a> {
    if payload.is_empty() {
        return Event::Nothing;
    }
    let Ok(Envelope {
        op,
        before,
        after,
        new_key,
        old_key,
        ddl,
        source,
    }) = serde_json::from_slice(payload)
    else {
        return Event::Unreadable;
    };
    if let Some(statement) = ddl {
        let is_from_the_log = source.snapshot.is_none_or(|snapshot| snapshot == "false");
        return ddl::harm(plan, &statement)
            .filter(|_| is_from_the_log)
            .map_or(Event::Nothing, Event::Migration);
    }
    let table = TableName {
        schema: source.db,
        name: source.table.unwrap_or_default(),
    };
    match (op, before.is_some(), after.is_some()) {
        (Some('t'), ..) => Event::Truncate(table),
        (Some('c' | 'r'), _, true) | (Some('u'), true, true) | (Some('d'), true, false) => {
            Event::Change(Change {
                table,
                before,
                after,
                is_rekeying: new_key.is_some() || old_key.is_some(),
                new_key,
                is_update: op == Some('u'),
                transaction: source.gtid.map(Transaction::Gtid),
                committed_micros: source.ts_us,
                lsn: 0,
            })
        }
        _ => Event::Unreadable,
    }
}
