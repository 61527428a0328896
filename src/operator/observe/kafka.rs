//! Observes the pipeline's topics and consumer groups in Kafka.

use std::collections::BTreeMap;

use crate::{
    api::RevisionId,
    document::version::TicketNumber,
    fault::Result,
    operator::{
        decide,
        model::{GroupOffsets, Ownership, View},
        runtime::clients::{Clients, Groups},
    },
    stream::TopicState,
};

/// The state of each topic by its name, or `None` for a topic that is missing.
pub type Topics = BTreeMap<String, Option<TopicState>>;

/// Finds out who uses the pipeline's names in Kafka.
pub async fn owner(clients: &Clients, view: View<'_>) -> Result<Ownership> {
    let owner_group = clients.owner_group(view.names).await?;
    let record = owner_group.read().await;
    let mut ownership = Ownership {
        record: record.inspect_err(|_| clients.close_owner_group())?,
        ..Ownership::default()
    };
    if !view.may_be_anothers(ownership.record.as_ref()) {
        return Ok(ownership);
    }

    let prefix = format!("{}.", view.names.connector());
    for topic in clients.broker()?.admin.topics(&prefix).await? {
        ownership.is_in_use = true;
        // A work topic has the name of the group that reads it.
        if topic.ends_with(".work") && owner_group.has_members(&topic).await? {
            ownership.has_indexers = true;
        }
    }
    Ok(ownership)
}

/// Describes each topic that the pipeline should have.
pub async fn topics(clients: &Clients, view: View<'_>) -> Result<Topics> {
    let mut topics = Topics::new();
    for wanted in decide::capture::topics::wanted(view) {
        let state = clients.broker()?.admin.describe(&wanted).await?;
        topics.insert(wanted.name, state);
    }
    Ok(topics)
}

/// Reads the offsets of each revision that follows the stream and has both its topics.
pub async fn offsets(
    clients: &Clients,
    view: View<'_>,
    topics: &Topics,
    clocks: &BTreeMap<RevisionId, TicketNumber>,
) -> Result<BTreeMap<RevisionId, GroupOffsets>> {
    let mut by_revision = BTreeMap::new();
    for revision in view.state.joined() {
        if !revision.is_following() {
            continue;
        }
        let Some(Some(changes_topic)) = topics.get(&view.names.changes_topic()) else {
            continue;
        };
        let Some(Some(work_topic)) = topics.get(&view.names.work_topic(&revision.id)) else {
            continue;
        };

        let groups = clients.groups(view, &revision.id).await?;
        let clock = clocks.get(&revision.id).copied();
        let offsets = group_offsets(&groups, changes_topic, work_topic, clock).await;
        if offsets.is_err() {
            clients.close_groups(&revision.id);
        }
        by_revision.insert(revision.id.clone(), offsets?);
    }
    Ok(by_revision)
}

async fn group_offsets(
    groups: &Groups,
    changes_topic: &TopicState,
    work_topic: &TopicState,
    clock: Option<TicketNumber>,
) -> Result<GroupOffsets> {
    let changes = groups.changes.offsets(changes_topic.partitions).await?;
    let work = groups.work.offsets(work_topic.partitions).await?;
    Ok(GroupOffsets {
        changes,
        work,
        clock,
    })
}
