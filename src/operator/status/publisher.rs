//! Writes status when it is worth a write, and sends events.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    conditions::{self, Grace},
    fields::{self, steady_part},
    transitions,
};
use crate::{
    api::{Condition, IndexPipeline, Reason, Status},
    fault::Fault,
    operator::{
        model::{Area, Event, View},
        services::{Counts, Services},
    },
};

/// How often live figures alone are worth a write.
const WHILE_WORKING: Duration = Duration::from_secs(1);
const WHILE_IDLE: Duration = Duration::from_secs(14);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// See `Grace`.
const WARM_UP: Duration = Duration::from_secs(10);
const WITHOUT_STATE: Duration = Duration::from_secs(15);
/// A panic is likely to come again, and `Ready` must not turn true in between.
const AFTER_A_PANIC: Duration = Duration::from_secs(45);

pub struct Publisher {
    written: Status,
    written_at: Timestamp,
    /// Set while writes fail.
    failed_at: Option<Timestamp>,
    failures: u64,
    warming_since: Option<Timestamp>,
    had_state_at: Option<Timestamp>,
    panicked_at: Option<Timestamp>,
}

impl Publisher {
    pub fn new(pipeline: &IndexPipeline, now: Timestamp) -> Self {
        let written = pipeline.status.clone().unwrap_or_default();
        let was_capturing = written
            .condition("Capturing")
            .is_some_and(Condition::is_true);
        let warming_since = was_capturing.then_some(now);
        Self {
            written,
            written_at: now,
            failed_at: None,
            failures: 0,
            warming_since,
            had_state_at: None,
            panicked_at: None,
        }
    }

    pub async fn publish(
        &mut self,
        services: &impl Services,
        view: View<'_>,
        mut events: Vec<Event>,
    ) {
        let grace = self.grace(view);
        let mut status = fields::of(view, &self.written, grace);
        if !view.is_older(self.panicked_at, AFTER_A_PANIC) {
            status.conditions =
                conditions::after_a_panic(view.pipeline, &self.written.conditions, view.now);
        }
        if self.is_due(view, &status) {
            events.extend(self.write(services, view.pipeline, &status, view.now).await);
        }
        let counts = Counts {
            repaired: view.memory.repaired,
            status_write_failures: self.failures,
        };
        services.measure(view.pipeline, &status, counts);
        for event in events {
            services.send_event(view.pipeline, &event).await;
        }
    }

    /// It judges nothing, since the judging may be what panicked.
    pub async fn report_panic(&mut self, services: &impl Services, pipeline: &IndexPipeline) {
        let now = services.now();
        self.panicked_at = Some(now);
        let conditions = conditions::after_a_panic(pipeline, &self.written.conditions, now);
        let status = Status {
            observed_generation: pipeline.generation(),
            conditions,
            ..self.written.clone()
        };
        services.measure(
            pipeline,
            &status,
            Counts {
                repaired: 0,
                status_write_failures: self.failures,
            },
        );
        for event in self.write(services, pipeline, &status, now).await {
            services.send_event(pipeline, &event).await;
        }
    }

    /// Gives the events that tell of the write, or of its failure.
    async fn write(
        &mut self,
        services: &impl Services,
        pipeline: &IndexPipeline,
        status: &Status,
        now: Timestamp,
    ) -> Vec<Event> {
        if let Err(fault) = services.write_status(pipeline, status).await {
            return self.note_failure(&fault, now).into_iter().collect();
        }
        let events = transitions::events(&self.written, status);
        self.written = status.clone();
        self.written_at = now;
        self.failed_at = None;
        events
    }

    fn grace(&mut self, view: View) -> Grace {
        let has_news = self.written.observed_generation != view.pipeline.generation()
            || view.state.capture.reset.is_some();
        let is_warm = view
            .state
            .joined()
            .all(|revision| view.current_as_of(revision).is_some());
        if has_news || is_warm || view.is_older(self.warming_since, WARM_UP) {
            self.warming_since = None;
        }
        if view.fault(&[Area::State]).is_none() {
            self.had_state_at = Some(view.now);
        }
        Grace {
            is_warming_up: self.warming_since.is_some(),
            had_state_lately: !view.is_older(self.had_state_at, WITHOUT_STATE),
        }
    }

    fn is_due(&self, view: View, status: &Status) -> bool {
        // A write that failed may have landed, so what is stored is not known.
        if let Some(failed_at) = self.failed_at {
            return view.since(failed_at) >= RETRY_AFTER;
        }
        let was_wiped = view
            .pipeline
            .status
            .as_ref()
            .is_none_or(|stored| stored.conditions.is_empty());
        // The cause of a lag may come out, or change, from one observation to the next.
        let is_lagging = status
            .conditions
            .iter()
            .any(|condition| condition.reason == Reason::Lagging.as_str());
        let awaits_vectors = view
            .state
            .joined()
            .any(|revision| view.vector_queue(revision).is_some());
        let interval = if view.state.has_run() || is_lagging || awaits_vectors {
            WHILE_WORKING
        } else {
            WHILE_IDLE
        };
        if view.since(self.written_at) > interval {
            return was_wiped || *status != self.written;
        }
        steady_part(status) != steady_part(&self.written)
    }

    /// Gives an event for the first of a series.
    fn note_failure(&mut self, fault: &Fault, now: Timestamp) -> Option<Event> {
        self.failures += 1;
        let is_first = self.failed_at.replace(now).is_none();
        is_first.then(|| {
            Event::warning(
                "StatusNotWritten",
                format!("Status is out of date until it can be written. {fault}"),
            )
        })
    }
}
