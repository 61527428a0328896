//! When to observe next, and how deep.

use std::time::Duration;

use crate::{
    api::annotation,
    fault::Fault,
    operator::model::{ActionReply, Area, Depth, Hold, NextObservation, View},
    protocol::state::{Phase, Revision, Run, Stage},
};

pub const AT_REST: Duration = Duration::from_secs(5);
const SETTING_UP: Duration = Duration::from_secs(1);
const WAITING: Duration = Duration::from_millis(500);
const BUSY: Duration = Duration::from_millis(120);
const MARKERS_WHILE_READING: Duration = Duration::from_secs(1);
/// Work that has not moved on for this long is no longer followed closely.
const STALLED_AFTER: Duration = Duration::from_secs(10);
/// A `wait` that takes longer goes on at the pace of rest, since its caller may have left.
const HURRIED_FOR: Duration = Duration::from_secs(60);

pub fn depth(view: View) -> Depth {
    let is_asked =
        view.memory.next_observation == NextObservation::FullAtOnce || view.pipeline.is_deleting();
    if is_asked || until_full_observation(view).is_zero() {
        Depth::Full
    } else {
        Depth::Quick
    }
}

pub fn pause(view: View) -> Duration {
    let until_full = until_full_observation(view).max(BUSY);
    let mut performed = view
        .observed
        .performed
        .iter()
        .filter(|(command, _)| slows(&command.area));
    let is_unfinished =
        performed.any(|(_, reply)| matches!(reply, Err(_) | Ok(ActionReply::Pending)));
    if view.memory.next_observation != NextObservation::WhenDue && !view.pipeline.is_suspended() {
        return if is_unfinished {
            SETTING_UP
        } else {
            Duration::ZERO
        };
    }
    if view.pipeline.is_deleting() || is_blocked(view) {
        return until_full;
    }
    let pause = if is_working(view) && view.since(view.memory.progressed_at) < STALLED_AFTER {
        BUSY
    } else if is_working(view) || is_marker_on_its_way(view) {
        until_full.min(WAITING)
    } else {
        until_full
    };
    // A round of the continuous sweep is otherwise no cause to observe.
    let until_step = |run: &Run| {
        (view.now.duration_until(run.next_step_at))
            .try_into()
            .unwrap_or(WAITING)
            .max(BUSY)
    };
    view.state
        .runs()
        .filter(|_| !view.pipeline.is_suspended())
        .map(until_step)
        .fold(pause, Duration::min)
}

/// Whether something is under way that somebody may be waiting for.
pub fn is_working(view: View) -> bool {
    view.state.has_run()
        || view.memory.hold.as_ref().is_some_and(Hold::passes_soon)
        || awaits_stream(view)
}

fn awaits_stream(view: View) -> bool {
    view.state.revisions.iter().any(Revision::is_joining)
        || view
            .state
            .open_request(annotation::WAIT)
            .is_some_and(|wait| view.since(wait.seen_at) < HURRIED_FOR)
}

/// Each marker costs every service something, so a run that only needs its lag kept up to date asks for few.
pub fn wants_marker(view: View) -> bool {
    let is_reading = |run: &Run| {
        run.suspects.is_empty()
            && matches!(
                run.stage,
                Stage::ChangedAt { .. } | Stage::Ranges { .. } | Stage::Scans(_)
            )
    };
    let only_reads =
        view.state.has_run() && view.state.runs().all(is_reading) && !awaits_stream(view);
    let last = view
        .markers()
        .and_then(|markers| Some(markers.last_arrival.as_ref()?.sent_at));
    is_working(view) && (!only_reads || view.is_older(last, MARKERS_WHILE_READING))
}

fn is_marker_on_its_way(view: View) -> bool {
    view.markers()
        .is_some_and(|markers| markers.silent_since.is_some())
        || view
            .memory
            .followers
            .values()
            .any(|follower| !follower.checkpoints.is_empty())
}

fn until_full_observation(view: View) -> Duration {
    let Some(observed_at) = view.observed.observed_at else {
        return Duration::ZERO;
    };
    let is_changing = |revision: &Revision| {
        revision.is_retiring()
            || revision.is_joining()
            || (revision.is_active() && revision.phase() == Phase::Planned)
    };
    let is_reindexing = !view.memory.reindexing.is_empty();
    let is_settling = is_reindexing
        || view.state.capture.reset.is_some()
        || view.state.revisions.iter().any(is_changing);
    let is_hindered = is_blocked(view)
        || view
            .memory
            .findings
            .values()
            .any(|finding| !finding.is_a_wait());
    let is_moving = view.pipeline.is_deleting() || (is_settling && !view.pipeline.is_suspended());
    let interval = if is_moving && !is_hindered {
        SETTING_UP
    } else {
        AT_REST
    };
    interval.saturating_sub(view.since(observed_at))
}

/// A former place can be away for days, and a broker may never allow trimming. Nothing waits for either.
fn slows(area: &Area) -> bool {
    !matches!(area, Area::Former(_) | Area::Trimming)
}

fn is_blocked(view: View) -> bool {
    let observed_areas = [
        Area::Source,
        Area::Topics,
        Area::Offsets,
        Area::Search,
        Area::Ledger,
        Area::Deployments,
    ];
    let is_failure = |(area, fault): (&Area, &Fault)| slows(area) && !fault.is_a_wait();
    observed_areas
        .iter()
        .any(|area| view.observed.observation_fault(area).is_some())
        || view.observed.action_faults.iter().any(is_failure)
}
