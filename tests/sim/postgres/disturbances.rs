//! What goes wrong only with PostgreSQL.

use indexpipe::api::{Slot, Source};

use crate::{
    postgres::server::PostgresServer,
    spec::Table,
    world::{COPY, Server, World},
};

pub fn crash(world: &mut World) {
    let database = world.present_database();
    world.change_a_row_unseen(database);
    world.server_mut(database).started = world.next();
}

/// Promotes a standby at the primary's address. It may lack the slot.
pub fn fail_over(world: &mut World) {
    let database = world.present_database();
    // With so few rows, one that differs is over a tenth. A failover then needs a person, so some
    // lose no row.
    if world.random.bool() {
        world.change_a_row_unseen(database);
    }
    world.server_mut(database).started = world.next();
    world.server_mut(database).timeline += 1;
    if world.random.bool() {
        world.server_mut(database).postgres.slot = None;
    }
}

pub fn restore_in_place(world: &mut World) {
    crash(world);
    let server = &mut world.server_mut(world.present_database()).postgres;
    server.xid /= 2;
    server.slot = None;
}

/// Makes the copy's server from the first one. A promoted standby has a new timeline, and a
/// snapshot of the disk has not.
pub fn start_the_copy(world: &mut World) {
    let is_promoted = !world.one_in(4);
    let timeline = world.server(0).timeline + u64::from(is_promoted);
    let xid = world.server(0).postgres.xid - 20 + world.random.u64(..40);
    *world.server_mut(COPY) = Server {
        timeline,
        started: world.next(),
        postgres: PostgresServer {
            xid,
            ..PostgresServer::default()
        },
        ..Server::default()
    };
}

pub fn narrow_or_widen_an_identity(world: &mut World) {
    let database = world.present_database();
    world.databases[database].lacks_identity[Table::Tags as usize] ^= true;
}

/// Takes a table out of the publication, or drops the publication.
pub fn damage_the_publication(world: &mut World) {
    let table = world.random.usize(..3);
    let database = world.present_database();
    match &mut world.databases[database].publication {
        Some(publication) if table < 2 => publication.stamps[table] = None,
        publication => *publication = None,
    }
}

/// Invalidates the slot, or drops it.
pub fn damage_the_slot(world: &mut World) {
    let is_dropped = world.random.bool();
    match &mut world.server_mut(world.present_database()).postgres.slot {
        Some(slot) if !is_dropped => {
            slot.is_lost = true;
            slot.unread.clear();
        }
        slot => *slot = None,
    }
}

/// Has the slot pass its budget while Kafka Connect is away, under one of the spec's policies.
pub fn fill_the_slot(world: &mut World) {
    let policies = [None, None, Some(true), Some(false)];
    let drop_over_budget = world.random.choice(policies).flatten();
    world.edit(|pipeline| {
        if let Source::Postgres(postgres) = &mut pipeline.spec.source {
            postgres.slot = Some(Slot {
                wal_budget: None,
                drop_over_budget,
            });
        }
    });

    for connect in &mut world.connects {
        connect.is_down = true;
    }
    if let Some(slot) = &mut world.server_mut(world.present_database()).postgres.slot {
        slot.is_over_budget = true;
    }
}
