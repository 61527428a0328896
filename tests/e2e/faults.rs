//! Faults that disturb one pipeline only. Each must show in status, and mend with no one's help.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::Value;

use crate::harness::*;

fn touch(rig: &Rig) {
    let n = fastrand::u32(..);
    rig.db.run(&format!("update products set name = '{n}' where id <= 20; delete from products where id = (select max(id) from products)"));
}

#[test]
fn the_connector_is_deleted_paused_and_failed() {
    use_connect_cluster();
    let rig = Rig::catalog(100).started();
    let path = format!("/connectors/{}", rig.names().connector());
    for (method, action) in [("DELETE", ""), ("PUT", "/pause"), ("PUT", "/stop")] {
        connect(method, &format!("{path}{action}"), "");
        touch(&rig);
        rig.recovered();
    }
    rig.patch(json!({"connect": {"config": {"producer.override.compression.type": "none-such"}}}));
    mentions(&rig.reason("Capturing", "ConnectorFailed"), &["restarted"]);
    touch(&rig);
    rig.patch(json!({"connect": {"config": null}}));
    rig.recovered();
}

fn kafka_loses_or_garbles_messages(rig: &Rig) {
    let (topic, swept) = (rig.names().changes_topic(), |cause: &str| {
        rig.until(cause, |status| {
            status
                .gap
                .as_ref()
                .is_some_and(|gap| gap.cause.contains(cause))
        });
        rig.recovered();
    });
    let foreign = json!({"op": "c", "after": {"id": 1}, "source": {"schema": "other", "table": "t", "txId": 1, "ts_us": 1}});
    let gap = rig.settled().gap;
    kafka::produce_in_transactions(&topic, &vec![foreign.to_string(); 3]);
    assert_eq!(rig.request("verify").gap, gap);
    kafka::produce(&topic, b"\xff not JSON");
    swept("no change event");

    // A topic that a producer has made again gets its partitions later, just like this one.
    kafka::set_partitions(&topic, 6);
    touch(rig);
    rig.settled();

    let losses: [(fn(&str), _); 2] = [
        (kafka::delete_records, "Kafka removed"),
        (kafka::delete_topic, "was deleted"),
    ];
    for (lose, cause) in losses {
        rig.patch(json!({"consumers": 0}));
        eventually("the indexer to end", || {
            rig.kubectl(&["get", "pods", "-o", "name"]).ok().is_empty()
        });
        let before = kafka::written(&topic);
        touch(rig);
        eventually("the events", || kafka::written(&topic) > before + 20);
        lose(&topic);
        rig.patch(json!({"consumers": 1}));
        swept(cause);
    }
    for topic in [
        topic.clone(),
        rig.names().markers_topic(),
        rig.names()
            .work_topic(&rig.status().live.unwrap().revision.unwrap()),
    ] {
        kafka::delete_topic(&topic);
        touch(rig);
        rig.equal();
        rig.request("verify");
    }
    rig.recovered();
}

/// These share a pipeline. The first needs one that has had no gap.
#[test]
fn the_engine_the_database_and_kafka_each_lose_changes() {
    let rig = Rig::catalog(300).proxied().started();
    an_outage_of_the_engine_is_never_taken_for_a_bad_document(&rig);
    the_publication_is_altered_and_the_slot_dropped(&rig);
    kafka_loses_or_garbles_messages(&rig);
}

