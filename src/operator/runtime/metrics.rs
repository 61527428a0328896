//! The operator's metrics, which give each pipeline's latest status as numbers.
//!
//! Nothing is counted here. Each pass leaves its status, and the samples are worked out from that
//! status whenever Prometheus asks.

use std::{
    collections::BTreeMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder},
    metrics::{MetricType, gauge::Gauge},
    registry::Registry,
};

use crate::{
    api::{IndexPipeline, IndexStatus, Status},
    operator::{decide::pace::AT_REST, services::Counts},
};

pub struct Metrics {
    pub leader: Gauge,
    pipelines: Pipelines,
}

impl Metrics {
    /// Returns the metrics, and the registry from which they are served.
    pub fn new() -> (Self, Registry) {
        let leader = Gauge::default();
        let pipelines = Pipelines::default();

        let mut registry = Registry::with_prefix("indexpipe");
        registry.register("leader", "1 in the replica that acts", leader.clone());
        registry.register_collector(Box::new(pipelines.clone()));
        (Self { leader, pipelines }, registry)
    }

    /// Replaces the figures of a pipeline.
    pub fn observe(&self, pipeline: &IndexPipeline, status: &Status, counts: Counts) {
        let figures = Figures {
            owner: pipeline.names().owner(),
            status: status.clone(),
            max_lag: pipeline.spec.cutover.max_lag().0,
            counts,
            observed_at: Instant::now(),
        };
        let uid = pipeline.uid().unwrap_or_default();
        self.pipelines.0.lock().insert(uid, figures);
    }

    /// Removes the metrics of a pipeline that is gone.
    pub fn forget(&self, uid: &str) {
        self.pipelines.0.lock().remove(uid);
    }
}

/// The latest figures of each pipeline, by the pipeline's uid.
#[derive(Clone, Debug, Default)]
struct Pipelines(Arc<Mutex<BTreeMap<String, Figures>>>);

/// What one pipeline's samples are worked out from.
#[derive(Debug)]
struct Figures {
    owner: String,
    status: Status,
    max_lag: Duration,
    counts: Counts,
    observed_at: Instant,
}

/// A metric that every pipeline can have.
struct Metric {
    name: &'static str,
    help: &'static str,
    samples: fn(&Figures) -> Vec<Sample>,
}

type Labels = Vec<(&'static str, String)>;

/// One value of a metric. The label `pipeline` is added when the sample is encoded.
struct Sample {
    labels: Labels,
    value: f64,
}

const GAUGES: &[Metric] = &[
    Metric {
        name: "condition",
        help: "1 while the condition is true",
        samples: conditions,
    },
    Metric {
        name: "lag_seconds",
        help: "The most that a change which is not yet searchable can have waited",
        samples: lags,
    },
    Metric {
        name: "max_lag_seconds",
        help: "The spec's cutover.maxLag",
        samples: |figures| single(figures.max_lag.as_secs_f64()),
    },
    Metric {
        name: "backlog_messages",
        help: "Change events and work items that wait in Kafka",
        samples: |figures| by_role(figures, |index| Some(index.backlog? as f64)),
    },
    Metric {
        name: "documents",
        help: "Documents in the index",
        samples: |figures| by_role(figures, |index| Some(index.documents? as f64)),
    },
    Metric {
        name: "rejected_documents",
        help: "Documents that are rejected",
        samples: |figures| by_role(figures, |index| Some(index.rejected? as f64)),
    },
    Metric {
        name: "documents_awaiting_vectors",
        help: "Documents that wait for a vector",
        samples: |figures| by_role(figures, |index| Some(index.awaiting_vectors? as f64)),
    },
    Metric {
        name: "vector_lag_seconds",
        help: "How long the first of those has waited",
        samples: |figures| by_role(figures, vector_lag_seconds),
    },
    Metric {
        name: "progress_ratio",
        help: "How far the backfill, verification or sweep has come",
        samples: |figures| by_role(figures, progress_ratio),
    },
    Metric {
        name: "oldest_unchecked_seconds",
        help: "The longest that a continuous sweep has left a document uncompared",
        samples: |figures| by_role(figures, oldest_unchecked_seconds),
    },
    Metric {
        name: "slot_retained_bytes",
        help: "WAL that the primary keeps for the slot",
        samples: |figures| match &figures.status.slot {
            Some(slot) => single(slot.retained_wal.0 as f64),
            None => Vec::new(),
        },
    },
    Metric {
        name: "slot_budget_bytes",
        help: "The most WAL that the slot should keep",
        samples: |figures| match &figures.status.slot {
            Some(slot) => single(slot.wal_budget.0 as f64),
            None => Vec::new(),
        },
    },
    Metric {
        name: "binlog_left_seconds",
        help: "How much longer MySQL keeps what the connector has yet to read",
        samples: |figures| match &figures.status.binlog {
            Some(binlog) => single(binlog.left.0.as_secs_f64()),
            None => Vec::new(),
        },
    },
    Metric {
        name: "differences",
        help: "Documents that differed from the source in the last comparison",
        samples: differences,
    },
    Metric {
        name: "spot_check_age_seconds",
        help: "How long ago the last spot check began that found no drift",
        samples: |figures| match &figures.status.spot_check {
            Some(check) => single(
                Timestamp::now()
                    .duration_since(check.checked_at)
                    .as_secs_f64(),
            ),
            None => Vec::new(),
        },
    },
    Metric {
        name: "spot_check_documents",
        help: "Documents that this spot check compared",
        samples: |figures| match &figures.status.spot_check {
            Some(check) => single(check.checked as f64),
            None => Vec::new(),
        },
    },
    Metric {
        name: "gap_open",
        help: "1 while changes may have been lost and no sweep has finished",
        samples: |figures| match &figures.status.gap {
            Some(gap) => single(f64::from(gap.open)),
            None => single(0.0),
        },
    },
];

const COUNTERS: &[Metric] = &[
    Metric {
        name: "gaps",
        help: "Times that changes may have been lost",
        samples: |figures| match &figures.status.gap {
            Some(gap) => single(gap.count as f64),
            None => single(0.0),
        },
    },
    Metric {
        name: "drifts",
        help: "Times that documents differed from the source although no gap was open",
        samples: |figures| match &figures.status.drift {
            Some(drift) => single(drift.count as f64),
            None => single(0.0),
        },
    },
    Metric {
        name: "documents_repaired",
        help: "Documents that sweeps have repaired",
        samples: |figures| single(figures.counts.repaired as f64),
    },
    Metric {
        name: "status_write_failures",
        help: "Times that the API server did not take the status",
        samples: |figures| single(figures.counts.status_write_failures as f64),
    },
];

impl Collector for Pipelines {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let pipelines = self.0.lock();
        for (kind, metrics) in [(MetricType::Gauge, GAUGES), (MetricType::Counter, COUNTERS)] {
            for metric in metrics {
                let mut family = encoder.encode_descriptor(metric.name, metric.help, None, kind)?;
                for figures in pipelines.values() {
                    encode_samples(&mut family, kind, metric, figures)?;
                }
            }
        }
        Ok(())
    }
}

