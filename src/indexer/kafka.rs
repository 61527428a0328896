//! Kafka's topics as the indexer's consumers and as its work queue.

use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::loops::Consumer;
use crate::{
    fault::Result,
    protocol::{indexer_config::IndexerConfig, work::Work},
    stream::{Cluster, Delivery, GroupProgress, Inbox, Outbox},
    sync::contracts::{QueueMark, WorkQueue},
};

#[async_trait]
impl Consumer for Inbox {
    async fn receive(&mut self, max_messages: usize, patience: Duration) -> Delivery {
        Inbox::receive(self, max_messages, patience).await
    }

    fn commit(&mut self) {
        self.done();
    }
}

pub struct WorkTopic {
    config: IndexerConfig,
    outbox: Outbox,
    /// Of the consumer group that does the work.
    progress: GroupProgress,
    sent_up_to: Mutex<QueueMark>,
}

impl WorkTopic {
    pub fn new(config: &IndexerConfig, cluster: &Cluster, progress: GroupProgress) -> Result<Self> {
        Ok(Self {
            config: config.clone(),
            outbox: Outbox::new(cluster)?,
            progress,
            sent_up_to: Mutex::default(),
        })
    }
}

#[async_trait]
impl WorkQueue for WorkTopic {
    async fn send(&self, work: &Work) -> Result<()> {
        let topic = self.config.names.work_topic(&self.config.revision);
        let (partition, end) = self
            .outbox
            .send(&topic, self.config.kafka.partitions(), work)
            .await?;
        self.sent_up_to.lock().0.insert(partition, end);
        Ok(())
    }

    fn mark(&self) -> QueueMark {
        self.sent_up_to.lock().clone()
    }

    fn is_done(&self, mark: &QueueMark) -> bool {
        self.progress.has_passed(&mark.0)
    }
}
