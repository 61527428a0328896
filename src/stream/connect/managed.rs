//! The connector in the operator's own worker, whose REST API is reached at its pod's address.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{Api, Client, api::ListParams};
use parking_lot::Mutex;

use super::{rest::RestConnector, state::ConnectorState};
use crate::{
    api::{Names, Reason},
    fault::{Fault, Result},
    net::{http, secrets::Secrets},
    protocol::worker_config::{CONTAINER, REST_PORT, REST_USER},
};

/// Enough to pull the image and start the JVM.
const STARTUP: Duration = Duration::from_secs(120);

pub struct ManagedConnector {
    client: Client,
    names: Names,
    /// By the pod's name. A pod keeps its password for life.
    known: Mutex<Option<(String, Arc<RestConnector>)>>,
}

impl ManagedConnector {
    pub fn new(client: &Client, names: Names) -> Self {
        Self {
            client: client.clone(),
            names,
            known: Mutex::default(),
        }
    }

    pub(super) async fn rest(&self) -> Result<Arc<RestConnector>> {
        self.reach(&self.ready_pod().await?).await
    }

    pub(super) async fn observe(&self) -> Result<Option<ConnectorState>> {
        let pod = self.ready_pod().await?;
        match self.reach(&pod).await?.observe().await {
            // Connect opens its port some seconds before it serves.
            Err(fault) if fault.reason == Reason::ConnectUnavailable && is_young(&pod) => {
                Err(self.starting())
            }
            answer => answer,
        }
    }

    fn starting(&self) -> Fault {
        Fault::new(
            Reason::ConnectorStarting,
            format!(
                "Waiting for Connect worker {} to start.",
                self.names.worker()
            ),
        )
    }

    fn advice(&self) -> String {
        let (namespace, name) = (&self.names.namespace, self.names.worker());
        format!("Read its log: kubectl logs -n {namespace} deployment/{name} --all-containers")
    }

    async fn ready_pod(&self) -> Result<Pod> {
        let (namespace, name) = (&self.names.namespace, self.names.worker());
        let selector: Vec<_> = self
            .names
            .worker_selector()
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        // From the API server's cache, since this is asked at every look.
        let mut pods = pods
            .list(
                &ListParams::default()
                    .labels(&selector.join(","))
                    .match_any(),
            )
            .await?
            .items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        if let Some(at) = pods.iter().position(|pod| address(pod).is_some()) {
            return Ok(pods.swap_remove(at));
        }
        let cause = match pods
            .iter()
            .max_by_key(|pod| pod.metadata.creation_timestamp.clone())
        {
            Some(pod) => obstacle(pod),
            None => {
                let deployment = Api::<Deployment>::namespaced(self.client.clone(), namespace)
                    .get_opt(&name)
                    .await?;
                deployment.and_then(refusal_of_pods)
            }
        };
        let Some(cause) = cause else {
            return Err(self.starting());
        };
        let message = format!(
            "Connect worker {name} does not start: {}. {}",
            cause.trim_end_matches('.'),
            self.advice()
        );
        Err(Fault::new(Reason::ConnectUnavailable, message))
    }

    async fn reach(&self, pod: &Pod) -> Result<Arc<RestConnector>> {
        let url = format!("http://{}", address(pod).expect("it is ready"));
        let key = format!("{}@{url}", pod.metadata.name.as_deref().unwrap_or_default());
        if let Some((_, rest)) = self.known.lock().clone().filter(|(known, _)| *known == key) {
            return Ok(rest);
        }
        let reference = self.names.worker_password();
        let secrets = Secrets::fetch(
            &Api::namespaced(self.client.clone(), &self.names.namespace),
            vec![&reference],
        )
        .await?;
        // A missing one is made again, and the pod is then replaced.
        let authorization = http::basic(
            REST_USER,
            secrets.get(&reference).map_err(|_| self.starting())?,
        );
        let advice = format!(
            "Check that no NetworkPolicy keeps the operator from that port. {}",
            self.advice()
        );
        let rest = Arc::new(RestConnector::in_pod(
            &url,
            authorization,
            self.names.connector(),
            advice,
        )?);
        *self.known.lock() = Some((key, rest.clone()));
        Ok(rest)
    }
}

