//! What a pass exchanges with the two tasks that run beside it: the source guard and the markers.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{document::plan::TableName, fault::Fault, protocol::source_id::SourceId};

/// What the guard may do. The default allows nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuardOrders {
    /// Whether the publication is ours to take tables out of.
    pub withdraws_tables: bool,
    pub drops_slot_above: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct GuardLook {
    pub retained_bytes: Option<u64>,
    /// Published tables in which the application's updates would fail.
    pub unsafe_tables: BTreeSet<TableName>,
    /// Some table's would, for a stored generated column that the publication leaves out.
    pub lacks_generated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Protection {
    Withdraw(TableName),
    SendGenerated,
    DropSlot,
}

#[derive(Clone, Debug, Default)]
pub struct GuardReport {
    pub slots_dropped: u64,
    /// What the last of those retained.
    pub dropped_bytes: u64,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MarkerOrders {
    pub is_on: bool,
    /// Raised when the stream is broken on purpose, so that earlier markers count for nothing.
    pub generation: u64,
}

#[derive(Clone, Debug, Default)]
pub struct MarkerReport {
    pub generation: u64,
    pub last_ticket: Option<MarkerTicket>,
    pub last_arrival: Option<Arrival>,
    /// When the oldest marker was sent that has not arrived.
    pub silent_since: Option<Timestamp>,
    /// How often a marker has overtaken an earlier one, in this generation.
    pub losses: u64,
    pub fault: Option<Fault>,
}

/// The transaction that committed a marker.
#[derive(Clone, Debug)]
pub struct MarkerTicket {
    pub source: SourceId,
    pub xid: u64,
    pub version: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub sent_at: Timestamp,
    /// The digest of the connector's configuration at the time.
    pub config: String,
}
