//! The decisions that depend on the kind of the database's log.
//!
//! PostgreSQL keeps its log for the pipeline, in a slot. MySQL keeps its binlog for a fixed time,
//! whoever still needs it. Each function here tells the two apart, and `slot` and `binlog` hold
//! the decisions for each.

mod binlog;
mod columns;
mod history;
mod reader;
mod slot;
mod tickets;
pub mod wording;

use crate::{
    api::DatabaseKind,
    document::plan::{Plan, TableName},
    operator::{
        decide::{capture::reset, pass::Pass},
        model::{Action, Log, SlotAction, SourceAction, SourceObservation, View},
    },
    protocol::lineage::Site,
};

/// Learns from the replies to the last decision's actions on the slot and the schema history.
pub fn take_replies(pass: &mut Pass) {
    slot::take_replies(pass);
    history::take_replies(pass);
}

/// Opens a gap if the fault that kept the database from being observed is itself a sign of loss.
pub fn take_source_fault(pass: &mut Pass) {
    match pass.pipeline.spec.source.kind() {
        DatabaseKind::Postgres => {}
        DatabaseKind::MySql => binlog::note_unfit_settings(pass),
    }
}

/// Says whether the server lacks the end of its log. A backup that is started in a server's place
/// has that server's address and timeline, so nothing else tells it from a restart.
pub fn is_from_a_backup(view: View, source: &SourceObservation) -> bool {
    match &source.log {
        Log::Slot(_) => slot::is_from_a_backup(view, source),
        Log::Binlog(log) => binlog::is_from_a_backup(view, log),
    }
}

/// Has the stream go on from a server that has taken the place of the `former_servers`.
pub fn fail_over(pass: &mut Pass, source: &SourceObservation, former_servers: Vec<Site>) {
    match &source.log {
        Log::Slot(_) => slot::fail_over(pass, former_servers),
        // The closed tickets open the gap and reset the connector, and the former primary keeps no
        // log for us.
        Log::Binlog(_) => {}
    }
}

/// Returns what a person must clean up on the `former_servers`, if the operator cannot.
pub fn advice_on_former_servers(
    view: View,
    source: &SourceObservation,
    former_servers: &[Site],
) -> Option<String> {
    match &source.log {
        Log::Slot(_) => slot::advice_on_former_servers(view, source, former_servers),
        Log::Binlog(_) => None,
    }
}

/// Makes sure that the server gives tickets, and notes the highest ticket that it has given.
pub fn follow_tickets(pass: &mut Pass, source: &SourceObservation) {
    match &source.log {
        Log::Slot(log) => slot::follow_tickets(pass, source, log),
        Log::Binlog(log) => binlog::follow_tickets(pass, source, log),
    }
}

/// Notes in a plan for which of its tables the log has the whole of an old row.
pub fn note_old_rows(plan: &mut Plan, source: &SourceObservation) {
    match &source.log {
        Log::Slot(log) => slot::note_identities(plan, log),
        // A binlog with partial rows is refused.
        Log::Binlog(_) => {}
    }
}

/// Has the log pass on the changes of the captured revisions' tables.
pub fn keep_tables_logged(pass: &mut Pass, source: &SourceObservation) {
    match &source.log {
        Log::Slot(log) => slot::keep_publication(pass, log),
        Log::Binlog(_) => {}
    }
}

/// Says whether the log passes on the changes of this table.
pub fn is_logged(source: &SourceObservation, table: &TableName) -> bool {
    match &source.log {
        Log::Slot(log) => slot::is_published(log, table),
        Log::Binlog(_) => true,
    }
}

/// Keeps the connector's record of the tables' definitions, if the log does not carry them.
pub fn keep_schema_history(pass: &mut Pass) {
    match pass.pipeline.spec.source.kind() {
        DatabaseKind::Postgres => pass.state.capture.history = None,
        DatabaseKind::MySql => history::decide(pass),
    }
}

/// Has the connector read the schema anew if it has a wrong idea of a table's columns.
pub fn check_columns(pass: &mut Pass, source: &SourceObservation) {
    let is_misread = match &source.log {
        // PostgreSQL's log names the columns of each table.
        Log::Slot(_) => false,
        Log::Binlog(_) => columns::find_misread_table(pass, source),
    };
    if is_misread {
        read_schema_anew(pass);
    }
}

/// Restarts the connector, with the tables' definitions read from the catalog again.
pub fn read_schema_anew(pass: &mut Pass) {
    let capture = &mut pass.state.capture;
    capture.must_restart = true;
    // A history that is for no tables is begun anew.
    if let Some(history) = &mut capture.history {
        history.tables.clear();
    }
    columns::forget(pass);
    pass.observe_again();
}

/// Follows the connector's position in the log, and begins a reset if that position is lost.
pub fn watch(pass: &mut Pass) {
    // The guard may have dropped a slot even if the database does not answer now.
    slot::take_guard_report(pass);
    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    match &source.log {
        Log::Slot(log) => slot::watch(pass, source, log),
        Log::Binlog(log) => binlog::watch(pass, log),
    }
}

/// Says whether the log is ready for a connector. A publication, for example, must be older than
/// the connector's position.
pub fn is_ready_for_connector(view: View, source: &SourceObservation) -> bool {
    match &source.log {
        Log::Slot(log) => log.publication.is_some(),
        Log::Binlog(log) => binlog::is_ready_for_connector(view, log),
    }
}

/// Returns the action that has the server keep its log for a connector, if one is still needed.
pub fn missing_reservation(source: &SourceObservation) -> Option<SlotAction> {
    match &source.log {
        Log::Slot(log) if log.slot.is_none() => Some(slot::creation(log)),
        Log::Slot(_) | Log::Binlog(_) => None,
    }
}

/// Gives up the position that the server keeps for the connector, takes one at the log's end, and
/// then ends the reset.
pub fn start_from_the_end(pass: &mut Pass, source: &SourceObservation) {
    match &source.log {
        Log::Slot(log) => slot::replace(pass, log),
        // The connector's offsets were the only position, and they are gone.
        Log::Binlog(_) => reset::finish(pass),
    }
}

/// Decides whether the connector is to fail where it would retry.
pub fn watch_retries(pass: &mut Pass, source: &SourceObservation) {
    match &source.log {
        Log::Slot(log) => slot::watch_retries(pass, log),
        // MySQL's connector never retries.
        Log::Binlog(_) => {}
    }
}

/// Checks a connector that has connected anew for the loss of its position.
pub fn watch_reader(pass: &mut Pass, source: &SourceObservation) {
    match &source.log {
        Log::Slot(log) => slot::watch_reader(pass, log),
        // MySQL's connector fails by itself if it has no position. See `history`.
        Log::Binlog(_) => {}
    }
}

/// Says whether a connector that reports RUNNING needs a restart.
pub fn is_reader_stuck(view: View, source: &SourceObservation) -> bool {
    match &source.log {
        Log::Slot(log) => slot::is_reader_stuck(view, log),
        Log::Binlog(log) => binlog::is_reader_stuck(view, log),
    }
}

/// Returns the actions that remove what the pipeline has made in order to follow the log.
pub fn removal(source: &SourceObservation) -> Vec<Action> {
    match &source.log {
        Log::Slot(_) => vec![SlotAction::Drop.into(), SourceAction::Release.into()],
        Log::Binlog(_) => vec![SourceAction::Release.into()],
    }
}
