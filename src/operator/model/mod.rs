//! The plain values that pass between observing, deciding, acting and status.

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
mod tasks;
mod view;

pub use action::*;
pub use area::{Area, Part};
pub use event::Event;
pub use hold::Hold;
pub use knowledge::Knowledge;
pub use memory::*;
pub use observation::*;
pub use observed::{Observed, Seen};
pub use reply::*;
pub use tasks::*;
pub use view::View;

pub use crate::source::observation::{
    Binlog, BinlogTickets, Closure, IdentityObservation, Log, PlanFit, Planned,
    PublicationObservation, SlotLog, SourceObservation, TicketRange,
};
