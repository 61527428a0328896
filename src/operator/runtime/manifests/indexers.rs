//! Builds the Deployment of a revision's indexers.

use serde_json::{Value, json};

use super::workload::{
    CONFIG_FOLDER, SECRETS_FOLDER, Workload, pod_field_variable, single_arena_variable,
    volume_mounts,
};
use crate::{
    api::{Embedding, Pods, Transform},
    protocol::{indexer_config, state::Revision},
};

const METRICS_PORT: i32 = 8080;

pub fn indexer_deployment(workload: &Workload, revision: &Revision) -> Value {
    let spec = &workload.pipeline.spec;
    let settings = &spec.indexer.pods;

    let required_secrets = spec.indexer_secrets().collect();
    let model_secrets = revision.embeddings.iter().flat_map(Embedding::secrets);
    let transform_secrets = revision.transform.iter().flat_map(Transform::secrets);
    let optional_secrets = model_secrets.chain(transform_secrets).collect();
    let volumes = workload.volumes(required_secrets, optional_secrets);

    let container = indexer_container(workload, settings, revision);
    let pod = workload.pod(settings, container, volumes);
    let selector = workload.pipeline.names().selector(&revision.id);
    workload.deployment(settings, spec.consumers, selector, pod)
}

fn indexer_container(workload: &Workload, settings: &Pods, revision: &Revision) -> Value {
    let plan = format!("{CONFIG_FOLDER}/{}", indexer_config::KEY);
    let listen = format!("[$(POD_IP)]:{METRICS_PORT}");

    let mut variables = vec![
        pod_field_variable("POD_IP", "status.podIP"),
        pod_field_variable("POD_NAME", "metadata.name"),
        single_arena_variable(),
    ];
    if !revision.embeddings.is_empty() || revision.transform.is_some() {
        variables.push(mmap_threshold_variable());
    }

    let resources = match &settings.resources {
        Some(resources) => Value::Object(resources.clone()),
        None => json!({"requests": {"cpu": "100m", "memory": "128Mi"}}),
    };

    workload.container(json!({
        "name": "indexer",
        "image": workload.options.indexer_image,
        "command": ["indexpipe"],
        "args": ["indexer", "--plan", plan, "--secrets", SECRETS_FOLDER, "--listen", listen],
        "env": variables,
        "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
        "readinessProbe": {
            "httpGet": {"path": "/readyz", "port": METRICS_PORT},
            "periodSeconds": 5,
        },
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": METRICS_PORT},
            "periodSeconds": 20,
            "timeoutSeconds": 5,
        },
        "resources": resources,
        "volumeMounts": volume_mounts(),
    }))
}

/// Returns the environment variable that keeps large buffers out of glibc's heap. Otherwise glibc
/// comes to keep them there, and the requests and answers of several loops leave holes in the heap.
fn mmap_threshold_variable() -> Value {
    json!({"name": "MALLOC_MMAP_THRESHOLD_", "value": "131072"})
}
