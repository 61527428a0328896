//! Reads a topic as a member of a consumer group.
//!
//! An inbox keeps rule 4: an offset is committed only when its work is durable. The caller takes a
//! batch with [`Inbox::receive`], does the work, and then calls [`Inbox::done`]. An inbox also
//! notices when messages were removed from the topic before they were read.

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
    ClientContext, Message, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance, StreamConsumer},
    error::{KafkaError, KafkaResult},
};
use tokio::{task::block_in_place, time::timeout};

use super::{
    cluster::{Cluster, DEADLINE},
    loss::{Place, is_loss},
    offsets::{add_commit, commits_in},
    stamp::{Commit, Stamper},
};
use crate::fault::Result;

/// A delivery takes no further message once its payloads have reached this size.
const MAX_DELIVERY_BYTES: usize = 4 << 20;
/// How often a query about a possible loss is tried. This gives Kafka about a minute to answer.
const QUERY_ATTEMPTS: u32 = 10;
/// The pause before a query grows by this much with each attempt.
const QUERY_PAUSE_STEP: Duration = Duration::from_millis(200);

/// For each partition, the offset after some message.
pub type EndOffsets = BTreeMap<i32, i64>;

type GroupConsumer = StreamConsumer<MemberContext>;

/// A batch of messages.
#[derive(Default)]
pub struct Delivery {
    pub payloads: Vec<Vec<u8>>,
    /// Whether earlier messages were removed from the topic before they were read.
    pub follows_loss: bool,
}

impl Delivery {
    /// Returns true if there is nothing to act on: no message and no loss.
    pub fn is_empty(&self) -> bool {
        self.payloads.is_empty() && !self.follows_loss
    }
}

/// A member of a consumer group. Dropping the inbox commits what is done, and leaves the group.
pub struct Inbox {
    consumer: Arc<GroupConsumer>,
    topic: String,
    /// For each partition, the last message that was delivered since the partition was assigned.
    last_delivered: BTreeMap<i32, Place>,
    stamper: Stamper,
    /// For each partition, the stamp that its commits carry. It is worked out at the partition's
    /// first message, from the commit that the group then has.
    stamps: BTreeMap<i32, String>,
}

impl Inbox {
    /// Makes a consumer in `group`, and subscribes it to `topic`.
    pub fn new(cluster: &Cluster, group: &str, topic: &str, stamper: &Stamper) -> Result<Self> {
        let settings = [
            ("group.id", group),
            ("partition.assignment.strategy", "roundrobin"),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            // This must be longer than a batch of slow lookups may take.
            ("max.poll.interval.ms", "900000"),
            ("auto.offset.reset", "earliest"),
            // Only `done` stores offsets. librdkafka's automatic commit then sends the stored
            // offsets again, in case the commit in `done` has failed.
            ("enable.auto.offset.store", "false"),
            ("auto.commit.interval.ms", "1000"),
            ("fetch.wait.max.ms", "1000"),
            ("topic.metadata.refresh.interval.ms", "10000"),
            // These bound the memory in use. A fetch is compressed, and grows about tenfold when it
            // is unpacked.
            ("queued.max.messages.kbytes", "2048"),
            ("message.max.bytes", "262144"),
            ("fetch.max.bytes", "524288"),
            ("fetch.queue.backoff.ms", "10"),
            ("receive.message.max.bytes", "100000000"),
        ];
        let consumer: Arc<GroupConsumer> = cluster.client(MemberContext::default(), &settings)?;
        consumer
            .subscribe(&[topic])
            .map_err(|error| cluster.context.fault(error))?;

        Ok(Self {
            consumer,
            topic: topic.into(),
            last_delivered: BTreeMap::new(),
            stamper: stamper.clone(),
            stamps: BTreeMap::new(),
        })
    }

    /// Returns a handle through which other loops can ask how far this inbox's group has come.
    pub fn progress(&self) -> GroupProgress {
        GroupProgress {
            consumer: Arc::downgrade(&self.consumer),
            topic: self.topic.clone(),
        }
    }

