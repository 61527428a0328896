//! Actions in Kafka.

use crate::{
    api::{ByteSize, Reason},
    fault::{Fault, Result},
    operator::{
        model::{ActionReply, KafkaAction, View},
        runtime::clients::Clients,
    },
    stream::{Admin, TopicSpec},
};

pub async fn perform(
    clients: &Clients,
    view: View<'_>,
    action: &KafkaAction,
) -> Result<ActionReply> {
    let broker = clients.broker()?;
    let names = view.names;
    match action {
        KafkaAction::EnsureTopic(topic) => return ensure(&broker.admin, view, topic).await,
        KafkaAction::SkipToEnd {
            revision,
            partitions,
        } => {
            let skipped = clients
                .groups(view, revision)
                .await?
                .changes
                .skip_to_end(*partitions)
                .await;
            return skipped
                .map(ActionReply::done_if)
                .inspect_err(|_| clients.close_groups(revision));
        }
        KafkaAction::Send { revision, work } => {
            broker
                .outbox
                .send(
                    &names.work_topic(revision),
                    view.spec().kafka.partitions(),
                    work,
                )
                .await?;
        }
        KafkaAction::Trim { topic, before } => broker.admin.trim(topic, before.as_deref()).await?,
        KafkaAction::RemoveRevision(revision) => {
            for group in [names.changes_group(revision), names.work_group(revision)] {
                if !broker.admin.remove_group(&group).await? {
                    return Ok(ActionReply::Pending);
                }
            }
            broker
                .admin
                .remove_topic(&names.work_topic(revision))
                .await?;
        }
        KafkaAction::RemoveHistoriesBut(kept) => {
            for topic in broker.admin.topics(&names.history_topic_prefix()).await? {
                if Some(&topic) != kept.as_ref() {
                    broker.admin.remove_topic(&topic).await?;
                }
            }
        }
        KafkaAction::RemoveTopics => {
            for topic in broker
                .admin
                .topics(&format!("{}.", names.connector()))
                .await?
            {
                broker.admin.remove_topic(&topic).await?;
            }
        }
    }
    Ok(ActionReply::Done)
}

async fn ensure(admin: &Admin, view: View<'_>, topic: &TopicSpec) -> Result<ActionReply> {
    let refusal = match admin.ensure(topic).await {
        Err(fault) if fault.reason == Reason::KafkaRefused => fault,
        other => return other.map(|()| ActionReply::Done),
    };
    let limit = admin.message_limit(topic).await.ok_or(refusal)?;
    let Some(asked) = view.spec().kafka.max_message_size else {
        return Ok(ActionReply::MessageLimit(limit));
    };
    let message = format!(
        "Kafka refuses messages of {asked} for {}, and takes {}. Lower kafka.maxMessageSize to that, or remove it.",
        topic.name,
        ByteSize(limit)
    );
    Err(Fault::new(Reason::KafkaRefused, message))
}
