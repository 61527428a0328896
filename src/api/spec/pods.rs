//! What a spec can say about the pods that run for it.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::schema::{Object, any_object, any_objects};

/// The names that the operator gives its own containers and volumes.
const OUR_CONTAINERS: [&str; 3] = ["indexer", "connect", "configure"];
const OUR_VOLUMES: [&str; 3] = ["plan", "secrets", "worker"];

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

impl Pods {
    /// Finds the `resources` that the CRD lets through and that Kubernetes would refuse in a pod.
    /// `path` is where these settings are in the resource, and each message begins with it.
    pub(super) fn problems(&self, path: &str) -> Vec<String> {
        let mut problems = Vec::new();
        for (kind, amounts) in self.resources.iter().flatten() {
            if kind == "claims" {
                continue;
            }

            let is_known_kind = kind == "requests" || kind == "limits";
            let is_map = amounts.is_object() || amounts.is_null();
            if !is_known_kind || !is_map {
                problems.push(format!(
                    "{path}.resources.{kind} is not understood; write it as in \
                     limits: {{memory: 1Gi}}"
                ));
            }

            for (name, amount) in amounts.as_object().into_iter().flatten() {
                if amount.as_str().is_some_and(|text| !is_quantity(text)) {
                    problems.push(format!(
                        "{path}.resources.{kind}.{name} is {amount}; write it as in 500m, 512Mi \
                         or 2Gi"
                    ));
                }
            }
        }
        problems
    }
}

/// Settings of the indexers' pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndexerPods {
    #[serde(flatten)]
    pub pods: Pods,
    /// The ServiceAccount of the indexers and the Connect worker. The chart must allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 253),
        regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
    )]
    pub service_account_name: Option<String>,
    /// Further containers beside each indexer and the Connect worker, such as a database proxy. The chart must allow them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_objects")]
    pub sidecars: Option<Vec<Object>>,
    /// Volumes for the sidecars, as in a Pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_objects")]
    pub volumes: Option<Vec<Object>>,
    /// The keys that mean nothing here, for `indexpipe check` to report. Elsewhere `serde_ignored`
    /// finds such keys, but it cannot see them beside a flattened field.
    #[serde(flatten, skip_serializing)]
    #[schemars(skip)]
    pub unknown_keys: Object,
}

impl IndexerPods {
    /// Returns true if these settings would let the pipeline's author run code of their own, or
    /// act as a ServiceAccount. The chart must then allow that.
    pub fn needs_permission(&self) -> bool {
        self.service_account_name.is_some()
            || !self.sidecars().is_empty()
            || !self.volumes().is_empty()
    }

    /// Finds the settings that the CRD lets through and that Kubernetes would refuse in a pod.
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = self.pods.problems("spec.indexer");

        let are_sidecars_complete = self
            .sidecars()
            .iter()
            .all(|sidecar| sidecar.contains_key("name") && sidecar.contains_key("image"));
        if !are_sidecars_complete {
            problems.push("spec.indexer.sidecars: give each a name and an image".into());
        }

        problems.extend(name_clashes("sidecars", self.sidecars(), &OUR_CONTAINERS));
        problems.extend(name_clashes("volumes", self.volumes(), &OUR_VOLUMES));
        problems
    }

    fn sidecars(&self) -> &[Object] {
        self.sidecars.as_deref().unwrap_or_default()
    }

    fn volumes(&self) -> &[Object] {
        self.volumes.as_deref().unwrap_or_default()
    }
}

/// Returns a problem for each of the items under `spec.indexer.<key>` that has one of our names.
fn name_clashes(key: &str, items: &[Object], our_names: &[&str]) -> Vec<String> {
    let mut problems = Vec::new();
    for item in items {
        if let Some(name) = item.get("name").and_then(|name| name.as_str())
            && our_names.contains(&name)
        {
            problems.push(format!(
                "spec.indexer.{key}: the name {name} is the operator's; choose another"
            ));
        }
    }
    problems
}

/// Returns true if Kubernetes can read `text` as a quantity, such as `500m` or `2Gi`.
fn is_quantity(text: &str) -> bool {
    static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$")
            .expect("it is valid")
    });
    QUANTITY.is_match(text.trim())
}
