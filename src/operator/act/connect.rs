//! Performs the actions in Kafka Connect.

use kube::{Api, Client};

use super::workloads;
use crate::{
    api::{Connect, IndexPipeline},
    fault::Result,
    net::secrets::Secrets,
    operator::{
        model::{ActionReply, ConnectAction, View},
        runtime::{
            clients::{Clients, open_connector},
            context::OperatorContext,
        },
    },
};

pub async fn perform(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    action: &ConnectAction,
) -> Result<ActionReply> {
    match action {
        ConnectAction::Configure(config) => clients.connector()?.configure(config).await?,
        ConnectAction::Resume(config) => clients.connector()?.resume(config).await?,
        ConnectAction::Restart => clients.connector()?.restart().await?,
        ConnectAction::AskForOffsets => {
            let position = clients.connector()?.position().await?;
            let has_offsets = position.map(|position| !position.is_empty());
            return Ok(ActionReply::HasOffsets(has_offsets));
        }
        ConnectAction::Remove(config) => {
            let is_removed = clients.connector()?.remove(config.as_ref()).await?;
            return Ok(ActionReply::done_if(is_removed));
        }
        ConnectAction::Leave(former) if former.is_managed() => {
            return leave_own_worker(context, clients, view).await;
        }
        ConnectAction::Leave(former) => {
            let key = format!("leave {}", former.address());
            let client = context.client.clone();
            let job = leave_cluster(client, view.pipeline.clone(), Connect::clone(former));
            return clients.jobs.reply(key, job).await;
        }
    }
    Ok(ActionReply::Done)
}

/// Removes the operator's own Connect worker, and then the worker's topics.
async fn leave_own_worker(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
) -> Result<ActionReply> {
    let removal = workloads::remove_worker(context, clients, view).await?;
    if removal == ActionReply::Pending {
        return Ok(ActionReply::Pending);
    }

    for topic in view.names.worker_topics() {
        clients.broker()?.admin.remove_topic(&topic).await?;
    }
    Ok(ActionReply::Done)
}

/// Removes our connector from a Connect cluster that the spec does not name any more.
async fn leave_cluster(
    client: Client,
    pipeline: IndexPipeline,
    former: Connect,
) -> Result<ActionReply> {
    let api = Api::namespaced(client.clone(), &pipeline.names().namespace);
    let secrets = Secrets::fetch(&api, former.secrets().collect()).await?;
    let connector = open_connector(&client, &pipeline, &former, &secrets).await?;

    let is_removed = connector.remove(None).await?;
    Ok(ActionReply::done_if(is_removed))
}
