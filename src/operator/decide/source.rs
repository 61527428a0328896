//! The database: whether it is the same one, whether it still fits each plan, and what it publishes.

use std::collections::BTreeSet;

use super::{
    formers, gaps, life,
    lineage::{self, Relation},
    pass::Pass,
    reset, schedule,
};
use crate::{
    api::{Definition, Reason},
    operator::model::{
        Area, BinlogTickets, Event, Log, SourceAction, SourceObservation, TicketRange,
    },
    protocol::{
        fingerprint::Subject,
        lineage::Site,
        state::{Reset, Revision},
    },
    source::{observation::Closure, retyping::Retyping},
};

const FAILED_OVER: &str = "the primary failed over";

pub fn decide(pass: &mut Pass) {
    if pass
        .observed
        .source
        .fault()
        .is_some_and(|fault| fault.reason == Reason::BinlogSettings)
    {
        // Changes may be logged in a form that gives no event. Once it fits again, that is a change too.
        for at in pass.positions(Revision::is_captured) {
            gaps::compare(pass, at, &[(Subject::Fitness, false.to_string())]);
        }
    }
    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    follow_uri(pass, source);
    match &source.log {
        Log::Slot(log) => follow_versions(pass, source, log.tickets),
        Log::Binlog(log) => match &log.tickets {
            BinlogTickets::Open(tickets) => follow_versions(pass, source, *tickets),
            BinlogTickets::Closed(closure) => reopen_tickets(pass, source, closure),
        },
    }
    audit(pass, source);
    keep_publication(pass, source);
}

/// Each revision goes on with the server behind the URI, returns to it, or is left as it is.
fn follow_uri(pass: &mut Pass, source: &SourceObservation) {
    let mut strangers = Vec::new();
    let mut returned = Vec::new();
    let mut has_successor = false;
    let mut left: Vec<Site> = formers::follow_source(pass, source).into_iter().collect();
    for (at, relation) in lineage::relations(pass.view(), source) {
        let revision = &mut pass.state.revisions[at];
        if let Relation::Stranger(why) = relation {
            if revision.source.is(&source.id) {
                revision.refused = Some(source.lineage.clone());
            }
            if revision.is_active() {
                left.extend(revision.site());
                strangers.push((at, why));
            }
            continue;
        }
        revision.lineage = Some(source.lineage.clone());
        revision.refused = None;
        if revision.is_frozen() {
            returned.push(at);
        } else {
            has_successor |= relation == Relation::Successor;
        }
    }
    pass.memory.comparisons = None;

    let is_a_failover = has_successor && strangers.is_empty() && returned.is_empty();
    if is_a_failover {
        fail_over(pass, source, left);
    } else if !strangers.is_empty() || !left.is_empty() {
        if returned.is_empty() {
            tell_of_a_stranger(pass, source, &strangers, &left);
        }
        leave_database(pass, source, &strangers, left);
    }
    reattach_revisions(pass, &returned);
}

/// The stream goes on from the new server's slot, if it has one. A sweep follows.
fn fail_over(pass: &mut Pass, source: &SourceObservation, left: Vec<Site>) {
    // In MySQL, the closure of the tickets does all this. Its former primary keeps no log for us.
    if matches!(source.log, Log::Binlog(_)) {
        return;
    }
    for former in left {
        formers::add_source(pass, former, true);
    }
    gaps::open(pass, FAILED_OVER);
    // The connector's position may lie beyond the point where the two servers parted.
    reset::begin(pass, Reset::Offsets);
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
    let has_lost_its_address = |former: &Site| {
        former.lineage.address == source.lineage.address
            && !former.lineage.is_same_boot(&source.lineage)
    };
    if matches!(source.log, Log::Slot(_)) && left.iter().any(has_lost_its_address) {
        let slot = pass.names.in_database();
        message += &format!(
            " If the former server still runs under another address, drop slot {slot} there."
        );
    }
    pass.tell(Event::warning("SourceReplaced", message));
}

fn leave_database(
    pass: &mut Pass,
    source: &SourceObservation,
    strangers: &[(usize, String)],
    left: Vec<Site>,
) {
    for (at, _) in strangers {
        life::detach(pass, *at);
    }
    for former in left.into_iter().filter(|former| !former.is(&source.site())) {
        formers::add_source(pass, former, false);
    }
    pass.state.capture.publication = None;
    pass.state.highest_version = 0;
    reset::begin(pass, Reset::OffsetsAndSlot);
}

