//! A pipeline's side of the two tasks that run beside its passes.

use std::time::Duration;

use jiff::Timestamp;
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::clients::Clients;
use crate::{
    api::Names,
    operator::{
        guard, markers,
        model::{GuardOrders, GuardReport, MarkerOrders, MarkerReport},
    },
};

/// At rest, an observation waits this long for its own marker, so that the lag it reports is not that of the observation before.
const ROUND_TRIP: Duration = Duration::from_millis(600);

/// They end when this is dropped.
pub struct Tasks {
    names: Names,
    running: JoinSet<()>,
    guard: watch::Sender<guard::GuardAssignment>,
    guard_reports: watch::Sender<GuardReport>,
    markers: watch::Sender<markers::MarkerAssignment>,
    marker_reports: watch::Sender<MarkerReport>,
}

impl Tasks {
    pub fn start(names: Names) -> Self {
        let mut tasks = Self {
            names,
            running: JoinSet::new(),
            guard: watch::Sender::default(),
            guard_reports: watch::Sender::default(),
            markers: watch::Sender::default(),
            marker_reports: watch::Sender::default(),
        };
        tasks.revive();
        tasks
    }

    /// Starts both anew, unless both are running.
    pub fn revive(&mut self) {
        if self.running.try_join_next().is_none() && self.running.len() == 2 {
            return;
        }
        let guard = guard::run(
            self.names.database_object(),
            self.guard.subscribe(),
            self.guard_reports.clone(),
        );
        let markers = markers::run(
            self.names.clone(),
            self.markers.subscribe(),
            self.marker_reports.clone(),
        );
        self.running = JoinSet::new();
        self.running.spawn(guard.in_current_span());
        self.running.spawn(markers.in_current_span());
    }

    /// They keep the clients that they have if there are no better ones.
    pub fn equip(&mut self, clients: &Clients) {
        assert!(
            self.running.try_join_next().is_none(),
            "the guard or the markers have panicked"
        );
        if let Ok(database) = clients.database_for_tasks() {
            self.guard
                .send_modify(|assignment| assignment.database = Some(database.clone()));
            self.markers
                .send_modify(|assignment| assignment.database = Some(database.clone()));
        }
        if let Ok(broker) = clients.broker() {
            self.markers
                .send_modify(|assignment| assignment.broker = Some(broker.clone()));
        }
    }

    pub fn direct_guard(&self, orders: GuardOrders) {
        self.guard
            .send_modify(|assignment| assignment.orders = orders);
    }

    pub fn direct_markers(&self, orders: MarkerOrders) {
        self.markers.send_if_modified(|assignment| {
            std::mem::replace(&mut assignment.orders, orders) != orders
        });
    }

    pub fn ask_for_marker(&self) {
        self.markers
            .send_modify(|assignment| assignment.requests += 1);
    }

    pub async fn await_marker(&self) {
        let asked_at = Timestamp::now();
        self.ask_for_marker();
        if !self.markers.borrow().orders.is_on {
            return;
        }
        let has_arrived = |report: &MarkerReport| {
            report
                .last_arrival
                .as_ref()
                .is_some_and(|arrival| arrival.sent_at >= asked_at)
        };
        tokio::time::timeout(
            ROUND_TRIP,
            self.marker_reports.subscribe().wait_for(has_arrived),
        )
        .await
        .ok();
    }

    pub fn guard_report(&self) -> GuardReport {
        self.guard_reports.borrow().clone()
    }

    pub fn marker_report(&self) -> MarkerReport {
        self.marker_reports.borrow().clone()
    }
}
