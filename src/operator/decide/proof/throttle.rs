//! Sizes a run's steps, and spaces them out so that the run keeps to its rows per second.
//!
//! Each step puts off the next by the time that its rows are worth. At 2,000 rows a second, a step
//! of 1,000 rows moves `Run::next_step_at` on by half a second.

use std::time::Duration;

use crate::{
    api::{DEFAULT_ROWS_PER_SECOND, Spec},
    operator::model::View,
    protocol::state::{Run, Stage, Task},
};

const MIN_STEP_ROWS: i64 = 1000;
const MAX_STEP_ROWS: i64 = 12_000;
/// Reading this many ids counts as reading one row with its document.
const IDS_PER_ROW: i64 = 4;
/// How much idle time a run may make up for.
const BURST: Duration = Duration::from_millis(250);

/// Returns the number of rows that the next step may cover, and charges those rows to the run.
pub fn take_rows(view: View, run: &mut Run) -> i64 {
    let spec = view.spec();
    let rate = rows_per_second(spec, run);

    // Large steps take few queries. But a small table is cut into two steps for each indexer, so
    // that the work is spread.
    let indexers = i64::from(spec.consumers.max(1));
    let share = run.estimated_rows / (2 * indexers);
    let rows = share.clamp(MIN_STEP_ROWS, MAX_STEP_ROWS).min(rate);

    let start = run.next_step_at.max(view.now - BURST);
    run.next_step_at = start + Duration::from_secs_f64(rows as f64 / rate as f64);
    rows
}

fn rows_per_second(spec: &Spec, run: &Run) -> i64 {
    let given = if run.task == Task::Backfill {
        spec.backfill.rows_per_second
    } else if run.is_continuous
        && !run.is_poll
        && let Some(continuous) = &spec.sweep.continuous
    {
        Some(continuous.rows_per_second)
    } else {
        spec.sweep.rows_per_second
    };
    let rate = i64::from(given.unwrap_or(DEFAULT_ROWS_PER_SECOND).max(1));

    let reads_only_ids = run.rules.values_by_scan && matches!(run.stage, Stage::Ranges { .. });
    if reads_only_ids {
        IDS_PER_ROW * rate
    } else {
        rate
    }
}
