//! The status, from the state and what was seen. Pure.

use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;

use super::{conditions, manifests, seen::View};
use crate::{
    api::*,
    protocol::state::{Revision, Stage, Task},
};

pub fn to_the_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// About what the search for extra documents takes of a comparison's time.
const SCANS_SHARE: f64 = 0.3;

/// The share of a run's work that is done, given the share of the source that has been read.
fn share_done(task: Task, stage: &Stage, read: f64, documents_to_scan: i64) -> f64 {
    let scanned = match stage {
        _ if task == Task::Backfill => return read,
        Stage::Scans(scans) => {
            let left: i64 = scans.iter().map(|scan| (scan.until - scan.after) / scan.spread).sum();
            (1.0 - left as f64 / documents_to_scan.max(1) as f64).max(0.0)
        }
        Stage::Draining | Stage::Checking { .. } => 1.0,
        _ => 0.0,
    };
    read * (1.0 - SCANS_SHARE) + scanned * SCANS_SHARE
}

pub fn progress(view: View, revision: &Revision) -> Option<Progress> {
    let run = revision.run.as_ref().filter(|run| run.task != Task::Soak)?;
    let is_reading = match run.stage {
        Stage::Scans(_) | Stage::Checking { .. } => false,
        Stage::Draining => run.task == Task::Backfill && !run.pending.is_empty(),
        _ => true,
    };
    let total = if is_reading { run.estimated_rows.max(run.rows) } else { run.rows };
    let indices = 1 + i64::from(run.rules.live_index.is_some());
    let share = share_done(run.task, &run.stage, run.rows as f64 / total.max(1) as f64, total * indices);
    let remaining = (run.rows > 0).then(|| view.since(run.started_at).mul_f64((1.0 - share) / share));
    Some(Progress {
        task: format!("{:?}", run.task),
        rows: run.rows,
        total,
        percent: ((share * 100.0) as i32).min(99),
        remaining: remaining.map(|left| Span::rounded(left.max(Duration::from_secs(1)))),
    })
}

fn index_status(view: View, index: &str) -> IndexStatus {
    let status = IndexStatus {
        index: index.into(),
        documents: view.seen.documents.get(index).copied(),
        ..IndexStatus::default()
    };
    let Some(revision) = view.revision_of(index) else { return status };
    let (seen, window) = (view.of(revision), view.pipeline.spec.cutover.rollback_window().0);
    let kept_until =
        revision.left_at.filter(|_| revision.id != view.seen.desired).and_then(|left| left.checked_add(window).ok());
    IndexStatus {
        revision: Some(revision.id.clone()),
        rejected: Some(seen.rejected),
        lag: view.lag(revision).map(Span::rounded),
        backlog: seen.backlog,
        progress: progress(view, revision),
        kept_until: kept_until.map(to_the_second),
        ..status
    }
}

fn verification(view: View) -> Option<VerificationStatus> {
    let report = [view.candidate(), view.live()]
        .into_iter()
        .flatten()
        .find_map(|revision| revision.proof.as_ref())
        .map(|proof| &proof.report)?;
    let (own, live) = (&report.tally.own, &report.tally.live);
    Some(VerificationStatus {
        revision: report.revision.clone(),
        finished_at: to_the_second(report.finished_at),
        checked: report.tally.checked,
        missing: own.missing.count,
        extra: own.extra.count,
        mismatched: own.mismatched.count,
        failed_checks: report.failed_checks(),
        live: report.live_index.as_ref().map(|_| LiveDifferences {
            differing: live.total(),
            missing: live.missing.count,
            extra: live.extra.count,
            fields: live.fields.iter().map(|(path, field)| (path.clone(), field.count)).collect(),
        }),
    })
}

