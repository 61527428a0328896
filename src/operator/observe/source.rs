//! PostgreSQL.

use std::time::Duration;

use crate::{
    api::Reason,
    fault::{Fault, Result},
    operator::{
        model::{Fit, PublicationLook, SourceLook, TableLook, View},
        runtime::clients::Clients,
    },
    source::postgres::{
        audit::Audit,
        clocks,
        debezium::{self, Login},
        fitness,
        server::Server,
        slot,
    },
};

/// After this long without a marker, the server may have a certificate from another authority.
const DOUBT_CERTIFICATE_AFTER: Duration = Duration::from_secs(45);

pub async fn look(clients: &Clients, view: View<'_>) -> Result<SourceLook> {
    let database = clients.database()?;
    let server = Server::read(database).await?;
    let mut problems = server.problems();
    // A deletion needs only to be able to drop the slot.
    if view.pipeline.is_deleting() {
        problems.retain(|problem| matches!(problem.reason, Reason::NotPrimary | Reason::PermissionDenied));
    }
    if let Some(fault) = Fault::summary(&problems) {
        return Err(fault);
    }
    clients.remember_uri(&server.id);
    let mut look = SourceLook {
        id: server.id.clone(),
        next_version: server.next_version,
        has_failover_slots: slot::has_failover_slots(&server),
        keeps_unlimited_wal: server.keeps_unlimited_wal,
        slot: slot::read(database, &view.names.in_postgres()).await?,
        publication: None,
        tables: Default::default(),
        has_clocks: false,
        fits: Default::default(),
        login: login(clients, view).await,
    };
    if view.state.captured().next().is_some() && !view.pipeline.is_deleting() {
        audit(clients, view, &server, &mut look).await?;
    }
    Ok(look)
}

async fn audit(clients: &Clients, view: View<'_>, server: &Server, look: &mut SourceLook) -> Result<()> {
    let database = clients.database()?;
    let plans: Vec<_> = view.state.captured().map(|revision| &revision.plan).collect();
    let audit = Audit::read(database, &view.spec().source.postgres, view.names, &plans).await?;
    if plans.iter().any(|plan| !plan.clocks.is_empty()) {
        look.has_clocks = clocks::exist(database, &view.names.in_postgres()).await?;
    }
    look.publication = audit.publication.as_ref().map(|publication| PublicationLook {
        oid: publication.oid,
        tables: publication.tables().cloned().collect(),
        is_whole: publication.is_whole(),
    });
    for table in &audit.tables {
        let found = TableLook {
            is_safe_to_publish: fitness::is_safe_to_publish(table),
            has_full_identity: table.has_full_identity(),
            estimated_rows: table.estimated_rows,
        };
        look.tables.insert(table.name.clone(), found);
    }
    for revision in view.state.captured() {
        let problem = Fault::summary(&audit.problems(server, &revision.plan));
        look.fits
            .insert(revision.id.clone(), Fit { problem, fingerprints: audit.fingerprints(server, &revision.plan) });
    }
    Ok(())
}

async fn login(clients: &Clients, view: View<'_>) -> Result<Login> {
    let (spec, uri) = (view.spec(), clients.uri()?);
    let (host, port) = uri.primary_address().await?;
    let has_own_trust = spec.connect.config.as_ref().is_some_and(|config| config.contains_key(debezium::OWN_TRUST));
    let ca = if has_own_trust { None } else { uri.authority(view.silence() > DOUBT_CERTIFICATE_AFTER).await? };
    Ok(Login {
        host,
        port,
        database: uri.database().into(),
        user: uri.user().into(),
        password: spec.connect.password.clone().or(uri.password()).unwrap_or_default(),
        credentials: clients.secrets.fingerprint([&spec.source.postgres.uri].into_iter()),
        ssl_mode: uri.ssl_mode,
        ca,
    })
}
