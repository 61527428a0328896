//! Actions in Kubernetes, and the writing of status.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams},
    core::DeserializeGuard,
};
use serde_json::json;

use crate::{
    api::{IndexPipeline, Status, drop_nulls},
    fault::Result,
    operator::{
        model::{KubernetesAction, Reply, View},
        runtime::{clients::Clients, context::Context, manifests},
    },
};

const FINALIZER: &str = "indexpipe.dev/cleanup";

pub async fn perform(context: &Context, clients: &Clients, view: View<'_>, action: &KubernetesAction) -> Result<Reply> {
    let View { pipeline, names, .. } = view;
    match action {
        KubernetesAction::ConfirmSpec => {
            let stored = context.api::<IndexPipeline>(names).get(&names.name).await?;
            return Ok(Reply::done_if(stored.uid() == pipeline.uid() && stored.asks_the_same_as(pipeline)));
        }
        KubernetesAction::RunIndexers(revision) => return run_indexers(context, clients, view, revision).await,
        KubernetesAction::StopIndexers(revision) => {
            // In the foreground, so that it is gone only when its pods are.
            let deployments = context.api::<Deployment>(names);
            unless_gone(deployments.delete(&names.child(revision), &DeleteParams::foreground()).await)?;
        }
        KubernetesAction::RemovePlan(revision) => {
            let plans = context.api::<ConfigMap>(names);
            let found = plans.get_opt(&names.child(revision)).await?;
            if found.is_some_and(|plan| manifests::check_owner(pipeline, "ConfigMap", &plan.metadata).is_ok()) {
                unless_gone(plans.delete(&names.child(revision), &DeleteParams::default()).await)?;
            }
        }
        KubernetesAction::RemoveFinalizer => set_finalizer(context, pipeline, false).await?,
    }
    Ok(Reply::Done)
}

fn unless_gone<T>(result: kube::Result<T>) -> Result<()> {
    match result {
        Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

async fn run_indexers(context: &Context, clients: &Clients, view: View<'_>, revision: &str) -> Result<Reply> {
    let View { pipeline, names, .. } = view;
    // Pods that were restarted without one of their Secrets could not start.
    if pipeline.spec.indexer_secrets().any(|reference| clients.secrets.get(reference).is_err()) {
        return Ok(Reply::Pending);
    }
    let name = names.child(revision);
    let revision = view.revision(revision);
    let apply = PatchParams::apply("indexpipe").force();
    let plan = manifests::plan(pipeline, revision);
    let existing = context.api::<ConfigMap>(names).get_opt(&name).await?;
    if let Some(existing) = &existing {
        manifests::check_owner(pipeline, "ConfigMap", &existing.metadata)?;
    }
    if existing.is_none_or(|existing| existing.data != plan.data || existing.metadata.owner_references.is_none()) {
        context.api::<ConfigMap>(names).patch(&name, &apply, &Patch::Apply(&plan)).await?;
    }
    let credentials = clients.secrets.fingerprint(pipeline.spec.indexer_secrets());
    let restart_on = format!("{credentials}/{}", view.state.capture.topic_epoch);
    let deployment = manifests::deployment(pipeline, revision, &plan, &context.options, &restart_on);
    context.api::<Deployment>(names).patch(&name, &apply, &Patch::Apply(deployment)).await?;
    Ok(Reply::Done)
}

pub async fn add_finalizer(context: &Context, pipeline: &IndexPipeline) -> Result<()> {
    if pipeline.is_deleting() || pipeline.finalizers().iter().any(|name| name == FINALIZER) {
        return Ok(());
    }
    set_finalizer(context, pipeline, true).await
}

async fn set_finalizer(context: &Context, pipeline: &IndexPipeline, is_present: bool) -> Result<()> {
    let names = pipeline.names();
    let api = context.api::<IndexPipeline>(&names);
    let Some(stored) = api.get_opt(&names.name).await?.filter(|stored| stored.uid() == pipeline.uid()) else {
        return Ok(());
    };
    let others = stored.finalizers().iter().map(String::as_str).filter(|name| *name != FINALIZER);
    let finalizers: Vec<_> = others.chain(is_present.then_some(FINALIZER)).collect();
    let patch = json!({"metadata": {"resourceVersion": stored.resource_version(), "finalizers": finalizers}});
    api.patch(&names.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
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
    let patch = Patch::<()>::Json(serde_json::from_value(operations).expect("both are well-formed"));
    let api = Api::<DeserializeGuard<IndexPipeline>>::namespaced(client, of.namespace.as_deref().unwrap_or_default());
    let params = PatchParams { field_manager: Some("indexpipe".into()), ..PatchParams::default() };
    unless_gone(api.patch_status(of.name.as_deref().unwrap_or_default(), &params, &patch).await)
}
