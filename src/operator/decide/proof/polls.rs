//! Decides about a revision that reads something which gives no events, such as a materialised view.
//!
//! All its documents are compared and repaired at the period that the spec gives. Differences are
//! expected then, and are no drift. A materialised view changes only by a refresh, which the
//! catalog shows. So between two refreshes a difference is drift, as anywhere else.

use std::time::Duration;

use crate::{
    operator::model::View,
    protocol::state::{Revision, Run, Task},
};

/// Says whether the revision's documents may differ from the source because of what is polled.
pub fn expects_differences(view: View, revision: &Revision) -> bool {
    let plan = &revision.plan;
    if plan.poll_period().is_none() {
        return false;
    }
    let source = view.observed.source.last();
    let fit = source.and_then(|source| source.fits.get(&revision.id));
    let has_been_refreshed = fit.is_none_or(|fit| fit.refreshes != revision.refreshes);
    plan.changes_without_trace() || has_been_refreshed
}

/// Says whether the revision's last whole comparison began a period ago.
pub fn is_due(view: View, revision: &Revision, shortest_period: Duration) -> bool {
    let Some(period) = revision.plan.poll_period() else {
        return false;
    };
    let last_start = revision.proof.as_ref().map(|proof| proof.report.started_at);
    view.is_older(last_start, period.0.max(shortest_period))
}

/// Counts the differences that a run has repaired as polled changes, if such changes are expected.
pub fn excuse_repairs(view: View, revision: &Revision, run: &mut Run) {
    if run.rules.repair && expects_differences(view, revision) {
        run.tally.count_repairs_as_polled();
    }
}

/// Notes that a run which has read every row has ended.
pub fn note_end(revision: &mut Revision, run: &Run) {
    if run.task != Task::Soak {
        revision.refreshes.clone_from(&run.refreshes);
    }
}
