//! Tells the operator that an indexer is alive, with its troubles and its lag.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::context::Indexer;
use crate::{api::Reason, fault::Fault, protocol::records::HealthReport, verify::lag::Lags};

const LAG_WINDOW: Duration = Duration::from_secs(300);
/// Long enough to hold a whole batch, in most cases.
const EFFORT_WINDOW: Duration = Duration::from_secs(5);
/// A write of one small record takes longer only if it has to wait its turn.
const QUEUED: Duration = Duration::from_millis(300);

/// Writes the pulse when it has changed, and often enough in any case to show that the indexer is alive.
pub(super) async fn run(indexer: Arc<Indexer>, pod: String) {
    let (mut earlier, mut window) = (Lags::default(), Instant::now());
    let mut sent: Option<(Instant, HealthReport)> = None;
    let (mut efforts, mut efforts_at, mut was_queued) = (BTreeMap::new(), Instant::now(), false);
    loop {
        // The start of a busy time is told at once.
        if efforts.is_empty() || efforts_at.elapsed() > EFFORT_WINDOW {
            (efforts, efforts_at) = (indexer.health.efforts(), Instant::now());
        }
        if window.elapsed() > LAG_WINDOW {
            (earlier, window) = (
                std::mem::take(&mut *indexer.health.lags.lock()),
                Instant::now(),
            );
        }
        let warnings = indexer.reader.database.failing_joins(&indexer.layout.plan);
        let mut pulse = HealthReport {
            trouble: indexer.health.trouble(),
            lags: earlier.clone(),
            warnings,
            efforts: efforts.clone(),
            was_queued,
            model_trouble: indexer.health.model_trouble.lock().clone(),
        };
        pulse.lags.merge(&indexer.health.lags.lock());
        if sent
            .as_ref()
            .is_none_or(|(at, sent)| *sent != pulse || at.elapsed() > Duration::from_secs(10))
        {
            let start = Instant::now();
            let written = indexer.ledger.record_health(&pod, &pulse).await;
            was_queued = start.elapsed() > QUEUED;
            sent = written.ok().map(|()| (Instant::now(), pulse));
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// The last pulse of a process that is about to exit.
pub(super) async fn report_panic(indexer: &Indexer, pod: &str) {
    let message = format!(
        "Indexer {pod} has met a bug of its own, and restarts. Report it, with the panic from `kubectl logs --previous`."
    );
    let pulse = HealthReport {
        trouble: Some(Fault::new(Reason::InternalError, message)),
        ..HealthReport::default()
    };
    if let Err(fault) = indexer.ledger.record_final_health(pod, &pulse).await {
        tracing::warn!("cannot report the panic: {fault}");
    }
}
