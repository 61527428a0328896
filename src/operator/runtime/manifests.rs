//! The Kubernetes objects that a pipeline owns.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::options::Options;
use crate::{
    api::{IndexPipeline, Names, Postgres, Reason, digest},
    fault::{Fault, Result},
    protocol::{
        indexer_config::{FORMAT, IndexerConfig, KEY as PLAN_FILE},
        state::{self, Revision, State},
    },
};

const PLAN_FOLDER: &str = "/etc/indexpipe/plan";
const SECRETS_FOLDER: &str = "/etc/indexpipe/secrets";
const PORT: i32 = 8080;

fn labels(names: &Names, component: &str) -> BTreeMap<String, String> {
    let labels =
        [("name", "indexpipe"), ("instance", &names.label()), ("component", component), ("managed-by", "indexpipe")];
    let labels = labels.into_iter().map(|(key, value)| (format!("app.kubernetes.io/{key}"), value.to_owned()));
    labels.chain([("indexpipe.dev/pipeline".into(), names.label())]).collect()
}

fn indexer_labels(names: &Names, revision: &str) -> BTreeMap<String, String> {
    labels(names, "indexer").into_iter().chain(names.selector(revision)).collect()
}

fn metadata(pipeline: &IndexPipeline, name: String, labels: BTreeMap<String, String>) -> ObjectMeta {
    let owner_references = Some(pipeline.controller_owner_ref(&()).into_iter().collect());
    ObjectMeta {
        name: Some(name),
        namespace: pipeline.namespace(),
        labels: Some(labels),
        owner_references,
        ..ObjectMeta::default()
    }
}

/// An object of ours that has lost its owner, as in a restore from a backup, is still ours.
pub fn check_owner(pipeline: &IndexPipeline, kind: &str, existing: &ObjectMeta) -> Result<()> {
    let is_labelled = existing.labels.as_ref().and_then(|labels| labels.get("indexpipe.dev/pipeline"))
        == Some(&pipeline.names().label());
    let name = existing.name.as_deref().unwrap_or_default();
    match existing.owner_references.iter().flatten().find(|owner| owner.controller == Some(true)) {
        Some(owner) if Some(&owner.uid) == pipeline.meta().uid.as_ref() => Ok(()),
        None if is_labelled => Ok(()),
        Some(_) if is_labelled => Err(Fault::new(
            Reason::NameNotYetFree,
            format!("{kind} {name} belongs to a former pipeline, and is about to be collected."),
        )),
        _ => Err(Fault::new(
            Reason::NameTaken,
            format!("{kind} {name} belongs to something else. Remove it, or rename the pipeline."),
        )),
    }
}

fn config_map(metadata: ObjectMeta, key: &str, content: &impl serde::Serialize) -> ConfigMap {
    let text = serde_json::to_string(content).expect("maps have text keys");
    ConfigMap { metadata, data: Some([(key.into(), text)].into()), ..ConfigMap::default() }
}

pub fn state(pipeline: &IndexPipeline, state: &State) -> ConfigMap {
    let names = pipeline.names();
    config_map(metadata(pipeline, names.state(), labels(&names, "state")), state::KEY, state)
}

pub fn plan(pipeline: &IndexPipeline, revision: &Revision) -> ConfigMap {
    let (names, spec) = (pipeline.names(), &pipeline.spec);
    let metadata = metadata(pipeline, names.child(&revision.id), indexer_labels(&names, &revision.id));
    let config = IndexerConfig {
        format: FORMAT,
        names,
        revision: revision.id.clone(),
        source: revision.source.clone(),
        postgres: Postgres { slot: None, publication: None, ..spec.source.postgres.clone() },
        kafka: spec.kafka.clone(),
        search: spec.search.clone(),
        refresh_on_write: spec.index.refresh_on_write == Some(true),
        plan: revision.plan.clone(),
    };
    config_map(metadata, PLAN_FILE, &config)
}

/// `restart_on` is whatever else must restart the pods when it changes.
pub fn deployment(
    pipeline: &IndexPipeline,
    revision: &Revision,
    plan: &ConfigMap,
    options: &Options,
    restart_on: &str,
) -> Value {
    let (names, pods) = (pipeline.names(), &pipeline.spec.indexer);
    let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
    for reference in pipeline.spec.indexer_secrets() {
        keys.entry(&reference.secret).or_default().insert(&reference.key);
    }
    let secrets = keys.iter().map(|(secret, keys)| {
        let items: Vec<_> = keys.iter().map(|key| json!({"key": key, "path": format!("{secret}/{key}")})).collect();
        json!({"secret": {"name": secret, "items": items}})
    });
    let mut labels = pods.labels.clone().unwrap_or_default();
    labels.extend(indexer_labels(&names, &revision.id));
    let mut annotations = pods.annotations.clone().unwrap_or_default();
    annotations.insert("indexpipe.dev/inputs".into(), digest(&(&plan.data, restart_on), 16));
    let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    // glibc would keep a heap for each thread, and each would grow to the size of a batch.
    let few_arenas = json!({"name": "MALLOC_ARENA_MAX", "value": "1"});
    let container = json!({
        "name": "indexer",
        "image": options.indexer_image,
        "command": ["indexpipe"],
        "args": ["indexer", "--plan", format!("{PLAN_FOLDER}/{PLAN_FILE}"), "--secrets", SECRETS_FOLDER, "--listen", format!("[$(POD_IP)]:{PORT}")],
        "env": [field("POD_IP", "status.podIP"), field("POD_NAME", "metadata.name"), few_arenas],
        "ports": [{"name": "metrics", "containerPort": PORT}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": PORT}, "periodSeconds": 5},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": PORT}, "periodSeconds": 20, "timeoutSeconds": 5},
        "resources": pods.resources.clone().map_or(json!({"requests": {"cpu": "100m", "memory": "128Mi"}}), Value::Object),
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "plan", "mountPath": PLAN_FOLDER, "readOnly": true},
            {"name": "secrets", "mountPath": SECRETS_FOLDER, "readOnly": true},
        ],
    });
    let mut pod = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "imagePullSecrets": options.indexer_image_pull_secret.iter().map(|name| json!({"name": name})).collect::<Value>(),
        "containers": [container],
        "volumes": [
            {"name": "plan", "configMap": {"name": names.child(&revision.id)}},
            {"name": "secrets", "projected": {"sources": secrets.collect::<Value>()}},
        ],
        "nodeSelector": pods.node_selector,
        "tolerations": pods.tolerations,
        "affinity": pods.affinity,
        "topologySpreadConstraints": pods.topology_spread_constraints,
        "priorityClassName": pods.priority_class_name,
    });
    pod.as_object_mut().into_iter().for_each(|pod| pod.retain(|_, value| !value.is_null() && *value != json!([])));
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": plan.metadata,
        "spec": {
            "replicas": pipeline.spec.consumers,
            "revisionHistoryLimit": 1,
            "selector": {"matchLabels": names.selector(&revision.id)},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    })
}
