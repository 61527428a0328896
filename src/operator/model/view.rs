//! Everything that a decision or a status may look at, with the questions that both ask of it.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    area::Area,
    memory::{Memory, WantedConfig},
    observation::{GroupOffsets, IndexerReports, Indexers, LedgerObservation, VectorQueue},
    observed::Observed,
    tasks::{MarkerReport, MarkerTicket},
};
use crate::{
    api::{IndexPipeline, Names, RevisionId, Span, Spec, split_settings},
    fault::Fault,
    protocol::{
        owner::OwnerRecord,
        state::{Phase, Revision, State},
    },
    search::indices::Indices,
    source::observation::{Log, PlanFit, Slot},
};

/// How long the connector may take to confirm a position. By default, Connect confirms what Kafka
/// has acknowledged once a minute.
const CONFIRMED_WITHIN: Duration = Duration::from_secs(150);

/// A read-only view of one pipeline at one moment.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub pipeline: &'a IndexPipeline,
    pub names: &'a Names,
    pub state: &'a State,
    pub observed: &'a Observed,
    pub memory: &'a Memory,
    pub now: Timestamp,
}

/// How long a database without slots keeps its log.
#[derive(Clone, Copy, Debug)]
pub struct LogRetention {
    /// How long the log is kept in all.
    pub period: Duration,
    /// How much longer the part that the connector has yet to read is kept.
    pub left: Duration,
}

/// The spec, the time, and faults.
impl<'a> View<'a> {
    pub fn spec(self) -> &'a Spec {
        &self.pipeline.spec
    }

    /// Returns how long ago `time` was, or zero if it is in the future.
    pub fn since(self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }

    /// Returns true if something happened longer ago than `than`, or has never happened.
    pub fn is_older(self, time: Option<Timestamp>, than: Duration) -> bool {
        time.is_none_or(|time| self.since(time) > than)
    }

    /// Returns the fault, or the wait, of the first of these areas that has one.
    pub fn fault(self, areas: &[Area]) -> Option<&'a Fault> {
        areas.iter().find_map(|area| self.fault_in(area))
    }

    pub fn index_fault(self, revision: &Revision) -> Option<&'a Fault> {
        self.fault_in(&Area::Index(revision.id.clone()))
    }

    fn fault_in(self, area: &Area) -> Option<&'a Fault> {
        let of_observation = self.observed.observation_fault(area);
        let of_action = self.observed.action_faults.get(area);
        let of_decision = self.memory.findings.get(area);
        of_observation.or(of_action).or(of_decision)
    }
}

/// Signs that the state has been lost, or replaced by an older copy.
impl View<'_> {
    /// Returns the epoch of the state that status was last written from, or 0.
    pub fn epoch_in_status(self) -> u64 {
        let status = self.pipeline.status.as_ref();
        let epoch = status.and_then(|status| status.state_epoch);
        epoch.unwrap_or(0).unsigned_abs()
    }

    /// Returns true if status or this ledger has seen a later state than ours.
    pub fn is_state_behind(self, ledger: Option<&LedgerObservation>) -> bool {
        let is_status_ahead = self.epoch_in_status() > self.state.epoch;
        let is_ledger_ahead = ledger.is_some_and(|ledger| ledger.epoch > self.state.ledger_epoch);
        is_status_ahead || is_ledger_ahead
    }

    /// Returns the revisions that have an index, and that the state does not know.
    pub fn unknown_revisions(self, indices: &Indices) -> BTreeSet<RevisionId> {
        let mut ids = self.revisions_in(indices);
        ids.retain(|id| self.state.revision(id).is_none());
        ids
    }

    /// Returns every revision of which there is a trace in these indices, the state, the status or
    /// the memory.
    pub fn known_revisions(self, indices: Option<&Indices>) -> BTreeSet<RevisionId> {
        let mut ids = match indices {
            Some(indices) => self.revisions_in(indices),
            None => BTreeSet::new(),
        };
        for revision in &self.state.revisions {
            ids.insert(revision.id.clone());
        }
        if let Some(status) = &self.pipeline.status {
            ids.extend(status.revisions().map(RevisionId::new));
        }
        ids.extend(self.memory.removal.revisions.iter().cloned());
        if let Some(other) = &self.memory.other_cluster {
            ids.extend(other.revisions.iter().cloned());
        }
        ids
    }

    /// Returns the revisions whose index has its write alias. An index keeps that alias from its
    /// creation to its removal.
    fn revisions_in(self, indices: &Indices) -> BTreeSet<RevisionId> {
        let mut ids = BTreeSet::new();
        for index in indices.0.keys() {
            if let Some(id) = self.names.revision_of(index)
                && let Some(info) = indices.own(index, self.names)
                && info.aliases.contains_key(&self.names.write_alias(id))
            {
                ids.insert(RevisionId::new(id));
            }
        }
        ids
    }
}

