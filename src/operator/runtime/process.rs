//! The operator's process, from the election of a leader to its exit.

use std::sync::Arc;

use anyhow::bail;
use futures::future::join;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{Client, Config};
use tokio_util::sync::CancellationToken;

use super::{
    context::OperatorContext,
    lease::{self, Election},
    metrics::Metrics,
    options::Options,
    supervisor,
};
use crate::net::serve;

/// Runs the operator for one namespace, or for all. Returns when the process is told to stop, and
/// fails if the Lease is lost.
pub async fn run(
    config: Config,
    namespace: Option<&str>,
    mut options: Options,
) -> anyhow::Result<()> {
    // With one namespace, there is no other team to keep anything from.
    if let Some(namespace) = namespace {
        options.allow_connect_placeholders = true;
        options.sidecar_namespace.push(namespace.into());
    }

    let shutdown = serve::shutdown()?;
    let client = Client::try_from(config.clone())?;
    let (metrics, registry) = Metrics::new();
    serve::probes_and_metrics(&options.listen, registry, || None).await?;

    let resign = CancellationToken::new();
    let Election { won, mut ended } = lease::contend(config, options.clone(), resign.clone())?;
    if let Some(Ok(())) = shutdown.run_until_cancelled(won).await {
        tracing::info!("leading");
        metrics.leader.set(1);

        let context = Arc::new(OperatorContext::new(client, options, metrics));
        tokio::select! {
            () = supervisor::run(context.clone(), namespace) => {
                bail!("the watch on pipelines ended")
            }
            () = Box::pin(watch_owned_objects(&context, namespace)) => {
                bail!("the watch on their objects ended")
            }
            lost = &mut ended => return lost?,
            () = shutdown.cancelled() => {}
        }
    }

    // Dropping the supervisor has stopped the pipelines' tasks, so another replica may take over.
    resign.cancel();
    ended.await?
}

async fn watch_owned_objects(context: &OperatorContext, namespace: Option<&str>) {
    let config_maps = context
        .versions
        .follow::<ConfigMap>(&context.client, namespace);
    let deployments = context
        .versions
        .follow::<Deployment>(&context.client, namespace);
    join(config_maps, deployments).await;
}
