//! Rule 7: keep looking. Every 15 s, a small part of the live index is compared with the source.
//!
//! A spot check is one step for an indexer. Its suspects are settled as in any comparison, so a
//! change on its way never counts. That takes two markers, and the next checks do not wait for it.

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
    time::Duration,
};

use jiff::Timestamp;

use super::{
    drift, polls, rules, runs,
    spot_check_size::{self, EARLY_BY, EVERY, MAX_REMEMBERED},
};
use crate::{
    api::{SpotCheckStatus, digest},
    operator::{
        decide::pass::Pass,
        model::{Area, KafkaAction, SpotCheckRun, SpotCheckStage, SpotChecks, View},
    },
    protocol::{
        records::StepOutcome,
        state::{Phase, Revision},
        work::{ComparisonRules, Step, Work},
    },
    verify::tally::Tally,
};

/// No further check begins while this many wait for the stream to catch up.
const MAX_UNDER_WAY: usize = 8;
/// A check that has got nowhere in this time is given up, so that it cannot hold up later ones.
const GIVE_UP_AFTER: Duration = Duration::from_secs(600);
const RESEND_AFTER: Duration = Duration::from_secs(5);

/// Takes the live revision's spot checks further, and begins the next one if it is due.
pub fn decide(pass: &mut Pass) {
    let Some(position) = follow_live_revision(pass) else {
        return;
    };
    let revision = &pass.state.revisions[position];
    if !is_proved(revision) {
        // The sweep or the verification that is due compares everything.
        let checks = &mut pass.memory.spot_checks;
        checks.under_way.clear();
        checks.written_after = None;
        checks.last_begun_at = None;
        return;
    }
    if !runs::can_run(pass.view(), revision) || !pass.view().has_current_indexers(revision) {
        return;
    }

    // Only a full observation shows whether a refresh explains a difference.
    if revision.plan.poll_period().is_some() && !pass.is_full() {
        return;
    }

    if let Some(tally) = differences_in_proof(pass.view(), revision).cloned() {
        drift::found(pass, position, "A verification", &tally);
        return;
    }
    if let Some(tally) = advance_all(pass, position) {
        drift::found(pass, position, "A spot check", &tally);
        return;
    }
    count_clean_checks(pass, position);
    begin_if_due(pass, position);
}

/// Says whether the revision is to have spot checks. While polled changes are expected, a check
/// could not tell them from drift.
pub fn are_wanted(view: View, revision: &Revision) -> bool {
    let is_live = view.live().is_some_and(|live| live.id == revision.id);
    view.spec().has_spot_checks() && is_live && !polls::expects_differences(view, revision)
}

/// Returns the last check of this revision that found no difference.
pub fn last_clean<'a>(view: View<'a>, revision: &Revision) -> Option<&'a SpotCheckStatus> {
    if !view.spec().has_spot_checks() {
        return None;
    }
    let before_restart = view
        .pipeline
        .status
        .as_ref()
        .and_then(|status| status.spot_check.as_ref());
    let last = view
        .memory
        .spot_checks
        .last_clean
        .as_ref()
        .or(before_restart);
    last.filter(|last| last.revision == revision.id.as_str())
}

/// Returns the position of the revision to check, and forgets the checks of any other.
fn follow_live_revision(pass: &mut Pass) -> Option<usize> {
    let view = pass.view();
    let checked = view.live().filter(|live| are_wanted(view, live));
    let wanted = checked.map(|live| live.id.clone());

    for revision in &mut pass.state.revisions {
        if wanted.as_ref() == Some(&revision.id) {
            revision.spot_checks_since.get_or_insert(pass.now);
        } else {
            revision.spot_checks_since = None;
        }
    }
    if pass.memory.spot_checks.revision != wanted {
        pass.memory.spot_checks = SpotChecks {
            revision: wanted.clone(),
            ..SpotChecks::default()
        };
    }
    pass.position_of(&wanted?)
}

fn is_proved(revision: &Revision) -> bool {
    revision.phase() == Phase::Loaded
        && revision.gap_until.is_none()
        && revision.valid_proof().is_some()
}

/// Returns what a verification has found, if a sweep can repair it. Whoever asked for that
/// verification first gets some time to read its report.
fn differences_in_proof<'a>(view: View, revision: &'a Revision) -> Option<&'a Tally> {
    let report = &revision.valid_proof()?.report;
    let is_due = view.since(report.finished_at) >= EVERY && revision.run.is_none();
    if is_due && report.tally.repairable() > 0 {
        Some(&report.tally)
    } else {
        None
    }
}

/// Takes each check one step further. Returns the tally of a check that has found a real
/// difference.
fn advance_all(pass: &mut Pass, position: usize) -> Option<Tally> {
    for mut check in mem::take(&mut pass.memory.spot_checks.under_way) {
        advance(pass, position, &mut check);
        if check.tally.repairable() > 0 {
            return Some(check.tally);
        }
        if pass.view().since(check.begun_at) < GIVE_UP_AFTER {
            pass.memory.spot_checks.under_way.push_back(check);
        }
    }
    None
}

