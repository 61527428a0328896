//! What a cluster's own rules demand of an index. Only its refusals tell, since its settings take a privilege to read.

use crate::{api::Span, fault::Fault};

const REFRESH_RULE: &str = "cluster.minimum.index.refresh_interval [";
const ZONES_RULE: &str = "multiple of total awareness attributes [";

fn demanded<'a>(said: &'a str, rule: &str) -> Option<&'a str> {
    Some(said.split_once(rule)?.1.split_once(']')?.0)
}

pub fn least_refresh_interval(fault: &Fault) -> Option<Span> {
    Span::try_from(demanded(&fault.message, REFRESH_RULE)?.to_owned()).ok()
}

/// The number of replicas that gives each zone one copy.
pub fn balanced_replicas(said: &str) -> Option<u32> {
    demanded(said, ZONES_RULE)?
        .parse::<u32>()
        .ok()?
        .checked_sub(1)
}

pub(super) fn advice(said: &str) -> String {
    if let Some(least) = demanded(said, REFRESH_RULE) {
        return format!("Set index.settings.refresh_interval to {least} or more, or remove it.");
    }
    if said.contains("No handler for type [knn_vector]") {
        return "On OpenSearch, install the k-NN plugin. On Elasticsearch, map the field as dense_vector.".into();
    }
    if said.starts_with("pipeline with id") {
        return "Create that ingest pipeline.".into();
    }
    match balanced_replicas(said) {
        Some(replicas) => format!("Set index.settings.number_of_replicas to {replicas}."),
        None => "Correct the spec.".into(),
    }
}
