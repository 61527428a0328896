//! Rule 4: an offset is committed only when its work is durable.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance, StreamConsumer},
    error::KafkaError,
    topic_partition_list::TopicPartitionListElem,
};
use tokio::task::block_in_place;

use super::kafka::{Cluster, DEADLINE};
use crate::fault::Result;

const MAX_DELIVERY_BYTES: usize = 4 << 20;

/// By partition, the offset after some message.
pub type Ends = BTreeMap<i32, i64>;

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

impl Delivery {
    pub fn is_empty(&self) -> bool {
        self.payloads.is_empty() && !self.follows_loss
    }
}

/// An inbox's place in its group, and how far that has come.
pub struct Progress {
    consumer: Weak<StreamConsumer<Membership>>,
    topic: String,
}

impl Progress {
    /// False as well if Kafka does not say.
    pub fn has_passed(&self, ends: &Ends) -> bool {
        let Some(consumer) = self.consumer.upgrade() else { return false };
        let committed = committed(&consumer, &self.topic, ends.keys().copied());
        ends.iter().all(|(partition, end)| committed.get(partition) >= Some(end))
    }

    /// True of one member of the group, but for a moment during a rebalance.
    pub fn has_first_partition(&self) -> bool {
        let assigned = self.consumer.upgrade().and_then(|consumer| block_in_place(|| consumer.assignment()).ok());
        assigned.is_some_and(|assigned| assigned.find_partition(&self.topic, 0).is_some())
    }
}

fn committed(consumer: &StreamConsumer<Membership>, topic: &str, partitions: impl IntoIterator<Item = i32>) -> Ends {
    let mut list = TopicPartitionList::new();
    for partition in partitions {
        list.add_partition(topic, partition);
    }
    let list = block_in_place(|| consumer.committed_offsets(list, DEADLINE)).unwrap_or_default();
    let end = |element: &TopicPartitionListElem| match element.offset() {
        Offset::Offset(offset) => Some((element.partition(), offset)),
        _ => None,
    };
    list.elements().iter().filter_map(end).collect()
}

/// A member of a consumer group. Dropping it commits what is done and leaves the group.
pub struct Inbox {
    consumer: Arc<StreamConsumer<Membership>>,
    topic: String,
    /// For each partition, the offset after the last message delivered since it was assigned.
    next: Ends,
}

impl Inbox {
    pub fn new(cluster: &Cluster, group: &str, topic: &str) -> Result<Self> {
        let settings = [
            ("group.id", group),
            ("partition.assignment.strategy", "roundrobin"),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            // Longer than a batch of slow lookups may take.
            ("max.poll.interval.ms", "900000"),
            ("auto.offset.reset", "earliest"),
            // librdkafka commits again what `done` has stored, in case its own commit has failed.
            ("enable.auto.offset.store", "false"),
            ("auto.commit.interval.ms", "1000"),
            ("fetch.wait.max.ms", "1000"),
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

    pub fn progress(&self) -> Progress {
        Progress { consumer: Arc::downgrade(&self.consumer), topic: self.topic.clone() }
    }

    /// Waits for one message, then takes what else is there. An empty delivery, after `patience`, needs its `done` too.
    pub async fn receive(&mut self, most: usize, patience: Duration) -> Delivery {
        let (mut delivery, mut bytes) = (Delivery::default(), 0);
        while delivery.payloads.len() < most && bytes < MAX_DELIVERY_BYTES {
            let received = if delivery.payloads.is_empty() {
                tokio::time::timeout(patience, self.consumer.recv()).await.ok()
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
        committed(&self.consumer, &self.topic, [partition]).remove(&partition).unwrap_or(0)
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
        // It sends nothing if no offset has moved.
        if let Err(error) = stored.and_then(|()| self.consumer.commit_consumer_state(CommitMode::Async)) {
            tracing::debug!(%error, "the partitions have moved, and their new owner repeats the work");
        }
    }
}
