//! Decides what follows from *drift*: documents that differ from the source although no gap was
//! open.
//!
//! Drift opens a gap, and the sweep repairs it. If it comes back, the stream itself may mislead, so
//! the connector reads the schema anew. If it still comes back, no sweep will end it. Sweeps then
//! keep a distance, so that they do not load the source without pause, and `Verified` says why.

use std::time::Duration;

use jiff::Timestamp;

use super::causes;
use crate::{
    api::DriftStatus,
    operator::{
        decide::{gaps, log, pass::Pass},
        model::{Event, View},
    },
    protocol::{
        fingerprint::Subject,
        records::ForeignVersion,
        state::{DriftSweeps, Revision, Run, Task},
    },
    verify::tally::Tally,
    wording,
};

/// Drift that is found within this time of the last sweep's end has come back. Spot checks would
/// find a cause that has lasted by then. After a long sweep, the time is as long as the pause
/// below.
const COMES_BACK_WITHIN: Duration = Duration::from_secs(180);
/// From this many sweeps in a row on, the drift counts as recurring.
const RECURRING_FROM: u32 = 3;
/// A sweep for recurring drift waits this many times as long as a sweep has taken.
const PAUSE_IN_SWEEPS: u32 = 5;
const SHORTEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 3600);
/// A document whose version is far above the tickets is reported at each of its changes. So such a
/// report opens a gap only this often, and status warns of it for this long.
pub const FOREIGN_VERSIONS_REPORTED_FOR: Duration = Duration::from_secs(3600);

/// Reports the drift that a comparison of a revision has found, and opens a gap. `finder` names the
/// comparison at the start of a sentence.
pub fn found(pass: &mut Pass, position: usize, finder: &str, tally: &Tally) {
    let cause = record(pass, position, tally);
    let index = pass.names.index(&pass.state.revisions[position].id);
    let own = &tally.own;
    let message = format!(
        "{finder} compared {} of {index}, and found {} missing, {} extra and {} \
         mismatched. The likeliest cause: {}.",
        wording::documents(tally.checked),
        own.missing.count,
        own.extra.count,
        own.mismatched.count,
        cause.text
    );
    pass.raise_event(Event::warning("DriftFound", message));

    let examples = [&own.missing, &own.extra, &own.mismatched].map(|count| count.examples.clone());
    pass.memory.spot_checks.drifted = examples.concat();

    let gap_cause = format!(
        "documents of {index} differed from the source, and the likeliest cause is that {}",
        cause.text
    );
    if cause.is_in_the_index {
        open_gap(pass, &[position], &gap_cause);
        return;
    }
    let joined = pass.positions_where(Revision::has_joined);
    open_gap(pass, &joined, &gap_cause);
    if pass.state.drift_sweeps.in_a_row == RECURRING_FROM - 1 {
        log::read_schema_anew(pass);
    }
}

/// Shows drift in status, and returns its likeliest cause.
pub fn record(pass: &mut Pass, position: usize, tally: &Tally) -> causes::Cause {
    let cause = causes::likeliest(pass.view(), &pass.state.revisions[position], tally);
    let earlier_count = pass.state.drift.as_ref().map_or(0, |drift| drift.count);
    pass.state.drift = Some(DriftStatus {
        count: earlier_count + 1,
        found_at: pass.now,
        checked: tally.checked,
        missing: tally.own.missing.count - tally.rows_without_id,
        extra: tally.own.extra.count,
        mismatched: tally.own.mismatched.count,
        cause: cause.text.clone(),
    });
    cause
}