fn reattach_revisions(pass: &mut Pass, returned: &[usize]) {
    if returned.is_empty() {
        return;
    }
    for &at in returned {
        life::reattach(pass, at);
        let message = format!(
            "The URI leads to the database of revision {} again.",
            pass.state.revisions[at].id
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
    pass.look_again();
}

/// Notes the highest version that the server has issued, by which a later one is known to have gone back in time.
fn follow_versions(pass: &mut Pass, source: &SourceObservation, tickets: TicketRange) {
    let ticket = pass
        .view()
        .markers()
        .and_then(|markers| markers.last_ticket.as_ref());
    let by_ticket = ticket
        .filter(|ticket| ticket.site.is(&source.site()))
        .map_or(0, |ticket| ticket.version);
    let stored = pass.state.highest_version;
    let is_of_former_timeline = stored > 0 && stored < tickets.first.0;
    if is_of_former_timeline {
        // Some servers show their new timeline only a while after the failover.
        if matches!(source.log, Log::Slot(_)) || pass.state.capture.reset.is_none() {
            gaps::open(pass, FAILED_OVER);
        }
        reset::begin(pass, Reset::Offsets);
        pass.state.highest_version = tickets.first.0;
    } else {
        pass.state.highest_version = stored.max(by_ticket);
    }
}

/// The server may have lost its last tickets, and may use their places in the log again for other changes.
fn reopen_tickets(pass: &mut Pass, source: &SourceObservation, closure: &Closure) {
    let is_ours = |revision: &Revision| revision.is_active() && revision.source.is(&source.id);
    if pass.positions(is_ours).is_empty() {
        return;
    }
    let has_had_tickets = closure.last_marker.is_some() || pass.state.joined().next().is_some();
    if has_had_tickets && pass.state.capture.reset.is_none() {
        gaps::open(pass, &closure.cause);
        reset::begin(pass, Reset::Offsets);
    }
    pass.change(
        Area::Publication,
        SourceAction::OpenTickets(pass.state.highest_version),
    );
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
    pass.state.highest_version = 0;
    reset::begin(pass, Reset::OffsetsAndSlot);
    let message = format!("The database is another one: {evidence}. Building a new revision.");
    pass.tell(Event::warning("SourceReplaced", message));
}

fn audit(pass: &mut Pass, source: &SourceObservation) {
    for at in pass.positions(Revision::is_captured) {
        let revision = &pass.state.revisions[at];
        let Some(fit) = source.fits.get(revision.id.as_str()) else {
            continue;
        };
        // Should it stay after all, its fingerprints are still the old ones, and open the gap then.
        if schedule::is_left_behind(pass.view(), revision) {
            continue;
        }
        let mut fingerprints = fit.fingerprints.clone();
        if fit.unchecked.is_none() {
            fingerprints.push((Subject::Fitness, fit.problem.is_none().to_string()));
        }
        let changed = gaps::compare(pass, at, &fingerprints);
        for subject in changed {
            refresh_connector(pass, subject);
        }
        if let Some(retyping) = &fit.retyping {
            follow_types(pass, at, retyping);
        }
        let revision = &mut pass.state.revisions[at];
        if let Some((plan, warnings)) = &fit.replanned {
            revision.plan.clone_from(plan);
            revision.warnings.clone_from(warnings);
        }
        if fit.outdates_indexers {
            life::cut_off(revision);
        }
        for used in &mut revision.plan.tables {
            if let Log::Slot(log) = &source.log
                && let Some(identity) = log.identities.get(&used.name)
            {
                used.full_identity = identity.is_full;
            }
        }
    }
}

/// Has the connector read the catalog again, after a change that it may have missed.
fn refresh_connector(pass: &mut Pass, changed: &Subject) {
    let capture = &mut pass.state.capture;
    match (changed, &mut capture.history) {
        // Debezium may have read the catalog just before the change showed, and would go on hiding nulls.
        (Subject::Nullability(_), _) => capture.must_restart = true,
        // It may have skipped the migration. A history that is for no tables is begun anew.
        (Subject::ColumnDefinitions(_) | Subject::ColumnOrder(_), Some(history)) => {
            history.tables.clear();
            capture.must_restart = true;
        }
        _ => {}
    }
}

/// A revision that the spec no longer names is not built again.
fn follow_types(pass: &mut Pass, at: usize, retyping: &Retyping) {
    if pass.state.revisions[at].id != pass.memory.desired.id {
        return;
    }
    if retyping.rebuild_cause.is_some() {
        if pass.pipeline.is_suspended() {
            return;
        }
        pass.state.rebuilds = pass.state.next_rebuilds();
    }
    pass.tell(Event::normal("TypeChangeFollowed", retyping.describe()));
}

fn keep_publication(pass: &mut Pass, source: &SourceObservation) {
    let has_seen_all = pass
        .state
        .captured()
        .all(|revision| source.fits.contains_key(revision.id.as_str()));
    if pass.state.captured().next().is_none() || !has_seen_all {
        return;
    }
    let with_clocks =
        pass.positions(|revision| revision.is_captured() && !revision.plan.changed_at.is_empty());
    gaps::track_absence(
        pass,
        &with_clocks,
        &Subject::MissingClocks,
        !source.has_changed_at_table,
    );
    if !with_clocks.is_empty() && !source.has_changed_at_table {
        pass.change(Area::Publication, SourceAction::CreateClocks);
    }
    let Log::Slot(log) = &source.log else { return };
    if pass.pipeline.spec.source.publication().is_some() {
        return;
    }
    // Rule 6: a table whose updates would fail is not published.
    let is_safe = |table: &&_| {
        log.identities
            .get(*table)
            .is_some_and(|table| table.is_safe_to_publish)
    };
    let used = pass
        .state
        .captured()
        .flat_map(|revision| &revision.plan.tables)
        .map(|table| &table.name);
    let wanted: BTreeSet<_> = used.filter(is_safe).cloned().collect();
    let is_right = match &log.publication {
        Some(publication) => publication.is_whole && publication.tables == wanted,
        None => wanted.is_empty(),
    };
    if !is_right {
        pass.change(Area::Publication, SourceAction::Publish(wanted));
    }
}
