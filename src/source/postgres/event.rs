//! Debezium's JSON.

use serde::Deserialize;

use crate::{
    document::plan::TableName,
    source::{
        event::{Change, Event, Row},
        ticket::Transaction,
    },
};

#[derive(Deserialize)]
struct Envelope<'a> {
    op: char,
    #[serde(borrow)]
    before: Option<Row<'a>>,
    #[serde(borrow)]
    after: Option<Row<'a>>,
    #[serde(borrow)]
    new_key: Option<Row<'a>>,
    source: Source,
}

#[derive(Deserialize)]
struct Source {
    schema: String,
    table: String,
    #[serde(rename = "txId")]
    transaction: Option<u64>,
    ts_us: i64,
    lsn: Option<u64>,
}

pub fn decode(payload: &[u8]) -> Event<'_> {
    if payload.is_empty() {
        return Event::Nothing;
    }
    let Ok(Envelope {
        op,
        before,
        after,
        new_key,
        source,
    }) = serde_json::from_slice(payload)
    else {
        return Event::Unreadable;
    };
    let table = TableName {
        schema: source.schema,
        name: source.table,
    };
    match (op, before.is_some(), after.is_some()) {
        ('t', ..) => Event::Truncate(table),
        ('m', ..) => Event::Nothing,
        ('c' | 'r' | 'u', _, true) | ('d', true, false) => Event::Change(Change {
            table,
            before,
            after,
            is_rekeying: new_key.is_some(),
            new_key,
            is_update: op == 'u',
            transaction: source.transaction.map(|xid| Transaction::Id(xid as u32)),
            committed_micros: source.ts_us,
            lsn: source.lsn.unwrap_or(0),
        }),
        _ => Event::Unreadable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_an_event_is_never_taken_for_one() {
        let source = r#""source":{"schema":"s","table":"t","txId":5,"ts_us":1}"#;
        for payload in [
            "junk".into(),
            "{}".into(),
            "[1]".into(),
            format!(r#"{{"op":"d",{source}}}"#),
            format!(r#"{{"op":"x",{source}}}"#),
        ] {
            assert!(
                matches!(decode(payload.as_bytes()), Event::Unreadable),
                "{payload}"
            );
        }
        let insert = format!(r#"{{"op":"c","before":null,"after":{{"id":1}},{source}}}"#);
        assert!(matches!(
            decode(insert.as_bytes()),
            Event::Change(Change {
                transaction: Some(Transaction::Id(5)),
                ..
            })
        ));
    }
}