fn warnings(view: View) -> Vec<String> {
    let spec = &view.pipeline.spec;
    let mut warnings = view.desired().or(view.live()).map(|revision| revision.warnings.clone()).unwrap_or_default();
    if view.seen.server.as_ref().is_some_and(|server| server.keeps_unlimited_wal)
        && !spec.source.postgres.drops_slot_over_budget()
    {
        let fix = "Set it, or set source.postgres.slot.dropOverBudget.";
        warnings.push(format!(
            "max_slot_wal_keep_size is unlimited, so a stopped connector can fill the primary's disk. {fix}"
        ));
    }
    if spec.consumers > spec.kafka.partitions() {
        warnings.push(format!("Only {} consumers can be busy. Raise kafka.partitions.", spec.kafka.partitions()));
    }
    warnings.extend(
        view.seen.rivals.iter().map(|rival| format!("Pipeline {rival} names the same alias. Delete one of the two.")),
    );
    // These need not make a condition false, and must not go unsaid.
    let quiet = [
        super::seen::Part::Connector,
        super::seen::Part::Ledger,
        super::seen::Part::Runs,
        super::seen::Part::Retirement,
    ];
    warnings.extend(quiet.iter().filter_map(|part| Some(view.seen.faults.get(part)?.message.clone())));
    warnings
}

pub fn of(view: View, previous: &Status) -> Status {
    let (state, names) = (view.state, view.names);
    let observed_generation = view.pipeline.meta().generation.unwrap_or(0);
    let conditions = conditions::judge(view, &previous.conditions);
    // During a deletion, status may be the last record of what there is to remove.
    if view.pipeline.meta().deletion_timestamp.is_some() {
        return Status { observed_generation, conditions, ..previous.clone() };
    }
    let scaled = view.live().filter(|live| !live.obsolete).or(view.desired());
    let selector = scaled.map(|revision| {
        manifests::selector(names, &revision.id)
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(",")
    });
    let name = |key: &String| key.rsplit('/').next().unwrap_or(key).to_owned();
    Status {
        observed_generation,
        conditions,
        live: view.seen.live.as_ref().or(state.held.as_ref()).map(|index| index_status(view, index)),
        shadow: view.candidate().map(|candidate| index_status(view, &names.index(&candidate.id))),
        previous: state
            .previous
            .as_ref()
            .filter(|previous| view.seen.live.as_ref() != Some(previous))
            .map(|index| index_status(view, index)),
        verification: verification(view),
        sweep: state
            .last_sweep
            .clone()
            .map(|sweep| SweepStatus { finished_at: to_the_second(sweep.finished_at), ..sweep }),
        gap: state.gap.clone().map(|gap| GapStatus {
            opened_at: to_the_second(gap.opened_at),
            open: state.has_open_gap(),
            ..gap
        }),
        slot: view.seen.slot.as_ref().map(|slot| SlotStatus {
            name: names.in_postgres(),
            retained_wal: ByteSize::whole_mebibytes(slot.retained_bytes),
            wal_budget: view.pipeline.spec.source.postgres.wal_budget(),
        }),
        warnings: warnings(view),
        requests: state.requests.iter().filter_map(|(key, request)| Some((name(key), request.done.clone()?))).collect(),
        consumers: Some(scaled.map_or(0, |revision| view.of(revision).pods)),
        selector,
    }
}

/// The status without the figures that move all the time.
pub fn steady_part(status: &Status) -> Status {
    let mut status = status.clone();
    status.conditions.iter_mut().for_each(|condition| condition.message.clear());
    for index in [&mut status.live, &mut status.shadow, &mut status.previous].into_iter().flatten() {
        (index.lag, index.backlog) = (None, None);
        index.progress = index.progress.take().map(|progress| Progress {
            rows: 0,
            total: 0,
            percent: 0,
            remaining: None,
            ..progress
        });
    }
    status.slot = None;
    status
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
        let per_mille = stages.map(|(stage, read)| (share_done(Task::Verify, &stage, read, 2000) * 1000.0).round());
        assert_eq!(per_mille, [350.0, 700.0, 700.0, 775.0, 925.0, 1000.0]);
        assert_eq!(share_done(Task::Backfill, &Stage::Ranges { after: None }, 0.5, 2000), 0.5);
    }
}
