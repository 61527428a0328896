//! What all pipelines share.

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};

use super::{
    brokers::Brokers, claims::AliasClaims, metrics::Metrics, options::Options, watch::Versions,
};
use crate::api::Names;

pub struct Context {
    pub client: Client,
    pub options: Options,
    pub claims: AliasClaims,
    pub metrics: Metrics,
    pub brokers: Brokers,
    pub versions: Versions,
}

impl Context {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
        &self,
        names: &Names,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), &names.namespace)
    }
}
