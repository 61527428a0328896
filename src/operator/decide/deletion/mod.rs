//! Deletes a pipeline: removes all that it has made, and then lets its resource go.
//!
//! A deletion has five *parts*: the indexers, the connector, the source, Kafka and the search
//! engine. Each part is tried whatever the others do, so one service that is away does not keep
//! the rest. A few parts wait for another, though. For example, a slot keeps its reader until the
//! slot itself can go.

mod finalizer;
mod leftovers;
mod other_cluster;
mod parts;
mod progress;

use self::{
    leftovers::{FormerPlace, Leftovers, RemainingPart},
    parts::PartRemoval,
};
use crate::operator::{
    decide::{
        ownership,
        pass::Pass,
        source::formers::{self, Departure},
    },
    model::{Area, DeletionPart},
};

/// The parts, in the order in which they are decided, and in which messages name them.
const PARTS: [DeletionPart; 5] = [
    DeletionPart::Indexers,
    DeletionPart::Connector,
    DeletionPart::Source,
    DeletionPart::Kafka,
    DeletionPart::Search,
];

/// Takes the deletion one step further.
pub fn decide(pass: &mut Pass) {
    progress::take_replies(pass);
    formers::take_replies(pass);

    let has_unobserved_indexers = progress::has_newly_found_revision(pass.view());
    progress::note_revisions(pass);
    progress::note_return_to_former_place(pass);

    if !progress::has_anything_to_remove(pass.view()) {
        finalizer::remove_at_once(pass);
        return;
    }

    let mut leftovers = Leftovers::default();
    for part in PARTS {
        if progress::is_done(pass.view(), part) {
            continue;
        }
        let removal = match part {
            DeletionPart::Indexers if has_unobserved_indexers => PartRemoval::Unobserved,
            _ => match other_cluster::removal(pass.view(), part) {
                Some(removal) => removal,
                None => parts::removal(pass.view(), part, &leftovers),
            },
        };
        carry_out(pass, part, removal, &mut leftovers);
    }

    note_former_places(pass);
    leftovers.former_places = if ownership::is_in_question(pass.view()) {
        other_cluster::spared_former_places(pass.view())
    } else {
        leave_former_places(pass)
    };
    finalizer::remove_when_due(pass, &leftovers);
}

/// Asks for a part's next actions, and adds the part to `leftovers` unless it is gone.
fn carry_out(pass: &mut Pass, part: DeletionPart, removal: PartRemoval, leftovers: &mut Leftovers) {
    let area = Area::Removal(part);
    let fault = match removal {
        PartRemoval::Done => {
            pass.memory.removal.done.insert(part);
            return;
        }
        PartRemoval::Anothers => {
            pass.memory.removal.done.insert(part);
            pass.raise_event(other_cluster::event(pass.view(), part));
            return;
        }
        PartRemoval::Next(actions) => {
            for action in actions {
                pass.act_and_observe(area.clone(), action);
            }
            progress::last_failure(pass.view(), &area).cloned()
        }
        PartRemoval::Unobserved => progress::last_failure(pass.view(), &area).cloned(),
        PartRemoval::After(other) => leftovers.fault_of(other).cloned(),
        PartRemoval::Blocked(fault) => Some(fault),
    };
    leftovers.parts.push(RemainingPart { part, fault });
}

/// Notes a Kafka Connect or a database that the spec has stopped naming.
fn note_former_places(pass: &mut Pass) {
    if let Some(connector) = pass.observed.connector.fresh() {
        formers::follow_connect(pass, connector.as_ref());
    }
    if let Some(source) = pass.observed.source.fresh()
        && let Some(former) = formers::follow_source(pass, source)
    {
        formers::add_source(pass, former, Departure::Replaced);
    }
}

/// Asks for the former places to be cleared, and returns those that are not cleared yet.
fn leave_former_places(pass: &mut Pass) -> Vec<FormerPlace> {
    let view = pass.view();
    let in_connects = formers::commands_to_leave_connects(view);
    let in_databases = formers::leaving_sources(view);

    let mut places = Vec::new();
    for command in in_connects.iter().chain(&in_databases) {
        if let Area::Former(description) = &command.area {
            places.push(FormerPlace {
                description: description.clone(),
                is_given_up: progress::last_failure(view, &command.area).is_some(),
            });
        }
    }

    // A connector that is still there could make its slot again, so the databases come last.
    let mut commands = in_connects;
    if progress::are_connectors_gone(view) {
        commands.extend(in_databases);
    }
    for command in commands {
        pass.act(command.area, command.action);
    }
    places
}
