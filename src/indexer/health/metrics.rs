//! An indexer's Prometheus metrics. Their names are part of the product: see `docs/monitoring.md`.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::{Metric, Registry},
};

use crate::{
    api::{Embedding, Names},
    embedding::ModelMetrics,
};

const LAG_BUCKETS_IN_SECONDS: [f64; 13] = [
    0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 1800.0,
];

/// A counter for each embedding, by its field and its model.
type ByEmbedding = Family<[(&'static str, String); 2], Counter>;

pub struct Metrics {
    pub lag: Histogram,
    model_texts: ByEmbedding,
    model_tokens: ByEmbedding,
    model_failures: ByEmbedding,
    pub events: Counter,
    pub skipped_events: Counter,
    pub transformed: Counter,
    pub written: Counter,
    pub rejected: Counter,
    pub queries: Counter,
    pub retries: Counter,
}

impl Metrics {
    pub fn new(names: &Names, revision: &str) -> (Self, Registry) {
        let labels = [
            ("pipeline".into(), names.owner().into()),
            ("revision".into(), revision.to_owned().into()),
        ];
        let mut registry = Registry::with_prefix_and_labels("indexpipe", labels.into_iter());

        let lag = Histogram::new(LAG_BUCKETS_IN_SECONDS);
        let help = "From a change's commit until the engine acknowledged it";
        registry.register("commit_to_index_seconds", help, lag.clone());

        let metrics = Self {
            lag,
            model_texts: register(
                &mut registry,
                "embedding_texts",
                "Texts for which the model gave a vector",
            ),
            model_tokens: register(
                &mut registry,
                "embedding_tokens",
                "Tokens that the model counted in them",
            ),
            model_failures: register(
                &mut registry,
                "embedding_failures",
                "Times that the model failed",
            ),
            events: register(&mut registry, "events", "Change events read"),
            skipped_events: register(
                &mut registry,
                "events_skipped",
                "Change events that touched no column in use",
            ),
            transformed: register(
                &mut registry,
                "documents_transformed",
                "Documents for which the transform answered",
            ),
            written: register(
                &mut registry,
                "documents_written",
                "Writes and deletes that the engine acknowledged",
            ),
            rejected: register(
                &mut registry,
                "documents_rejected",
                "Times that a document was rejected",
            ),
            queries: register(
                &mut registry,
                "source_queries",
                "Queries on the source's tables",
            ),
            retries: register(
                &mut registry,
                "retries",
                "Times that work was put off because of a fault",
            ),
        };
        (metrics, registry)
    }

    /// Returns the counters for the model of one embedding.
    pub fn meter(&self, embedding: &Embedding) -> ModelMetrics {
        let labels = [
            ("field", label_value(&embedding.field)),
            ("model", label_value(&embedding.model)),
        ];
        ModelMetrics {
            texts: self.model_texts.get_or_create(&labels).clone(),
            tokens: self.model_tokens.get_or_create(&labels).clone(),
            failures: self.model_failures.get_or_create(&labels).clone(),
        }
    }
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// The library does not escape a label's value, and these characters would end it.
fn label_value(text: &str) -> String {
    text.replace(['"', '\\', '\n'], "_")
}
