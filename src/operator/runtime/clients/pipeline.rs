//! All the clients of one pipeline.
//!
//! Each client is made on its own, and holds its own fault if it cannot be made. One bad setting
//! therefore leaves the other clients working.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use parking_lot::Mutex;

use super::{brokers::Broker, cache::Cache, connect::open_connector, jobs::Jobs};
use crate::{
    api::{IndexPipeline, Names, Reason, RevisionId, digest},
    fault::{Fault, Result},
    net::secrets::Secrets,
    operator::{
        model::{ActionReply, View},
        runtime::context::OperatorContext,
    },
    protocol::{lineage::Site, logins::KnownDatabase},
    search::Engine,
    source::{Database, Servers, Uri},
    stream::{
        Group, OwnerGroup, Stamper,
        connect::{Connector, ConnectorState},
    },
};

pub struct Clients {
    /// A digest of the settings and Secrets that the clients were made from.
    inputs_digest: String,
    pub secrets: Secrets,
    /// See `protocol::work::connection`.
    pub connection: Option<String>,
    source: Result<SourceClients>,
    broker: Result<Arc<Broker>>,
    connector: Result<Arc<Connector>>,
    engine: Result<Engine>,
    groups: Mutex<BTreeMap<GroupsKey, Arc<Groups>>>,
    owner_group: Mutex<Option<Arc<OwnerGroup>>>,
    /// The databases that the pipeline may still have to clean up in, the latest first.
    pub known_databases: Mutex<Vec<KnownDatabase>>,
    pub config_maps: Cache<ConfigMap>,
    pub deployments: Cache<Deployment>,
    /// The actions that may outlast a pass.
    pub jobs: Jobs<ActionReply>,
    pub connector_observations: Jobs<Option<ConnectorState>>,
}

/// The clients for a revision's two consumer groups.
pub struct Groups {
    pub changes: Group,
    pub work: Group,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupsKey {
    revision: RevisionId,
    /// Each generation of the stream gets new clients, since a client does not recover when its
    /// topic is replaced.
    generation: u64,
}

struct SourceClients {
    primary: Servers,
    for_passes: Database,
    /// The guard and the markers have their own connection, so that a slow statement of a pass
    /// cannot hold them up.
    for_tasks: Database,
}

impl Default for Clients {
    /// Returns clients that all fail, until `update` has made them.
    fn default() -> Self {
        let not_made = Fault::new(
            Reason::KubernetesUnavailable,
            "The pipeline's Secrets could not be read.",
        );
        Self {
            inputs_digest: String::new(),
            secrets: Secrets::default(),
            connection: None,
            source: Err(not_made.clone()),
            broker: Err(not_made.clone()),
            connector: Err(not_made.clone()),
            engine: Err(not_made),
            groups: Mutex::default(),
            owner_group: Mutex::default(),
            known_databases: Mutex::default(),
            config_maps: Cache::default(),
            deployments: Cache::default(),
            jobs: Jobs::default(),
            connector_observations: Jobs::default(),
        }
    }
}

impl Clients {
    /// Makes the clients anew if the settings or the Secrets have changed.
    pub async fn update(
        &mut self,
        context: &OperatorContext,
        pipeline: &IndexPipeline,
        secrets: Secrets,
    ) {
        let spec = &pipeline.spec;
        let inputs_digest = digest_inputs(pipeline, &secrets);
        let have_inputs_changed = inputs_digest != self.inputs_digest;

        // Strimzi may have been installed since the last attempt.
        let awaits_strimzi = self.connector.is_err() && spec.connect.strimzi.is_some();
        if have_inputs_changed || awaits_strimzi {
            let connector =
                open_connector(&context.client, pipeline, &spec.connect, &secrets).await;
            self.connector = connector.map(Arc::new);
            self.connector_observations = Jobs::default();
        }

        self.jobs.prune();
        if !have_inputs_changed {
            return;
        }

        self.source = open_source(pipeline, &secrets);
        let servers = Servers::of(&spec.source, &secrets).ok();
        self.connection = servers.map(|servers| servers.connection(&spec.search.url));
        self.broker = context.brokers.get(&spec.kafka, &secrets).await;
        self.engine = Engine::for_the_operator(&spec.search, &secrets);
        self.groups = Mutex::default();
        self.owner_group = Mutex::default();
        self.jobs = Jobs::default();
        self.secrets = secrets;
        self.inputs_digest = inputs_digest;
    }

    /// Returns the primary's address and login, from which further connections can be opened.
    pub fn primary(&self) -> Result<&Servers> {
        Ok(&self.source()?.primary)
    }

    /// Returns the connection that passes use.
    pub fn database(&self) -> Result<&Database> {
        Ok(&self.source()?.for_passes)
    }

    /// Returns the connection that the guard and the markers use.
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

