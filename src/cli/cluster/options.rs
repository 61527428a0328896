//! The options that choose a cluster, a namespace and a pipeline.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kube::{
    Api, Client, Config, ResourceExt,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::located::Located;
use crate::api::IndexPipeline;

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
pub struct PipelineOptions {
    /// The pipeline; needed only if the namespace has several
    pub name: Option<String>,
}

impl Options {
    /// Returns the configuration of a client for the chosen cluster and namespace.
    pub async fn config(&self) -> Result<Config> {
        let choice = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = if let Some(path) = &self.kubeconfig {
            let kubeconfig = Kubeconfig::read_from(path)?;
            Config::from_custom_kubeconfig(kubeconfig, &choice).await?
        } else if self.context.is_some() {
            Config::from_kubeconfig(&choice).await?
        } else {
            Config::infer()
                .await
                .context("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")?
        };

        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    /// Finds the pipeline that `target` names, or else the only pipeline in the namespace.
    pub async fn locate(&self, target: &PipelineOptions) -> Result<Located> {
        let client = Client::try_from(self.config().await?)?;
        let pipeline = match &target.name {
            Some(name) => named_pipeline(&client, name).await?,
            None => only_pipeline(&client).await?,
        };
        Ok(Located { client, pipeline })
    }
}

async fn named_pipeline(client: &Client, name: &str) -> Result<IndexPipeline> {
    let api = Api::<IndexPipeline>::default_namespaced(client.clone());
    let Some(pipeline) = api.get_opt(name).await? else {
        let namespace = client.default_namespace();
        bail!("namespace {namespace} has no pipeline {name}; check the name, and -n");
    };
    Ok(pipeline)
}

async fn only_pipeline(client: &Client) -> Result<IndexPipeline> {
    let api = Api::<IndexPipeline>::default_namespaced(client.clone());
    let list = api
        .list(&ListParams::default())
        .await
        .context("cannot list pipelines")?;

    let mut pipelines = list.items;
    if pipelines.is_empty() {
        let namespace = client.default_namespace();
        bail!("namespace {namespace} has no pipeline; choose another with -n");
    }
    if pipelines.len() > 1 {
        let names: Vec<String> = pipelines.iter().map(ResourceExt::name_any).collect();
        bail!("name one of these pipelines: {}", names.join(", "));
    }
    Ok(pipelines.remove(0))
}
