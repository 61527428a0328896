//! Rule 9: another server is compared with the index before it is believed.
//!
//! A promoted standby and a promoted staging copy both have the database's identity, and only their rows tell them
//! apart. Each revision therefore records the server that it believes, and its indexers take no ticket from any other.

use crate::{
    api::{Reason, RevisionId},
    document::version::TicketNumber,
    fault::Fault,
    operator::{
        decide::{log, pass::Pass},
        model::{ActionReply, Area, Sampled, SourceAction, SourceObservation, View},
    },
    protocol::{
        migration,
        state::{Freeze, Phase, Revision},
    },
};

/// What the server behind the URI is to one revision.
#[derive(Clone, Debug, PartialEq)]
pub enum Relation {
    /// The server that it believes already.
    Own,
    /// Another server with the same documents, as after a failover.
    Successor,
    /// It must not change the revision's index. The text says why, and completes a sentence.
    Stranger(String),
}

/// `None` if only the documents can tell.
fn known_relation(view: View, revision: &Revision, source: &SourceObservation) -> Option<Relation> {
    if !revision.source.is(&source.id) {
        return Some(Relation::Stranger(source.id.to_string()));
    }
    // No write from such a server could replace what is in the index.
    if source
        .tickets()
        .is_some_and(|tickets| highest_ticket(view, revision) >= tickets.next)
    {
        return Some(Relation::Stranger(
            "its transaction ids have gone back".into(),
        ));
    }
    let believed = revision.lineage.as_ref();
    if believed.is_some_and(|believed| believed.is_same_boot(&source.lineage)) {
        return Some(Relation::Own);
    }
    if revision
        .refused
        .as_ref()
        .is_some_and(|refused| refused.is_same_server(&source.lineage))
    {
        return Some(Relation::Stranger("it was refused before".into()));
    }
    let has_restarted = believed.is_some_and(|believed| believed.is_same_server(&source.lineage));
    let was_restored = revision.has_joined() && log::is_from_a_backup(view, source);
    (has_restarted && !was_restored).then_some(Relation::Own)
}

/// Returns the highest ticket that the revision's own server is known to have issued.
fn highest_ticket(view: View, revision: &Revision) -> TicketNumber {
    if let Some(Freeze::Detached { highest_ticket }) = revision.freeze() {
        return highest_ticket;
    }
    match (view.last_marker_ticket(), revision.site()) {
        (Some(ticket), Some(own)) if own.is(&ticket.site) => {
            ticket.number.max(view.state.highest_ticket)
        }
        _ => view.state.highest_ticket,
    }
}

fn can_follow_a_server(revision: &Revision) -> bool {
    !revision.is_obsolete() && !revision.is_retiring()
}

/// A partial index differs from any server, so it is not compared, unless a pin has given it to readers.
fn has_whole_index(view: View, revision: &Revision) -> bool {
    let index = view.names.index(&revision.id);
    let is_missing = view
        .observed
        .search
        .fresh()
        .is_some_and(|search| search.indices.own(&index, view.names).is_none());
    (revision.phase() == Phase::Loaded
        || revision.is_adopted()
        || view.live_index() == Some(&index))
        && !is_missing
}

/// The ids of the revisions whose index must be compared with this server.
fn in_doubt(view: View, source: &SourceObservation) -> Vec<RevisionId> {
    let is_in_doubt = |revision: &&Revision| {
        can_follow_a_server(revision)
            && known_relation(view, revision, source).is_none()
            && has_whole_index(view, revision)
    };
    view.state
        .revisions
        .iter()
        .filter(is_in_doubt)
        .map(|revision| revision.id.clone())
        .collect()
}

fn sampled<'a>(
    view: View<'a>,
    revision: &RevisionId,
    source: &SourceObservation,
) -> Option<&'a Sampled> {
    let comparisons = view.memory.comparisons.as_ref()?;
    if !comparisons.lineage.is_same_boot(&source.lineage) {
        return None;
    }
    comparisons.by_revision.get(revision)
}

pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::Compared(comparisons) = reply {
            pass.memory.comparisons = Some(comparisons.clone());
        }
    }
}

/// Asks for the comparisons that are due. Until they are in, nothing is done in or with that server.
pub fn must_wait(pass: &mut Pass) -> bool {
    if !pass.is_full() {
        return pass.memory.findings.contains_key(&Area::Source);
    }
    let Some(source) = pass.observed.source.fresh() else {
        return false;
    };
    let slot_database = source.slot().and_then(|slot| slot.database);
    migration::complete_from_source(&mut pass.state, &source.id, slot_database);

    let revisions = in_doubt(pass.view(), source);
    if revisions
        .iter()
        .all(|revision| sampled(pass.view(), revision, source).is_some())
    {
        return false;
    }
    let message = "The URI leads to another server than the index was built from, as after a failover. Changes are \
                   held until a sample of its documents has been compared with the index.";
    pass.find(Area::Source, Fault::new(Reason::ComparingSource, message));
    pass.act(
        Area::Source,
        SourceAction::Compare {
            lineage: source.lineage.clone(),
            revisions,
        },
    );
    pass.observe_again();
    true
}

fn relation_by_sample(sampled: &Sampled) -> Relation {
    match sampled {
        Sampled::Read(divergence) if divergence.is_wide() => Relation::Stranger(format!(
            "about {}% of its documents differ from the index",
            divergence.percent()
        )),
        Sampled::Read(_) => Relation::Successor,
        Sampled::Unreadable => Relation::Stranger("the spec's tables cannot be read in it".into()),
    }
}

/// By position in the state. `must_wait` has to be false.
pub fn relations(view: View, source: &SourceObservation) -> Vec<(usize, Relation)> {
    let judge = |revision: &Revision| {
        known_relation(view, revision, source)
            .or_else(|| sampled(view, &revision.id, source).map(relation_by_sample))
    };
    let followers = || {
        view.state
            .revisions
            .iter()
            .enumerate()
            .filter(|(_, revision)| can_follow_a_server(revision))
    };
    // A revision with a partial index goes where the whole ones go. With none of those, readers have nothing to lose.
    let of_whole_indices: Vec<_> = followers()
        .filter(|(_, revision)| has_whole_index(view, revision))
        .filter_map(|(_, revision)| judge(revision))
        .collect();
    let is_a_failover =
        of_whole_indices.is_empty() || of_whole_indices.contains(&Relation::Successor);
    let with_the_others = |revision: &Revision| match is_a_failover && !revision.is_frozen() {
        true => Relation::Successor,
        false => Relation::Stranger("it is another server".into()),
    };
    followers()
        .map(|(position, revision)| {
            (
                position,
                judge(revision).unwrap_or_else(|| with_the_others(revision)),
            )
        })
        .collect()
}
