//! The Deployments of a revision's indexers and of the Connect worker. Both meet the restricted Pod Security profile.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{manifests, options::Options};
use crate::{
    api::{Embedding, IndexPipeline, Pods, SecretRef, digest},
    net::service_account,
    protocol::{indexer_config, state::Revision, worker_config},
};

const PLAN_FOLDER: &str = "/etc/indexpipe/plan";
const SECRETS_FOLDER: &str = "/etc/indexpipe/secrets";
const WORKER_FOLDER: &str = "/run/indexpipe/worker";
const METRICS_PORT: i32 = 8080;

/// What each of the two is made from.
pub struct Inputs<'a> {
    pub pipeline: &'a IndexPipeline,
    pub options: &'a Options,
    /// The Deployment takes its name, labels and owner.
    pub config: &'a ConfigMap,
    /// Whatever else must restart the pods when it changes.
    pub restart_on: &'a str,
}

impl Inputs<'_> {
    pub fn indexers(&self, revision: &Revision) -> Value {
        let spec = &self.pipeline.spec;
        let plan = format!("{PLAN_FOLDER}/{}", indexer_config::KEY);
        let listen = format!("[$(POD_IP)]:{METRICS_PORT}");
        let default_resources = json!({"requests": {"cpu": "100m", "memory": "128Mi"}});
        let mut variables = vec![
            field("POD_IP", "status.podIP"),
            field("POD_NAME", "metadata.name"),
            few_arenas(),
        ];
        if !revision.embeddings.is_empty() {
            variables.push(large_buffers_apart());
        }
        let container = self.container(json!({
            "name": "indexer",
            "image": self.options.indexer_image,
            "command": ["indexpipe"],
            "args": ["indexer", "--plan", plan, "--secrets", SECRETS_FOLDER, "--listen", listen],
            "env": variables,
            "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": METRICS_PORT}, "periodSeconds": 5},
            "livenessProbe": {"httpGet": {"path": "/healthz", "port": METRICS_PORT}, "periodSeconds": 20, "timeoutSeconds": 5},
            "resources": spec.indexer.pods.resources.clone().map_or(default_resources, Value::Object),
            "volumeMounts": mounts(),
        }));
        let for_models = revision.embeddings.iter().flat_map(Embedding::secrets);
        let volumes = self.volumes(spec.indexer_secrets().collect(), for_models.collect());
        let pod = self.pod(&spec.indexer.pods, container, volumes);
        self.deployment(
            &spec.indexer.pods,
            spec.consumers,
            self.pipeline.names().selector(&revision.id),
            pod,
        )
    }

    pub fn worker(&self) -> Value {
        let names = self.pipeline.names();
        let settings = self
            .pipeline
            .spec
            .connect
            .worker
            .clone()
            .unwrap_or_default();
        let resources = worker_resources(&settings);
        let mut mounts = mounts();
        mounts.push(json!({"name": "worker", "mountPath": WORKER_FOLDER}));
        let config = format!("{PLAN_FOLDER}/{}", worker_config::KEY);
        let configure = self.container(json!({
            "name": "configure",
            "image": self.options.indexer_image,
            "command": ["indexpipe"],
            "args": ["configure-worker", "--config", config, "--secrets", SECRETS_FOLDER, "--address", "$(POD_IP)", "--into", WORKER_FOLDER],
            "env": [field("POD_IP", "status.podIP")],
            "resources": resources,
            "volumeMounts": mounts,
        }));
        let connect = self.container(json!({
            "name": worker_config::CONTAINER,
            "image": self.options.connect_image,
            "command": ["connect-worker"],
            "args": [WORKER_FOLDER],
            "env": [few_arenas()],
            "ports": [{"name": "rest", "containerPort": worker_config::REST_PORT}],
            // Every path of the API demands the password.
            "readinessProbe": {"tcpSocket": {"port": worker_config::REST_PORT}, "periodSeconds": 2},
            "resources": resources,
            "volumeMounts": mounts,
        }));
        let (worker, password) = (
            manifests::worker_config(self.pipeline),
            names.worker_password(),
        );
        let mut volumes = self.volumes(
            worker.spec_secrets().chain([&password]).collect(),
            BTreeSet::new(),
        );
        // In memory, since its files hold credentials.
        volumes
            .push(json!({"name": "worker", "emptyDir": {"medium": "Memory", "sizeLimit": "64Mi"}}));
        let mut pod = self.pod(&settings, connect, volumes);
        pod["initContainers"] = json!([configure]);
        let mut deployment = self.deployment(&settings, 1, names.worker_selector(), pod);
        // Two workers would form a cluster, and have to reach each other.
        deployment["spec"]["strategy"] = json!({"type": "Recreate"});
        deployment
    }

    fn container(&self, mut container: Value) -> Value {
        container["securityContext"] = json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
        if let Some(policy) = &self.options.indexer_image_pull_policy {
            container["imagePullPolicy"] = json!(policy);
        }
        container
    }

    /// A pod starts without the `optional` Secrets, and gets them when they come.
    fn volumes(
        &self,
        required: BTreeSet<&SecretRef>,
        optional: BTreeSet<&SecretRef>,
    ) -> Vec<Value> {
        let mut sources = projections(&required);
        for mut source in projections(&(&optional - &required)) {
            source["secret"]["optional"] = true.into();
            sources.push(source);
        }
        if self.pipeline.spec.names_an_aws_role() {
            let token =
                json!({"audience": service_account::AUDIENCE, "path": service_account::TOKEN_FILE});
            sources.push(json!({"serviceAccountToken": token}));
        }
        vec![
            json!({"name": "plan", "configMap": {"name": self.config.name_any()}}),
            json!({"name": "secrets", "projected": {"sources": sources}}),
        ]
    }

    fn pod(&self, settings: &Pods, container: Value, mut volumes: Vec<Value>) -> Value {
        let extras = &self.pipeline.spec.indexer;
        let mut containers = vec![container];
        containers.extend(extras.sidecars.iter().flatten().cloned().map(Value::Object));
        volumes.extend(extras.volumes.iter().flatten().cloned().map(Value::Object));
        let pull_secrets = self
            .options
            .indexer_image_pull_secret
            .iter()
            .map(|name| json!({"name": name}));
        let mut pod = json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "serviceAccountName": extras.service_account_name,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "imagePullSecrets": pull_secrets.collect::<Value>(),
            "containers": containers,
            "volumes": volumes,
            "nodeSelector": settings.node_selector,
            "tolerations": settings.tolerations,
            "affinity": settings.affinity,
            "topologySpreadConstraints": settings.topology_spread_constraints,
            "priorityClassName": settings.priority_class_name,
        });
        pod.as_object_mut()
            .into_iter()
            .for_each(|pod| pod.retain(|_, value| !value.is_null() && *value != json!([])));
        // Kubernetes copies the name to this older field, and back from it once the name is removed.
        pod["serviceAccount"] = json!(extras.service_account_name.as_deref().unwrap_or_default());
        pod
    }

    fn deployment(
        &self,
        settings: &Pods,
        replicas: i32,
        selector: BTreeMap<String, String>,
        pod: Value,
    ) -> Value {
        let mut labels = settings.labels.clone().unwrap_or_default();
        labels.extend(self.config.labels().clone());
        let mut annotations = settings.annotations.clone().unwrap_or_default();
        annotations.insert(
            "indexpipe.dev/inputs".into(),
            digest(&(&self.config.data, self.restart_on), 16),
        );
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": self.config.metadata,
            "spec": {
                "replicas": replicas,
                "revisionHistoryLimit": 1,
                "selector": {"matchLabels": selector},
                "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
            },
        })
    }
}

