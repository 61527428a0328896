//! Waits for a pipeline's status by a watch. A watch shows every status that is written, so it cannot
//! miss a brief phase, as polling does.

use std::collections::BTreeSet;

use futures::{StreamExt, stream::BoxStream};
use indexpipe::api::{Condition, IndexPipeline, Status};
use kube::runtime::{WatchStreamExt, watcher};

use super::*;

/// A condition may look beyond the status, so it is tested this often even if nothing is written.
const TEST_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// The versions of one pipeline, from the present one on.
struct Versions {
    changes: BoxStream<'static, watcher::Result<Option<IndexPipeline>>>,
    /// `None` until the API server has answered, and `Some(None)` while there is no pipeline.
    latest: Option<Option<IndexPipeline>>,
}

impl Versions {
    fn of(rig: &Rig) -> Self {
        let changes = watcher::watch_object(rig.api::<IndexPipeline>(), &rig.name);
        Self {
            changes: changes.default_backoff().boxed(),
            latest: None,
        }
    }

    /// Moves on to the next version, if one comes soon.
    fn advance(&mut self) {
        let next =
            block(async { tokio::time::timeout(TEST_AGAIN_AFTER, self.changes.next()).await });
        if let Ok(Some(Ok(version))) = next {
            self.latest = Some(version);
        }
    }

    /// Returns the latest status, if it describes the latest spec.
    fn current_status(&self) -> Option<&Status> {
        let pipeline = self.latest.as_ref()?.as_ref()?;
        let status = pipeline.status.as_ref()?;
        (Some(status.observed_generation) == pipeline.metadata.generation).then_some(status)
    }
}

impl Rig {
    /// Waits for a status of the latest spec, for as long as its shadow makes headway. Each status that it
    /// sees must be well-formed.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        let patience = patience();
        let started_at = Instant::now();
        let mut advanced_at = started_at;
        let mut reached = BTreeSet::new();
        let mut versions = Versions::of(self);
        loop {
            assert!(
                advanced_at.elapsed() < patience && started_at.elapsed() < 4 * patience,
                "waited {patience:?} for {what}; see the status below"
            );
            versions.advance();
            let Some(status) = versions.current_status() else {
                continue;
            };
            follows_kstatus(status);
            if holds(status) {
                return status.clone();
            }

            let progress = status
                .shadow
                .as_ref()
                .and_then(|shadow| shadow.progress.as_ref());
            if let Some(progress) = progress
                && reached.insert((progress.task.clone(), progress.rows, progress.percent))
            {
                advanced_at = Instant::now();
            }
        }
    }

    pub(super) fn is_gone_within(&self, patience: Duration) -> bool {
        let started_at = Instant::now();
        let mut versions = Versions::of(self);
        while started_at.elapsed() < patience {
            versions.advance();
            if matches!(versions.latest, Some(None)) {
                return true;
            }
        }
        false
    }
}

fn follows_kstatus(status: &Status) {
    let flags = ["Ready", "Reconciling", "Stalled"]
        .map(|kind| status.condition(kind).is_some_and(Condition::is_true));
    assert!(
        flags.iter().filter(|flag| **flag).count() <= 1,
        "{status:?}"
    );
    for condition in &status.conditions {
        assert!(
            condition.is_true() || !["Reconciling", "Stalled"].contains(&&*condition.kind),
            "{status:?}"
        );
        assert!(
            !condition.reason.is_empty() && !condition.message.is_empty(),
            "{status:?}"
        );
    }
}
