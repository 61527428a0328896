//! Clears *former places*. A former place is a database or a Kafka Connect that the spec no longer
//! names, and that may still have the pipeline's slot or connector.
//!
//! The state lists each former place until it has been cleared. A database is cleared for good only
//! after every connector that could read it has gone, since a connector makes a missing slot again.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{Connect, DatabaseKind},
    operator::{
        decide::{log::wording, pass::Pass},
        model::{
            Action, Area, Command, ConnectAction, DeletionPart, SourceAction, SourceObservation,
            View,
        },
    },
    protocol::{
        lineage::Site,
        state::{Capture, Former},
    },
    stream::connect::ConnectorState,
};

/// A former place that could not be cleared for this long is taken to be gone.
const FORGET_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// Why the pipeline has left a database.
#[derive(Clone, Copy, PartialEq)]
pub enum Departure {
    /// A standby has taken the server's place, so the server is expected to be gone.
    FailedOver,
    /// The URI leads to another database.
    Replaced,
}

/// Takes the places that have been cleared off the lists.
pub fn take_replies(pass: &mut Pass) {
    let had_former_connect = !pass.state.capture.former_connects.is_empty();
    let mut has_left_connect = false;

    for action in pass.done_actions() {
        match action {
            // A former connector may make the slot again. So the database stays listed, and is
            // cleared once more after that connector has gone.
            Action::Source(SourceAction::Leave(site)) if had_former_connect => {
                pass.memory.cleared_sources.push(site.clone());
            }
            Action::Source(SourceAction::Leave(site)) => note_source_cleared(pass, site),
            Action::Connect(ConnectAction::Leave(connect)) => {
                let former_connects = &mut pass.state.capture.former_connects;
                former_connects.retain(|former| former.place != **connect);
                has_left_connect = true;
            }
            _ => {}
        }
    }

    if has_left_connect {
        pass.memory.cleared_sources.clear();
    }
}

/// Asks for the former places to be cleared, and forgets those that have been away for too long.
pub fn decide(pass: &mut Pass) {
    let oldest = pass.now - FORGET_AFTER;
    let capture = &mut pass.state.capture;
    capture
        .former_sources
        .retain(|former| former.since > oldest);
    capture
        .former_connects
        .retain(|former| former.since > oldest);

    // Until the place that the spec names has answered, it may be a former place under another
    // name.
    let mut commands = Vec::new();
    if pass.observed.connector.fresh().is_some() {
        commands.extend(commands_to_leave_connects(pass.view()));
    }
    if pass.observed.source.fresh().is_some() && !must_await_reset(pass.view()) {
        commands.extend(leaving_sources(pass.view()));
    }

    for command in commands {
        pass.act(command.area, command.action);
    }
}

/// Notes the database that the URI leads to. Returns the database that has just been left, if
/// anything of ours can be there.
pub fn follow_source(pass: &mut Pass, source: &SourceObservation) -> Option<Site> {
    let site = source.site();
    let revisions = &pass.state.revisions;
    let has_revision = revisions
        .iter()
        .any(|revision| revision.source.is(&source.id));

    let capture = &mut pass.state.capture;
    let just_left = capture.source.take_if(|earlier| !earlier.is(&site));
    let is_a_return = is_former_source(capture, &site);
    capture
        .former_sources
        .retain(|former| !former.place.is(&site));

    if source.has_slot() || has_revision || is_a_return {
        capture.source = Some(site);
    }
    just_left
}

/// Lists a database as a former place, which has yet to be cleared.
pub fn add_source(pass: &mut Pass, site: Site, departure: Departure) {
    pass.memory
        .cleared_sources
        .retain(|cleared| !cleared.is(&site));

    let capture = &mut pass.state.capture;
    if !is_former_source(capture, &site) {
        capture.former_sources.push(Former {
            place: site,
            since: pass.now,
            has_failed_over: departure == Departure::FailedOver,
        });
    }
}

/// Notes the Kafka Connect that the spec names, and lists the earlier one as a former place.
/// `connector` is our connector, if the cluster that the spec names was seen to have it.
///
/// A new URL is not followed until it has answered, so a mistyped URL costs nothing.
pub fn follow_connect(pass: &mut Pass, connector: Option<&ConnectorState>) {
    let connect = &pass.pipeline.spec.connect;
    let capture = &mut pass.state.capture;
    let is_a_return = is_former_connect(capture, connect);
    capture
        .former_connects
        .retain(|former| !former.place.is_same_place(connect));

    // The operator's own worker must go even if it has never answered.
    if capture.has_worker && !connect.is_managed() {
        capture.has_worker = false;
        capture
            .former_connects
            .retain(|former| !former.place.is_managed());
        let own_worker = Connect::default();
        add_connect(capture, own_worker, pass.now);
    }

    let Some(earlier) = capture.connect.replace(connect.clone()) else {
        return;
    };
    if earlier.is_managed() {
        return;
    }

    // If a URL that was never used has our connector already, it leads to the same cluster.
    let are_both_urls = earlier.url.is_some() && connect.url.is_some();
    let is_same_cluster = are_both_urls && connector.is_some() && !is_a_return;
    if !earlier.is_same_place(connect) && !is_same_cluster {
        add_connect(capture, earlier, pass.now);
    }
}

