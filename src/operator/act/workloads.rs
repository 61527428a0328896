//! Running the indexers and the Connect worker.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use serde_json::Value;

use crate::{
    fault::Result,
    operator::{
        model::{Reply, View},
        runtime::{clients::Clients, context::Context, deployments::Inputs, manifests},
    },
};

pub fn unless_gone<T>(result: kube::Result<T>) -> Result<()> {
    match result {
        Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

fn as_owner() -> PatchParams {
    PatchParams::apply("indexpipe").force()
}

/// Gives it as it is stored.
async fn apply_config(context: &Context, view: View<'_>, config: &ConfigMap) -> Result<ConfigMap> {
    let api = context.api::<ConfigMap>(view.names);
    if let Some(existing) = api.get_opt(&config.name_any()).await? {
        manifests::check_owner(view.pipeline, "ConfigMap", &existing.metadata)?;
        if existing.data == config.data && existing.metadata.owner_references.is_some() {
            return Ok(existing);
        }
    }
    Ok(api.patch(&config.name_any(), &as_owner(), &Patch::Apply(config)).await?)
}

async fn apply_deployment(context: &Context, view: View<'_>, name: &str, deployment: Value) -> Result<Reply> {
    context.api::<Deployment>(view.names).patch(name, &as_owner(), &Patch::Apply(deployment)).await?;
    Ok(Reply::Done)
}

pub async fn remove_config(context: &Context, view: View<'_>, name: &str) -> Result<()> {
    let api = context.api::<ConfigMap>(view.names);
    let found = api.get_opt(name).await?;
    if found.is_some_and(|config| manifests::check_owner(view.pipeline, "ConfigMap", &config.metadata).is_ok()) {
        unless_gone(api.delete(name, &DeleteParams::default()).await)?;
    }
    Ok(())
}

pub async fn run_indexers(context: &Context, clients: &Clients, view: View<'_>, revision: &str) -> Result<Reply> {
    let pipeline = view.pipeline;
    context.options.permit(&pipeline.spec)?;
    // Pods that were restarted without one of their Secrets could not start.
    if pipeline.spec.indexer_secrets().any(|reference| clients.secrets.get(reference).is_err()) {
        return Ok(Reply::Pending);
    }
    let plan = manifests::plan(pipeline, view.revision(revision));
    apply_config(context, view, &plan).await?;
    let credentials = clients.secrets.fingerprint(pipeline.spec.indexer_secrets());
    let restart_on = format!("{credentials}/{}", view.state.capture.topic_epoch);
    let inputs = Inputs { pipeline, options: &context.options, config: &plan, restart_on: &restart_on };
    apply_deployment(context, view, &plan.name_any(), inputs.indexers(revision)).await
}

pub async fn run_worker(context: &Context, clients: &Clients, view: View<'_>) -> Result<Reply> {
    let View { pipeline, names, .. } = view;
    context.options.permit(&pipeline.spec)?;
    let settings = manifests::worker_config(pipeline);
    // A worker that was restarted without one of its Secrets could not start.
    if settings.users_secrets().any(|reference| clients.secrets.get(reference).is_err()) {
        return Ok(Reply::Pending);
    }
    let name = names.worker();
    if let Some(existing) = context.api::<Deployment>(names).get_opt(&name).await? {
        manifests::check_owner(pipeline, "Deployment", &existing.metadata)?;
    }
    let config = manifests::worker(pipeline);
    let stored = apply_config(context, view, &config).await?;
    let secrets = context.api::<Secret>(names);
    let password = match secrets.get_opt(&name).await? {
        Some(existing) => existing,
        None => secrets.create(&Default::default(), &manifests::worker_password(names, &stored)).await?,
    };
    manifests::check_owner(pipeline, "Secret", &password.metadata)?;
    let credentials = clients.secrets.fingerprint(settings.users_secrets());
    let restart_on = format!("{credentials}/{}", password.uid().unwrap_or_default());
    let inputs = Inputs { pipeline, options: &context.options, config: &config, restart_on: &restart_on };
    apply_deployment(context, view, &name, inputs.worker()).await
}

pub async fn remove_worker(context: &Context, view: View<'_>) -> Result<Reply> {
    let name = view.names.worker();
    let deployments = context.api::<Deployment>(view.names);
    let found = deployments.get_opt(&name).await?;
    if found.is_some_and(|found| manifests::check_owner(view.pipeline, "Deployment", &found.metadata).is_ok()) {
        // In the foreground, so that it is gone only when its pod is.
        unless_gone(deployments.delete(&name, &DeleteParams::foreground()).await)?;
        return Ok(Reply::Pending);
    }
    remove_config(context, view, &name).await?;
    Ok(Reply::Done)
}
