//! The order of an observation. Services are asked side by side, each under a deadline.

use std::time::Duration;

use super::{kafka, kubernetes, search, source};
use crate::{
    api::Reason,
    fault::Fault,
    operator::{
        model::{FullObservation, Observation, Reading, View},
        runtime::{clients::Clients, context::Context, deadline::within},
    },
    source::dialect_of,
    stream::connect::ConnectorState,
};

const DEADLINE: Duration = Duration::from_secs(30);

pub async fn observe_quickly(clients: &Clients, view: View<'_>) -> Observation {
    let mut observation = Observation::default();
    if let Some(topics) = view.observed.topics.fresh() {
        observation.offsets =
            Some(within(DEADLINE, "Kafka", kafka::offsets(clients, view, topics)).await);
    }
    if view.observed.search.fresh().is_some() {
        observation.outcomes = Some(
            within(
                DEADLINE,
                "The search engine",
                search::outcomes(clients, view),
            )
            .await,
        );
    }
    observation
}

pub async fn observe_fully(context: &Context, clients: &Clients, view: View<'_>) -> Observation {
    let (mut observation, source, connector, deployments) = tokio::join!(
        Box::pin(kafka_then_search(context, clients, view)),
        Box::pin(within(
            DEADLINE,
            view.spec().source.kind().name(),
            source::observe(clients, view)
        )),
        connector(clients, view),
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
    observation
}

async fn kafka_then_search(context: &Context, clients: &Clients, view: View<'_>) -> Observation {
    let mut observation = Observation::default();
    let mut full = FullObservation::default();
    if view.state.has_captured() && !view.pipeline.is_deleting() {
        let topics = within(DEADLINE, "Kafka", kafka::topics(clients, view)).await;
        if let Ok(topics) = &topics {
            observation.offsets =
                Some(within(DEADLINE, "Kafka", kafka::offsets(clients, view, topics)).await);
        }
        full.topics = Some(topics);
    }
    let found = within(
        DEADLINE,
        "The search engine",
        search::observe(context, clients, view),
    )
    .await;
    let ledger = match &found {
        Ok(found) => {
            within(
                DEADLINE,
                "The search engine",
                search::ledger(clients, view, &found.indices),
            )
            .await
        }
        Err(fault) => Err(fault.clone()),
    };
    if let (Ok(found), Ok(ledger)) = (&found, &ledger) {
        if found.indices.has_ledger(view.names) {
            observation.outcomes = Some(
                within(
                    DEADLINE,
                    "The search engine",
                    search::outcomes(clients, view),
                )
                .await,
            );
        }
        if view.is_state_behind(Some(ledger)) || !view.strays(&found.indices).is_empty() {
            full.plans = Some(
                within(
                    DEADLINE,
                    "Kubernetes",
                    kubernetes::plans(context, view, &found.indices),
                )
                .await,
            );
        }
    }
    full.search = Some(found);
    full.ledger = Some(ledger);
    observation.full = Some(full);
    observation
}

/// Changes flow while Connect's API hangs, so once it has failed it is asked in the background.
async fn connector(clients: &Clients, view: View<'_>) -> Reading<Option<ConnectorState>> {
    if view.state.revisions.is_empty() && !view.pipeline.is_deleting() {
        return None;
    }
    let is_deleting = view.pipeline.is_deleting();
    // Our own worker is removed whole, whatever it runs.
    if is_deleting && view.spec().connect.is_managed() {
        return Some(Ok(None));
    }
    let is_resetting = view.state.capture.reset.is_some();
    let (source, connector) = (&view.spec().source, clients.connector().cloned());
    let (class, has_slot) = (
        dialect_of(source.kind()).connector_class(),
        source.has_slot(),
    );
    let ask = within(DEADLINE, "Kafka Connect", async move {
        let connector = connector?;
        let found = connector.observe().await?;
        let flaw = if is_deleting {
            None
        } else {
            connector.flaw(class).await?
        };
        let position = if has_slot || found.is_none() {
            None
        } else {
            connector.position().await.ok().flatten()
        };
        match (found, flaw) {
            // No slot is made for such a cluster. A connector that is there already goes on, under a warning.
            (None, Some(flaw)) if !is_resetting => Err(Fault::new(Reason::ConnectRefused, flaw)),
            (found, flaw) => Ok(found.map(|found| ConnectorState {
                flaw,
                position,
                ..found
            })),
        }
    });
    clients
        .connector_observations
        .poll(String::new(), 2 * DEADLINE, ask)
        .await
}
