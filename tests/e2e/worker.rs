//! The Connect worker that the operator runs for a pipeline with no `connect`.

use crate::harness::*;

fn objects(rig: &Rig) -> String {
    rig.kubectl(&[
        "get",
        "deployment,configmap,secret",
        "-l",
        "app.kubernetes.io/component=connect",
        "-o",
        "name",
    ])
    .ok()
}

/// Gives the Kafka user `limited` what docs/install.md lists, and no more.
fn grant_documented_acls(rig: &Rig) {
    let prefix = format!("indexpipe-{}-{}-", rig.namespace, rig.name);
    let docs = std::fs::read_to_string("docs/install.md").unwrap();
    for (resource, flag) in [("Topics", "--topic"), ("Groups", "--group")] {
        let row = docs
            .lines()
            .find(|line| line.starts_with(&format!("| The pipeline's | {resource} |")))
            .unwrap();
        let mut arguments = vec![
            "acls",
            "--add",
            "--allow-principal",
            "User:limited",
            flag,
            &prefix,
        ];
        arguments.extend(["--resource-pattern-type", "prefixed"]);
        arguments.extend(
            row.split('`')
                .skip(1)
                .step_by(2)
                .flat_map(|operation| ["--operation", operation]),
        );
        stack(&arguments);
    }
}

#[test]
fn it_runs_under_the_documented_acls_guards_its_secrets_and_goes_with_its_topics() {
    let sasl = json!({"mechanism": "PLAIN", "username": "limited", "password": key("kafka")});
    let kafka = json!({"bootstrapServers": env("KAFKA_SASL_BOOTSTRAP"), "tls": {"ca": key("ca")}, "sasl": sasl});
    let rig = Rig::new()
        .items(20)
        .with_own_worker()
        .with(json!({"kafka": kafka}));
    rig.secret(
        "keys",
        json!({"ca": pem("ca.crt"), "kafka": format!("{} \"\\=\n", env("KAFKA_SASL_PASSWORD"))}),
    );
    rig.apply();
    mentions(&rig.reason("Stalled", "KafkaRefused"), &["ACLs"]);
    grant_documented_acls(&rig);
    rig.recovered();
    rig.step("update items set name = 'streamed'");
    let first = rig.worker();
    for login in ["", "indexpipe:@", "indexpipe:guess@"] {
        assert_eq!(
            http(
                "GET",
                &format!("http://{login}{}:8083/connectors", first.address),
                ""
            )
            .0,
            401
        );
    }

    let versions = || {
        rig.kubectl(&["get", "deployments", "-o", "jsonpath={..resourceVersion}"])
            .ok()
    };
    eventually("a look to leave the Deployments alone", || {
        let before = versions();
        rig.look();
        rig.look();
        versions() == before
    });
    rig.patch(json!({"connect": {"worker": {"resources": {"limits": {"memory": "1GB"}}}}}));
    mentions(
        &rig.reason("Stalled", "InvalidSpec"),
        &["connect.worker.resources.limits.memory", "1GB"],
    );
    rig.patch(json!({"connect": {"worker": {"resources": null, "affinity": {"node": {}}}}}));
    mentions(
        &rig.reason("Stalled", "KubernetesRefused"),
        &["affinity.node"],
    );
    // The default, spelt out, which must leave the default memory too.
    rig.patch(json!({"connect": {"worker": {"affinity": null, "resources": {"requests": {"cpu": "100m"}}}}}));
    rig.ready();
    rig.secret(
        "db",
        json!({"uri": rig.unprivileged_uri(&rig.db).replace(":unprivileged@", ":mistyped@")}),
    );
    rig.reason("Stalled", "SourceLoginFailed");
    rig.look();
    assert_eq!(rig.worker(), first);

    // The new password has all that a shell, a properties file or Connect could take for its own.
    rig.db.run(&format!(
        "alter role {} password 'hunter2 $(x) \"\\é'",
        rig.database
    ));
    let uri = rig
        .unprivileged_uri(&rig.db)
        .replace(":unprivileged@", ":hunter2%20$(x)%20%22%5C%C3%A9@");
    rig.secret("db", json!({"uri": uri}));
    eventually("another worker", || rig.worker().name != first.name);
    rig.step("update items set name = 'rotated'");
    rig.request("rebuild");
    rig.step("update items set name = 'rebuilt'");
    assert_eq!(rig.recovered().gap, None);

    let [configs, ..] = rig.names().worker_topics();
    let shown = rig
        .kubectl(&["get", "ixp,cm,deploy,pods,events", "-o", "yaml"])
        .ok();
    let told = [
        shown,
        kafka::messages(&configs).concat(),
        first.log(),
        rig.worker().log(),
    ]
    .concat();
    mentions(&told, &["${env:DATABASE_PASSWORD}"]);
    for secret in ["unprivileged", "hunter2", &env("KAFKA_SASL_PASSWORD")] {
        assert!(!told.contains(secret), "{secret} is told");
    }
    rig.delete();
    rig.ends_clean();
    eventually("its objects to go", || !objects(&rig).contains('/'));
}

#[test]
fn moving_between_it_and_a_url_loses_nothing() {
    use_connect_cluster();
    let tls = json!({"ca": key("ca"), "certificate": key("crt"), "key": key("key")});
    let rig = Rig::new()
        .items(20)
        .with(json!({"kafka": {"bootstrapServers": env("KAFKA_MTLS_BOOTSTRAP"), "tls": tls}}));
    rig.secret(
        "keys",
        json!({"ca": pem("ca.crt"), "crt": pem("client.crt"), "key": pem("client.key")}),
    );
    let rig = rig.started();
    // Each row is written once, so no later event can make up for a lost one.
    let writers = Writers::start(&rig.db, 1, 20, |_| {
        "insert into items select max(id) + 1, 'new' from items".into()
    });
    let is_settled = || {
        rig.status()
            .warnings
            .iter()
            .all(|warning| !warning.contains("former"))
    };

    rig.patch(json!({"connect": null}));
    eventually("the former connector to go", || {
        !rig.has_connector() && is_settled()
    });
    let worker = rig.worker();
    eventually("the worker to read the slot", || rig.db.is_slot_read());
    writers.wait_for_more(20);
    worker.signal("KILL");
    eventually("the worker to be started again", || {
        rig.worker().pid != worker.pid
    });
    eventually("it to read the slot again", || rig.db.is_slot_read());

    rig.patch(json!({"connect": {"url": connect_url()}}));
    eventually("the worker to go", || {
        rig.has_connector() && is_settled() && !objects(&rig).contains('/')
    });
    eventually("its topics to go", || {
        kafka::topics(&rig.names().worker_group()).is_empty()
    });
    writers.wait_for_more(20);
    drop(writers);
    let status = rig.recovered();
    // Before PostgreSQL 17, a connector's first start cannot be told from a slot that was made anew.
    if rig.db.number("show server_version_num") >= 170_000 {
        assert_eq!(status.gap, None);
    }
}
