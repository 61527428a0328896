//! A healthy pipeline for unit tests to disturb: a live revision, and a former one in its rollback window.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    knowledge::Knowledge,
    memory::{Desired, Follower},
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
        connector::Login,
        observation::{
            Log, PlanFit, PublicationObservation, Slot, SlotLog, SourceObservation, TicketRange,
        },
    },
    stream::{Offsets, TopicState},
};

pub const LIVE: &str = "r4357d67d";
pub const FORMER: &str = "r02cc88e6";

pub struct Example {
    pub known: Knowledge,
    pub now: Timestamp,
}

impl Example {
    pub fn healthy() -> Self {
        let pipeline: IndexPipeline = serde_json::from_str(include_str!(
            "../../protocol/fixtures/format-1/pipeline.json"
        ))
        .unwrap();
        let mut known = Knowledge::new(Arc::new(pipeline));
        let now = "2026-12-27T09:44:00Z".parse().unwrap();
        known.state = open_state(include_str!(
            "../../protocol/fixtures/format-1/state-live.json"
        ))
        .unwrap();
        // That state was taken while rejected documents made a check fail.
        for proof in known
            .state
            .revisions
            .iter_mut()
            .flat_map(|revision| &mut revision.proof)
        {
            proof.report.checks.clear();
        }
        known.memory.desired = Desired {
            id: RevisionId::new(LIVE),
            ..Desired::default()
        };
        for id in [LIVE, FORMER] {
            known.memory.followers.insert(
                RevisionId::new(id),
                Follower {
                    current_as_of: Some(now),
                    ..Follower::default()
                },
            );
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

    /// Makes an observation in which all is well, but for what `disturb` does to it.
    pub fn observe(&mut self, disturb: impl FnOnce(&mut Observation, &mut FullObservation)) {
        let idle = Offsets {
            start: vec![0],
            committed: vec![0],
            end: vec![0],
        };
        let offsets = [LIVE, FORMER].map(|id| {
            (
                RevisionId::new(id),
                GroupOffsets {
                    changes: idle.clone(),
                    work: idle.clone(),
                },
            )
        });
        let source = self.source();
        let markers = MarkerReport {
            last_arrival: Some(Arrival {
                sent_at: self.now,
                config: String::new(),
            }),
            last_ticket: Some(MarkerTicket {
                site: source.site(),
                xid: 1,
                number: self.known.state.highest_ticket,
            }),
            ..MarkerReport::default()
        };
        let mut observation = Observation {
            markers,
            offsets: Some(Ok(offsets.into())),
            outcomes: Some(Ok(Default::default())),
            ..Observation::default()
        };
        let topic = Some(TopicState {
            partitions: 4,
            has_settings: true,
        });
        let mut full = FullObservation {
            source: Some(Ok(source)),
            topics: Some(Ok([(self.known.names.changes_topic(), topic)].into())),
            search: Some(Ok(SearchObservation {
                indices: self.indices(),
                ..SearchObservation::default()
            })),
            ledger: Some(Ok(LedgerObservation::default())),
            connection: Some("present".into()),
            ..FullObservation::default()
        };
        disturb(&mut observation, &mut full);
        self.known.observed.update(
            Observation {
                full: Some(full),
                ..observation
            },
            self.now,
        );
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
            login: Ok(Login::default()),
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
            info.aliases.extend(
                (revision.id.as_str() == LIVE).then(|| (names.alias.clone(), Default::default())),
            );
            indices.0.insert(index, info);
        }
        indices
            .0
            .entry(names.ledger_index())
            .or_default()
            .aliases
            .insert(names.ledger_alias(), Default::default());
        indices
    }
}

pub fn source(full: &mut FullObservation) -> &mut SourceObservation {
    full.source.as_mut().unwrap().as_mut().unwrap()
}

pub fn slot(full: &mut FullObservation) -> &mut Option<Slot> {
    let Log::Slot(log) = &mut source(full).log else {
        panic!("the example is on PostgreSQL")
    };
    &mut log.slot
}
