//! Performs the actions in Kubernetes, and writes the pipeline's finalizer and status.

use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    core::DeserializeGuard,
};
use serde_json::json;

use super::workloads;
use crate::{
    api::{IndexPipeline, Status, drop_nulls},
    fault::{Result, ignore_not_found},
    operator::{
        model::{ActionReply, KubernetesAction, View},
        runtime::{
            clients::Clients,
            context::{FIELD_MANAGER, OperatorContext},
        },
    },
};

const FINALIZER: &str = "indexpipe.dev/cleanup";

pub async fn perform(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    action: &KubernetesAction,
) -> Result<ActionReply> {
    match action {
        KubernetesAction::ConfirmSpec => confirm_spec(context, view).await,
        KubernetesAction::RunIndexers(revision) => {
            workloads::run_indexers(context, clients, view, revision).await
        }
        KubernetesAction::StopIndexers(revision) => {
            let name = view.names.indexer(revision);
            workloads::remove_deployment(context, clients, view, &name).await?;
            Ok(ActionReply::Done)
        }
        KubernetesAction::RemovePlan(revision) => {
            let name = view.names.indexer(revision);
            workloads::remove_config_map(context, clients, view, &name).await?;
            Ok(ActionReply::Done)
        }
        KubernetesAction::RunWorker => workloads::run_worker(context, clients, view).await,
        KubernetesAction::RemoveWorker => workloads::remove_worker(context, clients, view).await,
        KubernetesAction::RemoveFinalizer => {
            set_finalizer(context, view.pipeline, Finalizer::Absent).await?;
            Ok(ActionReply::Done)
        }
    }
}

/// Adds our finalizer, unless the pipeline has it already or is being deleted.
pub async fn add_finalizer(context: &OperatorContext, pipeline: &IndexPipeline) -> Result<()> {
    let has_finalizer = pipeline.finalizers().iter().any(|name| name == FINALIZER);
    if has_finalizer || pipeline.is_deleting() {
        return Ok(());
    }
    set_finalizer(context, pipeline, Finalizer::Present).await
}

/// Replaces the whole status of the pipeline that has this metadata.
///
/// The write is a JSON patch. A server-side apply that empties a map would leave a null there,
/// which the schema refuses.
pub async fn write_status(client: Client, metadata: &ObjectMeta, status: &Status) -> Result<()> {
    let mut status = json!(status);
    drop_nulls(&mut status);
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": metadata.uid},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let operations = serde_json::from_value(operations).expect("both are well-formed");
    let patch = Patch::<()>::Json(operations);

    let namespace = metadata.namespace.as_deref().unwrap_or_default();
    let name = metadata.name.as_deref().unwrap_or_default();
    let api = Api::<DeserializeGuard<IndexPipeline>>::namespaced(client, namespace);
    let params = PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    };
    ignore_not_found(api.patch_status(name, &params, &patch).await)
}

/// Reads the pipeline from the API server, and replies `Done` if it still asks for the same things.
async fn confirm_spec(context: &OperatorContext, view: View<'_>) -> Result<ActionReply> {
    let api = context.api::<IndexPipeline>(view.names);
    let stored = api.get(&view.names.name).await?;

    let is_unchanged =
        stored.uid() == view.pipeline.uid() && stored.asks_the_same_as(view.pipeline);
    Ok(ActionReply::done_if(is_unchanged))
}

#[derive(PartialEq)]
enum Finalizer {
    Present,
    Absent,
}

/// Adds or removes our finalizer, and keeps all others. Does nothing if the pipeline is gone, or if
/// another pipeline has taken its name.
async fn set_finalizer(
    context: &OperatorContext,
    pipeline: &IndexPipeline,
    wanted: Finalizer,
) -> Result<()> {
    let names = pipeline.names();
    let api = context.api::<IndexPipeline>(&names);
    let Some(stored) = api.get_opt(&names.name).await? else {
        return Ok(());
    };
    if stored.uid() != pipeline.uid() {
        return Ok(());
    }

    let mut finalizers = stored.finalizers().to_vec();
    finalizers.retain(|name| name != FINALIZER);
    if wanted == Finalizer::Present {
        finalizers.push(FINALIZER.into());
    }

    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": stored.resource_version(), "finalizers": finalizers},
    }));
    api.patch(&names.name, &PatchParams::default(), &patch)
        .await?;
    Ok(())
}
