//! The end of a deletion. Kubernetes keeps the pipeline's resource until its finalizer is removed.

use std::time::Duration;

use super::leftovers::{self, Leftovers};
use crate::{
    api::{Reason, annotation},
    fault::Fault,
    operator::{
        decide::{log::wording, pass::Pass},
        model::{Area, DeletionPart, Event, KubernetesAction, View},
    },
};

/// A deletion that takes longer than this is reported as blocked, even if nothing has failed.
const OVERDUE_AFTER: Duration = Duration::from_secs(180);
/// How long an abandoned deletion still waits for the parts that are making headway.
const LAST_CHANCE: Duration = Duration::from_secs(30);

/// Removes the finalizer of a pipeline that shows no sign of having made anything.
pub fn remove_at_once(pass: &mut Pass) {
    let has_saved_state = pass.state.epoch > 0;
    if has_saved_state {
        remove(pass);
        return;
    }

    // With no state and no other sign, topics under the pipeline's name cannot be shown to be its
    // own. They are only named, and not removed.
    let topics = leftovers::describe_part(pass.view(), DeletionPart::Kafka);
    let warning =
        format!("The pipeline has no saved state. Left behind, if it ever made them: {topics}.");
    warn_and_remove(pass, warning);
}

/// Removes the finalizer once nothing is left to wait for, or the user has abandoned the leftovers.
/// Until then, notes what the deletion waits for.
pub fn remove_when_due(pass: &mut Pass, leftovers: &Leftovers) {
    let mut is_due = leftovers.is_nothing_to_wait_for();
    if pass.pipeline.is_abandoned() {
        let abandoned_at = *pass.memory.removal.abandoned_at.get_or_insert(pass.now);
        let has_had_last_chance = pass.view().since(abandoned_at) > LAST_CHANCE;
        is_due |= leftovers.is_stuck() || has_had_last_chance;
    }
    if !is_due {
        let obstacle = obstacle(pass.view(), leftovers);
        pass.note_finding(Area::Deletion, obstacle);
        return;
    }

    let remains = leftovers.describe(pass.view());
    if remains.is_empty() {
        remove(pass);
    } else {
        let danger = wording::of(pass.pipeline.spec.source.kind()).danger_of_leftovers;
        warn_and_remove(pass, format!("Left behind: {remains}.{danger}"));
    }
}

/// Warns of what is left behind in one pass, and removes the finalizer in the next. The actions of
/// the first pass so get their turn before the resource goes.
fn warn_and_remove(pass: &mut Pass, warning: String) {
    if pass.memory.removal.has_warned {
        remove(pass);
        return;
    }
    pass.memory.removal.has_warned = true;
    pass.raise_event(Event::warning("DeletionAbandoned", warning));
    pass.observe_again();
}

fn remove(pass: &mut Pass) {
    pass.act(Area::Deletion, KubernetesAction::RemoveFinalizer);
}

/// Returns what status says while the deletion goes on or is blocked.
fn obstacle(view: View, leftovers: &Leftovers) -> Fault {
    let remains = leftovers.describe(view);
    let deletion_timestamp = view.pipeline.metadata.deletion_timestamp.as_ref();
    let deleted_at = deletion_timestamp.map(|time| time.0);

    let cause = match leftovers.first_fault() {
        Some(fault) => &fault.message,
        None if view.is_older(deleted_at, OVERDUE_AFTER) => "It is taking too long.",
        None => return Fault::new(Reason::Deleting, format!("Removing: {remains}.")),
    };
    let fix = format!(
        "To leave them behind, annotate the pipeline with {}=true.",
        annotation::ABANDON
    );
    let message = format!("Cannot remove: {remains}. {cause} {fix}");
    Fault::new(Reason::DeletionBlocked, message)
}
