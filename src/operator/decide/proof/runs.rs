//! Drives a backfill, a verification or a sweep: a few steps at a time go to the indexers, and their outcomes come back.

use std::time::Duration;

use super::{
    ledger, results, schedule,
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
        records::{StepFailure, StepOutcome},
        state::{Revision, Run, Stage, Task},
        work::{ComparisonRules, Step, Work},
    },
    search::indices::IndexInfo,
    verify::forms::Leniency,
};

/// Reading pauses while this many steps wait for the stream to catch up.
const MAX_SUSPECT_STEPS: usize = 100;
/// A pod with other settings would take the step again at once, so it is not sent at every pass.
const RESEND_DISCOUNTED_AFTER: Duration = Duration::from_secs(5);
/// Fewer failures of one step are routine.
const ATTEMPTS_TO_TELL: u32 = 3;
/// The gate does not judge by a live index of our own, so about this many of its documents are compared.
const LIVE_SAMPLE: i64 = 10_000;
/// How long a run waits for older transactions before status says so.
const QUIET_WAIT: Duration = Duration::from_secs(15);

pub fn decide(pass: &mut Pass) {
    for position in pass.positions(Revision::is_following) {
        if can_run(pass.view(), &pass.state.revisions[position]) {
            advance(pass, position);
        }
    }
}

fn can_run(view: View, revision: &Revision) -> bool {
    revision.is_following()
        && !view.pipeline.is_suspended()
        && view.state.capture.reset.is_none()
        && view
            .observed
            .source
            .fresh()
            .is_some_and(|source| source.fits.contains_key(&revision.id))
        && view.unproved_fit(revision).is_none()
        && view.index_fault(revision).is_none()
        && view.offsets(revision).is_some()
        && ledger::exists(view)
}

fn advance(pass: &mut Pass, position: usize) {
    let before = pass.state.revisions[position].run.take();
    let mut ongoing = before.clone();
    if let Some(run) =
        ongoing.take_if(|run| !goes_on(pass.view(), &pass.state.revisions[position], run))
    {
        results::give_up(pass, position, &run);
    }
    let (view, revision) = (pass.view(), &pass.state.revisions[position]);
    let Some(mut run) = ongoing.or_else(|| begin(view, revision)) else {
        return;
    };
    let id = revision.id.clone();
    let mut steps = collect_outcomes(pass, position, &mut run);
    if let Some(answer) = answer_for(pass, &run) {
        if results::try_to_finish(pass, position, &run, answer) {
            pass.observe_again();
            return;
        }
        note_wait(pass, &id, &run, answer);
        let new_steps =
            stages::take_answer(&pass.state.revisions[position], &mut run, answer, pass.now);
        run.pending.extend(new_steps.iter().cloned());
        steps.extend(new_steps);
    }
    let query = fill_window(
        pass.view(),
        &pass.state.revisions[position],
        &mut run,
        &mut steps,
    );
    for step in steps {
        let work = Work::Step {
            run: run.id.clone(),
            step,
            rules: run.rules.clone(),
        };
        pass.act(
            Area::Run(id.clone()),
            KafkaAction::Send {
                revision: id.clone(),
                work,
            },
        );
    }
    let has_moved_on = before.as_ref() != Some(&run);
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
        pass.act(
            Area::Run(id.clone()),
            RunAction {
                revision: id,
                run: run.id.clone(),
                query,
            },
        );
    }
    pass.state.revisions[position].run = Some(run);
}

fn goes_on(view: View, revision: &Revision, run: &Run) -> bool {
    let live = &run.rules.live_index;
    let has_its_live_index = live.is_none() || *live == schedule::live_index_beside(view, revision);
    let can_scan = !run.rules.values_by_scan || can_be_read_in_stored_order(view, revision);
    has_its_live_index
        && can_scan
        && (!run.is_continuous || schedule::may_sweep_continuously(view, revision))
}

/// Only a row can tell where a routed document belongs, and the searches for this need the engine's usual limits.
fn can_be_read_in_stored_order(view: View, revision: &Revision) -> bool {
    let index = view
        .observed
        .search
        .last()
        .and_then(|search| search.indices.get(&view.names.index(&revision.id)));
    revision.plan.routing.is_none() && !index.is_some_and(IndexInfo::has_lowered_search_limits)
}

fn begin(view: View, revision: &Revision) -> Option<Run> {
    let is_continuous = schedule::is_round_due(view, revision);
    let task = if is_continuous {
        Task::Sweep
    } else {
        schedule::next_task(view, revision)?
    };
    if task == Task::Verify
        && view.is_candidate(revision)
        && !embeddings::has_vectors_of_its_load(view, revision)
    {
        return None;
    }
    let verification = &view.spec().verification;
    let ingested = revision
        .ingested_fields
        .iter()
        .filter(|path| !verification.ignore_fields.contains(path));
    let mut rules = ComparisonRules {
        repair: task == Task::Sweep,
        ignore: verification
            .ignore_fields
            .iter()
            .chain(ingested)
            .cloned()
            .collect(),
        as_of: view.now.as_second(),
        ..ComparisonRules::default()
    };
    let is_whole = matches!(task, Task::Verify | Task::Sweep);
    if is_whole {
        rules.live_index = schedule::live_index_beside(view, revision);
        let is_foreign = rules.live_index.is_some() && view.live().is_none();
        rules.leniency = is_foreign.then(|| Leniency::new(&revision.plan, &revision.mappings));
        rules.count_by.clone_from(&verification.count_by);
        // Buckets need every document of the source, and of both indices.
        if !is_foreign && rules.count_by.is_none() {
            let one_in = view.documents(&view.names.index(&revision.id)).unwrap_or(0) / LIVE_SAMPLE;
            rules.live_one_in =
                (rules.live_index.is_some() && one_in > 1).then_some(one_in as usize);
            let is_alone = rules.live_index.is_none() || rules.live_one_in.is_some();
            rules.values_by_scan = is_alone && can_be_read_in_stored_order(view, revision);
        }
    }
    let root = view
        .observed
        .source
        .fresh()?
        .estimated_rows
        .get(&revision.plan.nodes[0].table);
    Some(Run {
        id: digest(&(&revision.id, view.now), 12),
        task,
        started_at: view.now,
        rules,
        settings: schedule::verification_settings(view),
        sweeps: view.state.sweeps,
        is_final_proof: is_whole && !is_continuous && view.memory.hold == Some(Hold::FinalProof),
        is_continuous,
        stage: Stage::CatchingUp,
        pending: Vec::new(),
        suspects: Vec::new(),
        next_step_at: view.now,
        rows: 0,
        estimated_rows: root.copied().unwrap_or(0),
        tally: Default::default(),
        found: Default::default(),
        numbers_at_start: Default::default(),
        sequence_numbers: Vec::new(),
    })
}

