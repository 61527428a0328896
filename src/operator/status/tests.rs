//! Tests what each kind of trouble makes of the conditions.

use super::{conditions::Grace, fields, transitions};
use crate::{
    api::{Reason, RevisionId, Status},
    fault::Fault,
    operator::model::{
        Area, Hold, IndexerReports,
        example::{Example, FORMER, LIVE, slot, source},
    },
};

fn status(example: &Example) -> Status {
    fields::of(example.view(), &Status::default(), Grace::default())
}

/// Lists the conditions that do not hold, and Reconciling or Stalled, each as `Type=Reason`.
fn troubles(status: &Status) -> String {
    let mut troubles = Vec::new();
    for condition in &status.conditions {
        let is_for_kstatus = matches!(condition.kind.as_str(), "Reconciling" | "Stalled");
        if is_for_kstatus || !condition.is_true() {
            troubles.push(format!("{}={}", condition.kind, condition.reason));
        }
    }
    troubles.join(" ")
}

/// Asserts which troubles a healthy pipeline shows once it has been disturbed.
#[track_caller]
fn shows(expected: &str, disturb: impl FnOnce(&mut Example)) {
    let mut example = Example::healthy();
    disturb(&mut example);
    assert_eq!(troubles(&status(&example)), expected);
}

fn fault(reason: Reason) -> Fault {
    Fault::new(reason, "why")
}

#[test]
fn a_healthy_pipeline_has_nothing_to_report() {
    shows("", |_| ());
}

#[test]
fn an_outage_is_reconciling_and_a_mistake_is_stalled() {
    shows(
        "Ready=SearchUnavailable Serving=SearchUnavailable Reconciling=SearchUnavailable",
        |example| {
            example.observe(|_, full| full.search = Some(Err(fault(Reason::SearchUnavailable))));
        },
    );
    shows(
        "Ready=UnknownColumn Serving=UnknownColumn SourceValid=UnknownColumn \
         Verified=UnknownColumn Stalled=UnknownColumn",
        |example| {
            example.observe(|_, full| {
                source(full).fits.get_mut(LIVE).unwrap().problem =
                    Some(fault(Reason::UnknownColumn))
            });
        },
    );
}

#[test]
fn what_the_user_has_asked_for_is_neither() {
    shows("Ready=Paused Serving=Paused", |example| {
        example.spec().consumers = 0
    });
    shows("Ready=Suspended", |example| {
        example.spec().suspend = Some(true);
        example.known.memory.desired.id = RevisionId::new("r00000000");
    });
}

#[test]
fn a_wait_for_a_suspended_operator_names_the_suspension() {
    shows(
        "Ready=Suspended Serving=ConnectorStarting Capturing=ConnectorStarting",
        |example| {
            example.spec().suspend = Some(true);
            example.observe(|observation, _| observation.markers.last_arrival = None);
        },
    );
}

#[test]
fn a_rebuild_leaves_serving_true() {
    shows(
        "Ready=AwaitingApproval Reconciling=AwaitingApproval",
        |example| {
            example.known.memory.desired.id = RevisionId::new(FORMER);
            example.known.memory.hold = Some(Hold::Approval {
                causes: vec!["why".into()],
                soak_left: None,
            });
        },
    );
}

#[test]
fn connects_api_matters_only_once_markers_stop() {
    let without_connect = |silence| {
        let mut example = Example::healthy();
        let silent_since = Some(example.ago(silence));
        example.observe(|observation, full| {
            observation.markers.silent_since = silent_since;
            full.connector = Some(Err(fault(Reason::ConnectUnavailable)));
        });
        status(&example)
    };
    assert_eq!(troubles(&without_connect(1)), "");
    assert_eq!(without_connect(1).warnings, ["why"]);
    assert_eq!(
        without_connect(3).condition("Capturing").unwrap().reason,
        "ConnectUnavailable"
    );
}

#[test]
fn a_proof_stands_only_without_a_gap_a_difference_or_a_rejection() {
    shows("Verified=GapOpen", |example| {
        example.revision(LIVE).gap_until = Some(9)
    });
    shows("Verified=VerificationFailed", |example| {
        let proof = example.revision(LIVE).proof.as_mut().unwrap();
        proof.report.tally.own.extra.count = 1;
    });
    shows("Verified=DocumentsRejected", |example| {
        let reports = IndexerReports {
            rejected: 1,
            ..IndexerReports::default()
        };
        example.observe(|_, full| {
            let ledger = full.ledger.as_mut().unwrap().as_mut().unwrap();
            ledger.revisions.insert(RevisionId::new(LIVE), reports);
        });
    });
}

#[test]
fn lag_grows_while_no_marker_is_through() {
    shows("Fresh=Lagging", |example| {
        example.now += std::time::Duration::from_secs(60)
    });
}

#[test]
fn the_slot_is_judged_against_its_budget() {
    for (gibibytes, reason) in [(7, "WithinBudget"), (8, "NearBudget"), (10, "OverBudget")] {
        let mut example = Example::healthy();
        example.observe(|_, full| slot(full).as_mut().unwrap().retained_bytes = gibibytes << 30);
        assert_eq!(
            status(&example).condition("SlotHealthy").unwrap().reason,
            reason
        );
    }
    shows("SlotHealthy=SlotLost", |example| {
        example.observe(|_, full| *slot(full) = None)
    });
}

#[test]
fn an_index_of_another_database_is_neither_served_nor_verified() {
    let mut example = Example::healthy();
    example.detach(LIVE);
    let status = status(&example);
    for kind in ["Serving", "Fresh", "Verified"] {
        assert!(troubles(&status).contains(&format!("{kind}=SourceReplaced")));
    }
}

#[test]
fn without_its_state_nothing_is_vouched_for_and_no_record_is_lost() {
    let mut example = Example::healthy();
    let before = status(&example);
    example.known.state = Default::default();
    example
        .known
        .observed
        .action_faults
        .insert(Area::State, fault(Reason::StateUnreadable));
    let after = fields::of(example.view(), &before, Grace::default());
    assert!(
        after
            .conditions
            .iter()
            .all(|condition| condition.reason == "StateUnreadable")
    );
    assert_eq!(
        after
            .conditions
            .iter()
            .filter(|condition| condition.is_true())
            .count(),
        1
    );
    assert_eq!((after.live, after.previous), (before.live, before.previous));
}

#[test]
fn a_restart_changes_no_condition_while_the_first_marker_is_on_its_way() {
    let mut example = Example::healthy();
    let before = status(&example);
    example.now += std::time::Duration::from_secs(5);
    example.observe(|observation, _| observation.markers.last_arrival = None);
    let warming = Grace {
        is_warming_up: true,
        ..Grace::default()
    };
    assert_eq!(
        fields::of(example.view(), &before, warming).conditions,
        before.conditions
    );
    assert!(
        troubles(&fields::of(example.view(), &before, Grace::default()))
            .contains("Ready=ConnectorStarting")
    );
}

#[test]
fn one_cause_gives_one_event_and_only_a_mistake_a_warning() {
    for (reason, is_warning) in [
        (Reason::SourceUnavailable, false),
        (Reason::SourceLoginFailed, true),
    ] {
        let mut example = Example::healthy();
        let before = status(&example);
        example.observe(|_, full| full.source = Some(Err(fault(reason))));
        let events = transitions::events(&before, &status(&example));
        assert_eq!(
            events
                .iter()
                .map(|event| (&*event.reason, event.is_warning))
                .collect::<Vec<_>>(),
            [(reason.as_str(), is_warning)]
        );
    }
}
