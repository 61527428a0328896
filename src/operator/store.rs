//! Decides when the state is saved, and whether a state that has been read is to be believed.
//!
//! Each write names the version that it replaces. A leader that has been deposed therefore cannot
//! overwrite what its successor has saved.

use std::time::Duration;

use jiff::Timestamp;

use super::services::{Services, StoredState};
use crate::{api::IndexPipeline, fault::Result, protocol::state::State};

/// How long mere progress may go unsaved while a run is under way.
const SAVE_INTERVAL_DURING_A_RUN: Duration = Duration::from_secs(1);
/// How long mere progress may go unsaved at other times.
const SAVE_INTERVAL_AT_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Store {
    /// The state that we last read or wrote.
    saved: Option<State>,
    saved_at: Timestamp,
    /// The version of the state's ConfigMap, or `None` while there is no ConfigMap.
    version: Option<String>,
    /// Someone has deleted the ConfigMap, or has put an earlier state in it.
    is_overwritten: bool,
}

impl Store {
    /// Reads the stored state, and returns it if it is later than any state that we have saved.
    pub async fn refresh(
        &mut self,
        services: &impl Services,
        pipeline: &IndexPipeline,
    ) -> Result<Option<State>> {
        let known_version = self.version.as_deref();
        match services.read_state(pipeline, known_version).await? {
            StoredState::Unchanged => Ok(None),
            StoredState::Missing => {
                self.version = None;
                self.is_overwritten = self.saved.is_some();
                Ok(None)
            }
            StoredState::Changed { version, state } => {
                self.version = Some(version);
                self.is_overwritten = match &self.saved {
                    Some(saved) => state.epoch <= saved.epoch,
                    None => false,
                };
                if self.is_overwritten {
                    return Ok(None);
                }

                self.saved = Some(*state);
                Ok(self.saved.clone())
            }
        }
    }

    /// Saves the state, unless it has made only progress that can wait for a later write.
    pub async fn save(
        &mut self,
        services: &impl Services,
        pipeline: &IndexPipeline,
        state: &State,
    ) -> Result<()> {
        let now = services.now();
        if !self.is_save_due(state, now) {
            return Ok(());
        }

        let old_version = self.version.as_deref();
        let new_version = services.write_state(pipeline, old_version, state).await?;

        self.version = Some(new_version);
        self.saved = Some(state.clone());
        self.saved_at = now;
        self.is_overwritten = false;
        Ok(())
    }

    fn is_save_due(&self, state: &State, now: Timestamp) -> bool {
        let Some(saved) = &self.saved else {
            return state.epoch > 0;
        };

        let interval = if state.has_awaited_run() {
            SAVE_INTERVAL_DURING_A_RUN
        } else {
            SAVE_INTERVAL_AT_REST
        };

        // Every change other than progress raises the epoch, and is therefore saved at once.
        self.is_overwritten
            || state.epoch != saved.epoch
            || (self.saved_at + interval <= now && state != saved)
    }
}
