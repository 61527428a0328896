//! Deletions that take away what the operator needs in order to clean up.
//! The functions that take an `Outage` are run from `restarts`.

use crate::{harness::*, restores::delete_state};

fn delete_secret(rig: &Rig) {
    rig.kubectl(&["delete", "secret", "db", "--wait=false"]).ok();
}

fn delete_namespace(rig: &Rig) {
    rig.kubectl(&["delete", "namespace", &rig.namespace, "--wait=false"]).ok();
}

#[track_caller]
fn wait_until_the_namespace_is_gone(rig: &Rig) {
    let found = || rig.kubectl(&["get", "namespace", &rig.namespace, "--ignore-not-found"]).ok();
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

/// An operator that has no login cannot drop the slot, and must then leave it its reader.
pub fn of_the_secret_and_the_pipeline(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    outage.during(|| {
        delete_secret(&rig);
        rig.delete();
    });
    let is_blocked = || rig.status().condition("Ready").is_some_and(|ready| ready.reason == "DeletionBlocked");
    eventually("the deletion to end or be blocked", || is_blocked() || rig.pipeline().is_none());
    if rig.pipeline().is_some() {
        assert_eq!(rig.db.slots(), 1);
        assert!(rig.has_connector(), "the slot is left without its connector");
        eventually("the connector to hold the slot", || rig.db.is_slot_read());
        rig.point_at(&rig.db);
    }
    rig.ends_clean();
}

pub fn of_the_namespace(rig: Rig, outage: Outage) {
    let rig = rig.items(20).started();
    let is_going = |object| {
        let found = rig.kubectl(&["get", object, "--ignore-not-found", "-o", "json"]).ok();
        found.is_empty() || found.contains("deletionTimestamp")
    };
    outage.during(|| {
        delete_namespace(&rig);
        eventually("the deletion to reach its contents", || is_going("ixp/p") && is_going("secret/db"));
    });
    rig.ends_clean();
    wait_until_the_namespace_is_gone(&rig);
}
