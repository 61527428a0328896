//! Judges Ready, which says whether the declared spec is the one being served.
//!
//! If it is not, the condition names the first thing in the way.

use super::verdict::ConditionVerdict;
use crate::{
    api::{Class, Reason, RevisionId, Span},
    fault::Fault,
    operator::{
        model::{Area, Hold, View},
        status::{
            causes::{
                differences,
                obstacles::{altered_index, lagging, obstacle, open_gap},
                vectors,
            },
            progress::progress,
        },
    },
    protocol::state::{Phase, Revision, Task},
    wording,
};

/// A fault in one of these areas keeps the operator from working on any revision.
const BLOCKING_AREAS: &[Area] = &[
    Area::State,
    Area::OtherCluster,
    Area::Claim,
    Area::Source,
    Area::Spec,
    Area::Search,
];

/// A fault in one of these areas means that a part of the spec has not been carried out.
const APPLYING_AREAS: &[Area] = &[
    Area::Settings,
    Area::Publication,
    Area::Deployments,
    Area::Worker,
    Area::Alias,
];

pub fn ready(view: View) -> ConditionVerdict {
    if view.pipeline.is_deleting() {
        let fault = match view.fault(&[Area::State, Area::Deletion]) {
            Some(fault) => fault.clone(),
            None => Fault::new(Reason::Deleting, "Removing what the pipeline made."),
        };
        return ConditionVerdict::fails(fault);
    }

    let verdict = judge_desired_revision(view);
    if view.pipeline.is_suspended() {
        return under_suspension(verdict);
    }
    verdict
}

/// Adds, to a verdict that would normally pass by itself, that it will not while the pipeline is
/// suspended.
fn under_suspension(verdict: ConditionVerdict) -> ConditionVerdict {
    // A person's fix for these two is a request, which the operator would have to carry out.
    let needs_the_operator = matches!(
        verdict.reason,
        Reason::IndexAltered | Reason::AnotherCluster
    );
    let reason = match verdict.reason.class() {
        Class::NeedsPerson if needs_the_operator => verdict.reason,
        Class::Waiting => Reason::Suspended,
        Class::Transient => verdict.reason,
        Class::Healthy | Class::Held | Class::NeedsPerson => return verdict,
    };
    let message = format!(
        "{} Nothing is fixed while suspend is true.",
        verdict.message
    );
    ConditionVerdict::fails(Fault::new(reason, message))
}

fn judge_desired_revision(view: View) -> ConditionVerdict {
    if let Some(fault) = view.fault(BLOCKING_AREAS) {
        return ConditionVerdict::fails(fault.clone());
    }
    let Some(desired) = view.desired() else {
        return ConditionVerdict::fails(why_not_planned(view));
    };
    if let Some(fault) = view.fit_problem(desired).or(view.index_fault(desired)) {
        return ConditionVerdict::fails(fault.clone());
    }
    if let Some(fault) = altered_index(view, desired) {
        return ConditionVerdict::fails(fault);
    }
    if !view.serves_desired() {
        return ConditionVerdict::fails(why_not_live(view, desired));
    }

    if let Some(fault) = view.fault(APPLYING_AREAS) {
        return ConditionVerdict::fails(fault.clone());
    }
    if let Some(fault) = obstacle(view, desired) {
        return ConditionVerdict::fails(fault);
    }
    let message = format!("{} serves revision {}.", view.names.alias, desired.id);
    ConditionVerdict::holds(Reason::Serving, message)
}

fn why_not_planned(view: View) -> Fault {
    if view.pipeline.is_suspended() {
        return suspended();
    }
    let message = format!("Planning revision {}.", view.memory.desired.id);
    Fault::new(Reason::Pending, message)
}

/// Returns the first thing that keeps the alias from the desired revision.
fn why_not_live(view: View, desired: &Revision) -> Fault {
    if view.pipeline.is_suspended() {
        return suspended();
    }
    if let Some(fault) = view.fault(APPLYING_AREAS) {
        return fault.clone();
    }
    if let Some(fault) = obstacle(view, desired) {
        return fault;
    }
    if let Some(fault) = view.fit_problem_or_doubt(desired) {
        return fault.clone();
    }
    if let Some(fault) = pinned(view, desired) {
        return fault;
    }
    // Stalled indexers would show only as a run that gets nowhere. The lag's message says why.
    if let Some(fault) = lagging(view, desired) {
        return fault;
    }
    if let Some(fault) = view.fault(&[Area::Shards, Area::Ledger, Area::Run(desired.id.clone())]) {
        return fault.clone();
    }

    // Until the gate has been judged, the revision's phase suggests what it waits for.
    let hold = match &view.memory.hold {
        Some(hold) => hold,
        None if desired.phase() == Phase::Loaded => &Hold::Lag,
        None => &Hold::Backfill,
    };
    describe_hold(view, desired, hold)
}

