//! Actions in Kafka Connect.

use kube::{Api, Client};

use crate::{
    api::{Connect, IndexPipeline},
    fault::Result,
    operator::{
        model::{ConnectAction, Reply, View},
        runtime::clients::{self, Clients},
    },
    secrets::Secrets,
};

pub async fn perform(client: &Client, clients: &Clients, view: View<'_>, action: &ConnectAction) -> Result<Reply> {
    match action {
        ConnectAction::Configure(config) => clients.connector()?.configure(config).await?,
        ConnectAction::Resume(config) => clients.connector()?.resume(config).await?,
        ConnectAction::Restart => clients.connector()?.restart().await?,
        ConnectAction::AskForOffsets => return clients.connector()?.has_offsets().await.map(Reply::HasOffsets),
        ConnectAction::Remove(config) => return clients.connector()?.remove(config.as_ref()).await.map(Reply::done_if),
        ConnectAction::Leave(former) => {
            let work = leave(client.clone(), view.pipeline.clone(), (**former).clone());
            return clients.jobs.reply(format!("leave {}", former.address()), work).await;
        }
    }
    Ok(Reply::Done)
}

async fn leave(client: Client, pipeline: IndexPipeline, former: Connect) -> Result<Reply> {
    let api = Api::namespaced(client.clone(), &pipeline.names().namespace);
    let secrets = Secrets::fetch(&api, former.secrets().collect()).await?;
    let connector = clients::connector(&client, &pipeline, &former, &secrets).await?;
    connector.remove(None).await.map(Reply::done_if)
}
