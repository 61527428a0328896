//! Sends markers through the database's log, and watches them arrive in Kafka.
//!
//! The markers have a task of their own, so that no other service can hold them up.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};

use super::{
    decide::capture::tracker::Tracker,
    model::{MarkerOrders, MarkerReport, MarkerTicket},
    runtime::{clients::brokers::Broker, deadline::within},
};
use crate::{
    api::Names, fault::Result, protocol::lineage::Site, source::Database, stream::MarkerReader,
};

/// How often a marker is sent when no pass asks for one. This is a little longer than the time
/// between two observations at rest, each of which does ask.
const SEND_UNASKED_EVERY: Duration = Duration::from_millis(5500);
/// How often the markers topic is polled while a marker is on its way.
const POLL_EVERY: Duration = Duration::from_millis(25);
/// Once a marker has been on its way for this long, the topic is polled less often.
const LATE_AFTER: Duration = Duration::from_secs(2);
const POLL_LATE_MARKER_EVERY: Duration = Duration::from_millis(250);
const DEADLINE: Duration = Duration::from_secs(30);

/// What the passes of a pipeline give to its markers' task.
#[derive(Clone, Default)]
pub struct MarkerAssignment {
    pub orders: MarkerOrders,
    /// A pass raises this counter to ask for a marker at once.
    pub requests: u64,
    pub database: Option<Database>,
    pub broker: Option<Arc<Broker>>,
}

/// Sends and receives markers until the sender of `assignments` is dropped.
pub async fn run(
    names: Names,
    mut assignments: watch::Receiver<MarkerAssignment>,
    reports: watch::Sender<MarkerReport>,
) {
    let mut markers = Markers {
        names,
        tracker: Tracker::default(),
        subscription: None,
        answered_requests: 0,
        next_due_at: Instant::now(),
    };
    loop {
        let assignment = assignments.borrow_and_update().clone();
        let pause = markers.step(&assignment).await;
        reports.send_replace(markers.tracker.report.clone());

        // A new assignment cuts the pause short.
        let woken = tokio::time::timeout(pause, assignments.changed()).await;
        if let Ok(Err(_sender_dropped)) = woken {
            return;
        }
    }
}

struct Markers {
    names: Names,
    tracker: Tracker,
    subscription: Option<Subscription>,
    /// The value that `MarkerAssignment::requests` had when the last marker was sent.
    answered_requests: u64,
    /// When a marker is sent even if no pass asks for one.
    next_due_at: Instant,
}

/// A reader of the markers topic, with the broker whose settings it was made from.
struct Subscription {
    broker: Arc<Broker>,
    reader: MarkerReader,
}

impl Markers {
    /// Receives the markers that have arrived, and sends one if one is due. Returns the time until
    /// the next step.
    async fn step(&mut self, assignment: &MarkerAssignment) -> Duration {
        let orders = assignment.orders;
        if orders.generation != self.tracker.report.generation {
            self.start_generation(orders.generation);
        }

        if orders.is_on
            && let Some(database) = &assignment.database
            && let Some(broker) = &assignment.broker
        {
            self.receive_arrivals();
            self.send_if_due(assignment.requests, database, broker)
                .await;
            self.time_until_next_step()
        } else {
            self.switch_off();
            SEND_UNASKED_EVERY
        }
    }

    fn start_generation(&mut self, generation: u64) {
        self.tracker = Tracker::new(generation);
        self.subscription = None;
        self.next_due_at = Instant::now();
    }

    fn switch_off(&mut self) {
        self.subscription = None;
        self.tracker.forget_outstanding();
        self.tracker.report.fault = None;
    }

    fn receive_arrivals(&mut self) {
        let Some(subscription) = &self.subscription else {
            return;
        };
        for marker in subscription.reader.arrived() {
            self.tracker.receive(marker);
        }
    }

    async fn send_if_due(&mut self, requests: u64, database: &Database, broker: &Arc<Broker>) {
        let is_requested = requests > self.answered_requests;
        let is_due = is_requested || self.next_due_at <= Instant::now();
        if !is_due || !self.tracker.may_send(Timestamp::now()) {
            return;
        }

        self.answered_requests = requests;
        let sent = within(DEADLINE, "The marker", self.send(database, broker)).await;
        self.tracker.report.fault = sent.err();
        self.next_due_at = Instant::now() + SEND_UNASKED_EVERY;
    }

    fn time_until_next_step(&self) -> Duration {
        match self.tracker.report.silent_since {
            Some(sent_at) if sent_at + LATE_AFTER > Timestamp::now() => POLL_EVERY,
            Some(_) => POLL_LATE_MARKER_EVERY,
            None => self.next_due_at - Instant::now(),
        }
    }

    async fn send(&mut self, database: &Database, broker: &Arc<Broker>) -> Result<()> {
        self.subscribe(broker).await?;

        let now = Timestamp::now();
        let ticket = database.mark(&self.names, &now.to_string()).await?;
        let marker_ticket = MarkerTicket {
            site: Site {
                id: ticket.source,
                lineage: ticket.lineage,
            },
            xid: ticket.number.0 - ticket.first_number.0,
            number: ticket.number,
        };
        self.tracker.sent(now, marker_ticket);
        Ok(())
    }

    /// Begins to read the markers topic through this broker, unless that is being done already.
    async fn subscribe(&mut self, broker: &Arc<Broker>) -> Result<()> {
        if let Some(subscription) = &self.subscription
            && Arc::ptr_eq(&subscription.broker, broker)
        {
            return Ok(());
        }

        let reader = MarkerReader::new(&broker.cluster, &self.names.markers_topic()).await?;
        self.subscription = Some(Subscription {
            broker: broker.clone(),
            reader,
        });
        self.tracker.forget_outstanding();
        Ok(())
    }
}
