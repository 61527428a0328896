//! How far a run has come.

use std::time::Duration;

use crate::{
    api::{Progress, Span},
    operator::model::View,
    protocol::state::{Revision, Stage, Task},
};

/// About what the search for extra documents takes of a comparison's time.
const SCANS_SHARE: f64 = 0.3;
/// The same where the scans compare the values too.
const COMPARING_SCANS_SHARE: f64 = 0.8;

/// The share of a run's work that is done, given the share of the source that has been read.
fn share_done(task: Task, stage: &Stage, scans_share: f64, read: f64, documents_to_scan: i64) -> f64 {
    let scanned = match stage {
        _ if task == Task::Backfill => return read,
        Stage::Scans(scans) => {
            let left: i64 = scans.iter().map(|scan| (scan.until - scan.after) / scan.spread).sum();
            (1.0 - left as f64 / documents_to_scan.max(1) as f64).max(0.0)
        }
        Stage::Draining | Stage::Checking { .. } => 1.0,
        _ => 0.0,
    };
    read * (1.0 - scans_share) + scanned * scans_share
}

pub fn progress(view: View, revision: &Revision) -> Option<Progress> {
    let run = revision.run.as_ref().filter(|run| run.task != Task::Soak)?;
    let is_reading = match run.stage {
        Stage::Scans(_) | Stage::Checking { .. } => false,
        Stage::Draining => run.task == Task::Backfill && !run.pending.is_empty(),
        _ => true,
    };
    let total = if is_reading { run.estimated_rows.max(run.rows) } else { run.rows };
    let indices = 1 + i64::from(run.rules.live_index.is_some() && run.rules.live_one_in.is_none());
    let scans_share = if run.rules.values_by_scan { COMPARING_SCANS_SHARE } else { SCANS_SHARE };
    let share = share_done(run.task, &run.stage, scans_share, run.rows as f64 / total.max(1) as f64, total * indices);
    let remaining = (run.rows > 0).then(|| view.since(run.started_at).mul_f64((1.0 - share) / share));
    Some(Progress {
        task: format!("{:?}", run.task),
        rows: run.rows,
        total,
        percent: ((share * 100.0) as i32).min(99),
        remaining: remaining.map(|left| Span::rounded(left.max(Duration::from_secs(1)))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{protocol::state::ShardScan, verify::tally::Side};

    #[test]
    fn progress_goes_on_through_the_search_for_extra_documents() {
        let scan = |side, after| ShardScan { side, shard: 0, after, until: 2000, spread: 2 };
        let stages = [
            (Stage::Ranges { after: None }, 0.5),
            (Stage::LastRanges, 1.0),
            (Stage::Scans(vec![scan(Side::Own, -1), scan(Side::Live, -1)]), 1.0),
            (Stage::Scans(vec![scan(Side::Own, -1), scan(Side::Live, 1000)]), 1.0),
            (Stage::Scans(vec![scan(Side::Own, 1000)]), 1.0),
            (Stage::Draining, 1.0),
        ];
        let per_mille =
            stages.map(|(stage, read)| (share_done(Task::Verify, &stage, SCANS_SHARE, read, 2000) * 1000.0).round());
        assert_eq!(per_mille, [350.0, 700.0, 700.0, 775.0, 925.0, 1000.0]);
        assert_eq!(share_done(Task::Backfill, &Stage::Ranges { after: None }, SCANS_SHARE, 0.5, 2000), 0.5);
    }
}
