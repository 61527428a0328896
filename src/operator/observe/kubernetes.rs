//! Observes the revisions' Deployments and plan ConfigMaps in Kubernetes, and the ConfigMap with
//! the user's searches.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::{
    apps::v1::{Deployment, DeploymentCondition, DeploymentStatus},
    core::v1::ConfigMap,
};
use kube::{api::ListParams, core::Selector};

use crate::{
    api::{Reason, RevisionId},
    fault::{Fault, Result},
    operator::{
        model::{Indexers, StoredPlan, View},
        runtime::{clients::Clients, context::OperatorContext, manifests},
    },
    protocol::indexer_config::{self, IndexerConfig},
    search::indices::Indices,
};

/// How long a Deployment may be without a ready pod before status says so.
const STARTUP_TIME: Duration = Duration::from_secs(30);

/// Reads the Deployment of each known revision that has one.
pub async fn deployments(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Result<BTreeMap<RevisionId, Indexers>> {
    let mut by_revision = BTreeMap::new();
    for id in view.known_revisions(None) {
        let name = view.names.indexer(&id);
        let Some(deployment) = clients.deployments.get(context, view.names, &name).await? else {
            continue;
        };

        let status = deployment.status.unwrap_or_default();
        let ownership = manifests::check_owner(view.pipeline, "Deployment", &deployment.metadata);
        let indexers = Indexers {
            pods: status.replicas.unwrap_or(0),
            trouble: why_no_pod_is_ready(view, &name, &status),
            conflict: ownership.err(),
        };
        by_revision.insert(id, indexers);
    }
    Ok(by_revision)
}

/// Says whether a Deployment of this pipeline has indexers. It goes by labels, since a lost state
/// may have been the only record of a revision that still runs.
pub async fn has_own_indexers(context: &OperatorContext, view: View<'_>) -> Result<bool> {
    let selector = Selector::from_iter(manifests::labels(view.names, "indexer"));
    let api = context.api::<Deployment>(view.names);
    let deployments = api
        .list(&ListParams::default().labels_from(&selector))
        .await?;

    Ok(deployments.iter().any(|deployment| {
        let pods = deployment
            .status
            .as_ref()
            .and_then(|status| status.replicas);
        let ownership = manifests::check_owner(view.pipeline, "Deployment", &deployment.metadata);
        ownership.is_ok() && pods.unwrap_or(0) > 0
    }))
}

/// Reads the plans from which a lost state can be rebuilt.
pub async fn plans(
    context: &OperatorContext,
    view: View<'_>,
    indices: &Indices,
) -> Result<BTreeMap<RevisionId, StoredPlan>> {
    let api = context.api::<ConfigMap>(view.names);
    let mut by_revision = BTreeMap::new();
    for id in view.known_revisions(Some(indices)) {
        if let Some(config_map) = api.get_opt(&view.names.indexer(&id)).await?
            && let Some(plan) = plan_in(view, &config_map)
        {
            by_revision.insert(id, plan);
        }
    }
    Ok(by_revision)
}

/// Returns the version of a ConfigMap, without its data, or `None` if there is no such ConfigMap.
pub async fn config_map_version(
    context: &OperatorContext,
    view: View<'_>,
    name: &str,
) -> Result<Option<String>> {
    let found = context
        .api::<ConfigMap>(view.names)
        .get_metadata_opt(name)
        .await?;
    Ok(found.and_then(|config_map| config_map.metadata.resource_version))
}

/// Returns `None` if a pod is ready, or if the pods may still be starting.
fn why_no_pod_is_ready(view: View, name: &str, status: &DeploymentStatus) -> Option<Fault> {
    if status.ready_replicas.unwrap_or(0) > 0 {
        return None;
    }

    let conditions = status.conditions.as_ref()?;
    let stuck = conditions
        .iter()
        .rfind(|condition| is_stuck(view, condition))?;
    let cause = stuck.message.as_deref().unwrap_or_default();
    let message = format!("Deployment {name} has no ready pod: {cause} Describe its pods.");
    Some(Fault::new(Reason::IndexersUnavailable, message))
}

fn is_stuck(view: View, condition: &DeploymentCondition) -> bool {
    match (condition.type_.as_str(), condition.status.as_str()) {
        ("ReplicaFailure", "True") => true,
        ("Available", "False") => {
            let unavailable_since = condition.last_transition_time.as_ref();
            unavailable_since.is_some_and(|time| view.since(time.0) > STARTUP_TIME)
        }
        _ => false,
    }
}

/// Returns the plan in a ConfigMap, unless the ConfigMap is not ours or is in another format.
fn plan_in(view: View, config_map: &ConfigMap) -> Option<StoredPlan> {
    manifests::check_owner(view.pipeline, "ConfigMap", &config_map.metadata).ok()?;

    let json = config_map.data.as_ref()?.get(indexer_config::KEY)?;
    let config: IndexerConfig = serde_json::from_str(json).ok()?;
    if config.format != indexer_config::FORMAT {
        return None;
    }
    Some(StoredPlan {
        plan: config.plan,
        embeddings: config.embeddings,
        transform: config.transform,
        source: config.source,
    })
}
