//! The stages of a run, and the steps and queries that each stage calls for.
//!
//! ```text
//! CatchingUp ─▶ AwaitingTransactions ─▶ ChangedAt ─▶ Ranges ─▶ LastRanges ─▶ Scans
//!            ─▶ Draining ─▶ Checking
//! ```
//!
//! A run skips the stages that its task does not need. A backfill, for example, is done when its
//! ranges have drained. A comparison with the rule `values_by_scan` has its scans first, and its
//! ranges afterwards.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{rules, scans, throttle};
use crate::{
    api::Check,
    document::key::{Key, KeyRange},
    operator::model::{RunAnswer, RunQuery, View},
    protocol::{
        state::{Revision, Run, Stage, Task},
        work::Step,
    },
    source::changed_at::NewRows,
    verify::{report::CheckSample, tally::Side},
};

/// What a run needs in order to go on.
pub enum Need {
    /// An indexer must take this step.
    Step(Step),
    /// The operator must answer this query.
    Answer(RunQuery),
}

/// Moves the run's stage on as far as it can, and returns what the run needs there. Returns `None`
/// while the run waits. `room` is the number of further steps that may be sent.
pub fn next_need(view: View, revision: &Revision, run: &mut Run, room: usize) -> Option<Need> {
    while let Some(stage) = following_stage(view, revision, run) {
        run.stage = stage;
    }

    let query = match run.stage.clone() {
        Stage::AwaitingTransactions { before } => RunQuery::OpenTransactions { before },
        Stage::ChangedAt { column, after } => RunQuery::AlignChangedAt {
            column,
            after,
            rows: throttle::take_rows(view, run) as usize,
            new_rows: match run.task {
                Task::Backfill => NewRows::TakeInitialTime,
                _ => NewRows::TakePresentTime,
            },
        },
        Stage::Ranges { after } => query_for_ranges(view, revision, run, after, room),
        Stage::LastRanges if run.pending.is_empty() => {
            RunQuery::Survey(compared_indices(view, revision, run))
        }
        Stage::Scans(scans) => return scans::next_step(view, run, scans).map(Need::Step),
        Stage::Draining if run.pending.is_empty() && run.suspects.is_empty() => {
            RunQuery::Sample(checks_to_run(view, revision, run))
        }
        Stage::Checking {
            samples, taken_at, ..
        } => query_for_totals(view, revision, run, &samples, taken_at)?,
        Stage::CatchingUp | Stage::LastRanges | Stage::Draining => return None,
    };
    Some(Need::Answer(query))
}

/// Moves the run on by the answer to its last query, and returns the steps that this calls for.
/// A run stays in the stage in which it has asked until it has the answer.
pub fn take_answer(
    revision: &Revision,
    run: &mut Run,
    answer: &RunAnswer,
    now: Timestamp,
) -> Vec<Step> {
    match answer {
        RunAnswer::OpenTransactions(0) => run.stage = start_of_changed_at_column(0),
        // The run stays in its stage, and so asks again.
        RunAnswer::OpenTransactions(_) => {}
        RunAnswer::Aligned { column, range } => {
            run.stage = match &range.until {
                Some(last_key) => Stage::ChangedAt {
                    column: *column,
                    after: Some(last_key.clone()),
                },
                None => start_of_changed_at_column(column + 1),
            };
        }
        RunAnswer::SequenceNumbers(numbers) => run.numbers_at_start.clone_from(numbers),
        RunAnswer::Ranges(ranges) => return take_ranges(run, ranges),
        RunAnswer::Surveys(surveys) => scans::plan(revision, run, surveys),
        RunAnswer::Samples {
            samples,
            writes_before,
        } => {
            run.stage = Stage::Checking {
                samples: samples.clone(),
                writes_before: *writes_before,
                taken_at: now,
            };
        }
        // The totals end the run, unless this pass has observed too little for a report.
        RunAnswer::Totals(_) => {}
    }
    Vec::new()
}

/// Returns the stage that the run can enter without any answer, if its present stage is over.
fn following_stage(view: View, revision: &Revision, run: &Run) -> Option<Stage> {
    match &run.stage {
        Stage::CatchingUp => first_stage(view, revision, run),
        Stage::ChangedAt { column, .. } if *column == revision.plan.changed_at.len() => {
            Some(Stage::Ranges { after: None })
        }
        Stage::Scans(scans) if scans.is_empty() => stage_after_scans(run),
        _ => None,
    }
}

