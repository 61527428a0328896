//! Reads from Kubernetes objects where the operator's own worker listens, or why it does not start.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ContainerStatus, Pod, PodStatus},
};

use crate::protocol::worker_config::{CONTAINER, REST_PORT};

/// Enough time to pull the image and start the JVM.
const STARTUP_TIME: Duration = Duration::from_secs(120);

/// Returns the address of the worker's REST API, or `None` if the worker does not listen yet.
pub(super) fn rest_address(pod: &Pod) -> Option<SocketAddr> {
    let status = pod.status.as_ref()?;
    let containers = status.container_statuses.as_ref()?;
    let is_ready = containers
        .iter()
        .any(|container| container.name == CONTAINER && container.ready);
    if !is_ready {
        return None;
    }

    let ip: IpAddr = status.pod_ip.as_ref()?.parse().ok()?;
    Some(SocketAddr::new(ip, REST_PORT))
}

/// Returns true if the pod is so new that its worker may still be starting.
pub(super) fn is_young(pod: &Pod) -> bool {
    match &pod.metadata.creation_timestamp {
        Some(created) => Timestamp::now() < created.0 + STARTUP_TIME,
        None => false,
    }
}

/// Says what keeps a pod that is not ready from starting. Returns `None` while the pod only needs
/// more time.
pub(super) fn startup_problem(pod: &Pod) -> Option<String> {
    let status = pod.status.clone().unwrap_or_default();
    let init_containers = status.init_container_statuses.iter().flatten();
    let main_containers = status.container_statuses.iter().flatten();
    for container in init_containers.chain(main_containers) {
        if let Some(problem) = container_problem(container) {
            return Some(problem);
        }
    }

    if is_young(pod) {
        return None;
    }
    let message = unmet_condition_message(status);
    Some(message.unwrap_or_else(|| "its pod is not ready".into()))
}

/// Says why Kubernetes refuses to create the Deployment's pod, if it does refuse.
pub(super) fn pod_creation_problem(deployment: Deployment) -> Option<String> {
    let conditions = deployment.status?.conditions?;
    let failure = conditions
        .into_iter()
        .find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")?;
    failure.message
}

/// Says why a container is waiting, unless it waits only for its ordinary start.
fn container_problem(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let problem = match waiting.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => return None,
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => format!(
            "image {} cannot be pulled. Check the chart's connectImage and imagePullSecrets",
            container.image
        ),
        _ if last_exit_reason(container) == Some("OOMKilled") => {
            "it ran out of memory. Raise the limit in connect.worker.resources".into()
        }
        reason => format!("container {} is in {reason}", container.name),
    };
    Some(problem)
}

fn last_exit_reason(container: &ContainerStatus) -> Option<&str> {
    let terminated = container.last_state.as_ref()?.terminated.as_ref()?;
    terminated.reason.as_deref()
}

fn unmet_condition_message(status: PodStatus) -> Option<String> {
    status
        .conditions?
        .into_iter()
        .filter(|condition| condition.status == "False")
        .find_map(|condition| condition.message)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_that_cannot_start_says_why() {
        let problem = |created: Timestamp, status: Value| {
            startup_problem(
                &serde_json::from_value(
                    json!({"metadata": {"creationTimestamp": created}, "status": status}),
                )
                .unwrap(),
            )
        };
        let waiting = |reason: &str, ended: &str| {
            let last = json!({"terminated": {"exitCode": 1, "reason": ended}});
            let container = json!({"name": "connect", "image": "i:1", "state": {"waiting": {"reason": reason}}, "lastState": last});
            problem(Timestamp::now(), json!({"containerStatuses": [container]}))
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
        assert_eq!(problem(Timestamp::now(), unscheduled.clone()), None);
        assert_eq!(
            problem(Timestamp::UNIX_EPOCH, unscheduled).unwrap(),
            "0/3 nodes"
        );
    }
}
