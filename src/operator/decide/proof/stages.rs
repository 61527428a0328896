//! The stages of a run, and what each one calls for.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use jiff::Timestamp;

use crate::{
    api::{DEFAULT_ROWS_PER_SECOND, Spec},
    document::key::{Key, KeyRange},
    operator::model::{RunAnswer, RunQuery, Survey, View},
    protocol::{
        state::{Revision, Run, ShardScan, Stage, Task},
        work::Step,
    },
    verify::tally::Side,
};

/// Large ranges take few queries; several for each consumer spread a small table.
const RANGE_ROWS: RangeInclusive<i64> = 1000..=12_000;
/// Reading this many ids counts as reading one row with its document.
const IDS_PER_ROW: i64 = 4;
/// How much idle time the throttle lets a run make up for.
const BURST: Duration = Duration::from_millis(250);

pub enum Need {
    Step(Step),
    Answer(RunQuery),
}

/// Moves the run's stage on as far as it can. `None` while it waits. `room` is how many more steps may be sent.
pub fn next(view: View, revision: &Revision, run: &mut Run, room: usize) -> Option<Need> {
    loop {
        let query = match run.stage.clone() {
            Stage::CatchingUp => {
                run.stage = first_stage(view, revision, run)?;
                continue;
            }
            Stage::AwaitingTransactions { before } => RunQuery::OpenTransactions { before },
            Stage::ChangedAt { column, .. } if column == revision.plan.changed_at.len() => {
                run.stage = Stage::Ranges { after: None };
                continue;
            }
            Stage::ChangedAt { column, after } => RunQuery::AlignChangedAt {
                column,
                after,
                rows: take_rows(view, run) as usize,
                seed: run.task == Task::Backfill,
            },
            Stage::Ranges { .. } if run.rules.values_by_scan && run.rules.scanned_to.is_empty() => {
                RunQuery::Survey(compared_indices(view, revision, run))
            }
            Stage::Ranges { .. }
                if run.task != Task::Backfill && run.numbers_at_start.is_empty() =>
            {
                RunQuery::SequenceNumbers(compared_indices(view, revision, run))
            }
            Stage::Ranges { after } => cut_ranges(view, run, after, room),
            Stage::LastRanges if run.pending.is_empty() => {
                RunQuery::Survey(compared_indices(view, revision, run))
            }
            // Only once every scan has ended can the ranges tell which documents none has met.
            Stage::Scans(scans) if scans.is_empty() && run.rules.values_by_scan => {
                if run
                    .pending
                    .iter()
                    .any(|step| matches!(step, Step::Scan { .. }))
                {
                    return None;
                }
                run.stage = Stage::Ranges { after: None };
                continue;
            }
            Stage::Scans(scans) if scans.is_empty() => {
                run.stage = Stage::Draining;
                continue;
            }
            Stage::Scans(scans) => return next_scan(view, run, scans).map(Need::Step),
            Stage::Draining if run.pending.is_empty() && run.suspects.is_empty() => {
                sample(view, revision, run)
            }
            Stage::Checking {
                samples, taken_at, ..
            } => {
                let is_ready = samples.is_empty() || view.has_caught_up(revision, taken_at);
                if !is_ready || view.observed.ledger.fresh().is_none() {
                    return None;
                }
                let counts_changed_at_rows =
                    run.task == Task::Sweep && !revision.plan.changed_at.is_empty();
                RunQuery::Totals {
                    counts_writes: !samples.is_empty(),
                    counts_changed_at_rows,
                }
            }
            Stage::LastRanges | Stage::Draining => return None,
        };
        return Some(Need::Answer(query));
    }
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
        RunAnswer::OpenTransactions(0) => run.stage = first_range_of_column(0),
        // It asks again.
        RunAnswer::OpenTransactions(_) => {}
        RunAnswer::Aligned { column, range } => {
            run.stage = match range.until.clone() {
                None => first_range_of_column(column + 1),
                after => Stage::ChangedAt {
                    column: *column,
                    after,
                },
            };
        }
        RunAnswer::SequenceNumbers(numbers) => run.numbers_at_start.clone_from(numbers),
        RunAnswer::Ranges(ranges) => return take_ranges(run, ranges),
        RunAnswer::Surveys(surveys) => plan_scans(revision, run, surveys),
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
        // These end the run, unless this pass has observed too little for a report.
        RunAnswer::Totals(_) => {}
    }
    Vec::new()
}

/// Moves the run past these ranges, and returns a step for each.
fn take_ranges(run: &mut Run, ranges: &[KeyRange]) -> Vec<Step> {
    let is_backfill = run.task == Task::Backfill;
    let end = ranges.last().and_then(|range| range.until.clone());
    run.stage = match end {
        None if is_backfill || run.rules.values_by_scan => Stage::Draining,
        None => Stage::LastRanges,
        after => Stage::Ranges { after },
    };

    let step = if is_backfill {
        Step::Load
    } else {
        Step::Compare
    };
    ranges.iter().cloned().map(step).collect()
}

