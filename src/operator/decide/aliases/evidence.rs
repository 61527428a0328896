//! Gathers the evidence on which the gate judges a candidate.

use super::gate::{Evidence, LiveIndex};
use crate::{
    operator::{
        decide::{
            proof::{schedule, searches},
            revisions::{candidate, embeddings},
        },
        model::View,
    },
    protocol::state::{Phase, Proof, Revision, Run, Task},
};

pub fn gather<'a>(view: View<'a>, candidate: &'a Revision) -> Evidence<'a> {
    // A rollback does not wait for a proof that is merely in doubt to be made again.
    let is_rollback = candidate::is_rollback(view, candidate);
    let report = match candidate.valid_proof() {
        Some(proof) if is_rollback || !is_in_doubt(view, candidate, proof) => Some(&proof.report),
        _ => None,
    };

    // The candidate must also have caught up with the last `wait` request, because what that
    // request has found searchable must stay so.
    let asked_for_at = view.memory.desired.since.max(view.memory.last_wait_seen_at);
    let is_caught_up = report
        .is_some_and(|report| view.has_caught_up(candidate, report.finished_at.max(asked_for_at)));

    let clean_for = candidate.clean_since.map(|since| view.since(since));

    Evidence {
        revision: &candidate.id,
        is_loaded: candidate.phase() == Phase::Loaded && candidate.has_joined(),
        has_open_gap: candidate.gap_until.is_some() || view.state.capture.reset.is_some(),
        awaits_vectors: embeddings::holds_the_gate(view, candidate),
        report,
        documents: view.documents(&view.names.index(&candidate.id)),
        rejected: view.rejected(candidate),
        clean_for: clean_for.unwrap_or_default(),
        owes_final_proof: candidate.owes_final_proof,
        is_caught_up,
        lag: view.lag(candidate),
        is_rollback,
        live: live_index(view, candidate),
        search_objections: searches::current_report(view, candidate)
            .map(|report| report.objections(view.spec().verification.min_overlap())),
        newly_empty_inputs: newly_empty_inputs(view, candidate),
    }
}

fn newly_empty_inputs(view: View, candidate: &Revision) -> Vec<String> {
    let of_live = view.live().map(Revision::empty_inputs);
    let newly_empty = &candidate.empty_inputs() - &of_live.unwrap_or_default();
    Vec::from_iter(newly_empty)
}

/// Says whether a request, new settings or a sweep call the candidate's last proof into question.
fn is_in_doubt(view: View, candidate: &Revision, proof: &Proof) -> bool {
    schedule::is_asked_again(view, proof)
        || proof.settings != schedule::verification_settings(view)
        || candidate.run.as_ref().is_some_and(casts_doubt)
}

/// Says whether a run that is under way casts doubt on the last proof. Every sweep does, but for a
/// round of the continuous sweep that has had nothing to repair.
fn casts_doubt(run: &Run) -> bool {
    run.task == Task::Sweep && (!run.is_continuous || run.repaired() > 0)
}

/// Describes the index that the candidate would replace.
fn live_index(view: View, candidate: &Revision) -> LiveIndex {
    let Some(index) = view.live_index() else {
        return LiveIndex::None;
    };
    let documents = view.documents(index);

    match view.live() {
        Some(live) => LiveIndex::Own {
            index: index.into(),
            is_of_another_database: candidate::replaces_the_source(view, candidate),
            is_kept_current: live.has_joined() && view.fit_problem(live).is_none(),
            is_routed_alike: is_routed_alike(live, candidate),
            documents,
        },
        None => LiveIndex::Foreign {
            index: index.into(),
            documents,
        },
    }
}

/// Says whether both revisions have the same `routing`, as far as that is known.
fn is_routed_alike(live: &Revision, candidate: &Revision) -> bool {
    if !live.has_plan() {
        return true;
    }
    let live_routing = live.plan.routing.as_ref().map(|routing| &routing.written);
    let candidate_routing = candidate
        .plan
        .routing
        .as_ref()
        .map(|routing| &routing.written);
    live_routing == candidate_routing
}
