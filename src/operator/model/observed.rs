//! What the observations so far have found, and what came of the last actions.
//!
//! None of this is stored.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    action::Command,
    area::Area,
    observation::*,
    reply::ActionReply,
    tasks::{GuardReport, MarkerReport},
};
use crate::{
    api::RevisionId,
    fault::{Fault, Result},
    protocol::records::StepOutcome,
    source::observation::SourceObservation,
    stream::{TopicState, connect::ConnectorState},
};

/// One service's last answer, with the fault of the latest observation if that got no answer.
pub struct LastReading<T> {
    last: Option<T>,
    fault: Option<Fault>,
}

impl<T> Default for LastReading<T> {
    fn default() -> Self {
        Self {
            last: None,
            fault: None,
        }
    }
}

impl<T> LastReading<T> {
    /// Returns the last answer, unless the service has failed since. Only a fresh answer may be
    /// acted on.
    pub fn fresh(&self) -> Option<&T> {
        if self.fault.is_some() {
            return None;
        }
        self.last.as_ref()
    }

    /// Returns the last answer, which is out of date if the service has failed since.
    pub fn last(&self) -> Option<&T> {
        self.last.as_ref()
    }

    /// Returns why the latest observation got no answer.
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    fn update(&mut self, reading: Reading<T>) {
        match reading {
            Some(Ok(answer)) => {
                self.last = Some(answer);
                self.fault = None;
            }
            Some(Err(fault)) => self.fault = Some(fault),
            None => *self = Self::default(),
        }
    }
}

/// The latest of each reading. `Observation` and `FullObservation` describe the readings.
#[derive(Default)]
pub struct Observed {
    /// The depth of the last observation.
    pub depth: Depth,
    /// When the last full observation ended.
    pub observed_at: Option<Timestamp>,
    pub markers: MarkerReport,
    pub guard: GuardReport,
    pub unsaved_logins: Option<Fault>,
    pub allows_placeholders: bool,
    pub operator: String,
    pub offsets: LastReading<BTreeMap<RevisionId, GroupOffsets>>,
    pub outcomes: LastReading<BTreeMap<String, StepOutcome>>,
    pub source: LastReading<SourceObservation>,
    pub kafka_owner: LastReading<Ownership>,
    pub topics: LastReading<BTreeMap<String, Option<TopicState>>>,
    pub connector: LastReading<Option<ConnectorState>>,
    pub search: LastReading<SearchObservation>,
    pub ledger: LastReading<LedgerObservation>,
    pub deployments: LastReading<BTreeMap<RevisionId, Indexers>>,
    pub has_own_indexers: LastReading<bool>,
    pub plans: LastReading<BTreeMap<RevisionId, StoredPlan>>,
    pub searches_version: LastReading<Option<String>>,
    pub connection: Option<String>,
    /// The commands that were begun since the last decision, each with what came of it.
    pub performed: Vec<(Command, Result<ActionReply>)>,
    /// For each area whose last action did not finish, that action's fault or what it waits for.
    pub action_faults: BTreeMap<Area, Fault>,
}

impl Observed {
    /// Takes in a new observation. A quick one leaves the readings of the last full one in place.
    pub fn update(&mut self, observation: Observation, now: Timestamp) {
        self.markers = observation.markers;
        self.guard = observation.guard;
        self.unsaved_logins = observation.unsaved_logins;
        self.allows_placeholders = observation.allows_placeholders;
        self.operator = observation.operator;
        self.offsets.update(observation.offsets);
        self.outcomes.update(observation.outcomes);

        let Some(full) = observation.full else {
            self.depth = Depth::Quick;
            return;
        };
        self.depth = Depth::Full;
        self.observed_at = Some(now);
        self.source.update(full.source);
        self.kafka_owner.update(full.kafka_owner);
        self.topics.update(full.topics);
        self.connector.update(full.connector);
        self.search.update(full.search);
        self.ledger.update(full.ledger);
        self.deployments.update(full.deployments);
        self.has_own_indexers.update(full.has_own_indexers);
        self.plans.update(full.plans);
        self.searches_version.update(full.searches_version);
        self.connection = full.connection;
    }

    /// Returns why an area could not be observed.
    pub fn observation_fault(&self, area: &Area) -> Option<&Fault> {
        match area {
            Area::Source => self.source.fault(),
            Area::Connector => self.connector.fault(),
            Area::Guard => self.guard.fault.as_ref(),
            Area::Topics => self.topics.fault(),
            Area::Markers => self.markers.fault.as_ref(),
            Area::Offsets => self.offsets.fault(),
            Area::Search => self.search.fault(),
            Area::Shards => self.search.last()?.shards_fault.as_ref(),
            Area::Ledger => self.ledger.fault().or(self.outcomes.fault()),
            Area::Deployments => self.deployments.fault(),
            Area::Searches => self.searches_version.fault(),
            _ => None,
        }
    }
}
