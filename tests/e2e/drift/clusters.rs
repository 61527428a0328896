//! Two Kubernetes clusters have a pipeline of the same name.

use crate::harness::*;

fn connector_config(rig: &Rig) -> serde_json::Value {
    connect(
        "GET",
        &format!("/connectors/{}/config", rig.names().connector()),
        "",
    )
    .1
}

#[test]
fn the_second_of_two_stalls_and_its_deletion_removes_nothing() {
    let rig = Rig::new().items(20).started();
    let (live, config) = (rig.live(), connector_config(&rig));
    let topics = kafka::topics(&rig.names().connector()).len();

    let staging = OtherCluster::beside(&rig);
    let staging_database = rig.other_items(5);
    staging.apply(&rig, &staging_database);
    mentions(
        &staging.reason("AnotherCluster"),
        &[
            "this Kafka and this search engine",
            "indexpipe.dev/take-over=",
        ],
    );
    assert_eq!(
        staging
            .kubectl(&["get", "deployments", "-o", "name"], "")
            .ok(),
        ""
    );
    assert_eq!(staging_database.published(), 0);
    rig.step("update items set name = 'beside staging'");

    staging.delete_pipeline();
    rig.step("update items set name = 'after staging'");
    rig.recovered();
    rig.assert_gaps(0);
    assert_eq!((rig.live(), connector_config(&rig)), (live, config));
    assert_eq!(kafka::topics(&rig.names().connector()).len(), topics);
}

#[test]
fn a_pipeline_takes_over_from_a_dead_one_and_from_one_that_a_user_names() {
    let rig = Rig::new().items(20).started();
    let live = rig.live();

    let mut other = OtherCluster::beside(&rig);
    other.apply(&rig, &rig.db);
    let uid = rig.pipeline().unwrap().metadata.uid.unwrap();
    let annotation = format!("indexpipe.dev/take-over={uid}");
    mentions(&other.reason("AnotherCluster"), &[&annotation]);
    other.kubectl(&["annotate", "ixp/p", &annotation], "").ok();

    // The first now stands back, as it would after an outage in which it was replaced.
    rig.reason("Ready", "AnotherCluster");
    rig.wait_for_indexers(0);
    rig.db.run("update items set name = 'meanwhile'");

    other.kill_operator();
    rig.event("TookOver");
    rig.recovered();
    rig.step("update items set name = 'afterwards'");
    assert_eq!(rig.live(), live);
}
