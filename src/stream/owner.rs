//! Keeps a pipeline's owner record in Kafka.
//!
//! The record is the metadata of a committed offset, in a consumer group that has no members. Kafka
//! keeps just the newest such text, answers for it in one request, and removes it with its topic.

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer},
};

use super::{
    blocking::BlockingClient,
    cluster::{Cluster, DEADLINE},
    observer::{Observer, ask, new_observer},
    offsets::{add_commit, commits_in, partition_list},
    stamp::Commit,
};
use crate::{api::Names, fault::Result, protocol::owner::OwnerRecord};

pub struct OwnerGroup {
    observer: BlockingClient<Observer>,
    /// The markers topic, for whose one partition the offset is committed.
    topic: String,
}

impl OwnerGroup {
    pub async fn new(cluster: &Cluster, names: &Names) -> Result<Self> {
        Ok(Self {
            observer: new_observer(cluster, &names.owner_group()).await?,
            topic: names.markers_topic(),
        })
    }

    pub async fn read(&self) -> Result<Option<OwnerRecord>> {
        let topic = self.topic.clone();
        let commits = ask(&self.observer, move |observer| {
            let request = partition_list(&topic, [Offset::Invalid])?;
            commits_in(&observer.committed_offsets(request, DEADLINE)?)
        });
        let commit = commits.await?.remove(&0);
        Ok(commit.and_then(|commit| serde_json::from_str(&commit.metadata).ok()))
    }

    /// Replaces the record. The markers topic must exist.
    pub async fn write(&self, record: &OwnerRecord) -> Result<()> {
        let topic = self.topic.clone();
        let commit = Commit {
            offset: 0,
            metadata: serde_json::to_string(record).expect("maps have text keys"),
        };
        ask(&self.observer, move |observer| {
            let mut offsets = TopicPartitionList::new();
            add_commit(&mut offsets, &topic, 0, &commit)?;
            observer.commit(&offsets, CommitMode::Sync)
        })
        .await
    }

    /// Says whether the consumer group of this name has a member.
    pub async fn has_members(&self, group: &str) -> Result<bool> {
        let group = group.to_owned();
        ask(&self.observer, move |observer| {
            let found = observer.fetch_group_list(Some(&group), DEADLINE)?;
            let is_in_use = |state: &str| state != "Empty" && state != "Dead";
            Ok(found.groups().iter().any(|group| is_in_use(group.state())))
        })
        .await
    }
}
