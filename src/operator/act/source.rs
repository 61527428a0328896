//! Actions in the database.

use crate::{
    api::{IndexPipeline, Reason},
    fault::{Fault, Result},
    operator::{
        model::{Reply, SourceAction, View},
        runtime::clients::Clients,
    },
    protocol::source_id::SourceId,
    source::Servers,
};

pub async fn perform(clients: &Clients, view: View<'_>, action: &SourceAction) -> Result<Reply> {
    if let SourceAction::Leave(former) = action {
        let work = leave(clients.former_uri(former), former.clone(), view.pipeline.clone());
        return clients.jobs.reply(format!("leave {former}"), work).await;
    }
    let (database, name) = (clients.database()?, view.names.in_database());
    match (action, database.slots()) {
        (SourceAction::Plan(_), _) => {
            return Ok(Reply::Planned(Box::new(database.admit(view.pipeline, view.value_form()).await?)));
        }
        (SourceAction::CreateClocks, _) => database.create_clocks(&name).await?,
        (SourceAction::DropClocks, _) => database.drop_clocks(&name).await?,
        (SourceAction::OpenTickets(above), _) => database.open_tickets(&name, *above).await?,
        (SourceAction::Release, _) => database.release(view.pipeline).await?,
        (SourceAction::Publish(tables), Some(slots)) => slots.publish(&name, tables).await?,
        (SourceAction::CreateSlot, Some(slots)) => {
            let fails_over = view.observed.source.last().is_some_and(|source| source.has_failover_slots);
            return slots.create_slot(&name, fails_over).await.map(Reply::done_if);
        }
        (SourceAction::DropSlot, Some(slots)) => slots.drop_slot(&name).await?,
        (SourceAction::Publish(_) | SourceAction::CreateSlot | SourceAction::DropSlot, None)
        | (SourceAction::Leave(_), _) => {}
    }
    Ok(Reply::Done)
}

async fn leave(primary: Option<Servers>, former: SourceId, pipeline: IndexPipeline) -> Result<Reply> {
    let primary = primary.ok_or_else(|| Fault::new(Reason::SecretMissing, "The operator no longer has its URI."))?;
    primary.open(1, "indexpipe-operator")?.leave(&pipeline, &former).await?;
    Ok(Reply::Done)
}
