//! Tests of single decisions. The simulation in `tests/sim` plays whole histories.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{decision::decide, pace, pass::Decision, proof::schedule, revisions::unwanted};
use crate::{
    api::{Connect, Policy, Reason, RevisionId, Span, Status, annotation},
    fault::Fault,
    operator::model::{
        Action, ActionReply, Area, Command, ConnectAction, DeletionPart, Depth, Event, Hold,
        Indexers, KubernetesAction, Ownership, SearchesAction, SourceAction,
        example::{Example, FORMER, LIVE, slot, source},
    },
    protocol::{
        fingerprint::Subject,
        lineage::Site,
        records::StepOutcome,
        source_id::SourceId,
        state::{ComparedSearches, Former, Life, Phase, Reset, Stage, Standing, Task},
        work::Step,
    },
    verify::searches::SearchReport,
};

fn next_task(disturb: impl FnOnce(&mut Example)) -> Option<Task> {
    let mut example = Example::healthy();
    disturb(&mut example);
    let view = example.view();
    schedule::next_task(view, view.desired().unwrap())
}

#[test]
fn a_backfill_comes_before_a_sweep_and_a_sweep_before_a_verification() {
    let owes_all = |example: &mut Example| {
        example.known.state.sweeps += 1;
        example.revision(LIVE).proof = None;
    };
    assert_eq!(next_task(|_| ()), None);
    assert_eq!(
        next_task(|example| example.revision(LIVE).proof = None),
        Some(Task::Verify)
    );
    assert_eq!(next_task(owes_all), Some(Task::Sweep));
    let is_loading = |example: &mut Example| {
        owes_all(example);
        example.revision(LIVE).life = Life::Kept(Standing::in_phase(Phase::Loading, false, None));
    };
    assert_eq!(next_task(is_loading), Some(Task::Backfill));
}

#[test]
fn a_request_or_new_settings_call_for_a_new_proof() {
    let asks = |example: &mut Example| {
        example
            .known
            .state
            .requests
            .get_mut(annotation::VERIFY)
            .unwrap()
            .seen_at = example.now;
    };
    assert_eq!(next_task(asks), Some(Task::Verify));
    assert_eq!(
        next_task(|example| example
            .spec()
            .verification
            .ignore_fields
            .push("note".into())),
        Some(Task::Verify)
    );
}

#[test]
fn a_soaking_shadow_is_compared_again_and_then_proved_once_more() {
    let waits = |hold: Hold| {
        move |example: &mut Example| {
            example.spec().cutover.soak = Some(Span::seconds(3600));
            example.known.memory.desired.id = RevisionId::new(FORMER);
            example.known.memory.hold = Some(hold);
        }
    };
    assert_eq!(
        next_task(waits(Hold::Soak {
            left: Span::seconds(1)
        })),
        Some(Task::Soak)
    );
    assert_eq!(next_task(waits(Hold::FinalProof)), Some(Task::Verify));
}

#[test]
fn the_periodic_sweep_waits_for_its_time_and_for_the_last_one() {
    let mut example = Example::healthy();
    for (every, is_due) in [(0, false), (20, true), (3600, false)] {
        example.spec().sweep.every = Some(Span::seconds(every));
        assert_eq!(
            schedule::is_sweep_due(example.view()),
            is_due,
            "every {every} s"
        );
    }
    example.spec().sweep.every = Some(Span::seconds(20));
    example.known.state.sweeps += 1;
    assert!(!schedule::is_sweep_due(example.view()));
}

#[test]
fn a_former_revision_goes_after_its_window_unless_it_is_pinned() {
    let mut example = Example::healthy();
    assert_eq!(unwanted::ids(example.view()), []);
    example.now += Duration::from_secs(24 * 3600);
    assert_eq!(unwanted::ids(example.view()), [RevisionId::new(FORMER)]);
    example.spec().cutover.pin = Some(FORMER.into());
    assert_eq!(unwanted::ids(example.view()), []);
}

#[test]
fn a_former_revision_goes_at_once_when_a_migration_has_outrun_it() {
    let mut example = Example::healthy();
    let dropped = Some(Fault::new(Reason::UnknownColumn, "why"));
    example.observe(|_, full| source(full).fits.get_mut(FORMER).unwrap().problem = dropped);
    assert_eq!(unwanted::ids(example.view()), [RevisionId::new(FORMER)]);
}