fn first_range_of_column(column: usize) -> Stage {
    Stage::ChangedAt {
        column,
        after: None,
    }
}

fn first_stage(view: View, revision: &Revision, run: &Run) -> Option<Stage> {
    if !view.has_caught_up(revision, run.started_at) || view.state.capture.must_restart {
        return None;
    }
    Some(match run.task {
        Task::Soak => Stage::LastRanges,
        Task::Verify => Stage::Ranges { after: None },
        Task::Sweep if revision.gap_until.is_none() => first_range_of_column(0),
        Task::Sweep | Task::Backfill => Stage::AwaitingTransactions {
            before: view.last_marker_ticket()?.xid,
        },
    })
}

fn rows_per_second(spec: &Spec, run: &Run) -> i64 {
    let given = match &spec.sweep.continuous {
        _ if run.task == Task::Backfill => spec.backfill.rows_per_second,
        Some(continuous) if run.is_continuous => Some(continuous.rows_per_second),
        _ => spec.sweep.rows_per_second,
    };
    let rate = i64::from(given.unwrap_or(DEFAULT_ROWS_PER_SECOND).max(1));
    let reads_only_ids = run.rules.values_by_scan && matches!(run.stage, Stage::Ranges { .. });
    if reads_only_ids {
        IDS_PER_ROW * rate
    } else {
        rate
    }
}

/// Gives the rows that the next step may cover, and charges them to the throttle.
fn take_rows(view: View, run: &mut Run) -> i64 {
    let spec = view.spec();
    let rate = rows_per_second(spec, run);
    let share = run.estimated_rows / (2 * i64::from(spec.consumers.max(1)));
    let rows = share
        .clamp(*RANGE_ROWS.start(), *RANGE_ROWS.end())
        .min(rate);
    run.next_step_at =
        run.next_step_at.max(view.now - BURST) + Duration::from_secs_f64(rows as f64 / rate as f64);
    rows
}

fn cut_ranges(view: View, run: &mut Run, after: Option<Key>, room: usize) -> RunQuery {
    let rows = take_rows(view, run) as usize;
    let mut count = 1;
    while count < room && run.next_step_at <= view.now {
        take_rows(view, run);
        count += 1;
    }
    RunQuery::CutRanges { after, rows, count }
}

fn compared_indices(view: View, revision: &Revision, run: &Run) -> BTreeMap<Side, String> {
    let mut indices = BTreeMap::from([(Side::Own, view.names.index(&revision.id))]);
    indices.extend(
        run.rules
            .live_index
            .clone()
            .map(|index| (Side::Live, index)),
    );
    indices
}

fn plan_scans(revision: &Revision, run: &mut Run, surveys: &BTreeMap<Side, Survey>) {
    let covered = match &revision.proof {
        Some(proof) if run.task == Task::Soak => &proof.sequence_numbers[..],
        _ => &[],
    };
    let mut scans = Vec::new();
    for (
        &side,
        Survey {
            sequence_numbers: highest,
            documents,
            is_quiet,
        },
    ) in surveys
    {
        if side == Side::Own {
            run.sequence_numbers.clone_from(highest);
        }
        if side == Side::Own && run.rules.values_by_scan {
            run.rules.scanned_to.clone_from(highest);
        }
        // An index that nobody has written to, and whose every document was found, has none extra.
        let is_unwritten = *is_quiet && run.numbers_at_start.get(&side) == Some(highest);
        let is_sampled = side == Side::Live && run.rules.live_one_in.is_some();
        if is_sampled || (is_unwritten && run.found.get(&side) == Some(documents)) {
            continue;
        }
        let spread = if covered.is_empty() {
            highest.iter().sum::<i64>() / (*documents).max(1)
        } else {
            1
        };
        for (shard, &until) in highest.iter().enumerate() {
            let after = covered.get(shard).copied().unwrap_or(-1);
            if after < until {
                scans.push(ShardScan {
                    side,
                    shard,
                    after,
                    until,
                    spread: spread.max(1),
                });
            }
        }
    }
    run.stage = Stage::Scans(scans);
}

fn next_scan(view: View, run: &mut Run, mut scans: Vec<ShardScan>) -> Option<Step> {
    let scan = scans.pop()?;
    let ShardScan {
        side,
        shard,
        after,
        spread,
        ..
    } = scan;
    let until = scan
        .until
        .min(after.saturating_add(take_rows(view, run).saturating_mul(spread)));
    if until < scan.until {
        scans.push(ShardScan {
            after: until,
            ..scan
        });
    }
    run.stage = Stage::Scans(scans);
    Some(Step::Scan {
        side,
        shard,
        after,
        until,
        values: run.task == Task::Soak || run.rules.values_by_scan,
    })
}

fn sample(view: View, revision: &Revision, run: &Run) -> RunQuery {
    let has_checks =
        matches!(run.task, Task::Verify | Task::Sweep) && revision.id == view.memory.desired.id;
    RunQuery::Sample(if has_checks {
        view.spec().verification.checks.clone()
    } else {
        Vec::new()
    })
}
