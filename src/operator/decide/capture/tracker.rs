//! Keeps track of which markers have been sent, and which have arrived.
//!
//! Markers arrive in the order in which they were sent. If the third marker arrives and the second
//! has not, the second was lost, and changes may have been lost with it.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;

use crate::{
    operator::model::{Arrival, MarkerReport, MarkerTicket},
    stream::Marker,
};

/// With this many markers on their way, the oldest is forgotten.
const MAX_OUTSTANDING: usize = 256;
/// While a marker is on its way, the next marker waits this long.
const SPACING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Tracker {
    pub report: MarkerReport,
    /// When each marker that has not arrived was sent, oldest first. The time identifies a marker.
    outstanding: VecDeque<Timestamp>,
}

impl Tracker {
    pub fn new(generation: u64) -> Self {
        Self {
            report: MarkerReport {
                generation,
                ..MarkerReport::default()
            },
            outstanding: VecDeque::new(),
        }
    }

    /// Forgets the markers that are on their way. A new reader of the markers topic starts behind
    /// those markers, and would never see them.
    pub fn forget_outstanding(&mut self) {
        self.outstanding.clear();
        self.report.silent_since = None;
        self.report.last_arrival = None;
    }

    /// Says whether the last marker has arrived, or has been on its way for long enough.
    pub fn may_send(&self, now: Timestamp) -> bool {
        self.outstanding
            .back()
            .is_none_or(|last_sent_at| *last_sent_at + SPACING <= now)
    }

    /// Notes that a marker has been sent, in the transaction of this ticket.
    pub fn sent(&mut self, sent_at: Timestamp, ticket: MarkerTicket) {
        if self.outstanding.len() >= MAX_OUTSTANDING {
            self.outstanding.pop_front();
        }
        self.outstanding.push_back(sent_at);

        self.report.silent_since.get_or_insert(sent_at);
        self.report.last_ticket = Some(ticket);
    }

    /// Notes that a marker has arrived. Heartbeats, replayed markers and the markers of an earlier
    /// operator are ignored.
    pub fn receive(&mut self, marker: Marker) {
        let Ok(sent_at) = marker.content.parse::<Timestamp>() else {
            return;
        };
        let Some(position) = self.outstanding.iter().position(|known| *known == sent_at) else {
            return;
        };

        // Before the first arrival, the connector may not have been there to read earlier markers.
        let has_overtaken_another = position > 0;
        if has_overtaken_another && self.report.last_arrival.is_some() {
            self.report.losses += 1;
        }

        self.outstanding.drain(..=position);
        self.report.last_arrival = Some(Arrival {
            sent_at,
            config: marker.config,
        });
        self.report.silent_since = self.outstanding.front().copied();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_marker_is_a_loss_once_the_stream_has_begun() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let mut tracker = Tracker::new(0);
        for second in 0..5 {
            tracker.sent(
                time(second),
                MarkerTicket {
                    site: Default::default(),
                    xid: 1,
                    number: Default::default(),
                },
            );
        }
        let mut receive = |second| {
            tracker.receive(Marker {
                content: time(second).to_string(),
                config: String::new(),
            });
            (tracker.report.losses, tracker.report.silent_since)
        };
        assert_eq!(receive(1), (0, Some(time(2))));
        assert_eq!(receive(1), (0, Some(time(2))));
        assert_eq!(receive(3), (1, Some(time(4))));
        assert_eq!(receive(4), (1, None));
    }
}
