//! What the operator sees of MySQL, and how it leaves a former server.

use std::time::Duration;

use indexpipe::{
    api::Reason,
    document::version::TicketNumber,
    fault::Result,
    operator::model::*,
    protocol::{
        fingerprint::Subject,
        lineage::Site,
        state::{BinlogPosition, Revision},
    },
};

use crate::{
    mysql::{connector, server},
    process::fail_if,
    spec::Table,
    world::{World, original_of},
};

const RETENTION: Duration = Duration::from_secs(24 * 3600);

pub fn observe_log(world: &World, database: usize, view: View) -> Result<Binlog> {
    let found = world.server(database);
    fail_if(
        found.mysql.has_wrong_settings && !view.pipeline.is_deleting(),
        Reason::BinlogSettings,
    )?;

    let tickets = match server::open_counter(found) {
        Some(counter) => BinlogTickets::Open(TicketRange {
            first: TicketNumber(counter.first_ticket),
            next: TicketNumber(counter.last_ticket + 1),
        }),
        None => BinlogTickets::Closed(ClosedTickets {
            cause: "the tickets are closed".into(),
            last_marker: found
                .mysql
                .own_schema
                .as_ref()
                .and_then(|schema| schema.last_marker),
        }),
    };
    Ok(Binlog {
        tickets,
        retention: Some(RETENTION),
        has_reader: connector::has_reader(world, database),
        position: BinlogPosition {
            boot: world.site(database).lineage.boot,
            executed: String::new(),
            resets: found.mysql.resets,
        },
        has_lost_transactions: false,
        xa_commits: 0,
        warnings: Vec::new(),
    })
}

pub fn fit(world: &World, database: usize, revision: &Revision) -> PlanFit {
    let mut fit = PlanFit::default();
    for used in &revision.plan.tables {
        let file = world.databases[database].files[Table::of(&used.name) as usize];
        let subject = Subject::TableCreation(used.name.name.clone());
        fit.fingerprints.push((subject, file.to_string()));
    }
    fit
}

/// Drops the pipeline's schema from a former database's server, if the schema is still that
/// database's.
pub fn leave(world: &mut World, view: View, former: &Site) {
    let database = world.database_at(former);
    let found = world.server(database);
    let Some(schema) = &found.mysql.own_schema else {
        return;
    };
    // The schema has come by replication, which would stop if it were dropped here.
    if schema.opened_on != found.timeline {
        return;
    }

    let present = view.observed.source.last().map(SourceObservation::site);
    if schema.database == original_of(database)
        && world
            .site(database)
            .is_left_behind(former, present.as_ref())
    {
        world.server_mut(database).mysql.own_schema = None;
    }
}
