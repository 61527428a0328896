//! Reads and moves the offsets of a consumer group, from outside the group.

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer},
    error::KafkaResult,
    types::RDKafkaErrorCode,
};

use super::{
    blocking::BlockingClient,
    cluster::{Cluster, DEADLINE},
    observer::{Observer, drain_queue, new_observer},
    offsets::{Offsets, partition_list},
};
use crate::fault::Result;

/// A consumer group that reads one topic, as seen from outside.
pub struct Group {
    observer: BlockingClient<Observer>,
    topic: String,
}

impl Group {
    pub async fn new(cluster: &Cluster, group: &str, topic: &str) -> Result<Self> {
        Ok(Self {
            observer: new_observer(cluster, group).await?,
            topic: topic.into(),
        })
    }

    /// Returns the offsets of the topic, which has this many `partitions`, and of the group.
    pub async fn offsets(&self, partitions: i32) -> Result<Offsets> {
        self.call(move |observer, topic| read_offsets(observer, topic, partitions))
            .await
    }

    /// Makes the group start from the topic's present end. Returns false, and changes nothing,
    /// while the group has members.
    pub async fn skip_to_end(&self, partitions: i32) -> Result<bool> {
        self.call(move |observer, topic| commit_ends(observer, topic, partitions))
            .await
    }

    /// Runs `query` with the observer and the topic's name, on a thread that may block.
    async fn call<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Observer, &str) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let topic = self.topic.clone();
        self.observer
            .call(move |observer| {
                let result = query(observer, &topic);
                // Errors pile up in the queue until they are polled for.
                drain_queue(observer);
                result.map_err(|error| observer.context().fault(error))
            })
            .await
    }
}

fn read_offsets(observer: &Observer, topic: &str, partitions: i32) -> KafkaResult<Offsets> {
    let all_at = |offset| partition_list(topic, std::iter::repeat_n(offset, partitions as usize));

    let start = observer.offsets_for_times(all_at(Offset::Beginning)?, DEADLINE)?;
    let start = offset_numbers(&start)?;

    let committed = observer.committed_offsets(all_at(Offset::Invalid)?, DEADLINE)?;
    let committed = offset_numbers(&committed)?;

    let end = observer.offsets_for_times(all_at(Offset::End)?, DEADLINE)?;
    let end = offset_numbers(&end)?;

    Ok(Offsets {
        start,
        committed,
        end,
    })
}

/// Commits the end of each partition for the group. Returns false if the group has members.
fn commit_ends(observer: &Observer, topic: &str, partitions: i32) -> KafkaResult<bool> {
    let ends = read_offsets(observer, topic, partitions)?.end;
    let ends = partition_list(topic, ends.into_iter().map(Offset::Offset))?;

    match observer.commit(&ends, CommitMode::Sync) {
        Ok(()) => Ok(true),
        // While a group has members, Kafka takes commits only from those members.
        Err(error) if error.rdkafka_error_code() == Some(RDKafkaErrorCode::UnknownMemberId) => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Returns each partition's offset as a number, with 0 for a partition that has no offset.
fn offset_numbers(list: &TopicPartitionList) -> KafkaResult<Vec<i64>> {
    let mut numbers = Vec::new();
    for element in list.elements() {
        element.error()?;
        match element.offset() {
            Offset::Offset(number) => numbers.push(number),
            _ => numbers.push(0),
        }
    }
    Ok(numbers)
}
