//! Actions in the database.

use std::collections::BTreeMap;

use super::sample::Sampler;
use crate::{
    api::{IndexPipeline, Reason, RevisionId},
    fault::{Fault, Result},
    operator::{
        model::{ActionReply, Comparisons, SlotAction, SourceAction, SourceObservation, View},
        runtime::clients::Clients,
    },
    protocol::{
        lineage::{Lineage, Site},
        state::Revision,
    },
    source::Servers,
};

pub async fn perform(
    clients: &Clients,
    view: View<'_>,
    action: &SourceAction,
) -> Result<ActionReply> {
    let name = view.names.database_object();
    match action {
        SourceAction::Plan(revision) => {
            let planned = clients.database()?.admit(view.pipeline).await?;
            return Ok(ActionReply::Planned {
                revision: revision.clone(),
                planned: Box::new(planned),
            });
        }
        SourceAction::Compare { lineage, revisions } => {
            return compare(clients, view, lineage, revisions).await;
        }
        SourceAction::Leave(former) => {
            let present = view.observed.source.last().map(SourceObservation::site);
            let work = leave(
                clients.former_uri(former),
                former.clone(),
                present,
                view.pipeline.clone(),
            );
            return clients.jobs.reply(format!("leave {former:?}"), work).await;
        }
        SourceAction::CreateChangedAtTable => clients.database()?.create_changed_at(&name).await?,
        SourceAction::DropChangedAtTable => clients.database()?.drop_changed_at(&name).await?,
        SourceAction::OpenTickets { above } => {
            clients.database()?.open_tickets(&name, above.0).await?
        }
        SourceAction::Release => clients.database()?.release(view.pipeline).await?,
    }
    Ok(ActionReply::Done)
}

pub async fn perform_on_slot(
    clients: &Clients,
    view: View<'_>,
    action: &SlotAction,
) -> Result<ActionReply> {
    let slots = clients
        .database()?
        .slots()
        .expect("the decision has just observed a slot log in this database");
    let name = view.names.database_object();
    match action {
        SlotAction::Publish(tables) => slots.publish(&name, tables).await?,
        SlotAction::Create { fails_over } => {
            let is_made = slots.create_slot(&name, *fails_over).await?;
            return Ok(ActionReply::done_if(is_made));
        }
        SlotAction::Drop => slots.drop_slot(&name).await?,
    }
    Ok(ActionReply::Done)
}

async fn leave(
    primary: Option<Servers>,
    former: Site,
    present: Option<Site>,
    pipeline: IndexPipeline,
) -> Result<ActionReply> {
    let primary = primary
        .ok_or_else(|| Fault::new(Reason::SecretMissing, "The operator no longer has its URI."))?;
    primary
        .open(1, "indexpipe-operator")?
        .leave(&pipeline, &former, present.as_ref())
        .await?;
    Ok(ActionReply::Done)
}

/// It can take minutes on a large table, so it runs beside the passes, on a connection of its own.
async fn compare(
    clients: &Clients,
    view: View<'_>,
    lineage: &Lineage,
    ids: &[RevisionId],
) -> Result<ActionReply> {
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
        Ok(ActionReply::Compared(Comparisons {
            lineage,
            by_revision,
        }))
    };
    clients.jobs.reply(key, work).await
}
