//! `connect.strimzi`, on the real API server and Kafka Connect. A stand-in does the work of Strimzi's operator.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;

use crate::harness::*;

fn install(version: &str) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    for (kind, subresources) in [
        ("KafkaConnector", json!({"status": {}})),
        ("KafkaConnect", json!({})),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.kafka.strimzi.io")},
            "spec": {
                "group": "kafka.strimzi.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources}],
            },
        });
        run(
            "kubectl",
            &["delete", "--ignore-not-found", "-f", "-"],
            crd.to_string(),
        )
        .ok();
        run("kubectl", &["create", "-f", "-"], crd.to_string()).ok();
    }
}

/// What Strimzi says before its stand-in runs: of an old Debezium, and of a connector that Connect refuses.
fn its_refusals_reach_status(rig: &Rig, version: &str) {
    let base = format!(
        "/apis/kafka.strimzi.io/{version}/namespaces/{}",
        rig.namespace
    );
    let plugins = json!([{"class": "io.debezium.connector.postgresql.PostgresConnector", "version": "3.4.0.Final"}]);
    let cluster = json!({
        "apiVersion": format!("kafka.strimzi.io/{version}"), "kind": "KafkaConnect",
        "metadata": {"name": "main"}, "status": {"connectorPlugins": plugins},
    });
    let clusters = format!("{base}/kafkaconnects");
    eventually("the kind to be served", || {
        run(
            "kubectl",
            &["create", "--raw", &clusters, "-f", "-"],
            cluster.to_string(),
        )
        .code
            == 0
    });
    rig.apply();
    mentions(
        &rig.reason("Stalled", "ConnectRefused"),
        &["Debezium 3.4.0.Final"],
    );
    assert_eq!(rig.db.slots(), 0);
    run(
        "kubectl",
        &["delete", "--raw", &format!("{clusters}/main")],
        "",
    )
    .ok();

    let url = format!("{base}/kafkaconnectors/{}", rig.names().connector());
    let said = "PUT /connectors/p/config returned 400 (Bad Request)";
    eventually("Strimzi's words", || {
        if let Ok(mut object) =
            serde_json::from_str::<Value>(&run("kubectl", &["get", "--raw", &url], "").text)
        {
            let condition =
                json!({"type": "NotReady", "reason": "ConnectRestException", "message": said});
            object["status"] = json!({"observedGeneration": object["metadata"]["generation"], "conditions": [condition]});
            run(
                "kubectl",
                &["replace", "--raw", &format!("{url}/status"), "-f", "-"],
                object.to_string(),
            );
        }
        rig.status()
            .condition("Ready")
            .is_some_and(|ready| ready.message.contains(said))
    });
}

/// One pass of the stand-in. Gives the resource.
fn relay(namespace: &str, version: &str, name: &str) -> Option<Value> {
    let (url, path) = (
        format!("/apis/kafka.strimzi.io/{version}/namespaces/{namespace}/kafkaconnectors/{name}"),
        format!("/connectors/{name}"),
    );
    let mut object: Value =
        serde_json::from_str(&run("kubectl", &["get", "--raw", &url], "").text).ok()?;
    let mut config = object["spec"]["config"].clone();
    (config["connector.class"], config["name"]) = (object["spec"]["class"].clone(), name.into());
    if connect("GET", &format!("{path}/config"), "").1 != config {
        connect("PUT", &format!("{path}/config"), &config.to_string());
    }
    let mut target = format!("{url}/status");
    if object["spec"]["state"] == "stopped" {
        connect("PUT", &format!("{path}/stop"), "");
        if connect("DELETE", &format!("{path}/offsets"), "").0 == 200 {
            object["metadata"]["annotations"]
                .as_object_mut()?
                .remove("strimzi.io/connector-offsets");
            target = url;
        }
    }
    object["status"] = json!({"observedGeneration": object["metadata"]["generation"], "connectorStatus": connect("GET", &format!("{path}/status"), "").1});
    run(
        "kubectl",
        &["replace", "--raw", &target, "-f", "-"],
        object.to_string(),
    );
    Some(object)
}

#[test]
fn the_connector_is_a_resource_in_the_served_version_and_holds_no_password() {
    let password = env("PG_URI").split([':', '@']).nth(2).unwrap().to_owned();
    let folder = format!("{}/connect-secrets", env("STACK_RUN"));
    std::fs::write(format!("{folder}/postgres"), &password).unwrap();
    for version in ["v1beta2", "v1"] {
        install(version);
        let connect_spec = json!({"url": null, "strimzi": {"cluster": "main"}, "password": format!("${{dir:{folder}:postgres}}")});
        let rig = Rig::catalog(20).with(json!({"connect": connect_spec}));
        let (namespace, name, stop) = (
            rig.namespace.clone(),
            rig.names().connector(),
            AtomicBool::new(false),
        );
        if version == "v1" {
            its_refusals_reach_status(&rig, version);
        }
        std::thread::scope(|scope| {
            scope.spawn(|| {
                within(2 * PATIENCE, "the test to end", || {
                    relay(&namespace, version, &name);
                    stop.load(Relaxed).then_some(()).ok_or(String::new())
                })
            });
            let rig = rig.started();
            rig.step("update products set name = 'through strimzi'");
            let object = relay(&namespace, version, &name).unwrap();
            assert_eq!(object["metadata"]["labels"]["strimzi.io/cluster"], "main");
            assert!(
                !object.to_string().contains(&password)
                    && object["spec"]["config"]["connector.class"].is_null()
            );
            drop(rig);
            stop.store(true, Relaxed);
        });
        assert_eq!(
            connect("GET", &format!("/connectors/{name}/offsets"), "").1["offsets"],
            json!([])
        );
        connect("DELETE", &format!("/connectors/{name}"), "");
    }
}
