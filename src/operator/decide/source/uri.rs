//! Decides what follows when the URI leads to another server than a revision was built from.
//!
//! `lineage` judges what the server is to each revision. After a failover, the revisions go on with
//! the new server. If the server is a stranger, they are frozen, and a new revision is built. A
//! frozen revision goes on if the URI leads back to its own database.

use super::{
    formers::{self, Departure},
    lineage::{self, Relation},
};
use crate::{
    api::Definition,
    document::version::TicketNumber,
    operator::{
        decide::{capture::reset, gaps, log, pass::Pass, revisions::life},
        model::{Event, SourceObservation},
    },
    protocol::{
        lineage::Site,
        state::{Reset, Revision},
    },
};

/// What the server behind the URI changes for the revisions.
#[derive(Default)]
struct ServerChange {
    /// The active revisions that must not follow this server.
    estranged: Vec<Estranged>,
    /// The positions of the frozen revisions that can follow this server.
    returned: Vec<usize>,
    /// Whether the server has succeeded the server of some active revision.
    is_successor: bool,
    /// The servers that the pipeline has used until now, and that the URI may have left.
    former_servers: Vec<Site>,
}

/// A revision to which the server is a stranger.
struct Estranged {
    position: usize,
    /// Why the server is a stranger. The text completes a sentence.
    why: String,
}

/// Has each revision go on with the server behind the URI, return to that server, or freeze.
pub fn follow(pass: &mut Pass, source: &SourceObservation) {
    let change = record_relations(pass, source);
    pass.memory.comparisons = None;

    let has_estranged = !change.estranged.is_empty();
    let has_returned = !change.returned.is_empty();
    if change.is_successor && !has_estranged && !has_returned {
        log::fail_over(pass, source, change.former_servers);
        return;
    }

    if has_estranged || !change.former_servers.is_empty() {
        if !has_returned {
            warn_of_stranger(pass, source, &change);
        }
        leave_database(pass, source, &change);
    }
    if has_returned {
        reattach_revisions(pass, &change.returned);
    }
}

/// Notes in each revision whether it believes or refuses the server, and returns what has changed.
fn record_relations(pass: &mut Pass, source: &SourceObservation) -> ServerChange {
    let mut change = ServerChange::default();
    if let Some(former) = formers::follow_source(pass, source) {
        change.former_servers.push(former);
    }

    for (position, relation) in lineage::relations(pass.view(), source) {
        let revision = &mut pass.state.revisions[position];
        if let Relation::Stranger(why) = relation {
            if revision.source.is(&source.id) {
                revision.refused = Some(source.lineage.clone());
            }
            if revision.is_active() {
                change.former_servers.extend(revision.site());
                change.estranged.push(Estranged { position, why });
            }
            continue;
        }

        revision.lineage = Some(source.lineage.clone());
        revision.refused = None;
        if revision.is_frozen() {
            change.returned.push(position);
        } else if relation == Relation::Successor {
            change.is_successor = true;
        }
    }
    change
}

fn warn_of_stranger(pass: &mut Pass, source: &SourceObservation, change: &ServerChange) {
    let Some(Estranged { why, .. }) = change.estranged.first() else {
        return;
    };

    let mut message = format!(
        "The database is another one: {why}. Readers move to an index of it once that passes the \
         gate. If that is a mistake, put the former URI back."
    );
    let advice = log::advice_on_former_servers(pass.view(), source, &change.former_servers);
    if let Some(advice) = advice {
        message += &format!(" {advice}");
    }
    pass.raise_event(Event::warning("SourceReplaced", message));
}

/// Freezes the estranged revisions, and starts the stream anew from the server behind the URI.
fn leave_database(pass: &mut Pass, source: &SourceObservation, change: &ServerChange) {
    for estranged in &change.estranged {
        life::detach(pass, estranged.position);
    }
    for former in &change.former_servers {
        if !former.is(&source.site()) {
            formers::add_source(pass, former.clone(), Departure::Replaced);
        }
    }

    pass.state.capture.publication = None;
    pass.state.highest_ticket = TicketNumber::default();
    reset::begin(pass, Reset::OffsetsAndSlot);
}

/// Has the frozen revisions at these positions go on. A sweep makes up for their time away.
fn reattach_revisions(pass: &mut Pass, positions: &[usize]) {
    for &position in positions {
        life::reattach(pass, position);
        let message = format!(
            "The URI leads to the database of revision {} again.",
            pass.state.revisions[position].id
        );
        pass.raise_event(Event::normal("SourceReturned", message));
    }

    gaps::open(pass, "the URI led to another database for a time");
    restore_rebuild_count(pass);
    pass.observe_again();
}

/// Takes the count of rebuilds back to the highest count under which the spec names an active
/// revision. The count was raised only for the other database's sake.
fn restore_rebuild_count(pass: &mut Pass) {
    let highest = pass.state.highest_rebuilds();
    pass.state.most_rebuilds = highest;

    for rebuilds in (0..=highest).rev() {
        let id = Definition::of(&pass.pipeline.spec, rebuilds).revision();
        if pass.state.revision(&id).is_some_and(Revision::is_active) {
            pass.state.rebuilds = rebuilds;
            return;
        }
    }
}
