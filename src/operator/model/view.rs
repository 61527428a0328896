//! All that a decision or a status may look at.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    area::Area,
    memory::{Memory, WantedConfig},
    observation::{GroupOffsets, IndexerNews, Indexers, LedgerObservation, VectorQueue},
    observed::Observed,
    tasks::{MarkerReport, MarkerTicket},
};
use crate::{
    api::{IndexPipeline, Names, RevisionId, Span, Spec, split_settings},
    fault::Fault,
    protocol::state::{Revision, State},
    search::indices::Indices,
    source::observation::{Log, Slot},
};

/// Connect confirms what Kafka has acknowledged once a minute, by default.
const CONFIRMED_WITHIN: Duration = Duration::from_secs(150);

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub pipeline: &'a IndexPipeline,
    pub names: &'a Names,
    pub state: &'a State,
    pub observed: &'a Observed,
    pub memory: &'a Memory,
    pub now: Timestamp,
}

impl<'a> View<'a> {
    pub fn spec(self) -> &'a Spec {
        &self.pipeline.spec
    }

    pub fn since(self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }

    /// True as well if it never happened.
    pub fn is_older(self, time: Option<Timestamp>, than: Duration) -> bool {
        time.is_none_or(|time| self.since(time) > than)
    }

    /// The fault, or the wait, of the first of these areas that has one.
    pub fn fault(self, areas: &[Area]) -> Option<&'a Fault> {
        let Self {
            observed, memory, ..
        } = self;
        areas.iter().find_map(|area| {
            observed
                .observation_fault(area)
                .or(observed.action_faults.get(area))
                .or(memory.findings.get(area))
        })
    }

    pub fn epoch_in_status(self) -> u64 {
        self.pipeline
            .status
            .as_ref()
            .and_then(|status| status.state_epoch)
            .unwrap_or(0)
            .unsigned_abs()
    }

    /// Whether status or this ledger has seen a later state than ours.
    pub fn is_state_behind(self, ledger: Option<&LedgerObservation>) -> bool {
        self.epoch_in_status() > self.state.epoch
            || ledger.is_some_and(|ledger| ledger.epoch > self.state.ledger_epoch)
    }

    /// The revisions that have an index, and that the state does not know.
    pub fn strays(self, indices: &Indices) -> BTreeSet<RevisionId> {
        let mut ids = self.revisions_in(indices);
        ids.retain(|id| self.state.revision(id).is_none());
        ids
    }

    /// The revisions whose index has its write alias, which it keeps from its making to its removal.
    fn revisions_in(self, indices: &Indices) -> BTreeSet<RevisionId> {
        let revision = |index: &String| {
            let id = self.names.revision_of(index)?;
            let info = indices.own(index, self.names)?;
            info.aliases
                .contains_key(&self.names.write_alias(id))
                .then(|| RevisionId::new(id))
        };
        indices.0.keys().filter_map(revision).collect()
    }

    /// Every revision that the state, the status or these indices know of.
    pub fn known_revisions(self, indices: Option<&Indices>) -> BTreeSet<RevisionId> {
        let mut ids = indices
            .map(|indices| self.revisions_in(indices))
            .unwrap_or_default();
        ids.extend(
            self.state
                .revisions
                .iter()
                .map(|revision| revision.id.clone()),
        );
        ids.extend(
            self.pipeline
                .status
                .iter()
                .flat_map(|status| status.revisions())
                .map(RevisionId::new),
        );
        ids.extend(self.memory.removal.revisions.iter().cloned());
        ids
    }

    /// For an action, which names only revisions of the state that it was decided with.
    pub fn revision(self, id: &RevisionId) -> &'a Revision {
        self.state.revision(id).expect("the decision saved it")
    }

    pub fn revision_of(self, index: &str) -> Option<&'a Revision> {
        self.state.revision(self.names.revision_of(index)?)
    }

    /// The index that readers get.
    pub fn live_index(self) -> Option<&'a str> {
        self.live_index_in(&self.observed.search.last()?.indices)
    }

    pub fn live_index_in(self, indices: &Indices) -> Option<&str> {
        let behind = indices.behind(&self.names.alias);
        let known = [&self.state.moving_to, &self.state.held];
        let ours = behind
            .iter()
            .find(|index| known.iter().any(|known| known.as_deref() == Some(**index)));
        let concrete = indices
            .0
            .get_key_value(&self.names.alias)
            .map(|(name, _)| name.as_str());
        ours.or(behind.first()).copied().or(concrete)
    }

    /// While a deleted live index is being loaded again, the alias is on nothing, but it is still that revision's.
    pub fn live(self) -> Option<&'a Revision> {
        self.revision_of(self.live_index().or(self.state.held.as_deref())?)
    }

    pub fn desired(self) -> Option<&'a Revision> {
        self.state
            .revision(&self.memory.desired.id)
            .filter(|revision| !revision.is_retiring())
    }

    /// The desired revision, while it is not live.
    pub fn candidate(self) -> Option<&'a Revision> {
        self.desired()
            .filter(|desired| self.live().is_none_or(|live| live.id != desired.id))
    }

    pub fn serves_desired(self) -> bool {
        self.desired().is_some() && self.candidate().is_none() && self.live_index().is_some()
    }

    pub fn is_candidate(self, revision: &Revision) -> bool {
        self.candidate()
            .is_some_and(|candidate| candidate.id == revision.id)
    }

    pub fn documents(self, index: &str) -> Option<i64> {
        self.observed.search.last()?.documents.get(index).copied()
    }

    pub fn slot(self) -> Option<&'a Slot> {
        self.observed.source.last()?.slot()
    }

    /// The connector's wanted configuration, once a marker has come through under it.
    pub fn proved_config(self) -> Option<&'a WantedConfig> {
        let arrival = self.markers()?.last_arrival.as_ref()?;
        let wanted = self.memory.connector.wanted.as_ref();
        wanted.filter(|wanted| arrival.config == wanted.digest && arrival.sent_at >= wanted.since)
    }

    /// How long the source keeps its log, and how much longer it keeps what the connector has yet to read.
    pub fn retention(self) -> Option<(Duration, Duration)> {
        let Log::Binlog(log) = &self.observed.source.last()?.log else {
            return None;
        };
        let retention = log.retention?;
        let read_at = self
            .memory
            .stream
            .last_arrival
            .max(self.state.indexed_as_of())?;
        Some((retention, retention.saturating_sub(self.since(read_at))))
    }

    /// Why the source does not fit it.
    pub fn unfit(self, revision: &Revision) -> Option<&'a Fault> {
        self.observed
            .source
            .last()?
            .fits
            .get(&revision.id)?
            .problem
            .as_ref()
            .filter(|_| revision.is_captured())
    }

    /// The same, or why that is not known.
    pub fn unproved_fit(self, revision: &Revision) -> Option<&'a Fault> {
        let fit = self
            .observed
            .source
            .last()?
            .fits
            .get(&revision.id)
            .filter(|_| revision.is_captured())?;
        fit.problem.as_ref().or(fit.unchecked.as_ref())
    }

    pub fn index_fault(self, revision: &Revision) -> Option<&'a Fault> {
        self.fault(&[Area::Index(revision.id.clone())])
    }

    pub fn news(self, revision: &Revision) -> Option<&'a IndexerNews> {
        self.observed.ledger.last()?.revisions.get(&revision.id)
    }

    pub fn rejected(self, revision: &Revision) -> i64 {
        self.news(revision).map_or(0, |news| news.rejected)
    }

    pub fn vector_queue(self, revision: &Revision) -> Option<VectorQueue> {
        self.news(revision)?.queue
    }

    /// Whether every document that began to wait for a vector by this time has got it.
    pub fn has_vectors_until(self, revision: &Revision, time: Timestamp) -> bool {
        let has_observed_since = self.observed.observed_at > Some(time);
        revision.embeddings.is_empty()
            || (has_observed_since
                && self
                    .vector_queue(revision)
                    .is_none_or(|queue| queue.since > time))
    }

    pub fn indexers(self, revision: &RevisionId) -> Option<&'a Indexers> {
        self.observed.deployments.last()?.get(revision)
    }

    pub fn offsets(self, revision: &Revision) -> Option<&'a GroupOffsets> {
        self.observed.offsets.fresh()?.get(&revision.id)
    }

    pub fn backlog(self, revision: &Revision) -> Option<i64> {
        self.offsets(revision)
            .map(|offsets| offsets.changes.backlog() + offsets.work.backlog())
    }

    pub fn is_work_idle(self, revision: &Revision) -> bool {
        self.offsets(revision)
            .is_some_and(|offsets| offsets.work.backlog() == 0)
    }

    /// `None` until the markers' task has caught up with a break in the stream.
    pub fn markers(self) -> Option<&'a MarkerReport> {
        Some(&self.observed.markers)
            .filter(|report| report.generation == self.memory.stream.generation)
    }

    /// Returns the ticket of the last marker that was sent since the last break in the stream.
    pub fn last_marker_ticket(self) -> Option<&'a MarkerTicket> {
        self.markers()?.last_ticket.as_ref()
    }

    /// Says whether the connector has been neither configured nor restarted for this long.
    pub fn has_connector_rested(self, time: Duration) -> bool {
        self.is_older(self.memory.connector.touched_at, time)
    }

    /// How long the oldest marker that has not arrived has been on its way.
    pub fn silence(self) -> Duration {
        self.markers()
            .and_then(|markers| markers.silent_since)
            .map(|since| self.since(since))
            .unwrap_or_default()
    }

    /// A marker can overtake changes that Kafka is not taking. Connect then confirms nothing.
    pub fn unconfirmed_for(self) -> Option<Duration> {
        Some(self.since(self.memory.stream.unconfirmed_since?))
            .filter(|time| *time > CONFIRMED_WITHIN)
    }

    /// By this process's own markers.
    pub fn current_as_of(self, revision: &Revision) -> Option<Timestamp> {
        self.memory.followers.get(&revision.id)?.current_as_of
    }

    pub fn has_caught_up(self, revision: &Revision, time: Timestamp) -> bool {
        self.current_as_of(revision)
            .is_some_and(|as_of| as_of >= time)
    }

    pub fn max_message_bytes(self) -> u64 {
        self.spec()
            .kafka
            .max_message_bytes(self.state.capture.allowed_message_bytes)
    }

    pub fn refresh_interval(self) -> Duration {
        let (_, dynamic) = split_settings(self.spec().index.settings.as_ref());
        let given = dynamic
            .get("index.refresh_interval")
            .and_then(|value| value.as_str());
        let default = self
            .memory
            .least_refresh
            .unwrap_or_default()
            .max(Span::seconds(1));
        given
            .and_then(|text| Span::try_from(text.to_owned()).ok())
            .unwrap_or(default)
            .0
    }

    /// The most that the oldest change which is not yet searchable can have waited.
    pub fn lag(self, revision: &Revision) -> Option<Duration> {
        let as_of = self.current_as_of(revision).max(revision.current_as_of)?;
        Some(
            self.since(as_of)
                .max(self.unconfirmed_for().unwrap_or_default())
                + self.refresh_interval(),
        )
    }
}
