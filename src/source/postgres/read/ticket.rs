//! Draws tickets on the primary (rules 2 and 3).
//!
//! A ticket is the id of a transaction that commits a logical message. The commit makes the id
//! survive a crash, and reach the replicas. PostgreSQL calls a transaction's id an *xid*.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use super::timeline;
use crate::{
    api::Reason,
    document::version::TicketNumber,
    fault::{Fault, Result},
    protocol::source_id::SourceId,
    source::{
        postgres::connection::{pool::Database, uri::Uri},
        ticket::{PATIENCE, Ticket},
    },
};

/// A version has the xid in this many of its lowest bits, and the timeline in the bits above.
pub const TIMELINE_SHIFT: u32 = 48;

/// The prefix of a ticket's logical message.
const TICKET_PREFIX: &str = "indexpipe.ticket";

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Emits a logical message with the prefix `$1` and the content `$2`, and gives a
/// [`CommittedMessage`].
const EMIT_QUERY: &str = "with
    claimed as materialized (
        select pg_current_snapshot() as seen, pg_current_xact_id() as xid),
    emitted as materialized (
        select *, pg_logical_emit_message(true, $1::text, $2::text) from claimed)
    select json_build_object(
        'xid', xid::text::int8,
        'timeline', {timeline},
        'source', json_build_object(
            'system_id', (select system_identifier::text from pg_control_system()),
            'database', (select oid::int8 from pg_database where datname = current_database())),
        'boot', pg_postmaster_start_time()::text,
        'micros', (extract(epoch from clock_timestamp()) * 1000000)::int8,
        'xmax', pg_snapshot_xmax(seen)::text::int8,
        'running', array(select pg_snapshot_xip(seen)::text::int8))
    from emitted";

