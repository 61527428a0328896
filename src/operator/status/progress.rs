//! Estimates how far a run has come.
//!
//! A backfill only reads the source, in ranges. A comparison also scans the index, and either of
//! its two parts can come first. Each part counts for a fixed share of the whole.

use std::time::Duration;

use crate::{
    api::{Progress, Span},
    operator::model::View,
    protocol::state::{Revision, Run, ShardScan, Stage, Task},
};

/// About the share of a comparison's time that the scans take, where they come last and only search
/// for extra documents.
const LAST_SCANS_SHARE: f64 = 0.3;
/// About the share of a comparison's time that the scans take, where they come first and compare
/// the values.
const FIRST_SCANS_SHARE: f64 = 0.8;

struct Estimate {
    rows_done: i64,
    total_rows: i64,
    /// The share of the run's work that is done, from 0 to 1.
    share_done: f64,
}

/// Returns the progress of a revision's run, if it has a run that is not a soak.
pub fn progress(view: View, revision: &Revision) -> Option<Progress> {
    let run = revision.run.as_ref()?;
    if run.task == Task::Soak {
        return None;
    }

    let estimate = if run.rules.values_by_scan {
        estimate_with_scans_first(run)
    } else {
        estimate_with_ranges_first(run)
    };
    let percent = (estimate.share_done * 100.0) as i32;
    Some(Progress {
        task: format!("{:?}", run.task),
        rows: estimate.rows_done,
        total: estimate.total_rows,
        percent: percent.min(99),
        remaining: time_remaining(view, run, &estimate),
    })
}

/// Returns how long the run will take if it keeps its pace so far.
fn time_remaining(view: View, run: &Run, estimate: &Estimate) -> Option<Span> {
    if estimate.rows_done <= 0 || view.pipeline.is_suspended() {
        return None;
    }
    let elapsed = view.since(run.started_at);
    let remaining = elapsed.mul_f64((1.0 - estimate.share_done) / estimate.share_done);
    Some(Span::rounded(remaining.max(Duration::from_secs(1))))
}

fn estimate_with_scans_first(run: &Run) -> Estimate {
    let total_rows = run.estimated_rows.max(run.rows);
    let scanned = match &run.stage {
        Stage::Scans(scans) => share_scanned(scans, total_rows),
        _ if run.rules.scanned_to.is_empty() => 0.0,
        _ => 1.0,
    };
    let read = share_read(run, total_rows);
    let share_done = scanned * FIRST_SCANS_SHARE + read * (1.0 - FIRST_SCANS_SHARE);

    Estimate {
        // A scan meets no rows, so the number of rows is made to follow the share.
        rows_done: (share_done * total_rows as f64).round() as i64,
        total_rows,
        share_done,
    }
}

fn estimate_with_ranges_first(run: &Run) -> Estimate {
    let is_reading = match run.stage {
        Stage::Scans(_) | Stage::Checking { .. } => false,
        Stage::Draining => run.task == Task::Backfill && !run.pending.is_empty(),
        _ => true,
    };
    let total_rows = if is_reading {
        run.estimated_rows.max(run.rows)
    } else {
        run.rows
    };

    let scans_whole_live_index = run.rules.live_index.is_some() && run.rules.live_one_in.is_none();
    let documents_to_scan = if scans_whole_live_index {
        2 * total_rows
    } else {
        total_rows
    };

    let read = share_read(run, total_rows);
    Estimate {
        rows_done: run.rows,
        total_rows,
        share_done: share_done(run.task, &run.stage, read, documents_to_scan),
    }
}

/// Returns the share of the work that is done in a run whose ranges come first. `read` is the share
/// of the source that has been read.
fn share_done(task: Task, stage: &Stage, read: f64, documents_to_scan: i64) -> f64 {
    if task == Task::Backfill {
        return read;
    }
    let scanned = match stage {
        Stage::Scans(scans) => share_scanned(scans, documents_to_scan),
        Stage::Draining | Stage::Checking { .. } => 1.0,
        _ => 0.0,
    };
    read * (1.0 - LAST_SCANS_SHARE) + scanned * LAST_SCANS_SHARE
}

fn share_read(run: &Run, total_rows: i64) -> f64 {
    run.rows as f64 / total_rows.max(1) as f64
}

/// Returns the share of the documents that has been scanned, given the scans that are left.
fn share_scanned(scans: &[ShardScan], documents: i64) -> f64 {
    let documents_left: i64 = scans
        .iter()
        .map(|scan| scan.span.writes() / scan.spread)
        .sum();
    let share_left = documents_left as f64 / documents.max(1) as f64;
    (1.0 - share_left).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{protocol::scan::ScanSpan, verify::tally::Side};

    #[test]
    fn progress_goes_on_through_the_search_for_extra_documents() {
        let scan = |side, after| ShardScan {
            side,
            span: ScanSpan {
                shard: 0,
                after,
                until: 2000,
            },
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