fn an_outage_of_the_engine_is_never_taken_for_a_bad_document(rig: &Rig) {
    let (proxy, live) = (&rig.proxies[0], rig.live());
    let replies: [fn() -> Reply; 4] = [
        || Reply::Refuse(429),
        || Reply::FailItems(429, "es_rejected_execution_exception"),
        || Reply::FailItems(503, "unavailable_shards_exception"),
        || Reply::Refuse(500),
    ];
    for (round, reply) in replies.into_iter().enumerate() {
        proxy.on_writes(reply);
        touch(rig);
        proxy.wait_for_faults(3);
        if round == 0 {
            mentions(&rig.reason("Serving", "SearchUnavailable"), &["429"]);
        }
        proxy.heal();
        rig.equal();
    }
    proxy.set(|request| {
        if request.body.len() > 40_000 {
            Reply::Refuse(413)
        } else {
            Reply::Pass
        }
    });
    rig.step("update products set name = 'many'");
    proxy.wait_for_faults(1);

    search::call(
        "PUT",
        &format!("{live}/_settings"),
        json!({"blocks.write": true}),
    );
    touch(rig);
    rig.reason("Serving", "IndexBlocked");
    search::call(
        "PUT",
        &format!("{live}/_settings"),
        json!({"blocks.write": null}),
    );
    let status = rig.recovered();
    assert_eq!(
        (rig.metric("documents_rejected_total"), status.gap),
        (0.0, None)
    );

    search::call("DELETE", &live, "");
    touch(rig);
    mentions(
        &rig.until("the gap", |status| status.gap.is_some())
            .gap
            .unwrap()
            .cause,
        &["deleted"],
    );
    rig.recovered();
}

#[test]
fn a_backfill_sends_a_slow_engine_small_requests() {
    let (rig, sizes) = (
        Rig::catalog(3000).proxied().with(json!({"consumers": 1})),
        Arc::new(Mutex::new(Vec::new())),
    );
    let seen = sizes.clone();
    rig.proxies[0].set(move |request| {
        if !request.writes_documents() {
            return Reply::Pass;
        }
        seen.lock().push(request.body.len());
        Reply::Delay(Duration::from_secs_f64(request.body.len() as f64 / 100e3))
    });
    rig.apply();
    rig.ready();
    rig.equal();
    // The engine takes 100 kB in a second. A range is eight times that.
    let mut sizes = sizes.lock().clone();
    sizes.sort();
    assert!(
        sizes[sizes.len() / 2] < 140_000 && sizes[sizes.len() - 1] < 270_000,
        "{sizes:?}"
    );
}

#[test]
fn bad_documents_are_set_aside_and_a_corrected_row_clears_its_entry() {
    let rig = Rig::new().schema(
        "create table t (id text primary key, n text, extra jsonb, divisor int default 1, copies int default 0)",
        "[{name: t, table: t, columns: [id, n, extra], fields: {ratio: 1 / divisor, body: \"repeat('x', copies)\"}}]",
        "select id, jsonb_build_object('id', id, 'n', n, 'extra', extra, 'ratio', 1, 'body', '') as document from t where id like 'good%'",
    );
    let mappings = json!({"properties": {"n": {"type": "long"}, "extra": {"type": "object"}}});
    let mut rig =
        rig.with(json!({"index": {"mappings": mappings, "settings": {"mapping.total_fields.limit": 30}}})).with_spot_checks().started();
    rig.step(
        "insert into t (id) values ('good 1'), (''), (repeat('i', 513)), ('good 2');
         insert into t (id, n) values ('conflict', 'private words');
         insert into t (id, extra) select 'fields', jsonb_object_agg('f' || n, n) from generate_series(1, 50) n;
         insert into t (id, divisor) values ('zero', 0); insert into t (id, copies) values ('huge', 34000000)",
    );
    let status = rig.until("six rejections", |status| {
        status.live.as_ref().unwrap().rejected == Some(6)
    });
    assert_eq!(
        status.condition("Verified").unwrap().reason,
        "DocumentsRejected"
    );
    assert!(
        !format!("{status:?}{:?}{}", rig.events(), rig.indexers()[0].log())
            .contains("private words")
    );
    mentions(
        &rig.cli(&["rejected"]).ok(),
        &[
            "id is empty",
            "513 bytes",
            "failed to parse",
            "total fields",
            "division by zero",
            "32 MiB",
        ],
    );

    // A spot check draws the rows at both ends of the key, and so the empty id.
    let rejected_at = jiff::Timestamp::now();
    rig.until("a spot check beside these rows", |status| {
        let last = status.spot_check.as_ref();
        last.is_some_and(|last| last.checked_at > rejected_at)
    });

    rig.db.run("delete from t where length(id) in (0, 513); update t set n = '1', extra = null, divisor = 1, copies = 0 where id <> 'conflict'");
    rig.until("one rejection", |status| {
        status.live.as_ref().unwrap().rejected == Some(1)
    });
    let listed: Value = serde_json::from_str(&rig.cli(&["rejected", "-o", "json"]).ok()).unwrap();
    assert_eq!(listed[0]["id"], "conflict");
    rig.request("rebuild");
    rig.reason("Stalled", "DocumentsRejected");
    rig.patch(json!({"cutover": {"maxRejected": 1}}));
    rig.ready();
    rig.db.run("update t set n = '2'");
    rig.expected = rig.expected.replace("good%", "%");
    assert_eq!(rig.recovered().live.unwrap().rejected, Some(0));
}

