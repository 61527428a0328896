//! What the operator asks of a database in each full observation, and what it learns.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;

use super::{connector::Login, retyping::Retyping};
use crate::{
    api::{Entry, Names, RevisionId, Spec},
    document::{
        plan::{Plan, TableName},
        version::TicketNumber,
    },
    fault::{Fault, Result},
    protocol::{
        fingerprint::Subject,
        lineage::{Lineage, Site},
        source_id::SourceId,
    },
};

pub struct ObservationRequest<'a> {
    pub names: &'a Names,
    pub spec: &'a Spec,
    /// The revisions whose changes are captured.
    pub revisions: Vec<Watched<'a>>,
    pub is_deleting: bool,
    /// The connector has been silent for so long that the server may have a certificate from
    /// another authority.
    pub doubts_certificate: bool,
}

/// A revision whose plan is held against the catalog.
pub struct Watched<'a> {
    pub id: RevisionId,
    pub plan: &'a Plan,
    /// The resource's own entries, if the resource still describes this revision.
    pub entries: Option<&'a [Entry]>,
}

pub struct SourceObservation {
    pub id: SourceId,
    pub lineage: Lineage,
    pub log: Log,
    /// By the database's statistics, for each table of a captured revision that exists.
    pub estimated_rows: BTreeMap<TableName, i64>,
    pub has_changed_at_table: bool,
    /// For each revision that was captured.
    pub fits: BTreeMap<RevisionId, PlanFit>,
    pub login: Result<Login>,
}

impl SourceObservation {
    pub fn site(&self) -> Site {
        Site {
            id: self.id.clone(),
            lineage: self.lineage.clone(),
        }
    }

    /// Returns the numbers that tickets have on this server, unless it gives no tickets for now.
    pub fn tickets(&self) -> Option<TicketRange> {
        match &self.log {
            Log::Slot(log) => Some(log.tickets),
            Log::Binlog(log) => match log.tickets {
                BinlogTickets::Open(range) => Some(range),
                BinlogTickets::Closed(_) => None,
            },
        }
    }

    /// Returns the slot that has the pipeline's name, whichever database of the server it is in.
    pub fn slot(&self) -> Option<&Slot> {
        match &self.log {
            Log::Slot(log) => log.slot.as_ref(),
            Log::Binlog(_) => None,
        }
    }

    /// Says whether the pipeline's slot is in this database. A slot's name is taken server-wide,
    /// so the slot that was found may be another database's.
    pub fn has_slot(&self) -> bool {
        self.slot()
            .is_some_and(|slot| slot.database == self.id.database)
    }
}

/// The database's log of changes, which the connector reads.
#[derive(Clone, Debug)]
pub enum Log {
    Slot(SlotLog),
    Binlog(Binlog),
}

/// PostgreSQL's log. The server keeps it for as long as a slot needs it, and the slot passes on
/// only the tables of a publication.
#[derive(Clone, Debug)]
pub struct SlotLog {
    pub tickets: TicketRange,
    /// The slot that has the pipeline's name.
    pub slot: Option<Slot>,
    /// `None` as well if no revision is captured, since the publication is then not read.
    pub publication: Option<PublicationObservation>,
    /// For each table of a captured revision that exists.
    pub identities: BTreeMap<TableName, IdentityObservation>,
    pub has_failover_slots: bool,
    pub keeps_unlimited_wal: bool,
}

/// MySQL's log. It has every table's changes, and the server keeps it for a fixed time, whoever
/// still needs it.
#[derive(Clone, Debug)]
pub struct Binlog {
    pub tickets: BinlogTickets,
    /// `None` if the log is kept until someone removes it, or the server does not tell.
    pub retention: Option<Duration>,
    /// Whether the pipeline's user reads the log, though perhaps for another pipeline.
    pub has_reader: bool,
    pub warnings: Vec<String>,
}

/// The numbers of the tickets that a server has issued since its last failover.
#[derive(Clone, Copy, Debug)]
pub struct TicketRange {
    /// Any ticket from before the last failover is lower than this, even one that was lost.
    pub first: TicketNumber,
    /// Higher than any ticket that the database has issued.
    pub next: TicketNumber,
}

#[derive(Clone, Debug)]
pub enum BinlogTickets {
    Open(TicketRange),
    /// The server gives no tickets until the operator opens them, as after every restart or
    /// failover.
    Closed(Closure),
}

#[derive(Clone, Debug, Default)]
pub struct Closure {
    /// Why changes may have been lost, if the database has ever given tickets.
    pub cause: String,
    /// When the last marker that the database has was sent.
    pub last_marker: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct PublicationObservation {
    pub oid: u32,
    pub tables: BTreeSet<TableName>,
    /// The publication passes on every operation, row and column of its tables.
    pub is_whole: bool,
}

/// What a table's replica identity allows.
#[derive(Clone, Copy, Debug)]
pub struct IdentityObservation {
    /// The application's updates go on working if the table is published.
    pub is_safe_to_publish: bool,
    /// The log has every column of a row's old version.
    pub is_full: bool,
}

/// How the source stands towards one plan.
#[derive(Clone, Debug, Default)]
pub struct PlanFit {
    pub problem: Option<Fault>,
    /// Why its spec could not be planned again. Nothing is known to be lost, and nothing can be proved.
    pub unchecked: Option<Fault>,
    /// The plan as it is made now, if the index can stay, and its warnings.
    pub replanned: Option<(Plan, Vec<String>)>,
    /// Indexers that run the stored plan may miss changes, or misread them.
    pub outdates_indexers: bool,
    /// Set if a type under the plan has changed. One that needs a rebuild is a `problem` too.
    pub retyping: Option<Retyping>,
    pub fingerprints: Vec<(Subject, String)>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Slot {
    pub retained_bytes: u64,
    /// The server has removed WAL that it needs.
    pub lost: bool,
    /// The next checkpoint may do so.
    pub unreserved: bool,
    pub failover: bool,
    /// Kafka has acknowledged every change up to this position.
    pub confirmed: Option<String>,
    /// The process that streams from it.
    pub reader: Option<i32>,
    /// The OID of its database. A name is unique across the server.
    pub database: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub site: Site,
}
