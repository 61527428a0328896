//! Observes the connector in Kafka Connect.

use std::{sync::Arc, time::Duration};

use crate::{
    api::Reason,
    fault::{Fault, Result},
    operator::{
        model::{Reading, View},
        runtime::{clients::Clients, deadline::within},
    },
    source::dialect_of,
    stream::connect::{Connector, ConnectorState},
};

/// Reads the connector's state, which is `None` if there is no connector.
///
/// Changes keep flowing while Connect's API hangs, so a pass must not keep waiting for that API.
/// Once Connect has failed, it is asked in the background, and its last fault is returned until it
/// answers.
pub async fn observe(
    clients: &Clients,
    view: View<'_>,
    deadline: Duration,
) -> Reading<Option<ConnectorState>> {
    let is_deleting = view.pipeline.is_deleting();
    if view.state.revisions.is_empty() && !is_deleting {
        return None;
    }
    // Our own worker is removed whole, whatever it runs.
    if is_deleting && view.spec().connect.is_managed() {
        return Some(Ok(None));
    }

    let source = &view.spec().source;
    let query = ConnectorQuery {
        connector: clients.connector().cloned(),
        class: dialect_of(source.kind()).connector_class(),
        has_slot: source.has_slot(),
        is_deleting,
        is_resetting: view.state.capture.reset.is_some(),
    };
    let asking = within(deadline, "Kafka Connect", query.ask());

    let jobs = &clients.connector_observations;
    jobs.poll(String::new(), 2 * deadline, asking).await
}

/// All that is needed to ask Connect. The query owns its values, since it may outlast the pass.
struct ConnectorQuery {
    connector: Result<Arc<Connector>>,
    /// The Java class of the connector.
    class: &'static str,
    has_slot: bool,
    is_deleting: bool,
    is_resetting: bool,
}

impl ConnectorQuery {
    async fn ask(self) -> Result<Option<ConnectorState>> {
        let connector = self.connector?;
        let state = connector.observe().await?;
        let flaw = if self.is_deleting {
            None
        } else {
            connector.flaw(self.class).await?
        };

        let Some(mut state) = state else {
            // No slot is made for a cluster with a flaw.
            if let Some(flaw) = flaw
                && !self.is_resetting
            {
                return Err(Fault::new(Reason::ConnectRefused, flaw));
            }
            return Ok(None);
        };

        // A connector that is there already goes on in spite of a flaw, under a warning.
        state.flaw = flaw;
        state.position = if self.has_slot {
            None
        } else {
            connector.position().await.ok().flatten()
        };
        Ok(Some(state))
    }
}
