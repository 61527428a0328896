//! A pipeline's clients. Each is made on its own, so that one bad setting leaves the others working.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{Client, Resource};
use parking_lot::Mutex;

use super::{brokers::Broker, cache::Cache, context::Context, jobs::Jobs};
use crate::{
    api::{Connect, IndexPipeline, Reason, RevisionId, digest},
    fault::{Fault, Result},
    net::secrets::Secrets,
    operator::model::{ActionReply, View},
    protocol::{lineage::Site, logins::KnownDatabase},
    search::Engine,
    source::{Database, Servers, Uri},
    stream::{
        Group,
        connect::{Connector, ConnectorState, ManagedConnector, RestConnector, StrimziConnector},
    },
};

struct Source {
    primary: Servers,
    database: Database,
    /// For the guard and the markers, which a slow statement of a pass must not hold up.
    for_tasks: Database,
}

pub struct Groups {
    pub changes: Group,
    pub work: Group,
}

pub struct Clients {
    fingerprint: String,
    pub secrets: Secrets,
    /// See `work::connection`.
    pub connection: Option<String>,
    source: Result<Source>,
    broker: Result<Arc<Broker>>,
    connector: Result<Arc<Connector>>,
    engine: Result<Engine>,
    /// By revision and the stream's generation, since a client does not get over a topic that was replaced.
    groups: Mutex<BTreeMap<(RevisionId, u64), Arc<Groups>>>,
    /// The latest first.
    pub known_databases: Mutex<Vec<KnownDatabase>>,
    pub config_maps: Cache<ConfigMap>,
    pub deployments: Cache<Deployment>,
    pub jobs: Jobs<ActionReply>,
    pub connector_observations: Jobs<Option<ConnectorState>>,
}

impl Default for Clients {
    fn default() -> Self {
        let unmade = Fault::new(
            Reason::KubernetesUnavailable,
            "The pipeline's Secrets could not be read.",
        );
        Self {
            fingerprint: String::new(),
            secrets: Secrets::default(),
            connection: None,
            source: Err(unmade.clone()),
            broker: Err(unmade.clone()),
            connector: Err(unmade.clone()),
            engine: Err(unmade),
            groups: Mutex::default(),
            known_databases: Mutex::default(),
            config_maps: Cache::default(),
            deployments: Cache::default(),
            jobs: Jobs::default(),
            connector_observations: Jobs::default(),
        }
    }
}

impl Clients {
    /// Leaves them as they are while the settings and Secrets are.
    pub async fn update(&mut self, context: &Context, pipeline: &IndexPipeline, secrets: Secrets) {
        let spec = &pipeline.spec;
        let values = secrets.fingerprint(spec.secrets());
        let services = (&spec.source, &spec.kafka, &spec.connect, &spec.search);
        let fingerprint = digest(
            &(
                services,
                &spec.indexer.service_account_name,
                values,
                pipeline.is_deleting(),
            ),
            32,
        );
        // Strimzi may have been installed since.
        if fingerprint != self.fingerprint
            || (self.connector.is_err() && spec.connect.strimzi.is_some())
        {
            self.connector = connector(&context.client, pipeline, &spec.connect, &secrets)
                .await
                .map(Arc::new);
            self.connector_observations = Jobs::default();
        }
        self.jobs.prune();
        if fingerprint == self.fingerprint {
            return;
        }
        self.source = source(pipeline, &secrets);
        self.connection = Servers::of(&spec.source, &secrets)
            .ok()
            .map(|servers| servers.connection(&spec.search.url));
        self.broker = context.brokers.get(&spec.kafka, &secrets).await;
        self.engine = Engine::for_the_operator(&spec.search, &secrets);
        self.groups = Mutex::default();
        self.jobs = Jobs::default();
        self.secrets = secrets;
        self.fingerprint = fingerprint;
    }

    fn source(&self) -> Result<&Source> {
        self.source.as_ref().map_err(Fault::clone)
    }

    pub fn primary(&self) -> Result<&Servers> {
        Ok(&self.source()?.primary)
    }

    pub fn database(&self) -> Result<&Database> {
        Ok(&self.source()?.database)
    }

    pub fn database_for_tasks(&self) -> Result<&Database> {
        Ok(&self.source()?.for_tasks)
    }

    pub fn broker(&self) -> Result<&Arc<Broker>> {
        self.broker.as_ref().map_err(Fault::clone)
    }

