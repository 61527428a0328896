//! The operator's flags. The doc comments of the fields are the text of `--help`.

use crate::{
    api::{Reason, Spec},
    fault::{Fault, Result},
};

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// The image that indexers run: the operator's own
    #[arg(long)]
    pub indexer_image: String,
    /// The image of the Connect worker, for pipelines that name no Connect cluster
    #[arg(long)]
    pub connect_image: Option<String>,
    /// The pull policy of those images
    #[arg(long, value_parser = ["Always", "IfNotPresent", "Never"])]
    pub indexer_image_pull_policy: Option<String>,
    /// Let a pipeline name a ServiceAccount and add sidecars, and so run code as any account of its
    /// namespace
    #[arg(long)]
    pub allow_service_accounts_and_sidecars: bool,
    /// Let pipelines send config placeholders to a connect.url, and so read what that cluster can;
    /// implied by --namespace
    #[arg(long)]
    pub allow_connect_placeholders: bool,
    /// Refuse addresses that lead into the operator's own pod, where a sidecar may log in on its
    /// behalf
    #[arg(long)]
    pub refuse_loopback: bool,
    /// A namespace whose pipelines may use such addresses all the same
    #[arg(long, value_name = "NAMESPACE")]
    pub sidecar_namespace: Vec<String>,
    /// A pull secret for those images, in each pipeline's namespace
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

impl Options {
    /// Fails if the spec asks for pods that this operator cannot or may not run.
    pub fn permit(&self, spec: &Spec) -> Result<()> {
        if let Some(problem) = spec.pod_problems().first() {
            return Err(Fault::new(Reason::InvalidSpec, format!("{problem}.")));
        }

        if spec.indexer.needs_permission() && !self.allow_service_accounts_and_sidecars {
            let message = "indexer.serviceAccountName, sidecars and volumes are not allowed here. \
                           Remove them, or set the chart value allowServiceAccountsAndSidecars.";
            return Err(Fault::new(Reason::InvalidSpec, message));
        }

        if spec.connect.is_managed() && self.connect_image.is_none() {
            let message = "The operator has no image for a Connect worker. Start it with \
                           --connect-image, or give connect.url.";
            return Err(Fault::new(Reason::InvalidSpec, message));
        }
        Ok(())
    }
}
