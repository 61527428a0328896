//! Debezium's connector for PostgreSQL, which reads a slot.

use crate::{
    flow,
    postgres::server::{self, Slot, SlotMaker},
    world::{StoredOffsets, World},
};

/// Gives the connector of one Connect cluster a turn.
pub fn stream(world: &mut World, cluster: usize) {
    let Some(database) = database_of(world, cluster) else {
        return;
    };
    if world.server(database).postgres.slot.is_none() {
        server::make_slot(world, database, SlotMaker::Debezium);
    }
    let slot = world.server(database).postgres.slot.as_ref().unwrap();
    if slot.reader != Some(cluster) && has_reader(world, slot) {
        return;
    }

    let offsets = StoredOffsets::Slot {
        incarnation: slot.incarnation,
    };
    let has_other_offsets = world.connects[cluster]
        .offsets
        .is_some_and(|stored| stored != offsets);
    if slot.is_lost || slot.database != database || has_other_offsets {
        world.connects[cluster].connector.as_mut().unwrap().failure = Some(flow::POSITION_LOST);
        return;
    }

    let is_kafka_down = world.kafka.is_down;
    let slot = world.server_mut(database).postgres.slot.as_mut().unwrap();
    slot.reader = Some(cluster);
    if is_kafka_down && !slot.unread.is_empty() {
        return;
    }
    let unread = std::mem::take(&mut slot.unread);
    slot.confirmed += unread.len() as u64;
    slot.is_over_budget = false;
    for change in unread {
        flow::pass_on(world, cluster, change);
        world.connects[cluster].offsets = Some(offsets);
    }
}

pub fn has_reader(world: &World, slot: &Slot) -> bool {
    slot.reader
        .is_some_and(|cluster| database_of(world, cluster) == Some(slot.database))
}

/// Returns the database that a cluster's connector is connected to.
fn database_of(world: &World, cluster: usize) -> Option<usize> {
    let database = flow::running_connector(world, cluster)?.database();
    if world.server(database).is_down {
        return None;
    }
    Some(database)
}
