//! Drives a backfill, a verification or a sweep.
//!
//! A run goes on in two ways. It sends *steps* to the indexers, a few at a time, and their outcomes
//! come back through the ledger. It also makes *queries*, such as where the next ranges of rows
//! end. The operator answers a query itself, and the answer comes with the next pass.

use std::time::Duration;

use super::{
    ledger, outcomes, polls, results, rules, schedule,
    stages::{self, Need},
};
use crate::{
    api::{Reason, RevisionId, digest},
    fault::Fault,
    operator::{
        decide::{pass::Pass, revisions::embeddings},
        model::{
            ActionReply, Area, Hold, KafkaAction, NextObservation, RunAction, RunAnswer, RunQuery,
            View,
        },
    },
    protocol::{
        state::{Revision, Run, Stage, Task},
        work::{Step, Work},
    },
    wording,
};

/// Reading pauses while this many steps have suspects that wait for the stream to catch up.
const MAX_SUSPECT_STEPS: usize = 100;
/// How long a run waits for older transactions before status says so.
const QUIET_WAIT: Duration = Duration::from_secs(15);

/// Takes each revision's run one step further, and begins the runs that are due.
pub fn decide(pass: &mut Pass) {
    for position in pass.positions_where(Revision::is_following) {
        if can_run(pass.view(), &pass.state.revisions[position]) {
            advance(pass, position);
        }
    }
}

/// Says whether all that a run needs was just seen to be in order.
pub(super) fn can_run(view: View, revision: &Revision) -> bool {
    let is_flowing = revision.is_following() && view.state.capture.reset.is_none();

    let source = view.observed.source.fresh();
    let is_fit_observed = source.is_some_and(|source| source.fits.contains_key(&revision.id));
    let does_source_fit = is_fit_observed && view.fit_problem_or_doubt(revision).is_none();

    !view.pipeline.is_suspended()
        && is_flowing
        && does_source_fit
        && view.index_fault(revision).is_none()
        && view.offsets(revision).is_some()
        && ledger::exists(view)
}

/// Takes one revision's run further. The run is out of the state meanwhile, and is put back unless
/// it has ended.
fn advance(pass: &mut Pass, position: usize) {
    let run_before = pass.state.revisions[position].run.take();
    let Some(mut run) = resume_or_begin(pass, position, run_before.as_ref()) else {
        return;
    };
    let id = pass.state.revisions[position].id.clone();

    let mut steps = outcomes::collect(pass, position, &mut run);
    polls::excuse_repairs(pass.view(), &pass.state.revisions[position], &mut run);
    if let Some(answer) = answer_for(pass, &run) {
        if results::try_to_finish(pass, position, &run, answer) {
            polls::note_end(&mut pass.state.revisions[position], &run);
            pass.observe_again();
            return;
        }
        report_long_wait(pass, &id, &run, answer);

        let revision = &pass.state.revisions[position];
        let new_steps = stages::take_answer(revision, &mut run, answer, pass.now);
        run.pending.extend_from_slice(&new_steps);
        steps.extend(new_steps);
    }

    let revision = &pass.state.revisions[position];
    let query = fill_window(pass.view(), revision, &mut run, &mut steps);
    send_steps(pass, &id, &run, steps);

    let has_moved_on = run_before.as_ref() != Some(&run);
    if has_moved_on {
        pass.note_progress();
    }
    if let Some(query) = query {
        let next_observation = match query {
            // A report needs all that a full observation can tell of gaps and rejected documents.
            RunQuery::Totals { .. } => NextObservation::FullAtOnce,
            _ if has_moved_on => NextObservation::QuickAtOnce,
            _ => NextObservation::WhenDue,
        };
        pass.memory.next_observation = pass.memory.next_observation.max(next_observation);
        ask(pass, id, &run, query);
    }
    pass.state.revisions[position].run = Some(run);
}

/// Returns the run that was under way, if it can go on. Otherwise gives that run up, and returns a
/// new run if one is due.
fn resume_or_begin(pass: &mut Pass, position: usize, under_way: Option<&Run>) -> Option<Run> {
    if let Some(run) = under_way {
        if can_go_on(pass.view(), &pass.state.revisions[position], run) {
            return Some(run.clone());
        }
        results::give_up(pass, position, run);
    }
    begin(pass.view(), &pass.state.revisions[position])
}

fn can_go_on(view: View, revision: &Revision, run: &Run) -> bool {
    let must_give_way = if run.is_poll {
        !schedule::is_idle(view, revision)
    } else {
        run.is_continuous && !schedule::may_sweep_continuously(view, revision)
    };
    // A comparison that repairs nothing would take the changes of a refresh for faults.
    let only_compares = run.task != Task::Backfill && !run.rules.repair;
    let is_overtaken = only_compares && polls::expects_differences(view, revision);
    !must_give_way && !is_overtaken && rules::still_apply(view, revision, &run.rules)
}

