//! Debezium's JSON.

use serde::Deserialize;

use super::ddl;
use crate::{
    document::plan::{Plan, TableName},
    source::{
        debezium::{self, Envelope, Origin},
        event::Event,
        ticket::Transaction,
    },
};

#[derive(Deserialize)]
struct Source {
    db: String,
    table: Option<String>,
    /// Set while the connector reads the tables' definitions from the catalog.
    snapshot: Option<String>,
    gtid: Option<String>,
    ts_us: i64,
}

impl From<Source> for Origin {
    fn from(source: Source) -> Self {
        Self {
            table: TableName {
                schema: source.db,
                name: source.table.unwrap_or_default(),
            },
            transaction: source.gtid.map(Transaction::Gtid),
            committed_micros: source.ts_us,
            lsn: 0,
        }
    }
}

pub fn decode<'a>(plan: &Plan, payload: &'a [u8]) -> Event<'a> {
    debezium::decode(payload, |envelope| to_event(plan, envelope))
}

fn to_event<'a>(plan: &Plan, envelope: Envelope<'a, Source>) -> Event<'a> {
    if let Some(statement) = &envelope.ddl {
        let snapshot = envelope.source.snapshot.as_deref();
        let is_from_the_log = matches!(snapshot, None | Some("false"));
        return match ddl::harm(plan, statement) {
            Some(cause) if is_from_the_log => Event::Migration(cause),
            _ => Event::Nothing,
        };
    }

    // The binlog has the whole old row of every update.
    if envelope.op == Some('u') && envelope.before.is_none() {
        return Event::Unreadable;
    }
    envelope.into_event()
}
