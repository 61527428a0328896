//! Keeps a deletion away from all that a pipeline of the same name has made from another cluster.

use super::{
    leftovers::{self, FormerPlace},
    parts::PartRemoval,
};
use crate::operator::{
    decide::{
        ownership::{self, Service, Standing},
        source::formers,
    },
    model::{Area, DeletionPart, Event, KubernetesAction, View},
};

/// Returns what must happen to a part instead of its usual removal, if it may be another's.
pub fn removal(view: View, part: DeletionPart) -> Option<PartRemoval> {
    match part {
        DeletionPart::Indexers => None,
        DeletionPart::Connector if view.spec().connect.is_managed() => {
            // The worker runs in this cluster, so it is ours in any case.
            let remove_worker = || PartRemoval::Next(vec![KubernetesAction::RemoveWorker.into()]);
            ownership::is_in_question(view).then(remove_worker)
        }
        // A Connect cluster writes to one Kafka, so it is shared only if that is.
        DeletionPart::Connector | DeletionPart::Kafka => removal_in(view, Service::Kafka),
        DeletionPart::Search => removal_in(view, Service::Search),
        DeletionPart::Source if ownership::may_share_the_slot(view) => {
            removal_in(view, Service::Kafka).or_else(|| removal_in(view, Service::Search))
        }
        DeletionPart::Source => None,
    }
}

/// Returns the former places, to be named and not cleared. A state that was copied from the other
/// cluster lists that cluster's places.
pub fn spared_former_places(view: View) -> Vec<FormerPlace> {
    let mut commands = formers::commands_to_leave_connects(view);
    commands.extend(formers::leaving_sources(view));

    let mut places = Vec::new();
    for command in commands {
        if let Area::Former(description) = command.area {
            places.push(FormerPlace {
                description: format!(
                    "{description} (unless the other cluster's pipeline uses that)"
                ),
                is_given_up: true,
            });
        }
    }
    places
}

/// Returns the event which says that a part stays.
pub fn event(view: View, part: DeletionPart) -> Event {
    let mut message = format!(
        "A pipeline of this name on another cluster may use these, so they are not removed: {}.",
        leftovers::describe_part(view, part)
    );
    if part == DeletionPart::Connector && !ownership::may_share_the_slot(view) {
        message += &format!(
            " If that connector reads this pipeline's database, remove it by hand, and then these: {}.",
            leftovers::describe_part(view, DeletionPart::Source)
        );
    }
    Event::warning("LeftToAnotherCluster", message)
}

fn removal_in(view: View, service: Service) -> Option<PartRemoval> {
    match ownership::standing(view, service) {
        Standing::Free => None,
        Standing::Anothers(_) => Some(PartRemoval::Anothers),
        Standing::Unknown(fault) => Some(PartRemoval::Blocked(fault.clone())),
    }
}
