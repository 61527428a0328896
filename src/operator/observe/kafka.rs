//! Kafka.

use std::collections::BTreeMap;

use crate::{
    api::RevisionId,
    fault::{Fault, Result},
    operator::{
        decide,
        model::{GroupOffsets, View},
        runtime::clients::Clients,
    },
    stream::TopicState,
};

type Topics = BTreeMap<String, Option<TopicState>>;

pub async fn topics(clients: &Clients, view: View<'_>) -> Result<Topics> {
    let mut found = Topics::new();
    for topic in decide::capture::topics::wanted(view) {
        let state = clients.broker()?.admin.describe(&topic).await?;
        found.insert(topic.name, state);
    }
    Ok(found)
}

pub async fn offsets(
    clients: &Clients,
    view: View<'_>,
    topics: &Topics,
) -> Result<BTreeMap<RevisionId, GroupOffsets>> {
    let partitions = |topic: String| Some(topics.get(&topic)?.as_ref()?.partitions);
    let mut found = BTreeMap::new();
    for revision in view
        .state
        .joined()
        .filter(|revision| revision.is_following())
    {
        let Some(changes_partitions) = partitions(view.names.changes_topic()) else {
            continue;
        };
        let Some(work_partitions) = partitions(view.names.work_topic(&revision.id)) else {
            continue;
        };
        let groups = clients.groups(view, &revision.id).await?;
        let close = |_: &Fault| clients.close_groups(&revision.id);
        let changes = groups
            .changes
            .offsets(changes_partitions)
            .await
            .inspect_err(close)?;
        let work = groups
            .work
            .offsets(work_partitions)
            .await
            .inspect_err(close)?;
        found.insert(revision.id.clone(), GroupOffsets { changes, work });
    }
    Ok(found)
}