    /// Waits up to `patience` for one message, and then takes the others that have already arrived,
    /// up to `max_messages` in all.
    ///
    /// The delivery is empty if no message came in time. The caller must call [`Self::done`] for an
    /// empty delivery too.
    pub async fn receive(&mut self, max_messages: usize, patience: Duration) -> Delivery {
        let mut delivery = Delivery::default();
        let mut bytes = 0;
        while delivery.payloads.len() < max_messages && bytes < MAX_DELIVERY_BYTES {
            let received = if delivery.payloads.is_empty() {
                timeout(patience, self.consumer.recv()).await.ok()
            } else {
                self.consumer.recv().now_or_never()
            };

            // After a rebalance, each partition's new owner reads the gathered messages again.
            if self.consumer.context().take_rebalanced() {
                self.last_delivered.clear();
                delivery.payloads.clear();
            }

            let message = match received {
                Some(Ok(message)) => message,
                Some(Err(error)) => {
                    tracing::debug!(%error, "no message");
                    continue;
                }
                None => break,
            };

            let place = Place {
                offset: message.offset(),
                millis: message.timestamp().to_millis(),
            };
            let partition = message.partition();
            bytes += message.payload_len();
            let payload = message.payload().unwrap_or_default();
            delivery.payloads.push(payload.to_vec());
            drop(message);

            let previous = self.last_delivered.insert(partition, place);
            let expected = match previous {
                Some(previous) => Some(previous.offset + 1),
                None => self.begin_partition(partition, place),
            };
            if self.follows_loss(partition, expected, previous, place) {
                tracing::warn!(
                    topic = self.topic,
                    partition,
                    ?previous,
                    ?place,
                    "messages were removed unread"
                );
                delivery.follows_loss = true;
            }
        }
        delivery
    }

    /// Commits the offsets of everything that was received so far. Call this only once the work for
    /// those messages is durable.
    pub fn done(&self) {
        if let Err(error) = self.commit() {
            tracing::debug!(
                %error,
                "the partitions have moved, and their new owner repeats the work"
            );
        }
    }

    fn commit(&self) -> KafkaResult<()> {
        let positions = self.consumer.position().unwrap_or_default();

        let mut offsets = TopicPartitionList::new();
        for (&partition, last) in &self.last_delivered {
            // The consumer's position can be further than the last message. The position is also
            // past a transaction's end mark, which is never delivered.
            let position = positions
                .find_partition(&self.topic, partition)
                .and_then(|element| element.offset().to_raw())
                .unwrap_or(0);
            let commit = Commit {
                offset: position.max(last.offset + 1),
                metadata: self.stamps[&partition].clone(),
            };
            add_commit(&mut offsets, &self.topic, partition, &commit)?;
        }

        self.consumer.store_offsets(&offsets)?;
        // This call sends nothing if no offset has moved.
        self.consumer.commit_consumer_state(CommitMode::Async)
    }

    /// Returns true if messages before the one at `place` were lost, or if Kafka does not tell.
    /// `previous` is the message before it, if one was delivered since the partition was assigned.
    fn follows_loss(
        &self,
        partition: i32,
        expected: Option<i64>,
        previous: Option<Place>,
        place: Place,
    ) -> bool {
        let Some(expected) = expected else {
            return true;
        };
        if place.offset == expected {
            return false;
        }

        let Some(retained) = self.retained_offsets(partition) else {
            return true;
        };
        is_loss(expected, previous, place, retained)
    }

    /// Reads the group's last commit in a newly assigned partition, whose first message has arrived
    /// and is at `first`. Returns the offset at which that message should be, or `None` if Kafka
    /// does not answer.
    fn begin_partition(&mut self, partition: i32, first: Place) -> Option<i64> {
        let commits = retry_query(|| last_commits(&self.consumer, &self.topic, [partition]));
        let last = commits.as_ref().and_then(|commits| commits.get(&partition));
        self.stamps
            .insert(partition, self.stamper.stamp_after(last));

        match commits?.get(&partition) {
            Some(last) => Some(last.offset.min(first.offset)),
            None => Some(0),
        }
    }

    /// Returns the offsets that the partition holds at present, or `None` if Kafka does not answer.
    fn retained_offsets(&self, partition: i32) -> Option<Range<i64>> {
        let (start, end) = retry_query(|| {
            block_in_place(|| {
                self.consumer
                    .fetch_watermarks(&self.topic, partition, DEADLINE)
            })
        })?;
        Some(start..end)
    }
}

/// Tells which partitions an inbox has, and how far its group has come. The handle does not keep
/// the inbox in the group: once the inbox is dropped, every answer is false.
pub struct GroupProgress {
    consumer: Weak<GroupConsumer>,
    topic: String,
}

impl GroupProgress {
    /// Returns true if the group has committed each partition at least up to its offset in `ends`.
    /// Returns false if Kafka does not answer.
    pub fn has_passed(&self, ends: &EndOffsets) -> bool {
        let Some(consumer) = self.consumer.upgrade() else {
            return false;
        };
        let partitions = ends.keys().copied();
        let commits = last_commits(&consumer, &self.topic, partitions).unwrap_or_default();

        ends.iter().all(|(partition, end)| {
            commits
                .get(partition)
                .is_some_and(|last| last.offset >= *end)
        })
    }

