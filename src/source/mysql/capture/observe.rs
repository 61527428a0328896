//! MySQL for the operator: observing it, and the tables for tickets and markers.

use async_trait::async_trait;

use super::{creation, fingerprints};
use crate::{
    api::{IndexPipeline, Names, Reason, Spec, digest},
    document::{plan::Plan, version::TicketNumber},
    fault::{Fault, Result},
    protocol::{fingerprint::Subject, lineage::Site, source_id::SourceId},
    source::{
        backend::{Capture, Inspection, Slots},
        connector::Login,
        mysql::{
            backend::MySql,
            catalog::{
                server::Server,
                tables::{self, Table},
            },
            changed_at::times,
            checks::prerequisites,
            dialect::MySqlDialect,
            events::connector_config,
            read::ticket::{self, Counter, MARKER_TABLE},
        },
        observation::{
            Binlog, BinlogTickets, Closure, Log, ObservationRequest, PlanFit, Planned,
            SourceObservation, TicketRange,
        },
        planner::Draft,
        replan, schema,
        ticket::Ticket,
    },
};

impl MySql {
    /// Before the row is made, it is that of the server on which it will be.
    fn id(&self, server: &Server, counter: Option<&Counter>) -> SourceId {
        ticket::source_id(
            counter.map_or(server.uuid(), |counter| &counter.origin),
            &self.primary.uri.database,
        )
    }

    fn site_of(&self, server: &Server, id: SourceId) -> Site {
        Site {
            id,
            lineage: self.primary.uri.lineage(server.boot.clone()),
        }
    }

    pub fn login(&self, spec: &Spec) -> Result<Login> {
        let uri = self.primary.uri.clone();
        if uri.ca.is_some()
            && !spec.connect.is_managed()
            && !spec.connect.sets(connector_config::OWN_TRUST)
        {
            let message = format!(
                "Debezium takes MySQL's authority only as a file on its workers. Name a Java key store in connect.config, as {} \
                 with its password, or remove connect from the spec, and the operator runs a worker.",
                connector_config::OWN_TRUST
            );
            return Err(Fault::new(Reason::InvalidCertificate, message));
        }
        Ok(Login {
            host: uri.host,
            port: uri.port,
            database: uri.database,
            user: uri.user,
            password: uri.password.unwrap_or_default(),
            credentials: String::new(),
            ssl_mode: uri.ssl_mode,
            ca: uri.ca,
        })
    }

    /// Adds what the catalog says of each revision's plan and tables.
    async fn observe_plans(
        &self,
        request: &ObservationRequest<'_>,
        server: &Server,
        observation: &mut SourceObservation,
    ) -> Result<()> {
        let schema = request.names.database_object();
        let plans = || request.revisions.iter().map(|revision| revision.plan);
        if plans().any(|plan| !plan.changed_at.is_empty()) {
            observation.has_changed_at_table = times::exist(&self.primary, &schema).await?;
        }
        let names = plans()
            .flat_map(|plan| &plan.tables)
            .map(|used| used.name.clone())
            .collect();
        let creations = creation::stamps(&self.primary, &names).await?;
        let tables = tables::with_cascade_sources(&self.primary, names).await?;
        for table in &tables {
            observation
                .estimated_rows
                .insert(table.outline.name.clone(), table.estimated_rows);
        }
        let mut drafts = self.drafts.lock().await;
        drafts.retain(|id, _| {
            request
                .revisions
                .iter()
                .any(|revision| revision.id.as_str() == id)
        });
        for revision in &request.revisions {
            let entries = replan::entries_of(&MySqlDialect, revision, &schema, &outlines(&tables));
            let described: Vec<_> = tables
                .iter()
                .map(|table| (&table.outline, &table.details, &table.rules))
                .collect();
            let inputs = digest(&(described, &entries), 32);
            let mut fit = PlanFit {
                fingerprints: fingerprints::of_tables(revision.plan, &tables, &creations),
                ..PlanFit::default()
            };
            // A refusal can rest on a table that is not among the inputs.
            if drafts
                .get(revision.id.as_str())
                .is_none_or(|(known, draft)| *known != inputs || !draft.problems.is_empty())
            {
                match self.primary.draft(&entries, Some(&schema)).await {
                    Ok(draft) => drop(drafts.insert(revision.id.to_string(), (inputs, draft))),
                    Err(fault) => fit.unchecked = Some(fault),
                }
            }
            let problems = [
                prerequisites::table_problems(revision.plan, &tables),
                prerequisites::log_problems(server, revision.plan, &schema),
            ];
            fit.problem = Fault::summary(&problems.concat());
            if fit.problem.is_none() && fit.unchecked.is_none() {
                hold_against(
                    &mut fit,
                    revision.plan,
                    &drafts[revision.id.as_str()].1,
                    &tables,
                );
            }
            observation.fits.insert(revision.id.clone(), fit);
        }
        Ok(())
    }
}

/// Says whether the counter gives tickets on this boot of the server, and if not, why.
fn tickets(counter: Option<&Counter>) -> BinlogTickets {
    match counter {
        Some(counter) if counter.is_open => BinlogTickets::Open(TicketRange {
            first: TicketNumber(counter.first_version),
            next: TicketNumber(counter.version + 1),
        }),
        Some(counter) => BinlogTickets::Closed(Closure {
            cause: "MySQL restarted or failed over".into(),
            last_marker: counter.last_marker,
        }),
        None => BinlogTickets::Closed(Closure {
            cause: "the pipeline's own schema was dropped".into(),
            last_marker: None,
        }),
    }
}

fn outlines(tables: &[Table]) -> Vec<schema::Table> {
    tables.iter().map(|table| table.outline.clone()).collect()
}

