//! Collects what an indexer's loops tell of themselves.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use super::{metrics::Metrics, timesheet::Timesheet, trouble::Trouble};
use crate::{
    api::Names,
    fault::Fault,
    protocol::records::{IndexerLoop, TimeSpent},
    source::ticket::Ticket,
    sync::{
        contracts::{Activity, Counted, Monitor, Traffic},
        write::pace,
    },
    verify::lag::Lags,
};

/// Every call has a shorter deadline, so a loop that has not come round for this long never will.
const STUCK_AFTER: Duration = Duration::from_secs(240);

pub struct Health {
    pub metrics: Metrics,
    pub lags: Mutex<Lags>,
    loops: Mutex<BTreeMap<IndexerLoop, LoopState>>,
    last_changes: Mutex<Option<IndexedBatch>>,
    model_trouble: Mutex<Option<Fault>>,
}

#[derive(Default)]
struct LoopState {
    /// When the loop last came round. `None` while it waits for work, which may take any time.
    progressed_at: Option<Instant>,
    trouble: Option<Trouble>,
    timesheet: Timesheet,
}

struct IndexedBatch {
    indexed_at: Instant,
    longest_lag: Duration,
}

impl Health {
    pub fn new(names: &Names, revision: &str) -> (Arc<Self>, Registry) {
        let (metrics, registry) = Metrics::new(names, revision);
        let health = Self {
            metrics,
            lags: Mutex::default(),
            loops: Mutex::default(),
            last_changes: Mutex::default(),
            model_trouble: Mutex::default(),
        };
        (Arc::new(health), registry)
    }

    pub fn monitor(self: &Arc<Self>, indexer_loop: IndexerLoop) -> Arc<dyn Monitor> {
        Arc::new(LoopMonitor {
            health: self.clone(),
            indexer_loop,
        })
    }

    /// Returns a fault that has kept a loop from working for a while.
    pub fn trouble(&self) -> Option<Fault> {
        for (&indexer_loop, state) in self.loops.lock().iter() {
            if let Some(trouble) = &state.trouble
                && trouble.is_worth_telling(indexer_loop, Instant::now())
            {
                return Some(trouble.fault.clone());
            }
        }
        None
    }

    pub fn model_trouble(&self) -> Option<Fault> {
        self.model_trouble.lock().clone()
    }

    pub fn set_model_trouble(&self, trouble: Option<Fault>) {
        *self.model_trouble.lock() = trouble;
    }

    /// Returns where the time of each busy loop has gone since the last call.
    pub fn take_time_spent(&self) -> BTreeMap<IndexerLoop, TimeSpent> {
        let mut by_loop = BTreeMap::new();
        for (&indexer_loop, state) in self.loops.lock().iter_mut() {
            // Only these loops can leave messages waiting in Kafka.
            if matches!(indexer_loop, IndexerLoop::Changes | IndexerLoop::Work)
                && let Some(spent) = state.timesheet.turn(Instant::now())
            {
                by_loop.insert(indexer_loop, spent);
            }
        }
        by_loop
    }

    /// Describes a loop that is stuck, for the liveness probe. A loop that retries through an outage is
    /// not stuck, since a restart would not help it.
    pub fn stuck_loop(&self, now: Instant) -> Option<String> {
        for (indexer_loop, state) in self.loops.lock().iter() {
            if state
                .progressed_at
                .is_some_and(|at| now.saturating_duration_since(at) > STUCK_AFTER)
            {
                let seconds = STUCK_AFTER.as_secs();
                return Some(format!(
                    "the {indexer_loop:?} loop has not moved for {seconds} s"
                ));
            }
        }
        None
    }
}

struct LoopMonitor {
    health: Arc<Health>,
    indexer_loop: IndexerLoop,
}

impl LoopMonitor {
    fn with_state<T>(&self, change: impl FnOnce(&mut LoopState) -> T) -> T {
        change(
            self.health
                .loops
                .lock()
                .entry(self.indexer_loop)
                .or_default(),
        )
    }

