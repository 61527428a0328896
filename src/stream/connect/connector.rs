//! One interface over both ways to reach a connector.

use reqwest::Method;

use super::{config::Config, rest::RestConnector, state::ConnectorState, strimzi::StrimziConnector};
use crate::fault::Result;

pub enum Connector {
    Rest(RestConnector),
    Strimzi(Box<StrimziConnector>),
}

impl Connector {
    pub async fn observe(&self) -> Result<Option<ConnectorState>> {
        match self {
            Self::Rest(rest) => rest.observe().await,
            Self::Strimzi(strimzi) => strimzi.observe().await,
        }
    }

    pub async fn configure(&self, config: &Config) -> Result<()> {
        match self {
            Self::Rest(rest) => rest.configure(config).await,
            Self::Strimzi(strimzi) => strimzi.apply(config).await,
        }
    }

    pub async fn resume(&self, config: &Config) -> Result<()> {
        match self {
            Self::Rest(rest) => rest.call(Method::PUT, "/resume", None).await.map(drop),
            Self::Strimzi(strimzi) => strimzi.apply(config).await,
        }
    }

    pub async fn restart(&self) -> Result<()> {
        match self {
            Self::Rest(rest) => rest.call(Method::POST, "/restart?includeTasks=true", None).await.map(drop),
            Self::Strimzi(strimzi) => strimzi.restart().await,
        }
    }

    /// Whether it has a position to resume from. Strimzi does not tell.
    pub async fn has_offsets(&self) -> Result<Option<bool>> {
        let Self::Rest(rest) = self else { return Ok(None) };
        let offsets = rest.call(Method::GET, "/offsets", None).await?;
        Ok(Some(offsets.is_some_and(|answer| answer["offsets"].as_array().is_some_and(|offsets| !offsets.is_empty()))))
    }

    /// Takes the connector and its offsets a step towards being gone, and says whether they are.
    /// `orphaned` says that it may have been deleted with its offsets left behind.
    pub async fn remove(&self, orphaned: Option<&Config>) -> Result<bool> {
        match self {
            Self::Rest(rest) => rest.remove(orphaned).await,
            Self::Strimzi(strimzi) => strimzi.remove(orphaned).await,
        }
    }
}