/// Encodes the samples that one pipeline has of one metric.
fn encode_samples(
    family: &mut MetricEncoder,
    kind: MetricType,
    metric: &Metric,
    figures: &Figures,
) -> fmt::Result {
    for Sample { mut labels, value } in (metric.samples)(figures) {
        labels.insert(0, ("pipeline", figures.owner.clone()));
        let mut encoder = family.encode_family(&labels)?;
        match kind {
            MetricType::Counter => encoder.encode_counter::<Labels, _, f64>(&value, None)?,
            _ => encoder.encode_gauge(&value)?,
        }
    }
    Ok(())
}

/// Returns one sample without labels.
fn single(value: f64) -> Vec<Sample> {
    let labels = Labels::new();
    vec![Sample { labels, value }]
}

/// Returns a sample for each of the live, shadow and previous indices that has a value.
fn by_role(figures: &Figures, value_of: impl Fn(&IndexStatus) -> Option<f64>) -> Vec<Sample> {
    let status = &figures.status;
    let roles = [
        ("live", &status.live),
        ("shadow", &status.shadow),
        ("previous", &status.previous),
    ];

    let mut samples = Vec::new();
    for (role, index) in roles {
        if let Some(index) = index
            && let Some(value) = value_of(index)
        {
            let labels = vec![("role", role.into())];
            samples.push(Sample { labels, value });
        }
    }
    samples
}

fn conditions(figures: &Figures) -> Vec<Sample> {
    let mut samples = Vec::new();
    for condition in &figures.status.conditions {
        let labels = vec![
            ("type", condition.kind.clone()),
            ("reason", condition.reason.clone()),
        ];
        let value = f64::from(condition.is_true());
        samples.push(Sample { labels, value });
    }
    samples
}

/// Returns each index's lag, plus the time by which the next pass is overdue. A pass that hangs
/// therefore does not freeze the figure.
fn lags(figures: &Figures) -> Vec<Sample> {
    let overdue = figures.observed_at.elapsed().saturating_sub(2 * AT_REST);
    by_role(figures, |index| {
        let lag = index.lag?.0 + overdue;
        Some(lag.as_secs_f64())
    })
}

/// Returns 0 while no document waits for a vector, and `None` for an index without embeddings.
fn vector_lag_seconds(index: &IndexStatus) -> Option<f64> {
    let has_embeddings = index.awaiting_vectors.is_some();
    if !has_embeddings {
        return None;
    }
    Some(index.vector_lag.unwrap_or_default().0.as_secs_f64())
}

fn progress_ratio(index: &IndexStatus) -> Option<f64> {
    let progress = index.progress.as_ref()?;
    Some(f64::from(progress.percent) / 100.0)
}

fn oldest_unchecked_seconds(index: &IndexStatus) -> Option<f64> {
    Some(index.oldest_unchecked?.0.as_secs_f64())
}

fn differences(figures: &Figures) -> Vec<Sample> {
    let Some(verification) = &figures.status.verification else {
        return Vec::new();
    };
    let counts = [
        ("missing", verification.missing),
        ("extra", verification.extra),
        ("mismatched", verification.mismatched),
    ];

    let mut samples = Vec::new();
    for (kind, count) in counts {
        samples.push(Sample {
            labels: vec![("kind", kind.into())],
            value: count as f64,
        });
    }
    samples
}
