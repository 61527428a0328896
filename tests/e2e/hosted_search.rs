//! Search clusters whose owners have set rules and index templates.

use serde_json::Value;

use crate::{harness::*, logins, secured};

fn set_rules(is_on: bool) {
    let rules = json!({
        "cluster.routing.allocation.awareness.attributes": "zone",
        "cluster.routing.allocation.awareness.force.zone.values": "a,b,c",
        "cluster.routing.allocation.awareness.balance": true,
        "cluster.default.index.refresh_interval": "5s",
        "cluster.minimum.index.refresh_interval": "5s",
    });
    let rules = rules.as_object().unwrap().clone().into_iter();
    let rules: Value = rules
        .map(|(name, value)| (name, if is_on { value } else { Value::Null }))
        .collect();
    // The last three are OpenSearch's own.
    if !search::is_elasticsearch() {
        search::call("PUT", "_cluster/settings", json!({"persistent": rules}));
    }
}

fn in_three_zones(rig: Rig) -> Rig {
    rig.with(json!({"index": {"settings": {"number_of_replicas": 2}}}))
}

fn three_zones_and_a_least_refresh_interval(rig: Rig) {
    if search::is_elasticsearch() {
        return;
    }
    let rig = rig
        .items(20)
        .with(json!({"index": {"settings": {"number_of_replicas": null}}}));
    rig.apply();
    mentions(
        &rig.reason("Stalled", "SearchRefused"),
        &["Set index.settings.number_of_replicas to 2"],
    );
    rig.patch(json!({"index": {"settings": {"number_of_replicas": 2}}}));
    rig.recovered();
    rig.step("update items set name = 'slowly'");
    let settings = search::call(
        "GET",
        &format!("{}/_settings?flat_settings=true", rig.live()),
        "",
    );
    assert_eq!(
        settings[rig.live()]["settings"]["index.refresh_interval"],
        "5s"
    );
    rig.patch(json!({"index": {"settings": {"refresh_interval": "2s"}}}));
    mentions(
        &rig.reason("Stalled", "SearchRefused"),
        &["Set index.settings.refresh_interval to 5s or more"],
    );
}

/// Both need the stack to themselves, so they share their turn. Run from `restarts`.
pub fn under_cluster_rules_and_a_chart_that_allows_accounts() {
    share_a_setup(
        &[
            ("the rules", three_zones_and_a_least_refresh_interval),
            ("a role", |rig| {
                logins::a_role_is_assumed_as_the_pipelines_own_account(in_three_zones(rig))
            }),
            ("an account", |rig| {
                logins::an_account_can_be_taken_away_again(in_three_zones(rig))
            }),
            ("a placeholder", |rig| {
                secured::postgres_with_verify_full_and_a_password_that_connect_never_sees(
                    in_three_zones(rig),
                )
            }),
        ],
        |is_on| {
            set_rules(is_on);
            stack(&[
                "operator",
                "--set",
                &format!(
                    "allowServiceAccountsAndSidecars={is_on},allowConnectPlaceholders={is_on}"
                ),
            ]);
        },
    );
}

#[test]
fn an_ingest_pipeline_from_a_template_is_named_before_anything_is_loaded() {
    // The stack's build of Elasticsearch has no ingest processors.
    if search::is_elasticsearch() {
        return;
    }
    let rig = Rig::new().items(20);
    let name = &rig.alias;
    search::call(
        "PUT",
        &format!("_ingest/pipeline/{name}"),
        json!({"processors": [{"set": {"field": "kind", "value": "x"}}]}),
    );
    let patterns = [format!("{name}-*"), format!("indexpipe-{name}-*")];
    let template =
        json!({"index_patterns": patterns, "template": {"settings": {"default_pipeline": name}}});
    search::call("PUT", &format!("_index_template/{name}"), template);
    rig.apply();
    mentions(
        &rig.reason("Stalled", "SearchRefused"),
        &[
            "index template",
            "Set index.settings.default_pipeline: _none",
        ],
    );
    assert_eq!(rig.published(), 0);
    rig.patch(json!({"index": {"settings": {"default_pipeline": "_none"}}}));
    assert_eq!(rig.recovered().gap, None);

    // One that is set later has changed documents by the time that it is seen.
    search::call(
        "PUT",
        &format!("{}/_settings", rig.live()),
        json!({"final_pipeline": name}),
    );
    rig.db.run("update items set name = 'changed'");
    mentions(&rig.reason("Stalled", "SearchRefused"), &["final_pipeline"]);
    eventually("the pipeline's field", || {
        search::document(name, "1")["kind"] == "x"
    });
    rig.patch(json!({"index": {"settings": {"final_pipeline": "_none"}}}));
    rig.recovered();
}

fn init_from(url: &str, more: &[&str], variables: &[String], rig: &Rig) -> Ran {
    let arguments = [
        "indexpipe",
        "init",
        "--table",
        "items",
        "--db",
        &rig.db.uri,
        "--from-index",
        &rig.alias,
        "--search-url",
        url,
    ];
    let variables: Vec<_> = variables.iter().map(String::as_str).collect();
    run("env", &[&variables[..], &arguments, more].concat(), "")
}

#[test]
fn the_client_trusts_only_its_authority_takes_no_redirect_and_signs() {
    let rig = Rig::new().items(1);
    search::fill(&rig.alias, &rig.db, &format!("({}) e", rig.expected));
    let file = |name: &str| format!("{}/{name}", env("STACK_TLS"));
    let secured = Proxy::to(env("SEARCH_URL")).with_tls();
    let system_trusts_it = [format!("SSL_CERT_FILE={}", file("ca.crt"))];
    init_from(&secured.url, &[], &system_trusts_it, &rig).ok();
    let refusal = init_from(
        &secured.url,
        &["--search-ca", &file("client.crt")],
        &system_trusts_it,
        &rig,
    );
    mentions(&refusal.text, &["certificate verify failed"]);

    let listener = block(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let redirect = async |uri: axum::http::Uri| {
        axum::response::Redirect::temporary(&format!("{}{uri}", env("SEARCH_URL")))
    };
    let server = RUNTIME
        .spawn(async move { axum::serve(listener, axum::Router::new().fallback(redirect)).await });
    mentions(&init_from(&url, &[], &[], &rig).text, &["redirects to"]);
    server.abort();

    let keys = [
        "AWS_ACCESS_KEY_ID=AKIATEST".into(),
        format!("AWS_SECRET_ACCESS_KEY={}", aws::secret()),
    ];
    init_from(
        &aws::domain().url,
        &["--aws-region", aws::REGION],
        &keys,
        &rig,
    )
    .ok();
    search::call("DELETE", &rig.alias, "");
}
