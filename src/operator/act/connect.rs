//! Actions in Kafka Connect.

use kube::{Api, Client};

use super::workloads;
use crate::{
    api::{Connect, IndexPipeline},
    fault::Result,
    net::secrets::Secrets,
    operator::{
        model::{ActionReply, ConnectAction, View},
        runtime::{
            clients::{self, Clients},
            context::Context,
        },
    },
};

pub async fn perform(
    context: &Context,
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
            return Ok(ActionReply::HasOffsets(
                position.map(|position| !position.is_empty()),
            ));
        }
        ConnectAction::Remove(config) => {
            return clients
                .connector()?
                .remove(config.as_ref())
                .await
                .map(ActionReply::done_if);
        }
        ConnectAction::Leave(former) if former.is_managed() => {
            return leave_own_worker(context, clients, view).await;
        }
        ConnectAction::Leave(former) => {
            let work = leave(
                context.client.clone(),
                view.pipeline.clone(),
                (**former).clone(),
            );
            return clients
                .jobs
                .reply(format!("leave {}", former.address()), work)
                .await;
        }
    }
    Ok(ActionReply::Done)
}

async fn leave_own_worker(
    context: &Context,
    clients: &Clients,
    view: View<'_>,
) -> Result<ActionReply> {
    if workloads::remove_worker(context, clients, view).await? == ActionReply::Pending {
        return Ok(ActionReply::Pending);
    }
    for topic in view.names.worker_topics() {
        clients.broker()?.admin.remove_topic(&topic).await?;
    }
    Ok(ActionReply::Done)
}

async fn leave(client: Client, pipeline: IndexPipeline, former: Connect) -> Result<ActionReply> {
    let api = Api::namespaced(client.clone(), &pipeline.names().namespace);
    let secrets = Secrets::fetch(&api, former.secrets().collect()).await?;
    let connector = clients::connector(&client, &pipeline, &former, &secrets).await?;
    connector.remove(None).await.map(ActionReply::done_if)
}
