//! Finding a pipeline in a cluster.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{
    api::{IndexPipeline, Status},
    protocol::{migration, state::State},
};

/// How long a command waits for status to catch up before it gives up.
const CATCH_UP: Duration = Duration::from_secs(10);
/// The operator writes status just after it saves its state.
const STATUS_FOLLOWS_STATE: Duration = Duration::from_secs(3);
const POLL_EVERY: Duration = Duration::from_millis(200);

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
    pub async fn config(&self) -> Result<Config> {
        let choice = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &choice).await?
            }
            (None, Some(_)) => Config::from_kubeconfig(&choice).await?,
            (None, None) => Config::infer()
                .await
                .context("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    pub async fn locate(&self, target: &Target) -> Result<Located> {
        let client = Client::try_from(self.config().await?)?;
        let (api, namespace) = (
            Api::<IndexPipeline>::default_namespaced(client.clone()),
            client.default_namespace(),
        );
        let mut found = match &target.name {
            Some(name) => vec![api.get_opt(name).await?.with_context(|| {
                format!("namespace {namespace} has no pipeline {name}; check the name, and -n")
            })?],
            None => {
                api.list(&Default::default())
                    .await
                    .context("cannot list pipelines")?
                    .items
            }
        };
        match found.len() {
            0 => bail!("namespace {namespace} has no pipeline; choose another with -n"),
            1 => Ok(Located {
                pipeline: found.remove(0),
                client,
            }),
            _ => bail!(
                "name one of these pipelines: {}",
                found
                    .iter()
                    .map(ResourceExt::name_any)
                    .collect::<Vec<_>>()
                    .join(", ")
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
        self.pipeline = self
            .api()
            .patch(
                &self.pipeline.name_any(),
                &PatchParams::default(),
                &Patch::Merge(patch),
            )
            .await?;
        Ok(())
    }

    async fn stored_state(&self) -> kube::Result<Option<ConfigMap>> {
        Api::default_namespaced(self.client.clone())
            .get_opt(&self.pipeline.names().state())
            .await
    }

    pub async fn state(&self) -> Result<State> {
        let stored = self.stored_state().await?;
        Ok(migration::read_state(&stored.context(
            "the operator has not begun on this pipeline; see `indexpipe status`",
        )?)?)
    }

    /// `None` for one who may not read ConfigMaps, and then has only the generation to go by.
    pub async fn state_if_readable(&self) -> Result<Option<State>> {
        match self.stored_state().await {
            Err(kube::Error::Api(refusal)) if refusal.is_forbidden() => Ok(None),
            stored => Ok(stored?.and_then(|stored| migration::read_state(&stored).ok())),
        }
    }

    /// Reloads the pipeline, and says whether its status describes the latest spec and the operator's latest state.
    pub async fn is_status_current(&mut self) -> Result<bool> {
        let epoch = self
            .state_if_readable()
            .await?
            .map_or(0, |state| state.epoch);
        let start = Instant::now();
        loop {
            self.reload().await?;
            let status = self.status();
            if status
                .state_epoch
                .is_none_or(|described| described.unsigned_abs() >= epoch)
            {
                return Ok(status.observed_generation == self.pipeline.generation());
            }
            if start.elapsed() > STATUS_FOLLOWS_STATE {
                return Ok(false);
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    /// For a command that acts on what status says.
    pub async fn current_status(&mut self) -> Result<Status> {
        let start = Instant::now();
        loop {
            // The alias may have moved already, which status tells only once the operator has seen it.
            let is_cutting_over = self.pipeline.pin().is_none()
                && self
                    .state_if_readable()
                    .await?
                    .is_some_and(|state| state.moving_to.is_some());
            if !is_cutting_over && self.is_status_current().await? {
                return Ok(self.status());
            }
            if start.elapsed() > CATCH_UP {
                bail!(
                    "the pipeline's status is out of date, so nothing was changed; check that the operator runs, and \
                     read Ready and the events in `kubectl describe`"
                );
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }
}
