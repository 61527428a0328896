//! Deletions that take away what the operator needs in order to clean up.
//! The functions that take an `Outage` are run from `restarts`.

use crate::{harness::*, restores::delete_state};

fn delete_secret(rig: &Rig) {
    rig.kubectl(&["delete", "secret", "db", "--wait=false"])
        .ok();
}

fn delete_namespace(rig: &Rig) {
    rig.kubectl(&["delete", "namespace", &rig.namespace, "--wait=false"])
        .ok();
}

#[track_caller]
fn wait_until_the_namespace_is_gone(rig: &Rig) {
    let found = || {
        rig.kubectl(&["get", "namespace", &rig.namespace, "--ignore-not-found"])
            .ok()
    };
    eventually("the namespace to go", || found().is_empty());
}

#[test]
fn a_pipeline_that_is_deleted_after_its_secret_ends_clean() {
    let rig = Rig::new().items(20).started();
    delete_secret(&rig);
    rig.delete();
    rig.ends_clean();
}

#[test]
fn a_namespace_that_is_deleted_ends_clean() {
    let rig = Rig::new().items(20).started();
    delete_namespace(&rig);
    rig.ends_clean();
    wait_until_the_namespace_is_gone(&rig);
}

pub fn of_the_state_and_the_pipeline(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    outage.during(|| {
        delete_state(&rig);
        rig.delete();
    });
    rig.ends_clean();
}

pub fn of_the_secret_and_the_pipeline(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    outage.during(|| {
        delete_secret(&rig);
        rig.delete();
    });
    rig.ends_clean();
}

/// The operator's copy of the pipeline's logins.
fn saved_logins(rig: &Rig) -> String {
    format!(
        "secret/indexpipe-logins-{}",
        rig.pipeline().unwrap().metadata.uid.unwrap()
    )
}

fn in_the_operators_namespace(arguments: &[&str]) -> String {
    run(
        "kubectl",
        &[arguments, &["-n", "indexpipe-system", "--ignore-not-found"]].concat(),
        "",
    )
    .ok()
}

/// An operator that has no login cannot drop the slot, and must then leave it its reader.
pub fn of_every_login_and_the_pipeline(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    outage.during(|| {
        in_the_operators_namespace(&["delete", &saved_logins(&rig)]);
        delete_secret(&rig);
        rig.delete();
    });
    rig.reason("Ready", "DeletionBlocked");
    assert_eq!(rig.db.slots(), 1);
    assert!(
        rig.has_connector(),
        "the slot is left without its connector"
    );
    eventually("the connector to hold the slot", || rig.db.is_slot_read());
    rig.point_at(&rig.db);
    rig.ends_clean();
}

/// The worker goes with the namespace, so nothing would read a slot that stayed.
pub fn of_a_namespace_with_its_own_worker(rig: Rig, outage: Outage) {
    let rig = rig.items(20).with_own_worker().started();
    let saved = saved_logins(&rig);
    let is_going = |object| {
        let found = rig
            .kubectl(&["get", object, "--ignore-not-found", "-o", "json"])
            .ok();
        found.is_empty() || found.contains("deletionTimestamp")
    };
    outage.during(|| {
        delete_namespace(&rig);
        eventually("the deletion to reach its contents", || {
            is_going("ixp/p") && is_going("secret/db")
        });
    });
    rig.ends_clean();
    wait_until_the_namespace_is_gone(&rig);
    eventually("the copy of its logins to go", || {
        in_the_operators_namespace(&["get", &saved]).is_empty()
    });
}
