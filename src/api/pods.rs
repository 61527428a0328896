//! What a spec can say of the pods that run for it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{Object, any_object, any_objects};

/// Resources, labels and scheduling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pods {
    /// The container's resources. An indexer requests 100m CPU and 128Mi by default; the worker 100m and 512Mi, up to 1Gi.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub resources: Option<Object>,
    /// Further labels.
    pub labels: Option<BTreeMap<String, String>>,
    /// Further annotations.
    pub annotations: Option<BTreeMap<String, String>>,
    /// As in a Pod.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// As in a Pod.
    #[serde(default)]
    #[schemars(schema_with = "any_objects")]
    pub tolerations: Option<Vec<Object>>,
    /// As in a Pod.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub affinity: Option<Object>,
    /// As in a Pod.
    #[serde(default)]
    #[schemars(schema_with = "any_objects")]
    pub topology_spread_constraints: Option<Vec<Object>>,
    /// As in a Pod.
    pub priority_class_name: Option<String>,
}

/// Settings of the indexers' pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndexerPods {
    #[serde(flatten)]
    pub pods: Pods,
    /// The ServiceAccount of the indexers and the Connect worker. The chart must allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub service_account_name: Option<String>,
    /// Further containers beside each indexer and the Connect worker, such as a database proxy. The chart must allow them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_objects")]
    pub sidecars: Option<Vec<Object>>,
    /// Volumes for the sidecars, as in a Pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_objects")]
    pub volumes: Option<Vec<Object>>,
}

impl IndexerPods {
    /// Whether they would let the pipeline's author run code of their own, or act as an account.
    pub fn needs_permission(&self) -> bool {
        self.service_account_name.is_some() || self.sidecars.iter().chain(&self.volumes).any(|items| !items.is_empty())
    }
}
