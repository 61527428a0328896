//! PostgreSQL.

use std::time::Duration;

use crate::{
    api::Definition,
    fault::{Fault, Result},
    operator::{
        model::{Fit, PublicationLook, SourceLook, TableLook, View},
        runtime::clients::Clients,
    },
    protocol::{state::Revision, worker_config::PASSWORD_PLACEHOLDER},
    source::postgres::{
        advice,
        audit::Audit,
        clocks,
        database::Database,
        debezium::{self, Login},
        identity, replan,
        server::Server,
        slot,
        watch::{Sighting, Watch, Watched},
    },
};

/// After this long without a marker, the server may have a certificate from another authority.
const DOUBT_CERTIFICATE_AFTER: Duration = Duration::from_secs(45);

pub async fn look(clients: &Clients, view: View<'_>) -> Result<SourceLook> {
    let database = clients.database()?;
    let server = Server::read(database).await?;
    let problems = if view.pipeline.is_deleting() { server.problems_for_deletion() } else { server.problems() };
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
            is_safe_to_publish: identity::is_safe_to_publish(table),
            has_full_identity: table.has_full_identity(),
            estimated_rows: table.estimated_rows,
        };
        look.tables.insert(table.name.clone(), found);
    }
    let mut watches = clients.watches.lock().await;
    watches.retain(|id, _| view.state.captured().any(|revision| revision.id == *id));
    for revision in view.state.captured() {
        let watch = watches.entry(revision.id.clone()).or_default();
        look.fits.insert(revision.id.clone(), fit(database, view, server, &audit, revision, watch).await?);
    }
    Ok(())
}

async fn fit(
    database: &Database,
    view: View<'_>,
    server: &Server,
    audit: &Audit,
    revision: &Revision,
    watch: &mut Watch,
) -> Result<Fit> {
    let problem = Fault::summary(&audit.problems(server, &revision.plan));
    let is_declared = Definition::of(view.spec(), view.state.rebuilds).revision() == revision.id;
    let entries = is_declared.then_some(&view.spec().tables[..]);
    let watched = Watched { plan: &revision.plan, entries, clock_schema: &view.names.in_postgres() };
    let Sighting { fingerprints, draft } = watch.look(database, server, audit, watched, problem.is_none()).await?;
    let mut fit = Fit { problem, fingerprints, ..Fit::default() };
    match draft {
        Some(Ok(draft)) => match replan::reconcile(&revision.plan, draft, audit) {
            Ok(plan) => fit.replanned = Some((plan, advice::warnings(draft, audit, server, view.spec()))),
            Err(problem) => fit.problem = Some(problem),
        },
        Some(Err(fault)) => fit.unchecked = Some(fault),
        None => {}
    }
    Ok(fit)
}

async fn login(clients: &Clients, view: View<'_>) -> Result<Login> {
    let (spec, uri) = (view.spec(), clients.uri()?);
    let (host, port) = uri.primary_address().await?;
    let has_own_trust = spec.connect.config.as_ref().is_some_and(|config| config.contains_key(debezium::OWN_TRUST));
    let ca = if has_own_trust { None } else { uri.authority(view.silence() > DOUBT_CERTIFICATE_AFTER).await? };
    let placeholder = spec.connect.is_managed().then(|| PASSWORD_PLACEHOLDER.into()).or(spec.connect.password.clone());
    Ok(Login {
        host,
        port,
        database: uri.database().into(),
        user: uri.user().into(),
        password: placeholder.or(uri.password()).unwrap_or_default(),
        credentials: clients.secrets.fingerprint([&spec.source.postgres.uri].into_iter()),
        ssl_mode: uri.ssl_mode,
        ca,
    })
}
