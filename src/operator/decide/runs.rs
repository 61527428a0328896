//! Drives a backfill, a verification or a sweep: a few steps at a time go to the indexers, and their outcomes come back.

use std::time::Duration;

use super::{
    embeddings, ledger,
    pass::Pass,
    proof, schedule,
    stages::{self, Need},
};
use crate::{
    api::{Reason, digest},
    fault::Fault,
    operator::model::{Action, Area, Hold, KafkaAction, NextLook, Query, Reply, RunAction, View},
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
    for at in pass.positions(Revision::is_following) {
        if can_run(pass.view(), &pass.state.revisions[at]) {
            advance(pass, at);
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
            .is_some_and(|source| source.fits.contains_key(revision.id.as_str()))
        && view.unproved_fit(revision).is_none()
        && view.index_fault(revision).is_none()
        && view.offsets(revision).is_some()
        && ledger::exists(view)
}

fn advance(pass: &mut Pass, at: usize) {
    let before = pass.state.revisions[at].run.take();
    let mut ongoing = before.clone();
    if let Some(run) = ongoing.take_if(|run| !goes_on(pass.view(), &pass.state.revisions[at], run))
    {
        proof::give_up(pass, at, &run);
    }
    let (view, revision) = (pass.view(), &pass.state.revisions[at]);
    let Some(mut run) = ongoing.or_else(|| begin(view, revision)) else {
        return;
    };
    let id = revision.id.clone();
    let mut steps = collect_outcomes(pass, at, &mut run);
    let reply = reply_to(pass, &run);
    if proof::try_to_finish(pass, at, &run, reply) {
        return pass.look_again();
    }
    if let Some(reply) = reply {
        note_wait(pass, &id, &run, reply);
        let new_steps = stages::take_reply(&pass.state.revisions[at], &mut run, reply, pass.now);
        run.pending.extend(new_steps.iter().cloned());
        steps.extend(new_steps);
    }
    let query = fill_window(pass.view(), &pass.state.revisions[at], &mut run, &mut steps);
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
        let next_look = match query {
            // A report needs all that a full look can tell of gaps and rejected documents.
            Query::Totals { .. } => NextLook::FullAtOnce,
            _ if has_moved_on => NextLook::QuickAtOnce,
            _ => NextLook::WhenDue,
        };
        pass.memory.next_look = pass.memory.next_look.max(next_look);
        pass.act(
            Area::Run(id.clone()),
            RunAction {
                revision: id,
                run: run.id.clone(),
                query,
            },
        );
    }
    pass.state.revisions[at].run = Some(run);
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

fn reply_to<'a>(pass: &Pass<'a>, run: &Run) -> Option<&'a Reply> {
    let is_its_own = |action: &Action| matches!(action, Action::Run(asked) if asked.run == run.id);
    pass.replies()
        .find(|(action, _)| is_its_own(action))
        .map(|(_, reply)| reply)
}

fn note_wait(pass: &mut Pass, revision: &str, run: &Run, reply: &Reply) {
    if let Reply::OpenTransactions(open @ 1..) = reply
        && pass.view().since(run.started_at) > QUIET_WAIT
    {
        let message = format!(
            "{open} older transactions must end before the tables are read. Look for them in pg_stat_activity and pg_prepared_xacts."
        );
        pass.find(
            Area::Run(revision.into()),
            Fault::new(Reason::WaitingForTransactions, message),
        );
    }
}

/// Gives the steps to send again: one with no outcome, when nothing waits on the topic, was lost or given up.
fn collect_outcomes(pass: &mut Pass, at: usize, run: &mut Run) -> Vec<Step> {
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
    let id = pass.state.revisions[at].id.clone();
    if let Some(StepFailure { fault, .. }) = failure {
        let message = format!(
            "A step of the {} of revision {id} keeps failing. {fault}",
            task_name(run.task)
        );
        pass.find(Area::Run(id.clone()), Fault::new(fault.reason, message));
    }
    if has_discounted {
        pass.find(Area::Run(id.clone()), outdated_pod(&pass.names.child(&id)));
    }
    let view = pass.view();
    let resent_at = view
        .memory
        .followers
        .get(&id)
        .and_then(|follower| follower.resent_at);
    let is_too_soon = has_discounted && !view.is_older(resent_at, RESEND_DISCOUNTED_AFTER);
    if is_too_soon || run.pending.is_empty() || !view.is_work_idle(&pass.state.revisions[at]) {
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
) -> Option<Query> {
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
