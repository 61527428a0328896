//! Tests that kill, replace or restrict the operator. Each needs the stack to itself.
//! All such tests start from this file, since one that waits for its turn keeps a thread from the others.

use crate::{
    deletion, drift, harness::*, hosted_search, isolation, restores, revisions::reader, tenants,
};

#[test]
fn the_operator_comes_back_to_lost_state_and_to_deletions() {
    let scenarios: [Scenario; 8] = [
        ("the state is lost", restores::the_state_is_lost),
        (
            "all but the indexers is lost",
            restores::all_but_the_indexers_is_lost,
        ),
        (
            "the state is an older copy",
            restores::the_state_is_an_older_copy,
        ),
        ("the state is junk", restores::the_state_is_junk),
        (
            "the state and the pipeline are deleted",
            deletion::of_the_state_and_the_pipeline,
        ),
        (
            "the Secret and the pipeline are deleted",
            deletion::of_the_secret_and_the_pipeline,
        ),
        (
            "every login and the pipeline are deleted",
            deletion::of_every_login_and_the_pipeline,
        ),
        (
            "the namespace is deleted",
            deletion::of_a_namespace_with_its_own_worker,
        ),
    ];
    share_an_outage(&scenarios, start_operator);
}

#[test]
fn the_operator_can_be_killed_at_each_stage() {
    let rig = Rig::alone()
        .workload("catalog", 4000)
        .with(json!({"backfill": {"rowsPerSecond": 1000}, "sweep": {"rowsPerSecond": 2000}}));
    let writers = Writers::start(&rig.db, 1, 30, |random| catalog::edit(random, 4000));
    rig.apply();
    let kill = || operator().iter().for_each(|pod| pod.signal("KILL"));
    eventually("the publication", || rig.published() > 0);
    kill();
    for stage in ["Backfilling", "Verifying", "Serving"] {
        rig.reason("Ready", stage);
        kill();
    }
    drop(writers);
    rig.step("update products set name = 'after' where id = 1");
    rig.recovered();
    // In the foreground, the state is collected while the operator is away.
    operator().iter().for_each(|pod| pod.signal("STOP"));
    rig.kubectl(&["delete", "ixp/p", "--cascade=foreground", "--wait=false"])
        .ok();
    eventually("the state to go", || {
        rig.kubectl(&["get", "configmap", &rig.names().state()])
            .code
            == 1
    });
    kill();
    rig.wait_until_gone();
    assert_eq!(
        (rig.published(), kafka::topics(&rig.names().connector())),
        (0, vec![])
    );
}

#[test]
fn an_operator_killed_around_the_swap_leaves_the_alias_on_one_index() {
    let rig = Rig::alone().workload("catalog", 100).proxied().started();
    let finish_reading = reader(&rig.alias);
    let replies: [fn() -> Reply; 2] = [|| Reply::Refuse(503), || Reply::Swallow];
    for (shards, reply) in [2, 3].into_iter().zip(replies) {
        let (before, swap) = (rig.live(), format!("\"alias\":\"{}\"", rig.alias));
        rig.proxies[0].set(move |request| {
            if String::from_utf8_lossy(&request.body).contains(&swap) {
                reply()
            } else {
                Reply::Pass
            }
        });
        rig.patch(json!({"index": {"settings": {"number_of_shards": shards}}}));
        rig.proxies[0].wait_for_faults(1);
        operator().iter().for_each(|pod| pod.signal("KILL"));
        assert_eq!(search::behind(&rig.alias).len(), 1);
        rig.proxies[0].heal();
        let status = rig.recovered();
        assert_eq!(
            (search::behind(&rig.alias), status.previous.unwrap().index),
            (vec![status.live.unwrap().index], before)
        );
    }
    assert_eq!(finish_reading(), [Some(98)]);
}

#[test]
fn of_two_replicas_one_acts_the_other_takes_over_and_an_upgrade_rebuilds_nothing() {
    let rig = Rig::alone().workload("catalog", 100).started();
    let (live, indexers) = (rig.live(), rig.indexers());
    stack(&[
        "operator",
        "--set",
        "replicas=2",
        "--set",
        "podLabels.upgraded=twice",
    ]);
    let leaders = || {
        operator()
            .into_iter()
            .filter(|pod| pod.metric("indexpipe_leader ") == 1.0)
            .collect::<Vec<_>>()
    };
    eventually("a leader", || {
        operator().len() == 2 && !leaders().is_empty()
    });
    let [leader] = &leaders()[..] else {
        panic!("two leaders")
    };
    let other = operator().into_iter().find(|pod| pod != leader).unwrap();
    rig.request("verify");
    assert!(!other.log().contains(&rig.namespace));

    leader.signal("STOP");
    rig.request("sweep");
    leader.signal("CONT");
    eventually("the deposed leader to exit", || {
        leader.log().contains("the Lease was lost")
    });
    assert!(
        other.metric(&format!(
            "indexpipe_documents{{pipeline=\"{}/p\",role=\"live\"}}",
            rig.namespace
        )) == 98.0
    );

    stack(&["operator"]);
    rig.step("update products set name = 'upgraded'");
    let status = rig.request("verify");
    assert_eq!(
        (rig.live(), rig.indexers(), status.shadow, status.gap),
        (live, indexers, None, None)
    );
}

#[test]
fn under_cluster_rules_and_a_chart_that_allows_accounts() {
    hosted_search::under_cluster_rules_and_a_chart_that_allows_accounts();
}

#[test]
fn an_operator_that_may_not_read_secrets_says_so() {
    isolation::an_operator_that_may_not_read_secrets_says_so();
}

#[test]
fn only_the_namespaces_that_the_chart_names_reach_the_operators_sidecars() {
    tenants::only_the_namespaces_that_the_chart_names_reach_the_operators_sidecars();
}

#[test]
fn a_marker_does_not_overtake_changes_for_a_partition_that_takes_no_writes() {
    drift::a_marker_does_not_overtake_changes_for_a_partition_that_takes_no_writes();
}
