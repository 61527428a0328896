//! A shard goes away, or comes back with another history.

use crate::harness::*;

#[test]
fn a_snapshot_that_is_restored_over_the_index_is_swept() {
    let rig = Rig::new().items(50).started();
    let (live, repository) = (rig.live(), format!("_snapshot/{}", rig.namespace));
    let only_live = json!({"indices": live, "include_global_state": false});
    search::call(
        "PUT",
        &repository,
        json!({"type": "fs", "settings": {"location": rig.namespace}}),
    );
    search::call(
        "PUT",
        &format!("{repository}/one?wait_for_completion=true"),
        &only_live,
    );
    rig.step("update items set price = 0 where id < 9; delete from items where id = 9");

    // The operator sees only the result, as it does if the restore is quick.
    rig.patch(json!({"suspend": true}));
    rig.look();
    let cause = rig.swept_after(|| {
        search::call("POST", &format!("{live}/_close"), "");
        search::call(
            "POST",
            &format!("{repository}/one/_restore?wait_for_completion=true"),
            &only_live,
        );
        rig.patch(json!({"suspend": null}));
    });
    mentions(&cause, &[&live, "restored"]);
    assert_eq!(rig.live(), live);
    search::call("DELETE", &repository, "");
}

fn on_cluster(cluster: &SearchCluster, settings: serde_json::Value) -> Rig {
    let spec = json!({"search": {"url": cluster.url()}, "index": {"settings": settings}});
    Rig::new().items(300).with(spec).started()
}

#[test]
fn a_shard_that_is_away_is_reported_and_a_forced_primary_is_swept() {
    let cluster = SearchCluster::start();
    let [first, second] = SearchCluster::DATA_NODES;
    let rig = on_cluster(&cluster, json!({"number_of_shards": 4}));
    let live = rig.live();
    cluster.wait_for_every_copy();

    cluster.kill(second);
    mentions(
        &rig.reason("Ready", "ShardUnavailable"),
        &[&live, "only a part"],
    );
    assert!(!rig.status().condition("Verified").unwrap().is_true());
    let cause =
        rig.swept_after(|| assert!(cluster.force_primaries("allocate_empty_primary", first) > 0));
    mentions(&cause, &[&live, "empty or a stale copy"]);

    // With replicas, the loss of a node costs no sweep.
    stack(&["start", second]);
    rig.patch(json!({"index": {"settings": {"number_of_replicas": 1}}}));
    rig.settled();
    cluster.wait_for_every_copy();
    let gaps = rig.gaps();
    cluster.kill(first);
    rig.step("update items set name = 'on one copy'");
    rig.settled();
    rig.assert_gaps(gaps);

    cluster.kill(second);
    stack(&["start", first]);
    rig.swept_after(|| assert!(cluster.force_primaries("allocate_stale_primary", first) > 0));
    assert_eq!(rig.live(), live);
}

#[test]
fn with_segment_replication_a_comparison_reads_no_replica_that_is_behind() {
    let cluster = SearchCluster::start();
    let rig = on_cluster(
        &cluster,
        json!({"number_of_replicas": 1, "replication.type": "SEGMENT"}),
    );
    let live = rig.live();
    cluster.wait_for_every_copy();

    // At this rate the replica gets no further segment while the test runs.
    let throttle = |rate: Option<&str>| {
        let settings = json!({"transient": {"indices.replication.max_bytes_per_sec": rate}});
        search::call("PUT", "_cluster/settings", settings);
    };
    throttle(Some("1b"));
    search::call(
        "PUT",
        &format!("{live}/_doc/9999?refresh=true"),
        json!({"id": 9999}),
    );
    let on_replica = search::call("GET", &format!("{live}/_count?preference=_replica"), "");
    assert_eq!(on_replica["count"], 300);

    // The engine takes turns among the copies, so one verification could be right by chance.
    for _ in 0..4 {
        assert_eq!(rig.request("verify").verification.unwrap().extra, 1);
    }
    throttle(None);
}