/// Of a pod whose worker listens.
fn address(pod: &Pod) -> Option<SocketAddr> {
    let status = pod.status.as_ref()?;
    status
        .container_statuses
        .iter()
        .flatten()
        .find(|container| container.name == CONTAINER && container.ready)?;
    Some((status.pod_ip.as_ref()?.parse::<IpAddr>().ok()?, REST_PORT).into())
}

fn is_young(pod: &Pod) -> bool {
    pod.metadata
        .creation_timestamp
        .as_ref()
        .is_some_and(|time| Timestamp::now() < time.0 + STARTUP)
}

/// `None` while it only needs time.
fn obstacle(pod: &Pod) -> Option<String> {
    let status = pod.status.clone().unwrap_or_default();
    for container in status
        .init_container_statuses
        .iter()
        .chain(&status.container_statuses)
        .flatten()
    {
        let Some(waiting) = container
            .state
            .as_ref()
            .and_then(|state| state.waiting.as_ref())
        else {
            continue;
        };
        let ended = container
            .last_state
            .as_ref()
            .and_then(|state| state.terminated.as_ref()?.reason.as_deref());
        let cause = match (waiting.reason.as_deref(), ended) {
            (None | Some("ContainerCreating" | "PodInitializing"), _) => continue,
            (
                Some(
                    "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName",
                ),
                _,
            ) => format!(
                "image {} cannot be pulled. Check the chart's connectImage and imagePullSecrets",
                container.image
            ),
            (_, Some("OOMKilled")) => {
                "it ran out of memory. Raise the limit in connect.worker.resources".into()
            }
            (Some(reason), _) => format!("container {} is in {reason}", container.name),
        };
        return Some(cause);
    }
    if is_young(pod) {
        return None;
    }
    let unmet = status
        .conditions
        .into_iter()
        .flatten()
        .filter(|condition| condition.status == "False");
    Some(
        unmet
            .filter_map(|condition| condition.message)
            .next()
            .unwrap_or("its pod is not ready".into()),
    )
}

fn refusal_of_pods(deployment: Deployment) -> Option<String> {
    let mut conditions = deployment.status?.conditions?.into_iter();
    conditions
        .find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")?
        .message
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_that_cannot_start_says_why() {
        let said = |created: Timestamp, status: Value| {
            obstacle(
                &serde_json::from_value(
                    json!({"metadata": {"creationTimestamp": created}, "status": status}),
                )
                .unwrap(),
            )
        };
        let waiting = |reason: &str, ended: &str| {
            let last = json!({"terminated": {"exitCode": 1, "reason": ended}});
            let container = json!({"name": "connect", "image": "i:1", "state": {"waiting": {"reason": reason}}, "lastState": last});
            said(Timestamp::now(), json!({"containerStatuses": [container]}))
        };
        assert_eq!(waiting("ContainerCreating", ""), None);
        assert!(
            waiting("ImagePullBackOff", "")
                .unwrap()
                .contains("image i:1 cannot be pulled")
        );
        assert!(
            waiting("CrashLoopBackOff", "OOMKilled")
                .unwrap()
                .contains("connect.worker.resources")
        );
        assert!(
            waiting("CrashLoopBackOff", "Error")
                .unwrap()
                .contains("CrashLoopBackOff")
        );
        let unscheduled = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]});
        assert_eq!(said(Timestamp::now(), unscheduled.clone()), None);
        assert_eq!(
            said(Timestamp::UNIX_EPOCH, unscheduled).unwrap(),
            "0/3 nodes"
        );
    }
}
