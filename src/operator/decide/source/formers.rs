//! A database or a Kafka Connect that the spec no longer names may still have our slot or connector.

use std::time::Duration;

use crate::{
    api::{Connect, DatabaseKind},
    operator::{
        decide::{log::wording, pass::Pass},
        model::{
            Action, Area, Command, ConnectAction, Part, SourceAction, SourceObservation, View,
        },
    },
    protocol::{
        lineage::Site,
        state::{Capture, Former, Revision},
    },
};

/// One that cannot be reached for this long is taken to be gone.
const FORGET_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// Gives the database that has just been left, if anything of ours can be there.
pub fn follow_source(pass: &mut Pass, source: &SourceObservation) -> Option<Site> {
    let site = source.site();
    let has_revision = pass
        .state
        .revisions
        .iter()
        .any(|revision| revision.source.is(&source.id));
    let capture = &mut pass.state.capture;
    let left = capture.source.take_if(|earlier| !earlier.is(&site));
    let is_a_return = is_former_source(capture, &site);
    capture
        .former_sources
        .retain(|former| !former.place.is(&site));
    if source.has_slot() || has_revision || is_a_return {
        capture.source = Some(site);
    }
    left
}

pub fn add_source(pass: &mut Pass, place: Site, has_failed_over: bool) {
    pass.memory
        .cleared_sources
        .retain(|cleared| !cleared.is(&place));
    let capture = &mut pass.state.capture;
    if !is_former_source(capture, &place) {
        capture.former_sources.push(Former {
            place,
            since: pass.now,
            has_failed_over,
        });
    }
}

/// A new URL is not followed until it has answered, so that a mistyped one costs nothing.
pub fn follow_connect(pass: &mut Pass, has_our_connector: bool) {
    let connect = &pass.pipeline.spec.connect;
    let capture = &mut pass.state.capture;
    let is_a_return = is_former_connect(capture, connect);
    capture
        .former_connects
        .retain(|former| !former.place.is_same_place(connect));
    // Our own worker must go even if it has never answered.
    if !connect.is_managed() && std::mem::take(&mut capture.has_worker) {
        capture
            .former_connects
            .retain(|former| !former.place.is_managed());
        capture.former_connects.push(Former {
            place: Connect::default(),
            since: pass.now,
            has_failed_over: false,
        });
    }
    let Some(earlier) = capture
        .connect
        .replace(connect.clone())
        .filter(|earlier| !earlier.is_managed())
    else {
        return;
    };
    let is_another_url_of_it =
        has_our_connector && !is_a_return && earlier.url.is_some() && connect.url.is_some();
    if !earlier.is_same_place(connect) && !is_another_url_of_it {
        capture.former_connects.push(Former {
            place: earlier,
            since: pass.now,
            has_failed_over: false,
        });
    }
}

/// Whether the spec names a place again that is still listed as a former one.
pub fn is_back_at_a_former_place(view: View) -> bool {
    let capture = &view.state.capture;
    let site = view.observed.source.fresh().map(SourceObservation::site);
    site.is_some_and(|site| is_former_source(capture, &site))
        || is_former_connect(capture, &view.spec().connect)
}

fn is_former_source(capture: &Capture, site: &Site) -> bool {
    capture
        .former_sources
        .iter()
        .any(|former| former.place.is(site))
}

fn is_former_connect(capture: &Capture, connect: &Connect) -> bool {
    capture
        .former_connects
        .iter()
        .any(|former| former.place.is_same_place(connect))
}

/// Tells what kind of database a former site has. Only PostgreSQL's have an OID, and a site whose
/// OID is not known is taken to be of the spec's kind.
fn kind_of(view: View, site: &Site) -> DatabaseKind {
    match site.id.database {
        Some(_) => DatabaseKind::Postgres,
        None => view.spec().source.kind(),
    }
}

