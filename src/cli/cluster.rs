//! Finding a pipeline in a cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{
    api::{IndexPipeline, Status},
    operator,
    protocol::state::State,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
#[group(id = "kubernetes")]
pub struct Options {
    /// The pipeline's namespace
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Target {
    /// The pipeline; needed only if the namespace has several
    pub name: Option<String>,
}

pub struct Located {
    pub client: Client,
    pub pipeline: IndexPipeline,
}

impl Options {
    pub async fn client(&self) -> Result<Client> {
        let choice = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &choice).await?,
            (None, Some(_)) => Config::from_kubeconfig(&choice).await?,
            (None, None) => {
                Config::infer().await.context("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")?
            }
        };
        self.namespace.iter().for_each(|namespace| config.default_namespace.clone_from(namespace));
        Ok(Client::try_from(config)?)
    }

    pub async fn locate(&self, target: &Target) -> Result<Located> {
        let client = self.client().await?;
        let (api, namespace) = (Api::<IndexPipeline>::default_namespaced(client.clone()), client.default_namespace());
        let mut found =
            match &target.name {
                Some(name) => vec![api.get_opt(name).await?.with_context(|| {
                    format!("namespace {namespace} has no pipeline {name}; check the name, and -n")
                })?],
                None => api.list(&Default::default()).await.context("cannot list pipelines")?.items,
            };
        match found.len() {
            0 => bail!("namespace {namespace} has no pipeline; choose another with -n"),
            1 => Ok(Located { pipeline: found.remove(0), client }),
            _ => bail!(
                "name one of these pipelines: {}",
                found.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(", ")
            ),
        }
    }
}

impl Located {
    fn api(&self) -> Api<IndexPipeline> {
        Api::default_namespaced(self.client.clone())
    }

    pub fn status(&self) -> Status {
        self.pipeline.status.clone().unwrap_or_default()
    }

    pub async fn reload(&mut self) -> Result<()> {
        self.pipeline = self.api().get(&self.pipeline.name_any()).await?;
        Ok(())
    }

    pub async fn patch(&mut self, patch: serde_json::Value) -> Result<()> {
        self.pipeline =
            self.api().patch(&self.pipeline.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    pub async fn state(&self) -> Result<State> {
        let stored =
            Api::<ConfigMap>::default_namespaced(self.client.clone()).get_opt(&self.pipeline.names().state()).await?;
        Ok(operator::parse_state(
            &stored.context("the operator has not begun on this pipeline; see `indexpipe status`")?,
        )?)
    }
}
