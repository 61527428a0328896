//! Whether the URI still leads to the database that each revision was built from.

use super::{
    formers,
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

/// Has each revision go on with the server behind the URI, return to it, or stay as it is.
pub fn follow(pass: &mut Pass, source: &SourceObservation) {
    let mut strangers = Vec::new();
    let mut returned = Vec::new();
    let mut has_successor = false;
    let mut left: Vec<Site> = formers::follow_source(pass, source).into_iter().collect();
    for (position, relation) in lineage::relations(pass.view(), source) {
        let revision = &mut pass.state.revisions[position];
        if let Relation::Stranger(why) = relation {
            if revision.source.is(&source.id) {
                revision.refused = Some(source.lineage.clone());
            }
            if revision.is_active() {
                left.extend(revision.site());
                strangers.push((position, why));
            }
            continue;
        }
        revision.lineage = Some(source.lineage.clone());
        revision.refused = None;
        if revision.is_frozen() {
            returned.push(position);
        } else {
            has_successor |= relation == Relation::Successor;
        }
    }
    pass.memory.comparisons = None;

    let is_a_failover = has_successor && strangers.is_empty() && returned.is_empty();
    if is_a_failover {
        log::fail_over(pass, source, left);
    } else if !strangers.is_empty() || !left.is_empty() {
        if returned.is_empty() {
            tell_of_a_stranger(pass, source, &strangers, &left);
        }
        leave_database(pass, source, &strangers, left);
    }
    reattach_revisions(pass, &returned);
}

fn tell_of_a_stranger(
    pass: &mut Pass,
    source: &SourceObservation,
    strangers: &[(usize, String)],
    left: &[Site],
) {
    let Some((_, why)) = strangers.first() else {
        return;
    };
    let mut message = format!(
        "The database is another one: {why}. Readers move to an index of it once that passes the gate. If that is a \
         mistake, put the former URI back."
    );
    if let Some(advice) = log::advice_on_former_servers(pass.view(), source, left) {
        message += &format!(" {advice}");
    }
    pass.tell(Event::warning("SourceReplaced", message));
}

fn leave_database(
    pass: &mut Pass,
    source: &SourceObservation,
    strangers: &[(usize, String)],
    left: Vec<Site>,
) {
    for (position, _) in strangers {
        life::detach(pass, *position);
    }
    for former in left.into_iter().filter(|former| !former.is(&source.site())) {
        formers::add_source(pass, former, false);
    }
    pass.state.capture.publication = None;
    pass.state.highest_ticket = TicketNumber::default();
    reset::begin(pass, Reset::OffsetsAndSlot);
}

fn reattach_revisions(pass: &mut Pass, returned: &[usize]) {
    if returned.is_empty() {
        return;
    }
    for &position in returned {
        life::reattach(pass, position);
        let message = format!(
            "The URI leads to the database of revision {} again.",
            pass.state.revisions[position].id
        );
        pass.tell(Event::normal("SourceReturned", message));
    }
    gaps::open(pass, "the URI led to another database for a time");
    // The count was raised for the other database's sake.
    let names_an_active_one = |rebuilds: &u32| {
        let id = Definition::of(&pass.pipeline.spec, *rebuilds).revision();
        pass.state.revision(&id).is_some_and(Revision::is_active)
    };
    let most = pass.state.highest_rebuilds();
    pass.state.rebuilds = (0..=most)
        .rev()
        .find(names_an_active_one)
        .unwrap_or(pass.state.rebuilds);
    pass.state.most_rebuilds = most;
    pass.observe_again();
}

/// Nothing that was built from this database can be kept current any more.
pub fn start_over(pass: &mut Pass, evidence: &str) {
    for revision in pass
        .state
        .revisions
        .iter_mut()
        .filter(|revision| !revision.is_frozen())
    {
        life::make_obsolete(revision);
    }
    pass.state.highest_ticket = TicketNumber::default();
    reset::begin(pass, Reset::OffsetsAndSlot);
    let message = format!("The database is another one: {evidence}. Building a new revision.");
    pass.tell(Event::warning("SourceReplaced", message));
}
