//! The highest ticket that the server has issued. A server whose tickets are lower than that has
//! gone back in time, and one whose tickets have leapt has failed over.

use crate::{
    document::version::TicketNumber,
    operator::{
        decide::{capture::reset, pass::Pass},
        model::{SourceObservation, TicketRange, View},
    },
    protocol::state::Reset,
};

/// The cause of the gap that a failover opens.
pub const FAILED_OVER: &str = "the primary failed over";

/// Says whether the server has failed over since its highest ticket was noted.
pub fn have_leapt(view: View, tickets: TicketRange) -> bool {
    let highest = view.state.highest_ticket;
    highest > TicketNumber::default() && highest < tickets.first
}

/// Resets the connector, whose position may lie beyond the point where the two servers parted.
pub fn follow_leap(pass: &mut Pass, tickets: TicketRange) {
    reset::begin(pass, Reset::Offsets);
    pass.state.highest_ticket = tickets.first;
}

/// Raises the highest ticket to that of the last marker, if this server has issued that ticket.
pub fn note_highest(pass: &mut Pass, source: &SourceObservation) {
    let Some(ticket) = pass.view().last_marker_ticket() else {
        return;
    };
    if ticket.site.is(&source.site()) {
        pass.state.highest_ticket = pass.state.highest_ticket.max(ticket.number);
    }
}
