//! PostgreSQL as the operator sees it: the traits `Capture` and `Slots`.
//!
//! The pipeline's slot, its own publication and the schema of its changed-at table all have the
//! same name, which is `Names::database_object`.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use super::{
    fingerprints, publishing,
    replanning::{ObservedRevision, Replanner},
    slot::{self, NewSlot},
};
use crate::{
    api::{IndexPipeline, Names, RevisionId, Spec},
    document::{plan::TableName, version::TicketNumber},
    fault::{Fault, Result},
    protocol::lineage::Site,
    source::{
        backend::{Capture, Harms, Inspection, Slots},
        connector::ConnectorLogin,
        observation::{
            IdentityObservation, Log, ObservationRequest, PlanFit, Planned, PublicationObservation,
            Slot, SlotLog, SourceObservation, TicketRange,
        },
        postgres::{
            backend::Postgres,
            catalog::{inspect, publication::Publication, replica_identity, server::Server, views},
            changed_at::times,
            checks::{prerequisites::Prerequisites, warnings},
            events::connector_config,
            read::ticket,
        },
        replan,
        ticket::Ticket,
    },
};

#[async_trait]
impl Capture for Postgres {
    async fn observe(&self, request: ObservationRequest<'_>) -> Result<SourceObservation> {
        let server = Server::read(&self.primary).await?;
        let problems = if request.is_deleting {
            server.problems_for_deletion()
        } else {
            server.problems()
        };
        fail_on_problems(&problems)?;

        let slot = slot::read(&self.primary, &request.names.database_object()).await?;
        let login = self.connector_login(&request).await;
        let tables = if request.revisions.is_empty() || request.is_deleting {
            TablesObservation::default()
        } else {
            self.observe_tables(&request, &server).await?
        };

        let log = SlotLog {
            tickets: TicketRange {
                first: TicketNumber(ticket::first_number(server.next_version)),
                next: TicketNumber(server.next_version),
            },
            slot,
            publication: tables.publication,
            identities: tables.identities,
            has_failover_slots: server.has_failover_slots(),
            keeps_unlimited_wal: server.keeps_unlimited_wal,
        };
        let site = self.site_of(&server);
        Ok(SourceObservation {
            id: site.id,
            lineage: site.lineage,
            log: Log::Slot(log),
            estimated_rows: tables.estimated_rows,
            has_changed_at_table: tables.has_changed_at_table,
            fits: tables.fits,
            login,
        })
    }

    async fn site(&self) -> Result<Site> {
        let server = Server::read(&self.primary).await?;
        Ok(self.site_of(&server))
    }

    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned> {
        let spec = &pipeline.spec;
        let names = pipeline.names();
        let own_schema = names.database_object();

        let server = Server::read(&self.primary).await?;
        let draft = self
            .primary
            .draft(&spec.entries(), Some(&own_schema))
            .await?;
        let prerequisites =
            Prerequisites::read(&self.primary, &spec.source, &names, &[&draft.plan]).await?;

        let mut problems = draft.problems.clone();
        problems.extend(prerequisites.problems(&server, &draft.plan));
        fail_on_problems(&problems)?;

        Ok(Planned {
            warnings: warnings::warnings(&draft, &prerequisites, &server, spec),
            plan: draft.plan,
            site: self.site_of(&server),
        })
    }

    async fn mark(&self, names: &Names, content: &str) -> Result<Ticket> {
        let marker = ticket::emit(&self.primary, &names.connector(), content).await?;
        Ok(marker.into_ticket(&self.uri, &[]))
    }

    async fn open_before(&self, marker: u64) -> Result<i64> {
        ticket::open_before(&self.primary, marker).await
    }

    /// Does nothing. A promotion raises the timeline by itself, so tickets are never closed.
    async fn open_tickets(&self, _schema: &str, _above: u64) -> Result<()> {
        Ok(())
    }

    async fn release(&self, pipeline: &IndexPipeline) -> Result<()> {
        let name = pipeline.names().database_object();
        // A DBA may have given their own publication the name that the operator's would have.
        if pipeline.spec.source.publication() == Some(&name) {
            return Ok(());
        }
        publishing::remove(&self.primary, &name).await
    }

