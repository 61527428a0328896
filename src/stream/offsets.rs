//! Looking at topics and consumer groups from outside.

use std::time::Duration;

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
    error::KafkaResult,
    message::Headers,
};
use tokio::task::block_in_place;

use super::{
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
        self.start.iter().zip(&self.committed).map(|(start, committed)| *start.max(committed))
    }

    pub fn backlog(&self) -> i64 {
        self.end.iter().zip(self.done()).map(|(end, done)| (end - done).max(0)).sum()
    }

    pub fn has_passed(&self, ends: &[i64]) -> bool {
        ends.len() <= self.committed.len() && ends.iter().zip(self.done()).all(|(end, done)| done >= *end)
    }

    /// Partitions whose oldest messages were removed unread, with their new starts.
    pub fn overtaken(&self) -> Vec<(usize, i64)> {
        (0..self.start.len()).filter(|&at| self.committed[at] < self.start[at]).map(|at| (at, self.start[at])).collect()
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
    let number = |offset| if let Offset::Offset(number) = offset { number } else { 0 };
    list.elements().iter().map(|element| element.error().map(|()| number(element.offset()))).collect()
}

/// A consumer group, seen by a client that never joins it.
pub struct Group {
    client: BaseConsumer<Context>,
    topic: String,
}

impl Group {
    pub fn new(cluster: &Cluster, group: &str, topic: &str) -> Result<Self> {
        let settings = [("group.id", group), ("enable.auto.commit", "false"), ("session.timeout.ms", "10000")];
        Ok(Self { client: cluster.client(cluster.context.clone(), &settings)?, topic: topic.into() })
    }

    fn blocking<T>(&self, call: impl FnOnce() -> KafkaResult<T>) -> Result<T> {
        let result = block_in_place(call);
        // Errors queue up until they are polled for.
        while self.client.poll(Duration::ZERO).is_some() {}
        result.map_err(|error| self.client.context().fault(error))
    }

    pub fn offsets(&self, partitions: i32) -> Result<Offsets> {
        let each = |offset| list(&self.topic, std::iter::repeat_n(offset, partitions as usize));
        self.blocking(|| {
            let start = numbers(self.client.offsets_for_times(each(Offset::Beginning)?, DEADLINE)?)?;
            let committed = numbers(self.client.committed_offsets(each(Offset::Invalid)?, DEADLINE)?)?;
            Ok(Offsets {
                start,
                committed,
                end: numbers(self.client.offsets_for_times(each(Offset::End)?, DEADLINE)?)?,
            })
        })
    }

    /// Makes a group with no members start from now.
    pub fn skip_to_end(&self, partitions: i32) -> Result<()> {
        let ends = self.offsets(partitions)?.end;
        self.blocking(|| {
            self.client.commit(&list(&self.topic, ends.into_iter().map(Offset::Offset))?, CommitMode::Sync)
        })
    }
}

/// Follows the markers topic from its present end.
pub struct MarkerReader(BaseConsumer<Context>);

impl MarkerReader {
    pub fn new(cluster: &Cluster, topic: &str) -> Result<Self> {
        let settings = [("group.id", topic), ("enable.auto.commit", "false"), ("auto.offset.reset", "earliest")];
        let client: BaseConsumer<Context> = cluster.client(cluster.context.clone(), &settings)?;
        let assigned = block_in_place(|| {
            let (_, end) = client.fetch_watermarks(topic, 0, DEADLINE)?;
            client.assign(&list(topic, [Offset::Offset(end)])?)
        });
        assigned.map_err(|error| cluster.context.fault(error))?;
        Ok(Self(client))
    }

    pub fn arrived(&self) -> Vec<Marker> {
        let messages = std::iter::from_fn(|| self.0.poll(Duration::ZERO)).flatten();
        let marker = |message: rdkafka::message::BorrowedMessage| {
            let header = message.headers()?.iter().find(|header| header.key == CONFIG_HEADER)?;
            marker::parse(message.payload()?, header.value?)
        };
        messages.filter_map(marker).collect()
    }
}
