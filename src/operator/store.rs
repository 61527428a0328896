//! When the state is read and saved. Each write names the version that it replaces, which fences out a deposed leader.

use std::time::Duration;

use jiff::Timestamp;

use super::services::{Services, StoredState};
use crate::{api::IndexPipeline, fault::Result, protocol::state::State};

/// How long progress alone may go unsaved.
const DURING_A_RUN: Duration = Duration::from_secs(1);
const AT_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Store {
    /// What we last read or wrote.
    saved: Option<State>,
    saved_at: Timestamp,
    /// `None` while there is no ConfigMap.
    version: Option<String>,
    /// Someone has deleted it, or put an earlier state in its place.
    is_overwritten: bool,
}

impl Store {
    /// Gives the stored state if it is later than any that we have saved.
    pub async fn refresh(
        &mut self,
        services: &impl Services,
        pipeline: &IndexPipeline,
    ) -> Result<Option<State>> {
        match services
            .read_state(pipeline, self.version.as_deref())
            .await?
        {
            StoredState::Unchanged => {}
            StoredState::Missing => {
                self.version = None;
                self.is_overwritten = self.saved.is_some();
            }
            StoredState::Changed { version, state } => {
                self.version = Some(version);
                self.is_overwritten = self
                    .saved
                    .as_ref()
                    .is_some_and(|saved| state.epoch <= saved.epoch);
                if !self.is_overwritten {
                    self.saved = Some(*state);
                    return Ok(self.saved.clone());
                }
            }
        }
        Ok(None)
    }

    pub async fn save(
        &mut self,
        services: &impl Services,
        pipeline: &IndexPipeline,
        state: &State,
    ) -> Result<()> {
        let now = services.now();
        if !self.is_due(state, now) {
            return Ok(());
        }
        self.version = Some(
            services
                .write_state(pipeline, self.version.as_deref(), state)
                .await?,
        );
        self.saved = Some(state.clone());
        self.saved_at = now;
        self.is_overwritten = false;
        Ok(())
    }

    fn is_due(&self, state: &State, now: Timestamp) -> bool {
        let Some(saved) = &self.saved else {
            return state.epoch > 0;
        };
        let patience = if state.has_run() {
            DURING_A_RUN
        } else {
            AT_REST
        };
        self.is_overwritten
            || state.epoch != saved.epoch
            || (self.saved_at + patience <= now && state != saved)
    }
}
