//! What the author of one pipeline can make the operator, or a shared Connect cluster, do.

use crate::harness::*;

/// Leaves a value with the Connect cluster's config provider, and gives the placeholder for it.
pub fn placeholder_for(rig: &Rig, value: &str) -> String {
    let folder = format!("{}/connect-secrets", env("STACK_RUN"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(format!("{folder}/{}", rig.namespace), value).unwrap();
    format!("${{dir:{folder}:{}}}", rig.namespace)
}

fn config_path(rig: &Rig) -> String {
    format!("/connectors/{}/config", rig.names().connector())
}

#[test]
fn a_placeholder_needs_the_charts_permission_but_a_running_connector_goes_on() {
    let rig = Rig::new().items(3);
    let placeholder = placeholder_for(&rig, "unprivileged");
    let mut rig = rig.with(json!({"connect": {"config": {"driver.ApplicationName": placeholder}}}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "InvalidSpec"),
        &["driver.ApplicationName", "allowConnectPlaceholders"],
    );
    assert!(!rig.has_connector());
    assert_eq!(rig.db.slots(), 0);

    rig.spec["connect"]["config"] = json!(null);
    let rig = rig.started();
    rig.patch(json!({"connect": {"password": placeholder}}));
    rig.until("a warning", |status| {
        status
            .warnings
            .concat()
            .contains("allowConnectPlaceholders")
    });
    let (_, mut config) = connect("GET", &config_path(&rig), "");
    assert_eq!(config["database.password"], "unprivileged");

    // As if an earlier release had made it. It is kept up, and even made anew when its slot is lost.
    config["database.password"] = placeholder.into();
    connect("PUT", &config_path(&rig), &config.to_string());
    rig.look();
    let drop_slot =
        "select pg_terminate_backend(active_pid, 5000), pg_drop_replication_slot(slot_name)
        from pg_replication_slots where database = current_database()";
    eventually("the slot to be dropped", || {
        rig.db.try_rows(drop_slot).is_ok()
    });
    rig.until("the gap", |status| status.gap.is_some());
    rig.recovered();
    rig.step("update items set name = 'streamed'");
    mentions(
        &rig.status().warnings.concat(),
        &["allowConnectPlaceholders"],
    );
}

/// Makes the password of the rig's login one that the Connect cluster could resolve to another.
fn give_a_password_like_a_placeholder(rig: &Rig) {
    let password = placeholder_for(rig, "the secret of another team");
    rig.db.run(&match rig.db.is_mysql() {
        true => format!("alter user {} identified by '{password}'", rig.database),
        false => {
            format!(
                "set password_encryption = 'scram-sha-256'; alter role {} password '{password}'",
                rig.database
            )
        }
    });
    let encoded =
        percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC)
            .to_string();
    rig.secret(
        "db",
        json!({"uri": rig.unprivileged_uri(&rig.db).replace("unprivileged", &encoded)}),
    );
}

#[test]
fn a_password_that_looks_like_a_placeholder_stays_text() {
    let rig = Rig::new().items(3);
    give_a_password_like_a_placeholder(&rig);
    rig.started().step("update items set name = 'streamed'");
}

#[test]
fn in_mysql_such_a_password_never_reaches_a_shared_cluster() {
    let rig = crate::mysql::items();
    give_a_password_like_a_placeholder(&rig);
    rig.apply();
    let message = rig.reason("Stalled", "InvalidUri");
    mentions(&message, &["password", "placeholder"]);
    assert!(
        !message.contains("connect-secrets") && !rig.has_connector(),
        "{message}"
    );
}

/// The stack's services are all on loopback, so only the namespace that the chart names can use them.
pub fn only_the_namespaces_that_the_chart_names_reach_the_operators_sidecars() {
    let allowed = Rig::alone().items(3);
    let other = allowed.neighbour().items(3);
    let sidecars = json!([{
        "name": "proxy", "image": "indexpipe", "command": ["sleep", "3600"],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    }]);
    let namespaces = format!("sidecarNamespaces={{{}}}", allowed.namespace);
    stack(&[
        "operator",
        "--set-json",
        &format!("sidecars={sidecars}"),
        "--set",
        &namespaces,
    ]);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        other.secret(
            "db",
            json!({"uri": other.unprivileged_uri(&other.db).replace("127.0.0.1", "localhost")}),
        );
        other.apply();
        allowed.apply();
        mentions(
            &other.reason("Stalled", "InvalidSpec"),
            &["localhost", "sidecarNamespaces"],
        );
        let sessions = format!(
            "select count(*) from pg_stat_activity where usename = '{}'",
            other.database
        );
        assert_eq!(other.db.number(&sessions), 0);
        allowed.ready();
    }));
    stack(&["operator"]);
    outcome.unwrap();
}

#[test]
fn a_redirect_from_an_identity_provider_is_not_followed() {
    let (provider, elsewhere) = (Proxy::to(env("SEARCH_URL")), Proxy::to(env("SEARCH_URL")));
    elsewhere.set(|_| Reply::Refuse(418));
    let location = elsewhere.url.clone();
    provider.set(move |_| Reply::Redirect(location.clone()));
    let rig = Rig::new().items(1);
    rig.secret("keys", json!({"client": "secret", "ca": pem("ca.crt")}));
    let oauth =
        json!({"tokenUrl": provider.url, "clientId": "indexpipe", "clientSecret": key("client")});
    let sasl = json!({"mechanism": "OAUTHBEARER", "oauth": oauth});
    let kafka = json!({"bootstrapServers": env("KAFKA_SASL_BOOTSTRAP"), "tls": {"ca": key("ca")}, "sasl": sasl});
    let rig = rig.with(json!({"kafka": kafka}));
    rig.apply();
    let gives_no_token =
        |status: &indexpipe::api::Status| json!(status).to_string().contains("gives no token");
    mentions(
        &json!(rig.until("the refusal", gives_no_token)).to_string(),
        &["answers 307"],
    );
}

#[test]
fn no_reply_is_read_whole_into_the_operator() {
    let check = json!({"name": "all", "search": {"size": 10_000}, "minHits": 3});
    let rig = Rig::new()
        .items(3)
        .proxied()
        .with(json!({"verification": {"checks": [check]}}));
    let rig = rig.behind("connect", Proxy::to(connect_url()));
    rig.proxies[0].set(|request| {
        let is_the_check = String::from_utf8_lossy(&request.body).contains(r#""size":10000"#);
        let asks_for_documents = is_the_check && !request.path.contains("filter_path=hits.total");
        if asks_for_documents {
            Reply::Refuse(400)
        } else {
            Reply::Pass
        }
    });
    rig.apply();
    let status = rig.until("a comparison", |status| status.verification.is_some());
    assert_eq!(status.verification.unwrap().failed_checks, [""; 0]);

    rig.proxies[1].set(|_| Reply::Endless);
    rig.until("Connect's reply to be cut off", |status| {
        status.warnings.concat().contains("its answer is over")
    });
    rig.proxies[1].heal();
    rig.proxies[0].set(|request| {
        if request.method == "GET" {
            Reply::Endless
        } else {
            Reply::Pass
        }
    });
    mentions(
        &rig.reason("Ready", "SearchUnavailable"),
        &["its answer is over"],
    );
    rig.proxies[0].heal();
    rig.recovered();
}
