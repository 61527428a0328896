//! Judges Verified, which says whether the index is known to equal the source.

use super::{
    times::roughly,
    verdict::{ConditionVerdict, Truth},
};
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        model::{Area, View},
        status::causes::{
            capture::no_revision_yet,
            differences,
            obstacles::{frozen, open_gap},
            vectors,
        },
    },
    protocol::state::{Proof, Revision},
};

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

    let checked = report.tally.checked;
    let age = roughly(view.since(report.finished_at));
    let message = format!(
        "All {checked} documents of revision {id} equal the source, as compared {age} ago."
    );
    ConditionVerdict::holds(Reason::EqualToSource, message)
}
