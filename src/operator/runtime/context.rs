//! What the tasks of all pipelines share.

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};

use super::{
    claims::AliasClaims,
    clients::{brokers::Brokers, versions::Versions},
    metrics::Metrics,
    options::Options,
};
use crate::api::Names;

/// The name under which the operator writes to Kubernetes.
pub const FIELD_MANAGER: &str = "indexpipe";

pub struct OperatorContext {
    /// Tells this process from every other operator, on any cluster.
    pub id: String,
    pub client: Client,
    pub options: Options,
    pub claims: AliasClaims,
    pub metrics: Metrics,
    pub brokers: Brokers,
    pub versions: Versions,
}

impl OperatorContext {
    pub fn new(client: Client, options: Options, metrics: Metrics) -> Self {
        Self {
            id: format!("{:016x}", fastrand::u64(..)),
            client,
            options,
            claims: AliasClaims::default(),
            metrics,
            brokers: Brokers::default(),
            versions: Versions::default(),
        }
    }

    /// Returns the API for objects of the kind `K` in a pipeline's namespace.
    pub fn api<K>(&self, names: &Names) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), &names.namespace)
    }
}
