//! Actions in the database.

use std::collections::BTreeMap;

use super::sample::Sampler;
use crate::{
    api::{IndexPipeline, Reason},
    fault::{Fault, Result},
    operator::{
        model::{Log, Reply, SourceAction, SourceObservation, View},
        runtime::clients::Clients,
    },
    protocol::{
        lineage::{Lineage, Site},
        state::Revision,
    },
    source::Servers,
};

pub async fn perform(clients: &Clients, view: View<'_>, action: &SourceAction) -> Result<Reply> {
    if let SourceAction::Leave(former) = action {
        let present = view.observed.source.last().map(SourceObservation::site);
        let work = leave(
            clients.former_uri(former),
            former.clone(),
            present,
            view.pipeline.clone(),
        );
        return clients.jobs.reply(format!("leave {former:?}"), work).await;
    }
    let (database, name) = (clients.database()?, view.names.in_database());
    match (action, database.slots()) {
        (SourceAction::Plan(_), _) => {
            return Ok(Reply::Planned(Box::new(
                database.admit(view.pipeline).await?,
            )));
        }
        (SourceAction::Compare { lineage, revisions }, _) => {
            return compare(clients, view, lineage, revisions).await;
        }
        (SourceAction::CreateClocks, _) => database.create_changed_at(&name).await?,
        (SourceAction::DropClocks, _) => database.drop_changed_at(&name).await?,
        (SourceAction::OpenTickets(above), _) => database.open_tickets(&name, *above).await?,
        (SourceAction::Release, _) => database.release(view.pipeline).await?,
        (SourceAction::Publish(tables), Some(slots)) => slots.publish(&name, tables).await?,
        (SourceAction::CreateSlot, Some(slots)) => {
            let fails_over = view.observed.source.last().is_some_and(
                |source| matches!(&source.log, Log::Slot(log) if log.has_failover_slots),
            );
            return slots
                .create_slot(&name, fails_over)
                .await
                .map(Reply::done_if);
        }
        (SourceAction::DropSlot, Some(slots)) => slots.drop_slot(&name).await?,
        (SourceAction::Publish(_) | SourceAction::CreateSlot | SourceAction::DropSlot, None)
        | (SourceAction::Leave(_), _) => {}
    }
    Ok(Reply::Done)
}

async fn leave(
    primary: Option<Servers>,
    former: Site,
    present: Option<Site>,
    pipeline: IndexPipeline,
) -> Result<Reply> {
    let primary = primary
        .ok_or_else(|| Fault::new(Reason::SecretMissing, "The operator no longer has its URI."))?;
    primary
        .open(1, "indexpipe-operator")?
        .leave(&pipeline, &former, present.as_ref())
        .await?;
    Ok(Reply::Done)
}

/// It can take minutes on a large table, so it runs beside the passes, on a connection of its own.
async fn compare(
    clients: &Clients,
    view: View<'_>,
    lineage: &Lineage,
    ids: &[String],
) -> Result<Reply> {
    let key = format!("compare {ids:?} with {}", lineage.boot);
    let database = clients.primary()?.open(1, "indexpipe-operator")?;
    let engine = clients.engine()?.clone();
    let lineage = lineage.clone();
    let names = view.names.clone();
    let revisions: Vec<Revision> = ids.iter().map(|id| view.revision(id).clone()).collect();
    let ignore_fields = view.spec().verification.ignore_fields.clone();
    let has_ledger = view
        .observed
        .search
        .last()
        .is_some_and(|search| search.indices.has_ledger(view.names));
    let work = async move {
        let mut by_revision = BTreeMap::new();
        for revision in revisions {
            let sampler = Sampler::new(
                &database,
                &engine,
                &lineage,
                &names,
                &revision,
                &ignore_fields,
            );
            by_revision.insert(revision.id, sampler.run(has_ledger).await?);
        }
        Ok(Reply::Compared(by_revision))
    };
    clients.jobs.reply(key, work).await
}