fn hold_against(fit: &mut PlanFit, stored: &Plan, draft: &Draft, tables: &[Table]) {
    // All that decides which documents an event leads to.
    let reading = |plan: &Plan| {
        let tables = plan.tables.iter().map(|used| {
            let keys: Vec<_> = used
                .identity
                .iter()
                .map(|name| used.columns.get(name))
                .collect();
            (&used.name, (keys, &used.ambiguous))
        });
        let mut tables: Vec<_> = tables.collect();
        tables.sort_by_key(|(name, _)| *name);
        digest(&(&plan.cascades, tables), 32)
    };
    replan::judge(
        fit,
        stored,
        draft,
        &outlines(tables),
        prerequisites::warnings(draft, tables),
    );
    if let Some((plan, _)) = &fit.replanned {
        fit.outdates_indexers |= reading(stored) != reading(plan);
        fit.fingerprints
            .push((Subject::Cascades, digest(&plan.cascades, 12)));
    }
}

#[async_trait]
impl Capture for MySql {
    async fn observe(&self, request: ObservationRequest<'_>) -> Result<SourceObservation> {
        let (server, schema) = (
            Server::read(&self.primary).await?,
            request.names.database_object(),
        );
        let problems = if request.is_deleting {
            server.problems_for_deletion()
        } else {
            server.problems()
        };
        if let Some(fault) = Fault::summary(&problems) {
            // The URI's name may lead to the new primary by the next observation.
            self.primary.close_idle();
            return Err(fault);
        }
        let counter = match ticket::read(&self.primary, &schema).await {
            Err(fault) if fault.reason == Reason::PermissionDenied => {
                return Err(
                    prerequisites::own_schema_problem(&self.primary, &server, &schema)
                        .await?
                        .unwrap_or(fault),
                );
            }
            counter => counter?,
        };
        let log = Binlog {
            tickets: tickets(counter.as_ref()),
            retention: server.retention(),

            has_reader: server.has_binlog_reader,
            warnings: server.warnings(),
        };
        let mut observation = SourceObservation {
            id: self.id(&server, counter.as_ref()),
            lineage: self.primary.uri.lineage(server.boot.clone()),
            log: Log::Binlog(log),
            estimated_rows: Default::default(),
            has_changed_at_table: false,
            fits: Default::default(),
            login: self.login(request.spec),
        };
        if !request.revisions.is_empty() && !request.is_deleting {
            self.observe_plans(&request, &server, &mut observation)
                .await?;
        }
        Ok(observation)
    }

    async fn site(&self) -> Result<Site> {
        let server = Server::read(&self.primary).await?;
        Ok(self.site_of(&server, self.id(&server, None)))
    }

    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned> {
        let (server, schema) = (
            Server::read(&self.primary).await?,
            pipeline.names().database_object(),
        );
        let draft = self
            .primary
            .draft(&pipeline.spec.tables, Some(&schema))
            .await?;
        let (unfit, tables) = self.examine(&server, pipeline, &draft.plan, false).await?;
        if let Some(fault) = Fault::summary(&[draft.problems.clone(), unfit].concat()) {
            return Err(fault);
        }
        let id = self.id(
            &server,
            ticket::read(&self.primary, &schema).await?.as_ref(),
        );
        Ok(Planned {
            warnings: prerequisites::warnings(&draft, &tables),
            plan: draft.plan,
            site: self.site_of(&server, id),
        })
    }

    async fn mark(&self, names: &Names, content: &str) -> Result<Ticket> {
        ticket::mark(&self.primary, &names.database_object(), content).await
    }

    /// A transaction enters the log when it commits, whenever it began.
    async fn open_before(&self, _: u64) -> Result<i64> {
        Ok(0)
    }

    async fn open_tickets(&self, schema: &str, above: u64) -> Result<()> {
        ticket::open(&self.primary, schema, above).await
    }

    async fn release(&self, pipeline: &IndexPipeline) -> Result<()> {
        ticket::drop_tables(
            &self.primary,
            &pipeline.names().database_object(),
            &["ticket", MARKER_TABLE],
        )
        .await
    }

    /// On the same server, the tables are by now the new database's.
    async fn leave(
        &self,
        pipeline: &IndexPipeline,
        former: &Site,
        present: Option<&Site>,
    ) -> Result<()> {
        let counter = ticket::read(&self.primary, &pipeline.names().database_object()).await?;
        // To drop the tables on a replica would stop its replication.
        let Some(counter) = counter.filter(|counter| counter.is_local) else {
            return Ok(());
        };
        let server = Server::read(&self.primary).await?;
        let found = self.site_of(
            &server,
            ticket::source_id(&counter.origin, &counter.database),
        );
        if found.is_left_behind(former, present) {
            self.release(pipeline).await
        } else {
            Ok(())
        }
    }

    fn slots(&self) -> Option<&dyn Slots> {
        None
    }
}

impl MySql {
    /// What keeps a new plan from running, and its tables.
    pub async fn examine(
        &self,
        server: &Server,
        pipeline: &IndexPipeline,
        plan: &Plan,
        schema_only: bool,
    ) -> Result<(Vec<Fault>, Vec<Table>)> {
        let schema = pipeline.names().database_object();
        let tables = tables::describe(
            &self.primary,
            &plan.tables.iter().map(|used| used.name.clone()).collect(),
        )
        .await?;
        let mut problems = prerequisites::table_problems(plan, &tables);
        if !schema_only {
            problems.extend(prerequisites::log_problems(server, plan, &schema));
            problems.extend(prerequisites::definition_problems(&self.primary, server, plan).await?);
            problems
                .extend(prerequisites::own_schema_problem(&self.primary, server, &schema).await?);
            problems.extend(self.login(&pipeline.spec).err());
        }
        Ok((problems, tables))
    }
}
