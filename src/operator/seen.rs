//! What the last looks at the world found. None of it is stored: a restarted operator looks again.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::gate::Hold;
use crate::{
    api::{IndexPipeline, Names, Span, split_settings},
    fault::Fault,
    protocol::state::{Revision, State},
    search::indices::Indices,
    source::postgres::{server::Server, slot::Slot},
    verify::lag::Lags,
};

/// Connect confirms what Kafka has acknowledged once a minute, by default.
const CONFIRMED_WITHIN: Duration = Duration::from_secs(150);

/// The parts of a pass, in their order. Each keeps its own fault, so that one failure hides no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Kubernetes,
    Search,
    Claim,
    Source,
    Spec,
    Indices,
    Publication,
    Topics,
    Slot,
    Connector,
    Marker,
    Offsets,
    Deployments,
    Ledger,
    Runs,
    Alias,
    Retirement,
    Deletion,
}

#[derive(Default)]
pub struct Seen {
    pub faults: BTreeMap<Part, Fault>,
    /// The revision that the spec asks for.
    pub desired: String,
    pub desired_since: Timestamp,
    pub server: Option<Server>,
    pub slot: Option<Slot>,
    pub indices: Indices,
    /// The index that readers get.
    pub live: Option<String>,
    /// By index.
    pub documents: BTreeMap<String, i64>,
    pub revisions: BTreeMap<String, SeenRevision>,
    pub rivals: Vec<String>,
    pub has_marker_arrived: bool,
    /// When the oldest marker was sent that has not arrived.
    pub silent_since: Option<Timestamp>,
    /// When the first marker arrived since the slot was last confirmed.
    pub unconfirmed_since: Option<Timestamp>,
    /// Why the desired revision is not live.
    pub hold: Option<Hold>,
}

#[derive(Clone, Default)]
pub struct SeenRevision {
    /// Why the source does not fit it.
    pub unfit: Option<Fault>,
    pub is_published: bool,
    pub index_fault: Option<Fault>,
    /// What an indexer reports, or its Deployment.
    pub trouble: Option<Fault>,
    pub pod_trouble: Option<Fault>,
    pub estimated_rows: i64,
    pub rejected: i64,
    pub pods: i32,
    pub backlog: Option<i64>,
    pub is_work_idle: bool,
    pub current_as_of: Option<Timestamp>,
    pub lags: Lags,
}

/// All that a decision may look at.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub pipeline: &'a IndexPipeline,
    pub names: &'a Names,
    pub state: &'a State,
    pub seen: &'a Seen,
    pub now: Timestamp,
}

impl Seen {
    pub fn revision(&mut self, id: &str) -> &mut SeenRevision {
        self.revisions.entry(id.into()).or_default()
    }

    pub fn first_fault(&self, parts: &[Part]) -> Option<&Fault> {
        parts.iter().find_map(|part| self.faults.get(part))
    }
}

impl<'a> View<'a> {
    pub fn of(self, revision: &Revision) -> SeenRevision {
        self.seen.revisions.get(&revision.id).cloned().unwrap_or_default()
    }

    pub fn revision_of(self, index: &str) -> Option<&'a Revision> {
        self.state.revisions.iter().find(|revision| self.names.index(&revision.id) == index)
    }

    /// While a deleted live index is being loaded again, the alias is on nothing, but it is still that revision's.
    pub fn live(self) -> Option<&'a Revision> {
        self.revision_of(self.seen.live.as_ref().or(self.state.held.as_ref())?)
    }

    pub fn desired(self) -> Option<&'a Revision> {
        self.state.revision(&self.seen.desired).filter(|revision| !revision.retiring)
    }

    /// The desired revision, while it is not live.
    pub fn candidate(self) -> Option<&'a Revision> {
        self.desired().filter(|desired| self.live().is_none_or(|live| live.id != desired.id))
    }

    pub fn since(self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }

    pub fn refresh_interval(self) -> Duration {
        let dynamic = split_settings(self.pipeline.spec.index.settings.as_ref()).1;
        let given =
            dynamic.get("index.refresh_interval").and_then(|value| Span::try_from(value.as_str()?.to_owned()).ok());
        given.map_or(Duration::from_secs(1), |span| span.0)
    }

    /// The most that the oldest change which is not yet searchable can have waited.
    pub fn lag(self, revision: &Revision) -> Option<Duration> {
        let as_of = self.of(revision).current_as_of.max(revision.current_as_of)?;
        Some(self.since(as_of).max(self.unconfirmed_for().unwrap_or_default()) + self.refresh_interval())
    }

    /// A marker can overtake changes that Kafka is not taking. Connect then confirms nothing to the slot.
    pub fn unconfirmed_for(self) -> Option<Duration> {
        Some(self.since(self.seen.unconfirmed_since?)).filter(|time| *time > CONFIRMED_WITHIN)
    }

    pub fn has_caught_up(self, revision: &Revision, time: Timestamp) -> bool {
        self.of(revision).current_as_of.is_some_and(|as_of| as_of >= time)
    }
}
