//! Performs the actions in Kafka.

use crate::{
    api::{ByteSize, Names, Reason, RevisionId},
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
    let admin = &broker.admin;
    let names = view.names;
    match action {
        KafkaAction::EnsureTopic(topic) => return ensure_topic(admin, view, topic).await,
        KafkaAction::SkipToEnd {
            revision,
            partitions,
        } => return skip_to_end(clients, view, revision, *partitions).await,
        KafkaAction::Send { revision, work } => {
            let topic = names.work_topic(revision);
            let partitions = view.spec().kafka.partitions();
            broker.outbox.send(&topic, partitions, work).await?;
        }
        KafkaAction::Trim { topic, before } => admin.trim(topic, before.as_deref()).await?,
        KafkaAction::RemoveRevision(revision) => {
            return remove_revision(admin, names, revision).await;
        }
        KafkaAction::RecordOwner(record) => clients.owner_group(names).await?.write(record).await?,
        KafkaAction::RemoveHistoriesExcept(kept) => {
            remove_topics(admin, &names.history_topic_prefix(), kept.as_deref()).await?;
        }
        KafkaAction::RemoveTopics => {
            let prefix = format!("{}.", names.connector());
            remove_topics(admin, &prefix, None).await?;
            admin.remove_group(&names.owner_group()).await?;
        }
    }
    Ok(ActionReply::Done)
}

/// Makes sure that a topic exists with its settings.
///
/// If Kafka refuses the topic's message size, the reply names the size that Kafka takes. That
/// refusal is a fault only if the spec itself asks for the size.
async fn ensure_topic(admin: &Admin, view: View<'_>, topic: &TopicSpec) -> Result<ActionReply> {
    let refusal = match admin.ensure(topic).await {
        Ok(()) => return Ok(ActionReply::Done),
        Err(fault) if fault.reason == Reason::KafkaRefused => fault,
        Err(fault) => return Err(fault),
    };
    let Some(limit) = admin.message_limit(topic).await else {
        return Err(refusal);
    };
    let Some(asked) = view.spec().kafka.max_message_size else {
        return Ok(ActionReply::MessageLimit(limit));
    };

    let message = format!(
        "Kafka refuses messages of {asked} for {}, and takes {}. Lower kafka.maxMessageSize to \
         that, or remove it.",
        topic.name,
        ByteSize(limit)
    );
    Err(Fault::new(Reason::KafkaRefused, message))
}

/// Moves a revision's consumer group to the end of the changes topic.
async fn skip_to_end(
    clients: &Clients,
    view: View<'_>,
    revision: &RevisionId,
    partitions: i32,
) -> Result<ActionReply> {
    let groups = clients.groups(view, revision).await?;
    match groups.changes.skip_to_end(partitions).await {
        Ok(has_skipped) => Ok(ActionReply::done_if(has_skipped)),
        Err(fault) => {
            clients.close_groups(revision);
            Err(fault)
        }
    }
}

/// Removes a revision's two consumer groups, and then its work topic.
async fn remove_revision(
    admin: &Admin,
    names: &Names,
    revision: &RevisionId,
) -> Result<ActionReply> {
    for group in [names.changes_group(revision), names.work_group(revision)] {
        let is_removed = admin.remove_group(&group).await?;
        if !is_removed {
            return Ok(ActionReply::Pending);
        }
    }

    admin.remove_topic(&names.work_topic(revision)).await?;
    Ok(ActionReply::Done)
}

/// Removes every topic whose name begins with `prefix`, except the topic `kept`.
async fn remove_topics(admin: &Admin, prefix: &str, kept: Option<&str>) -> Result<()> {
    for topic in admin.topics(prefix).await? {
        if Some(topic.as_str()) != kept {
            admin.remove_topic(&topic).await?;
        }
    }
    Ok(())
}