/// Says whether the spec names a place again that is still listed as a former place.
pub fn is_back_at_a_former_place(view: View) -> bool {
    let capture = &view.state.capture;
    let source = view.observed.source.fresh();
    let is_back_at_source = source.is_some_and(|source| is_former_source(capture, &source.site()));
    is_back_at_source || is_former_connect(capture, &view.spec().connect)
}

/// Returns the former databases that are to be cleared now.
pub fn due_sources<'a>(view: View<'a>) -> impl Iterator<Item = &'a Former<Site>> {
    let former_sources = &view.state.capture.former_sources;
    former_sources
        .iter()
        .filter(move |former| is_due(view, &former.place))
}

/// Returns a command for each former database that is to be cleared now.
pub fn leaving_sources(view: View) -> Vec<Command> {
    due_sources(view)
        .map(|former| command_to_leave_source(view, &former.place))
        .collect()
}

/// Returns a command for each former Kafka Connect.
pub fn commands_to_leave_connects(view: View) -> Vec<Command> {
    let former_connects = &view.state.capture.former_connects;
    former_connects
        .iter()
        .map(|former| leave_connect(view, &former.place))
        .collect()
}

/// Returns the command that clears a former database. The command's area describes what may be
/// left there.
pub fn command_to_leave_source(view: View, source: &Site) -> Command {
    let kinds = wording::of(kind_of(view, source)).in_a_former_database;
    let description = format!(
        "any {kinds} {} in the former database, {source}",
        view.names.database_object()
    );
    Command {
        area: Area::Former(description),
        action: SourceAction::Leave(source.clone()).into(),
    }
}

fn leave_connect(view: View, connect: &Connect) -> Command {
    let description = format!(
        "connector {} in the former Kafka Connect, {}",
        view.names.connector(),
        connect.address()
    );
    Command {
        area: Area::Former(description),
        action: ConnectAction::Leave(Box::new(connect.clone())).into(),
    }
}

fn add_connect(capture: &mut Capture, connect: Connect, now: Timestamp) {
    capture.former_connects.push(Former {
        place: connect,
        since: now,
        has_failed_over: false,
    });
}

/// Takes a database that has been cleared off the list, unless our own connector may make the slot
/// there again. The connector may do so until a reset or a deletion has taken it from there.
fn note_source_cleared(pass: &mut Pass, site: &Site) {
    let capture = &mut pass.state.capture;
    let is_connector_removed = pass.memory.removal.done.contains(&DeletionPart::Connector);
    if capture.reset.is_none() || is_connector_removed {
        capture
            .former_sources
            .retain(|former| former.place != *site);
    }
}

/// Says whether the former databases must wait for the reset that is under way.
///
/// The reset takes the connector from the former database, where the connector would make the slot
/// again. A reset that cannot go on is not waited for, though. The former slot may have no reader
/// meanwhile, and the guard does not watch that slot.
fn must_await_reset(view: View) -> bool {
    let is_reset_stuck = view.observed.connector.fault().is_some() || !view.state.has_captured();
    view.state.capture.reset.is_some() && !is_reset_stuck
}

fn is_due(view: View, site: &Site) -> bool {
    // A database that was cleared once is not cleared again until a former connector has gone.
    let has_former_connect = !view.state.capture.former_connects.is_empty();
    let awaits_connector = has_former_connect && view.memory.cleared_sources.contains(site);
    !awaits_connector && !is_kept_for_a_return(view, site)
}

/// Says whether a former MySQL database keeps its ticket table. That table costs the server
/// nothing, and a frozen revision would know its own server by that table.
fn is_kept_for_a_return(view: View, site: &Site) -> bool {
    if kind_of(view, site) != DatabaseKind::MySql || view.pipeline.is_deleting() {
        return false;
    }
    view.state
        .revisions
        .iter()
        .any(|revision| !revision.is_obsolete() && revision.site().is_some_and(|own| own.is(site)))
}

/// Tells what kind of database a former site has. Only a PostgreSQL database has an OID. A site
/// whose OID is not known is taken to be of the spec's kind.
fn kind_of(view: View, site: &Site) -> DatabaseKind {
    match site.id.database {
        Some(_) => DatabaseKind::Postgres,
        None => view.spec().source.kind(),
    }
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
