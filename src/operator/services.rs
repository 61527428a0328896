//! A pipeline's clients. Each is made on its own, so that one bad setting leaves the others working.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use kube::{Api, Resource};
use parking_lot::Mutex;

use super::Context;
use crate::{
    api::{IndexPipeline, Kafka, Reason, digest},
    fault::{Fault, Result},
    search::Engine,
    secrets::Secrets,
    source::postgres::{database::Database, uri::Uri},
    stream::{
        Admin, Cluster, Outbox,
        connect::{Connector, RestConnector, StrimziConnector},
    },
};

pub struct Broker {
    pub cluster: Cluster,
    pub admin: Admin,
    pub outbox: Outbox,
}

/// Each Kafka client has threads of its own, so pipelines with the same settings and credentials share these.
#[derive(Default)]
pub struct Brokers(Mutex<BTreeMap<String, Weak<Broker>>>);

impl Brokers {
    fn get(&self, spec: &Kafka, secrets: &Secrets) -> Result<Arc<Broker>> {
        let credentials = spec.secrets().map(|reference| secrets.get(reference)).collect::<Result<Vec<_>>>()?;
        let key = digest(&(spec, credentials), 64);
        let mut known = self.0.lock();
        known.retain(|_, broker| broker.strong_count() > 0);
        if let Some(broker) = known.get(&key).and_then(Weak::upgrade) {
            return Ok(broker);
        }
        let cluster = Cluster::new(spec, secrets)?;
        let broker = Arc::new(Broker { admin: Admin::new(&cluster)?, outbox: Outbox::new(&cluster)?, cluster });
        known.insert(key, Arc::downgrade(&broker));
        Ok(broker)
    }
}

pub struct Services {
    fingerprint: String,
    pub secrets: Secrets,
    source: Result<(Uri, Database)>,
    broker: Result<Arc<Broker>>,
    connector: Result<Connector>,
    engine: Result<Engine>,
}

impl Services {
    /// Gives `current` back while the settings and Secrets are as they were.
    pub async fn connect(
        context: &Context,
        pipeline: &IndexPipeline,
        current: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let (spec, names) = (&pipeline.spec, pipeline.names());
        let references = || spec.indexer_secrets().chain(spec.connect.secrets());
        let secrets =
            Secrets::fetch(&Api::namespaced(context.client.clone(), &names.namespace), references().collect()).await?;
        let fingerprint =
            digest(&(&spec.source, &spec.kafka, &spec.connect, &spec.search, secrets.fingerprint(references())), 32);
        // When a namespace is deleted, its Secrets may go before the pipeline does.
        let lost_secrets = pipeline.meta().deletion_timestamp.is_some()
            && references().any(|reference| secrets.get(reference).is_err());
        let keeps = |current: &&Arc<Self>| {
            lost_secrets
                || (current.fingerprint == fingerprint && (current.connector.is_ok() || spec.connect.strimzi.is_none()))
        };
        if let Some(current) = current.filter(keeps) {
            return Ok(current.clone());
        }
        let postgres = &spec.source.postgres;
        let source = || {
            let ca = secrets.get_optional(&postgres.ca)?;
            secrets.get_optional(&postgres.replica_uri)?.map(|uri| Uri::parse(uri, ca)).transpose()?;
            let uri = Uri::parse(secrets.get(&postgres.uri)?, ca)?.preferring_primary();
            Database::new(&uri, 1, "indexpipe-operator").map(|database| (uri, database))
        };
        let connector = match (&spec.connect.url, &spec.connect.strimzi, pipeline.controller_owner_ref(&())) {
            (Some(url), ..) => {
                RestConnector::new(url, &spec.connect, &names.connector(), &secrets).map(Connector::Rest)
            }
            (_, Some(strimzi), Some(owner)) if spec.connect.password.is_some() => {
                let found = StrimziConnector::discover(
                    &context.client,
                    &names.namespace,
                    &names.connector(),
                    &strimzi.cluster,
                    owner,
                )
                .await;
                found.map(|strimzi| Connector::Strimzi(Box::new(strimzi)))
            }
            _ => Err(Fault::new(Reason::InvalidSpec, "Give connect.url, or connect.strimzi with connect.password.")),
        };
        let (source, broker, engine) =
            (source(), context.brokers.get(&spec.kafka, &secrets), Engine::new(&spec.search, &secrets));
        Ok(Arc::new(Self { fingerprint, source, broker, connector, engine, secrets }))
    }

    pub fn uri(&self) -> Result<&Uri> {
        self.source.as_ref().map(|(uri, _)| uri).map_err(Fault::clone)
    }

    pub fn database(&self) -> Result<&Database> {
        self.source.as_ref().map(|(_, database)| database).map_err(Fault::clone)
    }

    pub fn broker(&self) -> Result<&Arc<Broker>> {
        self.broker.as_ref().map_err(Fault::clone)
    }

    pub fn connector(&self) -> Result<&Connector> {
        self.connector.as_ref().map_err(Fault::clone)
    }

    pub fn engine(&self) -> Result<&Engine> {
        self.engine.as_ref().map_err(Fault::clone)
    }
}