    pub fn connector(&self) -> Result<&Arc<Connector>> {
        self.connector.as_ref().map_err(Fault::clone)
    }

    pub fn engine(&self) -> Result<&Engine> {
        self.engine.as_ref().map_err(Fault::clone)
    }

    pub async fn groups(&self, view: View<'_>, revision: &RevisionId) -> Result<Arc<Groups>> {
        let key = (revision.clone(), view.memory.stream.generation);
        if let Some(groups) = self.groups.lock().get(&key) {
            return Ok(groups.clone());
        }
        let (cluster, names) = (&self.broker()?.cluster, view.names);
        let groups = Arc::new(Groups {
            changes: Group::new(
                cluster,
                &names.changes_group(revision),
                &names.changes_topic(),
            )
            .await?,
            work: Group::new(
                cluster,
                &names.work_group(revision),
                &names.work_topic(revision),
            )
            .await?,
        });
        self.groups.lock().insert(key, groups.clone());
        Ok(groups)
    }

    /// A client keeps a topic's number of partitions for minutes, so one that has failed is made anew.
    pub fn close_groups(&self, revision: &RevisionId) {
        self.groups.lock().retain(|(id, _), _| id != revision);
    }

    pub fn close_unused_groups(&self, view: View) {
        let is_used = |id: &RevisionId| view.state.captured().any(|revision| revision.id == *id);
        self.groups.lock().retain(|(id, generation), _| {
            is_used(id) && *generation == view.memory.stream.generation
        });
    }

    /// Notes that the present URI leads to this site, and forgets the URIs of those that have been cleared.
    pub fn remember_uri(&self, view: View, site: Site) {
        let access = view.spec().source.access();
        let (Ok(uri), Ok(ca)) = (
            self.secrets.get(access.uri),
            self.secrets.get_optional(access.ca),
        ) else {
            return;
        };
        let capture = &view.state.capture;
        let is_still_needed = |known: &Site| {
            let mut uncleared = capture
                .source
                .iter()
                .chain(capture.former_sources.iter().map(|former| &former.place));
            uncleared.any(|place| place.is(known)) || view.is_state_behind(None)
        };
        let mut known = self.known_databases.lock();
        known.retain(|other| !other.site.is(&site) && is_still_needed(&other.site));
        known.insert(
            0,
            KnownDatabase {
                site,
                uri: uri.into(),
                ca: ca.map(Into::into),
            },
        );
    }

    pub fn former_uri(&self, site: &Site) -> Option<Servers> {
        let known = self.known_databases.lock();
        let KnownDatabase { uri, ca, .. } = known.iter().find(|known| known.site.is(site))?;
        Servers::of_primary(Uri::kind_of(uri)?, uri, ca.as_deref()).ok()
    }
}

fn source(pipeline: &IndexPipeline, secrets: &Secrets) -> Result<Source> {
    // Only indexers use the replica, and its URI is best refused before they start.
    if !pipeline.is_deleting() {
        Servers::of(&pipeline.spec.source, secrets)?;
    }
    let primary = Servers::primary_of(&pipeline.spec.source, secrets)?;
    let open = || primary.open(1, "indexpipe-operator");
    Ok(Source {
        database: open()?,
        for_tasks: open()?,
        primary,
    })
}

pub async fn connector(
    client: &Client,
    pipeline: &IndexPipeline,
    spec: &Connect,
    secrets: &Secrets,
) -> Result<Connector> {
    let names = pipeline.names();
    match (&spec.url, &spec.strimzi, pipeline.controller_owner_ref(&())) {
        (Some(url), ..) => RestConnector::new(url, spec, &names.connector(), secrets)
            .map(Arc::new)
            .map(Connector::Rest),
        (None, None, _) => Ok(Connector::Managed(Box::new(ManagedConnector::new(
            client, names,
        )))),
        (_, Some(strimzi), Some(owner)) if spec.password.is_some() => {
            let name = names.connector();
            let found = StrimziConnector::discover(
                client,
                &names.namespace,
                &name,
                &strimzi.cluster,
                owner,
            )
            .await?;
            Ok(Connector::Strimzi(Box::new(found)))
        }
        _ => Err(Fault::new(
            Reason::InvalidSpec,
            "connect.strimzi needs connect.password.",
        )),
    }
}
