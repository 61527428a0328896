//! Keeps copies of the Kubernetes objects that one pipeline owns, to spare the API server.
//!
//! A copy is good for as long as the watch in `versions` shows no later version of its object.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    time::{Duration, Instant},
};

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;

use super::versions::Owned;
use crate::{
    api::{Names, digest},
    fault::Result,
    operator::runtime::context::{FIELD_MANAGER, OperatorContext},
};

/// A copy is trusted for this long at most, because a watch can go silent without ending.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

/// The copies of the objects of the kind `K`, by name.
pub struct Cache<K>(Mutex<BTreeMap<String, Entry<K>>>);

struct Entry<K> {
    object: K,
    read_at: Instant,
    /// The digest of the manifest that we applied, if our apply left this very version.
    applied_digest: Option<String>,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Owned> Cache<K> {
    /// Returns an object, from its copy if that is good. Absence is never cached, so `None` is
    /// always the API server's own word.
    pub async fn get(
        &self,
        context: &OperatorContext,
        names: &Names,
        name: &str,
    ) -> Result<Option<K>> {
        if let Some(entry) = self.trusted_entries(context).get(name) {
            return Ok(Some(entry.object.clone()));
        }

        let stored = context.api::<K>(names).get_opt(name).await?;
        if let Some(object) = &stored {
            self.keep(object.clone(), None);
        }
        Ok(stored)
    }

    /// Applies a manifest, and returns the object as it is stored. Makes no call while the object
    /// is still as an apply of the same manifest left it.
    pub async fn apply(
        &self,
        context: &OperatorContext,
        names: &Names,
        name: &str,
        manifest: &(impl Serialize + Debug),
    ) -> Result<K> {
        let manifest_digest = digest(manifest, 32);
        if let Some(entry) = self.trusted_entries(context).get(name)
            && entry.applied_digest.as_ref() == Some(&manifest_digest)
        {
            return Ok(entry.object.clone());
        }

        self.forget(name);
        let api = context.api::<K>(names);
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let object = api.patch(name, &params, &Patch::Apply(manifest)).await?;
        self.keep(object.clone(), Some(manifest_digest));
        Ok(object)
    }

    /// Drops an object's copy. Call this before any write that does not go through `apply`, since
    /// the watch may be late to show that write.
    pub fn forget(&self, name: &str) {
        self.0.lock().remove(name);
    }

    /// Drops the copies that cannot be trusted any more, and returns the others.
    fn trusted_entries(
        &self,
        context: &OperatorContext,
    ) -> MutexGuard<'_, BTreeMap<String, Entry<K>>> {
        let mut entries = self.0.lock();
        entries.retain(|_, entry| {
            entry.read_at.elapsed() < TRUSTED_FOR && context.versions.is_latest(&entry.object)
        });
        entries
    }

    fn keep(&self, mut object: K, applied_digest: Option<String>) {
        object.meta_mut().managed_fields = None;
        let name = object.name_any();
        let entry = Entry {
            object,
            read_at: Instant::now(),
            applied_digest,
        };
        self.0.lock().insert(name, entry);
    }
}
