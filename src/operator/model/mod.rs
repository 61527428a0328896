//! The plain values that pass between observing, deciding, acting and status.
//!
//! An [`Observation`] is merged into what has been [`Observed`] so far. A decision reads that
//! through a [`View`], and returns [`Command`]s and a new [`Memory`]. Each command that is
//! performed gives an [`ActionReply`], which the next decision sees.

mod action;
mod area;
mod event;
#[cfg(test)]
pub mod example;
mod hold;
mod knowledge;
mod memory;
mod observation;
mod observed;
mod reply;
mod spot_checks;
mod tasks;
mod view;

pub use action::*;
pub use area::{Area, DeletionPart};
pub use event::Event;
pub use hold::Hold;
pub use knowledge::Knowledge;
pub use memory::*;
pub use observation::*;
pub use observed::{LastReading, Observed};
pub use reply::*;
pub use spot_checks::*;
pub use tasks::*;
pub use view::{LogRetention, View};

pub use crate::source::observation::{
    Binlog, BinlogTickets, ClosedTickets, IdentityObservation, Log, PlanFit, Planned,
    PublicationObservation, SlotLog, SourceObservation, TicketRange,
};
