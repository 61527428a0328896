//! Whether the slot is still the one that the stream began with.

use std::time::Duration;

use super::{gaps, pass::Pass, reset};
use crate::{
    api::ByteSize,
    operator::model::{Event, Log, SlotLog, SourceObservation, View},
    protocol::state::Reset,
};

/// A longer silence explains by itself why nothing is confirmed.
const SILENT_AFTER: Duration = Duration::from_secs(45);

pub fn decide(pass: &mut Pass) {
    take_guards_report(pass);
    let Some(source) = pass.observed.source.fresh() else {
        return;
    };
    watch_confirmations(pass, source);
    let Log::Slot(log) = &source.log else { return };
    if pass.state.captured().next().is_none() {
        return;
    }
    if let Some(cause) = damage(pass.view(), source, log)
        && pass.state.capture.reset != Some(Reset::OffsetsAndSlot)
    {
        gaps::open(pass, cause);
        reset::begin(pass, Reset::OffsetsAndSlot);
    }
    pass.state.capture.publication = log.publication.as_ref().map(|publication| publication.oid);
}

fn take_guards_report(pass: &mut Pass) {
    let report = &pass.observed.guard;
    if report.slots_dropped <= pass.memory.stream.slots_dropped {
        return;
    }
    pass.memory.stream.slots_dropped = report.slots_dropped;
    gaps::open(pass, "the slot passed its WAL budget and was dropped");
    reset::begin(pass, Reset::OffsetsAndSlot);
    let message = format!(
        "Dropped slot {}, which retained {} of WAL. Find out why the connector fell behind.",
        pass.names.in_database(),
        ByteSize::whole_mebibytes(report.dropped_bytes)
    );
    pass.tell(Event::warning("SlotDropped", message));
}

fn watch_confirmations(pass: &mut Pass, source: &SourceObservation) {
    let stored = || pass.observed.connector.fresh()?.as_ref()?.position.clone();
    let confirmed = source
        .slot()
        .map_or_else(stored, |slot| slot.confirmed.clone());
    let is_untold = matches!(source.log, Log::Binlog(_)) && confirmed.is_none();
    if is_untold
        || confirmed != pass.memory.stream.confirmed
        || pass.view().silence() > SILENT_AFTER
    {
        pass.memory.stream.unconfirmed_since = None;
    }
    let reader = source.slot().and_then(|slot| slot.reader);
    let has_moved = confirmed.is_some()
        && pass
            .memory
            .stream
            .confirmed
            .as_ref()
            .is_some_and(|before| Some(before) != confirmed.as_ref());
    if has_moved && reader.is_some() && reader == pass.memory.connector.reader {
        pass.memory.connector.has_confirmed = true;
    }
    pass.memory.stream.confirmed = confirmed;
}

/// Why the slot and the connector must be made anew.
fn damage(view: View, source: &SourceObservation, log: &SlotLog) -> Option<&'static str> {
    let Some(slot) = &log.slot else {
        let has_connector = view.observed.connector.fresh().is_some_and(Option::is_some);
        let was_in_use = has_connector || view.state.joined().next().is_some();
        return was_in_use.then_some(
            "the replication slot was lost (Patroni drops one that is not in its ignore_slots)",
        );
    };
    let publication = log.publication.as_ref().map(|publication| publication.oid);
    let is_publication_younger = publication.is_none()
        || view
            .state
            .capture
            .publication
            .is_some_and(|known| Some(known) != publication);
    // Debezium makes a missing slot by itself, and without this flag.
    let lacks_our_mark = log.has_failover_slots && !slot.failover;
    if slot.lost {
        Some("the database invalidated the replication slot")
    } else if !source.has_slot() || lacks_our_mark {
        Some("the replication slot was replaced")
    } else if is_publication_younger {
        // A slot cannot be decoded through a publication that is younger than its position.
        Some("the publication was replaced")
    } else {
        None
    }
}
