//! When the next pass begins, how deep its observation goes, and when a marker is wanted.
//!
//! Passes follow each other closely while somebody may be waiting for the pipeline. They slow down
//! when the pipeline is at rest, and when a fault keeps it from moving on.

use std::time::Duration;

use crate::{
    api::annotation,
    operator::model::{ActionReply, Area, Depth, Hold, NextObservation, View},
    protocol::state::{Phase, Revision, Run, Stage},
};

/// The time between full observations while nothing is being set up or removed.
pub const AT_REST: Duration = Duration::from_secs(5);
/// The time between full observations while something is being set up or removed.
const SETTING_UP: Duration = Duration::from_secs(1);
/// The pause while the pipeline waits for a marker, or for work that has stalled.
const WAITING: Duration = Duration::from_millis(500);
/// The pause while work moves on.
const BUSY: Duration = Duration::from_millis(120);

/// The time between markers while the runs only read rows.
const MARKERS_WHILE_READING: Duration = Duration::from_secs(1);
/// Work that has not moved on for this long is no longer followed closely.
const STALLED_AFTER: Duration = Duration::from_secs(10);
/// A `wait` request that takes longer goes on at the pace of rest, since its caller may have left.
const HURRIED_FOR: Duration = Duration::from_secs(60);

/// A pipeline is blocked while any of these areas cannot be observed.
const ESSENTIAL_AREAS: [Area; 6] = [
    Area::Source,
    Area::Topics,
    Area::Offsets,
    Area::Search,
    Area::Ledger,
    Area::Deployments,
];

/// Returns the depth of the observation that is about to be made.
pub fn depth(view: View) -> Depth {
    let is_full_asked_for = view.memory.next_observation == NextObservation::FullAtOnce;
    if is_full_asked_for || view.pipeline.is_deleting() || until_full_observation(view).is_zero() {
        Depth::Full
    } else {
        Depth::Quick
    }
}

/// Returns how long to pause after the pass that has just ended.
pub fn pause(view: View) -> Duration {
    let is_suspended = view.pipeline.is_suspended();
    if view.memory.next_observation != NextObservation::WhenDue && !is_suspended {
        return if has_unfinished_action(view) {
            SETTING_UP
        } else {
            Duration::ZERO
        };
    }

    let until_full = until_full_observation(view).max(BUSY);
    if view.pipeline.is_deleting() || is_blocked(view) {
        return until_full;
    }

    let is_stalled = view.since(view.memory.progressed_at) >= STALLED_AFTER;
    let mut pause = if is_working(view) && !is_stalled {
        BUSY
    } else if is_working(view) || is_marker_on_its_way(view) {
        until_full.min(WAITING)
    } else {
        until_full
    };

    // A round of the continuous sweep does not count as work, but its steps must be sent on time.
    if !is_suspended {
        for run in view.state.runs() {
            pause = pause.min(until_next_step(view, run));
        }
    }
    pause
}

/// Says whether something is under way that somebody may be waiting for.
pub fn is_working(view: View) -> bool {
    view.state.has_awaited_run()
        || view.memory.hold.as_ref().is_some_and(Hold::passes_soon)
        || awaits_stream(view)
        || view.memory.spot_checks.is_checking_a_repair()
}

/// Says whether a marker should be sent now, to hurry the work that is under way.
///
/// Each marker costs every service something. A run that is reading rows needs markers only to keep
/// the lag up to date, so it asks for few.
pub fn wants_marker(view: View) -> bool {
    if !is_working(view) {
        return false;
    }

    let only_reads =
        view.state.has_awaited_run() && view.state.runs().all(is_reading) && !awaits_stream(view);
    if !only_reads {
        return true;
    }

    let last_arrival = view
        .markers()
        .and_then(|markers| markers.last_arrival.as_ref());
    let last_sent_at = last_arrival.map(|arrival| arrival.sent_at);
    view.is_older(last_sent_at, MARKERS_WHILE_READING)
}

/// Says whether a run is going through rows or documents, and has no suspects to settle.
fn is_reading(run: &Run) -> bool {
    let is_in_a_reading_stage = matches!(
        run.stage,
        Stage::ChangedAt { .. } | Stage::Ranges { .. } | Stage::Scans(_)
    );
    is_in_a_reading_stage && run.suspects.is_empty()
}

/// Says whether a joining revision or a recent `wait` request needs a marker to come through.
fn awaits_stream(view: View) -> bool {
    let wait = view.state.open_request(annotation::WAIT);
    let has_recent_wait = wait.is_some_and(|wait| view.since(wait.seen_at) < HURRIED_FOR);
    has_recent_wait || view.state.revisions.iter().any(Revision::is_joining)
}

/// Says whether a marker has yet to arrive, or some revision has yet to catch up with one.
fn is_marker_on_its_way(view: View) -> bool {
    let is_outstanding = view
        .markers()
        .is_some_and(|markers| markers.silent_since.is_some());
    let mut followers = view.memory.stream_progress.values();
    is_outstanding || followers.any(|follower| !follower.checkpoints.is_empty())
}

/// Returns the pause after which the throttle allows a run's next step.
fn until_next_step(view: View, run: &Run) -> Duration {
    match Duration::try_from(view.now.duration_until(run.next_step_at)) {
        Ok(time_left) => time_left.max(BUSY),
        // The time has passed, so the run waits for something other than the throttle.
        Err(_) => WAITING,
    }
}

fn until_full_observation(view: View) -> Duration {
    let Some(observed_at) = view.observed.observed_at else {
        return Duration::ZERO;
    };

    let is_moving =
        view.pipeline.is_deleting() || (is_settling(view) && !view.pipeline.is_suspended());
    let has_found_a_fault = view
        .memory
        .findings
        .values()
        .any(|finding| !finding.is_a_wait());
    let interval = if is_moving && !has_found_a_fault && !is_blocked(view) {
        SETTING_UP
    } else {
        AT_REST
    };
    interval.saturating_sub(view.since(observed_at))
}

/// Says whether something is under way whose progress only a full observation shows.
fn is_settling(view: View) -> bool {
    let is_reindexing = !view.memory.reindexing.is_empty();
    is_reindexing
        || view.state.capture.reset.is_some()
        || view.state.revisions.iter().any(is_coming_or_going)
}

fn is_coming_or_going(revision: &Revision) -> bool {
    let awaits_its_index = revision.is_active() && revision.phase() == Phase::Planned;
    awaits_its_index || revision.is_joining() || revision.is_retiring()
}

/// Says whether an action of the last decision has failed or is pending.
fn has_unfinished_action(view: View) -> bool {
    view.observed.performed.iter().any(|(command, result)| {
        affects_pace(&command.area) && matches!(result, Err(_) | Ok(ActionReply::Pending))
    })
}

/// Says whether a service cannot be observed, or an action has failed.
fn is_blocked(view: View) -> bool {
    let has_failed_observation = ESSENTIAL_AREAS
        .iter()
        .any(|area| view.observed.observation_fault(area).is_some());
    let has_failed_action = view
        .observed
        .action_faults
        .iter()
        .any(|(area, fault)| affects_pace(area) && !fault.is_a_wait());
    has_failed_observation || has_failed_action
}

/// Says whether trouble in this area slows the passes down. A former place can be away for days,
/// and a broker may never allow trimming, so nothing waits for either.
fn affects_pace(area: &Area) -> bool {
    !matches!(area, Area::Former(_) | Area::Trimming)
}
