//! Reads one message of the changes topic, which is JSON that Debezium has written.

use serde::Deserialize;

use crate::{
    document::plan::TableName,
    source::{
        debezium::{self, Envelope, Origin},
        event::Event,
        ticket::Transaction,
    },
};

/// The `op` of a logical message, such as a marker. Such a message changes no row.
const LOGICAL_MESSAGE: char = 'm';

/// Returns the event that a message's payload describes.
pub fn decode(payload: &[u8]) -> Event<'_> {
    debezium::decode(payload, |envelope: Envelope<SourceField>| {
        if envelope.op == Some(LOGICAL_MESSAGE) {
            Event::Nothing
        } else {
            envelope.into_event()
        }
    })
}

/// The field `source` of a message, which tells where and when the change was made.
#[derive(Deserialize)]
struct SourceField {
    schema: String,
    table: String,
    #[serde(rename = "txId")]
    transaction_id: Option<u64>,
    #[serde(rename = "ts_us")]
    committed_micros: i64,
    /// The position of the change in the log.
    lsn: Option<u64>,
}

impl From<SourceField> for Origin {
    fn from(source: SourceField) -> Self {
        Self {
            table: TableName {
                schema: source.schema,
                name: source.table,
            },
            transaction: source.transaction_id.map(|id| Transaction::Id(id as u32)),
            committed_micros: source.committed_micros,
            lsn: source.lsn.unwrap_or(0),
        }
    }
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
