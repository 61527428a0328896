//! The state of a pipeline as a whole.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{capture::Capture, revision::Revision, run::Run};
use crate::{
    api::{GapStatus, ReindexStatus, SweepStatus, is_default},
    document::version::TicketNumber,
    protocol::lineage::Lineage,
};

pub const FORMAT: u32 = 3;
/// The ConfigMap's key.
pub const KEY: &str = "state.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: u32,
    /// Rises with every change but for progress. Status and the ledger repeat it, which shows up an older copy.
    pub epoch: u64,
    /// The highest epoch that the ledger may hold.
    pub ledger_epoch: u64,
    /// It was once rebuilt from what existed, so it cannot vouch for what was never made.
    pub was_recovered: bool,
    pub rebuilds: u32,
    /// The highest that `rebuilds` has been, if it has gone back since.
    #[serde(skip_serializing_if = "is_default")]
    pub most_rebuilds: u32,
    pub revisions: Vec<Revision>,
    /// The index that we last put the alias on, and keep it on.
    pub held: Option<String>,
    /// Set just before the alias moves, so that a restart can tell our own move from drift.
    pub moving_to: Option<String>,
    pub moving_from: Option<String>,
    pub previous: Option<String>,
    /// The copy of a concrete index that we have begun to make.
    pub copy: Option<String>,
    pub is_copy_checked: bool,
    pub capture: Capture,
    /// The highest ticket that the present server is known to have issued.
    #[serde(rename = "highest_version")]
    pub highest_ticket: TicketNumber,
    pub gap: Option<GapStatus>,
    /// Counts the sweeps that have been called for. Each revision notes the last that it has done.
    pub sweeps: u64,
    pub last_swept_at: Option<Timestamp>,
    pub last_sweep: Option<SweepStatus>,
    /// By annotation.
    pub requests: BTreeMap<String, Request>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_reindex: Option<ReindexStatus>,
    /// The aliases that we have made because the spec named them, so that one which leaves the spec is removed.
    #[serde(skip_serializing_if = "is_default")]
    pub declared_aliases: BTreeSet<String>,
    /// Others, which a rollback took along to another indexer's index. They come back with the readers.
    #[serde(skip_serializing_if = "is_default")]
    pub carried_aliases: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub value: String,
    pub seen_at: Timestamp,
    /// The last value that has been carried out.
    pub done: Option<String>,
}

impl Request {
    pub fn is_open(&self) -> bool {
        self.done.as_ref() != Some(&self.value)
    }
}

impl State {
    pub fn empty() -> Self {
        Self {
            format: FORMAT,
            ..Self::default()
        }
    }

    pub fn revision(&self, id: &str) -> Option<&Revision> {
        self.revisions
            .iter()
            .find(|revision| revision.id.as_str() == id)
    }

    pub fn highest_rebuilds(&self) -> u32 {
        self.rebuilds.max(self.most_rebuilds)
    }

    /// A count is never used twice. It would give a former revision's name, and that revision's approval would hold.
    pub fn next_rebuilds(&self) -> u32 {
        self.highest_rebuilds() + 1
    }

    pub fn captured(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter(|revision| revision.is_captured())
    }

    pub fn has_captured(&self) -> bool {
        self.captured().next().is_some()
    }

    pub fn joined(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter(|revision| revision.has_joined())
    }

    /// The latest time as of which any revision is current.
    pub fn indexed_as_of(&self) -> Option<Timestamp> {
        self.joined()
            .filter_map(|revision| revision.current_as_of)
            .max()
    }

    pub fn open_request(&self, annotation: &str) -> Option<&Request> {
        self.requests
            .get(annotation)
            .filter(|request| request.is_open())
    }

    /// Notes that the value which is being carried out is done.
    pub fn finish_request(&mut self, annotation: &str) {
        if let Some(request) = self.requests.get_mut(annotation) {
            request.done = Some(request.value.clone());
        }
    }

    /// By revision: the server that its indexers may take tickets from.
    pub fn lineages(&self) -> BTreeMap<String, Lineage> {
        self.revisions
            .iter()
            .filter_map(|revision| Some((revision.id.to_string(), revision.lineage.clone()?)))
            .collect()
    }

    pub fn has_open_gap(&self) -> bool {
        self.joined().any(|revision| revision.gap_until.is_some())
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.revisions
            .iter()
            .filter_map(|revision| revision.run.as_ref())
    }

    /// One that somebody may be waiting for.
    pub fn has_run(&self) -> bool {
        self.runs().any(|run| !run.is_continuous)
    }

    /// Progress is what may be lost in a crash, at the cost of repeating it.
    pub fn differs_beyond_progress(&self, earlier: &Self) -> bool {
        if self == earlier {
            return false;
        }
        let mut rewound = self.clone();
        rewound.highest_ticket = earlier.highest_ticket;
        for (revision, earlier) in rewound.revisions.iter_mut().zip(&earlier.revisions) {
            revision.current_as_of = earlier.current_as_of;
            // Steps' outcomes outlive a crash, so the rules that they were taken under must too.
            if revision
                .run
                .as_ref()
                .zip(earlier.run.as_ref())
                .is_some_and(|(a, b)| a.id == b.id && a.rules == b.rules)
            {
                revision.run.clone_from(&earlier.run);
            }
        }
        rewound != *earlier
    }
}
