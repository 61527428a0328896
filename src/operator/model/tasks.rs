//! What a pass exchanges with the two tasks that run beside it: the source guard and the markers.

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
    /// In bytes.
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

#[derive(Clone, Debug, Default)]
pub struct GuardObservation {
    pub slot: Option<Slot>,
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
    pub site: Site,
    pub xid: u64,
    pub number: TicketNumber,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub sent_at: Timestamp,
    /// The digest of the connector's configuration at the time.
    pub config: String,
}
