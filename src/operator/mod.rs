//! The operator: one task for each pipeline, which observes, decides, acts and writes status.

mod alias;
mod capture;
mod claims;
mod cleanup;
mod conditions;
mod deployments;
mod freshness;
mod gate;
mod indices;
mod lease;
mod limits;
mod manifests;
mod metrics;
mod publish;
mod reconciler;
mod reports;
mod requests;
mod results;
mod retirement;
mod runs;
mod schedule;
mod seen;
mod services;
mod source;
mod stages;
mod status;
mod store;
mod supervisor;
mod topics;

pub use limits::{setting_problems, size_problem};
pub use store::parse as parse_state;

use std::sync::Arc;

use anyhow::Context as _;
use kube::Client;

use crate::serve;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// The image that indexers run: the operator's own
    #[arg(long)]
    pub indexer_image: String,
    /// A pull secret for that image, in each pipeline's namespace
    #[arg(long)]
    pub indexer_image_pull_secret: Vec<String>,
    /// The Lease by which replicas choose the one that acts
    #[arg(long, default_value = "indexpipe")]
    pub lease: String,
    /// This replica's name in the Lease
    #[arg(long, env = "POD_NAME")]
    pub identity: String,
    /// The Lease's namespace
    #[arg(long, env = "POD_NAMESPACE")]
    pub lease_namespace: String,
}

/// What all pipelines share.
struct Context {
    client: Client,
    options: Options,
    claims: claims::Claims,
    metrics: metrics::Metrics,
    brokers: services::Brokers,
}

/// Watches one namespace, or all.
pub async fn run(client: Client, namespace: Option<&str>, options: Options) -> anyhow::Result<()> {
    let (shutdown, (metrics, registry)) = (serve::shutdown()?, metrics::Metrics::new());
    serve::probes_and_metrics(&options.listen, registry).await?;
    let mut lease = lease::Leadership::new(&client, &options);
    if shutdown.run_until_cancelled(lease.acquire()).await.is_none() {
        return Ok(());
    }
    tracing::info!("leading");
    metrics.leader.set(1);
    let context =
        Arc::new(Context { client, options, claims: Default::default(), metrics, brokers: Default::default() });
    tokio::select! {
        () = supervisor::run(context, namespace) => anyhow::bail!("the watch on pipelines ended"),
        () = lease.hold() => anyhow::bail!("the Lease was lost, so another replica may be acting"),
        () = shutdown.cancelled() => lease.release().await.context("cannot release the Lease"),
    }
}
