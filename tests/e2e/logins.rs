//! Signed requests and bearer tokens. The broker checks each token's signature, in `tests/stack/kafka`.

use serde_json::Value;

use crate::harness::*;

fn with_kafka_login(rig: Rig, sasl: Value) -> Rig {
    rig.secret("keys", json!({"ca": pem("ca.crt")}));
    rig.with(
        json!({"kafka": {"bootstrapServers": env("KAFKA_SASL_BOOTSTRAP"), "tls": {"ca": key("ca")}, "sasl": sasl}}),
    )
}

fn with_aws(rig: Rig, identity: Value) -> Rig {
    let rig = with_kafka_login(rig, json!({"mechanism": "AWS_MSK_IAM", "aws": identity}));
    rig.behind("search", aws::domain())
        .with(json!({"search": {"aws": identity}}))
        .with_own_worker()
}

#[test]
fn amazons_search_and_kafka_with_access_keys() {
    let identity =
        json!({"region": aws::REGION, "accessKeyId": key("id"), "secretAccessKey": key("secret")});
    let rig = with_aws(Rig::new().items(20), identity);
    rig.secret("keys", json!({"id": "AKIATEST\n", "secret": "mistyped"}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "SearchLoginFailed"),
        &["403", "search.aws"],
    );
    rig.secret("keys", json!({"secret": format!("{}\n", aws::secret())}));
    rig.recovered();
    rig.step("update items set name = 'signed'");
    mentions(&rig.cli(&["diff", "1"]).ok(), &["agree"]);
    assert!(
        ![rig.worker().log(), operator()[0].log()]
            .concat()
            .contains(&aws::secret())
    );
}

#[test]
fn kafka_with_oauth() {
    let mut rig = Rig::new().items(20).with_own_worker();
    rig.proxies
        .push(aws::identity_provider("app:top-secret", "kafka"));
    let url = format!("{}/token", rig.proxies[0].url);
    let extensions = json!({"logicalCluster": "lkc-1"});
    let oauth = json!({"tokenUrl": url, "clientId": "app", "clientSecret": key("client"), "scope": "kafka", "extensions": extensions});
    let rig = with_kafka_login(rig, json!({"mechanism": "OAUTHBEARER", "oauth": oauth}));
    rig.secret("keys", json!({"client": "mistyped"}));
    rig.apply();
    rig.until("the refusal", |status| {
        status.condition("Ready").unwrap().message.contains("401")
    });
    rig.secret("keys", json!({"client": "top-secret"}));
    rig.recovered();
    rig.step("update items set name = 'bearer'");
    assert!(
        ![rig.worker().log(), operator()[0].log()]
            .concat()
            .contains("top-secret")
    );
}

#[test]
fn an_account_a_sidecar_and_a_role_are_refused_unless_the_chart_allows_them() {
    let rig = Rig::new()
        .items(1)
        .with(json!({"indexer": {"sidecars": [{"name": "proxy", "image": "proxy"}]}}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "InvalidSpec"),
        &["allowServiceAccountsAndSidecars"],
    );
    rig.patch(json!({"indexer": {"sidecars": null, "serviceAccountName": "default"}}));
    mentions(
        &rig.reason("Stalled", "InvalidSpec"),
        &["indexer.serviceAccountName"],
    );
    let identity = json!({"region": aws::REGION, "roleArn": "arn:aws:iam::123456789012:role/search", "stsUrl": "http://127.0.0.1:1"});
    rig.patch(json!({"indexer": null, "search": {"aws": identity}}));
    mentions(
        &rig.reason("Stalled", "InvalidSpec"),
        &["roleArn needs indexer.serviceAccountName"],
    );
    assert_eq!(
        (
            rig.published(),
            rig.kubectl(&["get", "deployments", "-o", "name"]).ok()
        ),
        (0, String::new())
    );
}

/// Run by `hosted_search`, under a chart that allows it.
pub fn a_role_is_assumed_as_the_pipelines_own_account(rig: Rig) {
    let mut rig = rig.items(20);
    rig.proxies.push(aws::sts(format!(
        "system:serviceaccount:{}:trusted",
        rig.namespace
    )));
    let identity = json!({"region": aws::REGION, "roleArn": "arn:aws:iam::123456789012:role/search", "stsUrl": rig.proxies[0].url});
    let restricted = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let sidecar = json!({
        "name": "proxy", "image": "proxy", "securityContext": restricted,
        "command": ["sh", "-c", "cat /proxy/id; exec sleep infinity"],
        "volumeMounts": [{"name": "login", "mountPath": "/proxy"}],
    });
    let volumes = json!([{"name": "login", "secret": {"secretName": "keys"}}]);
    let indexer =
        json!({"serviceAccountName": "default", "sidecars": [sidecar], "volumes": volumes});
    let rig = with_aws(rig, identity).with(json!({"indexer": indexer}));
    rig.secret("keys", json!({"id": "mounted"}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "SearchLoginFailed"),
        &["AccessDenied", "role/search"],
    );
    rig.patch(json!({"indexer": {"serviceAccountName": "trusted"}}));
    mentions(
        &rig.reason("Stalled", "SecretMissing"),
        &["kubectl create serviceaccount trusted"],
    );
    rig.kubectl(&["create", "serviceaccount", "trusted"]).ok();
    rig.recovered();
    rig.step("update items set name = 'assumed'");
    mentions(&rig.cli(&["diff", "1"]).ok(), &["agree"]);
    for pod in [rig.worker(), rig.wait_for_indexers(1).remove(0)] {
        assert_eq!(pod.file("proxy.log"), "mounted");
    }
}

/// The same.
pub fn an_account_can_be_taken_away_again(rig: Rig) {
    let rig = rig
        .items(1)
        .with(json!({"indexer": {"serviceAccountName": "other"}}));
    rig.kubectl(&["create", "serviceaccount", "other"]).ok();
    let rig = rig.started();
    let accounts = || {
        rig.kubectl(&[
            "get",
            "pods",
            "-o",
            "jsonpath={.items[*].spec.serviceAccountName}",
        ])
        .ok()
    };
    assert_eq!(accounts(), "other");
    rig.patch(json!({"indexer": null}));
    eventually("the default account", || accounts() == "default");
}
