//! A ticket is the next number of a one-row counter, and a marker is a row that the connector captures.
//!
//! The log can be ahead of what other sessions see. But a ticket comes later in the log than any event that was read
//! before it, and commits become visible in the log's order.
//!
//! A crash or a failover can lose the last tickets. So the row names one boot of one server, and gives none on any
//! other until the operator has moved the counter to a new *epoch*, above all that can have been issued.

use std::collections::BTreeMap;

use tokio::time::Instant;

use jiff::Timestamp;

use crate::{
    api::Reason,
    document::version::TicketNumber,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
    source::{
        mysql::{
            connection::{
                error::{CallError, LOCK_WAIT_TIMEOUT, NO_SUCH_TABLE, READ_ONLY},
                pool::Pool,
            },
            sql::{identifier, literal, own_table},
        },
        ticket::{PATIENCE, Ticket, Transaction},
    },
};

pub const MARKER_TABLE: &str = "marker";
const COUNTER_BITS: u32 = 31;
/// An epoch is at least the seconds since 2020, which keeps it rising even if the stored state is lost too.
const EPOCHS_BEGIN: i64 = 1_577_836_800;

/// `origin` is the UUID of the server on which the row was made. Replicas have it too, so it outlasts a failover.
pub fn source_id(origin: &str, database: &str) -> SourceId {
    SourceId {
        system_id: format!("{origin}/{database}"),
        database: None,
    }
}

/// The ticket's row and the marker's.
pub struct Counter {
    pub origin: String,
    /// The one that the pipeline's URI named.
    pub database: String,
    pub is_open: bool,
    /// It was last opened on this server. If not, the row has come by replication.
    pub is_local: bool,
    pub first_version: u64,
    pub version: u64,
    pub last_marker: Option<Timestamp>,
}

pub async fn read(pool: &Pool, schema: &str) -> Result<Option<Counter>> {
    let query = format!(
        "select origin, source_database, boot = @indexpipe_boot, locate(@@server_uuid, cast(boot as char)) = 1,
                first_version, version, (select content from {}) from {}",
        own_table(schema, MARKER_TABLE),
        own_table(schema, "ticket")
    );
    let answer = match pool.get().await?.ask(&query).await {
        Err(error) if error.is_among(&NO_SUCH_TABLE) => return Ok(None),
        answer => answer?,
    };
    Ok(answer.texts().next().map(
        |[
            origin,
            database,
            is_open,
            is_local,
            first_version,
            version,
            marker,
        ]| Counter {
            origin,
            database,
            is_open: is_open == "1",
            is_local: is_local == "1",
            first_version: first_version.parse().unwrap_or(0),
            version: version.parse().unwrap_or(0),
            last_marker: marker.parse().ok(),
        },
    ))
}

/// Makes the tables if they are missing. Changes nothing if tickets are open already.
pub async fn open(pool: &Pool, schema: &str, above: u64) -> Result<()> {
    let (ticket, marker) = (own_table(schema, "ticket"), own_table(schema, MARKER_TABLE));
    let by_clock = (Timestamp::now().as_second() - EPOCHS_BEGIN)
        .max(0)
        .unsigned_abs();
    let first = by_clock.max((above >> COUNTER_BITS) + 1) << COUNTER_BITS;
    let statements = format!(
        "create database if not exists {};
         create table if not exists {marker} (id tinyint primary key, content varbinary(64) not null) engine = InnoDB;
         create table if not exists {ticket} (
           id tinyint primary key, origin char(36) not null, source_database varchar(64) not null, boot varbinary(512) not null,
           first_version bigint unsigned not null, version bigint unsigned not null) engine = InnoDB, charset = utf8mb4;
         insert into {ticket} values (1, @@server_uuid, database(), @indexpipe_boot, {first}, {first}) on duplicate key update
           first_version = if(boot = @indexpipe_boot, first_version, greatest({first}, (version >> {COUNTER_BITS}) + 1 << {COUNTER_BITS})),
           version = greatest(version, first_version), source_database = database(), boot = @indexpipe_boot",
        identifier(schema)
    );
    pool.run(&statements).await.map(drop)
}

