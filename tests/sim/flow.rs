//! What happens by itself: the application writes, and Debezium passes that on.

use indexpipe::{api::DatabaseKind, source::connector, stream::Marker};

use crate::{
    indexers, mysql, other_cluster, postgres,
    spec::{OWN_WORKER, Table},
    world::{Change, Connector, Message, ROWS, World},
};

pub const POSITION_LOST: &str = "DebeziumException: this is no longer available on the server";

/// Gives the connectors and the indexers a turn. Each is sometimes slow, so that they come in many
/// orders.
pub fn tick(world: &mut World) {
    for cluster in 0..world.connects.len() {
        if !world.one_in(8) {
            stream(world, cluster);
        }
    }
    indexers::tick(world);
    other_cluster::renew_records(world);
}

/// Gives each connector a turn, so that one that has no slot afterwards was not merely slow.
pub fn stream_all(world: &mut World) {
    for cluster in 0..world.connects.len() {
        stream(world, cluster);
    }
}

pub fn write_a_row(world: &mut World, database: usize) {
    if world.server(database).is_down {
        return;
    }
    let table = Table::BOTH[world.random.usize(..2)];
    let id = world.random.usize(..ROWS);

    // Most writes leave the number of documents alone, or the gate would ask a person every time.
    let has_item = world.databases[database].rows[0][id] != 0;
    let keeps_item = if world.one_in(8) { !has_item } else { has_item };
    let value = if table == Table::Items && !keeps_item {
        0
    } else {
        world.next()
    };
    world.databases[database].rows[table as usize][id] = value;
    world.log(database, Change::Row(table, id));
}

/// Returns a cluster's connector, if it has a worker and is neither paused nor failed.
pub fn running_connector(world: &World, cluster: usize) -> Option<&Connector> {
    let connect = &world.connects[cluster];
    let lacks_worker = cluster == OWN_WORKER && !world.kubernetes.has_worker;
    if connect.is_down || lacks_worker {
        return None;
    }
    connect
        .connector
        .as_ref()
        .filter(|connector| !connector.is_paused && connector.failure.is_none())
}

/// Has a cluster's connector send a change to Kafka, unless its configuration leaves the table out.
pub fn pass_on(world: &mut World, cluster: usize, change: Change) {
    let config = &world.connector(cluster).config;
    match change {
        Change::Row(table, id) => {
            if config["table.include.list"].contains(&table.name().name) {
                world
                    .kafka
                    .produce(world.names.changes_topic(), Message::Row(table, id));
            }
        }
        Change::Marker(content) => {
            let marker = Marker {
                content,
                config: connector::digest_of(config).into(),
            };
            world
                .kafka
                .produce(world.names.markers_topic(), Message::Marker(marker));
        }
    }
}

fn stream(world: &mut World, cluster: usize) {
    match world.kind {
        DatabaseKind::Postgres => postgres::connector::stream(world, cluster),
        DatabaseKind::MySql => mysql::connector::stream(world, cluster),
    }
}