pub fn leave_source(view: View, source: &Site) -> Command {
    let kinds = wording::of(kind_of(view, source)).in_a_former_database;
    let what = format!(
        "any {kinds} {} in the former database, {source}",
        view.names.database_object()
    );
    Command {
        area: Area::Former(what),
        action: SourceAction::Leave(source.clone()).into(),
    }
}

fn leave_connect(view: View, connect: &Connect) -> Command {
    let what = format!(
        "connector {} in the former Kafka Connect, {}",
        view.names.connector(),
        connect.address()
    );
    Command {
        area: Area::Former(what),
        action: ConnectAction::Leave(Box::new(connect.clone())).into(),
    }
}

/// The former databases that are to be cleared now.
pub fn due_sources<'a>(view: View<'a>) -> impl Iterator<Item = &'a Former<Site>> {
    let capture = &view.state.capture;
    let is_due = move |former: &&Former<Site>| {
        let awaits_connector = !capture.former_connects.is_empty()
            && view.memory.cleared_sources.contains(&former.place);
        !awaits_connector && !may_be_returned_to(view, &former.place)
    };
    capture.former_sources.iter().filter(is_due)
}

/// MySQL's ticket table costs its server nothing, and is what a frozen revision would know that server by.
fn may_be_returned_to(view: View, place: &Site) -> bool {
    let belongs_there = |revision: &Revision| {
        !revision.is_obsolete() && revision.site().is_some_and(|own| own.is(place))
    };
    let is_mysql = kind_of(view, place) == DatabaseKind::MySql;
    is_mysql && !view.pipeline.is_deleting() && view.state.revisions.iter().any(belongs_there)
}

pub fn leaving_sources(view: View) -> Vec<Command> {
    due_sources(view)
        .map(|former| leave_source(view, &former.place))
        .collect()
}

pub fn leaving_connects(view: View) -> Vec<Command> {
    view.state
        .capture
        .former_connects
        .iter()
        .map(|former| leave_connect(view, &former.place))
        .collect()
}

pub fn take_replies(pass: &mut Pass) {
    let had_former_connect = !pass.state.capture.former_connects.is_empty();
    let is_connector_removed = pass.memory.removal.done.contains(&Part::Connector);
    let mut has_left_connect = false;
    for action in pass.done() {
        let capture = &mut pass.state.capture;
        match action {
            // A former connector may make the slot again, so the database is cleared once more after that has gone.
            Action::Source(SourceAction::Leave(left)) if had_former_connect => {
                pass.memory.cleared_sources.push(left.clone())
            }
            // So may our own, until the reset or a deletion has taken it from there.
            Action::Source(SourceAction::Leave(_))
                if capture.reset.is_some() && !is_connector_removed => {}
            Action::Source(SourceAction::Leave(left)) => capture
                .former_sources
                .retain(|former| former.place != *left),
            Action::Connect(ConnectAction::Leave(left)) => {
                capture
                    .former_connects
                    .retain(|former| former.place != **left);
                has_left_connect = true;
            }
            _ => {}
        }
    }
    if has_left_connect {
        pass.memory.cleared_sources.clear();
    }
}

pub fn decide(pass: &mut Pass) {
    let oldest = pass.now - FORGET_AFTER;
    pass.state
        .capture
        .former_sources
        .retain(|former| former.since > oldest);
    pass.state
        .capture
        .former_connects
        .retain(|former| former.since > oldest);
    // Until the spec's own has answered, it may be one of these under another name.
    let mut commands = Vec::new();
    if pass.observed.connector.fresh().is_some() {
        commands.extend(leaving_connects(pass.view()));
    }
    // The reset takes the connector from the former database, where it would make the slot again. But while the reset
    // cannot go on, that slot may have no reader, and the guard does not watch it.
    let is_reset_stuck = pass.observed.connector.fault().is_some() || !pass.state.has_captured();
    if pass.observed.source.fresh().is_some()
        && (pass.state.capture.reset.is_none() || is_reset_stuck)
    {
        commands.extend(leaving_sources(pass.view()));
    }
    for Command { area, action } in commands {
        pass.act(area, action);
    }
}
