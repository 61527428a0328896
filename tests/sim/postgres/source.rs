//! What the operator and its guard see of PostgreSQL, and what they do there.

use std::collections::BTreeMap;

use indexpipe::{
    api::Reason,
    document::version::TicketNumber,
    fault::{Fault, Result},
    operator::model::*,
    protocol::{fingerprint::Subject, state::Revision},
    source::observation,
};

use crate::{
    postgres::{
        connector,
        server::{self, Publication, SlotMaker},
    },
    process::{Process, fail_if},
    spec::Table,
    world::World,
};

/// `audited` are the revisions whose tables are looked up in the catalog.
pub fn observe_log(world: &World, database: usize, audited: &[&Revision]) -> SlotLog {
    let first = server::first_ticket(world.server(database));
    let next = first | (world.server(database).postgres.xid + 1);
    let mut log = SlotLog {
        tickets: TicketRange {
            first: TicketNumber(first),
            next: TicketNumber(next),
        },
        slot: observe_slot(world, database),
        publication: None,
        identities: BTreeMap::new(),
        has_failover_slots: true,
        keeps_unlimited_wal: false,
    };
    if audited.is_empty() {
        return log;
    }

    let found = &world.databases[database];
    if let Some(publication) = &found.publication {
        log.publication = Some(PublicationObservation {
            oid: publication.oid,
            tables: published(world, database).map(Table::name).collect(),
            is_whole: true,
        });
    }
    for used in audited.iter().flat_map(|revision| &revision.plan.tables) {
        let identity = IdentityObservation {
            is_safe_to_publish: !found.lacks_identity[Table::of(&used.name) as usize],
            is_full: true,
        };
        log.identities.insert(used.name.clone(), identity);
    }
    log
}

pub fn fit(world: &World, database: usize, revision: &Revision) -> PlanFit {
    let found = &world.databases[database];
    let mut fit = PlanFit::default();
    let started = world.server(database).started;
    fit.fingerprints
        .push((Subject::ServerStart, started.to_string()));

    for used in &revision.plan.tables {
        let name = &used.name.name;
        let table = Table::of(&used.name);
        let file = found.files[table as usize];
        let stamp = server::stamp(world, database, table).unwrap_or(0);
        fit.fingerprints.extend([
            (Subject::TableStorage(name.clone()), file.to_string()),
            (Subject::Publication(name.clone()), stamp.to_string()),
        ]);
        if found.lacks_identity[table as usize] {
            fit.problem = Some(Fault::new(Reason::ReplicaIdentity, "simulated"));
        }
    }
    fit
}

pub fn observe_for_the_guard(world: &World, database: usize) -> GuardObservation {
    let lacks_identity = |table: &Table| world.databases[database].lacks_identity[*table as usize];
    GuardObservation {
        slot: observe_slot(world, database),
        unsafe_tables: published(world, database)
            .filter(lacks_identity)
            .map(Table::name)
            .collect(),
        lacks_generated: false,
    }
}

pub fn perform(world: &mut World, database: usize, action: &SlotAction) -> Result<ActionReply> {
    match action {
        SlotAction::Publish(tables) => {
            let number = world.next();
            let empty = Publication {
                oid: number,
                stamps: [None; 2],
            };
            let publication = world.databases[database].publication.get_or_insert(empty);
            for table in Table::BOTH {
                let stamp = &mut publication.stamps[table as usize];
                if tables.contains(&table.name()) {
                    stamp.get_or_insert(number);
                } else {
                    *stamp = None;
                }
            }
        }
        SlotAction::Create { .. } => {
            let found = &world.server(database).postgres;
            if found.has_long_transaction {
                return Ok(ActionReply::Pending);
            }
            fail_if(found.slot.is_some(), Reason::SourceRefused)?;
            server::make_slot(world, database, SlotMaker::Operator);
        }
        SlotAction::Drop => world.server_mut(database).postgres.slot = None,
    }
    Ok(ActionReply::Done)
}

/// Drops the slot and the publication of a former database.
pub fn leave(world: &mut World, process: &Process, database: usize) {
    // A failover in place puts another server at the same address.
    let is_in_use = process.uri.is_some_and(|uri| uri.database == database);
    if is_in_use && !world.kubernetes.pipeline.is_deleting() {
        return;
    }
    world
        .server_mut(database)
        .postgres
        .slot
        .take_if(|slot| slot.database == database);
    world.databases[database].publication = None;
}

fn published(world: &World, database: usize) -> impl Iterator<Item = Table> {
    Table::BOTH
        .into_iter()
        .filter(move |table| server::stamp(world, database, *table).is_some())
}

/// Observes the slot on this database's server.
fn observe_slot(world: &World, database: usize) -> Option<observation::Slot> {
    let slot = world.server(database).postgres.slot.as_ref()?;
    Some(observation::Slot {
        retained_bytes: if slot.is_over_budget {
            1 << 40
        } else {
            1 << 20
        },
        lost: slot.is_lost,
        unreserved: false,
        failover: slot.maker == SlotMaker::Operator,
        confirmed: Some(slot.confirmed.to_string()),
        reader: connector::has_reader(world, slot).then_some(1),
        database: server::source_id(slot.database).database,
    })
}
