//! The one-row counter from which tickets are taken.
//!
//! A crash or a failover can lose the last tickets, and their numbers must never be given again. So
//! the counter's row names one boot of one server, and is *closed* on any other. The operator then
//! opens the counter in a new *epoch*, above all the numbers that can have been given.

use jiff::Timestamp;

use crate::{
    fault::Result,
    protocol::source_id::SourceId,
    source::mysql::{
        connection::{error::NO_SUCH_TABLE, pool::Pool},
        own_schema::{MARKER_TABLE, TICKET_TABLE, own_table},
        sql::identifier,
    },
};

/// How many of a ticket's bits count within an epoch. The bits above them are the epoch.
const COUNTER_BITS: u32 = 31;
/// The start of 2020, in Unix seconds. An epoch is at least the seconds since then, which keeps
/// epochs rising even if the operator's stored state is lost too.
const EPOCHS_BEGIN: i64 = 1_577_836_800;

/// What the counter's row and the marker's row hold.
pub struct Counter {
    /// The UUID of the server on which the row was made.
    pub origin: String,
    /// The database that the pipeline's URI named.
    pub database: String,
    /// Whether the counter gives tickets on this boot of this server.
    pub is_open: bool,
    /// Whether the counter was last opened on this server. If not, its row came by replication.
    pub is_local: bool,
    /// The number at which the epoch began.
    pub first_version: u64,
    /// The number of the latest ticket.
    pub version: u64,
    pub last_marker: Option<Timestamp>,
}

/// Returns the id of a database whose counter was made on the server `origin`. Replicas have the
/// counter's row too, so the id outlasts a failover.
pub fn source_id(origin: &str, database: &str) -> SourceId {
    SourceId {
        system_id: format!("{origin}/{database}"),
        database: None,
    }
}

/// Reads the counter. Returns `None` if its table or its row is missing.
pub async fn read(pool: &Pool, schema: &str) -> Result<Option<Counter>> {
    let ticket_table = own_table(schema, TICKET_TABLE);
    let marker_table = own_table(schema, MARKER_TABLE);
    let query = format!(
        "select origin, source_database, boot = @indexpipe_boot,
                locate(@@server_uuid, cast(boot as char)) = 1,
                first_version, version, (select content from {marker_table})
         from {ticket_table}"
    );

    let mut connection = pool.get().await?;
    match connection.query(&query).await {
        Ok(result) => Ok(result.texts().next().map(parse_row)),
        Err(error) if error.has_code_in(&NO_SUCH_TABLE) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Opens the counter in a new epoch, whose tickets are all higher than `above`. Makes the tables if
/// they are missing, and changes nothing if the counter is open already.
pub async fn open(pool: &Pool, schema: &str, above: u64) -> Result<()> {
    let database = identifier(schema);
    let ticket_table = own_table(schema, TICKET_TABLE);
    let marker_table = own_table(schema, MARKER_TABLE);
    let first = first_number_of_new_epoch(above);

    let statements = format!(
        "create database if not exists {database};
         create table if not exists {marker_table} (
           id tinyint primary key, content varbinary(64) not null) engine = InnoDB;
         create table if not exists {ticket_table} (
           id tinyint primary key, origin char(36) not null, source_database varchar(64) not null,
           boot varbinary(512) not null, first_version bigint unsigned not null,
           version bigint unsigned not null) engine = InnoDB, charset = utf8mb4;
         insert into {ticket_table}
         values (1, @@server_uuid, database(), @indexpipe_boot, {first}, {first})
         on duplicate key update
           first_version = if(boot = @indexpipe_boot, first_version,
             greatest({first}, (version >> {COUNTER_BITS}) + 1 << {COUNTER_BITS})),
           version = greatest(version, first_version),
           source_database = database(),
           boot = @indexpipe_boot"
    );
    pool.run(&statements).await?;
    Ok(())
}

fn first_number_of_new_epoch(above: u64) -> u64 {
    let seconds = Timestamp::now().as_second() - EPOCHS_BEGIN;
    let epoch_by_time = seconds.max(0).unsigned_abs();
    let next_epoch = (above >> COUNTER_BITS) + 1;
    epoch_by_time.max(next_epoch) << COUNTER_BITS
}

fn parse_row(row: [String; 7]) -> Counter {
    let [origin, database, is_open, is_local, first, latest, marker] = row;
    Counter {
        origin,
        database,
        is_open: is_open == "1",
        is_local: is_local == "1",
        first_version: first.parse().unwrap_or(0),
        version: latest.parse().unwrap_or(0),
        last_marker: marker.parse().ok(),
    }
}
