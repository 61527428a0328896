//! The connector in the operator's own worker.
//!
//! The worker has no Service. Its REST API is reached at the address of its pod, so each call
//! begins by finding that pod. If no pod is ready, the same listing tells why.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{Api, Client, api::ListParams};
use parking_lot::Mutex;

use super::{rest::RestConnector, state::ConnectorState, worker_pod};
use crate::{
    api::{Names, Reason},
    fault::{Fault, Result},
    net::{http, secrets::Secrets},
    protocol::worker_config::REST_USER,
};

pub struct ManagedConnector {
    client: Client,
    names: Names,
    /// The client for the pod that was last reached. A pod keeps its password for life, so the
    /// client is good until the pod is replaced.
    cached: Mutex<Option<PodClient>>,
}

struct PodClient {
    /// The pod's name and URL.
    pod_id: String,
    rest: Arc<RestConnector>,
}

impl ManagedConnector {
    pub fn new(client: &Client, names: Names) -> Self {
        Self {
            client: client.clone(),
            names,
            cached: Mutex::default(),
        }
    }

    /// Returns a client for the worker's REST API, or a fault that says why the worker is not
    /// ready.
    pub(super) async fn rest(&self) -> Result<Arc<RestConnector>> {
        let pod = self.ready_pod().await?;
        self.rest_in(&pod).await
    }

    /// Returns the connector's state, or `None` if the connector does not exist.
    pub(super) async fn observe(&self) -> Result<Option<ConnectorState>> {
        let pod = self.ready_pod().await?;
        let rest = self.rest_in(&pod).await?;
        let result = rest.observe().await;

        // Connect opens its port some seconds before it serves.
        if let Err(fault) = &result
            && fault.reason == Reason::ConnectUnavailable
            && worker_pod::is_young(&pod)
        {
            return Err(self.still_starting());
        }
        result
    }

    /// Returns a pod whose worker listens, or a fault that says why there is none.
    async fn ready_pod(&self) -> Result<Pod> {
        let mut pods = self.list_pods().await?;
        let ready = pods
            .iter()
            .position(|pod| worker_pod::rest_address(pod).is_some());
        if let Some(index) = ready {
            return Ok(pods.swap_remove(index));
        }

        match self.startup_problem(&pods).await? {
            Some(problem) => Err(self.does_not_start(&problem)),
            None => Err(self.still_starting()),
        }
    }

    /// Lists the worker's pods, except those that are being deleted.
    async fn list_pods(&self) -> Result<Vec<Pod>> {
        let labels: Vec<_> = self
            .names
            .worker_selector()
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        // Every observation makes this request, so the API server may answer from its cache.
        let params = ListParams::default().labels(&labels.join(",")).match_any();

        let api = Api::<Pod>::namespaced(self.client.clone(), &self.names.namespace);
        let mut pods = api.list(&params).await?.items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        Ok(pods)
    }

    /// Says why none of `pods` is ready. Returns `None` while the worker only needs more time.
    async fn startup_problem(&self, pods: &[Pod]) -> Result<Option<String>> {
        let newest = pods
            .iter()
            .max_by_key(|pod| &pod.metadata.creation_timestamp);
        if let Some(pod) = newest {
            return Ok(worker_pod::startup_problem(pod));
        }

        let api = Api::<Deployment>::namespaced(self.client.clone(), &self.names.namespace);
        let deployment = api.get_opt(&self.names.worker()).await?;
        Ok(deployment.and_then(worker_pod::pod_creation_problem))
    }

    /// Returns a client for the REST API in a pod that is ready.
    async fn rest_in(&self, pod: &Pod) -> Result<Arc<RestConnector>> {
        let address = worker_pod::rest_address(pod).expect("it is ready");
        let url = format!("http://{address}");
        let pod_name = pod.metadata.name.as_deref().unwrap_or_default();
        let pod_id = format!("{pod_name}@{url}");
        if let Some(cached) = &*self.cached.lock()
            && cached.pod_id == pod_id
        {
            return Ok(cached.rest.clone());
        }

        let authorization = self.fetch_authorization().await?;
        let advice = format!(
            "Check that no NetworkPolicy keeps the operator from that port. {}",
            self.log_advice()
        );
        let rest = RestConnector::in_pod(&url, authorization, self.names.connector(), advice)?;
        let rest = Arc::new(rest);

        *self.cached.lock() = Some(PodClient {
            pod_id,
            rest: rest.clone(),
        });
        Ok(rest)
    }

    /// Fetches the REST API's password, and returns the value for the `Authorization` header.
    async fn fetch_authorization(&self) -> Result<String> {
        let reference = self.names.worker_password();
        let api = Api::namespaced(self.client.clone(), &self.names.namespace);
        let secrets = Secrets::fetch(&api, vec![&reference]).await?;

        // The operator makes a missing password again, and the pod is then replaced.
        let password = secrets.get(&reference).map_err(|_| self.still_starting())?;
        Ok(http::basic(REST_USER, password))
    }

    fn still_starting(&self) -> Fault {
        let name = self.names.worker();
        Fault::new(
            Reason::ConnectorStarting,
            format!("Waiting for Connect worker {name} to start."),
        )
    }

    fn does_not_start(&self, problem: &str) -> Fault {
        let name = self.names.worker();
        let problem = problem.trim_end_matches('.');
        let advice = self.log_advice();
        Fault::new(
            Reason::ConnectUnavailable,
            format!("Connect worker {name} does not start: {problem}. {advice}"),
        )
    }

    fn log_advice(&self) -> String {
        let namespace = &self.names.namespace;
        let name = self.names.worker();
        format!("Read its log: kubectl logs -n {namespace} deployment/{name} --all-containers")
    }
}
