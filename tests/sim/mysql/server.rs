//! A MySQL server: its binlog, and the pipeline's own schema with the tickets' counter.

use indexpipe::protocol::source_id::SourceId;

use crate::world::{Change, Server, World, original_of};
use jiff::Timestamp;

const COUNTER_BITS: u32 = 31;
/// An epoch is at least the seconds since 2020.
const EPOCHS_BEGIN: i64 = 1_577_836_800;

#[derive(Clone, Default)]
pub struct MySqlServer {
    /// Every change that the server has logged, including those that it has purged since.
    pub binlog: Vec<Logged>,
    /// The position before which the binlog has been purged.
    pub purged_until: usize,
    /// The server logs statements, from which Debezium makes no events.
    pub has_wrong_settings: bool,
    pub resets: u64,
    pub own_schema: Option<OwnSchema>,
}

#[derive(Clone)]
pub struct Logged {
    pub database: usize,
    pub change: Change,
}

/// The rows of the tables `ticket` and `marker`. All databases of a server share them.
#[derive(Clone)]
pub struct OwnSchema {
    /// The UUID of the server on which the schema was made.
    pub origin: u64,
    /// The database that the URI named when tickets were last opened.
    pub database: usize,
    /// The UUID of the server, and its start, for which tickets were last opened.
    pub opened_on: u64,
    pub opened_in: u32,
    pub first_ticket: u64,
    pub last_ticket: u64,
    pub last_marker: Option<Timestamp>,
}

/// Returns the identity of a database, which rests on the server's UUID until the schema is made.
pub fn source_id(world: &World, database: usize) -> SourceId {
    let server = world.server(database);
    let own_schema = server.mysql.own_schema.as_ref();
    let origin = own_schema.map_or(server.timeline, |schema| schema.origin);
    SourceId {
        system_id: format!("{origin}/{}", original_of(database)),
        database: None,
    }
}

/// Returns the database that an identity names, or the original if the identity is the copy's.
pub fn database_in(id: &SourceId) -> usize {
    let (_, database) = id.system_id.split_once('/').unwrap();
    database.parse().unwrap()
}

/// Returns the pipeline's schema if its counter gives tickets in this start of the server.
pub fn open_counter(server: &Server) -> Option<&OwnSchema> {
    let schema = server.mysql.own_schema.as_ref();
    schema.filter(|schema| schema.opened_in == server.started)
}

/// Makes the schema if it is missing, and begins an epoch above the ticket `above`. Changes nothing
/// if tickets are open already.
pub fn open_tickets(world: &mut World, database: usize, above: u64) {
    let by_clock = (world.now.as_second() - EPOCHS_BEGIN).unsigned_abs();
    let server = world.server_mut(database);
    if open_counter(server).is_some() {
        return;
    }

    let earlier = server.mysql.own_schema.take();
    let highest = earlier
        .as_ref()
        .map_or(0, |schema| schema.last_ticket)
        .max(above);
    let epoch = by_clock.max((highest >> COUNTER_BITS) + 1);
    server.mysql.own_schema = Some(OwnSchema {
        origin: earlier
            .as_ref()
            .map_or(server.timeline, |schema| schema.origin),
        database: original_of(database),
        opened_on: server.timeline,
        opened_in: server.started,
        first_ticket: epoch << COUNTER_BITS,
        last_ticket: epoch << COUNTER_BITS,
        last_marker: earlier.and_then(|schema| schema.last_marker),
    });
}

/// Returns the next ticket. Tickets must be open.
pub fn take_ticket(world: &mut World, database: usize) -> u64 {
    let schema = world
        .server_mut(database)
        .mysql
        .own_schema
        .as_mut()
        .unwrap();
    schema.last_ticket += 1;
    schema.last_ticket
}

pub fn log(world: &mut World, database: usize, change: Change) {
    let server = &mut world.server_mut(database).mysql;
    match &change {
        Change::Row(..) if server.has_wrong_settings => return,
        Change::Row(..) => {}
        Change::Marker(sent_at) => {
            server.own_schema.as_mut().unwrap().last_marker = sent_at.parse().ok();
        }
    }
    server.binlog.push(Logged { database, change });
}

/// Returns the changes that no connector has come to yet.
///
/// A purged change is among them. Nothing can tell that it is lost until a connector asks for it,
/// and until then no marker gets through either.
pub fn unreadable(world: &World, database: usize) -> Vec<&Change> {
    let binlog = &world.server(database).mysql.binlog;
    let ahead = &binlog[world.databases[database].read_until..];
    ahead
        .iter()
        .filter(|logged| logged.database == database)
        .map(|logged| &logged.change)
        .collect()
}
