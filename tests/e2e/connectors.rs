//! The connector, when Kafka Connect's address changes or its worker fails.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::harness::*;

#[test]
fn a_new_url_for_the_same_cluster_or_a_dead_one_loses_nothing() {
    let mut rig = Rig::new().items(20).started();
    rig.proxies.push(Proxy::to(connect_url()));
    let proxy = &rig.proxies[0];
    // Holds a port on which nothing listens.
    let dead = tokio::net::TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead_url = format!("http://{}", dead.local_addr().unwrap());

    for (round, url) in [&proxy.url, &dead_url, &connect_url()]
        .into_iter()
        .enumerate()
    {
        rig.patch(json!({"connect": {"url": url}}));
        rig.until("the edit to be seen", |_| true);
        rig.step(&format!("update items set name = 'round {round}'"));
        if *url == dead_url {
            rig.until("a warning", |status| {
                status
                    .warnings
                    .concat()
                    .contains(&format!("stays in {}", proxy.url))
            });
        } else {
            rig.request("verify");
        }
        assert!(rig.has_connector(), "the connector is gone with {url}");
    }
    assert_eq!(rig.recovered().gap, None);
    rig.delete();
    rig.ends_clean();
}

#[test]
fn a_worker_that_runs_out_of_memory_only_has_the_connector_restarted() {
    let rig = Rig::new()
        .items(20)
        .behind("connect", Proxy::to(connect_url()))
        .started();
    let config = || {
        connect(
            "GET",
            &format!("/connectors/{}/config", rig.names().connector()),
            "",
        )
        .1
    };
    let config_before = config();
    let trace = "java.lang.OutOfMemoryError: Java heap space\n\tat java.base/java.util.Arrays.copyOf(Arrays.java:3541)";
    let failed = json!({"connector": {"state": "RUNNING"}, "tasks": [{"id": 0, "state": "FAILED", "trace": trace}]});
    let paths = Arc::new(Mutex::new(Vec::new()));
    let noted = paths.clone();
    rig.proxies[0].set(move |request| {
        noted.lock().push(request.path.clone());
        if request.path.ends_with("/status") {
            Reply::Answer(failed.clone())
        } else {
            Reply::Pass
        }
    });
    let calls = |action: &str| {
        paths
            .lock()
            .iter()
            .filter(|path| path.contains(action))
            .count()
    };
    eventually("three restarts", || {
        assert_eq!(rig.status().gap, None);
        assert_eq!(rig.db.slots(), 1);
        calls("/restart") >= 3
    });
    assert_eq!(calls("/stop"), 0);

    rig.proxies[0].heal();
    rig.step("update items set name = 'later'");
    assert_eq!(rig.recovered().gap, None);
    assert_eq!(config(), config_before);
}

#[test]
fn an_old_debezium_gets_no_slot_and_a_running_one_a_warning() {
    let rig = Rig::new()
        .items(20)
        .behind("connect", Proxy::to(connect_url()));
    let pose_as = |proxy: &Proxy, version: &'static str| {
        let plugins = json!([{"class": "io.debezium.connector.postgresql.PostgresConnector", "version": version}]);
        proxy.set(move |request| {
            if request.path == "/connector-plugins" {
                Reply::Answer(plugins.clone())
            } else {
                Reply::Pass
            }
        });
    };
    pose_as(&rig.proxies[0], "3.0.8.Final");
    rig.apply();
    mentions(
        &rig.reason("Stalled", "ConnectRefused"),
        &["Debezium 3.0.8.Final", "3.7 or later"],
    );
    assert_eq!((rig.db.slots(), rig.has_connector()), (0, false));
    rig.proxies[0].heal();
    rig.recovered();

    let older = Proxy::to(connect_url());
    pose_as(&older, "3.4.0.Final");
    rig.patch(json!({"connect": {"url": older.url}}));
    rig.until("a warning", |status| {
        status.warnings.concat().contains("Debezium 3.4.0.Final")
    });
    rig.step("update items set name = 'still running'");
    rig.delete();
    rig.ends_clean();
}
