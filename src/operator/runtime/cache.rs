//! One pipeline's copies of the objects that it owns, each good for as long as the watch shows no later version.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use parking_lot::Mutex;
use serde::Serialize;

use super::{context::Context, watch::Owned};
use crate::{
    api::{Names, digest},
    fault::Result,
};

/// A watch can go silent without ending.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

struct Entry<K> {
    object: K,
    read_at: Instant,
    /// The digest of the manifest whose apply left this very version.
    applied: Option<String>,
}

/// By name.
pub struct Cache<K>(Mutex<BTreeMap<String, Entry<K>>>);

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Owned> Cache<K> {
    fn current(&self, context: &Context, name: &str, applied: Option<&String>) -> Option<K> {
        let mut entries = self.0.lock();
        entries.retain(|_, entry| {
            entry.read_at.elapsed() < TRUSTED_FOR && context.versions.is_latest(&entry.object)
        });
        let entry = entries
            .get(name)
            .filter(|entry| applied.is_none() || entry.applied.as_ref() == applied)?;
        Some(entry.object.clone())
    }

    fn keep(&self, mut object: K, applied: Option<String>) {
        object.meta_mut().managed_fields = None;
        self.0.lock().insert(
            object.name_any(),
            Entry {
                object,
                read_at: Instant::now(),
                applied,
            },
        );
    }

    /// Call it before any other write, since the watch may be late to show that.
    pub fn forget(&self, name: &str) {
        self.0.lock().remove(name);
    }

    /// That an object is absent is always the API server's own word.
    pub async fn get(&self, context: &Context, names: &Names, name: &str) -> Result<Option<K>> {
        if let Some(object) = self.current(context, name, None) {
            return Ok(Some(object));
        }
        let found = context.api::<K>(names).get_opt(name).await?;
        found
            .iter()
            .for_each(|object| self.keep(object.clone(), None));
        Ok(found)
    }

    /// Does nothing while the object is as the same manifest left it. Gives it as it is stored.
    pub async fn apply(
        &self,
        context: &Context,
        names: &Names,
        name: &str,
        manifest: &(impl Serialize + std::fmt::Debug),
    ) -> Result<K> {
        let applied = digest(manifest, 32);
        if let Some(object) = self.current(context, name, Some(&applied)) {
            return Ok(object);
        }
        self.forget(name);
        let as_owner = PatchParams::apply("indexpipe").force();
        let object = context
            .api::<K>(names)
            .patch(name, &as_owner, &Patch::Apply(manifest))
            .await?;
        self.keep(object.clone(), Some(applied));
        Ok(object)
    }
}
