//! Reads the markers that the operator has sent through the database's log and the connector.

use rdkafka::{
    Message, Offset,
    consumer::Consumer,
    error::KafkaResult,
    message::{BorrowedMessage, Headers},
};
use serde_json::Value;

use super::{
    blocking::BlockingClient,
    cluster::{Cluster, DEADLINE},
    observer::{Observer, new_observer, next_queued_message},
    offsets::partition_list,
};
use crate::fault::Result;

/// The header in which each record names the connector configuration that produced the record. A
/// marker can therefore prove that a new configuration is in force.
pub const CONFIG_HEADER: &str = "indexpipe.config";

/// A marker that has come through the connector.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    /// The text that the operator wrote.
    pub content: String,
    /// The digest of the configuration that the connector had when it passed the marker on.
    pub config: String,
}

/// Follows the markers topic, from where the topic ended when the reader was made.
pub struct MarkerReader {
    observer: BlockingClient<Observer>,
}

impl MarkerReader {
    pub async fn new(cluster: &Cluster, topic: &str) -> Result<Self> {
        // A consumer must name a group even if it commits nothing, and the topic's name will do.
        let observer = new_observer(cluster, topic).await?;

        let topic = topic.to_owned();
        observer
            .call(move |observer| assign_from_end(observer, &topic))
            .await
            .map_err(|error| cluster.context.fault(error))?;
        Ok(Self { observer })
    }

    /// Returns the markers that have arrived since the last call, without waiting for more.
    pub fn arrived(&self) -> Vec<Marker> {
        let mut markers = Vec::new();
        while let Some(message) = next_queued_message(&self.observer) {
            if let Some(marker) = parse_marker(&message) {
                markers.push(marker);
            }
        }
        markers
    }
}

/// Starts the observer at the end of the topic's only partition.
fn assign_from_end(observer: &Observer, topic: &str) -> KafkaResult<()> {
    let (_start, end) = observer.fetch_watermarks(topic, 0, DEADLINE)?;
    observer.assign(&partition_list(topic, [Offset::Offset(end)])?)
}

/// Returns the marker in a record, or `None` if the record is something else.
fn parse_marker(message: &BorrowedMessage) -> Option<Marker> {
    let headers = message.headers()?;
    let config_header = headers.iter().find(|header| header.key == CONFIG_HEADER)?;
    let config = String::from_utf8_lossy(config_header.value?);

    // PostgreSQL's marker is a logical message, and MySQL's is a row.
    let event: Value = serde_json::from_slice(message.payload()?).ok()?;
    let in_logical_message = event["message"]["content"].as_str();
    let in_row = event["after"]["content"].as_str();
    let content = decode_hex(in_logical_message.or(in_row)?)?;

    Some(Marker {
        content: String::from_utf8(content).ok()?,
        config: config.into(),
    })
}

fn decode_hex(hex: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for index in (0..hex.len()).step_by(2) {
        let digits = hex.get(index..index + 2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
    }
    Some(bytes)
}
