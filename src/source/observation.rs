//! What the operator asks of a database at each look, and what it learns.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;

use super::{connector::Login, retyping::Retyping};
use crate::{
    api::{Entry, Names, Spec},
    document::plan::{Plan, TableName},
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
    /// Those that are captured.
    pub revisions: Vec<Watched<'a>>,
    pub is_deleting: bool,
    /// The connector has been silent for so long that the server may have a certificate from another authority.
    pub doubts_certificate: bool,
}

pub struct Watched<'a> {
    pub id: &'a str,
    pub plan: &'a Plan,
    /// The resource's own, if it still describes this revision.
    pub entries: Option<&'a [Entry]>,
}

pub struct SourceObservation {
    pub id: SourceId,
    pub lineage: Lineage,
    /// Higher than the version of any ticket that this database has issued.
    pub next_version: u64,
    /// As in `Ticket`.
    pub first_version: u64,
    /// Set for a database that has no slot and no publication.
    pub timed_log: Option<TimedLog>,
    pub has_failover_slots: bool,
    pub keeps_unlimited_wal: bool,
    pub slot: Option<Slot>,
    pub publication: Option<PublicationLook>,
    /// Those of the captured revisions' tables that exist.
    pub tables: BTreeMap<TableName, TableLook>,
    pub has_changed_at_table: bool,
    /// For each revision that was captured.
    pub fits: BTreeMap<String, PlanFit>,
    pub login: Result<Login>,
}

impl SourceObservation {
    pub fn site(&self) -> Site {
        Site {
            id: self.id.clone(),
            lineage: self.lineage.clone(),
        }
    }

    /// Whether the log has this table's changes.
    pub fn publishes(&self, table: &TableName) -> bool {
        self.timed_log.is_some()
            || self
                .publication
                .as_ref()
                .is_some_and(|publication| publication.tables.contains(table))
    }

    pub fn closure(&self) -> Option<&Closure> {
        self.timed_log.as_ref()?.closure.as_ref()
    }

    /// Whether all is in place that must be older than the connector's position.
    pub fn awaits_only_a_reader(&self) -> bool {
        self.publication.is_some() || (self.timed_log.is_some() && self.closure().is_none())
    }

    /// A slot's name is taken server-wide, so the one that was found may be another database's.
    pub fn has_slot(&self) -> bool {
        self.slot
            .as_ref()
            .is_some_and(|slot| slot.database == self.id.database)
    }
}

#[derive(Clone, Debug)]
pub struct PublicationLook {
    pub oid: u32,
    pub tables: BTreeSet<TableName>,
    /// It passes on every operation, row and column of those.
    pub is_whole: bool,
}

#[derive(Clone, Debug)]
pub struct TableLook {
    pub is_safe_to_publish: bool,
    pub has_full_identity: bool,
    pub estimated_rows: i64,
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

/// A log that has every table's changes, and that the server keeps for a time whoever still needs it.
#[derive(Clone, Debug, Default)]
pub struct TimedLog {
    /// `None` if it is kept until someone removes it, or the server does not tell.
    pub retention: Option<Duration>,
    /// Set while it gives no tickets, as after every restart or failover.
    pub closure: Option<Closure>,
    /// Whether the user reads it, though perhaps for another pipeline.
    pub has_reader: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Closure {
    /// Why changes may have been lost, if it has ever given tickets.
    pub cause: String,
    /// When the last marker that it has was sent.
    pub last_marker: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub site: Site,
}
