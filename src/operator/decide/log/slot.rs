//! The decisions for PostgreSQL's log: the publication, the slot, and the slot's reader.

use std::collections::BTreeSet;

use super::{reader, tickets};
use crate::{
    api::ByteSize,
    document::plan::{Plan, TableName},
    operator::{
        decide::{
            capture::reset,
            gaps,
            pass::Pass,
            source::formers::{self, Departure},
        },
        model::{
            ActionReply, Area, ConnectAction, Event, SlotAction, SlotLog, SourceObservation, View,
        },
    },
    protocol::{lineage::Site, state::Reset},
    source::observation::Slot,
    stream::connect::ConnectorActivity,
};

/// Says whether the slot is gone for no known cause. A backup has no slots.
pub fn is_from_a_backup(view: View, source: &SourceObservation) -> bool {
    let is_known_to_be_gone = view.state.capture.reset.is_some();
    !source.has_slot() && !is_known_to_be_gone
}

/// Has the stream go on from the new server's slot, if it has one. A sweep follows.
pub fn fail_over(pass: &mut Pass, former_servers: Vec<Site>) {
    for former in former_servers {
        formers::add_source(pass, former, Departure::FailedOver);
    }
    gaps::open(pass, tickets::FAILED_OVER);
    // The connector's position may lie beyond the point where the two servers parted.
    reset::begin(pass, Reset::Offsets);
}

/// Asks a person to drop the slot of a former server whose address now leads to another server.
pub fn advice_on_former_servers(
    view: View,
    source: &SourceObservation,
    former_servers: &[Site],
) -> Option<String> {
    let has_lost_its_address = |former: &Site| {
        former.lineage.address == source.lineage.address
            && !former.lineage.is_same_boot(&source.lineage)
    };
    if !former_servers.iter().any(has_lost_its_address) {
        return None;
    }
    let slot = view.names.database_object();
    Some(format!(
        "If the former server still runs under another address, drop slot {slot} there."
    ))
}

/// Notices a failover by a leap in the tickets, and otherwise notes the highest ticket.
pub fn follow_tickets(pass: &mut Pass, source: &SourceObservation, log: &SlotLog) {
    if tickets::have_leapt(pass.view(), log.tickets) {
        // Some servers show their new timeline only a while after the failover.
        gaps::open(pass, tickets::FAILED_OVER);
        tickets::follow_leap(pass, log.tickets);
    } else {
        tickets::note_highest(pass, source);
    }
}

/// Notes in a plan which of its tables have a full replica identity.
pub fn note_identities(plan: &mut Plan, log: &SlotLog) {
    for used in &mut plan.tables {
        if let Some(identity) = log.identities.get(&used.name) {
            used.full_identity = identity.is_full;
        }
    }
}

/// Makes our publication hold just the captured tables. A DBA's publication is left alone.
pub fn keep_publication(pass: &mut Pass, log: &SlotLog) {
    if pass.pipeline.spec.source.publication().is_some() {
        return;
    }

    let captured_tables = pass
        .state
        .captured()
        .flat_map(|revision| &revision.plan.tables);
    let mut wanted = BTreeSet::new();
    for table in captured_tables {
        // Rule 6: a table whose updates would fail is not published.
        let identity = log.identities.get(&table.name);
        if identity.is_some_and(|identity| identity.is_safe_to_publish) {
            wanted.insert(table.name.clone());
        }
    }

    let is_right = match &log.publication {
        Some(publication) => publication.is_whole && publication.tables == wanted,
        None => wanted.is_empty(),
    };
    if !is_right {
        pass.act_and_observe(Area::Publication, SlotAction::Publish(wanted));
    }
}

pub fn is_published(log: &SlotLog, table: &TableName) -> bool {
    log.publication
        .as_ref()
        .is_some_and(|publication| publication.tables.contains(table))
}

/// Returns the action that creates the slot.
pub fn creation(log: &SlotLog) -> SlotAction {
    SlotAction::Create {
        fails_over: log.has_failover_slots,
    }
}

/// Drops the slot and makes a new one. The reset ends when the new slot is there.
pub fn replace(pass: &mut Pass, log: &SlotLog) {
    pass.act_and_observe(Area::Connector, SlotAction::Drop);
    pass.act_and_observe(Area::Connector, creation(log));
}

/// Opens a gap and begins a reset if the guard has dropped the slot since the last pass.
pub fn take_guard_report(pass: &mut Pass) {
    let report = &pass.observed.guard;
    if report.slots_dropped <= pass.memory.stream.slots_dropped {
        return;
    }
    pass.memory.stream.slots_dropped = report.slots_dropped;

    gaps::open(pass, "the slot passed its WAL budget and was dropped");
    reset::begin(pass, Reset::OffsetsAndSlot);
    let message = format!(
        "Dropped slot {}, which retained {} of WAL. Find out why the connector fell behind.",
        pass.names.database_object(),
        ByteSize::whole_mebibytes(report.dropped_bytes)
    );
    pass.raise_event(Event::warning("SlotDropped", message));
}

