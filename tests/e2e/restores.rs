//! Another database behind the Secret, and state that is lost, old or damaged.
//! The functions that take an `Outage` are run from `restarts`.

use indexpipe::api::Status;

use crate::{edits::add_a_column, harness::*};

fn has_reason(status: &Status, kind: &str, reason: &str) -> bool {
    status
        .condition(kind)
        .is_some_and(|condition| condition.reason == reason)
}

/// The operator has done all that it will do about the other database.
fn waits_for_a_person(status: &Status) -> bool {
    let is_waiting =
        has_reason(status, "Ready", "AwaitingApproval") || status.condition("Stalled").is_some();
    is_waiting && has_reason(status, "Serving", "SourceReplaced")
}

#[test]
fn another_database_leaves_the_live_index_alone_until_the_first_is_back() {
    let rig = Rig::new().items(500).started();
    rig.patch(json!({"cutover": {"policy": "Manual"}}));
    let live = rig.live();
    let finish_watching = search::watch_alias(&rig.alias);
    let other = rig.other_items(3);

    rig.point_at(&other);
    let status = rig.until("SourceReplaced", |status| {
        has_reason(status, "Serving", "SourceReplaced")
    });
    assert!(!status.condition("Serving").unwrap().is_true());
    assert!(!status.condition("Verified").unwrap().is_true());
    rig.until("a wait for a person", waits_for_a_person);
    assert_eq!(rig.equal(), 500);

    rig.db.run(
        "update items set name = 'meanwhile' where id <= 10; delete from items where id > 490",
    );
    rig.point_at(&rig.db);
    rig.recovered();
    rig.step("update items set name = 'later' where id = 1");
    assert_eq!(finish_watching(), [[live]]);
    eventually("the other database to be left clean", || {
        other.published() == 0
    });
}

#[test]
fn a_pod_on_the_former_database_proves_nothing() {
    let rig = Rig::new().items(500).started();
    rig.patch(json!({"cutover": {"policy": "Manual"}}));
    let before = rig.recovered();
    let live = before.live.unwrap();
    let revision = live.revision.unwrap();
    let proved_at = before.verification.unwrap().finished_at;
    let deployment = format!("deployment/{}", rig.names().indexer(&revision));
    rig.kubectl(&["rollout", "pause", &deployment]).ok();

    // The pod would find its 500 documents equal to a source that has 3 rows by now.
    let assert_no_new_proof = |status: &Status| {
        if let Some(proof) = status
            .verification
            .as_ref()
            .filter(|proof| proof.revision == revision)
        {
            assert_eq!(proof.finished_at, proved_at, "a false proof: {proof:?}");
        }
        if let Some(sweep) = &status.sweep {
            assert_ne!(sweep.revision, revision, "a false sweep: {sweep:?}");
        }
    };
    rig.point_at(&rig.other_items(3));
    rig.until("SourceReplaced", |status| {
        assert_no_new_proof(status);
        has_reason(status, "Serving", "SourceReplaced")
    });
    rig.cli(&["sweep"]).ok();
    rig.until("a wait for a person", |status| {
        assert_no_new_proof(status);
        waits_for_a_person(status)
    });
    assert_eq!(rig.equal(), 500);

    eventually("its pod to be stopped", || {
        rig.kubectl(&["get", &deployment]).code == 1
    });

    rig.point_at(&rig.db);
    assert_eq!(rig.recovered().live.unwrap().index, live.index);
    assert_eq!(rig.request("verify").verification.unwrap().checked, 500);
}

#[test]
fn no_step_counts_that_a_pod_on_former_settings_took() {
    let rig = Rig::new().items(20).started();
    let before = rig.recovered();
    let deployment = format!(
        "deployment/{}",
        rig.names().indexer(&before.live.unwrap().revision.unwrap())
    );
    rig.kubectl(&["rollout", "pause", &deployment]).ok();
    rig.patch(json!({"search": {"url": env("SEARCH_URL").replace("127.0.0.1", "localhost")}}));
    rig.cli(&["verify"]).ok();
    let is_told = |status: &Status| {
        status
            .warnings
            .iter()
            .any(|warning| warning.contains("former connection settings"))
    };
    assert_eq!(
        rig.until("the warning", is_told).verification,
        before.verification
    );

    rig.kubectl(&["rollout", "resume", &deployment]).ok();
    let after = rig.until("the new proof", |status| {
        status.requests.contains_key("verify")
    });
    assert_eq!(after.verification.unwrap().checked, 20);
}

