//! What happens by itself: the application writes, and Debezium passes that on.

use indexpipe::{source::connector, stream::Marker};

use crate::{
    indexers,
    spec::{OWN_WORKER, Table},
    world::{Change, Message, ROWS, SERVER_OF, Slot, World},
};

pub const POSITION_LOST: &str = "DebeziumException: this is no longer available on the server";

/// Each part is sometimes slow, so that they come in many orders.
pub fn tick(world: &mut World) {
    for cluster in 0..world.connects.len() {
        if !world.one_in(8) {
            stream(world, cluster);
        }
    }
    indexers::tick(world);
}

/// Gives each connector a turn, so that one that has no slot afterwards was not merely slow.
pub fn stream_all(world: &mut World) {
    (0..world.connects.len()).for_each(|cluster| stream(world, cluster));
}

pub fn write_a_row(world: &mut World, database: usize) {
    if world.server(database).is_down {
        return;
    }
    let table = Table::BOTH[world.random.usize(..2)];
    let id = world.random.usize(..ROWS);
    let exists = world.databases[database].rows[0][id] != 0;
    // Most writes leave the number of documents alone, or the gate would ask a person every time.
    let value = match (table, world.one_in(8)) {
        (Table::Items, flips) if exists == flips => 0,
        _ => world.next(),
    };
    world.databases[database].rows[table as usize][id] = value;
    world.commit(database, Some(Change::Row(table, id)));
}

pub fn new_slot(world: &mut World, database: usize, is_ours: bool) {
    let incarnation = world.next();
    let unread = Default::default();
    let slot = Slot {
        incarnation,
        database,
        is_ours,
        is_lost: false,
        is_over_budget: false,
        unread,
        confirmed: 0,
        reader: None,
    };
    world.server(database).slot = Some(slot);
}

/// The database that a cluster's connector is at work on.
pub fn database_of(world: &World, cluster: usize) -> Option<usize> {
    if cluster == OWN_WORKER && !world.kubernetes.has_worker {
        return None;
    }
    let connect = &world.connects[cluster];
    let connector = connect
        .connector
        .as_ref()
        .filter(|connector| !connector.is_paused && connector.failure.is_none())?;
    let database = connector.database();
    (!connect.is_down && !world.servers[SERVER_OF[database]].is_down).then_some(database)
}

pub fn has_reader(world: &World, slot: &Slot) -> bool {
    slot.reader
        .is_some_and(|cluster| database_of(world, cluster) == Some(slot.database))
}

fn stream(world: &mut World, cluster: usize) {
    let Some(database) = database_of(world, cluster) else {
        return;
    };
    if world.server(database).slot.is_none() {
        new_slot(world, database, false);
    }
    let slot = world.servers[SERVER_OF[database]].slot.as_ref().unwrap();
    if slot.reader != Some(cluster) && has_reader(world, slot) {
        return;
    }
    let connect = &mut world.connects[cluster];
    if slot.is_lost
        || slot.database != database
        || connect
            .offsets
            .is_some_and(|known| known != slot.incarnation)
    {
        connect.connector.as_mut().unwrap().failure = Some(POSITION_LOST);
        return;
    }
    let config = &connect.connector.as_ref().unwrap().config;
    let slot = world.servers[SERVER_OF[database]].slot.as_mut().unwrap();
    slot.reader = Some(cluster);
    while let Some(change) = slot.unread.front().filter(|_| !world.kafka.is_down) {
        let (topic, message) = match change.clone() {
            Change::Row(table, id) => (world.names.changes_topic(), Message::Row(table, id)),
            Change::Marker(content) => {
                let marker = Marker {
                    content,
                    config: connector::digest_of(config).into(),
                };
                (world.names.markers_topic(), Message::Marker(marker))
            }
        };
        let is_left_out = matches!(message, Message::Row(table, _) if !config["table.include.list"].contains(&table.name().name));
        if !is_left_out {
            // The broker makes a missing topic, with its own settings.
            world
                .kafka
                .topics
                .entry(topic)
                .or_default()
                .messages
                .push(message);
        }
        slot.unread.pop_front();
        slot.confirmed += 1;
        connect.offsets = Some(slot.incarnation);
    }
    slot.is_over_budget &= !slot.unread.is_empty();
}
