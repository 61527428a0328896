//! One bad row, value or connection holds up nothing else, and no comparison outgrows its memory.

use serde_json::Value;

use crate::harness::*;

fn rejected(rig: &Rig, count: i64) {
    rig.until("the rejections", |status| {
        status.live.as_ref().unwrap().rejected == Some(count)
    });
}

#[test]
fn many_bad_rows_cost_few_queries_and_hold_up_no_good_one() {
    let rig = Rig::new().schema(
        "create table kinds (id int primary key, divisor int); insert into kinds values (1, 1), (2, 1);
         create table t (id int primary key, divisor int, kind int references kinds); create index on t (kind);
         insert into t select n, 1, 1 + (n = 7)::int from generate_series(1, 10000) n",
        "[{name: t, table: t, columns: [id], fields: {ratio: 2 / divisor}}, {name: kind, table: kinds, value: 1 / divisor}]",
        "select id::text, jsonb_build_object('id', id, 'ratio', 2 / divisor, 'kind', 1) as document
         from t where divisor <> 0",
    );
    let rig = rig.unprivileged().started();
    let before = rig.metric("source_queries_total");
    rig.step("update t set divisor = case when id % 5 = 0 then 0 else 2 end");
    assert!(
        rig.metric("source_queries_total") - before < 200.0,
        "each bad row took queries of its own"
    );
    rejected(&rig, 2000);
    rig.db.run("update kinds set divisor = 0 where id = 2");
    rejected(&rig, 2001);
    mentions(&rig.cli(&["rejected"]).ok(), &["division by zero"]);
    rig.step("update kinds set divisor = 1; update t set divisor = 2");
    rejected(&rig, 0);
}

#[test]
fn a_document_that_takes_too_long_is_rejected_and_the_rest_flow() {
    let rig = Rig::new().schema(
        "create function slowly(int) returns int immutable language sql as 'select $1 from pg_sleep($1)';
         create table t (id int primary key, name text, seconds int default 0); insert into t select generate_series(1, 6)",
        "[{name: t, table: t, columns: [id, name], fields: {took: slowly(seconds)}}]",
        "select id::text, jsonb_build_object('id', id, 'name', name, 'took', 0) as document from t where seconds = 0",
    );
    let rig = rig.unprivileged().started();
    rig.step("update t set name = 'with it', seconds = 40 * (id = 2)::int");
    rejected(&rig, 1);
    mentions(&rig.cli(&["rejected"]).ok(), &["takes over 28 s"]);
    rig.step("update t set name = 'again'");
    rig.step("update t set seconds = 0");
    rejected(&rig, 0);
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn swallowed_connections_are_given_up_and_made_anew() {
    let tunnel = Tunnel::to(Server::shared().port);
    let rig = Rig::new().items(10).with(json!({"consumers": 1}));
    rig.point_at(&Db::new(
        &rig.db
            .uri
            .replace(&rig.server.port.to_string(), &tunnel.port.to_string()),
    ));
    let rig = rig.started();
    rig.step("update items set price = 1");
    tunnel.swallow();
    rig.step("update items set price = 2");
    mentions(&rig.indexers()[0].log(), &["no answer came"]);
    rig.recovered();
}

#[test]
fn a_comparison_with_large_live_documents_stays_small() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, body text); insert into t select n, repeat(md5(n::text), 3200) from generate_series(1, 1000) n",
        "[{name: t, table: t, columns: [id]}]",
        "select id::text, jsonb_build_object('id', id) as document from t",
    );
    let rig = rig.unprivileged().with(json!({"consumers": 1}));
    let old = format!("{}-old", rig.alias);
    search::call(
        "PUT",
        &old,
        json!({"mappings": {"enabled": false}, "aliases": {&rig.alias: {}}}),
    );
    for part in 0..10 {
        let view =
            format!("(select id::text, to_jsonb(t) as document from t where id % 10 = {part}) v");
        search::bulk_bodies(&rig.db, &view, |body| {
            drop(search::call("POST", &format!("{old}/_bulk?refresh"), body))
        });
    }
    rig.apply();
    rig.reason("Ready", "AwaitingApproval");
    assert_eq!(
        rig.status().verification.unwrap().live.unwrap().differing,
        1000
    );
    // The heap alone: a debug build's own code is some 50 MB more.
    let pod = &rig.indexers()[0];
    let peak = pod.megabytes("VmHWM") - pod.megabytes("RssFile");
    search::call("DELETE", &old, "");
    assert!(peak < 40.0, "{peak} MB");
}

#[test]
fn a_year_that_the_engines_cannot_hold_is_null() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, d date, at timestamptz, ds timestamp[])",
        "[{name: t, table: t, columns: [id, d, at, ds]}]",
        r#"select '1' as id, '{"id": 1, "d": null, "at": null, "ds": [null, "9999-12-31T00:00:00", null, "0001-01-01T00:00:00"]}'::jsonb as document from t"#,
    );
    let rig = rig.unprivileged().started();
    rig.step(
        r#"insert into t values (1, '20226-01-01', '0044-03-15 BC', '{10000-01-01, 9999-12-31, "0001-12-31 BC", 0001-01-01}')"#,
    );
}