/// As after a restore of the database that the operator did not see.
#[test]
fn an_equal_document_whose_version_is_ahead_of_the_database_still_takes_changes() {
    let rig = Rig::new().items(20).started();
    let before = rig.live();
    let document = search::document(&before, "1");
    let path = format!(
        "{before}/_doc/1?version_type=external&version={}&refresh",
        1_u64 << 60
    );
    search::call("PUT", &path, document);
    rig.step("update items set name = 'later' where id = 1");
    rig.step("delete from items where id = 1");
    rig.event("ForeignWriter");
    assert_eq!(rig.recovered().live.unwrap().index, before);
}

fn read_state(rig: &Rig) -> String {
    rig.kubectl(&[
        "get",
        "configmap",
        &rig.names().state(),
        "-o",
        r"jsonpath={.data.state\.json}",
    ])
    .ok()
}

fn write_state(rig: &Rig, state: &str) {
    let patch = json!({"data": {"state.json": state}}).to_string();
    rig.kubectl(&[
        "patch",
        "configmap",
        &rig.names().state(),
        "--type=merge",
        "-p",
        &patch,
    ])
    .ok();
}

pub fn delete_state(rig: &Rig) {
    rig.kubectl(&["delete", "configmap", &rig.names().state()])
        .ok();
}

#[track_caller]
fn works_again(rig: &Rig) {
    // The former operator's status still stands, and only an echo shows that this one has written it.
    rig.request("verify");
    rig.step("update items set name = 'later' where id <= 5");
    rig.recovered();
}

pub fn the_state_is_lost(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    let live = rig.live();
    let finish_watching = search::watch_alias(&rig.alias);
    outage.during(|| delete_state(&rig));
    works_again(&rig);
    assert_eq!(finish_watching(), [[live]]);
    rig.delete();
    rig.ends_clean();
}

/// Nothing names the revision any more, and Kafka's owner record has gone with the topic. The
/// indexers that still run must not pass for another cluster's.
pub fn all_but_the_indexers_is_lost(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    let live = rig.live();
    outage.during(|| {
        delete_state(&rig);
        let no_status = r#"[{"op": "remove", "path": "/status"}]"#;
        rig.kubectl(&[
            "patch",
            "ixp/p",
            "--subresource=status",
            "--type=json",
            "-p",
            no_status,
        ])
        .ok();
        search::call("DELETE", &live, "");
        kafka::delete_topic(&rig.names().markers_topic());
        // A frozen indexer cannot leave its group, so Kafka still lists it when its Deployment has gone.
        for pod in rig.indexers() {
            pod.signal("STOP");
        }
    });
    works_again(&rig);
    let events = rig.events().concat();
    assert!(!events.contains("TakingOver"), "{events}");
}

pub fn the_state_is_an_older_copy(rig: Rig, outage: Outage) {
    let mut rig = rig.items(20).started();
    let older = read_state(&rig);
    let live = add_a_column(&mut rig);
    let finish_watching = search::watch_alias(&rig.alias);
    outage.during(|| write_state(&rig, &older));
    works_again(&rig);
    assert_eq!(finish_watching(), [[live]]);
    rig.delete();
    rig.ends_clean();
}

pub fn the_state_is_junk(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    let live = rig.live();
    let finish_watching = search::watch_alias(&rig.alias);
    outage.during(|| write_state(&rig, "junk"));
    mentions(
        &rig.reason("Ready", "StateUnreadable"),
        &[&rig.names().state()],
    );
    assert!(!rig.status().condition("Ready").unwrap().is_true());
    delete_state(&rig);
    works_again(&rig);
    assert_eq!(finish_watching(), [[live]]);
}
