//! Reads and moves the offsets of a consumer group, from outside the group.

use std::collections::BTreeMap;

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer},
    error::KafkaResult,
    types::RDKafkaErrorCode,
};

use super::{
    blocking::BlockingClient,
    cluster::{Cluster, DEADLINE},
    observer::{Observer, ask, new_observer},
    offsets::{Offsets, add_commit, commits_in, partition_list},
    stamp::{Commit, Stamper},
};
use crate::fault::Result;

/// A consumer group that reads one topic, as seen from outside.
pub struct Group {
    observer: BlockingClient<Observer>,
    topic: String,
    stamper: Stamper,
}

impl Group {
    pub async fn new(
        cluster: &Cluster,
        group: &str,
        topic: &str,
        stamper: &Stamper,
    ) -> Result<Self> {
        Ok(Self {
            observer: new_observer(cluster, group).await?,
            topic: topic.into(),
            stamper: stamper.clone(),
        })
    }

    /// Returns the offsets of the topic, which has this many `partitions`, and of the group.
    pub async fn offsets(&self, partitions: i32) -> Result<Offsets> {
        let stamper = self.stamper.clone();
        self.call(move |observer, topic| read_offsets(observer, topic, partitions, &stamper))
            .await
    }

    /// Makes the group start from the topic's present end. Returns false, and changes nothing,
    /// while the group has members.
    pub async fn skip_to_end(&self, partitions: i32) -> Result<bool> {
        let stamper = self.stamper.clone();
        self.call(move |observer, topic| commit_ends(observer, topic, partitions, &stamper))
            .await
    }

    /// Runs `query` with the observer and the topic's name, on a thread that may block.
    async fn call<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Observer, &str) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let topic = self.topic.clone();
        ask(&self.observer, move |observer| query(observer, &topic)).await
    }
}

fn read_offsets(
    observer: &Observer,
    topic: &str,
    partitions: i32,
    stamper: &Stamper,
) -> KafkaResult<Offsets> {
    let all_at = |offset| partition_list(topic, std::iter::repeat_n(offset, partitions as usize));

    let start = observer.offsets_for_times(all_at(Offset::Beginning)?, DEADLINE)?;
    let start = offset_numbers(&start)?;

    let committed = observer.committed_offsets(all_at(Offset::Invalid)?, DEADLINE)?;
    let mut foreign_commits = BTreeMap::new();
    for (partition, commit) in commits_in(&committed)? {
        if let Some(offset) = stamper.last_foreign_offset(&commit) {
            foreign_commits.insert(partition, offset);
        }
    }
    let committed = offset_numbers(&committed)?;

    let end = observer.offsets_for_times(all_at(Offset::End)?, DEADLINE)?;
    let end = offset_numbers(&end)?;

    Ok(Offsets {
        start,
        committed,
        end,
        foreign_commits,
    })
}

/// Commits the end of each partition for the group. Returns false if the group has members.
fn commit_ends(
    observer: &Observer,
    topic: &str,
    partitions: i32,
    stamper: &Stamper,
) -> KafkaResult<bool> {
    let offsets = read_offsets(observer, topic, partitions, stamper)?;
    let mut ends = TopicPartitionList::new();
    for (partition, offset) in (0..).zip(offsets.end) {
        let metadata = stamper.stamp_after(None);
        add_commit(&mut ends, topic, partition, &Commit { offset, metadata })?;
    }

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
