//! Connections to servers that demand TLS and credentials.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::harness::*;

fn with_keys(rig: Rig) -> Rig {
    let password = format!("{}\n", env("KAFKA_SASL_PASSWORD"));
    let other_authority = pem("client.crt");
    let bundle = format!("# two authorities\n{other_authority}{}", pem("ca.crt"));
    rig.secret(
        "keys",
        json!({"ca": pem("ca.crt"), "crt": pem("client.crt"), "key": pem("client.key"), "kafka": password}),
    );
    rig.secret(
        "keys",
        json!({"other": other_authority, "bundle": bundle, "web": "first-secret"}),
    );
    rig
}

/// It needs a chart that allows placeholders.
pub fn postgres_with_verify_full_and_a_password_that_connect_never_sees(rig: Rig) {
    let rig = with_keys(rig.workload("catalog", 20));
    let (role, folder) = (
        rig.database.clone(),
        format!("{}/connect-secrets", env("STACK_RUN")),
    );
    rig.db.run(&format!(
        "create role {role} superuser login password 'top-secret' in role tls_only"
    ));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(format!("{folder}/{role}"), "top-secret").unwrap();
    let (port, placeholder) = (rig.server.port, format!("${{dir:{folder}:{role}}}"));
    let uri = |host: &str| json!({"uri": format!("postgresql://{role}:top-secret@{host}:{port}/{role}?sslmode=verify-full")});
    rig.secret("db", uri("127.0.0.1"));
    let rig = rig.with(json!({"source": {"postgres": {"ca": key("bundle")}}, "connect": {"password": placeholder}}));
    rig.apply();
    mentions(&rig.reason("Ready", "SourceUnavailable"), &["mismatch"]);
    rig.patch(json!({"source": {"postgres": {"ca": key("other")}}}));
    rig.secret("db", uri("localhost"));
    rig.until("distrust", |status| {
        status
            .condition("Ready")
            .unwrap()
            .message
            .contains("self-signed")
    });
    rig.patch(json!({"source": {"postgres": {"ca": key("bundle")}}}));
    rig.step("update products set name = 'secured'");
    rig.step("update products set name = 'streamed'");
    let config = connect(
        "GET",
        &format!("/connectors/{}/config", rig.names().connector()),
        "",
    )
    .1;
    assert_eq!(
        (&config["database.password"], &config["database.sslmode"]),
        (&json!(placeholder), &json!("verify-full"))
    );
    assert!(
        !format!(
            "{config}{}",
            rig.kubectl(&["get", "ixp,cm,deploy,events", "-o", "yaml"])
                .ok()
        )
        .contains("top-secret")
    );
}

#[test]
fn kafka_with_tls_mutual_tls_and_sasl() {
    let rig = with_keys(Rig::catalog(20)).started();
    let (live, trust) = (
        rig.live(),
        json!({"ca": key("ca"), "certificate": null, "key": null}),
    );
    let sasl = |mechanism| json!({"mechanism": mechanism, "username": env("KAFKA_SASL_USER"), "password": key("kafka")});
    rig.patch(json!({"kafka": {"bootstrapServers": env("KAFKA_MTLS_BOOTSTRAP"), "tls": trust}}));
    rig.reason("Capturing", "KafkaUnavailable");
    for (listener, tls, sasl) in [
        (
            "MTLS",
            json!({"certificate": key("crt"), "key": key("key")}),
            Value::Null,
        ),
        ("TLS", trust.clone(), Value::Null),
        ("SASL", trust.clone(), sasl("PLAIN")),
        ("SASL", trust.clone(), sasl("SCRAM-SHA-512")),
    ] {
        let before = rig.indexers();
        rig.patch(json!({"kafka": {"bootstrapServers": env(&format!("KAFKA_{listener}_BOOTSTRAP")), "tls": tls, "sasl": sasl}}));
        eventually("the indexer to be replaced", || {
            rig.indexers().iter().all(|pod| !before.contains(pod))
        });
        rig.step("update products set name = random()");
        rig.request("verify");
    }
    assert_eq!(rig.recovered().live.unwrap().index, live);
}

#[test]
fn connect_and_search_with_a_private_authority_and_rotated_credentials() {
    let login =
        json!({"tls": {"ca": key("ca")}, "basicAuth": {"username": "app", "password": key("web")}});
    let mut rig = with_keys(Rig::catalog(20)).with(json!({"connect": login, "search": login}));
    for (service, url) in [("search", env("SEARCH_URL")), ("connect", connect_url())] {
        rig = rig.behind(service, Proxy::to(url).with_tls());
    }
    let demand = |rig: &Rig, password| {
        rig.proxies.iter().for_each(|proxy| {
            proxy.demand(&format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("app:{password}"))
            ))
        })
    };
    demand(&rig, "first-secret");
    let rig = rig.started();
    let live = rig.live();

    demand(&rig, "second-secret");
    mentions(
        &rig.reason("Stalled", "SearchLoginFailed"),
        &["401", "search.basicAuth"],
    );
    rig.secret("keys", json!({"web": "second-secret", "api": "aWQ6a2V5\n"}));
    rig.step("update products set name = 'rotated'");

    rig.proxies[0].demand("ApiKey aWQ6a2V5");
    rig.patch(json!({"search": {"basicAuth": null, "apiKey": key("api")}}));
    rig.step("update products set name = 'keyed'");
    assert_eq!(rig.recovered().live.unwrap().index, live);
    let told = format!("{:?}{}", rig.events(), operator()[0].log());
    assert!(
        ["first-secret", "second-secret", "aWQ6a2V5"]
            .iter()
            .all(|secret| !told.contains(secret))
    );
}