/// Returns the stage in which the run's work begins, once the revision has caught up with the run's
/// start and the connector owes no restart.
fn first_stage(view: View, revision: &Revision, run: &Run) -> Option<Stage> {
    if !view.has_caught_up(revision, run.started_at) || view.state.capture.must_restart {
        return None;
    }

    let stage = match run.task {
        Task::Soak => Stage::LastRanges,
        Task::Verify => Stage::Ranges { after: None },
        Task::Sweep if revision.gap_until.is_none() => start_of_changed_at_column(0),
        Task::Sweep | Task::Backfill => Stage::AwaitingTransactions {
            before: view.last_marker_ticket()?.xid,
        },
    };
    Some(stage)
}

fn stage_after_scans(run: &Run) -> Option<Stage> {
    if !run.rules.values_by_scan {
        return Some(Stage::Draining);
    }

    // Only once every scan has ended can the ranges tell which documents no scan has met.
    let has_pending_scan = run
        .pending
        .iter()
        .any(|step| matches!(step, Step::Scan { .. }));
    if has_pending_scan {
        return None;
    }
    Some(Stage::Ranges { after: None })
}

fn start_of_changed_at_column(column: usize) -> Stage {
    Stage::ChangedAt {
        column,
        after: None,
    }
}

/// Returns the query for the ranges of rows that come `after` a key. Before its first range, a
/// comparison asks how the indices stand.
fn query_for_ranges(
    view: View,
    revision: &Revision,
    run: &mut Run,
    after: Option<Key>,
    room: usize,
) -> RunQuery {
    let must_scan_first = run.rules.values_by_scan && run.rules.scanned_to.is_empty();
    if must_scan_first {
        return RunQuery::Survey(compared_indices(view, revision, run));
    }
    if run.task != Task::Backfill && run.numbers_at_start.is_empty() {
        return RunQuery::SequenceNumbers(compared_indices(view, revision, run));
    }

    // One query cuts as many ranges as the window and the throttle allow.
    let rows = throttle::take_rows(view, run) as usize;
    let mut count = 1;
    while count < room && run.next_step_at <= view.now {
        throttle::take_rows(view, run);
        count += 1;
    }
    RunQuery::CutRanges { after, rows, count }
}

/// Moves the run past these ranges, and returns a step for each.
fn take_ranges(run: &mut Run, ranges: &[KeyRange]) -> Vec<Step> {
    let is_backfill = run.task == Task::Backfill;
    let last_key = ranges.last().and_then(|range| range.until.clone());
    run.stage = if last_key.is_some() {
        Stage::Ranges { after: last_key }
    } else if is_backfill || run.rules.values_by_scan {
        Stage::Draining
    } else {
        Stage::LastRanges
    };

    let step_for = if is_backfill {
        Step::Load
    } else {
        Step::Compare
    };
    ranges.iter().cloned().map(step_for).collect()
}

/// Returns the query for the figures with which a run ends. If the run has sampled the user's
/// checks, it first waits until the revision has caught up with the time of those samples.
fn query_for_totals(
    view: View,
    revision: &Revision,
    run: &Run,
    samples: &[CheckSample],
    taken_at: Timestamp,
) -> Option<RunQuery> {
    let has_samples = !samples.is_empty();
    let awaits_stream = has_samples && !view.has_caught_up(revision, taken_at);
    if awaits_stream || view.observed.ledger.fresh().is_none() {
        return None;
    }

    Some(RunQuery::Totals {
        counts_writes: has_samples,
        counts_changed_at_rows: run.task == Task::Sweep && !revision.plan.changed_at.is_empty(),
    })
}

fn compared_indices(view: View, revision: &Revision, run: &Run) -> BTreeMap<Side, String> {
    let mut indices = BTreeMap::from([(Side::Own, view.names.index(&revision.id))]);
    if let Some(live_index) = &run.rules.live_index {
        indices.insert(Side::Live, live_index.clone());
    }
    indices
}

/// Returns the user's checks if this run is a whole comparison of the desired revision.
fn checks_to_run(view: View, revision: &Revision, run: &Run) -> Vec<Check> {
    if rules::compares_whole_index(run.task) && revision.id == view.memory.desired.id {
        view.spec().verification.checks.clone()
    } else {
        Vec::new()
    }
}
