//! Looking at topics and consumer groups from outside.

use std::time::Duration;

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
    error::KafkaResult,
    message::{BorrowedMessage, Headers},
    types::RDKafkaErrorCode as Code,
};

use super::{
    blocking::{Blocking, unblock},
    kafka::{Cluster, Context, DEADLINE},
    marker::{self, CONFIG_HEADER, Marker},
};
use crate::fault::Result;

/// By partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offsets {
    pub start: Vec<i64>,
    /// 0 where the group has committed nothing.
    pub committed: Vec<i64>,
    pub end: Vec<i64>,
}

impl Offsets {
    fn done(&self) -> impl Iterator<Item = i64> {
        self.start
            .iter()
            .zip(&self.committed)
            .map(|(start, committed)| *start.max(committed))
    }

    pub fn backlogs(&self) -> impl Iterator<Item = i64> {
        self.end
            .iter()
            .zip(self.done())
            .map(|(end, done)| (end - done).max(0))
    }

    pub fn backlog(&self) -> i64 {
        self.backlogs().sum()
    }

    pub fn has_passed(&self, ends: &[i64]) -> bool {
        ends.len() <= self.committed.len()
            && ends.iter().zip(self.done()).all(|(end, done)| done >= *end)
    }

    /// Partitions whose oldest messages were removed unread, with their new starts.
    pub fn overtaken(&self) -> Vec<(usize, i64)> {
        (0..self.start.len())
            .filter(|&at| self.committed[at] < self.start[at])
            .map(|at| (at, self.start[at]))
            .collect()
    }
}

fn list(topic: &str, offsets: impl IntoIterator<Item = Offset>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    offsets
        .into_iter()
        .zip(0..)
        .try_for_each(|(offset, partition)| list.add_partition_offset(topic, partition, offset))?;
    Ok(list)
}

fn numbers(list: TopicPartitionList) -> KafkaResult<Vec<i64>> {
    let number = |offset| {
        if let Offset::Offset(number) = offset {
            number
        } else {
            0
        }
    };
    list.elements()
        .iter()
        .map(|element| element.error().map(|()| number(element.offset())))
        .collect()
}

fn read(client: &Observer, topic: &str, partitions: i32) -> KafkaResult<Offsets> {
    let each = |offset| list(topic, std::iter::repeat_n(offset, partitions as usize));
    let start = numbers(client.offsets_for_times(each(Offset::Beginning)?, DEADLINE)?)?;
    let committed = numbers(client.committed_offsets(each(Offset::Invalid)?, DEADLINE)?)?;
    let end = numbers(client.offsets_for_times(each(Offset::End)?, DEADLINE)?)?;
    Ok(Offsets {
        start,
        committed,
        end,
    })
}

/// A consumer that never joins its group.
type Observer = BaseConsumer<Context>;

/// A poll that meets a log line comes back as empty as one that meets nothing, and an outage queues many lines.
const EMPTY_POLLS: usize = 200;

/// The messages that wait, without the errors among them.
fn queued(client: &Observer) -> impl Iterator<Item = BorrowedMessage<'_>> {
    std::iter::from_fn(|| (0..EMPTY_POLLS).find_map(|_| client.poll(Duration::ZERO))).flatten()
}

async fn observer(cluster: &Cluster, group: &str) -> Result<Blocking<Observer>> {
    let cluster = cluster.clone();
    let group = group.to_owned();
    unblock(move || {
        let settings = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("session.timeout.ms", "10000"),
            ("auto.offset.reset", "earliest"),
            // A fetch is answered as soon as there is a message, so this only spares the broker empty ones.
            ("fetch.wait.max.ms", "3000"),
        ];
        cluster
            .client(cluster.context.clone(), &settings)
            .map(Blocking::new)
    })
    .await
}

/// A consumer group, seen from outside.
pub struct Group {
    client: Blocking<Observer>,
    topic: String,
}

impl Group {
    pub async fn new(cluster: &Cluster, group: &str, topic: &str) -> Result<Self> {
        Ok(Self {
            client: observer(cluster, group).await?,
            topic: topic.into(),
        })
    }

    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Observer, &str) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let topic = self.topic.clone();
        let call = move |client: &Observer| {
            let result = call(client, &topic);
            // Errors queue up until they are polled for.
            queued(client).for_each(drop);
            result.map_err(|error| client.context().fault(error))
        };
        self.client.call(call).await
    }

    pub async fn offsets(&self, partitions: i32) -> Result<Offsets> {
        self.call(move |client, topic| read(client, topic, partitions))
            .await
    }

    /// Makes the group start from now. False while it has members.
    pub async fn skip_to_end(&self, partitions: i32) -> Result<bool> {
        self.call(move |client, topic| {
            let ends = read(client, topic, partitions)?.end;
            match client.commit(
                &list(topic, ends.into_iter().map(Offset::Offset))?,
                CommitMode::Sync,
            ) {
                Err(error) if error.rdkafka_error_code() == Some(Code::UnknownMemberId) => {
                    Ok(false)
                }
                result => result.map(|()| true),
            }
        })
        .await
    }
}

/// Follows the markers topic from its present end.
pub struct MarkerReader(Blocking<Observer>);

impl MarkerReader {
    pub async fn new(cluster: &Cluster, topic: &str) -> Result<Self> {
        let client = observer(cluster, topic).await?;
        let topic = topic.to_owned();
        let assign = move |client: &Observer| {
            let (_, end) = client.fetch_watermarks(&topic, 0, DEADLINE)?;
            client.assign(&list(&topic, [Offset::Offset(end)])?)
        };
        client
            .call(assign)
            .await
            .map_err(|error| cluster.context.fault(error))?;
        Ok(Self(client))
    }

    pub fn arrived(&self) -> Vec<Marker> {
        let marker = |message: BorrowedMessage| {
            let header = message
                .headers()?
                .iter()
                .find(|header| header.key == CONFIG_HEADER)?;
            marker::parse(message.payload()?, header.value?)
        };
        queued(&self.0).filter_map(marker).collect()
    }
}