/// Signs of a pipeline with the same name on another cluster.
impl View<'_> {
    /// Says whether a service with this owner record may be in use by another pipeline.
    pub fn may_be_anothers(self, record: Option<&OwnerRecord>) -> bool {
        match record {
            Some(record) => self.is_anothers(record),
            None => !self.has_begun() || self.state.has_met_other_cluster,
        }
    }

    /// Says whether a record is that of a pipeline which may still run. A record that our own
    /// process has written for another uid is not: that pipeline was in this cluster, and we have
    /// its name.
    pub fn is_anothers(self, record: &OwnerRecord) -> bool {
        record.pipeline_uid != self.pipeline.id() && record.operator != self.observed.operator
    }

    /// Says whether a connector, a slot or a ledger with this pipeline's name has been seen.
    pub fn shows_things_of_our_name(self) -> bool {
        let has_connector = self.observed.connector.last().is_some_and(Option::is_some);
        let search = self.observed.search.last();
        let has_ledger =
            search.is_some_and(|search| search.indices.has(&self.names.ledger_index()));
        has_connector || has_ledger || self.slot().is_some()
    }

    /// Says whether the pipeline touches nothing outside its cluster for now.
    pub fn stands_back(self) -> bool {
        self.memory.findings.contains_key(&Area::OtherCluster)
    }

    /// Says whether the state or status shows that this pipeline has had indexers of its own.
    pub fn has_begun(self) -> bool {
        let status = self.pipeline.status.as_ref();
        let has_served =
            status.is_some_and(|status| status.live.iter().any(|live| live.revision.is_some()));
        has_served
            || self
                .state
                .revisions
                .iter()
                .any(|revision| revision.phase() > Phase::Joining)
    }
}

/// Revisions and their indices.
impl<'a> View<'a> {
    /// Returns the revision that an action names. An action names only revisions of the state that
    /// it was decided with, so this panics for any other.
    pub fn revision(self, id: &RevisionId) -> &'a Revision {
        self.state.revision(id).expect("the decision saved it")
    }

    /// Returns the revision whose index has this name.
    pub fn revision_of(self, index: &str) -> Option<&'a Revision> {
        let id = self.names.revision_of(index)?;
        self.state.revision(id)
    }

    /// Returns the index that readers get, as it was last observed.
    pub fn live_index(self) -> Option<&'a str> {
        let search = self.observed.search.last()?;
        self.live_index_in(&search.indices)
    }

    /// Returns the index that readers get, among these indices.
    pub fn live_index_in(self, indices: &Indices) -> Option<&str> {
        let behind_alias = indices.behind(&self.names.alias);

        // If the alias is on several indices, the one that we put it on counts.
        let moving_to = self.state.moving_to.as_deref();
        let held = self.state.held.as_deref();
        for &index in &behind_alias {
            if Some(index) == moving_to || Some(index) == held {
                return Some(index);
            }
        }
        if let Some(&index) = behind_alias.first() {
            return Some(index);
        }

        // Without an alias, readers may get a concrete index that has the alias's name.
        let (concrete_index, _) = indices.0.get_key_value(&self.names.alias)?;
        Some(concrete_index)
    }

    /// Returns the revision that readers get.
    ///
    /// While a live index that was deleted is being loaded again, the alias is on nothing. Its
    /// revision still counts as the live one.
    pub fn live(self) -> Option<&'a Revision> {
        let index = self.live_index().or(self.state.held.as_deref())?;
        self.revision_of(index)
    }

    /// Returns the revision that the spec asks for, if it has been planned and is not retiring.
    pub fn desired(self) -> Option<&'a Revision> {
        let revision = self.state.revision(&self.memory.desired.id);
        revision.filter(|revision| !revision.is_retiring())
    }

    /// Returns the desired revision, while it is not the live one.
    pub fn candidate(self) -> Option<&'a Revision> {
        let desired = self.desired()?;
        match self.live() {
            Some(live) if live.id == desired.id => None,
            _ => Some(desired),
        }
    }

    pub fn is_candidate(self, revision: &Revision) -> bool {
        self.candidate()
            .is_some_and(|candidate| candidate.id == revision.id)
    }

    /// Returns true if the alias is on the index of the desired revision.
    pub fn serves_desired(self) -> bool {
        self.desired().is_some() && self.candidate().is_none() && self.live_index().is_some()
    }

    /// Returns the number of documents that an index had when it was last observed.
    pub fn documents(self, index: &str) -> Option<i64> {
        self.observed.search.last()?.documents.get(index).copied()
    }

    /// Returns the time within which the engine makes a write searchable.
    pub fn refresh_interval(self) -> Duration {
        let (_, dynamic_settings) = split_settings(self.spec().index.settings.as_ref());
        if let Some(setting) = dynamic_settings.get("index.refresh_interval")
            && let Some(text) = setting.as_str()
            && let Ok(interval) = Span::try_from(text.to_owned())
        {
            return interval.0;
        }

        let cluster_minimum = self.memory.least_refresh.unwrap_or_default();
        cluster_minimum.max(Span::seconds(1)).0
    }
}