/// After a loss of the state and the topics, a revision joins anew. Its indexers are stopped for
/// that, and Kafka still lists them when their Deployment has gone.
#[test]
fn indexers_that_were_just_stopped_do_not_pass_for_another_clusters() {
    for (seconds_later, stands_back) in [(5, false), (120, true)] {
        let mut example = Example::healthy();
        Arc::make_mut(&mut example.known.pipeline).status = None;
        example.known.state.revisions.truncate(1);
        let id = example.known.state.revisions[0].id.clone();
        example.revision(id.as_str()).life =
            Life::Kept(Standing::in_phase(Phase::Joining, false, None));

        let running = Indexers {
            pods: 1,
            ..Indexers::default()
        };
        example.observe(|_, full| full.deployments = Some(Ok([(id.clone(), running)].into())));
        let decision = decide(example.view());
        let stops = |command: &Command| {
            matches!(
                command.action,
                Action::Kubernetes(KubernetesAction::StopIndexers(_))
            )
        };
        assert!(decision.commands.iter().any(stops));

        example.known.memory = decision.memory;
        example.now += Duration::from_secs(seconds_later);
        example.observe(|_, full| {
            full.kafka_owner = Some(Ok(Ownership {
                record: None,
                is_in_use: true,
                has_indexers: true,
            }));
            full.has_own_indexers = Some(Ok(false));
        });
        let findings = decide(example.view()).memory.findings;
        assert_eq!(findings.contains_key(&Area::OtherCluster), stands_back);
    }
}

#[test]
fn a_pipeline_at_rest_is_observed_every_five_seconds() {
    let mut example = Example::healthy();
    assert_eq!(
        (pace::pause(example.view()), pace::depth(example.view())),
        (pace::AT_REST, Depth::Quick)
    );
    example.now += pace::AT_REST;
    assert_eq!(pace::depth(example.view()), Depth::Full);
}

#[test]
fn only_a_return_within_one_database_is_spared_approval() {
    for (database, is_held) in [(1, false), (2, true)] {
        let mut example = Example::healthy();
        example.spec().cutover.policy = Some(Policy::Manual);
        example.spec().tables[0].columns.as_mut().unwrap().pop();
        example.revision(LIVE).source.database = Some(database);
        if database == 2 {
            example.detach(LIVE);
        }
        example.revision(FORMER).proof.as_mut().unwrap().settings =
            schedule::verification_settings(example.view());
        let live_index = (database == 2).then(|| example.known.names.index(LIVE));
        example
            .revision(FORMER)
            .proof
            .as_mut()
            .unwrap()
            .report
            .live_index = live_index;
        let documents = [LIVE, FORMER].map(|id| (example.known.names.index(id), 10));
        example.observe(|_, full| {
            full.search.as_mut().unwrap().as_mut().unwrap().documents = documents.into()
        });
        for command in decide(example.view()).commands {
            if let Action::Searches(SearchesAction { inputs, .. }) = command.action {
                let report = SearchReport {
                    generated: true,
                    ..SearchReport::default()
                };
                example.revision(FORMER).searches = Some(ComparedSearches { inputs, report });
            }
        }

        let Decision { memory, .. } = decide(example.view());
        assert_eq!(memory.desired.id.as_str(), FORMER);
        assert_eq!(
            matches!(memory.hold, Some(Hold::Approval { .. })),
            is_held,
            "{:?}",
            memory.hold
        );
    }
}

fn take(example: &mut Example, decision: Decision) {
    example.known.state = decision.state;
    example.known.memory = decision.memory;
}

#[test]
fn a_state_of_format_1_opens_no_gap_and_names_the_same_revision() {
    let example = Example::healthy();
    let Decision {
        state,
        memory,
        events,
        ..
    } = decide(example.view());
    assert_eq!(
        (memory.desired.id.as_str(), state.capture.reset, events),
        (LIVE, None, Vec::new())
    );
    for revision in &state.revisions {
        assert!(revision.valid_proof().is_some());
        assert_eq!(revision.source.database, Some(1));
    }
}

