//! Writes status when it is worth a write, and sends events.
//!
//! Some figures, such as the lag, change in every pass. A change in those figures alone is written
//! only now and then, and any other change is written at once.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    conditions::{self, Grace},
    fields, transitions,
};
use crate::{
    api::{Condition, IndexPipeline, IndexStatus, Reason, Span, Status},
    fault::Fault,
    operator::{
        model::{Area, Event, View},
        services::{Counts, Services},
    },
};

/// How often the moving figures alone are worth a write while something is under way.
const INTERVAL_WHILE_WORKING: Duration = Duration::from_secs(1);
/// How often the moving figures alone are worth a write at other times.
const INTERVAL_WHILE_IDLE: Duration = Duration::from_secs(14);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The longest that `Grace::is_warming_up` lasts.
const WARM_UP_GRACE: Duration = Duration::from_secs(10);
/// The longest that `Grace::had_state_lately` lasts.
const NO_STATE_GRACE: Duration = Duration::from_secs(15);
/// How long the conditions go on reporting a panic. A panic is likely to come again, and `Ready`
/// must not turn true in between.
const REPORT_PANIC_FOR: Duration = Duration::from_secs(45);

pub struct Publisher {
    /// The status that was last written, by this process or the one before.
    written: Status,
    written_at: Timestamp,
    /// When the last write failed. This is `None` once a write has succeeded.
    failed_at: Option<Timestamp>,
    failed_writes: u64,
    /// When the process began to wait for its first marker. This is `None` once that wait is over.
    warming_since: Option<Timestamp>,
    /// When the state could last be read and saved.
    had_state_at: Option<Timestamp>,
    panicked_at: Option<Timestamp>,
}

impl Publisher {
    pub fn new(pipeline: &IndexPipeline, now: Timestamp) -> Self {
        let written = pipeline.status.clone().unwrap_or_default();
        let was_capturing = written
            .condition("Capturing")
            .is_some_and(Condition::is_true);
        let warming_since = if was_capturing { Some(now) } else { None };
        Self {
            written,
            written_at: now,
            failed_at: None,
            failed_writes: 0,
            warming_since,
            had_state_at: None,
            panicked_at: None,
        }
    }

    /// Works out the status, writes it if a write is due, and updates the metrics. Then sends the
    /// given events, and those about changed conditions.
    pub async fn publish(
        &mut self,
        services: &impl Services,
        view: View<'_>,
        mut events: Vec<Event>,
    ) {
        let grace = self.update_grace(view);
        let mut status = fields::of(view, &self.written, grace);
        let has_panicked_lately = !view.is_older(self.panicked_at, REPORT_PANIC_FOR);
        if has_panicked_lately {
            let previous = &self.written.conditions;
            status.conditions = conditions::after_a_panic(view.pipeline, previous, view.now);
        }

        if self.is_write_due(view, &status) {
            let events_of_write = self.write(services, view.pipeline, &status, view.now).await;
            events.extend(events_of_write);
        }

        let counts = Counts {
            repaired: view.memory.repaired,
            status_write_failures: self.failed_writes,
        };
        services.measure(view.pipeline, &status, counts);

        for event in events {
            services.send_event(view.pipeline, &event).await;
        }
    }

    /// Writes a status which says that a pass has panicked. No condition is judged for it, since
    /// the judging may be what panicked.
    pub async fn report_panic(&mut self, services: &impl Services, pipeline: &IndexPipeline) {
        let now = services.now();
        self.panicked_at = Some(now);
        let status = Status {
            observed_generation: pipeline.generation(),
            conditions: conditions::after_a_panic(pipeline, &self.written.conditions, now),
            ..self.written.clone()
        };

        let counts = Counts {
            repaired: 0,
            status_write_failures: self.failed_writes,
        };
        services.measure(pipeline, &status, counts);

        let events = self.write(services, pipeline, &status, now).await;
        for event in events {
            services.send_event(pipeline, &event).await;
        }
    }

