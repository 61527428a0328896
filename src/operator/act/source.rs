//! Actions in PostgreSQL.

use crate::{
    api::{Definition, Names, Reason},
    fault::{Fault, Result},
    operator::{
        model::{Planned, Reply, SourceAction, View},
        runtime::clients::Clients,
    },
    protocol::source_id::SourceId,
    source::postgres::{
        advice, audit::Audit, clocks, database::Database, identity, inspect, publishing, server::Server, slot, uri::Uri,
    },
};

pub async fn perform(clients: &Clients, view: View<'_>, action: &SourceAction) -> Result<Reply> {
    let name = view.names.in_postgres();
    // A DBA may have given theirs the name that ours would have.
    let has_own_publication = view.spec().source.postgres.publication.as_ref() != Some(&name);
    match action {
        SourceAction::Plan(_) => return plan(clients.database()?, view).await,
        SourceAction::CreateClocks => clocks::ensure(clients.database()?, &name).await?,
        SourceAction::Publish(tables) => {
            let database = clients.database()?;
            let mut found = inspect::tables(database, tables).await?;
            // One may have lost its replica identity since the look.
            found.retain(identity::is_safe_to_publish);
            publishing::ensure(database, &name, &found).await?;
        }
        SourceAction::CreateSlot => {
            let has_failover_slots = view.observed.source.last().is_some_and(|source| source.has_failover_slots);
            return slot::create(clients.database()?, has_failover_slots, &name).await.map(Reply::done_if);
        }
        SourceAction::DropSlot => slot::remove(clients.database()?, &name).await?,
        SourceAction::DropPublication if has_own_publication => publishing::remove(clients.database()?, &name).await?,
        SourceAction::DropPublication => {}
        SourceAction::DropClocks => clocks::remove(clients.database()?, &name).await?,
        SourceAction::Leave(former) => {
            let work = leave(clients.former_uri(former), former.clone(), view.names.clone(), has_own_publication);
            return clients.jobs.reply(format!("leave {former}"), work).await;
        }
    }
    Ok(Reply::Done)
}

async fn plan(database: &Database, view: View<'_>) -> Result<Reply> {
    let definition = Definition::of(view.spec(), view.state.rebuilds);
    let server = Server::read(database).await?;
    let draft =
        inspect::draft(database, &definition.tables, Some(&view.names.in_postgres()), view.value_form()).await?;
    let audit = Audit::read(database, &view.spec().source.postgres, view.names, &[&draft.plan]).await?;
    if let Some(fault) = Fault::summary(&[draft.problems.clone(), audit.problems(&server, &draft.plan)].concat()) {
        return Err(fault);
    }
    let warnings = advice::warnings(&draft, &audit, &server, view.spec());
    Ok(Reply::Planned(Box::new(Planned { warnings, plan: draft.plan, source: server.id })))
}

async fn leave(uri: Option<Uri>, former: SourceId, names: Names, has_own_publication: bool) -> Result<Reply> {
    let uri = uri.ok_or_else(|| Fault::new(Reason::SecretMissing, "The operator no longer has its URI."))?;
    let database = Database::new(&uri, 1, "indexpipe-operator")?;
    let server = Server::read(&database).await?;
    // The database was replaced where it stood, and nothing of ours is left.
    if !server.id.is(&former) {
        return Ok(Reply::Done);
    }
    let name = names.in_postgres();
    // On the same server, a slot of that name is by now the new database's.
    if slot::read(&database, &name).await?.is_some_and(|slot| slot.database == server.id.database) {
        slot::remove(&database, &name).await?;
    }
    if has_own_publication {
        publishing::remove(&database, &name).await?;
    }
    Ok(Reply::Done)
}