/// Opens a gap and begins a reset unless the slot is still the one that the stream began with.
pub fn watch(pass: &mut Pass, source: &SourceObservation, log: &SlotLog) {
    watch_confirmations(pass, log.slot.as_ref());
    if !pass.state.has_captured() {
        return;
    }

    if let Some(cause) = damage(pass.view(), source, log)
        && pass.state.capture.reset != Some(Reset::OffsetsAndSlot)
    {
        gaps::open(pass, cause);
        reset::begin(pass, Reset::OffsetsAndSlot);
    }
    pass.state.capture.publication = publication_oid(log);
}

/// Has a connector that runs, and does not read the slot, fail where it would retry.
///
/// Debezium retries some errors without end, and shows none of them. When it is told not to retry,
/// it fails and shows the cause. The connector goes back to retrying once a marker is through,
/// since retrying is what rides out an outage while the operator is away.
pub fn watch_retries(pass: &mut Pass, log: &SlotLog) {
    let connector = pass.observed.connector.fresh().and_then(Option::as_ref);
    let is_running =
        connector.is_some_and(|connector| connector.activity == ConnectorActivity::Running);
    let is_silent = reader::has_been_silent(pass.view(), reader::RETRYING_AFTER);
    let last_arrival = pass.memory.stream.last_arrival.unwrap_or_default();

    let fails_fast_after = &mut pass.memory.connector.fails_fast_after;
    fails_fast_after.take_if(|after| *after < last_arrival);
    if is_running && is_unread(log) && is_silent {
        fails_fast_after.get_or_insert(last_arrival);
    }
}

/// Asks whether the connector has offsets, each time that another process reads the slot.
///
/// On a server with no failover slots, our slot bears no mark. A connector with no offsets would
/// make a lost slot again in silence.
pub fn watch_reader(pass: &mut Pass, log: &SlotLog) {
    let Some(slot) = &log.slot else {
        return;
    };
    let Some(process) = slot.reader else {
        return;
    };
    if slot.failover {
        return;
    }

    let known_process = *pass.memory.connector.reader.get_or_insert(process);
    if known_process != process {
        pass.act_and_observe(Area::Connector, ConnectAction::AskForOffsets);
    }
}

/// Takes the answer to the question of `watch_reader`, and opens a gap if the connector had no
/// offsets.
pub fn take_replies(pass: &mut Pass) {
    for reply in pass.replies() {
        let ActionReply::HasOffsets(has_offsets) = reply else {
            continue;
        };
        pass.memory.connector.reader = None;
        // Some clusters do not tell. A connector that has confirmed a position has stored one.
        let had_position = has_offsets.unwrap_or(pass.memory.connector.has_confirmed);
        if !had_position {
            gaps::open(pass, "the connector reconnected with no stored position");
        }
    }
}

/// Says whether nothing reads the slot, and no marker has arrived for a long time.
pub fn is_reader_stuck(view: View, log: &SlotLog) -> bool {
    is_unread(log) && reader::has_been_silent(view, reader::RESTART_SILENT_AFTER)
}

fn is_unread(log: &SlotLog) -> bool {
    log.slot.as_ref().is_some_and(|slot| slot.reader.is_none())
}

fn publication_oid(log: &SlotLog) -> Option<u32> {
    log.publication.as_ref().map(|publication| publication.oid)
}

/// Notes the slot's confirmed position, and whether the known reader has been seen to move it.
fn watch_confirmations(pass: &mut Pass, slot: Option<&Slot>) {
    let confirmed = slot.and_then(|slot| slot.confirmed.clone());
    let has_moved = match (&pass.memory.stream.confirmed, &confirmed) {
        (Some(before), Some(now)) => before != now,
        _ => false,
    };
    let process = slot.and_then(|slot| slot.reader);
    if has_moved && process.is_some() && process == pass.memory.connector.reader {
        pass.memory.connector.has_confirmed = true;
    }
    reader::note_confirmed(pass, confirmed);
}

/// Returns why the slot and the connector must be made anew, if they must.
fn damage(view: View, source: &SourceObservation, log: &SlotLog) -> Option<&'static str> {
    let Some(slot) = &log.slot else {
        let has_connector = view.observed.connector.fresh().is_some_and(Option::is_some);
        let was_in_use = has_connector || view.state.joined().next().is_some();
        if !was_in_use {
            return None;
        }
        return Some(
            "the replication slot was lost (Patroni drops one that is not in its ignore_slots)",
        );
    };
    if slot.lost {
        return Some("the database invalidated the replication slot");
    }

    // Debezium makes a missing slot by itself, and without the failover flag.
    let lacks_our_mark = log.has_failover_slots && !slot.failover;
    if !source.has_slot() || lacks_our_mark {
        return Some("the replication slot was replaced");
    }

    // A slot cannot be decoded through a publication that is younger than its position.
    let known_oid = view.state.capture.publication;
    let is_publication_younger = match publication_oid(log) {
        Some(oid) => known_oid.is_some_and(|known| known != oid),
        None => true,
    };
    if is_publication_younger {
        return Some("the publication was replaced");
    }
    None
}
