//! A pipeline whose every pod starts from its image's own files. Run by `make test-image`.

use std::{fs, os::unix::fs::MetadataExt};

use crate::harness::*;

#[track_caller]
fn assert_runs_from(pod: &Pod, image: &str) {
    let process = format!("/proc/{}", pod.pid);
    let root = fs::metadata(format!("{}/{image}/rootfs", env("IMAGES"))).unwrap();
    assert_eq!(
        fs::metadata(format!("{process}/root")).unwrap().ino(),
        root.ino()
    );
    mentions(
        &fs::read_to_string(format!("{process}/status")).unwrap(),
        &["Uid:\t65532\t65532", "CapEff:\t0000000000000000"],
    );
    let mounts = fs::read_to_string(format!("{process}/mounts")).unwrap();
    let of_root = mounts
        .lines()
        .map(|line| line.split(' ').collect::<Vec<_>>())
        .find(|fields| fields[1] == "/")
        .unwrap();
    assert!(of_root[3].starts_with("ro,"), "{of_root:?}");
}

#[test]
#[ignore = "needs the images"]
fn a_pipeline_runs_from_both_images() {
    let sasl = json!({"mechanism": "SCRAM-SHA-512", "username": env("KAFKA_SASL_USER"), "password": key("kafka")});
    let kafka = json!({"bootstrapServers": env("KAFKA_SASL_BOOTSTRAP"), "tls": {"ca": key("ca")}, "sasl": sasl});
    let rig = Rig::catalog(2000)
        .unprivileged()
        .with_own_worker()
        .behind("search", Proxy::to(env("SEARCH_URL")).with_tls());
    rig.secret(
        "keys",
        json!({"ca": pem("ca.crt"), "kafka": env("KAFKA_SASL_PASSWORD")}),
    );
    let rig = rig
        .with(json!({"kafka": kafka, "search": {"tls": {"ca": key("ca")}}}))
        .started();
    rig.step("update products set name = 'from the image' where id < 100");
    assert_runs_from(&operator()[0], "indexpipe");
    assert_runs_from(&rig.wait_for_indexers(1)[0], "indexpipe");
    assert_runs_from(&rig.worker(), "indexpipe-connect");
    println!("the worker holds {:.0} MB", rig.worker().megabytes("VmRSS"));
    let policies = rig
        .kubectl(&["get", "pods", "-o", "jsonpath={..imagePullPolicy}"])
        .ok();
    assert_eq!(policies, ["IfNotPresent"; 3].join(" "));
    rig.delete();
    rig.ends_clean();
}

#[test]
#[ignore = "needs the images"]
fn the_workers_image_follows_mysql_and_verifies_its_certificate() {
    let rig = Rig::mysql().workload("catalog", 2000).with_own_worker();
    let rig = rig.with(json!({"source": {"mysql": {"ca": key("ca")}}}));
    rig.secret("keys", json!({"ca": pem("ca.crt")}));
    rig.db
        .run(&format!("alter user {} require ssl", rig.database));
    let rig = rig.started();
    rig.step("update products set name = 'from the image' where id < 100");
    assert_runs_from(&rig.wait_for_indexers(1)[0], "indexpipe");
    assert_runs_from(&rig.worker(), "indexpipe-connect");
    rig.delete();
    rig.ends_clean();
}

/// In a network of its own, as a pod has. Port-forwarding connects to its loopback address.
#[test]
#[ignore = "needs the images"]
fn metrics_answer_on_the_pods_address_and_on_loopback() {
    let script = "ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit
        POD_NAME=p POD_NAMESPACE=n indexpipe operator --indexer-image i --listen [192.0.2.1]:8080 &
        trap \"kill $!\" EXIT
        for host in 192.0.2.1 127.0.0.1; do
          curl --silent --fail --noproxy '*' --retry 20 --retry-connrefused --retry-delay 1 http://$host:8080/metrics || exit
        done";
    assert_eq!(
        run("unshare", &["--net", "sh", "-c", script], "")
            .ok()
            .matches("\nindexpipe_leader 0")
            .count(),
        2
    );
}
