//! Builds the ConfigMaps and the Secret that a pipeline owns.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, api::ObjectMeta};
use serde::Serialize;

use super::ownership::{labels, owned_metadata};
use crate::{
    api::{IndexPipeline, Kafka, Names, digest},
    protocol::{
        indexer_config::{self, IndexerConfig},
        state::{self, Revision, State},
        worker_config::{self, WorkerConfig},
    },
};

/// The value of the Connect worker's `component` label.
const WORKER_COMPONENT: &str = "connect";

/// Returns the ConfigMap in which the operator stores a pipeline's state.
pub fn state_config_map(pipeline: &IndexPipeline, state: &State) -> ConfigMap {
    let names = pipeline.names();
    let metadata = owned_metadata(pipeline, names.state(), labels(&names, "state"));
    json_config_map(metadata, state::KEY, state)
}

/// Returns the ConfigMap from which a revision's indexers read their plan and settings.
pub fn plan_config_map(pipeline: &IndexPipeline, revision: &Revision) -> ConfigMap {
    let names = pipeline.names();
    let mut labels = labels(&names, "indexer");
    labels.extend(names.selector(&revision.id));
    let metadata = owned_metadata(pipeline, names.indexer(&revision.id), labels);

    let spec = &pipeline.spec;
    let config = IndexerConfig {
        format: indexer_config::FORMAT,
        names,
        pipeline_uid: pipeline.id().into(),
        revision: revision.id.to_string(),
        source: revision.source.clone(),
        servers: spec.source.for_indexers(),
        kafka: spec.kafka.clone(),
        search: spec.search.clone(),
        refresh_on_write: spec.index.refresh_on_write == Some(true),
        on_reject: spec.index.on_reject.unwrap_or_default(),
        plan: revision.plan.clone(),
        embeddings: revision.embeddings.clone(),
        transform: revision.transform.clone(),
    };
    json_config_map(metadata, indexer_config::KEY, &config)
}

/// Returns the settings of the pipeline's Connect worker.
pub fn worker_config(pipeline: &IndexPipeline) -> WorkerConfig {
    let spec = &pipeline.spec;
    let database = spec.source.access();

    // The settings for topics are left out, so that a change to them does not restart the worker.
    let kafka = Kafka {
        partitions: None,
        replication_factor: None,
        max_message_size: None,
        ..spec.kafka.clone()
    };
    WorkerConfig {
        names: pipeline.names(),
        database_uri: database.uri.clone(),
        database_ca: database.ca.clone(),
        kafka,
    }
}

/// Returns the ConfigMap from which the Connect worker reads its settings.
pub fn worker_config_map(pipeline: &IndexPipeline) -> ConfigMap {
    let names = pipeline.names();
    let metadata = owned_metadata(pipeline, names.worker(), labels(&names, WORKER_COMPONENT));
    json_config_map(metadata, worker_config::KEY, &worker_config(pipeline))
}

/// Returns a Secret with a new random password for the worker's REST API.
///
/// The Secret's `owner` is the worker's ConfigMap. The Secret is therefore removed with the worker,
/// although the operator may not delete Secrets itself.
pub fn worker_password(names: &Names, owner: &ConfigMap) -> Secret {
    let mut random = [0; 32];
    openssl::rand::rand_bytes(&mut random).expect("the system has randomness");
    let password = digest(&random, 64);

    let metadata = ObjectMeta {
        name: Some(names.worker()),
        labels: Some(labels(names, WORKER_COMPONENT)),
        owner_references: Some(owner.owner_ref(&()).into_iter().collect()),
        ..ObjectMeta::default()
    };
    Secret {
        metadata,
        immutable: Some(true),
        string_data: Some([(names.worker_password().key, password)].into()),
        ..Secret::default()
    }
}

/// Returns a ConfigMap that has `content`, as JSON, under its one key.
fn json_config_map(metadata: ObjectMeta, key: &str, content: &impl Serialize) -> ConfigMap {
    let json = serde_json::to_string(content).expect("maps have text keys");
    ConfigMap {
        metadata,
        data: Some([(key.into(), json)].into()),
        ..ConfigMap::default()
    }
}
