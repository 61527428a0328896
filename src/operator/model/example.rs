//! A healthy pipeline for unit tests to disturb.
//!
//! The pipeline has a live revision, and a former revision that is in its rollback window.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    knowledge::Knowledge,
    memory::{Desired, StreamProgress},
    observation::*,
    tasks::{Arrival, MarkerReport, MarkerTicket},
    view::View,
};
use crate::{
    api::{IndexPipeline, RevisionId, Spec},
    document::version::TicketNumber,
    protocol::{
        lineage::Lineage,
        migration::open_state,
        state::{Freeze, Life, Phase, Revision, Standing},
    },
    search::indices::{IndexInfo, Indices, owned_by},
    source::{
        connector::ConnectorLogin,
        observation::{
            Log, PlanFit, PublicationObservation, Slot, SlotLog, SourceObservation, TicketRange,
        },
    },
    stream::{Offsets, TopicState},
};

pub const LIVE: &str = "r4357d67d";
pub const FORMER: &str = "r02cc88e6";

const PIPELINE_JSON: &str = include_str!("../../protocol/fixtures/format-1/pipeline.json");
const STATE_JSON: &str = include_str!("../../protocol/fixtures/format-1/state-live.json");

pub struct Example {
    pub known: Knowledge,
    pub now: Timestamp,
}

impl Example {
    pub fn healthy() -> Self {
        let pipeline: IndexPipeline = serde_json::from_str(PIPELINE_JSON).unwrap();
        let now = "2026-12-27T09:44:00Z".parse().unwrap();
        let mut known = Knowledge::new(Arc::new(pipeline));

        known.state = open_state(STATE_JSON).unwrap();
        // The stored state was taken while rejected documents made a check fail.
        for revision in &mut known.state.revisions {
            if let Some(proof) = &mut revision.proof {
                proof.report.checks.clear();
            }
        }

        known.memory.desired = Desired {
            id: RevisionId::new(LIVE),
            ..Desired::default()
        };
        for id in [LIVE, FORMER] {
            let follower = StreamProgress {
                current_as_of: Some(now),
                ..StreamProgress::default()
            };
            known
                .memory
                .stream_progress
                .insert(RevisionId::new(id), follower);
        }

        let mut example = Self { known, now };
        example.observe(|_, _| ());
        example
    }

    pub fn view(&self) -> View<'_> {
        self.known.view(self.now)
    }

    pub fn spec(&mut self) -> &mut Spec {
        &mut Arc::make_mut(&mut self.known.pipeline).spec
    }

    pub fn revision(&mut self, id: &str) -> &mut Revision {
        self.known
            .state
            .revisions
            .iter_mut()
            .find(|revision| revision.id.as_str() == id)
            .unwrap()
    }

    /// Freezes a revision, as when the URI leads to another database.
    pub fn detach(&mut self, id: &str) {
        self.revision(id).life = Life::Kept(Standing::Frozen {
            cause: Freeze::Detached {
                highest_ticket: TicketNumber(1),
            },
            phase: Phase::Loaded,
            adopted: false,
        });
    }

    pub fn ago(&self, seconds: u64) -> Timestamp {
        self.now - Duration::from_secs(seconds)
    }

    /// Makes an observation in which all is well, except for what `disturb` does to it.
    pub fn observe(&mut self, disturb: impl FnOnce(&mut Observation, &mut FullObservation)) {
        let mut observation = self.healthy_observation();
        let mut full = self.healthy_full_observation();
        disturb(&mut observation, &mut full);

        observation.full = Some(full);
        self.known.observed.update(observation, self.now);
    }

    fn healthy_observation(&self) -> Observation {
        let markers = MarkerReport {
            last_arrival: Some(Arrival {
                sent_at: self.now,
                config: String::new(),
            }),
            last_ticket: Some(MarkerTicket {
                site: self.source().site(),
                xid: 1,
                number: self.known.state.highest_ticket,
            }),
            ..MarkerReport::default()
        };

        let empty_topic = Offsets {
            start: vec![0],
            committed: vec![0],
            end: vec![0],
            ..Offsets::default()
        };
        let idle = GroupOffsets {
            changes: empty_topic.clone(),
            work: empty_topic,
            clock: None,
        };
        let offsets = [LIVE, FORMER].map(|id| (RevisionId::new(id), idle.clone()));

        Observation {
            markers,
            offsets: Some(Ok(offsets.into())),
            outcomes: Some(Ok(Default::default())),
            ..Observation::default()
        }
    }

    fn healthy_full_observation(&self) -> FullObservation {
        let changes_topic = TopicState {
            partitions: 4,
            has_settings: true,
            takes_writes: true,
        };
        let topics = [(self.known.names.changes_topic(), Some(changes_topic))];
        let search = SearchObservation {
            indices: self.indices(),
            ..SearchObservation::default()
        };
        FullObservation {
            source: Some(Ok(self.source())),
            topics: Some(Ok(topics.into())),
            search: Some(Ok(search)),
            ledger: Some(Ok(LedgerObservation::default())),
            connection: Some("present".into()),
            ..FullObservation::default()
        }
    }

    fn source(&self) -> SourceObservation {
        let state = &self.known.state;
        let mut id = state.revisions[0].source.clone();
        id.database = Some(1);
        let oid = state.capture.publication.unwrap();
        SourceObservation {
            id,
            lineage: Lineage {
                boot: "first".into(),
                timeline: "1".into(),
                address: "primary".into(),
            },
            log: Log::Slot(SlotLog {
                tickets: TicketRange {
                    first: TicketNumber(state.highest_ticket.0 >> 48 << 48),
                    next: TicketNumber(state.highest_ticket.0 + 1),
                },
                slot: Some(Slot {
                    database: Some(1),
                    ..Slot::default()
                }),
                publication: Some(PublicationObservation {
                    oid,
                    tables: Default::default(),
                    is_whole: true,
                }),
                identities: Default::default(),
                has_failover_slots: false,
                keeps_unlimited_wal: false,
            }),
            estimated_rows: Default::default(),
            has_changed_at_table: true,
            fits: [LIVE, FORMER]
                .map(|id| (RevisionId::new(id), PlanFit::default()))
                .into(),
            login: Ok(ConnectorLogin::default()),
        }
    }

    fn indices(&self) -> Indices {
        let names = &self.known.names;
        let mut indices = Indices::default();
        for revision in &self.known.state.revisions {
            let index = names.index(&revision.id);
            let uuid = revision.fingerprints[&format!("index:{index}")].as_str();

            let mappings = owned_by(Default::default(), &names.owner(), Some(&revision.source));
            let mut info = IndexInfo {
                mappings,
                ..IndexInfo::default()
            };
            info.settings.insert("index.uuid".into(), uuid.into());
            info.aliases
                .insert(names.write_alias(&revision.id), Default::default());
            if revision.id.as_str() == LIVE {
                info.aliases.insert(names.alias.clone(), Default::default());
            }
            indices.0.insert(index, info);
        }

        let ledger = indices.0.entry(names.ledger_index()).or_default();
        ledger
            .aliases
            .insert(names.ledger_alias(), Default::default());
        indices
    }
}

/// Returns the source in an observation, for a test to change.
pub fn source(full: &mut FullObservation) -> &mut SourceObservation {
    full.source.as_mut().unwrap().as_mut().unwrap()
}

/// Returns the slot in an observation, for a test to change.
pub fn slot(full: &mut FullObservation) -> &mut Option<Slot> {
    let Log::Slot(log) = &mut source(full).log else {
        panic!("the example is on PostgreSQL")
    };
    &mut log.slot
}
