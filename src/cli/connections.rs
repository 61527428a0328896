//! Reaching a pipeline's search engine and database from outside the cluster.

use anyhow::Result;
use kube::Api;

use super::cluster::Located;
use crate::{
    api::Search,
    document::address::Address,
    net::{secrets::Secrets, service_account::ServiceAccount},
    search::{Engine, read::StoredDocument},
    source::{Database, Servers, Uri},
};

#[derive(clap::Args)]
pub struct EngineOptions {
    /// Reach the search engine here, as through a port-forward, in place of the spec's URL
    #[arg(long, value_name = "URL")]
    search_url: Option<String>,
}

impl EngineOptions {
    pub async fn open(&self, located: &Located) -> Result<Engine> {
        let spec = &located.pipeline.spec.search;
        let mut secrets = Secrets::fetch(
            &Api::default_namespaced(located.client.clone()),
            spec.secrets().collect(),
        )
        .await?;
        secrets.account = ServiceAccount::of(&located.client, &located.pipeline);
        Ok(Engine::new(
            &Search {
                url: self.search_url.clone().unwrap_or(spec.url.clone()),
                ..spec.clone()
            },
            &secrets,
        )?)
    }
}

#[derive(clap::Args, Default)]
pub struct SourceOptions {
    /// Reach the database by this URI, in place of the one in the pipeline's Secret
    #[arg(long, value_name = "URI")]
    db: Option<String>,
}

impl SourceOptions {
    pub async fn open(&self, located: &Located) -> Result<Database> {
        let source = &located.pipeline.spec.source;
        let secrets = Secrets::fetch(
            &Api::default_namespaced(located.client.clone()),
            source.secrets().collect(),
        )
        .await?;
        let uri = self
            .db
            .as_deref()
            .map_or_else(|| secrets.get(source.access().uri), Ok)?;
        let primary = Uri::parse(
            source.kind(),
            uri,
            secrets.get_optional(source.access().ca)?,
        )?;
        Ok(Servers {
            primary,
            replica: None,
        }
        .open(1, "indexpipe")?)
    }
}

/// Every copy of a document that an index holds. One at `wanted` comes first.
pub async fn copies(engine: &Engine, index: &str, wanted: &Address) -> Result<Vec<StoredDocument>> {
    let found = engine.copies(index, &[&wanted.id]).await?;
    let others = found
        .routes(&wanted.id)
        .filter(|route| **route != wanted.route);
    let others = others.map(|route| Address {
        id: wanted.id.clone(),
        route: route.clone(),
    });
    let addresses: Vec<_> = [wanted.clone()].into_iter().chain(others).collect();
    Ok(engine
        .get(index, &addresses, true)
        .await?
        .into_iter()
        .flatten()
        .collect())
}
