//! A Secret for each pipeline in the operator's own namespace, with what it takes to clean up after that pipeline.
//!
//! Deleting a namespace takes its Secrets first, and nobody can put them back. Without this copy, an operator that
//! restarts meanwhile could not drop the slot, which would then fill the primary's disk.

use k8s_openapi::{
    ByteString,
    api::{apps::v1::Deployment, core::v1::Secret},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, ObjectMeta, Patch, PatchParams},
};

use super::context::Context;
use crate::{
    api::IndexPipeline,
    fault::{Result, ignore_not_found},
    protocol::logins::{KEY, Logins},
};

/// Its value is the name of the operator's Lease, since several releases can share a namespace.
const LABEL: &str = "indexpipe.dev/logins-of";

fn api(context: &Context) -> Api<Secret> {
    Api::namespaced(context.client.clone(), &context.options.lease_namespace)
}

fn name(context: &Context, uid: &str) -> String {
    format!("{}-logins-{uid}", context.options.lease)
}

/// Empty if none were saved.
pub async fn read(context: &Context, uid: &str) -> Result<Logins> {
    let stored = api(context).get_opt(&name(context, uid)).await?;
    let json = stored.and_then(|secret| secret.data?.remove(KEY));
    Ok(json
        .and_then(|json| serde_json::from_slice(&json.0).ok())
        .unwrap_or_default())
}

pub async fn write(context: &Context, pipeline: &IndexPipeline, logins: &Logins) -> Result<()> {
    let options = &context.options;
    let name = name(context, &pipeline.uid().unwrap_or_default());
    // The chart gives the Lease and the operator's Deployment one name. With that owner, uninstalling leaves no copy.
    let deployments =
        Api::<Deployment>::namespaced(context.client.clone(), &options.lease_namespace);
    let owner = deployments
        .get_metadata_opt(&options.lease)
        .await?
        .and_then(|operator| operator.owner_ref(&()));
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        labels: Some([(LABEL.into(), options.lease.clone())].into()),
        annotations: Some([("indexpipe.dev/pipeline".into(), pipeline.names().owner())].into()),
        owner_references: owner.map(|owner| vec![owner]),
        ..ObjectMeta::default()
    };
    let json = ByteString(serde_json::to_vec(logins).expect("maps have text keys"));
    let secret = Secret {
        metadata,
        data: Some([(KEY.into(), json)].into()),
        ..Secret::default()
    };
    api(context)
        .patch(
            &name,
            &PatchParams::apply("indexpipe").force(),
            &Patch::Apply(&secret),
        )
        .await?;
    Ok(())
}

pub async fn remove(context: &Context, uid: &str) -> Result<()> {
    ignore_not_found(
        api(context)
            .delete(&name(context, uid), &Default::default())
            .await,
    )
}

/// For pipelines that went while no operator ran. `uids` are those of all that exist.
pub async fn remove_all_but(context: &Context, uids: &[String]) -> Result<()> {
    let ours = ListParams::default().labels(&format!("{LABEL}={}", context.options.lease));
    let prefix = name(context, "");
    for secret in api(context).list_metadata(&ours).await? {
        let name = secret.name_any();
        if let Some(uid) = name
            .strip_prefix(&prefix)
            .filter(|uid| !uids.iter().any(|known| known == uid))
        {
            remove(context, uid).await?;
        }
    }
    Ok(())
}
