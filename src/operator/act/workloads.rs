//! Starts and removes a pipeline's pods: the indexers, and the operator's own Connect worker.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams},
};

use crate::{
    api::{RevisionId, SecretRef},
    fault::{Result, ignore_not_found},
    operator::{
        model::{ActionReply, View},
        runtime::{
            clients::Clients,
            context::OperatorContext,
            manifests::{self, Workload},
        },
    },
};

/// Applies a revision's plan ConfigMap and its Deployment of indexers.
pub async fn run_indexers(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    id: &RevisionId,
) -> Result<ActionReply> {
    let pipeline = view.pipeline;
    context.options.permit(&pipeline.spec)?;
    if lacks_a_secret(clients, pipeline.spec.indexer_secrets()) {
        return Ok(ActionReply::Pending);
    }

    let revision = view.revision(id);
    let config_map = manifests::plan_config_map(pipeline, revision);
    apply_config_map(context, clients, view, &config_map).await?;

    let credentials = clients.secrets.fingerprint(pipeline.spec.indexer_secrets());
    let restart_on = format!("{credentials}/{}", view.state.capture.topic_epoch);
    let workload = Workload {
        pipeline,
        options: &context.options,
        config_map: &config_map,
        restart_on: &restart_on,
    };
    let name = config_map.name_any();
    let deployment = manifests::indexer_deployment(&workload, revision);
    clients
        .deployments
        .apply(context, view.names, &name, &deployment)
        .await?;
    Ok(ActionReply::Done)
}

/// Applies the ConfigMap, the password and the Deployment of the Connect worker.
pub async fn run_worker(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Result<ActionReply> {
    let pipeline = view.pipeline;
    context.options.permit(&pipeline.spec)?;
    let config = manifests::worker_config(pipeline);
    if lacks_a_secret(clients, config.spec_secrets()) {
        return Ok(ActionReply::Pending);
    }

    let name = view.names.worker();
    if let Some(existing) = clients.deployments.get(context, view.names, &name).await? {
        manifests::check_owner(pipeline, "Deployment", &existing.metadata)?;
    }

    let config_map = manifests::worker_config_map(pipeline);
    let stored_config_map = apply_config_map(context, clients, view, &config_map).await?;
    let password = ensure_worker_password(context, view, &stored_config_map).await?;

    let credentials = clients.secrets.fingerprint(config.spec_secrets());
    let restart_on = format!("{credentials}/{}", password.uid().unwrap_or_default());
    let workload = Workload {
        pipeline,
        options: &context.options,
        config_map: &config_map,
        restart_on: &restart_on,
    };
    let deployment = manifests::worker_deployment(&workload);
    clients
        .deployments
        .apply(context, view.names, &name, &deployment)
        .await?;
    Ok(ActionReply::Done)
}

/// Removes the Connect worker's Deployment, and replies `Pending` until that is gone. Then removes
/// the worker's ConfigMap.
pub async fn remove_worker(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Result<ActionReply> {
    let name = view.names.worker();
    let api = context.api::<Deployment>(view.names);
    if let Some(deployment) = api.get_opt(&name).await?
        && manifests::check_owner(view.pipeline, "Deployment", &deployment.metadata).is_ok()
    {
        remove_deployment(context, clients, view, &name).await?;
        return Ok(ActionReply::Pending);
    }

    remove_config_map(context, clients, view, &name).await?;
    Ok(ActionReply::Done)
}

/// Deletes a Deployment in the foreground, so that the Deployment is gone only when its pods are.
pub async fn remove_deployment(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    name: &str,
) -> Result<()> {
    clients.deployments.forget(name);
    let api = context.api::<Deployment>(view.names);
    ignore_not_found(api.delete(name, &DeleteParams::foreground()).await)
}

/// Deletes a ConfigMap, unless it belongs to something else.
pub async fn remove_config_map(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    name: &str,
) -> Result<()> {
    clients.config_maps.forget(name);
    let api = context.api::<ConfigMap>(view.names);
    if let Some(config_map) = api.get_opt(name).await?
        && manifests::check_owner(view.pipeline, "ConfigMap", &config_map.metadata).is_ok()
    {
        ignore_not_found(api.delete(name, &DeleteParams::default()).await)?;
    }
    Ok(())
}

/// Returns true if one of the Secrets is missing. A Deployment must then be left as it is, since
/// pods that were restarted without the Secret could not start.
fn lacks_a_secret<'a>(clients: &Clients, mut needed: impl Iterator<Item = &'a SecretRef>) -> bool {
    needed.any(|reference| clients.secrets.get(reference).is_err())
}

/// Applies a ConfigMap unless it is up to date, and returns the ConfigMap as it is stored.
async fn apply_config_map(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    wanted: &ConfigMap,
) -> Result<ConfigMap> {
    let name = wanted.name_any();
    let cache = &clients.config_maps;
    if let Some(existing) = cache.get(context, view.names, &name).await? {
        manifests::check_owner(view.pipeline, "ConfigMap", &existing.metadata)?;

        let has_owner = existing.metadata.owner_references.is_some();
        if has_owner && existing.data == wanted.data {
            return Ok(existing);
        }
    }
    cache.apply(context, view.names, &name, wanted).await
}

/// Returns the Secret with the password of the worker's REST API, and creates it if it is missing.
async fn ensure_worker_password(
    context: &OperatorContext,
    view: View<'_>,
    owner: &ConfigMap,
) -> Result<Secret> {
    let api = context.api::<Secret>(view.names);
    let secret = match api.get_opt(&view.names.worker()).await? {
        Some(existing) => existing,
        None => {
            let manifest = manifests::worker_password(view.names, owner);
            api.create(&PostParams::default(), &manifest).await?
        }
    };
    manifests::check_owner(view.pipeline, "Secret", &secret.metadata)?;
    Ok(secret)
}
