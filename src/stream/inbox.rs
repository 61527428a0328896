//! Rule 4: an offset is committed only when its work is durable.

use std::{
    collections::BTreeMap,
    ops::Range,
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
    error::{KafkaError, KafkaResult},
};
use tokio::task::block_in_place;

use super::kafka::{Cluster, DEADLINE};
use crate::fault::Result;

const MAX_DELIVERY_BYTES: usize = 4 << 20;
/// How often a question is put to Kafka. That gives it about a minute to answer.
const ATTEMPTS: u32 = 10;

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
        let Some(consumer) = self.consumer.upgrade() else {
            return false;
        };
        let committed = committed(&consumer, &self.topic, ends.keys().copied()).unwrap_or_default();
        ends.iter()
            .all(|(partition, end)| committed.get(partition) >= Some(end))
    }

    /// True of one member of the group, but for a moment during a rebalance.
    pub fn has_first_partition(&self) -> bool {
        let assigned = self
            .consumer
            .upgrade()
            .and_then(|consumer| block_in_place(|| consumer.assignment()).ok());
        assigned.is_some_and(|assigned| assigned.find_partition(&self.topic, 0).is_some())
    }
}

/// A partition for which the group has committed nothing is left out.
fn committed(
    consumer: &StreamConsumer<Membership>,
    topic: &str,
    partitions: impl IntoIterator<Item = i32>,
) -> KafkaResult<Ends> {
    let mut list = TopicPartitionList::new();
    for partition in partitions {
        list.add_partition(topic, partition);
    }
    let mut ends = Ends::new();
    for element in block_in_place(|| consumer.committed_offsets(list, DEADLINE))?.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            ends.insert(element.partition(), offset);
        }
    }
    Ok(ends)
}

/// An indexer that cannot tell whether messages were lost must assume so, and that costs a sweep. So it asks again.
fn insist<T>(ask: impl Fn() -> Option<T>) -> Option<T> {
    (0..ATTEMPTS).find_map(|attempt| {
        block_in_place(|| std::thread::sleep(attempt * Duration::from_millis(200)));
        ask()
    })
}

/// Where a message stands in its partition, and when it was written.
#[derive(Clone, Copy, Debug)]
struct Place {
    offset: i64,
    millis: Option<i64>,
}

/// For a message that is not at the `expected` offset. `kept` are the offsets that its partition has now.
fn is_loss(expected: i64, previous: Option<Place>, place: Place, kept: Range<i64>) -> bool {
    // Where Connect writes in transactions, their end marks take offsets too.
    if place.offset > expected {
        return kept.start > expected;
    }
    // The offset has gone back. That is no loss if an old message is delivered again. A newer message means that the
    // topic was replaced, and an end before the expected offset means that it was cut short.
    let is_older =
        place.millis.is_some() && place.millis <= previous.and_then(|previous| previous.millis);
    !is_older || kept.end < expected
}

/// A member of a consumer group. Dropping it commits what is done and leaves the group.
pub struct Inbox {
    consumer: Arc<StreamConsumer<Membership>>,
    topic: String,
    /// For each partition, the last message delivered since it was assigned.
    last: BTreeMap<i32, Place>,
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
        let consumer: Arc<StreamConsumer<Membership>> =
            cluster.client(Membership::default(), &settings)?;
        consumer
            .subscribe(&[topic])
            .map_err(|error| cluster.context.fault(error))?;
        Ok(Self {
            consumer,
            topic: topic.into(),
            last: BTreeMap::new(),
        })
    }

    pub fn progress(&self) -> Progress {
        Progress {
            consumer: Arc::downgrade(&self.consumer),
            topic: self.topic.clone(),
        }
    }

    /// Waits for one message, then takes what else is there. An empty delivery, after `patience`, needs its `done` too.
    pub async fn receive(&mut self, most: usize, patience: Duration) -> Delivery {
        let (mut delivery, mut bytes) = (Delivery::default(), 0);
        while delivery.payloads.len() < most && bytes < MAX_DELIVERY_BYTES {
            let received = if delivery.payloads.is_empty() {
                tokio::time::timeout(patience, self.consumer.recv())
                    .await
                    .ok()
            } else {
                self.consumer.recv().now_or_never()
            };
            // After a rebalance, what was gathered is read again by whoever has its partition now.
            if self
                .consumer
                .context()
                .rebalanced
                .swap(false, Ordering::Relaxed)
            {
                self.last.clear();
                delivery.payloads.clear();
            }
            match received {
                Some(Ok(message)) => {
                    let place = Place {
                        offset: message.offset(),
                        millis: message.timestamp().to_millis(),
                    };
                    let partition = message.partition();
                    let previous = self.last.insert(partition, place);
                    if self.follows_loss(partition, previous, place) {
                        tracing::warn!(
                            topic = self.topic,
                            partition,
                            ?previous,
                            ?place,
                            "messages were removed unread"
                        );
                        delivery.follows_loss = true;
                    }
                    bytes += message.payload_len();
                    delivery
                        .payloads
                        .push(message.payload().unwrap_or_default().to_vec());
                }
                Some(Err(error)) => tracing::debug!(%error, "no message"),
                None => break,
            }
        }
        delivery
    }

    /// `previous` is the message before it, if one was delivered since the partition was assigned.
    fn follows_loss(&self, partition: i32, previous: Option<Place>, place: Place) -> bool {
        let expected = match previous {
            Some(previous) => previous.offset + 1,
            None => {
                let ask = || committed(&self.consumer, &self.topic, [partition]).ok();
                let Some(committed) = insist(ask) else {
                    return true;
                };
                committed
                    .get(&partition)
                    .map_or(0, |&committed| committed.min(place.offset))
            }
        };
        if place.offset == expected {
            return false;
        }
        let ask = || {
            block_in_place(|| {
                self.consumer
                    .fetch_watermarks(&self.topic, partition, DEADLINE)
            })
            .ok()
        };
        let Some((start, end)) = insist(ask) else {
            return true;
        };
        is_loss(expected, previous, place, start..end)
    }

    /// Everything received so far is durable.
    pub fn done(&self) {
        // The position is past a transaction's end mark, which is never delivered.
        let positions = self.consumer.position().unwrap_or_default();
        let position = |partition| {
            positions
                .find_partition(&self.topic, partition)?
                .offset()
                .to_raw()
        };
        let offsets = self.last.iter().map(|(&partition, last)| {
            let next = last.offset + 1;
            (
                (self.topic.clone(), partition),
                Offset::Offset(next.max(position(partition).unwrap_or(0))),
            )
        });
        let stored = TopicPartitionList::from_topic_map(&offsets.collect())
            .and_then(|list| self.consumer.store_offsets(&list));
        // It sends nothing if no offset has moved.
        if let Err(error) =
            stored.and_then(|()| self.consumer.commit_consumer_state(CommitMode::Async))
        {
            tracing::debug!(%error, "the partitions have moved, and their new owner repeats the work");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_comes_again_is_no_loss_and_a_topic_that_was_replaced_or_cut_is() {
        let previous = Some(Place {
            offset: 4,
            millis: Some(100),
        });
        let judge = |offset, millis, kept| is_loss(5, previous, Place { offset, millis }, kept);
        assert!(!judge(7, Some(200), 5..9), "end marks");
        assert!(judge(7, Some(200), 7..9), "retention");
        assert!(
            !judge(0, Some(50), 0..9) && !judge(4, Some(100), 4..5),
            "delivered again"
        );
        assert!(judge(0, Some(200), 0..9), "replaced");
        assert!(judge(0, Some(50), 0..3), "cut short");
        assert!(judge(0, None, 0..9), "not known");
    }
}
