//! Builds the Deployment of the operator's own Connect worker.
//!
//! An init container turns the mounted Secrets into the files that Java needs, and the worker's
//! container starts from those files.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    configs,
    workload::{
        CONFIG_FOLDER, SECRETS_FOLDER, Workload, pod_field_variable, single_arena_variable,
        volume_mounts,
    },
};
use crate::{api::Pods, protocol::worker_config};

/// Where the init container writes the worker's files.
const WORKER_FOLDER: &str = "/run/indexpipe/worker";

pub fn worker_deployment(workload: &Workload) -> Value {
    let pipeline = workload.pipeline;
    let settings = pipeline.spec.connect.worker.clone().unwrap_or_default();
    let resources = resources(&settings);

    let container = connect_container(workload, &resources);
    let mut pod = workload.pod(&settings, container, volumes(workload));
    pod["initContainers"] = json!([configure_container(workload, &resources)]);

    let selector = pipeline.names().worker_selector();
    let mut deployment = workload.deployment(&settings, 1, selector, pod);
    // The old pod must go before the new one starts. Two workers would form a cluster, and would
    // have to reach each other.
    deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    deployment
}

fn configure_container(workload: &Workload, resources: &Value) -> Value {
    let config = format!("{CONFIG_FOLDER}/{}", worker_config::KEY);
    workload.container(json!({
        "name": "configure",
        "image": workload.options.indexer_image,
        "command": ["indexpipe"],
        "args": [
            "configure-worker",
            "--config", config,
            "--secrets", SECRETS_FOLDER,
            "--address", "$(POD_IP)",
            "--into", WORKER_FOLDER,
        ],
        "env": [pod_field_variable("POD_IP", "status.podIP")],
        "resources": resources,
        "volumeMounts": mounts(),
    }))
}

fn connect_container(workload: &Workload, resources: &Value) -> Value {
    workload.container(json!({
        "name": worker_config::CONTAINER,
        "image": workload.options.connect_image,
        "command": ["connect-worker"],
        "args": [WORKER_FOLDER],
        "env": [single_arena_variable()],
        "ports": [{"name": "rest", "containerPort": worker_config::REST_PORT}],
        // The probe only connects, since every path of the API demands the password.
        "readinessProbe": {"tcpSocket": {"port": worker_config::REST_PORT}, "periodSeconds": 2},
        "resources": resources,
        "volumeMounts": mounts(),
    }))
}

fn volumes(workload: &Workload) -> Vec<Value> {
    let config = configs::worker_config(workload.pipeline);
    let password = workload.pipeline.names().worker_password();
    let mut secrets: BTreeSet<_> = config.spec_secrets().collect();
    secrets.insert(&password);

    let mut volumes = workload.volumes(secrets, BTreeSet::new());
    // The worker's files hold credentials, so their volume is in memory.
    volumes.push(json!({"name": "worker", "emptyDir": {"medium": "Memory", "sizeLimit": "64Mi"}}));
    volumes
}

fn mounts() -> Vec<Value> {
    let mut mounts = volume_mounts();
    mounts.push(json!({"name": "worker", "mountPath": WORKER_FOLDER}));
    mounts
}

/// Returns the spec's resources, with a default for CPU and one for memory where the spec has none.
/// The JVM sizes its heap by the limit, so a spec that speaks only of CPU keeps the default memory.
fn resources(settings: &Pods) -> Value {
    let mut resources = Value::Object(settings.resources.clone().unwrap_or_default());
    if !mentions(&resources, "cpu") {
        resources["requests"]["cpu"] = json!("100m");
    }
    if !mentions(&resources, "memory") {
        resources["requests"]["memory"] = json!("512Mi");
        resources["limits"]["memory"] = json!("1Gi");
    }
    resources
}

/// Returns true if there is a request or a limit for the resource with this name.
fn mentions(resources: &Value, name: &str) -> bool {
    !resources["requests"][name].is_null() || !resources["limits"][name].is_null()
}
