//! What readers, Kafka and the commands' output keep of rows that must no longer be seen.

use crate::harness::*;

const POSTS: &str = "
    create table posts (id int primary key, team int, public bool, weight text, parts int);
    insert into posts select n, 1, true, '1', 1 from generate_series(1, 4) n";

/// The engine refuses a `weight` that is no number, and the database cannot divide by `parts` of 0.
fn posts(routing: &str) -> Rig {
    let tables = format!(
        "[{{name: post, table: posts, columns: [public, weight], fields: {{share: 6 / parts}}, {routing}}}]"
    );
    let route = if routing.is_empty() { "null" } else { "team" };
    let expected = format!(
        "select id::text, {route}::text as routing,
            jsonb_build_object('public', public, 'weight', weight, 'share', 6 / parts) as document
         from posts where weight <> 'heavy' and parts <> 0"
    );
    let index = json!({"mappings": {"properties": {"weight": {"type": "long"}}}, "settings": {"number_of_shards": 3}});
    Rig::new()
        .schema(POSTS, &tables, &expected)
        .unprivileged()
        .with(json!({"index": index}))
}

const SPOIL: &str =
    "update posts set weight = 'heavy' where id = 1; update posts set parts = 0 where id = 2;
    update posts set public = false, team = 2 where id <= 2";

fn wait_for_rejected(rig: &Rig, count: i64) {
    rig.until("the rejections", |status| {
        status.live.as_ref().unwrap().rejected == Some(count)
    });
}

fn a_rejected_document_leaves_until_it_can_be_built(rig: &Rig) {
    rig.step(SPOIL);
    wait_for_rejected(rig, 2);
    rig.assert_sweep_finds_nothing();
    rig.step("update posts set weight = '2', parts = 2");
    wait_for_rejected(rig, 0);
}

#[test]
fn a_rejected_document_leaves_a_routed_index() {
    a_rejected_document_leaves_until_it_can_be_built(&posts("routing: '{team}'").started());
}

#[test]
fn a_rejected_document_leaves_the_index_unless_the_spec_says_keep() {
    let rig = posts("").started();
    a_rejected_document_leaves_until_it_can_be_built(&rig);

    let (live, indexers) = (rig.live(), rig.indexers());
    rig.step("update posts set public = true");
    rig.patch(json!({"index": {"onReject": "Keep"}}));
    eventually("new indexers", || {
        rig.indexers().iter().all(|pod| !indexers.contains(pod))
    });
    rig.db.run(SPOIL);
    wait_for_rejected(&rig, 2);
    rig.assert_sweep_finds_nothing();
    assert_eq!(
        search::count(&rig.alias, json!({"term": {"public": true}})),
        Some(4)
    );
    mentions(
        &rig.cli(&["explain", "1"]).text,
        &["last good copy", "Readers still get"],
    );

    // As after an upgrade: what was kept goes with no further change of its row.
    rig.patch(json!({"index": {"onReject": null}}));
    rig.equal();
    assert_eq!(rig.live(), live);
}

#[test]
fn events_leave_kafka_once_they_are_indexed_and_no_sooner() {
    let rig = Rig::new().items(3).started();
    let topic = rig.names().changes_topic();
    rig.step("delete from items where id = 1");
    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    rig.db.run("delete from items where id = 2");
    eventually("both events", || kafka::written(&topic) == 2);
    eventually("the first event to go", || kafka::kept(&topic) < 2);
    assert_eq!(kafka::kept(&topic), 1);

    rig.patch(json!({"consumers": 1}));
    assert_eq!(rig.recovered().gap, None);
    assert_eq!(kafka::setting(&topic, "segment.ms"), "3600000");
}

#[test]
fn a_plan_for_a_pull_request_shows_rows_only_when_asked() {
    let rig = Rig::new().items(3);
    let before = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &before,
        rig.manifest().replace(r#""name","price""#, r#""price""#),
    )
    .unwrap();
    let plan = |more: &[&str]| {
        rig.offline(
            &[
                &[
                    "plan",
                    "-o",
                    "markdown",
                    "--from",
                    before.path().to_str().unwrap(),
                ],
                more,
            ]
            .concat(),
        )
        .ok()
    };
    let unasked = plan(&[]);
    assert!(
        !unasked.contains("item 1") && !unasked.contains("Document"),
        "{unasked}"
    );
    mentions(&unasked, &["Fields added", "--samples"]);
    mentions(&plan(&["--samples", "1"]), &["item 1"]);
    mentions(&plan(&["--id", "2"]), &["item 2"]);
}

#[test]
fn init_leaves_out_secret_columns_that_the_existing_index_has() {
    let rig = Rig::new();
    rig.db.run(
        "create table authors (id int primary key, name text, api_token text, reset_secret text);
         create table posts (id int primary key, author_id int references authors, title text, post_password text,
            edit_token text)",
    );
    let document = json!({
        "title": "a", "post_password": "p", "editToken": "t", "author_reset_secret": "s",
        "author": {"name": "n", "api_token": "t"},
    });
    search::call("PUT", &format!("{}/_doc/1?refresh", rig.alias), document);
    let (url, index) = (env("SEARCH_URL"), &rig.alias);
    let arguments = [
        "init",
        "--table",
        "posts",
        "--db",
        &rig.db.uri,
        "--from-index",
        index,
        "--search-url",
        &url,
    ];
    let text = run("indexpipe", &arguments, "").ok();
    search::call("DELETE", &rig.alias, "");
    let spec = &yaml(&text)["spec"];
    let used = format!("{}{}", spec["tables"], spec["index"]["mappings"]).to_lowercase();
    mentions(&spec["tables"].to_string(), &["title", "author"]);
    assert!(
        !["password", "token", "secret"]
            .iter()
            .any(|word| used.contains(word)),
        "{used}"
    );
    mentions(&text, &["left out", "post_password"]);
}