#[test]
fn a_column_in_use_is_renamed_dropped_and_retyped() {
    let rig = Rig::new().schema(
        "create table t (id int primary key, a text, b int); insert into t values (1, 'x', 1), (2, 'y', 2)",
        "[{name: t, table: t, columns: [id, a, b]}]",
        "select id::text, to_jsonb(t) as document from t",
    );
    let rig = rig.started();
    rig.db
        .run("alter table t rename a to z; update t set z = 'meanwhile'");
    mentions(&rig.reason("SourceValid", "UnknownColumn"), &["public.t.a"]);
    assert_eq!(search::document(&rig.alias, "1")["a"], "x");
    rig.step("alter table t rename z to a");

    // Only a suspension keeps the operator from building anew by itself.
    let live = rig.live();
    rig.patch(json!({"suspend": true}));
    rig.look();
    rig.db
        .run("alter table t alter b type text using 'b' || b; delete from t where id = 2");
    mentions(
        &rig.reason("SourceValid", "ColumnRetyped"),
        &["public.t.b", "rebuild", "long to text"],
    );
    rig.db.run("insert into t values (3, 'z', 'b3')");
    let planned = rig.offline(&["plan", "-o", "json"]).json(0)[0].take();
    mentions(
        &planned["causes"].to_string(),
        &["public.t.b changed", "rebuild"],
    );
    rig.patch(json!({"suspend": null}));
    rig.equal();
    assert_eq!(
        json!(rig.recovered().live.unwrap().revision),
        planned["revision"]
    );
    assert_ne!(rig.live(), live);

    rig.db.run("alter table t drop a; update t set b = 'last'");
    rig.reason("SourceValid", "UnknownColumn");
    rig.patch(json!({"tables": yaml("[{name: t, table: t, columns: [id, b]}]"), "cutover": {"soak": "1h"}}));
    rig.recovered();
}

