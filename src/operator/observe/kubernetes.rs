//! The revisions' Deployments and plans.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::{
    apps::v1::{DeploymentCondition, DeploymentStatus},
    core::v1::ConfigMap,
};

use crate::{
    api::{Reason, RevisionId},
    fault::{Fault, Result},
    operator::{
        model::{Indexers, StoredPlan, View},
        runtime::{clients::Clients, context::Context, manifests},
    },
    protocol::indexer_config::{self, IndexerConfig},
    search::indices::Indices,
};

/// How long a Deployment may be without a ready pod before status says so.
const STARTUP: Duration = Duration::from_secs(30);

pub async fn deployments(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
) -> Result<BTreeMap<RevisionId, Indexers>> {
    let mut found = BTreeMap::new();
    for id in view.known_revisions(None) {
        let name = view.names.indexer(&id);
        let Some(deployment) = clients.deployments.get(context, view.names, &name).await? else {
            continue;
        };
        let status = deployment.status.unwrap_or_default();
        let conflict =
            manifests::check_owner(view.pipeline, "Deployment", &deployment.metadata).err();
        found.insert(
            id,
            Indexers {
                pods: status.replicas.unwrap_or(0),
                trouble: trouble(view, &name, &status),
                conflict,
            },
        );
    }
    Ok(found)
}

fn trouble(view: View, name: &str, status: &DeploymentStatus) -> Option<Fault> {
    if status.ready_replicas.unwrap_or(0) > 0 {
        return None;
    }
    let is_stuck = |condition: &&DeploymentCondition| {
        let is_old = condition
            .last_transition_time
            .as_ref()
            .is_some_and(|time| view.since(time.0) > STARTUP);
        (condition.type_ == "ReplicaFailure" && condition.status == "True")
            || (condition.type_ == "Available" && condition.status == "False" && is_old)
    };
    let said = status
        .conditions
        .iter()
        .flatten()
        .rfind(is_stuck)?
        .message
        .as_deref()
        .unwrap_or_default();
    Some(Fault::new(
        Reason::IndexersUnavailable,
        format!("Deployment {name} has no ready pod: {said} Describe its pods."),
    ))
}

pub async fn plans(
    context: &Context,
    view: View<'_>,
    indices: &Indices,
) -> Result<BTreeMap<RevisionId, StoredPlan>> {
    let mut found = BTreeMap::new();
    for id in view.known_revisions(Some(indices)) {
        let stored = context
            .api::<ConfigMap>(view.names)
            .get_opt(&view.names.indexer(&id))
            .await?;
        if let Some(config) = stored.and_then(|stored| own_config(view, &stored)) {
            found.insert(
                id,
                StoredPlan {
                    plan: config.plan,
                    embeddings: config.embeddings,
                    source: config.source,
                },
            );
        }
    }
    Ok(found)
}

fn own_config(view: View, stored: &ConfigMap) -> Option<IndexerConfig> {
    manifests::check_owner(view.pipeline, "ConfigMap", &stored.metadata).ok()?;
    let config: IndexerConfig =
        serde_json::from_str(stored.data.as_ref()?.get(indexer_config::KEY)?).ok()?;
    (config.format == indexer_config::FORMAT).then_some(config)
}