    async fn leave(
        &self,
        pipeline: &IndexPipeline,
        former: &Site,
        present: Option<&Site>,
    ) -> Result<()> {
        let server = Server::read(&self.primary).await?;
        let name = pipeline.names().database_object();

        // A former primary that has become a standby goes on keeping WAL for its slot.
        if server.in_recovery && server.id.is(&former.id) {
            return slot::remove_from_standby(&self.primary, &name).await;
        }

        // If another server has taken the former server's address, nothing there is ours to remove.
        if !self.site_of(&server).is_left_behind(former, present) {
            return Ok(());
        }

        // If the pipeline has moved to another database of the same server, the slot of this name
        // may already belong to the new database.
        let slot = slot::read(&self.primary, &name).await?;
        if slot.is_some_and(|slot| slot.database == server.id.database) {
            slot::remove(&self.primary, &name).await?;
        }
        self.release(pipeline).await
    }

    fn slots(&self) -> Option<&dyn Slots> {
        Some(self)
    }
}

#[async_trait]
impl Slots for Postgres {
    async fn publish(&self, name: &str, tables: &BTreeSet<TableName>) -> Result<()> {
        let mut tables = inspect::tables(&self.primary, tables).await?;
        // A table may have lost its replica identity since it was observed.
        tables.retain(replica_identity::is_safe_to_publish);
        publishing::ensure(&self.primary, name, &tables).await
    }

    async fn create_slot(&self, name: &str, fails_over: bool) -> Result<bool> {
        slot::try_create(&self.primary, NewSlot { name, fails_over }).await
    }

    async fn drop_slot(&self, name: &str) -> Result<()> {
        slot::remove(&self.primary, name).await
    }

    async fn slot(&self, name: &str) -> Result<Option<Slot>> {
        slot::read(&self.primary, name).await
    }

    async fn harms(&self, name: &str) -> Result<Harms> {
        let mut harms = Harms::default();
        let Some(publication) = Publication::read(&self.primary, name).await? else {
            return Ok(harms);
        };
        if !publication.sends_updates {
            return Ok(harms);
        }

        let table_names: Vec<_> = publication.table_names().collect();
        for table in inspect::tables(&self.primary, table_names).await? {
            if publication.lacks_generated(&table) {
                harms.lacks_generated = true;
            }
            if !replica_identity::is_safe_to_publish(&table) {
                harms.unsafe_tables.insert(table.name);
            }
        }
        Ok(harms)
    }

    async fn withdraw(&self, name: &str, table: &TableName) -> Result<()> {
        publishing::withdraw(&self.primary, name, table).await
    }

    async fn send_generated(&self, name: &str) -> Result<()> {
        publishing::send_generated(&self.primary, name).await
    }
}

/// The part of an observation that is about the tables of the captured revisions. `SlotLog` and
/// `SourceObservation` explain the fields.
#[derive(Default)]
struct TablesObservation {
    publication: Option<PublicationObservation>,
    identities: BTreeMap<TableName, IdentityObservation>,
    estimated_rows: BTreeMap<TableName, i64>,
    has_changed_at_table: bool,
    fits: BTreeMap<RevisionId, PlanFit>,
}

impl Postgres {
    fn site_of(&self, server: &Server) -> Site {
        Site {
            id: server.id.clone(),
            lineage: self.uri.lineage(server.boot.clone(), server.timeline()),
        }
    }

    /// Returns what the connector needs to log in to the primary.
    async fn connector_login(&self, request: &ObservationRequest<'_>) -> Result<ConnectorLogin> {
        let uri = &self.uri;
        let (host, port) = uri.primary_address().await?;

        let has_own_trust = request.spec.connect.sets(connector_config::OWN_TRUST);
        let ca = if has_own_trust {
            None
        } else {
            uri.authority(request.doubts_certificate).await?
        };

        Ok(ConnectorLogin {
            host,
            port,
            database: uri.database().into(),
            user: uri.user().into(),
            password: uri.password().unwrap_or_default(),
            credentials: String::new(),
            ssl_mode: uri.ssl_mode,
            ca,
        })
    }

