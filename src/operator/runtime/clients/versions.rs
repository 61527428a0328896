//! Watches the versions of the ConfigMaps and Deployments that pipelines own, so that an
//! observation need not fetch the objects that are unchanged.
//!
//! The watch only saves calls. Without it, as under a role that may not list those objects, each
//! observation fetches them.

use std::{collections::BTreeMap, fmt::Debug, pin::pin, time::Duration};

use futures::TryStreamExt;
use k8s_openapi::{
    NamespaceResourceScope,
    api::{apps::v1::Deployment, core::v1::ConfigMap},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::PartialObjectMeta,
    runtime::{watcher, watcher::Event},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

const OWNED_SELECTOR: &str = "app.kubernetes.io/managed-by=indexpipe";
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// A kind of object that pipelines own, and whose versions are watched.
pub trait Owned:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + Clone
    + DeserializeOwned
    + Debug
    + Send
    + 'static
{
}

impl Owned for ConfigMap {}
impl Owned for Deployment {}

/// The latest resourceVersion of each watched object.
#[derive(Default)]
pub struct Versions(Mutex<BTreeMap<ObjectKey, String>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectKey {
    kind: String,
    uid: String,
}

impl Versions {
    /// Returns true if this copy has the version that the watch last showed for its object.
    pub fn is_latest<K: Owned>(&self, object: &K) -> bool {
        let versions = self.0.lock();
        let Some(latest) = versions.get(&ObjectKey::of::<K>(object)) else {
            return false;
        };
        object.meta().resource_version.as_ref() == Some(latest)
    }

    /// Watches the objects of the kind `K`, and starts again after each failure. Never returns.
    pub async fn follow<K: Owned>(&self, client: &Client, namespace: Option<&str>) {
        let api = match namespace {
            Some(namespace) => Api::namespaced(client.clone(), namespace),
            None => Api::all(client.clone()),
        };
        loop {
            if let Err(error) = self.watch::<K>(api.clone()).await {
                tracing::warn!(
                    %error,
                    kind = %K::kind(&()),
                    "cannot watch, so each observation fetches; grant list and watch"
                );
            }
            self.forget_kind::<K>();
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn watch<K: Owned>(&self, api: Api<PartialObjectMeta<K>>) -> Result<(), watcher::Error> {
        let config = watcher::Config::default().labels(OWNED_SELECTOR);
        let mut events = pin!(watcher(api, config));
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Init => self.forget_kind::<K>(),
                Event::InitApply(object) | Event::Apply(object) => {
                    let version = object.resource_version().unwrap_or_default();
                    self.0.lock().insert(ObjectKey::of::<K>(&object), version);
                }
                Event::Delete(object) => {
                    self.0.lock().remove(&ObjectKey::of::<K>(&object));
                }
                Event::InitDone => {}
            }
        }
        Ok(())
    }

    fn forget_kind<K: Owned>(&self) {
        self.0.lock().retain(|key, _| key.kind != K::kind(&()));
    }
}

impl ObjectKey {
    /// Returns the key of an object of the kind `K`. `object` may be the object's metadata alone.
    fn of<K: Owned>(object: &impl ResourceExt) -> Self {
        Self {
            kind: K::kind(&()).into(),
            uid: object.uid().unwrap_or_default(),
        }
    }
}
