//! What a pass exchanges with the two tasks that run beside it: the guard and the markers.
//!
//! A pass gives each task its orders, and each task gives back a report.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    api::SlotPolicy,
    document::{plan::TableName, version::TicketNumber},
    fault::Fault,
    protocol::lineage::Site,
    source::observation::Slot,
};

/// What the guard may do. The default allows nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct GuardOrders {
    /// Whether the publication is ours to take tables out of.
    pub withdraws_tables: bool,
    pub slot_policy: SlotPolicy,
    /// The most WAL that the slot should retain, in bytes.
    pub wal_budget: u64,
}

impl Default for GuardOrders {
    fn default() -> Self {
        Self {
            withdraws_tables: false,
            slot_policy: SlotPolicy::Keep,
            wal_budget: u64::MAX,
        }
    }
}

/// What the guard reads from the source.
#[derive(Clone, Debug, Default)]
pub struct GuardObservation {
    pub slot: Option<Slot>,
    /// The published tables in which the application's updates would fail.
    pub unsafe_tables: BTreeSet<TableName>,
    /// Updates of some table would fail because the publication leaves out a stored generated
    /// column.
    pub lacks_generated: bool,
}

/// Something that the guard does to protect the source.
#[derive(Clone, Debug, PartialEq)]
pub enum Protection {
    /// Takes the table out of the publication.
    Withdraw(TableName),
    /// Makes the publication send stored generated columns.
    SendGenerated,
    DropSlot,
}

#[derive(Clone, Debug, Default)]
pub struct GuardReport {
    /// How often the guard has dropped the slot.
    pub slots_dropped: u64,
    /// The WAL that the slot retained when it was last dropped.
    pub dropped_bytes: u64,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MarkerOrders {
    pub is_on: bool,
    /// A counter that rises when the stream is broken on purpose, so that earlier markers count for
    /// nothing.
    pub generation: u64,
}

#[derive(Clone, Debug, Default)]
pub struct MarkerReport {
    /// The `MarkerOrders::generation` that the report is about.
    pub generation: u64,
    /// The ticket of the last marker that was sent.
    pub last_ticket: Option<MarkerTicket>,
    pub last_arrival: Option<Arrival>,
    /// When the oldest marker that has not arrived was sent.
    pub silent_since: Option<Timestamp>,
    /// How often a marker has overtaken an earlier one, in this generation.
    pub losses: u64,
    pub fault: Option<Fault>,
}

/// The transaction that committed a marker.
#[derive(Clone, Debug)]
pub struct MarkerTicket {
    pub site: Site,
    pub xid: u64,
    pub number: TicketNumber,
}

/// A marker that has reached Kafka.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub sent_at: Timestamp,
    /// The digest of the connector's configuration at the time.
    pub config: String,
}
