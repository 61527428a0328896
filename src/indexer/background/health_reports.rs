//! Tells the operator that an indexer is alive, with its troubles and its lag.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::{
    api::Reason,
    document::plan::Plan,
    fault::Fault,
    indexer::health::Health,
    ledger::Ledger,
    protocol::records::{HealthReport, IndexerLoop, PROTOCOL, TimeSpent},
    source::Database,
    verify::lag::Lags,
};

const CHECK_EVERY: Duration = Duration::from_secs(2);
/// A report that has not changed is still written this often, to show that the indexer is alive.
const REPEAT_EVERY: Duration = Duration::from_secs(10);
/// A report has the lags of the present period of this length, and of the period before it.
const LAG_PERIOD: Duration = Duration::from_secs(300);
/// In most cases this is long enough to hold a whole batch.
const TIME_SPENT_PERIOD: Duration = Duration::from_secs(5);
/// The write of one small record takes longer than this only if it waits in the engine's queue.
const QUEUED_AFTER: Duration = Duration::from_millis(300);

pub struct HealthReporter {
    pub health: Arc<Health>,
    pub ledger: Ledger,
    pub database: Database,
    pub plan: Plan,
    pub pod: String,
}

/// The figures of a period that has ended.
struct LastPeriod<T> {
    figures: T,
    ended_at: Instant,
}

impl<T> LastPeriod<T> {
    fn ending_now(figures: T) -> Self {
        Self {
            figures,
            ended_at: Instant::now(),
        }
    }
}

impl HealthReporter {
    pub async fn run(self: Arc<Self>) {
        let mut lags = LastPeriod::ending_now(Lags::default());
        let mut time_spent = LastPeriod::ending_now(BTreeMap::new());
        let mut last_written: Option<HealthReport> = None;
        let mut last_written_at = Instant::now();
        let mut was_queued = false;
        loop {
            // While no loop is busy, each turn ends a period, so that a busy time is told at once.
            if time_spent.figures.is_empty() || time_spent.ended_at.elapsed() > TIME_SPENT_PERIOD {
                time_spent = LastPeriod::ending_now(self.health.take_time_spent());
            }
            if lags.ended_at.elapsed() > LAG_PERIOD {
                lags = LastPeriod::ending_now(mem::take(&mut *self.health.lags.lock()));
            }

            let report = self.report(&lags.figures, &time_spent.figures, was_queued);
            if last_written.as_ref() != Some(&report) || last_written_at.elapsed() > REPEAT_EVERY {
                let started_at = Instant::now();
                let written = self.ledger.record_health(&self.pod, &report).await;
                was_queued = started_at.elapsed() > QUEUED_AFTER;
                last_written = written.is_ok().then_some(report);
                last_written_at = Instant::now();
            }
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }

    /// Writes the last report of a process that is about to exit.
    pub async fn report_panic(&self) {
        let message = format!(
            "Indexer {} has met a bug of its own, and restarts. Report it, with the panic from \
             `kubectl logs --previous`.",
            self.pod
        );
        let report = HealthReport {
            protocol: PROTOCOL,
            trouble: Some(Fault::new(Reason::InternalError, message)),
            ..HealthReport::default()
        };
        if let Err(fault) = self.ledger.record_final_health(&self.pod, &report).await {
            tracing::warn!("cannot report the panic: {fault}");
        }
    }

    fn report(
        &self,
        earlier_lags: &Lags,
        time_spent: &BTreeMap<IndexerLoop, TimeSpent>,
        was_queued: bool,
    ) -> HealthReport {
        let mut lags = earlier_lags.clone();
        lags.merge(&self.health.lags.lock());
        HealthReport {
            protocol: PROTOCOL,
            trouble: self.health.trouble(),
            lags,
            warnings: self.database.failing_joins(&self.plan),
            efforts: time_spent.clone(),
            was_queued,
            model_trouble: self.health.model_trouble(),
        }
    }
}
