//! PostgreSQL for the operator: observing it, its publication and its slot.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use super::{
    publishing,
    replanning::{Replanned, Replanner},
    slot,
};
use crate::{
    api::{IndexPipeline, Names, RevisionId},
    document::{plan::TableName, version::TicketNumber},
    fault::{Fault, Result},
    protocol::lineage::Site,
    source::{
        backend::{Capture, Harms, Inspection, Slots},
        connector::Login,
        observation::{
            IdentityObservation, Log, ObservationRequest, PlanFit, Planned, PublicationObservation,
            Slot, SlotLog, SourceObservation, TicketRange, Watched,
        },
        postgres::{
            backend::Postgres,
            catalog::{inspect, publication::Publication, replica_identity, server::Server},
            changed_at::times,
            checks::{prerequisites::Prerequisites, warnings},
            events::connector_config,
            read::ticket,
        },
        replan,
        ticket::Ticket,
    },
};

impl Postgres {
    fn site_of(&self, server: &Server) -> Site {
        let timeline = server.next_version >> 48;
        Site {
            id: server.id.clone(),
            lineage: self.uri.lineage(server.boot.clone(), timeline),
        }
    }

    /// Holds each revision's plan against the catalog.
    async fn fits(
        &self,
        request: &ObservationRequest<'_>,
        server: &Server,
        prerequisites: &Prerequisites,
    ) -> Result<BTreeMap<RevisionId, PlanFit>> {
        let mut replanners = self.replanners.lock().await;
        replanners.retain(|id, _| {
            request
                .revisions
                .iter()
                .any(|revision| revision.id.as_str() == id)
        });

        let mut fits = BTreeMap::new();
        for revision in &request.revisions {
            let replanner = replanners.entry(revision.id.to_string()).or_default();
            let fit = self
                .fit(request, server, prerequisites, revision, replanner)
                .await?;
            fits.insert(revision.id.clone(), fit);
        }
        Ok(fits)
    }

    async fn fit(
        &self,
        request: &ObservationRequest<'_>,
        server: &Server,
        prerequisites: &Prerequisites,
        revision: &Watched<'_>,
        replanner: &mut Replanner,
    ) -> Result<PlanFit> {
        let problem = Fault::summary(&prerequisites.problems(server, revision.plan));
        let schema = request.names.database_object();
        let Replanned {
            fingerprints,
            draft,
        } = replanner
            .look(
                &self.primary,
                server,
                prerequisites,
                revision,
                &schema,
                problem.is_none(),
            )
            .await?;
        let mut fit = PlanFit {
            problem,
            fingerprints,
            ..PlanFit::default()
        };
        match draft {
            Some(Ok(draft)) => {
                let warnings = warnings::warnings(draft, prerequisites, server, request.spec);
                replan::judge(
                    &mut fit,
                    revision.plan,
                    draft,
                    &prerequisites.outlines(),
                    warnings,
                );
            }
            Some(Err(fault)) => fit.unchecked = Some(fault),
            None => {}
        }
        Ok(fit)
    }

    async fn login(&self, request: &ObservationRequest<'_>) -> Result<Login> {
        let uri = &self.uri;
        let (host, port) = uri.primary_address().await?;
        let has_own_trust = request.spec.connect.sets(connector_config::OWN_TRUST);
        Ok(Login {
            host,
            port,
            database: uri.database().into(),
            user: uri.user().into(),
            password: uri.password().unwrap_or_default(),
            credentials: String::new(),
            ssl_mode: uri.ssl_mode,
            ca: if has_own_trust {
                None
            } else {
                uri.authority(request.doubts_certificate).await?
            },
        })
    }
}

/// Adds what the catalog says of the publication, and of each table's replica identity.
fn note_publishing(log: &mut SlotLog, prerequisites: &Prerequisites) {
    if let Some(publication) = &prerequisites.publication {
        log.publication = Some(PublicationObservation {
            oid: publication.oid,
            tables: publication.tables().cloned().collect(),
            is_whole: publication.is_whole(),
        });
    }
    for table in &prerequisites.tables {
        let identity = IdentityObservation {
            is_safe_to_publish: replica_identity::is_safe_to_publish(table),
            is_full: table.has_full_identity(),
        };
        log.identities.insert(table.name.clone(), identity);
    }
}