fn projections(references: &BTreeSet<&SecretRef>) -> Vec<Value> {
    let mut items = BTreeMap::<_, Vec<_>>::new();
    for SecretRef { secret, key } in references {
        items
            .entry(secret)
            .or_default()
            .push(json!({"key": key, "path": format!("{secret}/{key}")}));
    }
    items
        .into_iter()
        .map(|(secret, items)| json!({"secret": {"name": secret, "items": items}}))
        .collect()
}

/// The JVM sizes its heap by the limit, so a spec that speaks only of CPU keeps the default memory.
fn worker_resources(settings: &Pods) -> Value {
    let mut resources = Value::Object(settings.resources.clone().unwrap_or_default());
    let is_given = |resources: &Value, name: &str| {
        ["requests", "limits"]
            .iter()
            .any(|kind| !resources[kind][name].is_null())
    };
    if !is_given(&resources, "cpu") {
        resources["requests"]["cpu"] = json!("100m");
    }
    if !is_given(&resources, "memory") {
        resources["requests"]["memory"] = json!("512Mi");
        resources["limits"]["memory"] = json!("1Gi");
    }
    resources
}

fn field(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// glibc would keep a heap for each thread, and each would grow to the size of a batch.
fn few_arenas() -> Value {
    json!({"name": "MALLOC_ARENA_MAX", "value": "1"})
}

/// glibc would come to keep these in its heap, where three loops' requests and answers leave holes.
fn large_buffers_apart() -> Value {
    json!({"name": "MALLOC_MMAP_THRESHOLD_", "value": "131072"})
}

fn mounts() -> Vec<Value> {
    vec![
        json!({"name": "plan", "mountPath": PLAN_FOLDER, "readOnly": true}),
        json!({"name": "secrets", "mountPath": SECRETS_FOLDER, "readOnly": true}),
    ]
}
