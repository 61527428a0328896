//! Judges Verified, which says whether the index is known to equal the source.

use std::time::Duration;

use super::{
    times::roughly,
    verdict::{ConditionVerdict, Truth},
};
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        decide::proof::{drift, spot_checks},
        model::{Area, View},
        status::causes::{
            capture::no_revision_yet,
            differences,
            obstacles::{altered_index, frozen, obstacle, open_gap},
            vectors,
        },
    },
    protocol::state::{Proof, Revision},
    wording,
};

/// A spot check is due every 15 s, and its suspects take two markers to settle. If none has ended
/// for this long, drift could go unnoticed for longer than three minutes.
const SPOT_CHECKS_STOPPED_AFTER: Duration = Duration::from_secs(100);

/// Judges the live revision, or the first revision while none is live.
///
/// If that revision is verified and the shadow has had a comparison, the verdict is about the
/// shadow instead. `status.verification` shows the shadow's comparison then too.
pub fn verified(view: View) -> ConditionVerdict {
    let Some(revision) = view.live().or(view.desired()) else {
        return ConditionVerdict::unknown(no_revision_yet());
    };

    let verdict = judge_revision(view, revision);
    if verdict.truth == Truth::True
        && let Some(shadow) = view.candidate()
        && shadow.proof.is_some()
    {
        return judge_revision(view, shadow);
    }
    verdict
}

/// Judges a revision by its last comparison, unless something has made that comparison worthless.
fn judge_revision(view: View, revision: &Revision) -> ConditionVerdict {
    let id = &revision.id;
    if let Some(fault) = frozen(view, revision) {
        return ConditionVerdict::fails(fault);
    }
    if let Some(fault) = altered_index(view, revision) {
        return ConditionVerdict::fails(fault);
    }
    if drift::is_recurring(view, revision) {
        return ConditionVerdict::fails(recurring_drift(view, revision));
    }
    if revision.gap_until.is_some() {
        return ConditionVerdict::fails(open_gap(view, revision));
    }
    // While a server is in doubt, the last comparison was with another server.
    if let Some(doubt) = view.memory.findings.get(&Area::Source) {
        return ConditionVerdict::unknown(doubt.clone());
    }
    if let Some(cause) = view.fit_problem_or_doubt(revision) {
        let message =
            format!("Revision {id} cannot be vouched for until SourceValid is true. {cause}");
        return ConditionVerdict::unknown(Fault::new(cause.reason, message));
    }
    if let Some(fault) = view.index_fault(revision)
        && fault.reason == Reason::ShardUnavailable
    {
        return ConditionVerdict::unknown(fault.clone());
    }

    let Some(proof) = &revision.proof else {
        let message = format!("Revision {id} has not been compared with the source yet.");
        return ConditionVerdict::unknown(Fault::new(Reason::NotYetVerified, message));
    };
    judge_proof(view, revision, proof)
}

fn judge_proof(view: View, revision: &Revision, proof: &Proof) -> ConditionVerdict {
    let id = &revision.id;
    let is_repairing = revision.run.as_ref().is_some_and(|run| run.repaired() > 0);
    if is_repairing {
        let message = format!(
            "A sweep under way has found drift in revision {id}, and repairs it as it goes."
        );
        return ConditionVerdict::fails(Fault::new(Reason::Repaired, message));
    }
    if proof.void {
        let message = format!("A sweep repaired revision {id}, which is being compared again.");
        return ConditionVerdict::fails(Fault::new(Reason::Repaired, message));
    }

    let report = &proof.report;
    if report.tally.own.total() > 0 {
        return ConditionVerdict::fails(differences::describe(view, revision, &report.tally));
    }
    if let Some(waiting) = vectors::unchecked(view, revision) {
        return ConditionVerdict::unknown(waiting);
    }
    if !report.is_clean() {
        return ConditionVerdict::fails(differences::failed_checks(&report.failed_checks()));
    }
    let rejected = view.rejected(revision);
    if rejected > 0 {
        return ConditionVerdict::fails(differences::rejected_documents(rejected));
    }

    if let Some(doubt) = judge_spot_checks(view, revision, proof) {
        return doubt;
    }

    let all_equal = match report.tally.checked {
        1 => format!("The one document of revision {id} equals"),
        checked => format!("All {checked} documents of revision {id} equal"),
    };
    let age = roughly(view.since(report.finished_at));
    let mut message = format!("{all_equal} the source, as compared {age} ago.");
    if let Some(period) = revision.plan.poll_period() {
        message += &format!(" What gives no events is polled every {period}.");
    }
    if let Some(last) = spot_checks::last_clean(view, revision) {
        let seconds = view.since(last.checked_at).as_secs();
        message += &format!(
            " A spot check of {} {seconds}s ago found no drift.",
            wording::documents(last.checked)
        );
    }
    ConditionVerdict::holds(Reason::EqualToSource, message)
}

/// Returns a verdict if the revision is to have spot checks, and they do not vouch for it.
fn judge_spot_checks(view: View, revision: &Revision, proof: &Proof) -> Option<ConditionVerdict> {
    let id = &revision.id;
    let checks = &view.memory.spot_checks;
    if !spot_checks::are_wanted(view, revision) {
        return None;
    }

    let last_check = spot_checks::last_clean(view, revision).map(|last| last.checked_at);
    let wanted_since = revision.spot_checks_since.unwrap_or(view.now);
    let age = view.since(last_check.unwrap_or(wanted_since));

    // A whole comparison vouches for the index as of its start, since it reads each document once.
    let report = &proof.report;
    if age.min(view.since(report.started_at)) > SPOT_CHECKS_STOPPED_AFTER {
        if view.since(report.finished_at) <= SPOT_CHECKS_STOPPED_AFTER {
            let message = format!(
                "Revision {id} was compared over a long time, so a spot check must show that it has \
                 not drifted meanwhile."
            );
            return Some(ConditionVerdict::unknown(Fault::new(
                Reason::NotYetVerified,
                message,
            )));
        }

        let message = format!(
            "No spot check of revision {id} has ended for {}, so drift could go unnoticed. {}",
            roughly(age),
            why_spot_checks_stopped(view, revision)
        );
        return Some(ConditionVerdict::unknown(Fault::new(
            Reason::SpotChecksStopped,
            message,
        )));
    }

    // A sweep that reads a replica cannot repair what the replica has wrong.
    if !checks.drifted.is_empty() {
        let message = format!(
            "Revision {id} has been swept, and the documents that had drifted are being compared again."
        );
        return Some(ConditionVerdict::fails(Fault::new(
            Reason::Repaired,
            message,
        )));
    }
    None
}

fn why_spot_checks_stopped(view: View, revision: &Revision) -> String {
    if view.pipeline.is_suspended() {
        return "None is made while suspend is true.".into();
    }
    let own_fault = view
        .fault(&[Area::SpotChecks])
        .or(view.memory.spot_checks.fault.as_ref());
    match obstacle(view, revision).or(own_fault.cloned()) {
        Some(fault) => fault.message,
        None => "They wait their turn behind the changes, so see Fresh.".into(),
    }
}

fn recurring_drift(view: View, revision: &Revision) -> Fault {
    let message = format!(
        "Revision {} has needed {} sweeps in short order. If the cause lasts, remove it. {}",
        revision.id,
        view.state.drift_sweeps.in_a_row,
        open_gap(view, revision)
    );
    Fault::new(Reason::DriftRecurs, message)
}
