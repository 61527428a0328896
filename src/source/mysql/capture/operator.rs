//! Implements `Capture` for MySQL: the operator's observations, and its tickets and markers.

use async_trait::async_trait;

use super::plan_fit;
use crate::{
    api::{IndexPipeline, Names, Reason},
    document::version::TicketNumber,
    fault::{Fault, Result},
    protocol::{lineage::Site, source_id::SourceId, state::BinlogPosition},
    source::backend::CheckScope,
    source::{
        backend::{Capture, Inspection, Slots},
        mysql::{
            backend::MySql,
            catalog::server::ServerFacts,
            checks::{self, prerequisites, privileges},
            connection::pool::Pool,
            events::login,
            own_schema::{self, MARKER_TABLE, TICKET_TABLE},
            read::{
                counter::{self, Counter},
                ticket,
            },
            sql::literal,
        },
        observation::{
            Binlog, BinlogTickets, ClosedTickets, Log, ObservationRequest, Planned,
            SourceObservation, TicketRange,
        },
        ticket::Ticket,
    },
};

#[async_trait]
impl Capture for MySql {
    async fn observe(&self, request: ObservationRequest<'_>) -> Result<SourceObservation> {
        let server = ServerFacts::read(&self.primary).await?;
        let problems = if request.is_deleting {
            checks::server::problems_for_deletion(&server)
        } else {
            checks::server::problems(&server)
        };
        if let Some(fault) = Fault::summary(&problems) {
            // The URI's name may lead to the new primary by the next observation.
            self.primary.close_idle();
            return Err(fault);
        }

        let schema = request.names.database_object();
        let counter = read_counter_or_name_grant(&self.primary, &server, &schema).await?;
        // The operator connects to the primary alone, so only the spec says if there is a replica.
        let has_replica = request.spec.source.access().replica_uri.is_some();
        let binlog = Binlog {
            tickets: ticket_state(counter.as_ref()),
            retention: server.retention(),
            has_reader: server.has_binlog_reader,
            position: BinlogPosition {
                boot: server.boot.clone(),
                executed: server.executed.clone(),
                resets: server.statements.reset,
            },
            has_lost_transactions: has_lost_transactions(&self.primary, request.binlog).await?,
            xa_commits: server.statements.xa_commit,
            warnings: checks::server::warnings(&server, has_replica),
        };
        let mut observation = SourceObservation {
            id: self.source_id(&server, counter.as_ref()),
            lineage: self.primary.uri.lineage(server.boot.clone()),
            log: Log::Binlog(binlog),
            estimated_rows: Default::default(),
            has_changed_at_table: false,
            fits: Default::default(),
            login: login::for_connector(&self.primary.uri, request.spec),
        };

        if !request.revisions.is_empty() && !request.is_deleting {
            plan_fit::observe_plans(self, &request, &server, &mut observation).await?;
        }
        Ok(observation)
    }

    async fn site(&self) -> Result<Site> {
        let server = ServerFacts::read(&self.primary).await?;
        let id = self.source_id(&server, None);
        Ok(self.site_on(&server, id))
    }

    async fn admit(&self, pipeline: &IndexPipeline) -> Result<Planned> {
        let pool = &self.primary;
        let server = ServerFacts::read(pool).await?;
        let schema = pipeline.names().database_object();

        let draft = pool.draft(&pipeline.spec.entries(), Some(&schema)).await?;
        let scope = CheckScope::TablesAndCapture;
        let examined = prerequisites::examine(pool, &server, pipeline, &draft.plan, scope).await?;
        let mut problems = draft.problems.clone();
        problems.extend(examined.problems);
        if let Some(fault) = Fault::summary(&problems) {
            return Err(fault);
        }

        let counter = counter::read(pool, &schema).await?;
        let id = self.source_id(&server, counter.as_ref());
        Ok(Planned {
            warnings: prerequisites::warnings(&draft, &examined.tables),
            plan: draft.plan,
            site: self.site_on(&server, id),
        })
    }