/// Takes a ticket whose snapshot shows all of `transactions`, which are the xids in some events.
///
/// Logical decoding can announce a commit before the primary shows the commit to other sessions. So
/// this function draws tickets until one has seen every transaction, or [`PATIENCE`] runs out.
pub async fn take(database: &Database, uri: &Uri, transactions: &[u32]) -> Result<Ticket> {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;

    loop {
        let message = emit(database, TICKET_PREFIX, "").await?;
        if !message.finds_any(transactions, Visibility::NotYet) {
            return Ok(message.into_ticket(uri, transactions));
        }
        if start.elapsed() > PATIENCE {
            return Err(Fault::new(
                Reason::CommitNotVisible,
                "A committed transaction is not visible on the primary yet. Check its synchronous \
                 standbys.",
            ));
        }

        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Commits a logical message, for a ticket or a marker, in a transaction of its own.
pub async fn emit(database: &Database, prefix: &str, content: &str) -> Result<CommittedMessage> {
    let taken = Instant::now();
    let message = timeline::query(database, EMIT_QUERY, &[&prefix, &content]).await?;
    Ok(CommittedMessage { taken, ..message })
}

/// Counts the transactions of this database that began before `xid` and are still open.
pub async fn open_before(database: &Database, xid: u64) -> Result<i64> {
    let query = "select to_json(count(*)) from pg_snapshot_xip(pg_current_snapshot()) running
        where running::text::int8 < $1
            and not exists (
                select from pg_stat_activity
                where backend_xid = running::xid and datname <> current_database())
            and not exists (
                select from pg_prepared_xacts
                where transaction = running::xid and database <> current_database())";
    let xid = xid as i64;
    Ok(database.json(query, &[&xid]).await?.remove(0))
}

/// Returns the lowest version of the timeline that `version` lies in.
pub fn first_number(version: u64) -> u64 {
    let timeline = version >> TIMELINE_SHIFT;
    timeline << TIMELINE_SHIFT
}

/// The transaction that has committed a logical message, with the snapshot that it ran under.
#[derive(Clone, Debug, Deserialize)]
pub struct CommittedMessage {
    pub xid: u64,
    pub timeline: u32,
    pub source: SourceId,
    /// When the server was started, as in `Lineage`.
    pub boot: String,
    /// The time by the database's clock, which also stamps events.
    pub micros: i64,
    /// Each transaction with a lower xid had ended at the snapshot, unless it is in `running`.
    xmax: u64,
    running: Vec<u64>,
    /// The moment just before the statement was sent.
    #[serde(skip, default = "Instant::now")]
    pub taken: Instant,
}

/// How a transaction that an event names appears in a snapshot.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Visibility {
    Visible,
    /// The transaction has begun, and the snapshot does not show its commit.
    NotYet,
    /// This database has not begun the transaction, so the event is from another history.
    Future,
}

impl CommittedMessage {
    /// Returns the version that this transaction stands for: its timeline above its xid.
    pub fn version(&self) -> u64 {
        (u64::from(self.timeline) << TIMELINE_SHIFT) | self.xid
    }

    /// Makes the ticket for a batch of events that came from `transactions`.
    pub fn into_ticket(self, uri: &Uri, transactions: &[u32]) -> Ticket {
        let version = self.version();
        let lacks_a_transaction = self.finds_any(transactions, Visibility::Future);
        Ticket {
            number: TicketNumber(version),
            first_number: TicketNumber(first_number(version)),
            lacks_a_transaction,
            source: self.source,
            lineage: uri.lineage(self.boot, self.timeline.into()),
            micros: self.micros,
            taken: self.taken,
        }
    }

    /// Returns true if any of `transactions` has this visibility in the snapshot.
    fn finds_any(&self, transactions: &[u32], visibility: Visibility) -> bool {
        transactions
            .iter()
            .any(|&short_xid| self.visibility_of(short_xid) == visibility)
    }

    fn visibility_of(&self, short_xid: u32) -> Visibility {
        let Some(xid) = self.widen(short_xid) else {
            return Visibility::Future;
        };

        if xid < self.xmax && !self.running.contains(&xid) {
            Visibility::Visible
        } else if xid < self.xid {
            Visibility::NotYet
        } else {
            Visibility::Future
        }
    }

    /// Returns the whole xid of which an event carries only the lowest 32 bits. That is the xid
    /// nearest to our own that ends in those bits. Returns `None` if it would be below zero.
    fn widen(&self, short_xid: u32) -> Option<u64> {
        let distance = short_xid.wrapping_sub(self.xid as u32) as i32;
        self.xid.checked_add_signed(distance.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticket(xid: u64, xmax: u64, running: Vec<u64>) -> CommittedMessage {
        let source = SourceId::default();
        CommittedMessage {
            xid,
            timeline: 2,
            source,
            boot: String::new(),
            micros: 0,
            xmax,
            running,
            taken: Instant::now(),
        }
    }

    #[test]
    fn short_ids_widen_across_a_wraparound() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let xid = (random.u64(1..100) << 32) + random.u64(..2000) - 1000;
            let ticket = ticket(xid, xid - 10, vec![xid - 500]);
            assert_eq!(
                ticket.visibility_of((xid - random.u64(501..1 << 30)) as u32),
                Visibility::Visible
            );
            assert_eq!(ticket.visibility_of((xid - 500) as u32), Visibility::NotYet);
            assert_eq!(
                ticket.visibility_of((xid - random.u64(1..=10)) as u32),
                Visibility::NotYet
            );
            assert_eq!(
                ticket.visibility_of((xid + random.u64(..1 << 30)) as u32),
                Visibility::Future
            );
        }
        assert_eq!(
            ticket(100, 100, vec![]).visibility_of(u32::MAX),
            Visibility::Future
        );
    }

    #[test]
    fn a_later_timeline_outranks_any_ticket() {
        assert!(
            CommittedMessage {
                timeline: 3,
                ..ticket(1, 1, vec![])
            }
            .version()
                > ticket((1 << 48) - 1, 1, vec![]).version()
        );
    }
}
