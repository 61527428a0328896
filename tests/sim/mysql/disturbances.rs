//! What goes wrong only with MySQL.

use std::time::Duration;

use crate::{
    flow, invariants,
    mysql::connector::Task,
    world::{COPY, ROWS, SERVER_OF, Server, World},
};

/// The most tickets, and the most changes in the binlog, that a crash or a failover loses.
const MOST_LOST: usize = 20;
const AGE_OF_A_BACKUP: Duration = Duration::from_secs(3600);

pub fn crash(world: &mut World) {
    let database = world.present_database();
    world.change_a_row_unseen(database);
    restart_without_the_last_commits(world, database);
}

/// Promotes a replica at the primary's address.
pub fn fail_over(world: &mut World) {
    let database = world.present_database();
    // With so few rows, one that differs is over a tenth. A failover then needs a person, so some
    // lose no row.
    if world.random.bool() {
        world.change_a_row_unseen(database);
    }
    restart_without_the_last_commits(world, database);
    world.server_mut(database).timeline = world.next().into();
}

/// Starts an hour-old backup in the server's place. It has the server's address and UUID, and no
/// row of it is as the index has it.
pub fn restore_an_old_backup(world: &mut World) {
    let database = world.present_database();
    for id in 0..ROWS {
        if id == 0 || world.databases[database].rows[0][id] != 0 {
            world.databases[database].rows[0][id] = world.next();
        }
    }
    restart_without_the_last_commits(world, database);

    let taken_at = world.now - AGE_OF_A_BACKUP;
    let server = &mut world.server_mut(database).mysql;
    server.purged_until = server.binlog.len();
    let Some(schema) = &mut server.own_schema else {
        return;
    };
    schema.last_ticket = schema.first_ticket;
    schema.last_marker = Some(taken_at);
    invariants::expect_the_backup_to_be_refused(world, database);
}

/// Makes the copy's server from the first one. A promoted replica has a UUID of its own, and a
/// snapshot of the disk may have the original's.
pub fn start_the_copy(world: &mut World) {
    let mut mysql = world.server(0).mysql.clone();
    for logged in &mut mysql.binlog {
        if logged.database == 0 {
            logged.database = COPY;
        }
    }
    world.databases[COPY].read_until = mysql.binlog.len();

    let timeline = if world.one_in(4) {
        world.server(0).timeline
    } else {
        world.next().into()
    };
    *world.server_mut(COPY) = Server {
        timeline,
        started: world.next(),
        mysql,
        ..Server::default()
    };
}

/// Purges the binlog while every connector is behind, and closes their connections.
pub fn purge_the_binlog(world: &mut World) {
    let database = world.present_database();
    flow::write_a_row(world, database);
    let server = &mut world.server_mut(database).mysql;
    server.purged_until = server.binlog.len();
    for connect in &mut world.connects {
        if let Some(connector) = &mut connect.connector {
            connector.task = Task::Hung;
        }
    }
}

/// Runs RESET BINARY LOGS AND GTIDS. The connector skips a change, whose id it has seen before.
pub fn reset_the_binlog(world: &mut World) {
    let database = world.present_database();
    world.change_a_row_unseen(database);
    world.server_mut(database).mysql.resets += 1;
}

/// Removes the connectors' offsets while they are away and a row is written.
pub fn lose_the_offsets(world: &mut World) {
    flow::write_a_row(world, world.present_database());
    for connect in &mut world.connects {
        connect.offsets = None;
        if let Some(connector) = &mut connect.connector {
            connector.task = Task::Starting;
        }
    }
}

pub fn lose_the_schema_history(world: &mut World) {
    for topic in world.schema_histories() {
        world.delete_topic(&topic);
        world.count("MySQL: a schema history lost");
    }
}

pub fn drop_the_own_schema(world: &mut World) {
    let database = world.present_database();
    if world.server_mut(database).mysql.own_schema.take().is_some() {
        world.count("MySQL: the own schema dropped");
    }
}

/// Has the server log statements in place of rows, until a person is told to put that right.
pub fn change_the_binlog_format(world: &mut World) {
    let database = world.present_database();
    world.server_mut(database).mysql.has_wrong_settings = true;
}

/// The server will use the lost tickets' numbers, and the lost changes' places in the log, again.
fn restart_without_the_last_commits(world: &mut World, database: usize) {
    let lost = world.random.usize(..=MOST_LOST);
    let started = world.next();
    let server = world.server_mut(database);
    server.started = started;

    let server = &mut server.mysql;
    let end = server
        .binlog
        .len()
        .saturating_sub(lost)
        .max(server.purged_until);
    server.binlog.truncate(end);
    if let Some(schema) = &mut server.own_schema {
        schema.last_ticket = schema.first_ticket.max(schema.last_ticket - lost as u64);
    }

    for (other, found) in world.databases.iter_mut().enumerate() {
        if SERVER_OF[other] == SERVER_OF[database] {
            found.read_until = found.read_until.min(end);
        }
    }
}