    /// Returns true if the inbox has been assigned partition 0. That holds for exactly one member
    /// of the group, except for a moment during a rebalance.
    pub fn has_first_partition(&self) -> bool {
        let Some(consumer) = self.consumer.upgrade() else {
            return false;
        };
        let Ok(assigned) = block_in_place(|| consumer.assignment()) else {
            return false;
        };
        assigned.find_partition(&self.topic, 0).is_some()
    }
}

/// Receives librdkafka's callbacks for a member of a group, and notes when the group rebalances.
#[derive(Default)]
struct MemberContext {
    rebalanced: AtomicBool,
}

impl MemberContext {
    /// Returns true if the group has rebalanced since the last call.
    fn take_rebalanced(&self) -> bool {
        self.rebalanced.swap(false, Ordering::Relaxed)
    }
}

impl ClientContext for MemberContext {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::warn!(%error, reason, "Kafka reports an error");
    }
}

impl ConsumerContext for MemberContext {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, _: &Rebalance<'_>) {
        self.rebalanced.store(true, Ordering::Relaxed);
    }
}

/// Asks Kafka for the group's last commits. A partition for which the group has committed
/// nothing is left out.
fn last_commits(
    consumer: &GroupConsumer,
    topic: &str,
    partitions: impl IntoIterator<Item = i32>,
) -> KafkaResult<BTreeMap<i32, Commit>> {
    let mut request = TopicPartitionList::new();
    for partition in partitions {
        request.add_partition(topic, partition);
    }
    let response = block_in_place(|| consumer.committed_offsets(request, DEADLINE))?;
    commits_in(&response)
}

/// Repeats `query` until it succeeds, and returns `None` if it never does.
///
/// An indexer that cannot tell whether messages were lost must assume that they were, and a loss
/// costs a sweep. So it is worth asking again.
fn retry_query<T>(query: impl Fn() -> KafkaResult<T>) -> Option<T> {
    for attempt in 0..QUERY_ATTEMPTS {
        block_in_place(|| std::thread::sleep(attempt * QUERY_PAUSE_STEP));
        if let Ok(answer) = query() {
            return Some(answer);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;
    use serde_json::json;

    use super::*;
    use crate::{
        net::secrets::Secrets,
        stream::{group::Group, outbox::Outbox},
    };

    #[tokio::test(flavor = "multi_thread")]
    async fn offsets_are_committed_only_once_the_work_is_done() {
        let kafka = MockCluster::new(1).unwrap();
        kafka.create_topic("work", 2, 1).unwrap();
        let spec = json!({"bootstrapServers": kafka.bootstrap_servers()});
        let spec = serde_json::from_value(spec).unwrap();
        let cluster = Cluster::new(&spec, &Secrets::default()).unwrap();

        let outbox = Outbox::new(&cluster).unwrap();
        let mut ends = EndOffsets::new();
        for number in 1..=3 {
            let (partition, end) = outbox.send("work", 2, &number).await.unwrap();
            ends.insert(partition, end);
        }
        assert_eq!(ends, EndOffsets::from([(0, 2), (1, 1)]));

        let stamper = Stamper::new("uid");
        let mut inbox = Inbox::new(&cluster, "indexers", "work", &stamper).unwrap();
        let mut payloads = Vec::new();
        while payloads.len() < 3 {
            let delivery = inbox.receive(2, Duration::from_secs(60)).await;
            assert!(matches!(delivery.payloads.len(), 1 | 2) && !delivery.follows_loss);
            payloads.extend(delivery.payloads);
        }
        payloads.sort();
        assert_eq!(payloads, [b"1", b"2", b"3"]);

        let progress = inbox.progress();
        let group = Group::new(&cluster, "indexers", "work", &stamper)
            .await
            .unwrap();
        assert!(progress.has_first_partition() && !progress.has_passed(&ends));
        assert_eq!(group.offsets(2).await.unwrap().backlog(), 3);

        inbox.done();
        let committed = async {
            while !progress.has_passed(&ends) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        timeout(Duration::from_secs(60), committed).await.unwrap();
        let offsets = group.offsets(2).await.unwrap();
        assert_eq!(offsets.committed, [2, 1]);
        assert!(offsets.foreign_commits.is_empty());

        drop(inbox);
        assert!(!progress.has_first_partition());
    }
}
