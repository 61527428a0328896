//! Collects the outcomes of a run's steps from the ledger, and finds the steps to send again.
//!
//! An outcome counts only if its indexer had the present connection settings. During a rollout, a
//! pod with former settings may have taken the step in another database or another engine.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{Reason, RevisionId},
    fault::Fault,
    operator::{decide::pass::Pass, model::Area},
    protocol::{
        records::StepOutcome,
        state::{Run, Task},
        work::Step,
    },
};

/// A pod with former settings would take a step again at once. So a step whose outcome does not
/// count is sent again only after this long, and not at every pass.
const RESEND_DISCOUNTED_AFTER: Duration = Duration::from_secs(5);
/// A step is reported once it has failed this often. Fewer failures are routine.
const ATTEMPTS_TO_REPORT: u32 = 3;

/// Adds the outcomes of finished steps to the run, and returns the steps to send again.
pub fn collect(pass: &mut Pass, position: usize, run: &mut Run) -> Vec<Step> {
    let Some(outcomes) = pass.observed.outcomes.fresh() else {
        return Vec::new();
    };
    let revision_id = pass.state.revisions[position].id.clone();

    let mut has_discounted = false;
    for step in std::mem::take(&mut run.pending) {
        let step_id = step.id(&run.id);
        let Some(outcome) = outcomes.get(&step_id) else {
            run.pending.push(step);
            continue;
        };

        if let Some(failure) = &outcome.failure {
            if failure.attempts >= ATTEMPTS_TO_REPORT {
                report_failing_step(pass, &revision_id, run.task, &failure.fault);
            }
            run.pending.push(step);
        } else if pass.observed.connection.as_ref() == Some(&outcome.connection) {
            add_outcome(run, step_id, outcome, pass.now);
        } else {
            has_discounted = true;
            run.pending.push(step);
        }
    }

    if has_discounted {
        report_outdated_pod(pass, &revision_id);
        if was_resent_lately(pass, &revision_id) {
            return Vec::new();
        }
    }
    lost_steps(pass, position, run)
}

fn add_outcome(run: &mut Run, step_id: String, outcome: &StepOutcome, now: Timestamp) {
    run.rows += outcome.rows;
    run.tally.merge(&outcome.tally);
    for (side, found) in &outcome.found {
        *run.found.entry(*side).or_default() += found;
    }
    if outcome.has_suspects {
        run.suspects.push((step_id, now));
    }
}

/// Returns the pending steps if nothing waits on the work topic, and notes that they are sent
/// again. Such steps were lost, or an indexer has given them up.
fn lost_steps(pass: &mut Pass, position: usize, run: &Run) -> Vec<Step> {
    let revision = &pass.state.revisions[position];
    if run.pending.is_empty() || !pass.view().is_work_idle(revision) {
        return Vec::new();
    }

    let follower = pass
        .memory
        .stream_progress
        .entry(revision.id.clone())
        .or_default();
    follower.resent_at = Some(pass.now);
    run.pending.clone()
}

fn was_resent_lately(pass: &Pass, id: &RevisionId) -> bool {
    let follower = pass.memory.stream_progress.get(id);
    let resent_at = follower.and_then(|follower| follower.resent_at);
    !pass.view().is_older(resent_at, RESEND_DISCOUNTED_AFTER)
}

fn report_failing_step(pass: &mut Pass, id: &RevisionId, task: Task, fault: &Fault) {
    let task_name = match task {
        Task::Backfill => "backfill",
        Task::Sweep => "sweep",
        Task::Verify | Task::Soak => "verification",
    };
    let message = format!("A step of the {task_name} of revision {id} keeps failing. {fault}");
    pass.note_finding(Area::Run(id.clone()), Fault::new(fault.reason, message));
}

fn report_outdated_pod(pass: &mut Pass, id: &RevisionId) {
    let deployment = pass.names.indexer(id);
    let message = format!(
        "A pod of Deployment {deployment} has former connection settings, so its steps do not \
         count. Let the Deployment's rollout finish."
    );
    let fault = Fault::new(Reason::IndexersUnavailable, message);
    pass.note_finding(Area::Run(id.clone()), fault);
}