/// Returns the answer to the query that this run has made in the last decision.
fn answer_for<'a>(pass: &Pass<'a>, run: &Run) -> Option<&'a RunAnswer> {
    pass.replies().find_map(|reply| match reply {
        ActionReply::Run { run: asker, answer } if *asker == run.id => Some(answer),
        _ => None,
    })
}

fn note_wait(pass: &mut Pass, revision: &RevisionId, run: &Run, answer: &RunAnswer) {
    if let RunAnswer::OpenTransactions(open @ 1..) = answer
        && pass.view().since(run.started_at) > QUIET_WAIT
    {
        let message = format!(
            "{open} older transactions must end before the tables are read. Look for them in pg_stat_activity and pg_prepared_xacts."
        );
        pass.find(
            Area::Run(revision.clone()),
            Fault::new(Reason::WaitingForTransactions, message),
        );
    }
}

/// Gives the steps to send again: one with no outcome, when nothing waits on the topic, was lost or given up.
fn collect_outcomes(pass: &mut Pass, position: usize, run: &mut Run) -> Vec<Step> {
    let Some(outcomes) = pass.observed.outcomes.fresh() else {
        return Vec::new();
    };
    let (mut has_discounted, mut failure) = (false, None);
    for step in std::mem::take(&mut run.pending) {
        let id = step.id(&run.id);
        match outcomes.get(&id) {
            Some(StepOutcome {
                failure: Some(failed),
                ..
            }) => {
                failure =
                    failure.or(Some(failed).filter(|failed| failed.attempts >= ATTEMPTS_TO_TELL));
                run.pending.push(step);
            }
            Some(outcome) if Some(&outcome.connection) == pass.observed.connection.as_ref() => {
                run.rows += outcome.rows;
                run.tally.merge(&outcome.tally);
                for (side, found) in &outcome.found {
                    *run.found.entry(*side).or_default() += found;
                }
                if outcome.has_suspects {
                    run.suspects.push((id, pass.now));
                }
            }
            other => {
                has_discounted |= other.is_some();
                run.pending.push(step);
            }
        }
    }
    let id = pass.state.revisions[position].id.clone();
    if let Some(StepFailure { fault, .. }) = failure {
        let message = format!(
            "A step of the {} of revision {id} keeps failing. {fault}",
            task_name(run.task)
        );
        pass.find(Area::Run(id.clone()), Fault::new(fault.reason, message));
    }
    if has_discounted {
        pass.find(
            Area::Run(id.clone()),
            outdated_pod(&pass.names.indexer(&id)),
        );
    }
    let view = pass.view();
    let resent_at = view
        .memory
        .followers
        .get(&id)
        .and_then(|follower| follower.resent_at);
    let is_too_soon = has_discounted && !view.is_older(resent_at, RESEND_DISCOUNTED_AFTER);
    if is_too_soon || run.pending.is_empty() || !view.is_work_idle(&pass.state.revisions[position])
    {
        return Vec::new();
    }
    pass.memory.followers.entry(id).or_default().resent_at = Some(pass.now);
    run.pending.clone()
}

fn task_name(task: Task) -> &'static str {
    match task {
        Task::Backfill => "backfill",
        Task::Sweep => "sweep",
        Task::Verify | Task::Soak => "verification",
    }
}

fn outdated_pod(deployment: &str) -> Fault {
    let message = format!(
        "A pod of Deployment {deployment} has former connection settings, so its steps do not count. Let the \
         Deployment's rollout finish."
    );
    Fault::new(Reason::IndexersUnavailable, message)
}

/// Adds steps until the window is full, or the run needs an answer to go on.
fn fill_window(
    view: View,
    revision: &Revision,
    run: &mut Run,
    steps: &mut Vec<Step>,
) -> Option<RunQuery> {
    let window = (2 * view.spec().consumers as usize).clamp(2, 64);
    while run.pending.len() < window {
        let settled = run
            .suspects
            .iter()
            .position(|(_, found_at)| view.has_caught_up(revision, *found_at));
        let need = match settled {
            Some(position) => Need::Step(Step::Confirm(run.suspects.remove(position).0)),
            None if run.suspects.len() >= MAX_SUSPECT_STEPS || run.next_step_at > view.now => {
                return None;
            }
            None => stages::next(view, revision, run, window - run.pending.len())?,
        };
        match need {
            Need::Answer(query) => return Some(query),
            Need::Step(step) => {
                run.pending.push(step.clone());
                steps.push(step);
            }
        }
    }
    None
}
