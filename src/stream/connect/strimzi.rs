//! The connector as a Strimzi `KafkaConnector` resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    config::{CLASS, Config},
    state::{Activity, ConnectorState},
    versions,
};
use crate::{
    api::Reason,
    fault::{Fault, Result},
};

const GROUP: &str = "kafka.strimzi.io";
const CLUSTER: &str = "strimzi.io/cluster";
const OFFSETS: &str = "strimzi.io/connector-offsets";
/// Ours: the reset was asked for, so Strimzi's annotation being gone means that it is done.
const RESET_ASKED: &str = "indexpipe.dev/offsets-reset";

pub struct StrimziConnector {
    api: Api<DynamicObject>,
    clusters: Api<DynamicObject>,
    resource: ApiResource,
    name: String,
    cluster: String,
    owner: OwnerReference,
}

impl StrimziConnector {
    /// Strimzi serves v1beta2 up to 0.48, v1 from 1.0, and both in between.
    pub async fn discover(
        client: &Client,
        namespace: &str,
        name: &str,
        cluster: &str,
        owner: OwnerReference,
    ) -> Result<Self> {
        let groups = client.list_api_groups().await?.groups;
        let served: Vec<_> = groups
            .iter()
            .filter(|group| group.name == GROUP)
            .flat_map(|group| &group.versions)
            .collect();
        let version = ["v1", "v1beta2"]
            .into_iter()
            .find(|version| served.iter().any(|served| served.version == *version));
        let missing = || {
            Fault::new(
                Reason::ConnectRefused,
                "The cluster has no KafkaConnector resource. Install Strimzi, or use connect.url.",
            )
        };
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            GROUP,
            version.ok_or_else(missing)?,
            "KafkaConnector",
        ));
        let api = Api::namespaced_with(client.clone(), namespace, &resource);
        let of_clusters = ApiResource::from_gvk(&GroupVersionKind::gvk(
            GROUP,
            &resource.version,
            "KafkaConnect",
        ));
        let clusters = Api::namespaced_with(client.clone(), namespace, &of_clusters);
        Ok(Self {
            api,
            clusters,
            resource,
            name: name.into(),
            cluster: cluster.into(),
            owner,
        })
    }

    pub(super) async fn observe(&self) -> Result<Option<ConnectorState>> {
        let Some(object) = self.api.get_opt(&self.name).await? else {
            return Ok(None);
        };
        if object
            .owner_references()
            .iter()
            .any(|owner| owner.controller == Some(true) && owner.name != self.owner.name)
        {
            return Err(Fault::new(
                Reason::NameTaken,
                format!(
                    "KafkaConnector {} belongs to something else. Remove it.",
                    self.name
                ),
            ));
        }
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let mut config: Config = serde_json::from_value(spec["config"].clone()).unwrap_or_default();
        config.insert(
            CLASS.into(),
            spec["class"].as_str().unwrap_or_default().into(),
        );
        // One that is labelled for another cluster has, as far as ours knows, no configuration.
        if object.labels().get(CLUSTER) != Some(&self.cluster) {
            config.clear();
        }
        let is_current = status["observedGeneration"].as_i64() == object.metadata.generation;
        let activity = match Activity::of(&status["connectorStatus"]) {
            _ if spec["state"] != "running" => Activity::Halted,
            _ if !is_current => Activity::Running,
            Activity::Running => refusal(status).map_or(Activity::Running, Activity::Refused),
            activity => activity,
        };
        Ok(Some(ConnectorState {
            config,
            activity,
            flaw: None,
            position: None,
        }))
    }

    /// Strimzi copies Connect's list of plugins into the KafkaConnect's status.
    pub(super) async fn flaw(&self, class: &str) -> Result<Option<String>> {
        let cluster = match self.clusters.get_opt(&self.cluster).await {
            Ok(Some(cluster)) => cluster.data,
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 403 | 404) => return Ok(None),
            other => return Ok(other.map(|_| None)?),
        };
        Ok(versions::flaw(
            cluster["spec"]["version"].as_str(),
            &cluster["status"]["connectorPlugins"],
            class,
        ))
    }

    pub(super) async fn apply(&self, config: &Config) -> Result<()> {
        self.write(config, "running").await?;
        self.merge(json!({"metadata": {"annotations": {RESET_ASKED: null}}}))
            .await
    }

    async fn write(&self, config: &Config, state: &str) -> Result<()> {
        let mut config = config.clone();
        let class = config.remove(CLASS);
        let labels = json!({CLUSTER: self.cluster, "app.kubernetes.io/managed-by": "indexpipe"});
        let object = json!({
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "metadata": {"name": self.name, "labels": labels, "ownerReferences": [self.owner]},
            "spec": {"class": class, "tasksMax": 1, "state": state, "autoRestart": {"enabled": true}, "config": config},
        });
        self.api
            .patch(
                &self.name,
                &PatchParams::apply("indexpipe").force(),
                &Patch::Apply(object),
            )
            .await?;
        // An apply leaves the keys that others have added.
        let current = self
            .observe()
            .await?
            .map(|observed| observed.config)
            .unwrap_or_default();
        let added = current
            .into_keys()
            .filter(|key| key != CLASS && !config.contains_key(key));
        let added: Value = added.map(|key| (key, Value::Null)).collect();
        self.merge(json!({"spec": {"config": added}})).await
    }

    async fn merge(&self, patch: Value) -> Result<()> {
        self.api
            .patch(&self.name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
        Ok(())
    }

    pub(super) async fn restart(&self) -> Result<()> {
        self.merge(json!({"metadata": {"annotations": {"strimzi.io/restart-task": "0"}}}))
            .await
    }

    /// Strimzi resets offsets only under a configuration that Connect takes, so `config` replaces one that it refused.
    pub(super) async fn remove(&self, config: Option<&Config>) -> Result<bool> {
        let Some(object) = self.api.get_opt(&self.name).await? else {
            return Ok(true);
        };
        let is_asked = object.annotations().contains_key(RESET_ASKED);
        if let Some(config) =
            config.filter(|_| !is_asked || object.annotations().contains_key(OFFSETS))
        {
            self.write(config, "stopped").await?;
        }
        if !is_asked && object.data["status"]["connectorStatus"].is_object() {
            let annotations = json!({OFFSETS: "reset", RESET_ASKED: "asked"});
            self.merge(
                json!({"metadata": {"annotations": annotations}, "spec": {"state": "stopped"}}),
            )
            .await?;
        } else if !object.annotations().contains_key(OFFSETS) {
            self.api.delete(&self.name, &Default::default()).await?;
        }
        Ok(false)
    }
}

/// The configuration holds only a placeholder for the password, so Strimzi's words can be passed on.
fn refusal(status: &Value) -> Option<Fault> {
    let condition = status["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == "NotReady")?;
    let reason = condition["reason"].as_str().unwrap_or("NotReady");
    let said = condition["message"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ");
    let said: String = said
        .trim_end_matches(['.', ' '])
        .chars()
        .take(500)
        .collect();
    let message = format!(
        "Strimzi reports {reason}: {said}. Describe the KafkaConnector and its KafkaConnect."
    );
    Some(Fault::new(Reason::ConnectorInvalid, message))
}
