//! Chooses how a pipeline's connector is reached.

use std::sync::Arc;

use kube::{Client, Resource};

use crate::{
    api::{Connect, IndexPipeline, Reason},
    fault::{Fault, Result},
    net::secrets::Secrets,
    stream::connect::{Connector, ManagedConnector, RestConnector, StrimziConnector},
};

/// Makes the client for the pipeline's connector in the Connect cluster that `connect` describes.
/// That cluster is reached by its URL or through Strimzi, or else is the operator's own worker.
pub async fn open_connector(
    client: &Client,
    pipeline: &IndexPipeline,
    connect: &Connect,
    secrets: &Secrets,
) -> Result<Connector> {
    let names = pipeline.names();
    let name = names.connector();

    if let Some(url) = &connect.url {
        let rest = RestConnector::new(url, connect, &name, secrets)?;
        return Ok(Connector::Rest(Arc::new(rest)));
    }

    let Some(strimzi) = &connect.strimzi else {
        let managed = ManagedConnector::new(client, names);
        return Ok(Connector::Managed(Box::new(managed)));
    };

    if connect.password.is_some()
        && let Some(owner) = pipeline.controller_owner_ref(&())
    {
        let cluster = &strimzi.cluster;
        let discovered =
            StrimziConnector::discover(client, &names.namespace, &name, cluster, owner).await?;
        return Ok(Connector::Strimzi(Box::new(discovered)));
    }
    let message = "connect.strimzi needs connect.password.";
    Err(Fault::new(Reason::InvalidSpec, message))
}
