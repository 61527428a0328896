//! Judges what the server behind the URI is to each revision. By rule 9, another server is compared
//! with the index before it is believed.
//!
//! A promoted standby and a promoted staging copy both have the database's identity, and only their
//! rows tell them apart. Each revision therefore records the server that it believes, and its
//! indexers take no ticket from any other server.

use crate::{
    api::{Reason, RevisionId},
    document::version::TicketNumber,
    fault::Fault,
    operator::{
        decide::{log, pass::Pass},
        model::{ActionReply, Area, SampleResult, SourceAction, SourceObservation, View},
    },
    protocol::{
        migration,
        state::{Freeze, Phase, Revision},
    },
};

/// What the server behind the URI is to one revision.
#[derive(Clone, Debug, PartialEq)]
pub enum Relation {
    /// The server that the revision believes already.
    Own,
    /// Another server with the same documents, as after a failover.
    Successor,
    /// A server that must not change the revision's index. The text says why, and completes a
    /// sentence.
    Stranger(String),
}

/// Remembers the results of the comparisons that `must_wait` has asked for.
pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        if let ActionReply::Compared(comparisons) = reply {
            pass.memory.comparisons = Some(comparisons.clone());
        }
    }
}

/// Asks for the comparisons that are due, and returns true until their results are in. Until then,
/// nothing may be done in that server or with it.
pub fn must_wait(pass: &mut Pass) -> bool {
    if !pass.is_full() {
        return pass.memory.findings.contains_key(&Area::Source);
    }
    let Some(source) = pass.observed.source.fresh() else {
        return false;
    };
    let slot_database = source.slot().and_then(|slot| slot.database);
    migration::complete_from_source(&mut pass.state, &source.id, slot_database);

    let revisions = revisions_to_compare(pass.view(), source);
    let are_all_compared = revisions
        .iter()
        .all(|id| sample_of(pass.view(), id, source).is_some());
    if are_all_compared {
        return false;
    }

    let message = "The URI leads to another server than the index was built from, as after a \
                   failover. Changes are held until a sample of its documents has been compared \
                   with the index.";
    pass.note_finding(Area::Source, Fault::new(Reason::ComparingSource, message));

    let lineage = source.lineage.clone();
    pass.act(Area::Source, SourceAction::Compare { lineage, revisions });
    pass.observe_again();
    true
}

/// Returns the position of each revision that can follow a server, with what this server is to that
/// revision. `must_wait` has to have returned false.
pub fn relations(view: View, source: &SourceObservation) -> Vec<(usize, Relation)> {
    let is_a_failover = is_a_failover(view, source);

    let mut relations = Vec::new();
    for (position, revision) in view.state.revisions.iter().enumerate() {
        if !can_follow_a_server(revision) {
            continue;
        }
        let relation = match proved_relation(view, revision, source) {
            Some(relation) => relation,
            // A revision with a partial index goes where the revisions with whole indices go.
            None if is_a_failover && !revision.is_frozen() => Relation::Successor,
            None => Relation::Stranger("it is another server".into()),
        };
        relations.push((position, relation));
    }
    relations
}

/// Says whether the revisions with whole indices take the server for a successor. If there is no
/// whole index, readers have nothing to lose, and the answer is true as well.
fn is_a_failover(view: View, source: &SourceObservation) -> bool {
    let mut relations = Vec::new();
    for revision in &view.state.revisions {
        if can_follow_a_server(revision) && has_whole_index(view, revision) {
            relations.extend(proved_relation(view, revision, source));
        }
    }
    relations.is_empty() || relations.contains(&Relation::Successor)
}

/// Returns the revisions whose index must be compared with this server.
fn revisions_to_compare(view: View, source: &SourceObservation) -> Vec<RevisionId> {
    let mut ids = Vec::new();
    for revision in &view.state.revisions {
        if can_follow_a_server(revision)
            && relation_by_identity(view, revision, source).is_none()
            && has_whole_index(view, revision)
        {
            ids.push(revision.id.clone());
        }
    }
    ids
}

/// Returns the relation that the server's identity shows, or else a sample of the documents.
fn proved_relation(
    view: View,
    revision: &Revision,
    source: &SourceObservation,
) -> Option<Relation> {
    if let Some(relation) = relation_by_identity(view, revision, source) {
        return Some(relation);
    }
    sample_of(view, &revision.id, source).map(relation_by_sample)
}

/// Judges a server without reading any rows. Returns `None` if only the documents can tell.
fn relation_by_identity(
    view: View,
    revision: &Revision,
    source: &SourceObservation,
) -> Option<Relation> {
    if !revision.source.is(&source.id) {
        return Some(Relation::Stranger(source.id.to_string()));
    }

    // No write from a server with lower tickets could replace what is in the index.
    if let Some(tickets) = source.tickets()
        && highest_ticket(view, revision) >= tickets.next
    {
        return Some(Relation::Stranger(
            "its transaction ids have gone back".into(),
        ));
    }

    let believed = revision.lineage.as_ref();
    if believed.is_some_and(|believed| believed.is_same_boot(&source.lineage)) {
        return Some(Relation::Own);
    }

    let refused = revision.refused.as_ref();
    if refused.is_some_and(|refused| refused.is_same_server(&source.lineage)) {
        return Some(Relation::Stranger("it was refused before".into()));
    }

    let has_restarted = believed.is_some_and(|believed| believed.is_same_server(&source.lineage));
    let was_restored = revision.has_joined() && log::is_from_a_backup(view, source);
    if has_restarted && !was_restored {
        return Some(Relation::Own);
    }
    None
}

fn relation_by_sample(sampled: &SampleResult) -> Relation {
    match sampled {
        SampleResult::Read(divergence) if divergence.is_wide() => Relation::Stranger(format!(
            "about {}% of its documents differ from the index",
            divergence.percent()
        )),
        SampleResult::Read(_) => Relation::Successor,
        SampleResult::Unreadable => {
            Relation::Stranger("the spec's tables cannot be read in it".into())
        }
    }
}

/// Returns how a sample of the revision's index compares with this server, if that is known.
fn sample_of<'a>(
    view: View<'a>,
    id: &RevisionId,
    source: &SourceObservation,
) -> Option<&'a SampleResult> {
    let comparisons = view.memory.comparisons.as_ref()?;
    if !comparisons.lineage.is_same_boot(&source.lineage) {
        return None;
    }
    comparisons.by_revision.get(id)
}

/// Returns the highest ticket that the revision's own server is known to have issued.
fn highest_ticket(view: View, revision: &Revision) -> TicketNumber {
    if let Some(Freeze::Detached { highest_ticket }) = revision.freeze() {
        return highest_ticket;
    }

    if let Some(ticket) = view.last_marker_ticket()
        && revision.site().is_some_and(|own| own.is(&ticket.site))
    {
        return view.state.highest_ticket.max(ticket.number);
    }
    view.state.highest_ticket
}

fn can_follow_a_server(revision: &Revision) -> bool {
    !revision.is_obsolete() && !revision.is_retiring()
}

/// Says whether the revision's index is worth comparing. A partial index differs from any server,
/// so it counts only if a pin has given it to readers.
fn has_whole_index(view: View, revision: &Revision) -> bool {
    let index = view.names.index(&revision.id);
    if let Some(search) = view.observed.search.fresh()
        && search.indices.own(&index, view.names).is_none()
    {
        return false;
    }

    let is_live = view.live_index() == Some(&index);
    revision.phase() == Phase::Loaded || revision.is_adopted() || is_live
}
