//! Marks objects as a pipeline's own, and tells such objects from those of others.

use std::collections::BTreeMap;

use kube::{Resource, ResourceExt, api::ObjectMeta};

use crate::{
    api::{IndexPipeline, Names, Reason},
    fault::{Fault, Result},
};

const PIPELINE_LABEL: &str = "indexpipe.dev/pipeline";

/// Returns the labels that each object of a pipeline has.
pub fn labels(names: &Names, component: &str) -> BTreeMap<String, String> {
    BTreeMap::from([
        ("app.kubernetes.io/name".into(), "indexpipe".into()),
        ("app.kubernetes.io/instance".into(), names.label()),
        ("app.kubernetes.io/component".into(), component.into()),
        ("app.kubernetes.io/managed-by".into(), "indexpipe".into()),
        (PIPELINE_LABEL.into(), names.label()),
    ])
}

/// Returns the metadata of an object that has the pipeline as its controller.
pub fn owned_metadata(
    pipeline: &IndexPipeline,
    name: String,
    labels: BTreeMap<String, String>,
) -> ObjectMeta {
    let controller = pipeline.controller_owner_ref(&());
    ObjectMeta {
        name: Some(name),
        namespace: pipeline.namespace(),
        labels: Some(labels),
        owner_references: Some(controller.into_iter().collect()),
        ..ObjectMeta::default()
    }
}

/// Fails unless an existing object belongs to the pipeline. `kind` names the object in the message.
///
/// An object with our label that has lost its owner, as in a restore from a backup, is still ours.
pub fn check_owner(pipeline: &IndexPipeline, kind: &str, existing: &ObjectMeta) -> Result<()> {
    let label = existing
        .labels
        .as_ref()
        .and_then(|labels| labels.get(PIPELINE_LABEL));
    let has_our_label = label == Some(&pipeline.names().label());

    let mut owners = existing.owner_references.iter().flatten();
    let is_ours = match owners.find(|owner| owner.controller == Some(true)) {
        Some(controller) => Some(&controller.uid) == pipeline.meta().uid.as_ref(),
        None => has_our_label,
    };
    if is_ours {
        return Ok(());
    }

    let name = existing.name.as_deref().unwrap_or_default();
    if has_our_label {
        let message =
            format!("{kind} {name} belongs to a former pipeline, and is about to be collected.");
        Err(Fault::new(Reason::NameNotYetFree, message))
    } else {
        let message =
            format!("{kind} {name} belongs to something else. Remove it, or rename the pipeline.");
        Err(Fault::new(Reason::NameTaken, message))
    }
}