    /// Notes a fault, and logs it unless it is a repeat. Returns how long to pause.
    fn note_fault(&self, fault: Fault) -> Duration {
        let now = Instant::now();
        self.with_state(|state| {
            let earlier = state.trouble.as_ref();
            let is_repeat = earlier.is_some_and(|earlier| earlier.fault == fault && !earlier.is_forgotten(now));
            if !is_repeat {
                tracing::warn!(lane = ?self.indexer_loop, reason = fault.reason.as_str(), "{fault}");
            }
            let trouble = Trouble::after(earlier, fault, now);
            state.trouble.insert(trouble).pause()
        })
    }
}

#[async_trait]
impl Monitor for LoopMonitor {
    async fn back_off(&self, fault: Fault) {
        let pause = self.note_fault(fault);
        self.health.metrics.retries.inc();
        self.note_progress();
        tokio::time::sleep(pause).await;
    }

    fn note_success(&self) {
        if self.with_state(|state| state.trouble.take()).is_some() {
            tracing::info!(lane = ?self.indexer_loop, "recovered");
        }
    }

    fn note_progress(&self) {
        self.with_state(|state| state.progressed_at = Some(Instant::now()));
    }

    fn switch_to(&self, activity: Activity) -> Activity {
        let now = Instant::now();
        self.with_state(|state| {
            let former_activity = state.timesheet.switch(activity, now);
            if activity == Activity::Idle {
                state.progressed_at = None;
            } else if former_activity == Activity::Idle {
                state.progressed_at = Some(now);
            }
            former_activity
        })
    }

    fn count(&self, counted: Counted, amount: usize) {
        let metrics = &self.health.metrics;
        let counter = match counted {
            Counted::Events => &metrics.events,
            Counted::SkippedEvents => &metrics.skipped_events,
            Counted::Queries => &metrics.queries,
            Counted::TransformedDocuments => &metrics.transformed,
            Counted::WrittenDocuments => &metrics.written,
            Counted::RejectedDocuments => &metrics.rejected,
            Counted::BuiltDocuments => {
                self.with_state(|state| state.timesheet.add_documents(amount));
                return;
            }
        };
        counter.inc_by(amount as u64);
    }

    fn note_indexed(&self, committed_micros: &[i64], ticket: &Ticket) {
        // Commit times are by the database's clock, so the time now is reckoned from the ticket's.
        let since_ticket = ticket.taken.elapsed();
        let mut longest_lag = Duration::ZERO;
        let mut lags = self.health.lags.lock();
        for &committed in committed_micros {
            let micros_until_ticket = ticket.micros.saturating_sub(committed).max(0);
            let lag = Duration::from_micros(micros_until_ticket as u64) + since_ticket;
            self.health.metrics.lag.observe(lag.as_secs_f64());
            lags.commit_to_index.record(lag);
            longest_lag = longest_lag.max(lag);
        }

        if self.indexer_loop == IndexerLoop::Changes {
            *self.health.last_changes.lock() = Some(IndexedBatch {
                indexed_at: Instant::now(),
                longest_lag,
            });
        }
    }

    fn traffic(&self) -> Traffic {
        match &*self.health.last_changes.lock() {
            Some(batch) => pace::traffic(batch.indexed_at.elapsed(), batch.longest_lag),
            None => Traffic::Quiet,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::serve;

    #[tokio::test]
    async fn the_probe_fails_for_a_stuck_loop_and_not_for_an_idle_one() {
        let (health, registry) = Health::new(&Names::new("n", "p", "a"), "r");
        let later = Instant::now() + 2 * STUCK_AFTER;
        let address = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        let probed = health.clone();
        serve::probes_and_metrics(&address, registry, move || probed.stuck_loop(later))
            .await
            .unwrap();
        let probe = async || {
            reqwest::get(format!("http://{address}/healthz"))
                .await
                .unwrap()
                .status()
                .as_u16()
        };

        let monitor = health.monitor(IndexerLoop::Changes);
        monitor.switch_to(Activity::Computing);
        assert_eq!(health.stuck_loop(Instant::now()), None);
        assert_eq!(probe().await, 503);
        monitor.switch_to(Activity::Idle);
        assert_eq!(probe().await, 200);
    }
}