    async fn observe_tables(
        &self,
        request: &ObservationRequest<'_>,
        server: &Server,
    ) -> Result<TablesObservation> {
        let revisions = &request.revisions;
        let plans: Vec<_> = revisions.iter().map(|revision| revision.plan).collect();
        let prerequisites =
            Prerequisites::read(&self.primary, &request.spec.source, request.names, &plans).await?;

        let mut observation = TablesObservation::default();
        if plans.iter().any(|plan| !plan.changed_at.is_empty()) {
            let own_schema = request.names.database_object();
            observation.has_changed_at_table = times::exist(&self.primary, &own_schema).await?;
        }

        if let Some(publication) = &prerequisites.publication {
            observation.publication = Some(PublicationObservation {
                oid: publication.oid,
                tables: publication.table_names().cloned().collect(),
                is_whole: publication.is_whole(),
            });
        }

        for table in &prerequisites.tables {
            let name = &table.name;
            let identity = IdentityObservation {
                is_safe_to_publish: replica_identity::is_safe_to_publish(table),
                is_full: table.has_full_identity(),
            };
            observation.identities.insert(name.clone(), identity);
            observation
                .estimated_rows
                .insert(name.clone(), table.estimated_rows);
        }

        for view in &prerequisites.views {
            let estimates = &mut observation.estimated_rows;
            estimates
                .entry(view.name.clone())
                .or_insert(view.estimated_rows);
        }
        observation.fits = self.plan_fits(request, server, &prerequisites).await?;
        Ok(observation)
    }

    /// Holds the plan of each captured revision against the catalog.
    async fn plan_fits(
        &self,
        request: &ObservationRequest<'_>,
        server: &Server,
        prerequisites: &Prerequisites,
    ) -> Result<BTreeMap<RevisionId, PlanFit>> {
        let revisions = &request.revisions;
        let own_schema = request.names.database_object();

        let mut replanners = self.replanners.lock().await;
        replanners.retain(|id, _| revisions.iter().any(|revision| revision.id == *id));

        let mut fits = BTreeMap::new();
        for revision in revisions {
            let observed = ObservedRevision {
                database: &self.primary,
                server,
                prerequisites,
                revision,
                own_schema: &own_schema,
            };
            let replanner = replanners.entry(revision.id.clone()).or_default();
            let fit = plan_fit(&observed, replanner, request.spec).await?;
            fits.insert(revision.id.clone(), fit);
        }
        Ok(fits)
    }
}

/// Finds out whether a revision's stored plan fits the catalog. If the plan fits, also finds out
/// whether the revision's spec still gives that plan.
async fn plan_fit(
    observed: &ObservedRevision<'_>,
    replanner: &mut Replanner,
    spec: &Spec,
) -> Result<PlanFit> {
    let server = observed.server;
    let prerequisites = observed.prerequisites;
    let stored_plan = observed.revision.plan;

    let problems = prerequisites.problems(server, stored_plan);
    let problem = Fault::summary(&problems);
    // A view that has been redefined may no longer need the table that has the problem.
    let mut views = stored_plan.views.iter();
    let has_other_views = !views.all(|view| views::is_as_planned(view, &prerequisites.views));
    if problem.is_some() && !has_other_views {
        return Ok(PlanFit {
            problem,
            fingerprints: replanner.read_fingerprints(observed).await?,
            ..PlanFit::default()
        });
    }

    let replanned = replanner.replan(observed).await?;
    let mut fit = PlanFit {
        fingerprints: replanned.fingerprints,
        hidden_reads: replanned.hidden_reads,
        refreshes: fingerprints::of_refreshes(prerequisites, stored_plan),
        ..PlanFit::default()
    };
    match replanned.draft {
        Ok(draft) => {
            let warnings = warnings::warnings(draft, prerequisites, server, spec);
            let tables = prerequisites.outlines();
            replan::judge(&mut fit, stored_plan, draft, &tables, warnings);
        }
        Err(fault) => fit.unchecked = Some(fault),
    }
    Ok(fit)
}

/// Returns an error that sums up the problems, if there are any.
fn fail_on_problems(problems: &[Fault]) -> Result<()> {
    match Fault::summary(problems) {
        Some(fault) => Err(fault),
        None => Ok(()),
    }
}