#[test]
fn a_uri_that_changed_during_an_upgrade_is_told_by_the_slot() {
    let mut example = Example::healthy();
    example.observe(|_, full| source(full).id.database = Some(2));
    let Decision { state, memory, .. } = decide(example.view());
    assert!(state.revisions.iter().all(|revision| revision.is_frozen()));
    assert_eq!(state.capture.reset, Some(Reset::OffsetsAndSlot));
    assert!(state.revision(&memory.desired.id).is_none());
}

#[test]
fn a_recovery_with_no_index_learns_from_the_slot_which_database_has_it() {
    for (slot_database, known) in [(1, Some(1)), (2, None)] {
        let mut example = Example::healthy();
        example.observe(|_, full| {
            slot(full).as_mut().unwrap().database = Some(slot_database);
            full.search = Some(Ok(Default::default()));
            full.plans = Some(Ok(Default::default()));
            full.ledger.as_mut().unwrap().as_mut().unwrap().epoch = 1;
        });
        example.known.state = Default::default();
        let Decision { state, .. } = decide(example.view());
        assert!(state.was_recovered);
        assert_eq!(
            state.capture.source.and_then(|source| source.id.database),
            known
        );
    }
}

fn being_deleted() -> Example {
    let mut example = Example::healthy();
    Arc::make_mut(&mut example.known.pipeline)
        .metadata
        .deletion_timestamp = Some(Time(example.now));
    example
}

#[test]
fn a_deletion_drops_the_slot_again_after_a_former_connect_was_back() {
    let mut example = being_deleted();
    example.known.memory.removal.revisions = [LIVE, FORMER].map(RevisionId::new).into();
    example.known.memory.removal.done = [
        DeletionPart::Indexers,
        DeletionPart::Connector,
        DeletionPart::Source,
        DeletionPart::Kafka,
    ]
    .into();
    let action = ConnectAction::Leave(Default::default()).into();
    example.known.observed.performed = vec![(
        Command {
            area: Area::Former(String::new()),
            action,
        },
        Ok(ActionReply::Done),
    )];
    let Decision { commands, .. } = decide(example.view());
    for part in [DeletionPart::Source, DeletionPart::Kafka] {
        assert!(
            commands
                .iter()
                .any(|command| command.area == Area::Removal(part)),
            "{part:?}"
        );
    }
}

#[test]
fn a_deletion_that_finds_nothing_goes_at_once_unless_the_state_was_lost() {
    for (state_epoch, goes) in [(None, true), (Some(9), false)] {
        let mut example = being_deleted();
        example.observe(|_, full| {
            *slot(full) = None;
            full.search = Some(Ok(Default::default()));
        });
        example.known.state = Default::default();
        Arc::make_mut(&mut example.known.pipeline).status = Some(Status {
            state_epoch,
            ..Status::default()
        });
        let first = decide(example.view());
        let names_topics =
            |event: &Event| event.reason == "DeletionAbandoned" && event.message.contains("topics");
        assert_eq!(first.events.iter().any(names_topics), goes);
        take(&mut example, first);
        let Decision { commands, .. } = decide(example.view());
        assert_eq!(
            commands
                .iter()
                .any(|command| command.area == Area::Deletion),
            goes
        );
    }
}

#[test]
fn a_deletion_looks_for_indexers_again_when_the_engine_shows_a_revision_late() {
    let mut example = being_deleted();
    example.known.state = Default::default();
    Arc::make_mut(&mut example.known.pipeline).status = None;
    example.known.memory.removal.done = [DeletionPart::Indexers].into();
    let Decision { memory, .. } = decide(example.view());
    assert!(memory.removal.revisions.contains(LIVE));
    assert!(!memory.removal.done.contains(&DeletionPart::Indexers));
}

