//! Debezium's JSON.

use serde::Deserialize;

use crate::{
    document::plan::TableName,
    source::{
        debezium::{self, Envelope, Origin},
        event::Event,
        ticket::Transaction,
    },
};

#[derive(Deserialize)]
struct Source {
    schema: String,
    table: String,
    #[serde(rename = "txId")]
    transaction: Option<u64>,
    ts_us: i64,
    lsn: Option<u64>,
}

impl From<Source> for Origin {
    fn from(source: Source) -> Self {
        Self {
            table: TableName {
                schema: source.schema,
                name: source.table,
            },
            transaction: source.transaction.map(|xid| Transaction::Id(xid as u32)),
            committed_micros: source.ts_us,
            lsn: source.lsn.unwrap_or(0),
        }
    }
}

pub fn decode(payload: &[u8]) -> Event<'_> {
    debezium::decode(payload, |envelope: Envelope<Source>| match envelope.op {
        // A logical message, such as a marker.
        Some('m') => Event::Nothing,
        _ => envelope.into_event(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::event::Change;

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
