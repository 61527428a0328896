//! How far a consumer group has come in a topic.

use std::collections::BTreeMap;

use rdkafka::{Offset, TopicPartitionList, error::KafkaResult};

use super::stamp::Commit;

/// A topic's offsets, and a group's place among them. Each `Vec` is indexed by partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offsets {
    /// The offset of the oldest message that the partition still holds.
    pub start: Vec<i64>,
    /// The offset that the group has committed, or 0 if the group has committed nothing.
    pub committed: Vec<i64>,
    /// The offset after the partition's newest message.
    pub end: Vec<i64>,
    /// The offset of the last commit that was not the pipeline's, for each partition that has had
    /// one.
    pub foreign_commits: BTreeMap<i32, i64>,
}

impl Offsets {
    /// Returns the number of messages that wait for the group in each partition.
    pub fn backlogs(&self) -> impl Iterator<Item = i64> {
        self.end
            .iter()
            .zip(self.next_to_read())
            .map(|(end, next)| (end - next).max(0))
    }

    /// Returns the number of messages that wait for the group in all partitions together.
    pub fn backlog(&self) -> i64 {
        self.backlogs().sum()
    }

    /// Returns true if, in each partition, the group has nothing left to read before the offset in
    /// `ends`.
    pub fn has_passed(&self, ends: &[i64]) -> bool {
        if ends.len() > self.committed.len() {
            return false;
        }
        ends.iter()
            .zip(self.next_to_read())
            .all(|(&end, next)| next >= end)
    }

    /// Returns the partitions whose oldest messages were removed before the group had read them.
    /// Each pair is a partition's number and the offset at which that partition starts.
    pub fn overtaken(&self) -> Vec<(usize, i64)> {
        let mut overtaken = Vec::new();
        for (partition, &start) in self.start.iter().enumerate() {
            if self.committed[partition] < start {
                overtaken.push((partition, start));
            }
        }
        overtaken
    }

    /// Returns the offset from which the group would go on in each partition. That is the committed
    /// offset, or the partition's start if the messages at the committed offset are gone.
    fn next_to_read(&self) -> impl Iterator<Item = i64> {
        self.start
            .iter()
            .zip(&self.committed)
            .map(|(&start, &committed)| start.max(committed))
    }
}

/// Lists the topic's partitions from 0 on, each with the next of `offsets`.
pub(super) fn partition_list(
    topic: &str,
    offsets: impl IntoIterator<Item = Offset>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in (0..).zip(offsets) {
        list.add_partition_offset(topic, partition, offset)?;
    }
    Ok(list)
}

/// Reads Kafka's answer about a group's commits. A partition for which the group has committed
/// nothing is left out.
pub(super) fn commits_in(answer: &TopicPartitionList) -> KafkaResult<BTreeMap<i32, Commit>> {
    let mut commits = BTreeMap::new();
    for element in answer.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            let metadata = element.metadata().into();
            commits.insert(element.partition(), Commit { offset, metadata });
        }
    }
    Ok(commits)
}

/// Adds a commit to a list of the offsets to commit.
pub(super) fn add_commit(
    list: &mut TopicPartitionList,
    topic: &str,
    partition: i32,
    commit: &Commit,
) -> KafkaResult<()> {
    let mut element = list.add_partition(topic, partition);
    element.set_metadata(&commit.metadata);
    element.set_offset(Offset::Offset(commit.offset))
}