fn advance(pass: &mut Pass, position: usize, check: &mut SpotCheckRun) {
    let view = pass.view();
    let revision = &pass.state.revisions[position];
    match check.stage.clone() {
        SpotCheckStage::Sent { step, sent_at } => {
            let Some(outcomes) = pass.observed.outcomes.fresh() else {
                return;
            };
            // A step that is no longer on the work topic was lost, or an indexer has given it up.
            let may_resend = view.is_work_idle(revision) && view.since(sent_at) >= RESEND_AFTER;
            let step_id = step.id(&check.id);
            let outcome = outcomes.get(&step_id);

            if let Some(failure) = outcome.and_then(|outcome| outcome.failure.as_ref()) {
                pass.memory.spot_checks.fault = Some(failure.fault.clone());
            } else if let Some(outcome) = outcome
                && pass.observed.connection.as_ref() == Some(&outcome.connection)
            {
                take_outcome(pass, check, step_id, outcome);
                return;
            }
            if may_resend {
                send(pass, position, check, step);
            }
        }
        SpotCheckStage::Suspects { step_id, found_at } => {
            if view.has_caught_up(revision, found_at) {
                send(pass, position, check, Step::Confirm(step_id));
            }
        }
        SpotCheckStage::Settled => {}
    }
}

fn take_outcome(pass: &mut Pass, check: &mut SpotCheckRun, step_id: String, outcome: &StepOutcome) {
    let checks = &mut pass.memory.spot_checks;
    checks.fault = None;
    if let Some(figures) = &outcome.spot_check {
        checks.written_after = Some(figures.written_to.clone());
        remember(&mut checks.remembered, &figures.to_remember);
        let seconds = figures.millis as f64 / 1000.0;
        checks.seconds_per_document = Some(seconds / outcome.tally.checked.max(1) as f64);
    }

    check.tally.merge(&outcome.tally);
    check.stage = if outcome.has_suspects {
        SpotCheckStage::Suspects {
            step_id,
            found_at: pass.now,
        }
    } else {
        SpotCheckStage::Settled
    };
}

/// Adds those of these ids that are not remembered yet, as far as there is room.
fn remember(remembered: &mut VecDeque<String>, ids: &[String]) {
    let mut known: BTreeSet<String> = remembered.iter().cloned().collect();
    for id in ids {
        if remembered.len() < MAX_REMEMBERED && known.insert(id.clone()) {
            remembered.push_back(id.clone());
        }
    }
}

/// Counts the settled checks in the order in which they began. A check whose suspects are not
/// settled yet must not be hidden by later checks that had none.
fn count_clean_checks(pass: &mut Pass, position: usize) {
    let checks = &mut pass.memory.spot_checks;
    while let Some(check) = checks
        .under_way
        .pop_front_if(|check| matches!(check.stage, SpotCheckStage::Settled))
    {
        checks.drifted.clear();
        checks.last_clean = Some(SpotCheckStatus {
            revision: pass.state.revisions[position].id.to_string(),
            checked_at: check.begun_at,
            checked: check.tally.checked,
        });
    }
}

fn begin_if_due(pass: &mut Pass, position: usize) {
    let view = pass.view();
    let revision = &pass.state.revisions[position];
    let Some(documents) = view.documents(&view.names.index(&revision.id)) else {
        return;
    };
    if !is_due(&view.memory.spot_checks, view.now) {
        return;
    }

    let step = spot_check_size::next(view, revision, documents);
    let mut check = SpotCheckRun {
        id: digest(&("spot check", &revision.id, view.now), 12),
        begun_at: view.now,
        rules: ComparisonRules {
            is_spot_check: true,
            ..rules::for_own_index(view, revision)
        },
        stage: SpotCheckStage::Settled,
        tally: Tally::default(),
    };

    let checks = &mut pass.memory.spot_checks;
    checks.last_begun_at = Some(pass.now);
    checks.remembered.drain(..step.remembered.len());
    if step.is_whole {
        checks.last_whole_at = Some(pass.now);
    }
    // Somebody may be waiting to hear that the drift is gone.
    if !step.again.is_empty() {
        pass.note_progress();
    }
    send(pass, position, &mut check, Step::SpotCheck(Box::new(step)));
    pass.memory.spot_checks.under_way.push_back(check);
}

/// A check must know where the recent writes of the one before have ended.
fn is_due(checks: &SpotChecks, now: Timestamp) -> bool {
    let is_last_one_reading = checks.under_way.back().is_some_and(|last| {
        matches!(
            last.stage,
            SpotCheckStage::Sent {
                step: Step::SpotCheck(_),
                ..
            }
        )
    });
    let is_time = checks
        .last_begun_at
        .is_none_or(|last| last + EVERY - EARLY_BY <= now);
    is_time && !is_last_one_reading && checks.under_way.len() < MAX_UNDER_WAY
}

fn send(pass: &mut Pass, position: usize, check: &mut SpotCheckRun, step: Step) {
    let work = Work::Step {
        run: check.id.clone(),
        step: step.clone(),
        rules: check.rules.clone(),
    };
    let revision = pass.state.revisions[position].id.clone();
    pass.act(Area::SpotChecks, KafkaAction::Send { revision, work });
    check.stage = SpotCheckStage::Sent {
        step,
        sent_at: pass.now,
    };
}
