//! What a cluster's or an index's own rules demand.
//!
//! Reading those settings takes a privilege that a pipeline's login need not have. So the demands are
//! read from the words of the engine's refusals, which are the same in both engines.

use crate::{api::Span, fault::Fault};

/// Each is the text that comes just before the demanded value.
const REFRESH_RULE: &str = "cluster.minimum.index.refresh_interval [";
const ZONES_RULE: &str = "multiple of total awareness attributes [";
const RESULT_WINDOW_RULE: &str = "from + size must be less than or equal to: [";

/// Returns the cluster's minimum refresh interval, if that is why a request was refused.
pub fn least_refresh_interval(fault: &Fault) -> Option<Span> {
    let interval = demanded_value(&fault.message, REFRESH_RULE)?;
    Span::try_from(interval.to_owned()).ok()
}

/// Returns true if a request has failed because its index does not exist.
pub fn is_index_missing(fault: &Fault) -> bool {
    fault.message.contains("index_not_found_exception")
}

/// Returns the number of replicas that gives each zone one copy, if the cluster demands that.
pub fn balanced_replicas(refusal: &str) -> Option<u32> {
    let zones: u32 = demanded_value(refusal, ZONES_RULE)?.parse().ok()?;
    zones.checked_sub(1)
}

/// Returns the index's `max_result_window`, if a search was refused for asking for more hits.
pub(super) fn result_window(refusal: &str) -> Option<usize> {
    demanded_value(refusal, RESULT_WINDOW_RULE)?.parse().ok()
}

/// Returns what a user should do about a refusal.
pub(super) fn advice(refusal: &str) -> String {
    if let Some(interval) = demanded_value(refusal, REFRESH_RULE) {
        return format!("Set index.settings.refresh_interval to {interval} or more, or remove it.");
    }
    if refusal.contains("No handler for type [knn_vector]") {
        return "On OpenSearch, install the k-NN plugin. On Elasticsearch, map the field as \
                dense_vector."
            .into();
    }
    if refusal.starts_with("pipeline with id") {
        return "Create that ingest pipeline.".into();
    }
    if let Some(replicas) = balanced_replicas(refusal) {
        return format!("Set index.settings.number_of_replicas to {replicas}.");
    }
    "Correct the spec.".into()
}

fn demanded_value<'a>(refusal: &'a str, rule: &str) -> Option<&'a str> {
    let (_, after_rule) = refusal.split_once(rule)?;
    let (value, _) = after_rule.split_once(']')?;
    Some(value)
}
