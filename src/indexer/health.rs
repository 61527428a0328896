//! An indexer's metrics, troubles and lag.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

use super::{
    pace::Traffic,
    timesheet::{Activity, Timesheet},
};
use crate::{
    api::{Embedding, Names},
    embedding::Meter,
    fault::{Fault, Result},
    protocol::records::{IndexerLoop, TimeSpent},
    source::ticket::Ticket,
    verify::lag::Lags,
};

/// A shorter trouble is routine, and stays out of status.
const WORTH_TELLING: Duration = Duration::from_secs(5);
/// Longer than any one attempt. A fault that has not come again by then was about work that has been given up.
const FORGOTTEN: Duration = Duration::from_secs(70);
/// Every call has a shorter deadline, so a loop that has not come round for this long never will.
const STUCK: Duration = Duration::from_secs(240);
const LAG_BUCKETS: [f64; 13] = [
    0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 1800.0,
];

struct Trouble {
    since: Instant,
    last: Instant,
    fault: Fault,
}

type ByEmbedding = Family<[(&'static str, String); 2], Counter>;

pub struct Health {
    pub events: Counter,
    pub skipped: Counter,
    pub written: Counter,
    pub rejected: Counter,
    pub queries: Counter,
    retries: Counter,
    model_texts: ByEmbedding,
    model_tokens: ByEmbedding,
    model_failures: ByEmbedding,
    pub model_trouble: Mutex<Option<Fault>>,
    lag: Histogram,
    troubles: Mutex<BTreeMap<IndexerLoop, Trouble>>,
    /// When each loop that has work in hand last came round.
    beats: Mutex<BTreeMap<IndexerLoop, Instant>>,
    timesheets: Mutex<BTreeMap<IndexerLoop, Timesheet>>,
    /// When the last batch of changes was indexed, and its lag.
    last_changes: Mutex<Option<(Instant, Duration)>>,
    pub lags: Mutex<Lags>,
}

impl Health {
    pub fn new(names: &Names, revision: &str) -> (Self, Registry) {
        let labels = [("pipeline", names.owner()), ("revision", revision.into())];
        let mut registry = Registry::with_prefix_and_labels(
            "indexpipe",
            labels
                .into_iter()
                .map(|(key, value)| (key.into(), value.into())),
        );
        let lag = Histogram::new(LAG_BUCKETS);
        registry.register(
            "commit_to_index_seconds",
            "From a change's commit until the engine acknowledged it",
            lag.clone(),
        );
        let mut by_embedding = |name, help| {
            let family = ByEmbedding::default();
            registry.register(name, help, family.clone());
            family
        };
        let model_texts =
            by_embedding("embedding_texts", "Texts for which the model gave a vector");
        let model_tokens =
            by_embedding("embedding_tokens", "Tokens that the model counted in them");
        let model_failures = by_embedding("embedding_failures", "Times that the model failed");
        let mut counter = |name, help| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        let health = Self {
            events: counter("events", "Change events read"),
            skipped: counter(
                "events_skipped",
                "Change events that touched no column in use",
            ),
            written: counter(
                "documents_written",
                "Writes and deletes that the engine acknowledged",
            ),
            rejected: counter("documents_rejected", "Times that a document was rejected"),
            queries: counter("source_queries", "Queries on the source's tables"),
            retries: counter("retries", "Times that work was put off because of a fault"),
            model_texts,
            model_tokens,
            model_failures,
            model_trouble: Mutex::default(),
            lag,
            troubles: Mutex::default(),
            beats: Mutex::default(),
            timesheets: Mutex::default(),
            last_changes: Mutex::default(),
            lags: Mutex::default(),
        };
        (health, registry)
    }

    pub fn meter(&self, embedding: &Embedding) -> Meter {
        let labels = [
            ("field", embedding.field.clone()),
            ("model", embedding.model.clone()),
        ];
        let labels = labels.map(|(name, value)| (name, value.replace(['"', '\\', '\n'], "_")));
        let counter = |family: &ByEmbedding| family.get_or_create(&labels).clone();
        Meter {
            texts: counter(&self.model_texts),
            tokens: counter(&self.model_tokens),
            failures: counter(&self.model_failures),
        }
    }

    /// Commit times are by the database's clock, so the time now is taken from a ticket.
    pub fn indexed(&self, lane: IndexerLoop, committed_micros: &[i64], ticket: &Ticket) {
        let (mut lags, since_ticket, mut longest) =
            (self.lags.lock(), ticket.taken.elapsed(), Duration::ZERO);
        for committed in committed_micros {
            let lag = Duration::from_micros(ticket.micros.saturating_sub(*committed).max(0) as u64)
                + since_ticket;
            self.lag.observe(lag.as_secs_f64());
            lags.commit_to_index.record(lag);
            longest = longest.max(lag);
        }
        if lane == IndexerLoop::Changes {
            *self.last_changes.lock() = Some((Instant::now(), longest));
        }
    }

    pub fn traffic(&self) -> Traffic {
        Traffic::of(
            self.last_changes
                .lock()
                .map(|(at, lag)| (at.elapsed(), lag)),
        )
    }

    pub fn beat(&self, lane: IndexerLoop) {
        self.beats.lock().insert(lane, Instant::now());
    }

    /// The loop waits for work, which may take any time.
    pub fn rest(&self, lane: IndexerLoop) {
        self.beats.lock().remove(&lane);
        self.switch(lane, Activity::Idle);
    }

    /// The loop has work in hand.
    pub fn wake(&self, lane: IndexerLoop) {
        self.beat(lane);
        self.switch(lane, Activity::Computing);
    }

    fn switch(&self, lane: IndexerLoop, activity: Activity) -> Activity {
        self.timesheets
            .lock()
            .entry(lane)
            .or_default()
            .switch(activity, Instant::now())
    }

    /// Counts the time that a call takes towards an activity.
    pub async fn during<T>(
        &self,
        lane: IndexerLoop,
        activity: Activity,
        call: impl Future<Output = T>,
    ) -> T {
        let former = self.switch(lane, activity);
        let answer = call.await;
        self.switch(lane, former);
        answer
    }

    pub fn built(&self, lane: IndexerLoop, documents: usize) {
        self.timesheets.lock().entry(lane).or_default().documents += documents as u64;
    }

    /// Since the last call.
    pub fn efforts(&self) -> BTreeMap<IndexerLoop, TimeSpent> {
        let mut sheets = self.timesheets.lock();
        // Only the other two have a part in the lag.
        sheets.remove(&IndexerLoop::Vectors);
        sheets
            .iter_mut()
            .filter_map(|(lane, sheet)| Some((*lane, sheet.turn(Instant::now())?)))
            .collect()
    }

    /// A loop that retries through an outage is alive: a restart would not help it.
    pub fn stuck(&self, now: Instant) -> Option<String> {
        let beats = self.beats.lock();
        let (lane, _) = beats
            .iter()
            .find(|(_, beat)| now.saturating_duration_since(**beat) > STUCK)?;
        Some(format!(
            "the {lane:?} loop has not moved for {} s",
            STUCK.as_secs()
        ))
    }

    /// Tries until it succeeds.
    pub async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        lane: IndexerLoop,
        attempt: impl Fn() -> F,
    ) -> T {
        loop {
            self.beat(lane);
            match attempt().await {
                Ok(value) => return value,
                Err(fault) => self.back_off(lane, fault).await,
            }
        }
    }

    /// Notes the fault, and pauses for longer the longer the trouble has lasted.
    pub async fn back_off(&self, lane: IndexerLoop, fault: Fault) {
        let since = {
            let mut troubles = self.troubles.lock();
            let known = troubles
                .get(&lane)
                .filter(|known| known.last.elapsed() < FORGOTTEN);
            if known.is_none_or(|known| known.fault != fault) {
                tracing::warn!(?lane, reason = fault.reason.as_str(), "{fault}");
            }
            let since = known.map_or_else(Instant::now, |known| known.since);
            troubles.insert(
                lane,
                Trouble {
                    since,
                    last: Instant::now(),
                    fault,
                },
            );
            since
        };
        self.retries.inc();
        self.beat(lane);
        tokio::time::sleep(
            (since.elapsed() / 2).clamp(Duration::from_millis(50), Duration::from_secs(3)),
        )
        .await;
    }

    pub fn recovered(&self, lane: IndexerLoop) {
        if self.troubles.lock().remove(&lane).is_some() {
            tracing::info!(?lane, "recovered");
        }
    }

    pub fn trouble(&self) -> Option<Fault> {
        // Changes are never given up, so their trouble lasts through the next attempt, which may hang.
        let is_lasting = |(lane, trouble): &(&IndexerLoop, &Trouble)| {
            let until = if **lane == IndexerLoop::Changes {
                Instant::now()
            } else {
                trouble.last
            };
            until - trouble.since > WORTH_TELLING && trouble.last.elapsed() < FORGOTTEN
        };
        self.troubles
            .lock()
            .iter()
            .find(is_lasting)
            .map(|(_, trouble)| trouble.fault.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn the_probe_fails_for_a_stuck_loop_and_not_for_an_idle_one() {
        let (health, registry) = Health::new(&Names::new("n", "p", "a"), "r");
        let (health, later) = (Arc::new(health), Instant::now() + 2 * STUCK);
        let address = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        let probed = health.clone();
        crate::net::serve::probes_and_metrics(&address, registry, move || probed.stuck(later))
            .await
            .unwrap();
        let probe = async || {
            reqwest::get(format!("http://{address}/healthz"))
                .await
                .unwrap()
                .status()
                .as_u16()
        };
        health.beat(IndexerLoop::Changes);
        assert_eq!(health.stuck(Instant::now()), None);
        assert_eq!(probe().await, 503);
        health.rest(IndexerLoop::Changes);
        assert_eq!(probe().await, 200);
    }
}
