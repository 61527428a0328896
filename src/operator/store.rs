//! Keeps the state in a ConfigMap. Each write names the version that it replaces, which fences out a deposed leader.

use std::time::Instant;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;

use super::manifests;
use crate::{
    api::{IndexPipeline, Reason},
    fault::{Fault, Result},
    protocol::state::{FORMAT, KEY, State},
};

pub struct Store {
    api: Api<ConfigMap>,
    saved: State,
    /// `None` while there is no ConfigMap.
    version: Option<String>,
    pub saved_at: Instant,
    /// Someone else has written it, or a write's outcome is unknown.
    pub is_stale: bool,
}

pub fn parse(stored: &ConfigMap) -> Result<State> {
    let text = stored.data.as_ref().and_then(|data| data.get(KEY));
    let state = text.and_then(|text| serde_json::from_str::<State>(text).ok()).filter(|state| state.format == FORMAT);
    state.ok_or_else(|| {
        let name = stored.metadata.name.as_deref().unwrap_or_default();
        let fix = "Run the release that wrote it, or delete it to have the index adopted and swept.";
        Fault::new(Reason::StateUnreadable, format!("ConfigMap {name} is damaged or from a later release. {fix}"))
    })
}

impl Store {
    pub fn new(api: Api<ConfigMap>) -> Self {
        Self { api, saved: State::default(), version: None, saved_at: Instant::now(), is_stale: true }
    }

    /// Takes up what is stored if that is not what we last wrote. If nothing is, `state` stands and is written again.
    pub async fn refresh(&mut self, pipeline: &IndexPipeline, state: &mut State) -> Result<()> {
        match self.api.get_opt(&pipeline.names().state()).await? {
            None => (self.version, self.saved) = (None, State::default()),
            Some(stored) if stored.metadata.resource_version != self.version => {
                manifests::check_owner(pipeline, "ConfigMap", &stored.metadata)?;
                self.saved = parse(&stored)?;
                self.version = stored.metadata.resource_version;
                state.clone_from(&self.saved);
            }
            Some(_) => {}
        }
        state.format = FORMAT;
        self.is_stale = false;
        Ok(())
    }

    pub async fn save(&mut self, pipeline: &IndexPipeline, state: &State) -> Result<()> {
        if self.is_stale {
            return Err(Fault::new(
                Reason::KubernetesUnavailable,
                "The pipeline's state could not be saved, and must be read again.",
            ));
        }
        if *state == self.saved {
            return Ok(());
        }
        let mut object = manifests::state(pipeline, state);
        object.metadata.resource_version.clone_from(&self.version);
        self.is_stale = true;
        let written = match &self.version {
            Some(_) => self.api.replace(&pipeline.names().state(), &Default::default(), &object).await?,
            None => self.api.create(&Default::default(), &object).await?,
        };
        self.version = written.metadata.resource_version;
        (self.saved, self.saved_at, self.is_stale) = (state.clone(), Instant::now(), false);
        Ok(())
    }
}
