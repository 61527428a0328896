//! PostgreSQL for the operator: a look at it, its publication and its slot.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{
    advice,
    audit::Audit,
    backend::Postgres,
    clocks, debezium, identity, inspect,
    publication::Publication,
    publishing,
    server::Server,
    slot, ticket,
    watch::{Sighting, Watch},
};
use crate::{
    api::{IndexPipeline, Names},
    document::plan::TableName,
    fault::{Fault, Result},
    protocol::lineage::Site,
    source::{
        backend::{Capture, Harms, Inspection, Slots},
        connector::Login,
        observation::{
            ObservationRequest, PlanFit, Planned, PublicationLook, Slot, SourceObservation,
            TableLook, Watched,
        },
        replan,
        ticket::Ticket,
    },
};

impl Postgres {
    fn site(&self, server: &Server) -> Site {
        let timeline = server.next_version >> 48;
        Site {
            id: server.id.clone(),
            lineage: self.uri.lineage(server.boot.clone(), timeline),
        }
    }

    async fn audit(
        &self,
        inquiry: &ObservationRequest<'_>,
        server: &Server,
        look: &mut SourceObservation,
    ) -> Result<()> {
        let plans: Vec<_> = inquiry
            .revisions
            .iter()
            .map(|revision| revision.plan)
            .collect();
        let audit = Audit::read(&self.primary, &inquiry.spec.source, inquiry.names, &plans).await?;
        if plans.iter().any(|plan| !plan.changed_at.is_empty()) {
            look.has_changed_at_table =
                clocks::exist(&self.primary, &inquiry.names.in_database()).await?;
        }
        look.publication = audit
            .publication
            .as_ref()
            .map(|publication| PublicationLook {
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

        let mut watches = self.watches.lock().await;
        watches.retain(|id, _| inquiry.revisions.iter().any(|revision| revision.id == id));
        for revision in &inquiry.revisions {
            let watch = watches.entry(revision.id.into()).or_default();
            look.fits.insert(
                revision.id.into(),
                self.fit(inquiry, server, &audit, revision, watch).await?,
            );
        }
        Ok(())
    }

    async fn fit(
        &self,
        inquiry: &ObservationRequest<'_>,
        server: &Server,
        audit: &Audit,
        revision: &Watched<'_>,
        watch: &mut Watch,
    ) -> Result<PlanFit> {
        let problem = Fault::summary(&audit.problems(server, revision.plan));
        let schema = inquiry.names.in_database();
        let Sighting {
            fingerprints,
            draft,
        } = watch
            .look(
                &self.primary,
                server,
                audit,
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
                let warnings = advice::warnings(draft, audit, server, inquiry.spec);
                replan::judge(&mut fit, revision.plan, draft, &audit.outlines(), warnings);
            }
            Some(Err(fault)) => fit.unchecked = Some(fault),
            None => {}
        }
        Ok(fit)
    }

    async fn login(&self, inquiry: &ObservationRequest<'_>) -> Result<Login> {
        let uri = &self.uri;
        let (host, port) = uri.primary_address().await?;
        let has_own_trust = inquiry.spec.connect.sets(debezium::OWN_TRUST);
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
                uri.authority(inquiry.doubts_certificate).await?
            },
        })
    }
}

#[async_trait]
impl Capture for Postgres {
    async fn look(&self, inquiry: ObservationRequest<'_>) -> Result<SourceObservation> {
        let server = Server::read(&self.primary).await?;
        let problems = if inquiry.is_deleting {
            server.problems_for_deletion()
        } else {
            server.problems()
        };
        if let Some(fault) = Fault::summary(&problems) {
            return Err(fault);
        }
        let mut look = SourceObservation {
            id: server.id.clone(),
            lineage: self.site(&server).lineage,
            next_version: server.next_version,
            first_version: ticket::first_version(server.next_version),
            timed_log: None,
            has_failover_slots: slot::has_failover_slots(&server),
            keeps_unlimited_wal: server.keeps_unlimited_wal,
            slot: slot::read(&self.primary, &inquiry.names.in_database()).await?,
            publication: None,
            tables: Default::default(),
            has_changed_at_table: false,
            fits: Default::default(),
            login: self.login(&inquiry).await,
        };
        if !inquiry.revisions.is_empty() && !inquiry.is_deleting {
            self.audit(&inquiry, &server, &mut look).await?;
        }
        Ok(look)
    }

    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned> {
        let (spec, names) = (&pipeline.spec, pipeline.names());
        let server = Server::read(&self.primary).await?;
        let draft = self
            .primary
            .draft(&spec.tables, Some(&names.in_database()))
            .await?;
        let audit = Audit::read(&self.primary, &spec.source, &names, &[&draft.plan]).await?;
        if let Some(fault) =
            Fault::summary(&[draft.problems.clone(), audit.problems(&server, &draft.plan)].concat())
        {
            return Err(fault);
        }
        let warnings = advice::warnings(&draft, &audit, &server, spec);
        Ok(Planned {
            warnings,
            plan: draft.plan,
            site: self.site(&server),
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
        let name = pipeline.names().in_database();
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
        let name = pipeline.names().in_database();
        // A former primary that now follows the new one goes on keeping WAL for its slot.
        if server.in_recovery && server.id.is(&former.id) {
            return slot::remove_from_standby(&self.primary, &name).await;
        }
        // Another server has taken its address, and what is there now is not the former one's.
        if !self.site(&server).is_left_behind(former, present) {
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
        // One may have lost its replica identity since the look.
        found.retain(identity::is_safe_to_publish);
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
            .filter(|table| !identity::is_safe_to_publish(table));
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
