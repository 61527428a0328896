//! Performs the actions in the database.

use std::collections::BTreeMap;

use super::sample::{Rejections, Sampler};
use crate::{
    api::{IndexPipeline, Reason, RevisionId},
    fault::{Fault, Result},
    net::{endpoint::SecretSource, secrets::Secrets},
    operator::{
        model::{ActionReply, Comparisons, SlotAction, SourceAction, SourceObservation, View},
        runtime::{
            clients::{Clients, open_database},
            context::OperatorContext,
        },
    },
    protocol::{
        lineage::{Lineage, Site},
        state::Revision,
    },
    source::Servers,
    transform::TransformService,
};

pub async fn perform(
    context: &OperatorContext,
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
            return compare_samples(context, clients, view, lineage, revisions).await;
        }
        SourceAction::Leave(former) => {
            let former_primary = clients.former_primary(former);
            let present = view.observed.source.last().map(SourceObservation::site);
            let job = leave(
                former_primary,
                former.clone(),
                present,
                view.pipeline.clone(),
            );
            return clients.jobs.reply(format!("leave {former:?}"), job).await;
        }
        SourceAction::CreateChangedAtTable => clients.database()?.create_changed_at(&name).await?,
        SourceAction::DropChangedAtTable => clients.database()?.drop_changed_at(&name).await?,
        SourceAction::OpenTickets { above } => {
            clients.database()?.open_tickets(&name, above.0).await?;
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
            let is_created = slots.create_slot(&name, *fails_over).await?;
            return Ok(ActionReply::done_if(is_created));
        }
        SlotAction::Drop => slots.drop_slot(&name).await?,
    }
    Ok(ActionReply::Done)
}

/// Removes what the pipeline made in a database that its URI does not lead to any more.
async fn leave(
    former_primary: Option<Servers>,
    former: Site,
    present: Option<Site>,
    pipeline: IndexPipeline,
) -> Result<ActionReply> {
    let Some(former_primary) = former_primary else {
        let message = "The operator no longer has its URI.";
        return Err(Fault::new(Reason::SecretMissing, message));
    };

    let database = open_database(&former_primary)?;
    database.leave(&pipeline, &former, present.as_ref()).await?;
    Ok(ActionReply::Done)
}

/// Compares a sample of each revision's index with the server that has this lineage.
///
/// A comparison can take minutes on a large table, so it runs as a job beside the passes, on a
/// connection of its own.
async fn compare_samples(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    lineage: &Lineage,
    ids: &[RevisionId],
) -> Result<ActionReply> {
    let key = format!("compare {ids:?} with {}", lineage.boot);

    // The job may outlast the pass, so it gets copies of all that it needs.
    let database = open_database(clients.primary()?)?;
    let engine = clients.engine()?.clone();
    let lineage = lineage.clone();
    let names = view.names.clone();
    let revisions: Vec<Revision> = ids.iter().map(|id| view.revision(id).clone()).collect();
    let ignore_fields = view.spec().verification.ignore_fields.clone();
    let rejections = match view.observed.search.last() {
        Some(search) if search.indices.has_ledger(view.names) => Rejections::InLedger,
        _ => Rejections::Unknown,
    };

    let secret_api = context.api(view.names);

    let job = async move {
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
            let mut transform = None;
            if let Some(settings) = &revision.transform {
                let secrets = Secrets::fetch(&secret_api, settings.secrets().collect()).await?;
                transform = Some(TransformService::new(
                    settings,
                    SecretSource::Fixed(secrets),
                ));
            }
            let sampled = sampler.through(transform).run(rejections).await?;
            by_revision.insert(revision.id, sampled);
        }
        Ok(ActionReply::Compared(Comparisons {
            lineage,
            by_revision,
        }))
    };
    clients.jobs.reply(key, job).await
}