#[async_trait]
impl Capture for Postgres {
    async fn observe(&self, request: ObservationRequest<'_>) -> Result<SourceObservation> {
        let server = Server::read(&self.primary).await?;
        let problems = if request.is_deleting {
            server.problems_for_deletion()
        } else {
            server.problems()
        };
        if let Some(fault) = Fault::summary(&problems) {
            return Err(fault);
        }

        let name = request.names.database_object();
        let mut log = SlotLog {
            tickets: TicketRange {
                first: TicketNumber(ticket::first_version(server.next_version)),
                next: TicketNumber(server.next_version),
            },
            slot: slot::read(&self.primary, &name).await?,
            publication: None,
            identities: BTreeMap::new(),
            has_failover_slots: slot::has_failover_slots(&server),
            keeps_unlimited_wal: server.keeps_unlimited_wal,
        };
        let login = self.login(&request).await;

        let mut estimated_rows = BTreeMap::new();
        let mut has_changed_at_table = false;
        let mut fits = BTreeMap::new();
        if !request.revisions.is_empty() && !request.is_deleting {
            let plans: Vec<_> = request
                .revisions
                .iter()
                .map(|revision| revision.plan)
                .collect();
            let prerequisites =
                Prerequisites::read(&self.primary, &request.spec.source, request.names, &plans)
                    .await?;
            if plans.iter().any(|plan| !plan.changed_at.is_empty()) {
                has_changed_at_table = times::exist(&self.primary, &name).await?;
            }
            note_publishing(&mut log, &prerequisites);
            for table in &prerequisites.tables {
                estimated_rows.insert(table.name.clone(), table.estimated_rows);
            }
            fits = self.fits(&request, &server, &prerequisites).await?;
        }

        Ok(SourceObservation {
            id: server.id.clone(),
            lineage: self.site_of(&server).lineage,
            log: Log::Slot(log),
            estimated_rows,
            has_changed_at_table,
            fits,
            login,
        })
    }

    async fn site(&self) -> Result<Site> {
        Ok(self.site_of(&Server::read(&self.primary).await?))
    }

    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned> {
        let (spec, names) = (&pipeline.spec, pipeline.names());
        let server = Server::read(&self.primary).await?;
        let draft = self
            .primary
            .draft(&spec.tables, Some(&names.database_object()))
            .await?;
        let prerequisites =
            Prerequisites::read(&self.primary, &spec.source, &names, &[&draft.plan]).await?;
        if let Some(fault) = Fault::summary(
            &[
                draft.problems.clone(),
                prerequisites.problems(&server, &draft.plan),
            ]
            .concat(),
        ) {
            return Err(fault);
        }
        let warnings = warnings::warnings(&draft, &prerequisites, &server, spec);
        Ok(Planned {
            warnings,
            plan: draft.plan,
            site: self.site_of(&server),
        })
    }

    async fn mark(&self, names: &Names, content: &str) -> Result<Ticket> {
        Ok(ticket::emit(&self.primary, &names.connector(), content)
            .await?
            .into_ticket(&self.uri, &[]))
    }

    async fn open_before(&self, marker: u64) -> Result<i64> {
        ticket::open_before(&self.primary, marker).await
    }

    /// A promotion raises the timeline by itself, so there is never a closure.
    async fn open_tickets(&self, _: &str, _: u64) -> Result<()> {
        Ok(())
    }

    async fn release(&self, pipeline: &IndexPipeline) -> Result<()> {
        let name = pipeline.names().database_object();
        // A DBA may have given theirs the name that ours would have.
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
        // A former primary that now follows the new one goes on keeping WAL for its slot.
        if server.in_recovery && server.id.is(&former.id) {
            return slot::remove_from_standby(&self.primary, &name).await;
        }
        // Another server has taken its address, and what is there now is not the former one's.
        if !self.site_of(&server).is_left_behind(former, present) {
            return Ok(());
        }
        // On the same server, a slot of that name is by now the new database's.
        if slot::read(&self.primary, &name)
            .await?
            .is_some_and(|slot| slot.database == server.id.database)
        {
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
        let mut found = inspect::tables(&self.primary, tables).await?;
        // One may have lost its replica identity since it was observed.
        found.retain(replica_identity::is_safe_to_publish);
        publishing::ensure(&self.primary, name, &found).await
    }

    async fn create_slot(&self, name: &str, fails_over: bool) -> Result<bool> {
        slot::create(&self.primary, fails_over, name).await
    }

    async fn drop_slot(&self, name: &str) -> Result<()> {
        slot::remove(&self.primary, name).await
    }

    async fn slot(&self, name: &str) -> Result<Option<Slot>> {
        slot::read(&self.primary, name).await
    }

    async fn harms(&self, name: &str) -> Result<Harms> {
        let publication = Publication::read(&self.primary, name).await?;
        let Some(publication) = publication.filter(|publication| publication.sends_updates) else {
            return Ok(Harms::default());
        };
        let tables =
            inspect::tables(&self.primary, publication.tables().collect::<Vec<_>>()).await?;
        let lacks_generated = tables
            .iter()
            .any(|table| publication.lacks_generated(table));
        let unsafe_tables = tables
            .into_iter()
            .filter(|table| !replica_identity::is_safe_to_publish(table));
        Ok(Harms {
            unsafe_tables: unsafe_tables.map(|table| table.name).collect(),
            lacks_generated,
        })
    }

    async fn withdraw(&self, name: &str, table: &TableName) -> Result<()> {
        publishing::withdraw(&self.primary, name, table).await
    }

    async fn send_generated(&self, name: &str) -> Result<()> {
        publishing::send_generated(&self.primary, name).await
    }
}
