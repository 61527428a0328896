//! The operator's metrics: each pipeline's latest status, as numbers.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::ResourceExt;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::{MetricType, gauge::Gauge},
    registry::Registry,
};

use crate::{
    api::{IndexPipeline, IndexStatus, Status},
    operator::{decide::pace::AT_REST, services::Counts},
};

type Labels = Vec<(&'static str, String)>;

#[derive(Debug, Default)]
struct Latest {
    owner: String,
    status: Status,
    max_lag_seconds: f64,
    counts: Counts,
    observed_at: Option<Instant>,
}

/// By uid.
#[derive(Clone, Debug, Default)]
struct Pipelines(Arc<Mutex<BTreeMap<String, Latest>>>);

pub struct Metrics {
    pub leader: Gauge,
    pipelines: Pipelines,
}

impl Metrics {
    pub fn new() -> (Self, Registry) {
        let metrics = Self {
            leader: Gauge::default(),
            pipelines: Pipelines::default(),
        };
        let mut registry = Registry::with_prefix("indexpipe");
        registry.register(
            "leader",
            "1 in the replica that acts",
            metrics.leader.clone(),
        );
        registry.register_collector(Box::new(metrics.pipelines.clone()));
        (metrics, registry)
    }

    pub fn observe(&self, pipeline: &IndexPipeline, status: &Status, counts: Counts) {
        let mut pipelines = self.pipelines.0.lock();
        let latest = pipelines
            .entry(pipeline.uid().unwrap_or_default())
            .or_default();
        latest.owner = pipeline.names().owner();
        latest.status = status.clone();
        latest.counts = counts;
        latest.observed_at = Some(Instant::now());
        latest.max_lag_seconds = pipeline.spec.cutover.max_lag().0.as_secs_f64();
    }

    pub fn forget(&self, uid: &str) {
        self.pipelines.0.lock().remove(uid);
    }
}

fn one(value: Option<f64>) -> Vec<(Labels, f64)> {
    value.map(|value| (Vec::new(), value)).into_iter().collect()
}

fn by_role(latest: &Latest, value: impl Fn(&IndexStatus) -> Option<f64>) -> Vec<(Labels, f64)> {
    let roles = [
        ("live", &latest.status.live),
        ("shadow", &latest.status.shadow),
        ("previous", &latest.status.previous),
    ];
    roles
        .into_iter()
        .filter_map(|(role, index)| Some((vec![("role", role.into())], value(index.as_ref()?)?)))
        .collect()
}

/// A pass that hangs must not freeze the figure.
fn lags(latest: &Latest) -> Vec<(Labels, f64)> {
    let overdue = latest.observed_at.map_or(Duration::ZERO, |at| {
        at.elapsed().saturating_sub(2 * AT_REST)
    });
    by_role(latest, |index| Some((index.lag?.0 + overdue).as_secs_f64()))
}

fn conditions(latest: &Latest) -> Vec<(Labels, f64)> {
    let each = latest.status.conditions.iter();
    each.map(|condition| {
        (
            vec![
                ("type", condition.kind.clone()),
                ("reason", condition.reason.clone()),
            ],
            f64::from(condition.is_true()),
        )
    })
    .collect()
}

fn differences(latest: &Latest) -> Vec<(Labels, f64)> {
    let kinds = latest.status.verification.iter().flat_map(|found| {
        [
            ("missing", found.missing),
            ("extra", found.extra),
            ("mismatched", found.mismatched),
        ]
    });
    kinds
        .map(|(kind, count)| (vec![("kind", kind.into())], count as f64))
        .collect()
}

type Samples = fn(&Latest) -> Vec<(Labels, f64)>;

const GAUGES: [(&str, &str, Samples); 15] = [
    ("condition", "1 while the condition is true", conditions),
    (
        "lag_seconds",
        "The most that a change which is not yet searchable can have waited",
        lags,
    ),
    ("max_lag_seconds", "The spec's cutover.maxLag", |latest| {
        one(Some(latest.max_lag_seconds))
    }),
    (
        "backlog_messages",
        "Change events and work items that wait in Kafka",
        |latest| by_role(latest, |index| Some(index.backlog? as f64)),
    ),
    ("documents", "Documents in the index", |latest| {
        by_role(latest, |index| Some(index.documents? as f64))
    }),
    (
        "rejected_documents",
        "Documents that are rejected",
        |latest| by_role(latest, |index| Some(index.rejected? as f64)),
    ),
    (
        "documents_awaiting_vectors",
        "Documents that wait for a vector",
        |latest| by_role(latest, |index| Some(index.awaiting_vectors? as f64)),
    ),
    (
        "vector_lag_seconds",
        "How long the first of those has waited",
        |latest| {
            by_role(latest, |index| {
                index
                    .awaiting_vectors
                    .map(|_| index.vector_lag.unwrap_or_default().0.as_secs_f64())
            })
        },
    ),
    (
        "progress_ratio",
        "How far the backfill, verification or sweep has come",
        |latest| {
            by_role(latest, |index| {
                Some(f64::from(index.progress.as_ref()?.percent) / 100.0)
            })
        },
    ),
    (
        "oldest_unchecked_seconds",
        "The longest that a continuous sweep has left a document uncompared",
        |latest| {
            by_role(latest, |index| {
                Some(index.oldest_unchecked?.0.as_secs_f64())
            })
        },
    ),
    (
        "slot_retained_bytes",
        "WAL that the primary keeps for the slot",
        |latest| {
            one(latest
                .status
                .slot
                .as_ref()
                .map(|slot| slot.retained_wal.0 as f64))
        },
    ),
    (
        "slot_budget_bytes",
        "The most WAL that the slot should keep",
        |latest| {
            one(latest
                .status
                .slot
                .as_ref()
                .map(|slot| slot.wal_budget.0 as f64))
        },
    ),
    (
        "binlog_left_seconds",
        "How much longer MySQL keeps what the connector has yet to read",
        |latest| {
            one(latest
                .status
                .binlog
                .as_ref()
                .map(|binlog| binlog.left.0.as_secs_f64()))
        },
    ),
    (
        "differences",
        "Documents that differed from the source in the last comparison",
        differences,
    ),
    (
        "gap_open",
        "1 while changes may have been lost and no sweep has finished",
        |latest| {
            one(Some(f64::from(
                latest.status.gap.as_ref().is_some_and(|gap| gap.open),
            )))
        },
    ),
];

const COUNTERS: [(&str, &str, Samples); 3] = [
    ("gaps", "Times that changes may have been lost", |latest| {
        one(Some(
            latest.status.gap.as_ref().map_or(0, |gap| gap.count) as f64
        ))
    }),
    (
        "documents_repaired",
        "Documents that sweeps have repaired",
        |latest| one(Some(latest.counts.repaired as f64)),
    ),
    (
        "status_write_failures",
        "Times that the API server did not take the status",
        |latest| one(Some(latest.counts.status_write_failures as f64)),
    ),
];

impl Collector for Pipelines {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let pipelines = self.0.lock();
        for (kind, metrics) in [
            (MetricType::Gauge, &GAUGES[..]),
            (MetricType::Counter, &COUNTERS[..]),
        ] {
            for (name, help, samples) in metrics {
                let mut metric = encoder.encode_descriptor(name, help, None, kind)?;
                for (latest, (mut labels, value)) in pipelines.values().flat_map(|latest| {
                    samples(latest)
                        .into_iter()
                        .map(move |sample| (latest, sample))
                }) {
                    labels.insert(0, ("pipeline", latest.owner.clone()));
                    let mut sample = metric.encode_family(&labels)?;
                    match kind {
                        MetricType::Counter => {
                            sample.encode_counter::<Labels, _, f64>(&value, None)?
                        }
                        _ => sample.encode_gauge(&value)?,
                    }
                }
            }
        }
        Ok(())
    }
}
