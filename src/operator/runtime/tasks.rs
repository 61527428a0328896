//! Starts the guard and the markers' task of one pipeline, and connects its passes with them.

use std::time::Duration;

use jiff::Timestamp;
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::clients::Clients;
use crate::{
    api::Names,
    operator::{
        guard::{self, GuardAssignment},
        markers::{self, MarkerAssignment},
        model::{GuardOrders, GuardReport, MarkerOrders, MarkerReport},
    },
};

/// At rest, an observation waits this long for its own marker. Without the wait, it would report
/// the lag of the observation before.
const MARKER_ROUND_TRIP: Duration = Duration::from_millis(600);

/// The two tasks that run beside a pipeline's passes. They end when this value is dropped.
pub struct Tasks {
    names: Names,
    running: JoinSet<()>,
    guard_assignment: watch::Sender<GuardAssignment>,
    guard_reports: watch::Sender<GuardReport>,
    marker_assignment: watch::Sender<MarkerAssignment>,
    marker_reports: watch::Sender<MarkerReport>,
}

impl Tasks {
    pub fn start(names: Names) -> Self {
        let mut tasks = Self {
            names,
            running: JoinSet::new(),
            guard_assignment: watch::Sender::default(),
            guard_reports: watch::Sender::default(),
            marker_assignment: watch::Sender::default(),
            marker_reports: watch::Sender::default(),
        };
        tasks.revive();
        tasks
    }

    /// Starts both tasks anew, unless both are running.
    pub fn revive(&mut self) {
        let has_one_ended = self.running.try_join_next().is_some();
        if !has_one_ended && self.running.len() == 2 {
            return;
        }

        let guard = guard::run(
            self.names.database_object(),
            self.guard_assignment.subscribe(),
            self.guard_reports.clone(),
        );
        let markers = markers::run(
            self.names.clone(),
            self.marker_assignment.subscribe(),
            self.marker_reports.clone(),
        );
        self.running = JoinSet::new();
        self.running.spawn(guard.in_current_span());
        self.running.spawn(markers.in_current_span());
    }

    /// Gives the tasks the present clients. Where a client could not be made, the tasks keep the
    /// one that they have.
    ///
    /// Panics if a task has panicked, so that the pass's own recovery starts both tasks again.
    pub fn equip(&mut self, clients: &Clients) {
        let has_one_ended = self.running.try_join_next().is_some();
        assert!(!has_one_ended, "the guard or the markers have panicked");

        if let Ok(database) = clients.database_for_tasks() {
            self.guard_assignment
                .send_modify(|assignment| assignment.database = Some(database.clone()));
            self.marker_assignment
                .send_modify(|assignment| assignment.database = Some(database.clone()));
        }
        if let Ok(broker) = clients.broker() {
            self.marker_assignment
                .send_modify(|assignment| assignment.broker = Some(broker.clone()));
        }
    }

    pub fn direct_guard(&self, orders: GuardOrders) {
        self.guard_assignment
            .send_modify(|assignment| assignment.orders = orders);
    }

    /// Gives the markers' task its orders, and wakes the task only if they have changed.
    pub fn direct_markers(&self, orders: MarkerOrders) {
        self.marker_assignment.send_if_modified(|assignment| {
            let have_changed = assignment.orders != orders;
            assignment.orders = orders;
            have_changed
        });
    }

    /// Asks for a marker to be sent at once, and does not wait for it.
    pub fn ask_for_marker(&self) {
        self.marker_assignment
            .send_modify(|assignment| assignment.requests += 1);
    }

    /// Asks for a marker, and waits a moment for it to arrive.
    pub async fn await_marker(&self) {
        let asked_at = Timestamp::now();
        self.ask_for_marker();
        if !self.marker_assignment.borrow().orders.is_on {
            return;
        }

        let mut reports = self.marker_reports.subscribe();
        let arrival = reports.wait_for(|report| {
            let last_arrival = report.last_arrival.as_ref();
            last_arrival.is_some_and(|arrival| arrival.sent_at >= asked_at)
        });
        tokio::time::timeout(MARKER_ROUND_TRIP, arrival).await.ok();
    }

    pub fn guard_report(&self) -> GuardReport {
        self.guard_reports.borrow().clone()
    }

    pub fn marker_report(&self) -> MarkerReport {
        self.marker_reports.borrow().clone()
    }
}
