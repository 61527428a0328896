//! The operator's flags.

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
