//! Rule 4: an offset is committed only when its work is durable.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::FutureExt;
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance, StreamConsumer},
    error::KafkaError,
};
use tokio::task::block_in_place;

use super::kafka::{Cluster, DEADLINE};
use crate::fault::Result;

const MAX_DELIVERY_BYTES: usize = 4 << 20;
const IDLE: std::time::Duration = std::time::Duration::from_secs(1);

#[derive(Default)]
struct Membership {
    rebalanced: AtomicBool,
}

impl ClientContext for Membership {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::warn!(%error, reason, "Kafka reports an error");
    }
}

impl ConsumerContext for Membership {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, _: &Rebalance<'_>) {
        self.rebalanced.store(true, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct Delivery {
    pub payloads: Vec<Vec<u8>>,
    /// Messages before these were removed unread.
    pub follows_loss: bool,
}

/// A member of a consumer group. Dropping it commits what is done and leaves the group.
pub struct Inbox {
    consumer: Arc<StreamConsumer<Membership>>,
    topic: String,
    /// For each partition, the offset after the last message delivered since it was assigned.
    next: BTreeMap<i32, i64>,
}

impl Inbox {
    pub fn new(cluster: &Cluster, group: &str, topic: &str) -> Result<Self> {
        let settings = [
            ("group.id", group),
            ("partition.assignment.strategy", "roundrobin"),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "500"),
            ("auto.offset.reset", "earliest"),
            // librdkafka commits what `done` has stored, and tries again if that fails.
            ("enable.auto.offset.store", "false"),
            ("auto.commit.interval.ms", "50"),
            ("topic.metadata.refresh.interval.ms", "10000"),
            // These bound memory: a fetch is compressed, and grows some tenfold.
            ("queued.max.messages.kbytes", "2048"),
            ("message.max.bytes", "262144"),
            ("fetch.max.bytes", "524288"),
            ("fetch.queue.backoff.ms", "10"),
            ("receive.message.max.bytes", "100000000"),
        ];
        let consumer: Arc<StreamConsumer<Membership>> = cluster.client(Membership::default(), &settings)?;
        consumer.subscribe(&[topic]).map_err(|error| cluster.context.fault(error))?;
        Ok(Self { consumer, topic: topic.into(), next: BTreeMap::new() })
    }

    /// Waits for one message, then takes what else is there: batches grow under load and vanish at rest.
    pub async fn receive(&mut self, most: usize) -> Delivery {
        let (mut delivery, mut bytes) = (Delivery::default(), 0);
        while delivery.payloads.len() < most && bytes < MAX_DELIVERY_BYTES {
            let received = if delivery.payloads.is_empty() {
                tokio::time::timeout(IDLE, self.consumer.recv()).await.ok()
            } else {
                self.consumer.recv().now_or_never()
            };
            // After a rebalance, what was gathered is read again by whoever has its partition now.
            if self.consumer.context().rebalanced.swap(false, Ordering::Relaxed) {
                self.next.clear();
                delivery.payloads.clear();
            }
            match received {
                Some(Ok(message)) => {
                    let (partition, offset) = (message.partition(), message.offset());
                    let expected = self
                        .next
                        .insert(partition, offset + 1)
                        .unwrap_or_else(|| self.committed(partition).min(offset));
                    // Where Connect writes in transactions, their end marks take offsets too.
                    delivery.follows_loss |=
                        offset < expected || (offset > expected && self.has_lost(partition, expected));
                    bytes += message.payload_len();
                    delivery.payloads.push(message.payload().unwrap_or_default().to_vec());
                }
                Some(Err(error)) => tracing::debug!(%error, "no message"),
                None if delivery.payloads.is_empty() => self.done(),
                None => break,
            }
        }
        delivery
    }

    fn has_lost(&self, partition: i32, offset: i64) -> bool {
        let watermarks = block_in_place(|| self.consumer.fetch_watermarks(&self.topic, partition, DEADLINE));
        !watermarks.is_ok_and(|(start, _)| start <= offset)
    }

    fn committed(&self, partition: i32) -> i64 {
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.topic, partition);
        let committed = block_in_place(|| self.consumer.committed_offsets(list, DEADLINE));
        match committed.ok().and_then(|list| Some(list.elements().first()?.offset())) {
            Some(Offset::Offset(offset)) => offset,
            _ => 0,
        }
    }

    /// Everything received so far is durable.
    pub fn done(&self) {
        // The position is past a transaction's end mark, which is never delivered.
        let positions = self.consumer.position().unwrap_or_default();
        let position = |partition| positions.find_partition(&self.topic, partition)?.offset().to_raw();
        let offsets = self.next.iter().map(|(&partition, &next)| {
            ((self.topic.clone(), partition), Offset::Offset(next.max(position(partition).unwrap_or(0))))
        });
        let stored =
            TopicPartitionList::from_topic_map(&offsets.collect()).and_then(|list| self.consumer.store_offsets(&list));
        if let Err(error) = stored {
            tracing::debug!(%error, "the partitions have moved, and their new owner repeats the work");
        }
    }
}
