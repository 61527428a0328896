//! What a spec can say of the pods that run for it.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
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

impl Pods {
    /// What the CRD lets through and Kubernetes would refuse. Each begins with the key's path below `path`.
    pub(super) fn problems(&self, path: &str) -> Vec<String> {
        static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$")
                .expect("it is valid")
        });
        let mut problems = Vec::new();
        for (kind, amounts) in self
            .resources
            .iter()
            .flatten()
            .filter(|(kind, _)| *kind != "claims")
        {
            if !matches!(kind.as_str(), "requests" | "limits")
                || !(amounts.is_object() || amounts.is_null())
            {
                problems
                    .push(format!("{path}.resources.{kind} is not understood; write it as in limits: {{memory: 1Gi}}"));
            }
            for (name, amount) in amounts.as_object().into_iter().flatten() {
                if amount
                    .as_str()
                    .is_some_and(|text| !QUANTITY.is_match(text.trim()))
                {
                    problems
                        .push(format!("{path}.resources.{kind}.{name} is {amount}; write it as in 500m, 512Mi or 2Gi"));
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
    /// For `indexpipe check`. `flatten` hides them from the usual way of finding them.
    #[serde(flatten, skip_serializing)]
    #[schemars(skip)]
    pub unknown_keys: Object,
}

impl IndexerPods {
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = self.pods.problems("spec.indexer");
        if self
            .sidecars
            .iter()
            .flatten()
            .any(|sidecar| !sidecar.contains_key("name") || !sidecar.contains_key("image"))
        {
            problems.push("spec.indexer.sidecars: give each a name and an image".into());
        }
        for (key, items, taken) in [
            (
                "sidecars",
                &self.sidecars,
                ["indexer", "connect", "configure"],
            ),
            ("volumes", &self.volumes, ["plan", "secrets", "worker"]),
        ] {
            let names = items
                .iter()
                .flatten()
                .filter_map(|item| item.get("name")?.as_str());
            for name in names.filter(|name| taken.contains(name)) {
                problems.push(format!(
                    "spec.indexer.{key}: the name {name} is the operator's; choose another"
                ));
            }
        }
        problems
    }

    /// Whether they would let the pipeline's author run code of their own, or act as an account.
    pub fn needs_permission(&self) -> bool {
        self.service_account_name.is_some()
            || self
                .sidecars
                .iter()
                .chain(&self.volumes)
                .any(|items| !items.is_empty())
    }
}
