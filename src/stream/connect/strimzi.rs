//! Drives the connector through a Strimzi `KafkaConnector` resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use serde_json::{Map, Value, json};

use super::{
    config::{CLASS, Config},
    state::{ConnectorActivity, ConnectorState},
    versions,
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

const API_GROUP: &str = "kafka.strimzi.io";
/// The versions of Strimzi's API, with the preferred one first. Strimzi serves v1beta2 up to its
/// release 0.48, v1 from its release 1.0, and both in between.
const API_VERSIONS: [&str; 2] = ["v1", "v1beta2"];

/// The label that names the `KafkaConnect` in which a connector runs.
const CLUSTER_LABEL: &str = "strimzi.io/cluster";
/// The annotation that asks Strimzi to restart the task with the given number.
const RESTART_ANNOTATION: &str = "strimzi.io/restart-task";
/// The annotation that asks Strimzi to reset a connector's offsets. Strimzi removes the annotation
/// when it has done so.
const OFFSETS_ANNOTATION: &str = "strimzi.io/connector-offsets";
/// Our own annotation, which records that a reset was asked for. While it is there, the absence of
/// Strimzi's annotation means that the reset is done.
const RESET_ASKED_ANNOTATION: &str = "indexpipe.dev/offsets-reset";

/// The values of a `KafkaConnector`'s `spec.state`.
const RUNNING: &str = "running";
const STOPPED: &str = "stopped";

/// How much of Strimzi's own message is passed on in a fault.
const MAX_MESSAGE_CHARACTERS: usize = 500;

pub struct StrimziConnector {
    connectors: Api<DynamicObject>,
    connect_clusters: Api<DynamicObject>,
    /// The kind `KafkaConnector`, in the API version that Kubernetes serves.
    connector_kind: ApiResource,
    /// The name of the `KafkaConnector`.
    name: String,
    /// The name of the `KafkaConnect` in which the connector runs.
    cluster_name: String,
    owner: OwnerReference,
}

impl StrimziConnector {
    /// Finds out which version of Strimzi's API is served, and makes a client for the connector
    /// `name` in the `KafkaConnect` named `cluster`. Fails if Strimzi is not installed.
    pub async fn discover(
        client: &Client,
        namespace: &str,
        name: &str,
        cluster: &str,
        owner: OwnerReference,
    ) -> Result<Self> {
        let version = served_api_version(client).await?;
        let connector_kind = strimzi_kind(version, "KafkaConnector");
        let cluster_kind = strimzi_kind(version, "KafkaConnect");

        Ok(Self {
            connectors: Api::namespaced_with(client.clone(), namespace, &connector_kind),
            connect_clusters: Api::namespaced_with(client.clone(), namespace, &cluster_kind),
            connector_kind,
            name: name.into(),
            cluster_name: cluster.into(),
            owner,
        })
    }

    /// Returns the connector's state, or `None` if the resource does not exist.
    pub(super) async fn observe(&self) -> Result<Option<ConnectorState>> {
        let Some(object) = self.connectors.get_opt(&self.name).await? else {
            return Ok(None);
        };
        self.check_owner(&object)?;

        let state = ConnectorState::new(self.config_of(&object), activity_of(&object));
        Ok(Some(state))
    }

    /// Says why the versions of Connect and of the connector's `class` cannot be trusted, if so.
    pub(super) async fn version_problem(&self, class: &str) -> Result<Option<String>> {
        let cluster = match self.connect_clusters.get_opt(&self.cluster_name).await {
            Ok(Some(cluster)) => cluster.data,
            Ok(None) => return Ok(None),
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 403 | 404) => return Ok(None),
            Err(error) => return Err(error.into()),
        };

        let connect_version = cluster["spec"]["version"].as_str();
        // Strimzi copies Connect's list of plugins into the status of the `KafkaConnect`.
        let plugins = &cluster["status"]["connectorPlugins"];
        Ok(versions::problem(connect_version, plugins, class))
    }

    /// Makes the connector run with `config`, and forgets any earlier reset of its offsets.
    pub(super) async fn run(&self, config: &Config) -> Result<()> {
        self.write(config, RUNNING).await?;
        self.merge(json!({"metadata": {"annotations": {RESET_ASKED_ANNOTATION: null}}}))
            .await
    }

    pub(super) async fn restart(&self) -> Result<()> {
        self.merge(json!({"metadata": {"annotations": {RESTART_ANNOTATION: "0"}}}))
            .await
    }

    /// Takes one step of a removal, and returns true once the resource is gone. The steps are to
    /// ask Strimzi to reset the offsets, to wait for the reset, and to delete the resource.
    ///
    /// Strimzi resets offsets only under a configuration that Connect accepts. So `config`, if it
    /// is given, replaces the resource's configuration, which Connect may have refused.
    pub(super) async fn remove(&self, config: Option<&Config>) -> Result<bool> {
        let Some(object) = self.connectors.get_opt(&self.name).await? else {
            return Ok(true);
        };
        let was_reset_asked = object.annotations().contains_key(RESET_ASKED_ANNOTATION);
        let is_reset_pending = object.annotations().contains_key(OFFSETS_ANNOTATION);
        let is_reset_done = was_reset_asked && !is_reset_pending;
        let has_reached_connect = object.data["status"]["connectorStatus"].is_object();

        if let Some(config) = config
            && !is_reset_done
        {
            self.write(config, STOPPED).await?;
        }

        if has_reached_connect && !was_reset_asked {
            self.ask_for_reset().await?;
        } else if !is_reset_pending {
            let params = DeleteParams::default();
            self.connectors.delete(&self.name, &params).await?;
        }
        Ok(false)
    }

    /// Fails if something other than our pipeline controls the resource.
    fn check_owner(&self, object: &DynamicObject) -> Result<()> {
        let has_other_controller = object
            .owner_references()
            .iter()
            .any(|owner| owner.controller == Some(true) && owner.name != self.owner.name);
        if has_other_controller {
            let name = &self.name;
            return Err(Fault::new(
                Reason::NameTaken,
                format!("KafkaConnector {name} belongs to something else. Remove it."),
            ));
        }
        Ok(())
    }

    /// Returns the configuration that our Connect cluster has for this resource.
    fn config_of(&self, object: &DynamicObject) -> Config {
        // Our Connect cluster knows nothing of a connector that is labelled for another cluster.
        if object.labels().get(CLUSTER_LABEL) != Some(&self.cluster_name) {
            return Config::new();
        }

        let spec = &object.data["spec"];
        let mut config: Config = serde_json::from_value(spec["config"].clone()).unwrap_or_default();
        let class = spec["class"].as_str().unwrap_or_default();
        config.insert(CLASS.into(), class.into());
        config
    }

    async fn ask_for_reset(&self) -> Result<()> {
        let annotations = json!({OFFSETS_ANNOTATION: "reset", RESET_ASKED_ANNOTATION: "asked"});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"state": STOPPED}});
        self.merge(patch).await
    }

    /// Creates or updates the resource, so that it has exactly this configuration and `state`.
    async fn write(&self, config: &Config, state: &str) -> Result<()> {
        // Strimzi takes the class apart from the other settings.
        let mut settings = config.clone();
        let class = settings.remove(CLASS);

        let object = json!({
            "apiVersion": self.connector_kind.api_version,
            "kind": self.connector_kind.kind,
            "metadata": {
                "name": self.name,
                "labels": {
                    CLUSTER_LABEL: self.cluster_name,
                    "app.kubernetes.io/managed-by": "indexpipe",
                },
                "ownerReferences": [self.owner],
            },
            "spec": {
                "class": class,
                "tasksMax": 1,
                "state": state,
                "autoRestart": {"enabled": true},
                "config": settings,
            },
        });
        let params = PatchParams::apply("indexpipe").force();
        self.connectors
            .patch(&self.name, &params, &Patch::Apply(object))
            .await?;

        // A server-side apply leaves the settings that others have added.
        self.remove_settings_except(&settings).await
    }

    async fn remove_settings_except(&self, wanted: &Config) -> Result<()> {
        let actual = match self.observe().await? {
            Some(state) => state.config,
            None => Config::new(),
        };

        // In a merge patch, a null removes its key.
        let mut removals = Map::new();
        for key in actual.into_keys() {
            if key != CLASS && !wanted.contains_key(&key) {
                removals.insert(key, Value::Null);
            }
        }
        self.merge(json!({"spec": {"config": removals}})).await
    }

    async fn merge(&self, patch: Value) -> Result<()> {
        self.connectors
            .patch(&self.name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
        Ok(())
    }
}

