//! Actions in Kubernetes, and the writing of status.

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
        runtime::{clients::Clients, context::Context},
    },
};

const FINALIZER: &str = "indexpipe.dev/cleanup";

pub async fn perform(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
    action: &KubernetesAction,
) -> Result<ActionReply> {
    let View {
        pipeline, names, ..
    } = view;
    match action {
        KubernetesAction::ConfirmSpec => {
            let stored = context.api::<IndexPipeline>(names).get(&names.name).await?;
            return Ok(ActionReply::done_if(
                stored.uid() == pipeline.uid() && stored.asks_the_same_as(pipeline),
            ));
        }
        KubernetesAction::RunIndexers(revision) => {
            return workloads::run_indexers(context, clients, view, revision).await;
        }
        KubernetesAction::StopIndexers(revision) => {
            workloads::remove_deployment(context, clients, view, &names.indexer(revision)).await?
        }
        KubernetesAction::RemovePlan(revision) => {
            workloads::remove_config(context, clients, view, &names.indexer(revision)).await?
        }
        KubernetesAction::RunWorker => return workloads::run_worker(context, clients, view).await,
        KubernetesAction::RemoveWorker => {
            return workloads::remove_worker(context, clients, view).await;
        }
        KubernetesAction::RemoveFinalizer => set_finalizer(context, pipeline, false).await?,
    }
    Ok(ActionReply::Done)
}

pub async fn add_finalizer(context: &Context, pipeline: &IndexPipeline) -> Result<()> {
    if pipeline.is_deleting() || pipeline.finalizers().iter().any(|name| name == FINALIZER) {
        return Ok(());
    }
    set_finalizer(context, pipeline, true).await
}

async fn set_finalizer(
    context: &Context,
    pipeline: &IndexPipeline,
    is_present: bool,
) -> Result<()> {
    let names = pipeline.names();
    let api = context.api::<IndexPipeline>(&names);
    let Some(stored) = api
        .get_opt(&names.name)
        .await?
        .filter(|stored| stored.uid() == pipeline.uid())
    else {
        return Ok(());
    };
    let others = stored
        .finalizers()
        .iter()
        .map(String::as_str)
        .filter(|name| *name != FINALIZER);
    let finalizers: Vec<_> = others.chain(is_present.then_some(FINALIZER)).collect();
    let patch = json!({"metadata": {"resourceVersion": stored.resource_version(), "finalizers": finalizers}});
    api.patch(&names.name, &PatchParams::default(), &Patch::Merge(patch))
        .await?;
    Ok(())
}

/// Replaces it whole. A server-side apply that empties a map leaves a null there, which the schema refuses.
pub async fn write_status(client: Client, of: &ObjectMeta, status: &Status) -> Result<()> {
    let mut status = json!(status);
    drop_nulls(&mut status);
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": of.uid},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let patch =
        Patch::<()>::Json(serde_json::from_value(operations).expect("both are well-formed"));
    let api = Api::<DeserializeGuard<IndexPipeline>>::namespaced(
        client,
        of.namespace.as_deref().unwrap_or_default(),
    );
    let params = PatchParams {
        field_manager: Some("indexpipe".into()),
        ..PatchParams::default()
    };
    ignore_not_found(
        api.patch_status(of.name.as_deref().unwrap_or_default(), &params, &patch)
            .await,
    )
}