#[test]
fn a_former_database_is_cleared_again_once_a_former_connector_has_gone() {
    let mut example = Example::healthy();
    let database = Site {
        id: SourceId {
            system_id: "former".into(),
            database: Some(9),
        },
        ..Site::default()
    };
    let connect = Connect {
        url: Some("http://former".into()),
        ..Connect::default()
    };
    let capture = &mut example.known.state.capture;
    capture.former_sources.push(Former {
        place: database.clone(),
        since: example.now,
        has_failed_over: false,
    });
    capture.former_connects.push(Former {
        place: connect.clone(),
        since: example.now,
        has_failed_over: false,
    });
    let leave_database = Action::from(SourceAction::Leave(database));
    let leave_connect = Action::from(ConnectAction::Leave(Box::new(connect)));
    for (done, is_asked_next) in [
        (&leave_database, false),
        (&leave_connect, true),
        (&leave_database, false),
    ] {
        let command = Command {
            area: Area::Former(String::new()),
            action: done.clone(),
        };
        example.known.observed.performed = vec![(command, Ok(ActionReply::Done))];
        let decision = decide(example.view());
        assert_eq!(
            decision
                .commands
                .iter()
                .any(|command| command.action == leave_database),
            is_asked_next
        );
        take(&mut example, decision);
    }
    assert!(example.known.state.capture.former_sources.is_empty());
}

#[test]
fn a_step_counts_only_if_a_pod_on_the_present_settings_took_it() {
    let mut example = Example::healthy();
    example.revision(LIVE).proof = None;
    let decision = decide(example.view());
    take(&mut example, decision);
    let step = Step::Confirm("step".into());
    let run = example.revision(LIVE).run.as_mut().unwrap();
    run.stage = Stage::Draining;
    run.pending = vec![step.clone()];
    let id = step.id(&run.id);
    // An outcome that names no connection does not count either.
    for (connection, counts) in [("former", false), ("", false), ("present", true)] {
        let outcome = StepOutcome {
            rows: 5,
            connection: connection.into(),
            ..StepOutcome::default()
        };
        example.observe(|observation, _| {
            observation.outcomes = Some(Ok([(id.clone(), outcome)].into()))
        });
        let Decision { state, memory, .. } = decide(example.view());
        let run = state.revision(LIVE).unwrap().run.as_ref().unwrap();
        assert_eq!((run.rows == 5, run.pending.is_empty()), (counts, counts));
        assert_eq!(
            memory
                .findings
                .contains_key(&Area::Run(RevisionId::new(LIVE))),
            !counts
        );
    }
}

#[test]
fn a_reconnect_costs_a_sweep_only_if_the_connector_may_have_had_no_position() {
    for (told, positions, is_a_gap) in [
        (None, ["0/1", "0/2"], false),
        (None, ["0/1", "0/1"], true),
        (Some(false), ["0/1", "0/2"], true),
        (Some(true), ["0/1", "0/1"], false),
    ] {
        let mut example = Example::healthy();
        example.known.memory.connector.reader = Some(7);
        for position in positions {
            example.observe(|_, full| {
                let slot = slot(full).as_mut().unwrap();
                (slot.reader, slot.confirmed) = (Some(7), Some(position.into()));
            });
            example.known.memory = decide(example.view()).memory;
        }
        let asked = Command {
            area: Area::Connector,
            action: ConnectAction::AskForOffsets.into(),
        };
        example.known.observed.performed = vec![(asked, Ok(ActionReply::HasOffsets(told)))];
        assert_eq!(
            decide(example.view()).state.has_open_gap(),
            is_a_gap,
            "{told:?} {positions:?}"
        );
    }
}

#[test]
fn a_restart_for_not_null_is_stored_and_stays_until_it_is_done() {
    let mut example = Example::healthy();
    let subject = Subject::Nullability("public.products".into());
    example
        .revision(LIVE)
        .fingerprints
        .insert(subject.key(), "before".into());
    example.observe(|_, full| {
        source(full).fits.get_mut(LIVE).unwrap().fingerprints = vec![(subject, "after".into())]
    });
    let stored = serde_json::to_string(&decide(example.view()).state).unwrap();
    example.known.state = serde_json::from_str(&stored).unwrap();

    let restart = Command {
        area: Area::Connector,
        action: ConnectAction::Restart.into(),
    };
    for (reply, is_still_due) in [
        (Err(Fault::new(Reason::ConnectUnavailable, "away")), true),
        (Ok(ActionReply::Done), false),
    ] {
        example.known.observed.performed = vec![(restart.clone(), reply)];
        assert_eq!(
            decide(example.view()).state.capture.must_restart,
            is_still_due
        );
    }
}
