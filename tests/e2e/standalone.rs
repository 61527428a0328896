//! `audit` and `sync`. All but the takeovers use only a database and the search engine.

use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::harness::*;

/// The spec as `init` leaves it, or as somebody writes it who has no cluster: with no service in it.
fn file(rig: &Rig) -> String {
    let mut manifest = yaml(&rig.manifest());
    for service in ["kafka", "connect", "search"] {
        manifest["spec"].as_object_mut().unwrap().remove(service);
    }
    manifest["metadata"] = json!({"name": "on-a-laptop"});
    manifest.to_string()
}

fn run_on(rig: &Rig, uri: &str, arguments: &[&str]) -> Ran {
    let places = ["-f", "-", "--db", uri, "--search-url", &env("SEARCH_URL")];
    run("indexpipe", &[arguments, &places].concat(), file(rig))
}

#[track_caller]
fn sync(rig: &Rig, code: i32) -> Value {
    run_on(rig, &rig.unprivileged_uri(&rig.db), &["sync", "-o", "json"]).json(code)
}

#[track_caller]
fn audit(rig: &Rig, code: i32) -> Value {
    run_on(
        rig,
        &rig.unprivileged_uri(&rig.db),
        &["audit", "--settle", "0s", "-o", "json"],
    )
    .json(code)
}

/// What an audit counts: checked, missing, extra and differing.
fn counts(report: &Value) -> [i64; 4] {
    ["checked", "missing", "extra", "differing"].map(|key| report[key].as_i64().unwrap())
}

#[track_caller]
fn assert_equal_now(rig: &Rig) {
    search::compare(&rig.alias, &rig.db, &rig.expected).unwrap();
}

fn indices(rig: &Rig) -> Vec<String> {
    let found = search::call("GET", &format!("{}*/_alias", rig.alias), "");
    found.as_object().unwrap().keys().cloned().collect()
}