fn suspended() -> Fault {
    let message = "The spec is not carried out while suspend is true.";
    Fault::new(Reason::Suspended, message)
}

/// Says that the alias is pinned, unless the desired revision is still being loaded anyway.
fn pinned(view: View, desired: &Revision) -> Option<Fault> {
    let pin = view.pipeline.pin()?;
    if view.memory.hold == Some(Hold::Backfill) {
        return None;
    }
    let message = format!(
        "The alias is pinned to {pin}. Remove the pin to let revision {} through.",
        desired.id
    );
    Some(Fault::new(Reason::Pinned, message))
}

/// Says why the gate is closed for a revision.
fn describe_hold(view: View, revision: &Revision, hold: &Hold) -> Fault {
    let id = &revision.id;
    let progress = match progress(view, revision) {
        Some(progress) => format!(": {}%", progress.percent),
        None => String::new(),
    };
    let comparing = Fault::new(
        Reason::Verifying,
        format!("Comparing revision {id} with the source{progress}."),
    );
    let is_sweeping = revision
        .run
        .as_ref()
        .is_some_and(|run| run.task == Task::Sweep);

    match hold {
        Hold::Backfill => {
            let message = format!("Loading revision {id}{progress}.");
            Fault::new(Reason::Backfilling, message)
        }
        Hold::Gap => open_gap(view, revision),
        Hold::Unproved => comparing,
        Hold::FinalProof => {
            let message =
                format!("Comparing revision {id} once more before the cut-over{progress}.");
            Fault::new(Reason::Verifying, message)
        }
        Hold::Vectors => vectors::awaited(view, revision).unwrap_or(comparing),
        Hold::Differences | Hold::Checks(_) if is_sweeping => comparing,
        Hold::Differences => match &revision.proof {
            Some(proof) => differences::describe(view, revision, &proof.report.tally),
            None => comparing,
        },
        Hold::Checks(names) => differences::failed_checks(names),
        Hold::Rejected(count) => differences::rejected_documents(*count),
        Hold::Searches => {
            let message = format!("Comparing searches on revision {id} and on the live index.");
            let fault = view.fault(&[Area::Searches]).cloned();
            fault.unwrap_or(Fault::new(Reason::Verifying, message))
        }
        Hold::Routing { index, documents } => routing_differs(id, index, *documents),
        Hold::Approval { causes, soak_left } => awaiting_approval(id, causes, *soak_left),
        Hold::Soak { left } => {
            let message = format!("Revision {id} equals the source. Its soak has {left} to go.");
            Fault::new(Reason::Soaking, message)
        }
        Hold::Lag => {
            let message = format!("Waiting for revision {id} to catch up.");
            Fault::new(Reason::CatchingUp, message)
        }
    }
}

fn routing_differs(id: &RevisionId, index: &str, documents: i64) -> Fault {
    let documents = wording::documents(documents);
    let message = format!(
        "{index} has {documents} under other routes than revision {id}, so readers that \
         route would miss them. `indexpipe diff` shows a document's routes: give the first entry \
         the same routing. If no reader routes, or {index} is the one that is wrong, add the \
         field _routing to cutover.accept."
    );
    Fault::new(Reason::RoutingDiffers, message)
}

fn awaiting_approval(id: &RevisionId, causes: &[String], soak_left: Option<Span>) -> Fault {
    let causes = causes.join("; and ");
    let soak = match soak_left {
        Some(left) => format!(" The soak also has {left} to go."),
        None => String::new(),
    };
    let message = format!(
        "Revision {id} equals the source, and waits because {causes}. Read `indexpipe report`, \
         then set cutover.approve: {id}.{soak}"
    );
    Fault::new(Reason::AwaitingApproval, message)
}
