//! Debezium's connector for MySQL. Its offsets are the only record of how far it has read.

use crate::{
    flow,
    mysql::server::Logged,
    world::{Change, Connector, Message, SERVER_OF, StoredOffsets, World, original_of},
};

const CONNECTION_LOST: &str = "java.io.EOFException";
const NO_OFFSETS: &str = "DebeziumException: Could not find existing binlog information while \
                          attempting schema only recovery";
const NO_HISTORY: &str = "DebeziumException: The db history topic is missing";

/// What a connector's task is doing, for as long as it has not failed.
#[derive(Clone, Copy, Default)]
pub enum Task {
    #[default]
    Starting,
    Reading {
        /// The start of the server in which the task has connected.
        started: u32,
        position: usize,
    },
    /// Its connection was closed, and it goes on saying RUNNING.
    Hung,
}

/// Gives the connector of one Connect cluster a turn.
pub fn stream(world: &mut World, cluster: usize) {
    let Some(database) = flow::running_connector(world, cluster).map(Connector::database) else {
        if let Some(connector) = &mut world.connects[cluster].connector {
            connector.task = Task::Starting;
        }
        return;
    };

    let next = match world.connector(cluster).task {
        Task::Starting => start(world, cluster, database),
        Task::Reading { started, position } => {
            let server = world.server(database);
            if !server.is_down && server.started == started {
                Ok(read(world, cluster, database, position))
            } else if world.random.bool() {
                Ok(Task::Hung)
            } else {
                Err(CONNECTION_LOST)
            }
        }
        Task::Hung => Ok(Task::Hung),
    };
    let connector = world.connects[cluster].connector.as_mut().unwrap();
    match next {
        Ok(task) => connector.task = task,
        Err(trace) => connector.failure = Some(trace),
    }
}

/// Says whether some connector reads the binlog of this database's server.
pub fn has_reader(world: &World, database: usize) -> bool {
    let reads_it = |connector: &Connector| {
        let is_connected = matches!(connector.task, Task::Reading { started, .. } if started == world.server(database).started);
        is_connected && SERVER_OF[connector.database()] == SERVER_OF[database]
    };
    running(world).any(reads_it)
}

pub fn is_any_hung(world: &World) -> bool {
    running(world).any(|connector| matches!(connector.task, Task::Hung))
}

fn running(world: &World) -> impl Iterator<Item = &Connector> {
    (0..world.connects.len()).filter_map(|cluster| flow::running_connector(world, cluster))
}

/// Connects to the binlog, and returns the task that reads on, or else the trace of its failure.
fn start(world: &mut World, cluster: usize, database: usize) -> Result<Task, &'static str> {
    if world.server(database).is_down {
        return Err(CONNECTION_LOST);
    }
    // The offsets and the history are read from Kafka.
    if world.kafka.is_down {
        return Ok(Task::Starting);
    }

    let config = &world.connector(cluster).config;
    let is_recovering = config["snapshot.mode"] == "recovery";
    let history = config["schema.history.internal.kafka.topic"].clone();
    let has_history = world
        .kafka
        .topics
        .get(&history)
        .is_some_and(|topic| topic.start < topic.messages.len());

    let position = match world.connects[cluster].offsets {
        None if is_recovering => {
            world.count("MySQL: a connector fails for lack of offsets");
            return Err(NO_OFFSETS);
        }
        // It skips whatever it has missed, and says nothing.
        None => world.server(database).mysql.binlog.len(),
        Some(_) if !has_history && !is_recovering => return Err(NO_HISTORY),
        Some(offsets) => stored_position(world, database, offsets)?,
    };
    if !has_history {
        world.kafka.produce(history, Message::Definitions);
    }
    Ok(read(world, cluster, database, position))
}

/// Returns the position in this server's binlog for which stored offsets are taken. After a crash
/// or on a copy, the log may have other changes there than the connector has read.
fn stored_position(
    world: &mut World,
    database: usize,
    offsets: StoredOffsets,
) -> Result<usize, &'static str> {
    let StoredOffsets::Binlog { original, position } = offsets else {
        unreachable!("a history has one kind of database");
    };
    let server = &world.server(database).mysql;
    if original != original_server(database) || position > server.binlog.len() {
        return Err(flow::POSITION_LOST);
    }
    if position < server.purged_until {
        world.count("MySQL: a connector finds its binlog purged");
        return Err(flow::POSITION_LOST);
    }
    Ok(position)
}

/// Passes on all that is in the binlog from this position, unless Kafka is away.
fn read(world: &mut World, cluster: usize, database: usize, position: usize) -> Task {
    let started = world.server(database).started;
    if world.kafka.is_down {
        return Task::Reading { started, position };
    }

    let binlog = &world.server(database).mysql.binlog;
    let end = binlog.len();
    let unread: Vec<Logged> = binlog[position..].to_vec();
    for logged in unread {
        // The markers' table is the same for every database of the server.
        if logged.database == database || matches!(logged.change, Change::Marker(_)) {
            flow::pass_on(world, cluster, logged.change);
        }
    }

    world.connects[cluster].offsets = Some(StoredOffsets::Binlog {
        original: original_server(database),
        position: end,
    });
    world.databases[database].read_until = end;
    Task::Reading {
        started,
        position: end,
    }
}

fn original_server(database: usize) -> usize {
    SERVER_OF[original_of(database)]
}
