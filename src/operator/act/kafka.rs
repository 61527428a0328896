//! Actions in Kafka.

use crate::{
    fault::Result,
    operator::{
        model::{KafkaAction, Reply, View},
        runtime::clients::Clients,
    },
};

pub async fn perform(clients: &Clients, view: View<'_>, action: &KafkaAction) -> Result<Reply> {
    let broker = clients.broker()?;
    let names = view.names;
    match action {
        KafkaAction::EnsureTopic(topic) => broker.admin.ensure(topic).await?,
        KafkaAction::SkipToEnd { revision, partitions } => {
            return clients.groups(view, revision).await?.changes.skip_to_end(*partitions).await.map(Reply::done_if);
        }
        KafkaAction::Send { revision, work } => {
            broker.outbox.send(&names.work_topic(revision), view.spec().kafka.partitions(), work).await?;
        }
        KafkaAction::RemoveRevision(revision) => {
            for group in [names.changes_group(revision), names.work_group(revision)] {
                if !broker.admin.remove_group(&group).await? {
                    return Ok(Reply::Pending);
                }
            }
            broker.admin.remove_topic(&names.work_topic(revision)).await?;
        }
        KafkaAction::RemoveTopics => {
            for topic in broker.admin.topics(&format!("{}.", names.connector())).await? {
                broker.admin.remove_topic(&topic).await?;
            }
        }
    }
    Ok(Reply::Done)
}