/// Acts on an indexer's note of a version that is no ticket (rule 8). The indexer has written over
/// that document, but the other client may have written more.
pub fn take_foreign_version(pass: &mut Pass, position: usize, note: &ForeignVersion) {
    let revision = &mut pass.state.revisions[position];
    let index = pass.names.index(&revision.id);
    let is_new = gaps::store_sign(
        revision,
        &Subject::ForeignVersion,
        note.noticed_at.to_string(),
    );
    let last_gap_at = pass.state.drift_sweeps.foreign_version_at;
    if !is_new
        || !pass
            .view()
            .is_older(last_gap_at, FOREIGN_VERSIONS_REPORTED_FOR)
    {
        return;
    }

    pass.state.drift_sweeps.foreign_version_at = Some(pass.now);
    let message = format!(
        "Another client is writing to {index}: a document has a version that no indexer gave it. \
         The documents are repaired in place. Stop that client, or take away its right to write."
    );
    pass.raise_event(Event::warning("ForeignWriter", message));
    open_gap(pass, &[position], &Subject::ForeignVersion.change());
}

/// Opens a gap for a loss that may go on, and counts the sweep that it calls for. Returns false if
/// the last such gap is still waiting for its sweep, which then covers this loss too.
pub fn open_gap(pass: &mut Pass, positions: &[usize], cause: &str) -> bool {
    let view = pass.view();
    let sweeps = &view.state.drift_sweeps;
    let is_covered =
        |&position: &usize| awaits_sweep(&view.state.revisions[position], view.state.sweeps);
    if sweeps.number == view.state.sweeps && positions.iter().all(is_covered) {
        return false;
    }

    let is_being_swept = view
        .state
        .joined()
        .any(|revision| revision.swept < sweeps.number);
    let is_soon_after = !view.is_older(sweeps.ended_at, COMES_BACK_WITHIN.max(pause_after(sweeps)));
    // Readers have moved to another index since, and what befell the former one says nothing of it.
    let live = view.state.held.clone();
    let has_come_back =
        sweeps.in_a_row > 0 && sweeps.live_index == live && (is_being_swept || is_soon_after);
    let in_a_row = if has_come_back {
        sweeps.in_a_row + 1
    } else {
        1
    };

    gaps::open_in(pass, positions, cause);
    pass.state.drift_sweeps.in_a_row = in_a_row;
    pass.state.drift_sweeps.live_index = live;
    pass.state.drift_sweeps.number = pass.state.sweeps;
    true
}

/// Notes the end of a sweep, if drift has called for that sweep.
pub fn note_sweep(pass: &mut Pass, position: usize, run: &Run) {
    let took = pass.view().since(run.started_at);
    let sweeps = &mut pass.state.drift_sweeps;
    if pass.state.revisions[position].swept < sweeps.number {
        let has_ended_before = sweeps.ended_at.replace(pass.now).is_some();
        // One sweep may have been held up by an outage, so the shortest in a row counts.
        sweeps.seconds = if sweeps.in_a_row > 1 && has_ended_before {
            sweeps.seconds.min(took.as_secs())
        } else {
            took.as_secs()
        };
    }
}

/// Says whether the revision's open gap is from drift that keeps coming back.
pub fn is_recurring(view: View, revision: &Revision) -> bool {
    let sweeps = &view.state.drift_sweeps;
    sweeps.in_a_row >= RECURRING_FROM && revision.gap_until == Some(sweeps.number)
}

/// Returns when the revision's next sweep may begin, if it must wait. A sweep that anything else
/// has called for, such as another gap or a request, does not wait.
pub fn sweep_held_until(view: View, revision: &Revision) -> Option<Timestamp> {
    let sweeps = &view.state.drift_sweeps;
    if !is_recurring(view, revision) || sweeps.number != view.state.sweeps {
        return None;
    }
    let until = sweeps.ended_at? + pause_after(sweeps);
    if until > view.now { Some(until) } else { None }
}

/// Returns how long after the last sweep one for recurring drift may begin.
fn pause_after(sweeps: &DriftSweeps) -> Duration {
    let pause = Duration::from_secs(sweeps.seconds) * PAUSE_IN_SWEEPS;
    pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Says whether the revision has a gap that the sweep with this number will close, and that sweep
/// has not begun.
fn awaits_sweep(revision: &Revision, number: u64) -> bool {
    let has_begun = revision
        .run
        .as_ref()
        .is_some_and(|run| run.task == Task::Sweep && run.sweeps >= number);
    revision.gap_until == Some(number) && !has_begun
}