/// The last of each server's transactions, as a GTID set.
fn latest(transactions: &[Transaction]) -> String {
    let mut latest = BTreeMap::new();
    for transaction in transactions {
        let Transaction::Gtid(gtid) = transaction else {
            continue;
        };
        let Some((origin, Ok(number @ 1..))) = gtid
            .rsplit_once(':')
            .map(|(origin, number)| (origin, number.parse::<i64>()))
        else {
            continue;
        };
        let known = latest.entry(origin).or_default();
        *known = number.max(*known);
    }
    latest
        .iter()
        .map(|(origin, number)| format!("{origin}:{number}"))
        .collect::<Vec<_>>()
        .join(",")
}

pub async fn take(pool: &Pool, schema: &str, transactions: &[Transaction]) -> Result<Ticket> {
    let ticket = own_table(schema, "ticket");
    let statements = format!(
        "update {ticket} set version = last_insert_id(version + 1) where boot = @indexpipe_boot;
         select last_insert_id(), first_version, origin, boot, timestampdiff(microsecond, '1970-01-01', now(6)),
                gtid_subset({}, @@global.gtid_executed)
         from {ticket} where row_count() = 1",
        literal(&latest(transactions))
    );
    let mut connection = pool.get().await?;
    connection.patience = PATIENCE;
    let taken = Instant::now();
    let row: Option<[String; 6]> = match connection.ask(&statements).await {
        Ok(answer) => answer.texts().next(),
        Err(error) if error.is_among(&NO_SUCH_TABLE) => None,
        Err(error)
            if matches!(error, CallError::Silent(_)) || error.is_among(&[LOCK_WAIT_TIMEOUT]) =>
        {
            let message = "A commit on the primary has not finished. Check its semi-synchronous replicas, its disk and the network.";
            return Err(Fault::new(Reason::CommitNotVisible, message));
        }
        Err(error) => {
            connection.must_close |= error.is_among(&READ_ONLY);
            return Err(error.into());
        }
    };
    // This may be a former primary, while the URI's name leads to the new one by now.
    if row.as_ref().is_none_or(|[.., has_all]| has_all != "1") {
        connection.must_close = true;
        pool.close_idle();
    }
    let closed = "MySQL has restarted or failed over, and gives no tickets until the operator has seen that.";
    let [version, first_version, origin, boot, micros, has_all] =
        row.ok_or_else(|| Fault::new(Reason::SourceUnavailable, closed))?;
    Ok(Ticket {
        number: TicketNumber(version.parse().expect("it is a number")),
        first_number: TicketNumber(first_version.parse().expect("it is a number")),
        source: source_id(&origin, &pool.uri.database),
        lineage: pool.uri.lineage(boot),
        micros: micros.parse().expect("it is a number"),
        taken,
        lacks_a_transaction: has_all != "1",
    })
}

pub async fn mark(pool: &Pool, schema: &str, content: &str) -> Result<Ticket> {
    let ticket = take(pool, schema, &[]).await?;
    let (marker, content) = (own_table(schema, MARKER_TABLE), literal(content));
    pool.run(&format!(
        "insert into {marker} values (1, {content}) on duplicate key update content = {content}"
    ))
    .await?;
    Ok(ticket)
}

/// Drops some of the pipeline's tables, and its schema with the last of them.
pub async fn drop_tables(pool: &Pool, schema: &str, tables: &[&str]) -> Result<()> {
    let query = format!(
        "select table_name from information_schema.tables where table_schema = {}",
        literal(schema)
    );
    let (dropped, kept): (Vec<_>, Vec<_>) = pool
        .ask(&query)
        .await?
        .texts()
        .partition(|[name]| tables.contains(&name.as_str()));
    for [name] in &dropped {
        pool.run(&format!("drop table if exists {}", own_table(schema, name)))
            .await?;
    }
    if kept.is_empty() && !dropped.is_empty() {
        pool.run(&format!("drop database if exists {}", identifier(schema)))
            .await?;
    }
    Ok(())
}
