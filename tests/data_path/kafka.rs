//! The changes topic and the work topic, each with one consumer group.

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use indexpipe::{
    api::Selection,
    fault::Result,
    indexer::loops::Consumer,
    protocol::work::Work,
    stream::Delivery,
    sync::contracts::{QueueMark, WorkQueue},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{
    database::number,
    world::{Client, World},
};

pub const PARTITIONS: usize = 3;
const POLL_EVERY: Duration = Duration::from_millis(200);

pub type Offsets = [usize; PARTITIONS];

pub struct Message {
    payload: Vec<u8>,
    /// The items whose documents are out of date until this message has been handled.
    pub affects: BTreeSet<i64>,
    /// For an event, the state that its commit led to.
    pub state: usize,
    available_at: Instant,
    is_removed: bool,
}

#[derive(Default)]
pub struct Topic {
    partitions: [Vec<Message>; PARTITIONS],
    pub committed: Offsets,
    /// The processes in the group. Partitions are dealt to them in turn.
    members: Vec<String>,
    /// Rises at each rebalance.
    generation: u64,
}

impl Topic {
    pub fn ends(&self) -> Offsets {
        self.partitions.each_ref().map(Vec::len)
    }

    pub fn has_passed(&self, ends: Offsets) -> bool {
        (0..PARTITIONS).all(|partition| self.committed[partition] >= ends[partition])
    }

    pub fn is_idle(&self) -> bool {
        self.has_passed(self.ends())
    }

    /// The messages that will be delivered again if every indexer crashes now.
    pub fn uncommitted(&self) -> impl Iterator<Item = &Message> {
        self.partitions
            .iter()
            .zip(self.committed)
            .flat_map(|(messages, committed)| &messages[committed..])
    }

    pub fn join(&mut self, member: &str) {
        self.members.push(member.into());
        self.generation += 1;
    }

    pub fn leave(&mut self, member: &str) {
        self.members.retain(|other| other != member);
        self.generation += 1;
    }

    pub fn is_assigned(&self, partition: usize, member: &str) -> bool {
        !self.members.is_empty() && self.members[partition % self.members.len()] == member
    }

    /// Holds back the newest message of a partition.
    pub fn delay_newest(&mut self, partition: usize, delay: Duration) {
        self.partitions[partition].last_mut().unwrap().available_at += delay;
    }

    fn append(
        &mut self,
        partition: usize,
        payload: Vec<u8>,
        affects: BTreeSet<i64>,
        state: usize,
        delay: Duration,
    ) {
        let available_at = Instant::now() + delay;
        self.partitions[partition].push(Message {
            payload,
            affects,
            state,
            available_at,
            is_removed: false,
        });
    }
}

impl World {
    /// Debezium passes on the event of the latest commit, after a while.
    pub fn publish(&mut self, partition: usize, event: Vec<u8>, affects: BTreeSet<i64>) {
        if std::mem::take(&mut self.drops_next_event) {
            return self.note_dropped_event(&affects);
        }
        let delay = self.latency() * 4;
        self.changes
            .append(partition, event, affects, self.database.latest(), delay);
    }

    /// Kafka removes the events of one partition that have not been committed.
    pub fn lose_events(&mut self) {
        let partition = self.random.usize(..PARTITIONS);
        self.log(|| format!("events of partition {partition} are lost"));
        for message in &mut self.changes.partitions[partition][self.changes.committed[partition]..]
        {
            message.is_removed = true;
        }
        // A heartbeat follows, and shows the loss.
        self.changes
            .append(partition, Vec::new(), BTreeSet::new(), 0, Duration::ZERO);
        self.losses += 1;
    }

    /// Returns the partition of the item, and the offset after it.
    pub fn send_work(&mut self, work: &Work) -> (usize, usize) {
        self.log(|| format!("work: {}", describe(work)));
        let mut affects = BTreeSet::new();
        if let Work::Index { ids, seen_by, .. } = work {
            affects.extend(ids.iter().map(number));
            if seen_by.is_some() {
                self.note("a wide fan-out");
            }
        }
        // A reindex takes a document out of the index if it is too slow, and then lists it as rejected.
        if let Work::Reindex {
            selection: Selection::Ids(ids),
            ..
        } = work
        {
            affects.extend(ids.iter().map(|id| id.parse::<i64>().unwrap()));
        }
        let partition = self.random.usize(..PARTITIONS);
        self.work.append(
            partition,
            serde_json::to_vec(work).unwrap(),
            affects,
            0,
            Duration::ZERO,
        );
        (partition, self.work.ends()[partition])
    }
}

fn describe(work: &Work) -> String {
    match work {
        Work::Index { ids, .. } if ids.len() > 20 => format!("{} ids", ids.len()),
        Work::Step { run, step, .. } => format!("{run} {step:?}"),
        other => format!("{other:?}"),
    }
}

#[derive(Clone, Copy)]
pub enum Which {
    Changes,
    Work,
}

impl Which {
    fn of(self, world: &mut World) -> &mut Topic {
        match self {
            Self::Changes => &mut world.changes,
            Self::Work => &mut world.work,
        }
    }
}

pub struct Member {
    client: Client,
    topic: Which,
    /// The generation in which `positions` were reached.
    generation: u64,
    positions: Offsets,
}

impl Member {
    pub fn new(client: &Client, topic: Which) -> Self {
        Self {
            client: client.clone(),
            topic,
            generation: 0,
            positions: Offsets::default(),
        }
    }

    fn poll(&mut self, max_messages: usize) -> Delivery {
        let mut world = self.client.world.lock();
        let max_messages = if world.happens(0.3) { 1 } else { max_messages };
        let first_partition = world.random.usize(..PARTITIONS);
        let topic = self.topic.of(&mut world);
        if self.generation != topic.generation {
            self.generation = topic.generation;
            self.positions = topic.committed;
        }

        let mut delivery = Delivery::default();
        for partition in (0..PARTITIONS).map(|turn| (first_partition + turn) % PARTITIONS) {
            if !topic.is_assigned(partition, &self.client.name) {
                continue;
            }
            for message in &topic.partitions[partition][self.positions[partition]..] {
                if !message.is_removed
                    && (delivery.payloads.len() == max_messages
                        || message.available_at > Instant::now())
                {
                    break;
                }
                self.positions[partition] += 1;
                if message.is_removed {
                    delivery.follows_loss = true;
                } else {
                    delivery.payloads.push(message.payload.clone());
                }
            }
        }
        delivery
    }
}

#[async_trait]
impl Consumer for Member {
    async fn receive(&mut self, max_messages: usize, patience: Duration) -> Delivery {
        let deadline = Instant::now() + patience;
        loop {
            let delivery = self.poll(max_messages);
            if !delivery.is_empty() || Instant::now() >= deadline {
                return delivery;
            }
            sleep(POLL_EVERY).await;
        }
    }

    fn commit(&mut self) {
        let mut world = self.client.world.lock();
        let chance_of_loss = world.faults.error;
        let is_lost = world.happens(chance_of_loss);
        let topic = self.topic.of(&mut world);
        if is_lost || self.generation != topic.generation {
            return;
        }

        let mut passed = BTreeSet::new();
        let before = topic.committed;
        for partition in 0..PARTITIONS {
            if topic.is_assigned(partition, &self.client.name) {
                for message in &topic.partitions[partition]
                    [topic.committed[partition]..self.positions[partition]]
                {
                    passed.extend(&message.affects);
                }
                topic.committed[partition] = self.positions[partition];
            }
        }
        let after = topic.committed;
        if after != before {
            let name = ["changes", "work"][self.topic as usize];
            world.log(|| format!("{}: commits {name} {after:?}", self.client.name));
        }
        for id in passed {
            world.check_durable(&i64::to_string(&id));
        }
    }
}

pub struct WorkTopic {
    pub client: Client,
    pub sent_up_to: Mutex<QueueMark>,
}

#[async_trait]
impl WorkQueue for WorkTopic {
    async fn send(&self, work: &Work) -> Result<()> {
        let (partition, end) = self.client.call(|world| world.send_work(work)).await?;
        self.sent_up_to
            .lock()
            .0
            .insert(partition as i32, end as i64);
        Ok(())
    }

    fn mark(&self) -> QueueMark {
        self.sent_up_to.lock().clone()
    }

    fn is_done(&self, mark: &QueueMark) -> bool {
        let committed = self.client.world.lock().work.committed;
        mark.0
            .iter()
            .all(|(&partition, &end)| committed[partition as usize] as i64 >= end)
    }
}