    /// Writes the status, and returns the events that tell of its changes or of the write's
    /// failure.
    async fn write(
        &mut self,
        services: &impl Services,
        pipeline: &IndexPipeline,
        status: &Status,
        now: Timestamp,
    ) -> Vec<Event> {
        if let Err(fault) = services.write_status(pipeline, status).await {
            return self.note_failure(&fault, now);
        }

        let events = transitions::events(&self.written, status);
        self.written = status.clone();
        self.written_at = now;
        self.failed_at = None;
        events
    }

    /// Counts a failed write. Returns an event only for the first failure of a series.
    fn note_failure(&mut self, fault: &Fault, now: Timestamp) -> Vec<Event> {
        let was_failing = self.failed_at.is_some();
        self.failed_at = Some(now);
        self.failed_writes += 1;
        if was_failing {
            return Vec::new();
        }

        let message = format!("Status is out of date until it can be written. {fault}");
        vec![Event::warning("StatusNotWritten", message)]
    }

    /// Ends each period of grace that is over, and returns the grace that is left.
    fn update_grace(&mut self, view: View) -> Grace {
        let has_new_spec = self.written.observed_generation != view.pipeline.generation();
        let is_resetting = view.state.capture.reset.is_some();
        let is_warm = view
            .state
            .joined()
            .all(|revision| view.current_as_of(revision).is_some());
        let has_timed_out = view.is_older(self.warming_since, WARM_UP_GRACE);
        if has_new_spec || is_resetting || is_warm || has_timed_out {
            self.warming_since = None;
        }

        if view.fault(&[Area::State]).is_none() {
            self.had_state_at = Some(view.now);
        }

        Grace {
            is_warming_up: self.warming_since.is_some(),
            had_state_lately: !view.is_older(self.had_state_at, NO_STATE_GRACE),
        }
    }

    fn is_write_due(&self, view: View, status: &Status) -> bool {
        // A write that failed may have landed, so the stored status is not known.
        if let Some(failed_at) = self.failed_at {
            return view.since(failed_at) >= RETRY_AFTER;
        }

        let are_figures_due = view.since(self.written_at) > figures_interval(view, status);
        if !are_figures_due {
            return steady_part(status) != steady_part(&self.written);
        }

        let stored = view.pipeline.status.as_ref();
        let was_wiped = stored.is_none_or(|stored| stored.conditions.is_empty());
        was_wiped || *status != self.written
    }
}

/// Returns how often a change in the moving figures alone is worth a write.
fn figures_interval(view: View, status: &Status) -> Duration {
    // The cause of a lag may come out, or change, from one observation to the next.
    let lagging = Reason::Lagging.as_str();
    let is_lagging = status
        .conditions
        .iter()
        .any(|condition| condition.reason == lagging);
    let awaits_vectors = view
        .state
        .joined()
        .any(|revision| view.vector_queue(revision).is_some());

    if view.state.has_awaited_run() || is_lagging || awaits_vectors {
        INTERVAL_WHILE_WORKING
    } else {
        INTERVAL_WHILE_IDLE
    }
}

/// Returns the status without the figures that move all the time.
fn steady_part(status: &Status) -> Status {
    let mut status = status.clone();
    for condition in &mut status.conditions {
        condition.message.clear();
    }
    let indices = [&mut status.live, &mut status.shadow, &mut status.previous];
    for index in indices.into_iter().flatten() {
        clear_moving_figures(index);
    }
    if let Some(spot_check) = &mut status.spot_check {
        spot_check.checked_at = Timestamp::UNIX_EPOCH;
        spot_check.checked = 0;
    }
    status.slot = None;
    status.binlog = None;
    status
}

fn clear_moving_figures(index: &mut IndexStatus) {
    index.lag = None;
    index.backlog = None;
    index.vector_lag = None;

    // For these two counts, it still matters whether they are zero.
    index.awaiting_vectors = index.awaiting_vectors.map(i64::signum);
    index.cut_texts = index.cut_texts.map(i64::signum);

    if let Some(oldest_unchecked) = &mut index.oldest_unchecked {
        *oldest_unchecked = Span::default();
    }
    if let Some(progress) = &mut index.progress {
        progress.rows = 0;
        progress.total = 0;
        progress.percent = 0;
        progress.remaining = None;
    }
}