/// Returns the most preferred of the [`API_VERSIONS`] that Kubernetes serves.
async fn served_api_version(client: &Client) -> Result<&'static str> {
    let groups = client.list_api_groups().await?.groups;
    let served: Vec<&str> = groups
        .iter()
        .filter(|group| group.name == API_GROUP)
        .flat_map(|group| &group.versions)
        .map(|served| served.version.as_str())
        .collect();

    for version in API_VERSIONS {
        if served.contains(&version) {
            return Ok(version);
        }
    }
    Err(Fault::new(
        Reason::ConnectRefused,
        "The cluster has no KafkaConnector resource. Install Strimzi, or use connect.url.",
    ))
}

fn strimzi_kind(version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(API_GROUP, version, kind))
}

fn activity_of(object: &DynamicObject) -> ConnectorActivity {
    if object.data["spec"]["state"] != RUNNING {
        return ConnectorActivity::Halted;
    }

    // A status that describes an earlier spec is not believed, and the connector counts as
    // starting.
    let status = &object.data["status"];
    if status["observedGeneration"].as_i64() != object.metadata.generation {
        return ConnectorActivity::Running;
    }

    let activity = ConnectorActivity::from_status(&status["connectorStatus"]);
    if activity == ConnectorActivity::Running
        && let Some(fault) = not_ready_fault(status)
    {
        return ConnectorActivity::Refused(fault);
    }
    activity
}

/// Returns a fault with Strimzi's own words, if the status has a `NotReady` condition. Those words
/// are safe to pass on, since the configuration holds only a placeholder for the password.
fn not_ready_fault(status: &Value) -> Option<Fault> {
    let conditions = status["conditions"].as_array()?;
    let not_ready = conditions
        .iter()
        .find(|condition| condition["type"] == "NotReady")?;

    let reason = not_ready["reason"].as_str().unwrap_or("NotReady");
    let message = not_ready["message"].as_str().unwrap_or_default();
    let message: String = message
        .replace('\n', " ")
        .trim_end_matches(['.', ' '])
        .chars()
        .take(MAX_MESSAGE_CHARACTERS)
        .collect();

    Some(Fault::new(
        Reason::ConnectorInvalid,
        format!(
            "Strimzi reports {reason}: {message}. Describe the KafkaConnector and its KafkaConnect."
        ),
    ))
}
