//! Ready: whether the declared spec is the one being served, and if not, the first thing in its way.

use super::{
    differences,
    health::{self, fault, lagging, obstacle},
    progress::progress,
    vectors,
    verdict::ConditionVerdict,
};
use crate::{
    api::{Class, Reason},
    fault::Fault,
    operator::model::{Area, Hold, View},
    protocol::state::{Phase, Revision, Task},
};

pub fn ready(view: View) -> ConditionVerdict {
    if view.pipeline.is_deleting() {
        let deleting = Fault::new(Reason::Deleting, "Removing what the pipeline made.");
        return ConditionVerdict::fails(
            fault(view, &[Area::State, Area::Deletion]).unwrap_or(deleting),
        );
    }
    let verdict = judge(view);
    match verdict.reason.class() {
        Class::Waiting | Class::Transient if view.pipeline.is_suspended() => {
            let is_a_wait = verdict.reason.class() == Class::Waiting;
            let reason = if is_a_wait {
                Reason::Suspended
            } else {
                verdict.reason
            };
            ConditionVerdict::fails(Fault::new(
                reason,
                format!(
                    "{} Nothing is fixed while suspend is true.",
                    verdict.message
                ),
            ))
        }
        _ => verdict,
    }
}

fn judge(view: View) -> ConditionVerdict {
    if let Some(blocked) = fault(
        view,
        &[
            Area::State,
            Area::Claim,
            Area::Source,
            Area::Spec,
            Area::Search,
        ],
    ) {
        return ConditionVerdict::fails(blocked);
    }
    let Some(desired) = view.desired() else {
        let planning = Fault::new(
            Reason::Pending,
            format!("Planning revision {}.", view.memory.desired.id),
        );
        return ConditionVerdict::fails(suspended(view).unwrap_or(planning));
    };
    let stuck = view.unfit(desired).or(view.index_fault(desired)).cloned();
    let undone = fault(
        view,
        &[
            Area::Settings,
            Area::Publication,
            Area::Deployments,
            Area::Worker,
            Area::Alias,
        ],
    );
    if view.serves_desired() {
        let message = format!("{} serves revision {}.", view.names.alias, desired.id);
        return ConditionVerdict::unless(
            stuck.or(undone).or_else(|| obstacle(view, desired)),
            Reason::Serving,
            message,
        );
    }
    let cause = stuck
        .or_else(|| suspended(view))
        .or(undone)
        .or_else(|| obstacle(view, desired))
        .or_else(|| view.unproved_fit(desired).cloned())
        .or_else(|| pinned(view, desired))
        // Stalled indexers show as a run that gets nowhere; the lag says why.
        .or_else(|| lagging(view, desired))
        .or_else(|| fault(view, &[Area::Ledger, Area::Run(desired.id.clone())]));
    let unjudged = if desired.phase() == Phase::Loaded {
        Hold::Lag
    } else {
        Hold::Backfill
    };
    ConditionVerdict::fails(cause.unwrap_or_else(|| {
        held(
            view,
            desired,
            view.memory.hold.as_ref().unwrap_or(&unjudged),
        )
    }))
}

fn suspended(view: View) -> Option<Fault> {
    view.pipeline.is_suspended().then(|| {
        Fault::new(
            Reason::Suspended,
            "The spec is not carried out while suspend is true.",
        )
    })
}

fn pinned(view: View, desired: &Revision) -> Option<Fault> {
    let pin = view.pipeline.pin()?;
    let message = format!(
        "The alias is pinned to {pin}. Remove the pin to let revision {} through.",
        desired.id
    );
    (view.memory.hold != Some(Hold::Backfill)).then(|| Fault::new(Reason::Pinned, message))
}

fn held(view: View, revision: &Revision, hold: &Hold) -> Fault {
    let id = &revision.id;
    let progress = progress(view, revision)
        .map_or(String::new(), |progress| format!(": {}%", progress.percent));
    let is_sweeping = revision
        .run
        .as_ref()
        .is_some_and(|run| run.task == Task::Sweep);
    match hold {
        Hold::Backfill => Fault::new(
            Reason::Backfilling,
            format!("Loading revision {id}{progress}."),
        ),
        Hold::Gap => health::gap(view, revision),
        Hold::Unproved => Fault::new(
            Reason::Verifying,
            format!("Comparing revision {id} with the source{progress}."),
        ),
        Hold::FinalProof => Fault::new(
            Reason::Verifying,
            format!("Comparing revision {id} once more before the cut-over{progress}."),
        ),
        Hold::Vectors => vectors::awaited(view, revision)
            .unwrap_or_else(|| held(view, revision, &Hold::Unproved)),
        Hold::Differences | Hold::Checks(_) if is_sweeping => held(view, revision, &Hold::Unproved),
        Hold::Differences => match &revision.proof {
            Some(proof) => differences::describe(view, revision, &proof.report.tally),
            None => held(view, revision, &Hold::Unproved),
        },
        Hold::Checks(names) => health::failed_checks(names),
        Hold::Rejected(count) => health::rejected(*count),
        Hold::Routing { index, documents } => {
            let message = format!(
                "{index} has {documents} documents under other routes than revision {id}, so readers that route would \
                 miss them. `indexpipe diff` shows a document's routes: give the first entry the same routing. If no \
                 reader routes, or {index} is the one that is wrong, add the field _routing to cutover.accept."
            );
            Fault::new(Reason::RoutingDiffers, message)
        }
        Hold::Approval { causes, soak_left } => {
            let causes = causes.join("; and ");
            let soak = soak_left.map_or(String::new(), |left| {
                format!(" The soak also has {left} to go.")
            });
            let fix = format!("Read `indexpipe report`, then set cutover.approve: {id}.");
            let message =
                format!("Revision {id} equals the source, and waits because {causes}. {fix}{soak}");
            Fault::new(Reason::AwaitingApproval, message)
        }
        Hold::Soak { left } => Fault::new(
            Reason::Soaking,
            format!("Revision {id} equals the source. Its soak has {left} to go."),
        ),
        Hold::Lag => Fault::new(
            Reason::CatchingUp,
            format!("Waiting for revision {id} to catch up."),
        ),
    }
}
