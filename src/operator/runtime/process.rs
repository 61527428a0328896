//! The operator's process, from the election to its exit.

use std::sync::Arc;

use anyhow::bail;
use futures::future::join;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{Client, Config};
use tokio_util::sync::CancellationToken;

use super::{
    context::Context,
    lease::{self, Election},
    metrics::Metrics,
    options::Options,
    supervisor,
};
use crate::net::serve;

/// Watches one namespace, or all.
pub async fn run(
    config: Config,
    namespace: Option<&str>,
    mut options: Options,
) -> anyhow::Result<()> {
    // With one namespace, there is no other team to keep anything from.
    options.allow_connect_placeholders |= namespace.is_some();
    options.sidecar_namespace.extend(namespace.map(Into::into));
    let shutdown = serve::shutdown()?;
    let client = Client::try_from(config.clone())?;
    let (metrics, registry) = Metrics::new();
    serve::probes_and_metrics(&options.listen, registry, || None).await?;
    let resign = CancellationToken::new();
    let Election { won, mut ended } = lease::contend(config, options.clone(), resign.clone())?;
    if let Some(Ok(())) = shutdown.run_until_cancelled(won).await {
        tracing::info!("leading");
        metrics.leader.set(1);
        let (claims, brokers, versions) = Default::default();
        let context = Arc::new(Context {
            client,
            options,
            metrics,
            claims,
            brokers,
            versions,
        });
        let Context {
            client, versions, ..
        } = &*context;
        let watch_owned = join(
            versions.follow::<ConfigMap>(client, namespace),
            versions.follow::<Deployment>(client, namespace),
        );
        tokio::select! {
            () = supervisor::run(context.clone(), namespace) => bail!("the watch on pipelines ended"),
            _ = Box::pin(watch_owned) => bail!("the watch on their objects ended"),
            lost = &mut ended => return lost?,
            () = shutdown.cancelled() => {}
        }
    }
    // The pipelines' tasks have been stopped by now.
    resign.cancel();
    ended.await?
}
