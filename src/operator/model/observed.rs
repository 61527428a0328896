//! What the looks so far have found, and what came of the last actions. None of it is stored.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    action::{Command, Reply},
    area::Area,
    look::*,
    tasks::{GuardReport, MarkerReport},
};
use crate::{
    fault::{Fault, Result},
    protocol::records::StepOutcome,
    source::observation::SourceObservation,
    stream::{TopicState, connect::ConnectorState},
};

/// One service's last answer, and why the last look got none.
pub struct Seen<T> {
    last: Option<T>,
    fault: Option<Fault>,
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self {
            last: None,
            fault: None,
        }
    }
}

impl<T> Seen<T> {
    /// The only kind of answer to act on.
    pub fn fresh(&self) -> Option<&T> {
        self.last.as_ref().filter(|_| self.fault.is_none())
    }

    pub fn last(&self) -> Option<&T> {
        self.last.as_ref()
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    fn update(&mut self, sight: Sight<T>) {
        match sight {
            Some(Ok(answer)) => {
                *self = Self {
                    last: Some(answer),
                    fault: None,
                }
            }
            Some(Err(fault)) => self.fault = Some(fault),
            None => *self = Self::default(),
        }
    }
}

#[derive(Default)]
pub struct Observed {
    /// Of the last look.
    pub depth: Depth,
    /// When the last full look ended.
    pub looked_at: Option<Timestamp>,
    pub markers: MarkerReport,
    pub guard: GuardReport,
    pub unsaved_logins: Option<Fault>,
    pub allows_placeholders: bool,
    pub offsets: Seen<BTreeMap<String, GroupOffsets>>,
    pub outcomes: Seen<BTreeMap<String, StepOutcome>>,
    pub source: Seen<SourceObservation>,
    pub topics: Seen<BTreeMap<String, Option<TopicState>>>,
    pub connector: Seen<Option<ConnectorState>>,
    pub search: Seen<SearchLook>,
    pub ledger: Seen<LedgerLook>,
    pub deployments: Seen<BTreeMap<String, Indexers>>,
    pub plans: Seen<BTreeMap<String, StoredPlan>>,
    pub connection: Option<String>,
    /// The commands that were begun since the last decision.
    pub performed: Vec<(Command, Result<Reply>)>,
    /// For each area whose last action did not finish, its fault or what it waits for.
    pub setbacks: BTreeMap<Area, Fault>,
}

impl Observed {
    pub fn update(&mut self, look: Look, now: Timestamp) {
        self.markers = look.markers;
        self.guard = look.guard;
        self.unsaved_logins = look.unsaved_logins;
        self.allows_placeholders = look.allows_placeholders;
        self.offsets.update(look.offsets);
        self.outcomes.update(look.outcomes);
        self.depth = if look.full.is_some() {
            Depth::Full
        } else {
            Depth::Quick
        };
        let Some(full) = look.full else { return };
        self.looked_at = Some(now);
        self.source.update(full.source);
        self.topics.update(full.topics);
        self.connector.update(full.connector);
        self.search.update(full.search);
        self.ledger.update(full.ledger);
        self.deployments.update(full.deployments);
        self.plans.update(full.plans);
        self.connection = full.connection;
    }

    /// Why an area could not be looked at.
    pub fn blindness(&self, area: &Area) -> Option<&Fault> {
        match area {
            Area::Source => self.source.fault(),
            Area::Connector => self.connector.fault(),
            Area::Guard => self.guard.fault.as_ref(),
            Area::Topics => self.topics.fault(),
            Area::Markers => self.markers.fault.as_ref(),
            Area::Offsets => self.offsets.fault(),
            Area::Search => self.search.fault(),
            Area::Ledger => self.ledger.fault().or(self.outcomes.fault()),
            Area::Deployments => self.deployments.fault(),
            _ => None,
        }
    }
}