/// Starts a command that reads its spec from a file, and goes on in the background.
fn start(rig: &Rig, spec: &tempfile::NamedTempFile, arguments: &[&str]) -> Child {
    std::fs::write(spec, file(rig)).unwrap();
    let mut command = Command::new("indexpipe");
    command.args(arguments).arg("-f").arg(spec.path());
    command.args([
        "--db",
        &rig.unprivileged_uri(&rig.db),
        "--search-url",
        &env("SEARCH_URL"),
    ]);
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Sends what Ctrl-C sends. Returns the exit code and the output.
fn interrupt(child: Child) -> (Option<i32>, String) {
    run("sh", &["-c", &format!("kill -INT {}", child.id())], "").ok();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// Fills the alias's name as a nightly job would, and then damages that index in every way.
fn damaged_nightly_index(rig: &Rig) {
    search::fill(&rig.alias, &rig.db, "expected_documents");
    let ids = rig
        .db
        .run("select id from expected_documents order by id limit 4");
    let mut document = search::document(&rig.alias, &ids[0]);
    document["name"] = "stale".into();
    search::call("PUT", &format!("{}/_doc/{}", rig.alias, ids[0]), &document);
    for id in ["999999", "no-row-has-this-id"] {
        search::call("PUT", &format!("{}/_doc/{id}", rig.alias), &document);
    }
    for id in &ids[1..] {
        search::call("DELETE", &format!("{}/_doc/{id}", rig.alias), "");
    }
    search::call("POST", &format!("{}/_refresh", rig.alias), "");
}

fn assert_audit_finds_the_damage(rig: &Rig, uri: &str) {
    let documents = rig.db.number("select count(*) from expected_documents");
    let writes = search::writes(&rig.alias);
    let report = run_on(rig, uri, &["audit", "--settle", "0s", "-o", "json"]).json(4);
    assert_eq!(counts(&report), [documents, 3, 2, 1], "{report:#}");
    assert_eq!(report["fields"], json!({"name": 1}));
    assert_eq!(search::writes(&rig.alias), writes);
}

#[test]
fn an_audit_needs_only_a_standby_and_the_right_to_select() {
    let rig = Rig::on(Server::private(&["wal_level=replica"])).workload("catalog", 2500);
    rig.db.run(&format!(
        "create role {0} login password 'unprivileged'; grant select on all tables in schema public to {0};
         revoke temporary on database {0} from public",
        rig.database
    ));
    damaged_nightly_index(&rig);

    let next_transaction = || {
        rig.db
            .text("select pg_snapshot_xmax(pg_current_snapshot())")
    };
    rig.db.run("vacuum analyze");
    let before = next_transaction();
    assert_audit_finds_the_damage(&rig, &rig.unprivileged_uri(&rig.db));
    assert_eq!(next_transaction(), before, "something was written");

    let standby = rig.server.standby();
    let uri = rig.unprivileged_uri(&standby.open(&rig.database));
    assert_audit_finds_the_damage(&rig, &uri);
    let text = run_on(&rig, &uri, &["audit", "--settle", "0s"]);
    assert_eq!(text.code, 4);
    mentions(
        &text.text,
        &[
            "does NOT equal the source",
            "Presence",
            "no-row-has-this-id",
            "Values",
            "name",
        ],
    );

    // The index has the alias's name, so it must go. Its documents are kept.
    mentions(
        &run_on(&rig, &uri, &["sync"]).text,
        &["is an index", "--replace"],
    );
    let nightly_documents = search::count(&rig.alias, json!({"match_all": {}}));
    run_on(&rig, &uri, &["sync", "--replace"]).ok();
    assert_equal_now(&rig);
    assert_eq!(
        search::count(
            &format!("{}-before-sync", rig.alias),
            json!({"match_all": {}})
        ),
        nightly_documents
    );
}

#[test]
fn both_commands_work_on_mysql_with_the_right_to_select() {
    let rig = Rig::mysql().workload("catalog", 1500);
    let user = &rig.database;
    rig.db.run(&format!(
        "drop user {user}; create user {user} identified by 'unprivileged'; grant select on {user}.* to {user};
         drop database if exists {}",
        rig.names().database_object()
    ));
    damaged_nightly_index(&rig);
    assert_audit_finds_the_damage(&rig, &rig.unprivileged_uri(&rig.db));

    search::call("DELETE", &rig.alias, "");
    assert_eq!(sync(&rig, 0)["built"], true);
    rig.db
        .run("update products set name = 'renamed' where status = 'active' order by id limit 2");
    assert_eq!(
        sync(&rig, 0)["repaired"],
        json!({"missing": 0, "extra": 0, "differing": 2, "expired": 0})
    );
    assert_equal_now(&rig);

    rig.grant();
    assert_pipeline_takes_over(&rig, "update products set name = 'later'");
}

#[test]
fn an_audit_tells_form_from_substance_and_lag_from_drift() {
    let rig = Rig::new().items(30);
    rig.db.run("update items set name = null where id = 1");
    let as_another_indexer = "(select id::text, jsonb_strip_nulls(jsonb_build_object('price', price::text, 'name', name, 'id', id)) \
                              as document from items) e";
    let index = format!("{}-nightly", rig.alias);
    search::fill(&index, &rig.db, as_another_indexer);
    let uri = rig.unprivileged_uri(&rig.db);
    mentions(
        &run_on(&rig, &uri, &["audit"]).text,
        &["no index or alias", "--index"],
    );

    let report = run_on(&rig, &uri, &["audit", "--index", &index, "-o", "json"]).json(0);
    assert_eq!(counts(&report), [30, 0, 0, 0]);
    assert_eq!(
        report["forms"],
        json!({"NullOrAbsent": {"name": 1}, "NumberAsText": {"price": 30}})
    );

    // The other indexer catches up with three changes while the audit waits, and never with the fourth.
    rig.db.run("update items set name = 'new' where id in (2, 3); delete from items where id = 4; insert into items values (99, 'x', 1)");
    let fetches = || {
        search::call("GET", &format!("{index}/_stats/get"), "")["_all"]["total"]["get"]["missing_total"].as_i64()
    };
    let fetches_before = fetches();
    let spec = tempfile::NamedTempFile::new().unwrap();
    let auditing = start(
        &rig,
        &spec,
        &["audit", "--index", &index, "--settle", "6s", "-o", "json"],
    );
    eventually("the audit to miss a document", || {
        fetches() > fetches_before
    });
    search::fill(
        &index,
        &rig.db,
        &format!("(select * from {as_another_indexer} where id in ('2', '99')) e"),
    );
    search::call("DELETE", &format!("{index}/_doc/4"), "");

    let report: Value =
        serde_json::from_slice(&auditing.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(counts(&report), [30, 0, 0, 1], "{report:#}");
    assert_eq!(report["examples"]["differing"], json!(["3"]));
}

/// The privileges in Elasticsearch that the manual gives for a command.
fn documented_privileges(command: &str) -> Vec<String> {
    let page = std::fs::read_to_string("docs/audit-and-sync.md").unwrap();
    let row_start = format!("| `{command}` | `SELECT`");
    let row = page.lines().find(|line| line.starts_with(&row_start));
    let cell = row.unwrap().split('|').nth(3).unwrap();
    cell.split('`').skip(1).step_by(2).map(Into::into).collect()
}

#[test]
fn both_commands_need_only_the_documented_privileges_in_elasticsearch() {
    search::use_secured();
    let rig = Rig::new().items(50);
    let proxy = Proxy::to_secured_search().with_tls();
    let user_for = |command: &str| format!("{}-{command}", rig.alias);
    for (command, names) in [
        ("audit", json!([rig.alias])),
        ("sync", json!([format!("{}*", rig.alias)])),
    ] {
        let privileges = documented_privileges(command);
        let role = json!({"indices": [{"names": names, "privileges": privileges}]});
        search::add_user(&user_for(command), role);
    }
    let run_as = |user: &str, password: &str, arguments: &[&str]| {
        let user = format!("SEARCH_USERNAME={}", user_for(user));
        let password = format!("SEARCH_PASSWORD={password}");
        let authority = format!("{}/ca.crt", env("STACK_TLS"));
        let database = ["-f", "-", "--db", &rig.unprivileged_uri(&rig.db)];
        let search = ["--search-url", &proxy.url, "--search-ca", &authority];
        let command = [
            &[&user, &password, "indexpipe"],
            arguments,
            &database,
            &search,
        ];
        run("env", &command.concat(), file(&rig))
    };

    // The engine reads its files of users again after a moment.
    eventually("a sync", || {
        run_as("sync", "top-secret", &["sync"]).code == 0
    });
    assert_equal_now(&rig);
    rig.db.run("insert into items values (99, 'x', 1)");
    let audit = ["audit", "--settle", "0s", "-o", "json"];
    assert_eq!(
        counts(&run_as("audit", "top-secret", &audit).json(4)),
        [51, 1, 0, 0]
    );

    mentions(&run_as("audit", "wrong", &audit).text, &["SEARCH_USERNAME"]);
    mentions(
        &run_as("audit", "top-secret", &["sync"]).text,
        &["privilege"],
    );
    run_as("sync", "top-secret", &["sync"]).ok();
    assert_equal_now(&rig);
}

#[test]
fn a_sync_repairs_only_what_differs_and_builds_anew_after_an_edit() {
    let further = format!("cheap-{:x}", fastrand::u64(..));
    let cheap =
        json!({"index": {"aliases": {&further: {"filter": {"range": {"price": {"lte": 10}}}}}}});
    let mut rig = Rig::new().items(2500).with(cheap);
    let first = sync(&rig, 0);
    assert_eq!(
        (counts(&first), &first["built"]),
        ([2500, 0, 0, 0], &json!(true))
    );
    assert_equal_now(&rig);
    assert_eq!(search::count(&further, json!({"match_all": {}})), Some(10));

    let writes = search::writes(&rig.alias);
    let unchanged = sync(&rig, 0);
    assert_eq!(unchanged["built"], false);
    assert_eq!(unchanged["notes"], json!([]));
    assert_eq!(search::writes(&rig.alias), writes);

    // An edit by hand raises the document's version, and a delete leaves one behind.
    rig.db.run("update items set price = 0 where id = 1; delete from items where id = 2; insert into items values (9001, 'new', 1)");
    search::call(
        "PUT",
        &format!("{}/_doc/3?version=500000&version_type=external", rig.alias),
        json!({"name": "by hand"}),
    );
    search::call("DELETE", &format!("{}/_doc/4", rig.alias), "");
    search::call("PUT", &format!("{}/_doc/junk", rig.alias), json!({}));
    let second = sync(&rig, 0);
    assert_eq!(
        second["repaired"],
        json!({"missing": 2, "extra": 2, "differing": 2, "expired": 0})
    );
    assert_eq!(second["index"], first["index"]);
    assert_equal_now(&rig);
    assert_eq!(counts(&audit(&rig, 0)), [2500, 0, 0, 0]);

    rig.spec["tables"][0]["columns"] = json!(["id", "price"]);
    rig.expected =
        "select id::text, jsonb_build_object('id', id, 'price', price) as document from items"
            .into();
    let third = sync(&rig, 0);
    assert_eq!(third["replaced"], json!([first["index"]]));
    assert_equal_now(&rig);

    // The spec is the same, and its mappings are not.
    rig.db.run("alter table items alter price type numeric");
    let fourth = sync(&rig, 0);
    assert_eq!(fourth["built"], true);
    assert_eq!(json!(indices(&rig)), json!([fourth["index"]]));
    assert_eq!(json!(search::behind(&further)), json!([fourth["index"]]));
}

#[test]
fn a_sync_moves_a_routed_document_and_leaves_one_copy() {
    let mut rig = Rig::new()
        .items(40)
        .with(json!({"index": {"settings": {"number_of_shards": 3}}}));
    rig.spec["tables"][0]["routing"] = "{price}".into();
    rig.expected = rig
        .expected
        .replace("id::text,", "id::text, price::text as routing,");
    sync(&rig, 0);
    for _ in 0..2 {
        rig.db.run("update items set price = price + 1");
        assert_eq!(
            audit(&rig, 4)["fields"],
            json!({"_routing": 40, "price": 40})
        );
        sync(&rig, 0);
        assert_equal_now(&rig);
    }
}

#[test]
fn an_index_that_does_not_pass_gets_no_readers() {
    let mut rig = Rig::new().items(20);
    let live = sync(&rig, 0)["index"].clone();

    rig.db.run(
        "update items set weight = 'heavy' where id = 7; update items set price = 0 where id = 8",
    );
    rig.spec["tables"][0]["fields"] = json!({"grams": "weight", "ratio": "100 / price"});
    rig.spec["index"]["mappings"] = json!({"properties": {"grams": {"type": "long"}}});
    let refused = run_on(&rig, &rig.unprivileged_uri(&rig.db), &["sync"]);
    assert_eq!(refused.code, 4);
    mentions(
        &refused.text,
        &[
            "2 documents cannot be built",
            "division by zero",
            "grams",
            "was not moved",
            "maxRejected",
        ],
    );
    assert_eq!(json!(search::behind(&rig.alias)), json!([live]));

    rig.spec["cutover"] = json!({"maxRejected": 2});
    rig.spec["verification"] = json!({"checks": [{"name": "enough", "minHits": 19}]});
    assert_eq!(sync(&rig, 4)["checks"][0]["verdict"], "Failed");
    rig.db.run("update items set weight = '7' where id = 7");
    let passed = sync(&rig, 0);
    assert_eq!(
        (&passed["built"], &passed["live"], &passed["rejected"]),
        (&json!(false), &json!(true), &json!(1))
    );
}

#[test]
fn ctrl_c_leaves_nothing_half_done_and_a_kill_is_made_up_for() {
    let rig = Rig::new().items(3000);
    let spec = tempfile::NamedTempFile::new().unwrap();
    let start_loading = || {
        let child = start(&rig, &spec, &["sync", "--rows-per-second", "20"]);
        eventually("a first document", || {
            indices(&rig)
                .iter()
                .any(|index| !search::document(index, "1").is_null())
        });
        child
    };

    let (code, output) = interrupt(start_loading());
    assert_eq!((code, indices(&rig)), (Some(130), Vec::new()), "{output}");

    let mut killed = start_loading();
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(search::behind(&rig.alias), [""; 0]);
    sync(&rig, 0);
    assert_equal_now(&rig);
    let settings = search::call("GET", &format!("{}/_settings?flat_settings", rig.alias), "");
    assert_ne!(
        settings[&indices(&rig)[0]]["settings"]["index.refresh_interval"],
        "-1"
    );
}

#[test]
fn a_sync_that_another_has_overtaken_never_deletes_the_live_index() {
    let mut rig = Rig::new().items(3000);
    let spec = tempfile::NamedTempFile::new().unwrap();
    let start_slowly = |rig: &Rig| {
        let before = indices(rig);
        let child = start(rig, &spec, &["sync", "--rows-per-second", "100"]);
        eventually("a first document", || {
            let mut new = indices(rig)
                .into_iter()
                .filter(|index| !before.contains(index));
            new.any(|index| !search::document(&index, "1").is_null())
        });
        child
    };

    let slow = start_slowly(&rig);
    sync(&rig, 0);
    let (code, output) = interrupt(slow);
    assert_eq!(code, Some(130), "{output}");
    assert_equal_now(&rig);

    // A sync of the former spec deletes the unfinished index of the edited one.
    let former_spec = rig.spec.clone();
    rig.spec["tables"][0]["columns"] = json!(["id"]);
    let slow = start_slowly(&rig);
    rig.spec = former_spec;
    sync(&rig, 0);
    let output = slow.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    mentions(
        &String::from_utf8(output.stderr).unwrap(),
        &["was deleted meanwhile"],
    );
    assert_equal_now(&rig);
    assert_eq!(indices(&rig), search::behind(&rig.alias));
}

#[test]
fn a_sync_of_another_database_or_spec_leaves_the_live_index_alone_until_told() {
    let rig = Rig::new().items(20);
    let first = sync(&rig, 0)["index"].clone();
    let emptier = rig.unprivileged_uri(&rig.other_items(1));
    let refused = run_on(&rig, &emptier, &["sync"]);
    assert_eq!(refused.code, 1);
    mentions(&refused.text, &["another database", "--replace"]);

    let unrelated = file(&rig)
        .replace("on-a-laptop", "copied")
        .replace(r#""name","price""#, r#""price""#);
    let arguments = [
        "sync",
        "-f",
        "-",
        "--db",
        &rig.db.uri,
        "--search-url",
        &env("SEARCH_URL"),
    ];
    let refused = run("indexpipe", &arguments, unrelated);
    assert_eq!(refused.code, 1);
    mentions(&refused.text, &["the spec on-a-laptop", "--replace"]);
    assert_equal_now(&rig);

    let replaced = run_on(&rig, &emptier, &["sync", "--replace", "-o", "json"]).json(0);
    assert_eq!(replaced["replaced"], json!([first]));
    assert_eq!(search::count(&rig.alias, json!({"match_all": {}})), Some(1));
    run_on(&rig, &emptier, &["sync"]).ok();
}

#[test]
fn a_sync_loses_no_alias_and_no_filter() {
    let mut rig = Rig::new().items(20);
    let uri = rig.unprivileged_uri(&rig.db);
    let visible = |alias: &str| search::count(alias, json!({"match_all": {}}));
    let filter_alias = |index: &str, alias: &str| {
        let filter = json!({"range": {"price": {"lte": 5}}});
        search::call(
            "PUT",
            &format!("{index}/_alias/{alias}"),
            json!({"filter": filter}),
        );
    };
    let documents = format!("({}) e", rig.expected);

    let cheap = format!("{}-cheap", rig.alias);
    search::fill(&rig.alias, &rig.db, &documents);
    filter_alias(&rig.alias, &cheap);
    mentions(&run_on(&rig, &uri, &["sync", "--replace"]).ok(), &[&cheap]);
    assert_eq!(
        search::behind(&cheap),
        [format!("{}-before-sync", rig.alias)]
    );
    assert_eq!(visible(&cheap), Some(5));

    let synced = search::behind(&rig.alias).remove(0);
    search::call("DELETE", &synced, "");
    filter_alias(&format!("{}-before-sync", rig.alias), &rig.alias);
    run_on(&rig, &uri, &["sync", "--replace"]).ok();
    assert_eq!(visible(&rig.alias), Some(5));
    sync(&rig, 0);
    assert_eq!(visible(&rig.alias), Some(5));
    rig.spec["tables"][0]["columns"] = json!(["id", "price"]);
    assert_eq!(sync(&rig, 0)["built"], true);
    assert_eq!(visible(&rig.alias), Some(5));
}

#[test]
fn an_audit_judges_an_unmapped_an_unrefreshed_and_a_closed_index() {
    let rig = Rig::new().items(10);
    let uri = rig.unprivileged_uri(&rig.db);
    let index = &rig.alias;
    search::call(
        "PUT",
        index,
        json!({"settings": {"refresh_interval": "-1"}}),
    );
    assert_eq!(counts(&audit(&rig, 4)), [10, 10, 0, 0]);

    // The correction is written, but no search finds it before a refresh.
    search::fill(index, &rig.db, &format!("({}) e", rig.expected));
    rig.db.run("update items set price = 0 where id = 1");
    let corrected = json!({"id": 1, "name": "item 1", "price": 0});
    search::call("PUT", &format!("{index}/_doc/1"), corrected);
    assert_eq!(counts(&audit(&rig, 4)), [10, 0, 0, 1]);
    search::call("POST", &format!("{index}/_refresh"), "");
    audit(&rig, 0);

    search::call("PUT", &format!("{index}/_doc/1%20?refresh"), json!({}));
    mentions(
        &run_on(&rig, &uri, &["audit", "--settle", "0s"]).text,
        &[r#"extra: "1 ""#],
    );

    let with_index = format!("{}/{index}", env("SEARCH_URL"));
    let arguments = [
        "audit",
        "-f",
        "-",
        "--db",
        &uri,
        "--search-url",
        &with_index,
    ];
    mentions(
        &run("indexpipe", &arguments, file(&rig)).text,
        &["--search-url"],
    );
    search::call("POST", &format!("{index}/_close"), "");
    mentions(
        &run_on(&rig, &uri, &["audit"]).text,
        &["is closed", "_open"],
    );
}

#[test]
fn watch_follows_the_rows_and_the_file_and_outlives_a_mistake() {
    let mut rig = Rig::new().items(10);
    let spec = tempfile::NamedTempFile::new().unwrap();
    let watching = start(&rig, &spec, &["sync", "--watch", "--every", "200ms"]);
    rig.equal();
    rig.step("update items set price = 0 where id = 1");

    rig.spec["tables"][0]["columns"] = json!(["id", "weight"]);
    rig.expected =
        "select id::text, jsonb_build_object('id', id, 'weight', weight) as document from items"
            .into();
    rig.db.run("alter table items rename weight to mass");
    std::fs::write(&spec, file(&rig)).unwrap();
    let looks = || {
        rig.db.number("select xact_commit + xact_rollback from pg_stat_database where datname = current_database()")
    };
    let before = looks();
    eventually("further attempts", || looks() > before + 60);
    rig.step("alter table items rename mass to weight");

    let (code, output) = interrupt(watching);
    assert_eq!(code, Some(0), "{output}");
    assert_eq!(
        output.matches("Repaired 1 document:").count(),
        1,
        "{output}"
    );
    assert_eq!(
        output.matches("has no column weight").count(),
        1,
        "{output}"
    );
}

/// Applies the spec that a sync has built, and checks that the pipeline goes on in the same index.
fn assert_pipeline_takes_over(rig: &Rig, change: &str) {
    let synced = search::behind(&rig.alias);
    rig.apply();
    assert_eq!([rig.recovered().live.unwrap().index], synced[..]);
    rig.step(change);
    assert_eq!(indices(rig), synced);

    let refused = run_on(rig, &rig.db.uri, &["sync", "--replace"]);
    assert_eq!(refused.code, 1);
    mentions(
        &refused.text,
        &[&format!("the pipeline {} runs", rig.names().owner())],
    );
    audit(rig, 0);
}

#[test]
fn a_pipeline_takes_over_what_a_sync_has_built() {
    let mut rig = Rig::new().items(200);
    rig.spec["tables"][0]["changedAt"] =
        json!({"since": {"column": "weight", "initial": "created_at"}});
    rig.expected = rig
        .expected
        .replace("'price', price", "'price', price, 'since', created_at");
    sync(&rig, 0);
    // This takes the sync to the name of a rebuild, which the pipeline must find.
    rig.db.run("alter table items alter price type numeric");
    sync(&rig, 0);
    rig.db
        .run("delete from items where id <= 60; update items set price = 0 where id = 99");
    assert_pipeline_takes_over(&rig, "update items set price = price + 1");
}

#[test]
fn a_pipeline_builds_beside_a_synced_index_that_does_not_fit() {
    let rig = Rig::new().items(50);
    let synced = sync(&rig, 0)["index"].clone();
    rig.db.run("alter table items alter price type numeric");
    rig.apply();
    assert_ne!(json!(rig.recovered().live.unwrap().index), synced);
    assert!(search::exists(synced.as_str().unwrap()));
}