    /// Returns the clients for a revision's consumer groups, and makes them on first use.
    pub async fn groups(&self, view: View<'_>, revision: &RevisionId) -> Result<Arc<Groups>> {
        let key = GroupsKey {
            revision: revision.clone(),
            generation: view.memory.stream.generation,
        };
        if let Some(groups) = self.groups.lock().get(&key) {
            return Ok(groups.clone());
        }

        let cluster = &self.broker()?.cluster;
        let names = view.names;
        let stamper = Stamper::new(view.pipeline.id());
        let changes = Group::new(
            cluster,
            &names.changes_group(revision),
            &names.changes_topic(),
            &stamper,
        )
        .await?;
        let work = Group::new(
            cluster,
            &names.work_group(revision),
            &names.work_topic(revision),
            &stamper,
        )
        .await?;

        let groups = Arc::new(Groups { changes, work });
        self.groups.lock().insert(key, groups.clone());
        Ok(groups)
    }

    /// Returns the client for the pipeline's owner record in Kafka, and makes it on first use.
    pub async fn owner_group(&self, names: &Names) -> Result<Arc<OwnerGroup>> {
        if let Some(group) = &*self.owner_group.lock() {
            return Ok(group.clone());
        }
        let group = Arc::new(OwnerGroup::new(&self.broker()?.cluster, names).await?);
        *self.owner_group.lock() = Some(group.clone());
        Ok(group)
    }

    /// Closes the client for the owner record. Call this after a failure, since a client tells only
    /// once that Kafka refuses its group.
    pub fn close_owner_group(&self) {
        self.owner_group.lock().take();
    }

    /// Closes the clients for a revision's groups, so that their next use makes them anew. Call
    /// this after a failure, since a client remembers a topic's number of partitions for minutes.
    pub fn close_groups(&self, revision: &RevisionId) {
        self.groups
            .lock()
            .retain(|key, _| key.revision != *revision);
    }

    /// Closes the group clients of earlier generations, and of revisions that are not captured.
    pub fn close_unused_groups(&self, view: View) {
        self.groups.lock().retain(|key, _| {
            let mut captured = view.state.captured();
            let is_captured = captured.any(|revision| revision.id == key.revision);
            is_captured && key.generation == view.memory.stream.generation
        });
    }

    /// Notes that the present URI leads to this site, and forgets the URIs of the databases that
    /// have been cleared.
    pub fn remember_uri(&self, view: View, site: Site) {
        let access = view.spec().source.access();
        let Ok(uri) = self.secrets.get(access.uri) else {
            return;
        };
        let Ok(ca) = self.secrets.get_optional(access.ca) else {
            return;
        };

        let mut known = self.known_databases.lock();
        known.retain(|other| !other.site.is(&site) && may_need_clearing(view, &other.site));
        let present = KnownDatabase {
            site,
            uri: uri.into(),
            ca: ca.map(Into::into),
        };
        known.insert(0, present);
    }

    /// Returns the address and login of a former database, if its URI is remembered.
    pub fn former_primary(&self, site: &Site) -> Option<Servers> {
        let known = self.known_databases.lock();
        let former = known.iter().find(|database| database.site.is(site))?;
        let kind = Uri::kind_of(&former.uri)?;
        Servers::of_primary(kind, &former.uri, former.ca.as_deref()).ok()
    }

    fn source(&self) -> Result<&SourceClients> {
        self.source.as_ref().map_err(Fault::clone)
    }
}

/// Makes a client with one connection to a database, under the operator's application name.
pub fn open_database(primary: &Servers) -> Result<Database> {
    primary.open(1, "indexpipe-operator")
}

fn open_source(pipeline: &IndexPipeline, secrets: &Secrets) -> Result<SourceClients> {
    // Only indexers use the replica, but a bad URI for it is best refused before they start.
    if !pipeline.is_deleting() {
        Servers::of(&pipeline.spec.source, secrets)?;
    }

    let primary = Servers::primary_of(&pipeline.spec.source, secrets)?;
    Ok(SourceClients {
        for_passes: open_database(&primary)?,
        for_tasks: open_database(&primary)?,
        primary,
    })
}

/// Returns a digest of everything that the clients are made from.
fn digest_inputs(pipeline: &IndexPipeline, secrets: &Secrets) -> String {
    let spec = &pipeline.spec;
    let services = (&spec.source, &spec.kafka, &spec.connect, &spec.search);
    let account = &spec.indexer.service_account_name;
    let secret_values = secrets.fingerprint(spec.secrets());
    digest(
        &(services, account, secret_values, pipeline.is_deleting()),
        32,
    )
}

/// Returns true if the pipeline may still have something to remove in this database. A state that
/// is behind cannot rule that out for any database.
fn may_need_clearing(view: View, site: &Site) -> bool {
    let capture = &view.state.capture;
    let is_source = capture
        .source
        .as_ref()
        .is_some_and(|source| source.is(site));
    let is_former_source = capture
        .former_sources
        .iter()
        .any(|former| former.place.is(site));
    is_source || is_former_source || view.is_state_behind(None)
}
