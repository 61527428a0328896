//! A PostgreSQL server: its transaction ids, its slot, and its databases' publications.

use std::collections::VecDeque;

use indexpipe::protocol::source_id::SourceId;

use crate::{
    spec::Table,
    world::{Change, SERVER_OF, Server, World, original_of},
};

pub struct PostgresServer {
    pub xid: u64,
    pub has_long_transaction: bool,
    /// The slot with the pipeline's name, which all databases of a server compete for.
    pub slot: Option<Slot>,
}

impl Default for PostgresServer {
    fn default() -> Self {
        Self {
            xid: 1000,
            has_long_transaction: false,
            slot: None,
        }
    }
}

pub struct Slot {
    pub incarnation: u32,
    pub database: usize,
    pub maker: SlotMaker,
    pub is_lost: bool,
    pub is_over_budget: bool,
    pub unread: VecDeque<Change>,
    pub confirmed: u64,
    /// The Connect cluster that streams from it.
    pub reader: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SlotMaker {
    Operator,
    /// It makes a missing slot by itself, and not as a failover slot.
    Debezium,
}

#[derive(Clone)]
pub struct Publication {
    pub oid: u32,
    /// For each table that it holds, a number that changes when that table joins anew.
    pub stamps: [Option<u32>; 2],
}

pub fn source_id(database: usize) -> SourceId {
    let original = original_of(database);
    SourceId {
        system_id: format!("server-{}", SERVER_OF[original]),
        database: Some(original as u32),
    }
}

/// Commits a transaction, and returns its id with the timeline.
pub fn take_ticket(world: &mut World, database: usize) -> u64 {
    let server = world.server_mut(database);
    server.postgres.xid += 1;
    first_ticket(server) | server.postgres.xid
}

pub fn first_ticket(server: &Server) -> u64 {
    server.timeline << 48
}

/// Returns the number under which a table is published, if it is.
pub fn stamp(world: &World, database: usize, table: Table) -> Option<u32> {
    world.databases[database].publication.as_ref()?.stamps[table as usize]
}

/// Hands a change to the slot, if there is one for this database and the table is published.
pub fn log(world: &mut World, database: usize, change: Change) {
    if let Change::Row(table, _) = change {
        world.server_mut(database).postgres.xid += 1;
        if stamp(world, database, table).is_none() {
            return;
        }
    }
    if let Some(slot) = &mut world.server_mut(database).postgres.slot
        && slot.database == database
        && !slot.is_lost
    {
        slot.unread.push_back(change);
    }
}

/// Returns the changes that the slot still has for a connector.
pub fn unreadable(world: &World, database: usize) -> Vec<&Change> {
    match &world.server(database).postgres.slot {
        Some(slot) if slot.database == database => slot.unread.iter().collect(),
        _ => Vec::new(),
    }
}

pub fn make_slot(world: &mut World, database: usize, maker: SlotMaker) {
    world.server_mut(database).postgres.slot = Some(Slot {
        incarnation: world.next(),
        database,
        maker,
        is_lost: false,
        is_over_budget: false,
        unread: VecDeque::new(),
        confirmed: 0,
        reader: None,
    });
}

/// Returns the slots of all servers.
pub fn slots(world: &World) -> impl Iterator<Item = &Slot> {
    world
        .servers
        .iter()
        .filter_map(|server| server.postgres.slot.as_ref())
}