#[test]
fn a_narrowed_identity_and_a_new_partition_never_break_the_application() {
    let rig = Rig::new().schema(
        "create table p (id int primary key); insert into p values (1), (2);
         create table c (id int primary key, p_id int references p) partition by range (id);
         create table c1 partition of c for values from (0) to (10); insert into c values (1, 1)",
        "[{name: p, table: p, columns: [id]}, {name: cs, table: c, shape: List, value: id}]",
        "select id::text, jsonb_build_object('id', id, 'cs', array(select id from c where p_id = p.id order by id)) as document from p",
    );
    let rig = rig.started();
    rig.db.run("create table c2 partition of c for values from (10) to (20); insert into c values (11, 1); update c set p_id = 2");
    mentions(
        &rig.reason("SourceValid", "ReplicaIdentity"),
        &[r#""c2" REPLICA IDENTITY FULL"#],
    );
    rig.step("alter table c2 replica identity full");
    rig.recovered();

    rig.db.run("alter table c1 replica identity nothing");
    eventually("the table to leave the publication", || {
        rig.db.try_rows("update c set p_id = 1").is_ok()
    });
    rig.reason("SourceValid", "ReplicaIdentity");
    rig.step("alter table c1 replica identity full");
    rig.step("delete from c");
    rig.recovered();
}

fn the_publication_is_altered_and_the_slot_dropped(rig: &Rig) {
    let name = rig.names().database_object();
    for damage in [
        format!("alter publication {name} drop table products"),
        format!("alter publication {name} set (publish = 'insert')"),
        format!("drop publication {name}"),
        format!(
            "select pg_terminate_backend(active_pid, 5000) from pg_replication_slots where slot_name = '{name}'; select pg_drop_replication_slot('{name}')"
        ),
    ] {
        let before = rig.gaps();
        eventually("the damage", || rig.db.try_rows(&damage).is_ok());
        touch(rig);
        rig.until("the gap", |status| {
            status.gap.as_ref().is_some_and(|gap| gap.count > before)
        });
        rig.recovered();
    }
    assert_eq!(
        rig.db.text(&format!(
            "select failover from pg_replication_slots where slot_name = '{name}'"
        )),
        "t"
    );
}

#[test]
fn a_blocked_deletion_says_by_what_and_can_be_abandoned() {
    let rig = Rig::catalog(20)
        .behind("connect", Proxy::to(connect_url()))
        .started();
    let neighbour = Rig::catalog(20);
    rig.proxies[0].set(|_| Reply::Refuse(503));
    rig.delete();
    mentions(
        &rig.reason("Stalled", "DeletionBlocked"),
        &[
            &rig.names().connector(),
            "503",
            "indexpipe.dev/abandon=true",
        ],
    );
    rig.proxies[0].set(|_| Reply::Delay(PATIENCE));
    drop(neighbour.started());
    rig.proxies[0].set(|_| Reply::Refuse(503));
    rig.kubectl(&["annotate", "ixp/p", "indexpipe.dev/abandon=true"])
        .ok();
    rig.wait_until_gone();
    mentions(
        &rig.events().join("\n"),
        &["Warning DeletionAbandoned: Left behind: connector"],
    );
    connect(
        "DELETE",
        &format!("/connectors/{}", rig.names().connector()),
        "",
    );
}

#[test]
fn a_pipeline_whose_connector_was_never_made_is_deleted_at_once() {
    let rig = Rig::catalog(20)
        .with(json!({"connect": {"config": {"driver.options": "-c no_such_setting=1"}}}));
    rig.apply();
    rig.reason("Capturing", "ConnectRefused");
    rig.delete();
    rig.wait_until_gone();
    assert_eq!(rig.published(), 0);
}

#[test]
fn a_pipeline_that_never_reached_kafka_is_deleted_without_it() {
    let rig = Rig::new()
        .items(1)
        .with(json!({"kafka": {"bootstrapServers": "127.0.0.1:1"}}));
    rig.apply();
    rig.reason("Capturing", "KafkaUnavailable");
    rig.delete();
    rig.wait_until_gone();
    assert_eq!(rig.published(), 0);
}

#[test]
fn the_databases_own_output_settings_change_nothing() {
    let rig = Rig::new().schema(
        "create table t (k bytea, i interval, at timestamptz, f float8, primary key (k, i))",
        "[{name: t, table: t, columns: [at, f]}]",
        "select to_json(array[k::text, i::text])::text as id, jsonb_build_object('at', at, 'f', f) as document from t",
    );
    for setting in [
        "bytea_output = escape",
        "intervalstyle = sql_standard",
        "timezone = 'Asia/Seoul'",
        "extra_float_digits = -3",
    ] {
        rig.db
            .run(&format!("alter database {} set {setting}", rig.database));
    }
    let rig = rig.started();
    rig.step(r"insert into t values ('\x00ff41', '1 day 2 hours', now(), 0.1234567890123456)");
    rig.step("update t set f = 0.1234567890123457");
    rig.step("delete from t");
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn a_value_too_large_for_kafka_stops_nothing_for_good() {
    let rig = Rig::new().schema(
        "create table p (id int primary key, body text); create table c (id int primary key, about text); insert into p values (1, 'a')",
        "[{name: p, table: p, columns: [id], fields: {size: length(body)}}, {name: c, table: c, join: {about: body}, aggregates: {n: 'count(*)'}}]",
        "select id::text, jsonb_build_object('id', id, 'size', length(body), 'n', (select count(*) from c where about = body)) as document from p",
    );
    let rig = rig
        .with(json!({"kafka": {"maxMessageSize": "1Mi"}}))
        .started();
    rig.step("update p set body = (select string_agg(md5(n::text), '') from generate_series(1, 100000) n)");
    assert_eq!(rig.gaps(), 0, "events carry keys only from here on");
    rig.step("insert into c select 1, body from p");
    mentions(&rig.recovered().gap.unwrap().cause, &["could not pass"]);
}
