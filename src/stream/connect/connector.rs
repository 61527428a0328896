//! One interface over the three ways to reach a connector.

use std::sync::Arc;

use super::{
    config::Config, managed::ManagedConnector, rest::RestConnector, state::ConnectorState,
    strimzi::StrimziConnector,
};
use crate::fault::Result;

/// A pipeline's connector, which need not exist yet.
pub enum Connector {
    /// The connector runs in a Connect cluster whose REST API the spec names.
    Rest(Arc<RestConnector>),
    /// The connector runs in the operator's own worker.
    Managed(Box<ManagedConnector>),
    /// The connector is a `KafkaConnector` resource, which Strimzi hands to its Connect cluster.
    Strimzi(Box<StrimziConnector>),
}

impl Connector {
    /// Returns the connector's state, or `None` if the connector does not exist.
    pub async fn observe(&self) -> Result<Option<ConnectorState>> {
        match self {
            Self::Rest(rest) => rest.observe().await,
            Self::Managed(managed) => managed.observe().await,
            Self::Strimzi(strimzi) => strimzi.observe().await,
        }
    }

    /// Checks the versions of Connect and of the connector's `class`. Returns a message that says
    /// why they cannot be trusted, or `None` if nothing is known against them.
    pub async fn flaw(&self, class: &str) -> Result<Option<String>> {
        match self {
            Self::Rest(rest) => rest.version_problem(class).await,
            Self::Managed(_) => Ok(None),
            Self::Strimzi(strimzi) => strimzi.version_problem(class).await,
        }
    }

    /// Creates the connector, or replaces its configuration.
    pub async fn configure(&self, config: &Config) -> Result<()> {
        match self {
            Self::Rest(rest) => rest.configure(config).await,
            Self::Managed(managed) => managed.rest().await?.configure(config).await,
            Self::Strimzi(strimzi) => strimzi.run(config).await,
        }
    }

    /// Makes a paused or stopped connector run again. Only Strimzi needs the `config`.
    pub async fn resume(&self, config: &Config) -> Result<()> {
        match self {
            Self::Rest(rest) => rest.resume().await,
            Self::Managed(managed) => managed.rest().await?.resume().await,
            Self::Strimzi(strimzi) => strimzi.run(config).await,
        }
    }

    /// Restarts the connector's task.
    pub async fn restart(&self) -> Result<()> {
        match self {
            Self::Rest(rest) => rest.restart().await,
            Self::Managed(managed) => managed.rest().await?.restart().await,
            Self::Strimzi(strimzi) => strimzi.restart().await,
        }
    }

    /// Returns the position from which the connector would resume, as text. The text is empty if
    /// the connector has no position. Returns `None` for Strimzi, which does not tell.
    pub async fn position(&self) -> Result<Option<String>> {
        let position = match self {
            Self::Rest(rest) => rest.position().await?,
            Self::Managed(managed) => managed.rest().await?.position().await?,
            Self::Strimzi(_) => return Ok(None),
        };
        Ok(Some(position))
    }

    /// Takes one step towards removing the connector and its offsets. Returns true once both are
    /// gone, and until then the caller should call again.
    ///
    /// Give a configuration as `orphaned` if the connector may have been deleted with its offsets
    /// left behind. Connect removes offsets only for a connector that exists, so one may have to be
    /// made.
    pub async fn remove(&self, orphaned: Option<&Config>) -> Result<bool> {
        match self {
            Self::Rest(rest) => rest.remove(orphaned).await,
            Self::Managed(managed) => managed.rest().await?.remove(orphaned).await,
            Self::Strimzi(strimzi) => strimzi.remove(orphaned).await,
        }
    }
}
