//! The state of a pipeline as a whole.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    capture::Capture,
    continuity::{DriftSweeps, IndexPosition},
    revision::Revision,
    run::Run,
};
use crate::{
    api::{DriftStatus, GapStatus, ReindexStatus, SweepStatus, is_default},
    document::version::TicketNumber,
    protocol::lineage::Lineage,
};

/// The format of [`State`] that this release writes.
pub const FORMAT: u32 = 3;
/// The key under which the ConfigMap holds the [`State`].
pub const KEY: &str = "state.json";

/// All that the operator remembers of one pipeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: u32,
    /// Rises with every change that is more than progress. Status and the ledger repeat the epoch,
    /// so that an older copy of the state is noticed.
    pub epoch: u64,
    /// The highest epoch that the ledger may hold.
    pub ledger_epoch: u64,
    /// Whether the state was once rebuilt from what existed. Such a state cannot vouch that
    /// something was never made.
    pub was_recovered: bool,
    /// A count that goes into a revision's id, so that the same spec can give a new revision.
    pub rebuilds: u32,
    /// The highest that `rebuilds` has been, if it has gone back since.
    #[serde(skip_serializing_if = "is_default")]
    pub most_rebuilds: u32,
    pub revisions: Vec<Revision>,
    /// The index that we last put the alias on, and keep it on.
    pub held: Option<String>,
    /// The index that the alias is about to move to. It is set just before the move, so that after
    /// a restart the operator can tell its own move from drift.
    pub moving_to: Option<String>,
    /// The index that the alias leaves in that move.
    pub moving_from: Option<String>,
    /// The index that was live before.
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
    #[serde(skip_serializing_if = "is_default")]
    pub drift: Option<DriftStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub drift_sweeps: DriftSweeps,
    /// How each of the pipeline's indices last stood, by the index's name.
    #[serde(skip_serializing_if = "is_default")]
    pub index_positions: BTreeMap<String, IndexPosition>,
    /// Whether a pipeline of the same name has been seen alive on another cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub has_met_other_cluster: bool,
    /// Users' requests, by the annotation that makes each.
    pub requests: BTreeMap<String, UserRequest>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_reindex: Option<ReindexStatus>,
    /// The aliases that we have made because the spec named them. They are remembered so that an
    /// alias which leaves the spec is removed.
    #[serde(skip_serializing_if = "is_default")]
    pub declared_aliases: BTreeSet<String>,
    /// Other aliases, which a rollback took along to another indexer's index. They come back when
    /// the readers do.
    #[serde(skip_serializing_if = "is_default")]
    pub carried_aliases: BTreeSet<String>,
}

/// What a user has asked for by setting an annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserRequest {
    /// The annotation's value that is being carried out, or was carried out last.
    pub value: String,
    pub seen_at: Timestamp,
    /// The last value that has been carried out.
    pub done: Option<String>,
}

impl UserRequest {
    /// Returns true if `value` has yet to be carried out.
    pub fn is_open(&self) -> bool {
        self.done.as_ref() != Some(&self.value)
    }
}

impl State {
    /// Returns the state of a new pipeline, in the present format.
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

    /// Returns the highest that `rebuilds` has ever been.
    pub fn highest_rebuilds(&self) -> u32 {
        self.rebuilds.max(self.most_rebuilds)
    }

    /// Returns the count for the next rebuild.
    ///
    /// A count is never used twice. It would give a former revision's id, and the approval of that
    /// revision would hold for the new one.
    pub fn next_rebuilds(&self) -> u32 {
        self.highest_rebuilds() + 1
    }

    /// Returns the revisions that the publication and the connector must cover.
    pub fn captured(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter(|revision| revision.is_captured())
    }

    pub fn has_captured(&self) -> bool {
        self.captured().next().is_some()
    }

    /// Returns the revisions that rely on every change coming through.
    pub fn joined(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter(|revision| revision.has_joined())
    }

    /// Returns the latest time as of which any revision is current.
    pub fn indexed_as_of(&self) -> Option<Timestamp> {
        self.joined()
            .filter_map(|revision| revision.current_as_of)
            .max()
    }

    /// Returns the annotation's request, if that has yet to be carried out.
    pub fn open_request(&self, annotation: &str) -> Option<&UserRequest> {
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

    /// Returns, by each revision's id, the server that its indexers may take tickets from.
    pub fn lineages(&self) -> BTreeMap<String, Lineage> {
        let mut lineages = BTreeMap::new();
        for revision in &self.revisions {
            if let Some(lineage) = &revision.lineage {
                lineages.insert(revision.id.to_string(), lineage.clone());
            }
        }
        lineages
    }

    pub fn has_open_gap(&self) -> bool {
        self.joined().any(|revision| revision.gap_until.is_some())
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.revisions
            .iter()
            .filter_map(|revision| revision.run.as_ref())
    }

    /// Returns true if a run is under way that somebody may be waiting for.
    pub fn has_awaited_run(&self) -> bool {
        self.runs().any(|run| !run.is_continuous)
    }

    /// Returns true if the states differ in more than progress. Progress is what may be lost in a
    /// crash, at the cost of repeating some work.
    pub fn differs_beyond_progress(&self, earlier: &Self) -> bool {
        if self == earlier {
            return false;
        }

        // Take back all progress, and see whether any difference is left.
        let mut rewound = self.clone();
        rewound.highest_ticket = earlier.highest_ticket;
        for (revision, earlier) in rewound.revisions.iter_mut().zip(&earlier.revisions) {
            rewind_progress(revision, earlier);
        }
        rewind_positions(&mut rewound, earlier);
        rewound != *earlier
    }
}

/// Puts a revision's progress back to where it was in `earlier`.
fn rewind_progress(revision: &mut Revision, earlier: &Revision) {
    revision.current_as_of = earlier.current_as_of;

    // The outcomes of steps outlive a crash, so the rules that the steps were taken under must too.
    // A change of rules is therefore more than progress.
    if let (Some(run), Some(earlier_run)) = (&mut revision.run, &earlier.run)
        && run.id == earlier_run.id
        && run.rules == earlier_run.rules
    {
        run.clone_from(earlier_run);
    }
}

/// Puts the shards and the binlog back to where they stood in `earlier`.
fn rewind_positions(state: &mut State, earlier: &State) {
    for (index, position) in &mut state.index_positions {
        let Some(earlier) = earlier.index_positions.get(index) else {
            continue;
        };
        for (shard, earlier) in position.shards.values_mut().zip(earlier.shards.values()) {
            shard.replicated = earlier.replicated;
        }
    }

    if let (Some(binlog), Some(earlier)) = (&mut state.capture.binlog, &earlier.capture.binlog) {
        binlog.executed.clone_from(&earlier.executed);
    }
}
