//! What the Deployments of the indexers and of the Connect worker have in common.
//!
//! Both mount a ConfigMap and the pipeline's Secrets, and both meet the restricted Pod Security
//! profile.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    api::{IndexPipeline, Pods, SecretRef, digest},
    net::service_account,
    operator::runtime::options::Options,
};

/// Where a pod finds its ConfigMap.
pub const CONFIG_FOLDER: &str = "/etc/indexpipe/plan";
/// Where a pod finds the Secrets, each key at `<secret>/<key>`.
pub const SECRETS_FOLDER: &str = "/etc/indexpipe/secrets";

/// What a Deployment is made from.
pub struct Workload<'a> {
    pub pipeline: &'a IndexPipeline,
    pub options: &'a Options,
    /// The pods mount this ConfigMap, and the Deployment takes its name, labels and owner.
    pub config_map: &'a ConfigMap,
    /// The pods restart when this text changes, as they do when the ConfigMap's data changes.
    pub restart_on: &'a str,
}

impl Workload<'_> {
    /// Wraps a pod's spec in a Deployment.
    pub fn deployment(
        &self,
        settings: &Pods,
        replicas: i32,
        selector: BTreeMap<String, String>,
        pod: Value,
    ) -> Value {
        let mut labels = settings.labels.clone().unwrap_or_default();
        labels.extend(self.config_map.labels().clone());

        let inputs_digest = digest(&(&self.config_map.data, self.restart_on), 16);
        let mut annotations = settings.annotations.clone().unwrap_or_default();
        annotations.insert("indexpipe.dev/inputs".into(), inputs_digest);

        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": self.config_map.metadata,
            "spec": {
                "replicas": replicas,
                "revisionHistoryLimit": 1,
                "selector": {"matchLabels": selector},
                "template": {
                    "metadata": {"labels": labels, "annotations": annotations},
                    "spec": pod,
                },
            },
        })
    }

    /// Returns the spec of a pod with this container, and with the user's sidecars and volumes.
    pub fn pod(&self, settings: &Pods, container: Value, mut volumes: Vec<Value>) -> Value {
        let extras = &self.pipeline.spec.indexer;
        let mut containers = vec![container];
        for sidecar in extras.sidecars.iter().flatten() {
            containers.push(Value::Object(sidecar.clone()));
        }
        for volume in extras.volumes.iter().flatten() {
            volumes.push(Value::Object(volume.clone()));
        }
        let mut pull_secrets = Vec::new();
        for name in &self.options.indexer_image_pull_secret {
            pull_secrets.push(json!({"name": name}));
        }

        let mut pod = json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "serviceAccountName": extras.service_account_name,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "imagePullSecrets": pull_secrets,
            "containers": containers,
            "volumes": volumes,
            "nodeSelector": settings.node_selector,
            "tolerations": settings.tolerations,
            "affinity": settings.affinity,
            "topologySpreadConstraints": settings.topology_spread_constraints,
            "priorityClassName": settings.priority_class_name,
        });
        remove_unset_fields(&mut pod);

        // Kubernetes copies `serviceAccountName` to this older field, and copies it back from there
        // once the name is removed. So the older field is always set, if only to an empty text.
        pod["serviceAccount"] = json!(extras.service_account_name.as_deref().unwrap_or_default());
        pod
    }

    /// Completes a container with its security context and the pull policy.
    pub fn container(&self, mut container: Value) -> Value {
        container["securityContext"] = json!({
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        });
        if let Some(policy) = &self.options.indexer_image_pull_policy {
            container["imagePullPolicy"] = json!(policy);
        }
        container
    }

    /// Returns the volumes for the ConfigMap and the Secrets. A pod starts without the `optional`
    /// Secrets, and gets them when they come.
    pub fn volumes(
        &self,
        required: BTreeSet<&SecretRef>,
        optional: BTreeSet<&SecretRef>,
    ) -> Vec<Value> {
        let mut sources = secret_projections(&required);

        let only_optional = &optional - &required;
        for mut source in secret_projections(&only_optional) {
            source["secret"]["optional"] = json!(true);
            sources.push(source);
        }

        if self.pipeline.spec.names_an_aws_role() {
            sources.push(json!({
                "serviceAccountToken": {
                    "audience": service_account::AUDIENCE,
                    "path": service_account::TOKEN_FILE,
                },
            }));
        }

        vec![
            json!({"name": "plan", "configMap": {"name": self.config_map.name_any()}}),
            json!({"name": "secrets", "projected": {"sources": sources}}),
        ]
    }
}

/// Returns the mounts of the volumes that [`Workload::volumes`] gives.
pub fn volume_mounts() -> Vec<Value> {
    vec![
        json!({"name": "plan", "mountPath": CONFIG_FOLDER, "readOnly": true}),
        json!({"name": "secrets", "mountPath": SECRETS_FOLDER, "readOnly": true}),
    ]
}

/// Returns an environment variable that holds a field of the pod.
pub fn pod_field_variable(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// Returns the environment variable that makes glibc keep one heap. Otherwise it keeps a heap for
/// each thread, and each of those grows to the size of a batch.
pub fn single_arena_variable() -> Value {
    json!({"name": "MALLOC_ARENA_MAX", "value": "1"})
}

/// Returns a source of a projected volume for each Secret, with the keys that are referred to.
fn secret_projections(references: &BTreeSet<&SecretRef>) -> Vec<Value> {
    let mut items_by_secret = BTreeMap::<_, Vec<Value>>::new();
    for SecretRef { secret, key } in references {
        let item = json!({"key": key, "path": format!("{secret}/{key}")});
        items_by_secret.entry(secret).or_default().push(item);
    }

    items_by_secret
        .into_iter()
        .map(|(secret, items)| json!({"secret": {"name": secret, "items": items}}))
        .collect()
}

/// Removes the fields of a JSON object that are null or an empty list.
fn remove_unset_fields(object: &mut Value) {
    if let Value::Object(fields) = object {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
}
