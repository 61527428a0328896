//! The decisions for MySQL's binlog.
//!
//! The server keeps nothing for the pipeline, so the connector's offsets are the only record of
//! how far it has read. `history` makes sure that a loss of those offsets is noticed. After a
//! restart or a failover the server gives no tickets, until the operator opens them again.

use std::time::Duration;

use super::{reader, tickets};
use crate::{
    api::Reason,
    operator::{
        decide::{capture::reset, gaps, pass::Pass},
        model::{
            Area, Binlog, BinlogTickets, ClosedTickets, SourceAction, SourceObservation, View,
        },
    },
    protocol::{
        fingerprint::Subject,
        state::{Reset, Revision},
    },
};

/// A crash loses seconds. A server that comes back at its address and has lost more than this was
/// restored from a backup.
const MOST_LOST_IN_A_CRASH: Duration = Duration::from_secs(900);
/// A task reads the tables' definitions before it connects to the log.
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);

/// Opens a gap if the server's settings are wrong, since changes may then be logged in a form that
/// gives no event. Once the settings fit again, that counts as a change too.
pub fn note_unfit_settings(pass: &mut Pass) {
    let fault = pass.observed.source.fault();
    if fault.is_none_or(|fault| fault.reason != Reason::BinlogSettings) {
        return;
    }
    let unfit = [(Subject::Fitness, false.to_string())];
    for position in pass.positions_where(Revision::is_captured) {
        gaps::compare_fingerprints(pass, position, &unfit);
    }
}

/// Says whether the server was restored from a backup. The sign is that the indices are current as
/// of a time long after the last marker that the server has.
pub fn is_from_a_backup(view: View, log: &Binlog) -> bool {
    let BinlogTickets::Closed(closure) = &log.tickets else {
        return false;
    };
    let Some(last_marker) = closure.last_marker else {
        return false;
    };
    view.state.indexed_as_of() > Some(last_marker + MOST_LOST_IN_A_CRASH)
}

/// Opens tickets that are closed, notices a failover by a leap in the tickets, and otherwise notes
/// the highest ticket.
pub fn follow_tickets(pass: &mut Pass, source: &SourceObservation, log: &Binlog) {
    match &log.tickets {
        BinlogTickets::Closed(closure) => reopen_tickets(pass, source, closure),
        BinlogTickets::Open(range) if tickets::have_leapt(pass.view(), *range) => {
            // The operator has usually caused the leap itself, and has opened the gap then.
            if pass.state.capture.reset.is_none() {
                gaps::open(pass, tickets::FAILED_OVER);
            }
            tickets::follow_leap(pass, *range);
        }
        BinlogTickets::Open(_) => tickets::note_highest(pass, source),
    }
}

/// Follows the position in the connector's offsets, which is all that shows what Kafka has taken.
pub fn watch(pass: &mut Pass, log: &Binlog) {
    check_continuity(pass, log);
    note_xa_commits(pass, log);

    let connector = pass.observed.connector.fresh().and_then(Option::as_ref);
    let confirmed = connector.and_then(|connector| connector.position.clone());
    // Some Connect clusters do not tell, and that is no sign of trouble.
    if confirmed.is_none() {
        pass.memory.stream.unconfirmed_since = None;
    }
    reader::note_confirmed(pass, confirmed);
}

/// Rule 8 for the binlog. After RESET BINARY LOGS AND GTIDS, the server gives its transactions the
/// ids that earlier ones had, and the connector would skip them as read already.
fn check_continuity(pass: &mut Pass, log: &Binlog) {
    let earlier = pass.state.capture.binlog.replace(log.position.clone());
    // A restart or a failover closes the tickets, which resets the connector anyway.
    let Some(earlier) = earlier.filter(|earlier| earlier.boot == log.position.boot) else {
        return;
    };

    // New transactions can take all the former ids between two observations, so the ids are not
    // enough.
    let was_reset = log.has_lost_transactions || earlier.resets != log.position.resets;
    if was_reset && pass.state.has_captured() {
        gaps::open(
            pass,
            "MySQL ran a RESET, or has lost transactions from gtid_executed",
        );
        reset::begin(pass, Reset::Offsets);
    }
}

/// Notes when XA transactions commit, since that can explain drift.
fn note_xa_commits(pass: &mut Pass, log: &Binlog) {
    let stream = &mut pass.memory.stream;
    let earlier = stream.xa_commits.replace(log.xa_commits);
    if earlier.is_some_and(|earlier| earlier < log.xa_commits) {
        stream.xa_committed_at = Some(pass.now);
    }
}

/// Says whether the server gives tickets, and the connector has a schema history to use.
pub fn is_ready_for_connector(view: View, log: &Binlog) -> bool {
    matches!(log.tickets, BinlogTickets::Open(_)) && view.state.capture.history.is_some()
}

/// Says whether a connector that reports RUNNING has been silent for so long that it needs a
/// restart.
pub fn is_reader_stuck(view: View, log: &Binlog) -> bool {
    if log.has_reader {
        // The reader may be another pipeline's, or ours in a large transaction. Each wait is twice
        // as long as the last, so that such a transaction gets through in the end.
        let patience = reader::RESTART_SILENT_AFTER.max(view.marker_silence() / 2);
        reader::has_been_silent(view, patience)
    } else {
        // A task whose connection was closed goes on saying RUNNING.
        view.marker_silence() > reader::RETRYING_AFTER && view.has_connector_rested(TIME_TO_CONNECT)
    }
}

/// Opens a gap, and then the tickets. The server may have lost its last tickets, and may use their
/// places in the log again for other changes.
fn reopen_tickets(pass: &mut Pass, source: &SourceObservation, closure: &ClosedTickets) {
    let is_ours = |revision: &Revision| revision.is_active() && revision.source.is(&source.id);
    if !pass.state.revisions.iter().any(is_ours) {
        return;
    }

    let has_had_tickets = closure.last_marker.is_some() || pass.state.joined().next().is_some();
    if has_had_tickets && pass.state.capture.reset.is_none() {
        gaps::open(pass, &closure.cause);
        reset::begin(pass, Reset::Offsets);
    }
    let above = pass.state.highest_ticket;
    pass.act_and_observe(Area::Publication, SourceAction::OpenTickets { above });
}