    async fn mark(&self, names: &Names, content: &str) -> Result<Ticket> {
        ticket::mark(&self.primary, &names.database_object(), content).await
    }

    /// Returns 0, since a transaction enters the binlog when it commits, whenever it began.
    async fn open_before(&self, _marker: u64) -> Result<i64> {
        Ok(0)
    }

    async fn open_tickets(&self, schema: &str, above: u64) -> Result<()> {
        counter::open(&self.primary, schema, above).await
    }

    async fn release(&self, pipeline: &IndexPipeline) -> Result<()> {
        let schema = pipeline.names().database_object();
        own_schema::drop_tables(&self.primary, &schema, &[TICKET_TABLE, MARKER_TABLE]).await
    }

    /// Drops the pipeline's tables on the former site. The counter says whose tables they are: if
    /// the pipeline has moved to another database on the same server, they are by now that one's.
    async fn leave(
        &self,
        pipeline: &IndexPipeline,
        former: &Site,
        present: Option<&Site>,
    ) -> Result<()> {
        let schema = pipeline.names().database_object();
        let Some(counter) = counter::read(&self.primary, &schema).await? else {
            return Ok(());
        };
        // Dropping the tables on a replica would stop its replication.
        if !counter.is_local {
            return Ok(());
        }

        let server = ServerFacts::read(&self.primary).await?;
        let id = counter::source_id(&counter.origin, &counter.database);
        if self.site_on(&server, id).is_left_behind(former, present) {
            self.release(pipeline).await?;
        }
        Ok(())
    }

    fn slots(&self) -> Option<&dyn Slots> {
        None
    }
}

impl MySql {
    /// Returns the database's id. While there is no counter, that is the id which the database will
    /// have once the counter is made on this server.
    fn source_id(&self, server: &ServerFacts, counter: Option<&Counter>) -> SourceId {
        let origin = match counter {
            Some(counter) => &counter.origin,
            None => server.uuid(),
        };
        counter::source_id(origin, &self.primary.uri.database)
    }

    fn site_on(&self, server: &ServerFacts, id: SourceId) -> Site {
        Site {
            id,
            lineage: self.primary.uri.lineage(server.boot.clone()),
        }
    }
}

/// Says whether `gtid_executed` lacks a transaction that it had at an earlier position.
async fn has_lost_transactions(pool: &Pool, earlier: Option<&BinlogPosition>) -> Result<bool> {
    let Some(earlier) = earlier else {
        return Ok(false);
    };
    let query = format!(
        "select gtid_subset({}, @@global.gtid_executed)",
        literal(&earlier.executed)
    );
    Ok(pool.query(&query).await?.text() == "0")
}

/// Reads the counter. If the user may not read it, the fault names the grant that is missing.
async fn read_counter_or_name_grant(
    pool: &Pool,
    server: &ServerFacts,
    schema: &str,
) -> Result<Option<Counter>> {
    match counter::read(pool, schema).await {
        Err(fault) if fault.reason == Reason::PermissionDenied => {
            let with_grant = privileges::own_schema_problem(pool, server, schema).await?;
            Err(with_grant.unwrap_or(fault))
        }
        result => result,
    }
}

/// Says whether the counter gives tickets on this boot of the server, and if not, why.
fn ticket_state(counter: Option<&Counter>) -> BinlogTickets {
    match counter {
        Some(counter) if counter.is_open => BinlogTickets::Open(TicketRange {
            first: TicketNumber(counter.first_version),
            next: TicketNumber(counter.version + 1),
        }),
        Some(counter) => BinlogTickets::Closed(ClosedTickets {
            cause: "MySQL restarted or failed over".into(),
            last_marker: counter.last_marker,
        }),
        None => BinlogTickets::Closed(ClosedTickets {
            cause: "the pipeline's own schema was dropped".into(),
            last_marker: None,
        }),
    }
}
