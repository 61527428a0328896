//! Writes work items to a topic.

use std::sync::atomic::{AtomicU32, Ordering};

use rdkafka::producer::{FutureProducer, FutureRecord};

use super::{
    blocking::BlockingClient,
    cluster::{Cluster, ClusterContext, DEADLINE},
};
use crate::fault::Result;

const PRODUCER_SETTINGS: [(&str, &str); 5] = [
    ("acks", "all"),
    ("linger.ms", "0"),
    ("compression.type", "lz4"),
    ("message.timeout.ms", "10000"),
    // The producer refuses a partition that was added since it last fetched the topic's metadata.
    ("topic.metadata.refresh.interval.ms", "10000"),
];

/// A producer that writes to each of a topic's partitions in turn.
pub struct Outbox {
    producer: BlockingClient<FutureProducer<ClusterContext>>,
    context: ClusterContext,
    /// Counts the messages, and so decides which partition gets the next one.
    message_count: AtomicU32,
}

impl Outbox {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let producer = cluster.client(cluster.context.clone(), &PRODUCER_SETTINGS)?;
        Ok(Self {
            producer: BlockingClient::new(producer),
            context: cluster.context.clone(),
            message_count: AtomicU32::new(0),
        })
    }

    /// Writes `message` as JSON to the next of the topic's `partitions`, and waits until the
    /// message is durable. Returns the message's partition, and the offset after the message.
    pub async fn send(
        &self,
        topic: &str,
        partitions: i32,
        message: &impl serde::Serialize,
    ) -> Result<(i32, i64)> {
        let message_number = self.message_count.fetch_add(1, Ordering::Relaxed);
        let partition = (message_number % partitions as u32) as i32;

        let payload = serde_json::to_vec(message).expect("maps have text keys");
        let record = FutureRecord::<(), _>::to(topic)
            .partition(partition)
            .payload(&payload);

        match self.producer.send(record, DEADLINE).await {
            Ok(delivery) => Ok((partition, delivery.offset + 1)),
            Err((error, _unsent)) => Err(self.context.fault(error)),
        }
    }
}
