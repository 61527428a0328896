//! What the operator asks of a database in each full observation, and what it learns.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;

use super::{connector::ConnectorLogin, retyping::Retyping};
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
        state::BinlogPosition,
    },
};

/// What the database needs to know in order to answer an observation.
pub struct ObservationRequest<'a> {
    pub names: &'a Names,
    pub spec: &'a Spec,
    /// The revisions whose changes are captured.
    pub revisions: Vec<WatchedRevision<'a>>,
    /// Whether the pipeline is being deleted.
    pub is_deleting: bool,
    /// Whether the connector has been silent for so long that the server may have a certificate
    /// from another authority.
    pub doubts_certificate: bool,
    /// How the binlog stood at the last observation.
    pub binlog: Option<&'a BinlogPosition>,
}

/// A revision whose plan is checked against the catalog.
pub struct WatchedRevision<'a> {
    pub id: RevisionId,
    pub plan: &'a Plan,
    /// The resource's own entries, if the resource still describes this revision.
    pub entries: Option<&'a [Entry]>,
}

/// What one observation has found in the database.
pub struct SourceObservation {
    pub id: SourceId,
    pub lineage: Lineage,
    pub log: Log,
    /// The number of rows in each existing table of a captured revision, according to the
    /// database's statistics.
    pub estimated_rows: BTreeMap<TableName, i64>,
    pub has_changed_at_table: bool,
    /// How the plan of each captured revision fits the database.
    pub fits: BTreeMap<RevisionId, PlanFit>,
    /// How the connector can log in, or why it cannot.
    pub login: Result<ConnectorLogin>,
}

impl SourceObservation {
    /// Returns about how many rows a plan's root has.
    pub fn estimated_root_rows(&self, plan: &Plan) -> i64 {
        let tables = plan.root_tables().into_iter();
        tables
            .filter_map(|table| self.estimated_rows.get(table))
            .sum()
    }

    /// Returns which database and server were observed.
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

    /// Returns true if the pipeline's slot is in this database. A slot's name is taken server-wide,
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
    /// The pipeline's publication, if it exists. It is not read unless a revision is captured, and
    /// is then `None` too.
    pub publication: Option<PublicationObservation>,
    /// The replica identity of each existing table of a captured revision.
    pub identities: BTreeMap<TableName, IdentityObservation>,
    pub has_failover_slots: bool,
    pub keeps_unlimited_wal: bool,
}

/// MySQL's log. It has every table's changes, and the server keeps it for a fixed time, whoever
/// still needs it.
#[derive(Clone, Debug)]
pub struct Binlog {
    pub tickets: BinlogTickets,
    /// How long the server keeps the log. This is `None` if the log is kept until someone removes
    /// it, or if the server does not tell.
    pub retention: Option<Duration>,
    /// Whether the pipeline's user reads the log, though perhaps for another pipeline.
    pub has_reader: bool,
    pub position: BinlogPosition,
    /// Whether the server lacks a transaction that the request's position had.
    pub has_lost_transactions: bool,
    /// How many XA transactions the server has committed since its start.
    pub xa_commits: u64,
    pub warnings: Vec<String>,
}

/// The numbers of the tickets that a server has issued since its last failover.
#[derive(Clone, Copy, Debug)]
pub struct TicketRange {
    /// Any ticket from before the last failover is lower than this, even one that was lost.
    pub first: TicketNumber,
    /// A number that is higher than any ticket that the database has issued.
    pub next: TicketNumber,
}

/// Whether a MySQL server gives tickets.
#[derive(Clone, Debug)]
pub enum BinlogTickets {
    Open(TicketRange),
    /// The server gives no tickets until the operator opens them, as after every restart or
    /// failover.
    Closed(ClosedTickets),
}

/// What is known about a server whose tickets are closed.
#[derive(Clone, Debug, Default)]
pub struct ClosedTickets {
    /// Why changes may have been lost, if the database has ever given tickets.
    pub cause: String,
    /// When the operator sent the newest marker that the database has.
    pub last_marker: Option<Timestamp>,
}

/// The pipeline's publication, as the catalog has it.
#[derive(Clone, Debug)]
pub struct PublicationObservation {
    pub oid: u32,
    pub tables: BTreeSet<TableName>,
    /// Whether the publication passes on every operation, row and column of its tables.
    pub is_whole: bool,
}

/// What a table's replica identity allows.
#[derive(Clone, Copy, Debug)]
pub struct IdentityObservation {
    /// Whether the application's updates go on working if the table is published.
    pub is_safe_to_publish: bool,
    /// Whether the log has every column of a row's old version.
    pub is_full: bool,
}

/// How well a stored plan still fits the database.
#[derive(Clone, Debug, Default)]
pub struct PlanFit {
    /// Why the plan cannot run as it is.
    pub problem: Option<Fault>,
    /// Why the plan's spec could not be planned again. Nothing is known to be lost then, but
    /// nothing can be proved either.
    pub unchecked: Option<Fault>,
    /// The plan as it is made now, with its warnings. This is set only if the index can stay.
    pub replanned: Option<(Plan, Vec<String>)>,
    /// Whether indexers that run the stored plan may miss changes, or misread them.
    pub outdates_indexers: bool,
    /// Set if a type under the plan has changed. A change that needs a rebuild is a `problem` too.
    pub retyping: Option<Retyping>,
    /// Summaries of the catalog rows that the plan rests on.
    pub fingerprints: Vec<(Subject, String)>,
    /// A clause for each function that the plan calls, and that reads a table.
    pub hidden_reads: Vec<String>,
    /// A text that changes whenever one of the plan's materialised views is refreshed.
    pub refreshes: String,
    /// When each of the plan's tables was last written, if the database tells.
    pub written_at: BTreeMap<TableName, Timestamp>,
    /// The `event::columns_digest` of each of the plan's tables, if the connector keeps its own
    /// record of the tables' columns.
    pub columns: BTreeMap<TableName, String>,
}

/// The state of a replication slot.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Slot {
    /// How much WAL the slot keeps the server from removing.
    pub retained_bytes: u64,
    /// Whether the server has removed WAL that the slot needs.
    pub lost: bool,
    /// Whether the next checkpoint may remove WAL that the slot needs.
    pub unreserved: bool,
    /// Whether the slot is to be copied to standbys, so that it survives a failover.
    pub failover: bool,
    /// Kafka has acknowledged every change up to this position.
    pub confirmed: Option<String>,
    /// The id of the server process that streams from the slot.
    pub reader: Option<i32>,
    /// The OID of the slot's database. A slot's name is unique across the whole server.
    pub database: Option<u32>,
}

/// The plan of a new revision, with the site that it was made against.
#[derive(Clone, Debug, PartialEq)]
pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub site: Site,
}
