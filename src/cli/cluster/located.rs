//! Reads and edits a pipeline that has been found in a cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{
    api::{IndexPipeline, Status},
    protocol::{migration, state::State},
};

/// How long a command waits for status to catch up before it gives up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// How long status may trail the state. The operator writes status just after it saves its state.
const MAX_STATUS_DELAY: Duration = Duration::from_secs(3);
const POLL_EVERY: Duration = Duration::from_millis(200);

/// A pipeline as it was last read, and a client for its namespace.
pub struct Located {
    pub client: Client,
    pub pipeline: IndexPipeline,
}

impl Located {
    /// Returns the status as it was last read.
    pub fn status(&self) -> Status {
        self.pipeline.status.clone().unwrap_or_default()
    }

    /// Reads the pipeline again.
    pub async fn reload(&mut self) -> Result<()> {
        let name = self.pipeline.name_any();
        self.pipeline = self.api().get(&name).await?;
        Ok(())
    }

    /// Applies a JSON merge patch, and keeps the pipeline that results.
    pub async fn patch(&mut self, patch: Value) -> Result<()> {
        let name = self.pipeline.name_any();
        let patch = Patch::Merge(patch);
        self.pipeline = self
            .api()
            .patch(&name, &PatchParams::default(), &patch)
            .await?;
        Ok(())
    }

    pub async fn set_annotation(&mut self, key: &str, value: &str) -> Result<()> {
        self.patch(json!({"metadata": {"annotations": {key: value}}}))
            .await
    }

    pub async fn remove_annotation(&mut self, key: &str) -> Result<()> {
        self.patch(json!({"metadata": {"annotations": {key: null}}}))
            .await
    }

    /// Reads the operator's state, for a command that cannot do without it.
    pub async fn state(&self) -> Result<State> {
        let config_map = self
            .state_config_map()
            .await?
            .context("the operator has not begun on this pipeline; see `indexpipe status`")?;
        Ok(migration::read_state(&config_map)?)
    }

    /// Reads the operator's state. Returns `None` if the state is absent or damaged, or if the user
    /// may not read ConfigMaps.
    pub async fn state_if_readable(&self) -> Result<Option<State>> {
        match self.state_config_map().await {
            Ok(Some(config_map)) => Ok(migration::read_state(&config_map).ok()),
            Ok(None) => Ok(None),
            Err(kube::Error::Api(refusal)) if refusal.is_forbidden() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Reloads the pipeline, and returns true if its status describes both the latest spec and the
    /// operator's latest state. A user who may not read the state has only the spec's generation to
    /// go by.
    pub async fn is_status_current(&mut self) -> Result<bool> {
        let state = self.state_if_readable().await?;
        let latest_epoch = state.map_or(0, |state| state.epoch);

        let start = Instant::now();
        loop {
            self.reload().await?;
            let status = self.status();
            let describes_latest_state = status
                .state_epoch
                .is_none_or(|epoch| epoch.unsigned_abs() >= latest_epoch);
            if describes_latest_state {
                return Ok(status.observed_generation == self.pipeline.generation());
            }

            if start.elapsed() > MAX_STATUS_DELAY {
                return Ok(false);
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    /// Waits until status is current, and returns it. A command that acts on what status says must
    /// read status in this way.
    pub async fn current_status(&mut self) -> Result<Status> {
        let start = Instant::now();
        loop {
            // During a cut-over the alias may have moved already. Status tells of the move only
            // once the operator has seen it.
            if !self.is_cutting_over().await? && self.is_status_current().await? {
                return Ok(self.status());
            }

            if start.elapsed() > CATCH_UP_TIMEOUT {
                bail!(
                    "the pipeline's status is out of date, so nothing was changed; check that the \
                     operator runs, and read Ready and the events in `kubectl describe`"
                );
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    async fn is_cutting_over(&self) -> Result<bool> {
        if self.pipeline.pin().is_some() {
            return Ok(false);
        }
        let state = self.state_if_readable().await?;
        Ok(state.is_some_and(|state| state.moving_to.is_some()))
    }

    async fn state_config_map(&self) -> kube::Result<Option<ConfigMap>> {
        let config_maps = Api::default_namespaced(self.client.clone());
        config_maps.get_opt(&self.pipeline.names().state()).await
    }

    fn api(&self) -> Api<IndexPipeline> {
        Api::default_namespaced(self.client.clone())
    }
}
