//! One-off requests, and the sweep's schedule.

use std::time::Instant;

use jiff::Timestamp;

use super::{reconciler::Reconciler, schedule};
use crate::{api::annotation, protocol::state::Request};

impl Reconciler {
    pub(super) fn take_requests(&mut self) {
        let now = Timestamp::now();
        for key in [annotation::REBUILD, annotation::SWEEP, annotation::VERIFY] {
            let known = self.state.requests.get(key);
            let Some(value) = self
                .pipeline
                .annotation(key)
                .filter(|value| self.acts() && known.is_none_or(|known| known.value != *value))
            else {
                continue;
            };
            let request =
                Request { value: value.into(), seen_at: now, done: known.and_then(|known| known.done.clone()) };
            self.state.requests.insert(key.into(), request);
            self.progressed_at = Instant::now();
            match key {
                // On a new pipeline it must not change the revision, or one restored from Git would not find its index.
                annotation::REBUILD if !self.state.revisions.is_empty() => self.state.rebuilds += 1,
                annotation::SWEEP => self.state.sweeps += 1,
                _ => {}
            }
        }
        if schedule::is_sweep_due(self.view()) {
            self.state.sweeps += 1;
        }
        self.state.last_swept_at.get_or_insert(now);
        self.name_desired();
    }

    pub(super) fn finish_requests(&mut self) {
        for key in schedule::finished_requests(self.view()) {
            self.state.requests.entry(key).and_modify(|request| request.done = Some(request.value.clone()));
        }
    }
}