/// The source.
impl<'a> View<'a> {
    /// Returns the slot as it was last observed.
    pub fn slot(self) -> Option<&'a Slot> {
        self.observed.source.last()?.slot()
    }

    /// Returns how long the source keeps its binlog, if it has one that is known to expire.
    pub fn log_retention(self) -> Option<LogRetention> {
        let Log::Binlog(binlog) = &self.observed.source.last()?.log else {
            return None;
        };
        let period = binlog.retention?;

        let last_arrival = self.memory.stream.last_arrival;
        let read_until = last_arrival.max(self.state.indexed_as_of())?;
        let left = period.saturating_sub(self.since(read_until));
        Some(LogRetention { period, left })
    }

    /// Returns why the source does not fit a revision's plan.
    pub fn fit_problem(self, revision: &Revision) -> Option<&'a Fault> {
        self.plan_fit(revision)?.problem.as_ref()
    }

    /// Returns why the source does not fit a revision's plan, or why that could not be checked.
    pub fn fit_problem_or_doubt(self, revision: &Revision) -> Option<&'a Fault> {
        let fit = self.plan_fit(revision)?;
        fit.problem.as_ref().or(fit.unchecked.as_ref())
    }

    fn plan_fit(self, revision: &Revision) -> Option<&'a PlanFit> {
        if !revision.is_captured() {
            return None;
        }
        self.observed.source.last()?.fits.get(&revision.id)
    }
}

/// A revision's indexers, and the work that waits for them.
impl<'a> View<'a> {
    /// Returns the revision's Deployment as it was last observed.
    pub fn indexers(self, revision: &RevisionId) -> Option<&'a Indexers> {
        self.observed.deployments.last()?.get(revision)
    }

    /// Returns what the revision's indexers have written to the ledger.
    pub fn indexer_reports(self, revision: &Revision) -> Option<&'a IndexerReports> {
        self.observed.ledger.last()?.revisions.get(&revision.id)
    }

    /// Returns the ids of the revision's steps that have been sent, and have no outcome yet.
    pub fn pending_steps(self, revision: &Revision) -> Vec<String> {
        let mut step_ids = self.memory.spot_checks.pending_steps(&revision.id);
        if let Some(run) = &revision.run {
            step_ids.extend(run.pending.iter().map(|step| step.id(&run.id)));
        }
        step_ids
    }

    /// Says whether the revision's indexers are known to run the operator's own release.
    pub fn has_current_indexers(self, revision: &Revision) -> bool {
        self.indexer_reports(revision)
            .is_some_and(|reports| !reports.has_outdated_pod)
    }

    /// Returns the number of the revision's rejected documents.
    pub fn rejected(self, revision: &Revision) -> i64 {
        self.indexer_reports(revision)
            .map_or(0, |reports| reports.rejected)
    }

    /// Returns the revision's documents that wait for a vector, if any do.
    pub fn vector_queue(self, revision: &Revision) -> Option<VectorQueue> {
        self.indexer_reports(revision)?.queue
    }

    /// Returns true if every document that began to wait for a vector by `time` has got its vector.
    pub fn has_vectors_until(self, revision: &Revision, time: Timestamp) -> bool {
        if revision.embeddings.is_empty() {
            return true;
        }
        let has_observed_since = self.observed.observed_at > Some(time);
        let queue = self.vector_queue(revision);
        has_observed_since && queue.is_none_or(|queue| queue.since > time)
    }

    /// Returns the offsets of the revision's consumer groups, unless Kafka has just failed.
    pub fn offsets(self, revision: &Revision) -> Option<&'a GroupOffsets> {
        self.observed.offsets.fresh()?.get(&revision.id)
    }

    /// Returns the number of messages that wait for the revision, in both its topics together.
    pub fn backlog(self, revision: &Revision) -> Option<i64> {
        let offsets = self.offsets(revision)?;
        Some(offsets.changes.backlog() + offsets.work.backlog())
    }

    /// Returns true if fresh offsets show that no message waits on the revision's work topic.
    pub fn is_work_idle(self, revision: &Revision) -> bool {
        self.offsets(revision)
            .is_some_and(|offsets| offsets.work.backlog() == 0)
    }

    /// Returns the size of the largest message that the pipeline's topics take.
    pub fn max_message_bytes(self) -> u64 {
        let allowed_by_brokers = self.state.capture.allowed_message_bytes;
        self.spec().kafka.max_message_bytes(allowed_by_brokers)
    }
}

