//! The order of an observation. The services are asked side by side, each under a deadline.
//!
//! Only Kafka and the search engine are asked in turn. Whatever the offsets show to be done must be
//! in the ledger when the ledger is read, so the offsets are read first.

use std::{collections::BTreeMap, time::Duration};

use super::{connect, kafka, kubernetes, ledger, search, source};
use crate::{
    api::RevisionId,
    fault::Result,
    operator::{
        model::{FullObservation, GroupOffsets, Observation, View},
        runtime::{clients::Clients, context::OperatorContext, deadline::within},
    },
    protocol::records::StepOutcome,
};

const DEADLINE: Duration = Duration::from_secs(30);

/// Reads only the consumer groups' offsets and the outcomes of steps. A service that failed in the
/// last full observation is not asked.
pub async fn observe_quickly(clients: &Clients, view: View<'_>) -> Observation {
    let mut observation = Observation::default();
    if let Some(topics) = view.observed.topics.fresh() {
        observation.offsets = Some(offsets(clients, view, topics).await);
    }
    if view.observed.search.fresh().is_some() {
        observation.outcomes = Some(step_outcomes(clients, view).await);
    }
    observation
}

/// Reads the database, Kafka, Kafka Connect, the search engine and Kubernetes.
pub async fn observe_fully(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Observation {
    let database_kind = view.spec().source.kind().name();
    let (mut observation, source, connector, deployments) = tokio::join!(
        Box::pin(kafka_then_search(context, clients, view)),
        Box::pin(within(
            DEADLINE,
            database_kind,
            source::observe(clients, view)
        )),
        connect::observe(clients, view, DEADLINE),
        Box::pin(within(
            DEADLINE,
            "Kubernetes",
            kubernetes::deployments(context, clients, view)
        )),
    );

    let full = observation.full.get_or_insert_default();
    full.source = Some(source);
    full.connector = connector;
    full.deployments = Some(deployments);
    full.connection.clone_from(&clients.connection);
    if let Some(searches) = &view.spec().verification.searches {
        let version = kubernetes::config_map_version(context, view, &searches.config_map);
        full.searches_version = Some(within(DEADLINE, "Kubernetes", version).await);
    }
    if full.shows_indexers_without_owner() {
        let has_own_indexers = kubernetes::has_own_indexers(context, view);
        full.has_own_indexers = Some(within(DEADLINE, "Kubernetes", has_own_indexers).await);
    }
    observation
}

/// Makes the part of a full observation in which each reading depends on an earlier one.
async fn kafka_then_search(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Observation {
    let mut observation = Observation::default();
    let mut full = FullObservation::default();

    let owner = within(DEADLINE, "Kafka", kafka::owner(clients, view)).await;
    if view.state.has_captured() && !view.pipeline.is_deleting() {
        // Nothing may be done with topics that could be another cluster's.
        let topics = match &owner {
            Ok(_) => within(DEADLINE, "Kafka", kafka::topics(clients, view)).await,
            Err(fault) => Err(fault.clone()),
        };
        if let Ok(topics) = &topics {
            observation.offsets = Some(offsets(clients, view, topics).await);
        }
        full.topics = Some(topics);
    }
    full.kafka_owner = Some(owner);

    let search = in_engine(search::observe(context, clients, view)).await;
    let ledger = match &search {
        Ok(search) => in_engine(ledger::observe(clients, view, &search.indices)).await,
        Err(fault) => Err(fault.clone()),
    };

    if let Ok(search) = &search
        && let Ok(ledger) = &ledger
    {
        let indices = &search.indices;
        if indices.has_ledger(view.names) {
            observation.outcomes = Some(step_outcomes(clients, view).await);
        }

        let needs_recovery =
            view.is_state_behind(Some(ledger)) || !view.unknown_revisions(indices).is_empty();
        if needs_recovery {
            let plans = kubernetes::plans(context, view, indices);
            full.plans = Some(within(DEADLINE, "Kubernetes", plans).await);
        }
    }

    full.search = Some(search);
    full.ledger = Some(ledger);
    observation.full = Some(full);
    observation
}

/// Reads the clock's watermarks, and then the offsets. Whatever work a watermark has left on the
/// work topic is then within those offsets.
async fn offsets(
    clients: &Clients,
    view: View<'_>,
    topics: &kafka::Topics,
) -> Result<BTreeMap<RevisionId, GroupOffsets>> {
    // The engine's faults are reported by its own observation. Markers wait meanwhile.
    let mut clocks = BTreeMap::new();
    if view.observed.search.fresh().is_some() {
        let watermarks = in_engine(ledger::clock_watermarks(clients, view)).await;
        clocks = watermarks.unwrap_or_default();
    }
    within(
        DEADLINE,
        "Kafka",
        kafka::offsets(clients, view, topics, &clocks),
    )
    .await
}

async fn step_outcomes(clients: &Clients, view: View<'_>) -> Result<BTreeMap<String, StepOutcome>> {
    in_engine(ledger::step_outcomes(clients, view)).await
}

/// Puts a call to the search engine under the deadline.
fn in_engine<T>(call: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    within(DEADLINE, "The search engine", call)
}
