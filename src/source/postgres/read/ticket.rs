//! A ticket is the id of a transaction that commits a logical message.

use std::time::Duration;

use tokio::time::Instant;

use serde::Deserialize;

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

const TICKET_PREFIX: &str = "indexpipe.ticket";

/// A ticket, with the snapshot that it was drawn under.
#[derive(Clone, Debug, Deserialize)]
pub struct Claim {
    pub xid: u64,
    pub timeline: u32,
    pub source: SourceId,
    /// As in `Lineage`.
    pub boot: String,
    /// The database's clock, which also stamps events.
    pub micros: i64,
    /// Transactions below `xmax` had ended when the ticket was taken, but for those in `running`.
    xmax: u64,
    running: Vec<u64>,
    #[serde(skip, default = "Instant::now")]
    pub taken: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Visibility {
    Visible,
    NotYet,
    /// This database has not begun that transaction: the event is from another history.
    Future,
}

/// Of the timeline that a version lies in.
pub fn first_version(version: u64) -> u64 {
    version >> 48 << 48
}

impl Claim {
    pub fn version(&self) -> u64 {
        u64::from(self.timeline) << 48 | self.xid
    }

    pub fn into_ticket(self, uri: &Uri, transactions: &[u32]) -> Ticket {
        Ticket {
            number: TicketNumber(self.version()),
            first_number: TicketNumber(first_version(self.version())),
            lacks_a_transaction: transactions
                .iter()
                .any(|&xid| self.sees(xid) == Visibility::Future),
            source: self.source,
            lineage: uri.lineage(self.boot, self.timeline.into()),
            micros: self.micros,
            taken: self.taken,
        }
    }

    /// Events carry 32 bits of a transaction's id; it is the nearest one that ends in them.
    pub fn sees(&self, short: u32) -> Visibility {
        let distance = short.wrapping_sub(self.xid as u32) as i32;
        match self.xid.checked_add_signed(distance.into()) {
            Some(xid) if xid < self.xmax && !self.running.contains(&xid) => Visibility::Visible,
            Some(xid) if xid < self.xid => Visibility::NotYet,
            _ => Visibility::Future,
        }
    }
}

/// Commits a logical message. The commit makes the id survive a crash, and reach the replicas.
pub async fn emit(database: &Database, prefix: &str, content: &str) -> Result<Claim> {
    let query = "with claimed as materialized (select pg_current_snapshot() as seen, pg_current_xact_id() as xid),
        emitted as materialized (select *, pg_logical_emit_message(true, $1::text, $2::text) from claimed)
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
    let taken = Instant::now();
    let ticket = timeline::query(database, query, &[&prefix, &content]).await?;
    Ok(Claim { taken, ..ticket })
}

/// Takes a ticket that has seen these transactions. Decoding can emit a commit that the primary does not show yet.
pub async fn take(database: &Database, uri: &Uri, transactions: &[u32]) -> Result<Ticket> {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        let ticket = emit(database, TICKET_PREFIX, "").await?;
        if !transactions
            .iter()
            .any(|&xid| ticket.sees(xid) == Visibility::NotYet)
        {
            return Ok(ticket.into_ticket(uri, transactions));
        }
        if start.elapsed() > PATIENCE {
            let message = "A committed transaction is not visible on the primary yet. Check its synchronous standbys.";
            return Err(Fault::new(Reason::CommitNotVisible, message));
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

/// How many of this database's transactions that began before `xid` are still open.
pub async fn open_before(database: &Database, xid: u64) -> Result<i64> {
    let query = "select to_json(count(*)) from pg_snapshot_xip(pg_current_snapshot()) running
        where running::text::int8 < $1
        and not exists (select from pg_stat_activity where backend_xid = running::xid and datname <> current_database())
        and not exists (select from pg_prepared_xacts where transaction = running::xid and database <> current_database())";
    Ok(database.json(query, &[&(xid as i64)]).await?.remove(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticket(xid: u64, xmax: u64, running: Vec<u64>) -> Claim {
        let source = SourceId::default();
        Claim {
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
                ticket.sees((xid - random.u64(501..1 << 30)) as u32),
                Visibility::Visible
            );
            assert_eq!(ticket.sees((xid - 500) as u32), Visibility::NotYet);
            assert_eq!(
                ticket.sees((xid - random.u64(1..=10)) as u32),
                Visibility::NotYet
            );
            assert_eq!(
                ticket.sees((xid + random.u64(..1 << 30)) as u32),
                Visibility::Future
            );
        }
        assert_eq!(ticket(100, 100, vec![]).sees(u32::MAX), Visibility::Future);
    }

    #[test]
    fn a_later_timeline_outranks_any_ticket() {
        assert!(
            Claim {
                timeline: 3,
                ..ticket(1, 1, vec![])
            }
            .version()
                > ticket((1 << 48) - 1, 1, vec![]).version()
        );
    }
}
