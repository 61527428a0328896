//! Takes tickets and writes markers. A ticket is the next number of the pipeline's counter, and a
//! marker is a row that the connector captures.
//!
//! The binlog can be ahead of what other sessions see. But a ticket comes later in the binlog than
//! any event that was read before it, and commits become visible in the binlog's order. So whoever
//! holds a ticket sees the changes of all those events.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::counter;
use crate::{
    api::Reason,
    document::version::TicketNumber,
    fault::{Fault, Result},
    source::{
        mysql::{
            connection::{
                calls::Connection,
                error::{CallError, LOCK_WAIT_TIMEOUT, NO_SUCH_TABLE, READ_ONLY},
                pool::Pool,
            },
            own_schema::{MARKER_TABLE, TICKET_TABLE, own_table},
            sql::literal,
        },
        ticket::{PATIENCE, Ticket, Transaction},
    },
};

/// Takes a ticket on the primary. The ticket tells whether the server lacks any of `transactions`.
pub async fn take(pool: &Pool, schema: &str, transactions: &[Transaction]) -> Result<Ticket> {
    let mut connection = pool.get().await?;
    connection.timeout = PATIENCE;

    let taken = Instant::now();
    let row = raise_counter(&mut connection, schema, transactions).await?;

    // This server may be a former primary, while the URI's name leads to the new one by now.
    let is_as_expected = row.as_ref().is_some_and(|row| row.has_all_transactions);
    if !is_as_expected {
        connection.must_close = true;
        pool.close_idle();
    }

    let Some(row) = row else {
        let message = "MySQL has restarted or failed over, and gives no tickets until the operator \
                       has seen that.";
        return Err(Fault::new(Reason::SourceUnavailable, message));
    };
    Ok(Ticket {
        number: row.number,
        first_number: row.first_number,
        source: counter::source_id(&row.origin, &pool.uri.database),
        lineage: pool.uri.lineage(row.boot),
        micros: row.micros,
        taken,
        lacks_a_transaction: !row.has_all_transactions,
    })
}

/// Takes a ticket, and then commits a marker. Returns the ticket.
pub async fn mark(pool: &Pool, schema: &str, content: &str) -> Result<Ticket> {
    let ticket = take(pool, schema, &[]).await?;

    let table = own_table(schema, MARKER_TABLE);
    let content = literal(content);
    let statement = format!(
        "insert into {table} values (1, {content}) on duplicate key update content = {content}"
    );
    pool.run(&statement).await?;
    Ok(ticket)
}

/// What the server tells along with a new ticket.
struct TicketRow {
    number: TicketNumber,
    first_number: TicketNumber,
    origin: String,
    boot: String,
    /// The server's time, in microseconds since 1970.
    micros: i64,
    has_all_transactions: bool,
}

impl TicketRow {
    fn parse(row: [String; 6]) -> Self {
        let [number, first_number, origin, boot, micros, has_all] = row;
        Self {
            number: TicketNumber(number.parse().expect("it is a number")),
            first_number: TicketNumber(first_number.parse().expect("it is a number")),
            origin,
            boot,
            micros: micros.parse().expect("it is a number"),
            has_all_transactions: has_all == "1",
        }
    }
}

/// Raises the counter by one. Returns `None` if the counter is closed or missing.
async fn raise_counter(
    connection: &mut Connection,
    schema: &str,
    transactions: &[Transaction],
) -> Result<Option<TicketRow>> {
    let table = own_table(schema, TICKET_TABLE);
    let gtids = literal(&latest_gtids(transactions));
    let statements = format!(
        "update {table} set version = last_insert_id(version + 1) where boot = @indexpipe_boot;
         select last_insert_id(), first_version, origin, boot,
                timestampdiff(microsecond, '1970-01-01', now(6)),
                gtid_subset({gtids}, @@global.gtid_executed)
         from {table} where row_count() = 1"
    );

    let error = match connection.query(&statements).await {
        Ok(result) => return Ok(result.texts().next().map(TicketRow::parse)),
        Err(error) => error,
    };

    if error.has_code_in(&NO_SUCH_TABLE) {
        return Ok(None);
    }
    if matches!(error, CallError::Timeout(_)) || error.has_code_in(&[LOCK_WAIT_TIMEOUT]) {
        let message = "A commit on the primary has not finished. Check its semi-synchronous \
                       replicas, its disk and the network.";
        return Err(Fault::new(Reason::CommitNotVisible, message));
    }
    if error.has_code_in(&READ_ONLY) {
        connection.must_close = true;
    }
    Err(error.into())
}

/// Returns the last of each server's transactions, as a GTID set.
fn latest_gtids(transactions: &[Transaction]) -> String {
    let mut latest_by_origin = BTreeMap::new();
    for transaction in transactions {
        if let Transaction::Gtid(gtid) = transaction
            && let Some((origin, number)) = gtid.rsplit_once(':')
            && let Ok(number) = number.parse::<i64>()
            && number > 0
        {
            let latest = latest_by_origin.entry(origin).or_default();
            *latest = number.max(*latest);
        }
    }

    let gtids: Vec<_> = latest_by_origin
        .iter()
        .map(|(origin, number)| format!("{origin}:{number}"))
        .collect();
    gtids.join(",")
}