/// The connector, the markers and lag.
impl<'a> View<'a> {
    /// Returns the markers' report, or `None` until their task has caught up with the last break in
    /// the stream.
    pub fn markers(self) -> Option<&'a MarkerReport> {
        let report = &self.observed.markers;
        if report.generation != self.memory.stream.generation {
            return None;
        }
        Some(report)
    }

    /// Returns the ticket of the last marker that was sent since the last break in the stream.
    pub fn last_marker_ticket(self) -> Option<&'a MarkerTicket> {
        self.markers()?.last_ticket.as_ref()
    }

    /// Returns the connector's wanted configuration, once a marker has come through under it.
    pub fn proved_config(self) -> Option<&'a WantedConfig> {
        let arrival = self.markers()?.last_arrival.as_ref()?;
        let wanted = self.memory.connector.wanted.as_ref()?;
        if arrival.config != wanted.digest || arrival.sent_at < wanted.since {
            return None;
        }
        Some(wanted)
    }

    /// Returns true if the connector has been neither configured nor restarted for this long.
    pub fn has_connector_rested(self, time: Duration) -> bool {
        self.is_older(self.memory.connector.touched_at, time)
    }

    /// Returns how long the oldest marker that has not arrived has been on its way.
    pub fn marker_silence(self) -> Duration {
        match self.markers().and_then(|markers| markers.silent_since) {
            Some(sent_at) => self.since(sent_at),
            None => Duration::ZERO,
        }
    }

    /// Returns how long the connector has confirmed nothing, if that is longer than usual.
    ///
    /// A marker can overtake changes that Kafka is not taking. Markers then arrive as if all were
    /// well, but Connect confirms nothing.
    pub fn unconfirmed_for(self) -> Option<Duration> {
        let time = self.since(self.memory.stream.unconfirmed_since?);
        if time <= CONFIRMED_WITHIN {
            return None;
        }
        Some(time)
    }

    /// Returns the time of the last marker that is through for the revision. Only the markers that
    /// this process has sent count.
    pub fn current_as_of(self, revision: &Revision) -> Option<Timestamp> {
        self.memory.stream_progress.get(&revision.id)?.current_as_of
    }

    /// Returns true if the revision has indexed every change that was committed by `time`.
    pub fn has_caught_up(self, revision: &Revision, time: Timestamp) -> bool {
        self.current_as_of(revision)
            .is_some_and(|as_of| as_of >= time)
    }

    /// Returns the longest that a change which is not yet searchable can have waited.
    pub fn lag(self, revision: &Revision) -> Option<Duration> {
        let as_of = self.current_as_of(revision).max(revision.current_as_of)?;
        let unconfirmed_for = self.unconfirmed_for().unwrap_or_default();
        let unwritten_for = self.since(as_of).max(unconfirmed_for);
        Some(unwritten_for + self.refresh_interval())
    }
}