/// Returns a new run for the revision, if one is due.
fn begin(view: View, revision: &Revision) -> Option<Run> {
    let is_poll = schedule::is_poll_due(view, revision);
    let is_continuous = is_poll || schedule::is_round_due(view, revision);
    let task = if is_continuous {
        Task::Sweep
    } else {
        schedule::next_task(view, revision)?
    };

    let verifies_candidate = task == Task::Verify && view.is_candidate(revision);
    if verifies_candidate && !embeddings::has_vectors_of_its_load(view, revision) {
        return None;
    }

    let source = view.observed.source.fresh()?;
    let estimated_rows = source.estimated_root_rows(&revision.plan);
    let refreshes = source.fits.get(&revision.id)?.refreshes.clone();

    let awaits_final_proof = view.memory.hold == Some(Hold::FinalProof);
    let is_final_proof = awaits_final_proof && rules::compares_whole_index(task) && !is_continuous;

    Some(Run {
        id: digest(&(&revision.id, view.now), 12),
        task,
        started_at: view.now,
        rules: rules::for_new_run(view, revision, task),
        settings: schedule::verification_settings(view),
        sweeps: view.state.sweeps,
        is_final_proof,
        is_continuous,
        is_poll,
        refreshes,
        stage: Stage::CatchingUp,
        pending: Vec::new(),
        suspects: Vec::new(),
        next_step_at: view.now,
        rows: 0,
        estimated_rows,
        tally: Default::default(),
        found: Default::default(),
        numbers_at_start: Default::default(),
        sequence_numbers: Default::default(),
    })
}

/// Returns the answer to the query that this run has made in the last decision.
fn answer_for<'a>(pass: &Pass<'a>, run: &Run) -> Option<&'a RunAnswer> {
    pass.replies().find_map(|reply| match reply {
        ActionReply::Run { run: asker, answer } if *asker == run.id => Some(answer),
        _ => None,
    })
}

/// Has status say so if the run has waited long for older transactions.
fn report_long_wait(pass: &mut Pass, id: &RevisionId, run: &Run, answer: &RunAnswer) {
    let RunAnswer::OpenTransactions(open) = *answer else {
        return;
    };
    if open > 0 && pass.view().since(run.started_at) > QUIET_WAIT {
        let message = format!(
            "{} must end before the tables are read. Look in pg_stat_activity and \
             pg_prepared_xacts.",
            wording::counted(open, "older transaction", "older transactions")
        );
        let fault = Fault::new(Reason::WaitingForTransactions, message);
        pass.note_finding(Area::Run(id.clone()), fault);
    }
}

/// Adds steps to the run and to `steps` until the *window* is full, which is the number of steps
/// that may be pending at once. Returns a query if the run needs an answer in order to go on.
fn fill_window(
    view: View,
    revision: &Revision,
    run: &mut Run,
    steps: &mut Vec<Step>,
) -> Option<RunQuery> {
    let window = (2 * view.spec().consumers as usize).clamp(2, 64);
    while run.pending.len() < window {
        let room = window - run.pending.len();
        match next_need(view, revision, run, room)? {
            Need::Answer(query) => return Some(query),
            Need::Step(step) => {
                run.pending.push(step.clone());
                steps.push(step);
            }
        }
    }
    None
}

/// Returns what the run needs next, or `None` while it must wait. Suspects come before new reading,
/// as soon as the revision has caught up with the time at which they were found.
fn next_need(view: View, revision: &Revision, run: &mut Run, room: usize) -> Option<Need> {
    let settled = run
        .suspects
        .iter()
        .position(|(_, found_at)| view.has_caught_up(revision, *found_at));
    if let Some(settled) = settled {
        let (step_id, _) = run.suspects.remove(settled);
        return Some(Need::Step(Step::Confirm(step_id)));
    }

    let is_throttled = run.next_step_at > view.now;
    if is_throttled || run.suspects.len() >= MAX_SUSPECT_STEPS {
        return None;
    }
    stages::next_need(view, revision, run, room)
}

fn send_steps(pass: &mut Pass, id: &RevisionId, run: &Run, steps: Vec<Step>) {
    for step in steps {
        let work = Work::Step {
            run: run.id.clone(),
            step,
            rules: run.rules.clone(),
        };
        let revision = id.clone();
        pass.act(Area::Run(id.clone()), KafkaAction::Send { revision, work });
    }
}

fn ask(pass: &mut Pass, id: RevisionId, run: &Run, query: RunQuery) {
    let action = RunAction {
        revision: id.clone(),
        run: run.id.clone(),
        query,
    };
    pass.act(Area::Run(id), action);
}