#[test]
fn a_small_result_window_is_swept_and_a_failing_step_shows() {
    let rig = Rig::new()
        .items(250)
        .proxied()
        .with(json!({"index": {"settings": {"max_result_window": 100}}}))
        .started();
    let stray = |id: &str| {
        search::call(
            "PUT",
            &format!("{}/_doc/{id}?refresh", rig.live()),
            json!({"id": 0}),
        )
    };
    stray("9001");
    assert_eq!(rig.request("sweep").sweep.unwrap().extra, 1);

    stray("9002");
    rig.proxies[0].set(|request| {
        if request.path.contains("_shards:") {
            Reply::Refuse(400)
        } else {
            Reply::Pass
        }
    });
    rig.kubectl(&[
        "annotate",
        "--overwrite",
        "ixp/p",
        "indexpipe.dev/sweep=again",
    ])
    .ok();
    rig.until("the warning", |status| {
        status
            .warnings
            .iter()
            .any(|warning| warning.contains("keeps failing"))
    });
    rig.proxies[0].heal();
    rig.equal();
    rig.until("it to go", |status| {
        !status
            .warnings
            .iter()
            .any(|warning| warning.contains("keeps failing"))
    });
}

#[test]
fn a_prepared_transaction_in_another_database_holds_up_no_sweep() {
    let rig = Rig::on(Server::private(&["max_prepared_transactions=2"]))
        .items(5)
        .started();
    let elsewhere = rig.server.open("postgres");
    elsewhere.run("begin; select pg_current_xact_id(); prepare transaction 'elsewhere'");
    rig.step("truncate items");
    assert!(rig.recovered().gap.is_some());
    elsewhere.run("rollback prepared 'elsewhere'");
}

/// Pairs that differ in the table, and that Debezium might spell alike.
const NEIGHBOURS: &[(&str, &str, &str)] = &[
    ("numeric", "'1.0'", "'1.00'"),
    ("numeric", "'NaN'", "null"),
    ("numeric", "'Infinity'", "'NaN'"),
    ("numeric(5, -2)", "100", "200"),
    ("float8", "'0'", "'-0'"),
    ("float8", "'Infinity'", "'NaN'"),
    ("float4", "0.1", "0.10000001"),
    ("date", "'1582-10-05'", "'1582-10-15'"),
    ("date", "'0044-03-15'", "'0044-03-15 BC'"),
    ("date", "'infinity'", "'5874897-12-31'"),
    ("timestamp", "'1582-10-05'", "'1582-10-15'"),
    ("timestamp", "'0044-03-15'", "'0044-03-15 BC'"),
    (
        "timestamp(3)",
        "'2026-01-01 00:00:00.001'",
        "'2026-01-01 00:00:00.002'",
    ),
    ("timestamptz", "'1582-10-05'", "'1582-10-15'"),
    ("timestamptz", "'0001-01-01 BC'", "'0001-01-01'"),
    ("timestamptz", "'infinity'", "'-infinity'"),
    ("text default 'd'", "'d'", "null"),
    ("int default 7", "null", "7"),
    ("bool default false", "false", "null"),
    ("jsonb default '{}'", "'null'", "null"),
    ("json", "'{\"a\":1}'", "'{\"a\": 1}'"),
    ("bpchar", "'a'", "'a '"),
    ("numeric", "'Infinity'", "null"),
    ("numeric", "'Infinity'", "'-Infinity'"),
    ("timestamp", "'infinity'", "'294276-12-31'"),
    ("timestamp(0)", "'-infinity'", "'infinity'"),
    ("timestamptz", "'20226-01-01'", "'20227-01-01'"),
    ("date", "'0001-02-29 BC'", "'0001-03-01 BC'"),
    ("date", "'0005-02-28 BC'", "'0005-02-29 BC'"),
    ("timestamp", "'0005-02-28 BC'", "'0005-02-29 BC'"),
    ("bytea", "''", "null"),
    ("text", "'x'", "'__debezium_unavailable_value'"),
    ("int4range", "'empty'", "null"),
    ("seven", "null", "7"),
    ("unsigned", "null", "0"),
];

#[test]
fn no_update_is_skipped_for_values_that_only_look_alike() {
    let each = |part: fn(usize, &(&str, &str, &str)) -> String| {
        NEIGHBOURS
            .iter()
            .enumerate()
            .map(|(n, pair)| part(n, pair))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let all = format!(
        "format('{}', {})",
        each(|_, _| "%L".into()),
        each(|n, _| format!("c{n}"))
    );
    // The driver looks a table up by a LIKE pattern, which could find its neighbour's NOT NULL.
    let schema = format!(
        "create domain seven as int default 7; create domain unsigned as int check (value >= 0);
         create table axb (c17 int not null, c16 text not null);
         create table a_b (id int primary key, unused int, {}); insert into a_b select n, 0, {} from generate_series(0, {}) n",
        each(|n, (ty, ..)| format!("c{n} {ty}")),
        each(|_, (_, old, _)| (*old).into()),
        NEIGHBOURS.len(),
    );
    let tables: Value = json!([{"name": "t", "table": "a_b", "fields": {"all": all}}]);
    let expected =
        format!("select id::text, jsonb_build_object('all', {all}) as document from a_b");
    let rig = Rig::new()
        .schema(&schema, &tables.to_string(), &expected)
        .unprivileged()
        .started();
    let updates = NEIGHBOURS
        .iter()
        .enumerate()
        .map(|(n, (_, _, new))| format!("update a_b set c{n} = {new} where id = {n};"));
    rig.step(&updates.collect::<String>());
    rig.db.run(&format!(
        "update a_b set unused = 1 where id = {}",
        NEIGHBOURS.len()
    ));
    eventually("an update to be skipped", || {
        rig.metric("events_skipped_total") == 1.0
    });
    assert_eq!(rig.gaps(), 0);
}
