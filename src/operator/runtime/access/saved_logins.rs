//! Keeps a Secret for each pipeline in the operator's own namespace, with the logins that it takes
//! to clean up after that pipeline.
//!
//! Deleting a namespace takes its Secrets first, and nobody can put them back. Without this copy,
//! an operator that restarts meanwhile could not drop the slot, which would then fill the primary's
//! disk.

use k8s_openapi::{
    ByteString,
    api::{apps::v1::Deployment, core::v1::Secret},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams},
};

use crate::{
    api::IndexPipeline,
    fault::{Result, ignore_not_found},
    operator::runtime::context::{FIELD_MANAGER, OperatorContext},
    protocol::logins::{KEY, Logins},
};

/// The label's value is the name of the operator's Lease, since several releases of the chart can
/// share a namespace.
const RELEASE_LABEL: &str = "indexpipe.dev/logins-of";

/// Reads the logins of the pipeline with this uid. They are empty if none were saved.
pub async fn read(context: &OperatorContext, uid: &str) -> Result<Logins> {
    let stored = secrets_api(context)
        .get_opt(&secret_name(context, uid))
        .await?;
    let Some(json) = stored.and_then(|secret| secret.data?.remove(KEY)) else {
        return Ok(Logins::default());
    };
    Ok(serde_json::from_slice(&json.0).unwrap_or_default())
}

/// Replaces the saved logins of a pipeline.
pub async fn write(
    context: &OperatorContext,
    pipeline: &IndexPipeline,
    logins: &Logins,
) -> Result<()> {
    let name = secret_name(context, &pipeline.uid().unwrap_or_default());
    let owner = operator_as_owner(context).await?;
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        labels: Some([(RELEASE_LABEL.into(), context.options.lease.clone())].into()),
        annotations: Some([("indexpipe.dev/pipeline".into(), pipeline.names().owner())].into()),
        owner_references: owner.map(|owner| vec![owner]),
        ..ObjectMeta::default()
    };

    let json = serde_json::to_vec(logins).expect("maps have text keys");
    let secret = Secret {
        metadata,
        data: Some([(KEY.into(), ByteString(json))].into()),
        ..Secret::default()
    };

    let params = PatchParams::apply(FIELD_MANAGER).force();
    secrets_api(context)
        .patch(&name, &params, &Patch::Apply(&secret))
        .await?;
    Ok(())
}

/// Removes the logins of the pipeline with this uid, if any were saved.
pub async fn remove(context: &OperatorContext, uid: &str) -> Result<()> {
    let api = secrets_api(context);
    let name = secret_name(context, uid);
    ignore_not_found(api.delete(&name, &DeleteParams::default()).await)
}

/// Removes the logins of the pipelines that were deleted while no operator ran. `existing_uids` are
/// the uids of all the pipelines that exist.
pub async fn remove_all_but(context: &OperatorContext, existing_uids: &[String]) -> Result<()> {
    let selector = format!("{RELEASE_LABEL}={}", context.options.lease);
    let of_this_release = ListParams::default().labels(&selector);
    let name_prefix = secret_name(context, "");

    for secret in secrets_api(context).list_metadata(&of_this_release).await? {
        let name = secret.name_any();
        let Some(uid) = name.strip_prefix(&name_prefix) else {
            continue;
        };
        let pipeline_exists = existing_uids.iter().any(|existing| existing == uid);
        if !pipeline_exists {
            remove(context, uid).await?;
        }
    }
    Ok(())
}

fn secrets_api(context: &OperatorContext) -> Api<Secret> {
    Api::namespaced(context.client.clone(), &context.options.lease_namespace)
}

fn secret_name(context: &OperatorContext, uid: &str) -> String {
    format!("{}-logins-{uid}", context.options.lease)
}

/// Returns a reference to the operator's own Deployment, if there is one. With that Deployment as
/// their owner, no saved logins are left behind when the operator is uninstalled.
async fn operator_as_owner(context: &OperatorContext) -> Result<Option<OwnerReference>> {
    let options = &context.options;
    let api = Api::<Deployment>::namespaced(context.client.clone(), &options.lease_namespace);

    // The chart gives the Lease and the operator's Deployment the same name.
    let deployment = api.get_metadata_opt(&options.lease).await?;
    Ok(deployment.and_then(|deployment| deployment.owner_ref(&())))
}
