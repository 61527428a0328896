//! Sends markers and watches them arrive, on a task of its own, so that no other service can hold them up.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};

use super::{
    decide::capture::tracker::Tracker,
    model::{MarkerOrders, MarkerReport, MarkerTicket},
    runtime::{brokers::Broker, deadline::within},
};
use crate::{
    api::Names, fault::Result, protocol::lineage::Site, source::Database, stream::MarkerReader,
};

/// A little longer than between two observations at rest, each of which asks for a marker.
const UNASKED_EVERY: Duration = Duration::from_millis(5500);
const POLL_EVERY: Duration = Duration::from_millis(25);
/// Once a marker is this late, the reader is polled less often.
const LATE: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct MarkerAssignment {
    pub orders: MarkerOrders,
    /// Raised to ask for a marker now.
    pub requests: u64,
    pub database: Option<Database>,
    pub broker: Option<Arc<Broker>>,
}

struct Markers {
    names: Names,
    tracker: Tracker,
    reader: Option<(Arc<Broker>, MarkerReader)>,
    answered: u64,
    due_at: Instant,
}

pub async fn run(
    names: Names,
    mut assignments: watch::Receiver<MarkerAssignment>,
    reports: watch::Sender<MarkerReport>,
) {
    let mut markers = Markers {
        names,
        tracker: Tracker::default(),
        reader: None,
        answered: 0,
        due_at: Instant::now(),
    };
    loop {
        let assignment = assignments.borrow_and_update().clone();
        let pause = markers.step(&assignment).await;
        reports.send_replace(markers.tracker.report.clone());
        if let Ok(Err(_)) = tokio::time::timeout(pause, assignments.changed()).await {
            return;
        }
    }
}

impl Markers {
    /// Gives the time until the next step.
    async fn step(&mut self, assignment: &MarkerAssignment) -> Duration {
        let MarkerOrders { is_on, generation } = assignment.orders;
        if generation != self.tracker.report.generation {
            self.tracker = Tracker::new(generation);
            self.reader = None;
            self.due_at = Instant::now();
        }
        let (true, Some(database), Some(broker)) =
            (is_on, &assignment.database, &assignment.broker)
        else {
            self.reader = None;
            self.tracker.forget_outstanding();
            self.tracker.report.fault = None;
            return UNASKED_EVERY;
        };
        for marker in self.reader.iter().flat_map(|(_, reader)| reader.arrived()) {
            self.tracker.receive(marker);
        }
        let is_due = assignment.requests > self.answered || self.due_at <= Instant::now();
        if is_due && self.tracker.may_send(Timestamp::now()) {
            self.answered = assignment.requests;
            self.tracker.report.fault = within(DEADLINE, "The marker", self.send(database, broker))
                .await
                .err();
            self.due_at = Instant::now() + UNASKED_EVERY;
        }
        match self.tracker.report.silent_since {
            Some(since) if since + LATE > Timestamp::now() => POLL_EVERY,
            Some(_) => 10 * POLL_EVERY,
            None => self.due_at - Instant::now(),
        }
    }

    async fn send(&mut self, database: &Database, broker: &Arc<Broker>) -> Result<()> {
        if !self
            .reader
            .as_ref()
            .is_some_and(|(known, _)| Arc::ptr_eq(known, broker))
        {
            self.reader = Some((
                broker.clone(),
                MarkerReader::new(&broker.cluster, &self.names.markers_topic()).await?,
            ));
            self.tracker.forget_outstanding();
        }
        let now = Timestamp::now();
        let ticket = database.mark(&self.names, &now.to_string()).await?;
        let xid = ticket.number.0 - ticket.first_number.0;
        let site = Site {
            id: ticket.source,
            lineage: ticket.lineage,
        };
        self.tracker.sent(
            now,
            MarkerTicket {
                site,
                xid,
                number: ticket.number,
            },
        );
        Ok(())
    }
}
