//! Running the indexers and the Connect worker.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{ResourceExt, api::DeleteParams};

use crate::{
    api::RevisionId,
    fault::{Result, ignore_not_found},
    operator::{
        model::{ActionReply, View},
        runtime::{clients::Clients, context::Context, deployments::Inputs, manifests},
    },
};

/// Gives it as it is stored.
async fn apply_config(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
    config: &ConfigMap,
) -> Result<ConfigMap> {
    let name = config.name_any();
    if let Some(existing) = clients.config_maps.get(context, view.names, &name).await? {
        manifests::check_owner(view.pipeline, "ConfigMap", &existing.metadata)?;
        if existing.data == config.data && existing.metadata.owner_references.is_some() {
            return Ok(existing);
        }
    }
    clients
        .config_maps
        .apply(context, view.names, &name, config)
        .await
}

/// In the foreground, so that it is gone only when its pods are.
pub async fn remove_deployment(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
    name: &str,
) -> Result<()> {
    clients.deployments.forget(name);
    ignore_not_found(
        context
            .api::<Deployment>(view.names)
            .delete(name, &DeleteParams::foreground())
            .await,
    )
}

pub async fn remove_config(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
    name: &str,
) -> Result<()> {
    clients.config_maps.forget(name);
    let api = context.api::<ConfigMap>(view.names);
    let found = api.get_opt(name).await?;
    if found.is_some_and(|config| {
        manifests::check_owner(view.pipeline, "ConfigMap", &config.metadata).is_ok()
    }) {
        ignore_not_found(api.delete(name, &DeleteParams::default()).await)?;
    }
    Ok(())
}

pub async fn run_indexers(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
    revision: &RevisionId,
) -> Result<ActionReply> {
    let pipeline = view.pipeline;
    context.options.permit(&pipeline.spec)?;
    // Pods that were restarted without one of their Secrets could not start.
    if pipeline
        .spec
        .indexer_secrets()
        .any(|reference| clients.secrets.get(reference).is_err())
    {
        return Ok(ActionReply::Pending);
    }
    let plan = manifests::plan(pipeline, view.revision(revision));
    apply_config(context, clients, view, &plan).await?;
    let credentials = clients.secrets.fingerprint(pipeline.spec.indexer_secrets());
    let restart_on = format!("{credentials}/{}", view.state.capture.topic_epoch);
    let inputs = Inputs {
        pipeline,
        options: &context.options,
        config: &plan,
        restart_on: &restart_on,
    };
    clients
        .deployments
        .apply(
            context,
            view.names,
            &plan.name_any(),
            &inputs.indexers(view.revision(revision)),
        )
        .await?;
    Ok(ActionReply::Done)
}

pub async fn run_worker(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
) -> Result<ActionReply> {
    let View {
        pipeline, names, ..
    } = view;
    context.options.permit(&pipeline.spec)?;
    let settings = manifests::worker_config(pipeline);
    // A worker that was restarted without one of its Secrets could not start.
    if settings
        .spec_secrets()
        .any(|reference| clients.secrets.get(reference).is_err())
    {
        return Ok(ActionReply::Pending);
    }
    let name = names.worker();
    if let Some(existing) = clients.deployments.get(context, names, &name).await? {
        manifests::check_owner(pipeline, "Deployment", &existing.metadata)?;
    }
    let config = manifests::worker(pipeline);
    let stored = apply_config(context, clients, view, &config).await?;
    let secrets = context.api::<Secret>(names);
    let password = match secrets.get_opt(&name).await? {
        Some(existing) => existing,
        None => {
            secrets
                .create(
                    &Default::default(),
                    &manifests::worker_password(names, &stored),
                )
                .await?
        }
    };
    manifests::check_owner(pipeline, "Secret", &password.metadata)?;
    let credentials = clients.secrets.fingerprint(settings.spec_secrets());
    let restart_on = format!("{credentials}/{}", password.uid().unwrap_or_default());
    let inputs = Inputs {
        pipeline,
        options: &context.options,
        config: &config,
        restart_on: &restart_on,
    };
    clients
        .deployments
        .apply(context, names, &name, &inputs.worker())
        .await?;
    Ok(ActionReply::Done)
}

pub async fn remove_worker(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
) -> Result<ActionReply> {
    let name = view.names.worker();
    let found = context.api::<Deployment>(view.names).get_opt(&name).await?;
    if found.is_some_and(|found| {
        manifests::check_owner(view.pipeline, "Deployment", &found.metadata).is_ok()
    }) {
        remove_deployment(context, clients, view, &name).await?;
        return Ok(ActionReply::Pending);
    }
    remove_config(context, clients, view, &name).await?;
    Ok(ActionReply::Done)
}
