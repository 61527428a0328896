//! The ConfigMaps and the Secret that a pipeline owns, and how its objects are marked.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, ResourceExt, api::ObjectMeta};

use crate::{
    api::{IndexPipeline, Kafka, Names, Reason, digest},
    fault::{Fault, Result},
    protocol::{
        indexer_config::{FORMAT, IndexerConfig, KEY as PLAN_FILE},
        state::{self, Revision, State},
        worker_config::{self, WorkerConfig},
    },
};

fn labels(names: &Names, component: &str) -> BTreeMap<String, String> {
    let labels = [
        ("name", "indexpipe"),
        ("instance", &names.label()),
        ("component", component),
        ("managed-by", "indexpipe"),
    ];
    let labels = labels
        .into_iter()
        .map(|(key, value)| (format!("app.kubernetes.io/{key}"), value.to_owned()));
    labels
        .chain([("indexpipe.dev/pipeline".into(), names.label())])
        .collect()
}

fn indexer_labels(names: &Names, revision: &str) -> BTreeMap<String, String> {
    labels(names, "indexer")
        .into_iter()
        .chain(names.selector(revision))
        .collect()
}

fn metadata(
    pipeline: &IndexPipeline,
    name: String,
    labels: BTreeMap<String, String>,
) -> ObjectMeta {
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
    let is_labelled = existing
        .labels
        .as_ref()
        .and_then(|labels| labels.get("indexpipe.dev/pipeline"))
        == Some(&pipeline.names().label());
    let name = existing.name.as_deref().unwrap_or_default();
    match existing
        .owner_references
        .iter()
        .flatten()
        .find(|owner| owner.controller == Some(true))
    {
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
    ConfigMap {
        metadata,
        data: Some([(key.into(), text)].into()),
        ..ConfigMap::default()
    }
}

pub fn state(pipeline: &IndexPipeline, state: &State) -> ConfigMap {
    let names = pipeline.names();
    config_map(
        metadata(pipeline, names.state(), labels(&names, "state")),
        state::KEY,
        state,
    )
}

pub fn plan(pipeline: &IndexPipeline, revision: &Revision) -> ConfigMap {
    let (names, spec) = (pipeline.names(), &pipeline.spec);
    let metadata = metadata(
        pipeline,
        names.indexer(&revision.id),
        indexer_labels(&names, &revision.id),
    );
    let config = IndexerConfig {
        format: FORMAT,
        names,
        revision: revision.id.to_string(),
        source: revision.source.clone(),
        servers: spec.source.for_indexers(),
        kafka: spec.kafka.clone(),
        search: spec.search.clone(),
        refresh_on_write: spec.index.refresh_on_write == Some(true),
        on_reject: spec.index.on_reject.unwrap_or_default(),
        plan: revision.plan.clone(),
        embeddings: revision.embeddings.clone(),
    };
    config_map(metadata, PLAN_FILE, &config)
}

pub fn worker_labels(names: &Names) -> BTreeMap<String, String> {
    labels(names, "connect")
}

pub fn worker_config(pipeline: &IndexPipeline) -> WorkerConfig {
    let spec = &pipeline.spec;
    WorkerConfig {
        names: pipeline.names(),
        database_uri: spec.source.access().uri.clone(),
        database_ca: spec.source.access().ca.clone(),
        // The rest is for the topics, and a change to it need not restart the worker.
        kafka: Kafka {
            partitions: None,
            replication_factor: None,
            max_message_size: None,
            ..spec.kafka.clone()
        },
    }
}

pub fn worker(pipeline: &IndexPipeline) -> ConfigMap {
    let names = pipeline.names();
    config_map(
        metadata(pipeline, names.worker(), worker_labels(&names)),
        worker_config::KEY,
        &worker_config(pipeline),
    )
}

/// It belongs to the worker's ConfigMap, so that it goes with the worker although the operator may delete no Secret.
pub fn worker_password(names: &Names, owner: &ConfigMap) -> Secret {
    let mut random = [0; 32];
    openssl::rand::rand_bytes(&mut random).expect("the system has randomness");
    let metadata = ObjectMeta {
        name: Some(names.worker()),
        labels: Some(worker_labels(names)),
        owner_references: Some(owner.owner_ref(&()).into_iter().collect()),
        ..ObjectMeta::default()
    };
    let password = [(names.worker_password().key, digest(&random, 64))];
    Secret {
        metadata,
        immutable: Some(true),
        string_data: Some(password.into()),
        ..Secret::default()
    }
}
