//! How far a run has come.

use std::time::Duration;

use crate::{
    api::{Progress, Span},
    operator::model::View,
    protocol::state::{Revision, Run, ShardScan, Stage, Task},
};

/// About what the search for extra documents takes of a comparison's time.
const SCANS_SHARE: f64 = 0.3;
/// The same where the scans come first, and compare the values.
const FIRST_SCANS_SHARE: f64 = 0.8;

fn share_scanned(scans: &[ShardScan], documents: i64) -> f64 {
    let left: i64 = scans
        .iter()
        .map(|scan| (scan.until - scan.after) / scan.spread)
        .sum();
    (1.0 - left as f64 / documents.max(1) as f64).max(0.0)
}

/// The share of a run's work that is done, given the share of the source that has been read.
fn share_done(task: Task, stage: &Stage, read: f64, documents_to_scan: i64) -> f64 {
    let scanned = match stage {
        _ if task == Task::Backfill => return read,
        Stage::Scans(scans) => share_scanned(scans, documents_to_scan),
        Stage::Draining | Stage::Checking { .. } => 1.0,
        _ => 0.0,
    };
    read * (1.0 - SCANS_SHARE) + scanned * SCANS_SHARE
}

/// Gives the rows done, the rows in all, and the share done. A scan meets no rows, so they follow the share.
fn with_scans_first(run: &Run) -> (i64, i64, f64) {
    let total = run.estimated_rows.max(run.rows);
    let scanned = match &run.stage {
        Stage::Scans(scans) => share_scanned(scans, total),
        _ => f64::from(!run.rules.scanned_to.is_empty()),
    };
    let share = scanned * FIRST_SCANS_SHARE
        + run.rows as f64 / total.max(1) as f64 * (1.0 - FIRST_SCANS_SHARE);
    ((share * total as f64).round() as i64, total, share)
}

fn with_ranges_first(run: &Run) -> (i64, i64, f64) {
    let is_reading = match run.stage {
        Stage::Scans(_) | Stage::Checking { .. } => false,
        Stage::Draining => run.task == Task::Backfill && !run.pending.is_empty(),
        _ => true,
    };
    let total = if is_reading {
        run.estimated_rows.max(run.rows)
    } else {
        run.rows
    };
    let indices = 1 + i64::from(run.rules.live_index.is_some() && run.rules.live_one_in.is_none());
    let share = share_done(
        run.task,
        &run.stage,
        run.rows as f64 / total.max(1) as f64,
        total * indices,
    );
    (run.rows, total, share)
}

pub fn progress(view: View, revision: &Revision) -> Option<Progress> {
    let run = revision.run.as_ref().filter(|run| run.task != Task::Soak)?;
    let (rows, total, share) = if run.rules.values_by_scan {
        with_scans_first(run)
    } else {
        with_ranges_first(run)
    };
    let remaining = (rows > 0 && !view.pipeline.is_suspended())
        .then(|| view.since(run.started_at).mul_f64((1.0 - share) / share));
    Some(Progress {
        task: format!("{:?}", run.task),
        rows,
        total,
        percent: ((share * 100.0) as i32).min(99),
        remaining: remaining.map(|left| Span::rounded(left.max(Duration::from_secs(1)))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::tally::Side;

    #[test]
    fn progress_goes_on_through_the_search_for_extra_documents() {
        let scan = |side, after| ShardScan {
            side,
            shard: 0,
            after,
            until: 2000,
            spread: 2,
        };
        let stages = [
            (Stage::Ranges { after: None }, 0.5),
            (Stage::LastRanges, 1.0),
            (
                Stage::Scans(vec![scan(Side::Own, -1), scan(Side::Live, -1)]),
                1.0,
            ),
            (
                Stage::Scans(vec![scan(Side::Own, -1), scan(Side::Live, 1000)]),
                1.0,
            ),
            (Stage::Scans(vec![scan(Side::Own, 1000)]), 1.0),
            (Stage::Draining, 1.0),
        ];
        let per_mille = stages
            .map(|(stage, read)| (share_done(Task::Verify, &stage, read, 2000) * 1000.0).round());
        assert_eq!(per_mille, [350.0, 700.0, 700.0, 775.0, 925.0, 1000.0]);
        assert_eq!(
            share_done(Task::Backfill, &Stage::Ranges { after: None }, 0.5, 2000),
            0.5
        );
    }
}
