//! Watches the ConfigMaps and Deployments that pipelines own, so that an observation need not fetch those that are unchanged.
//!
//! Nothing depends on it: without the watch, as under a role that may not list them, each observation fetches them.

use std::{collections::BTreeMap, fmt::Debug, pin::pin, time::Duration};

use futures::TryStreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::PartialObjectMeta,
    runtime::{watcher, watcher::Event},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

const OURS: &str = "app.kubernetes.io/managed-by=indexpipe";
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub trait Owned:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + Clone
    + DeserializeOwned
    + Debug
    + Send
    + 'static
{
}

impl Owned for k8s_openapi::api::core::v1::ConfigMap {}
impl Owned for k8s_openapi::api::apps::v1::Deployment {}

/// Each object's resourceVersion, by its kind and uid.
#[derive(Default)]
pub struct Versions(Mutex<BTreeMap<(String, String), String>>);

fn key<K: Owned>(object: &impl ResourceExt) -> (String, String) {
    (K::kind(&()).into(), object.uid().unwrap_or_default())
}

impl Versions {
    pub fn is_latest<K: Owned>(&self, object: &K) -> bool {
        self.0
            .lock()
            .get(&key::<K>(object))
            .is_some_and(|latest| Some(latest) == object.meta().resource_version.as_ref())
    }

    /// Never returns.
    pub async fn follow<K: Owned>(&self, client: &Client, namespace: Option<&str>) {
        let api = namespace.map_or_else(
            || Api::all(client.clone()),
            |namespace| Api::namespaced(client.clone(), namespace),
        );
        loop {
            if let Err(error) = self.watch::<K>(api.clone()).await {
                tracing::warn!(%error, kind = %K::kind(&()), "cannot watch, so each look fetches; grant list and watch");
            }
            self.forget::<K>();
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn watch<K: Owned>(&self, api: Api<PartialObjectMeta<K>>) -> Result<(), watcher::Error> {
        let mut events = pin!(watcher(api, watcher::Config::default().labels(OURS)));
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Init => self.forget::<K>(),
                Event::InitApply(object) | Event::Apply(object) => {
                    self.0.lock().insert(
                        key::<K>(&object),
                        object.resource_version().unwrap_or_default(),
                    );
                }
                Event::Delete(object) => drop(self.0.lock().remove(&key::<K>(&object))),
                Event::InitDone => {}
            }
        }
        Ok(())
    }

    fn forget<K: Owned>(&self) {
        self.0.lock().retain(|(kind, _), _| *kind != K::kind(&()));
    }
}
