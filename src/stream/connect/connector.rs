//! One interface over the three ways to reach a connector.

use std::sync::Arc;

use reqwest::Method;

use super::{
    config::Config, managed::ManagedConnector, rest::RestConnector, state::ConnectorState,
    strimzi::StrimziConnector,
};
use crate::fault::Result;

pub enum Connector {
    Rest(Arc<RestConnector>),
    Managed(Box<ManagedConnector>),
    Strimzi(Box<StrimziConnector>),
}

enum Route<'a> {
    Rest(Arc<RestConnector>),
    Strimzi(&'a StrimziConnector),
}

impl Connector {
    async fn route(&self) -> Result<Route<'_>> {
        Ok(match self {
            Self::Rest(rest) => Route::Rest(rest.clone()),
            Self::Managed(managed) => Route::Rest(managed.rest().await?),
            Self::Strimzi(strimzi) => Route::Strimzi(strimzi),
        })
    }

    pub async fn observe(&self) -> Result<Option<ConnectorState>> {
        match self {
            Self::Rest(rest) => rest.observe().await,
            Self::Managed(managed) => managed.observe().await,
            Self::Strimzi(strimzi) => strimzi.observe().await,
        }
    }

    /// Why the cluster's versions cannot be trusted.
    pub async fn flaw(&self, class: &str) -> Result<Option<String>> {
        match self {
            Self::Rest(rest) => rest.flaw(class).await,
            Self::Managed(_) => Ok(None),
            Self::Strimzi(strimzi) => strimzi.flaw(class).await,
        }
    }

    pub async fn configure(&self, config: &Config) -> Result<()> {
        match self.route().await? {
            Route::Rest(rest) => rest.configure(config).await,
            Route::Strimzi(strimzi) => strimzi.apply(config).await,
        }
    }

    pub async fn resume(&self, config: &Config) -> Result<()> {
        match self.route().await? {
            Route::Rest(rest) => rest.call(Method::PUT, "/resume", None).await.map(drop),
            Route::Strimzi(strimzi) => strimzi.apply(config).await,
        }
    }

    pub async fn restart(&self) -> Result<()> {
        match self.route().await? {
            Route::Rest(rest) => rest
                .call(Method::POST, "/restart?includeTasks=true", None)
                .await
                .map(drop),
            Route::Strimzi(strimzi) => strimzi.restart().await,
        }
    }

    /// Where it would resume from, which is empty if it has no position. Strimzi does not tell.
    pub async fn position(&self) -> Result<Option<String>> {
        let Route::Rest(rest) = self.route().await? else {
            return Ok(None);
        };
        let answer = rest
            .call(Method::GET, "/offsets", None)
            .await?
            .unwrap_or_default();
        Ok(Some(
            answer["offsets"]
                .as_array()
                .into_iter()
                .flatten()
                .map(ToString::to_string)
                .collect(),
        ))
    }

    /// Takes the connector and its offsets a step towards being gone, and says whether they are.
    /// `orphaned` says that it may have been deleted with its offsets left behind.
    pub async fn remove(&self, orphaned: Option<&Config>) -> Result<bool> {
        match self.route().await? {
            Route::Rest(rest) => rest.remove(orphaned).await,
            Route::Strimzi(strimzi) => strimzi.remove(orphaned).await,
        }
    }
}
