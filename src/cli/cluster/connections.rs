//! Reaches a pipeline's search engine and database from outside the cluster.

use anyhow::Result;
use kube::Api;

use super::located::Located;
use crate::{
    net::{secrets::Secrets, service_account::ServiceAccount},
    search::Engine,
    source::{Database, Servers, Uri},
};

#[derive(clap::Args)]
pub struct EngineOptions {
    /// Reach the search engine here, as through a port-forward, in place of the spec's URL
    #[arg(long, value_name = "URL")]
    search_url: Option<String>,
}

#[derive(clap::Args, Default)]
pub struct SourceOptions {
    /// Reach the database by this URI, in place of the one in the pipeline's Secret
    #[arg(long, value_name = "URI")]
    db: Option<String>,
}

impl EngineOptions {
    /// Returns a client for the pipeline's search engine, which logs in as the pipeline does.
    pub async fn open(&self, located: &Located) -> Result<Engine> {
        let mut search = located.pipeline.spec.search.clone();
        if let Some(url) = &self.search_url {
            search.url.clone_from(url);
        }

        let secret_api = Api::default_namespaced(located.client.clone());
        let mut secrets = Secrets::fetch(&secret_api, search.secrets().collect()).await?;
        secrets.account = ServiceAccount::of(&located.client, &located.pipeline);
        Ok(Engine::new(&search, &secrets)?)
    }
}

impl SourceOptions {
    /// Opens the pipeline's primary database, with one connection.
    pub async fn open(&self, located: &Located) -> Result<Database> {
        let source = &located.pipeline.spec.source;
        let secret_api = Api::default_namespaced(located.client.clone());
        let secrets = Secrets::fetch(&secret_api, source.secrets().collect()).await?;

        let uri = match self.db.as_deref() {
            Some(uri) => uri,
            None => secrets.get(source.access().uri)?,
        };
        let ca = secrets.get_optional(source.access().ca)?;
        let servers = Servers {
            primary: Uri::parse(source.kind(), uri, ca)?,
            replica: None,
        };
        Ok(servers.open(1, "indexpipe")?)
    }
}
