//! Something other than the indexers changes the index.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tokio::sync::Notify;

use crate::harness::*;

/// Writes a document through the alias so often, as an application that knows nothing of versions does.
fn write_plainly(rig: &Rig, id: u32, times: usize) {
    let lines = format!(
        "{}\n{}\n",
        json!({"index": {"_id": id.to_string()}}),
        json!({"id": id, "name": "the application's", "price": 0})
    );
    search::call(
        "POST",
        &format!("{}/_bulk?filter_path=errors", rig.alias),
        lines.repeat(times),
    );
}

#[test]
fn a_document_that_the_application_has_written_takes_changes_and_is_repaired_in_place() {
    let rig = Rig::on(Server::private(&[])).items(20).started();
    let live = rig.live();
    let name_of = |id| search::document(&rig.alias, id)["name"].clone();

    // Each such write raises the version by one, so these lift it far above the tickets.
    for id in 1..=3 {
        write_plainly(&rig, id, 3000);
    }
    rig.db.run("update items set name = 'changed' where id = 1");
    rig.cli(&["wait"]).ok();
    assert_eq!(name_of("1"), "changed");
    mentions(
        &rig.event("ForeignWriter"),
        &["Warning", "Another client is writing", &live],
    );
    rig.recovered();

    write_plainly(&rig, 2, 3000);
    rig.cli(&["reindex", "--id", "2", "--wait"]).ok();
    assert_eq!(name_of("2"), "item 2");

    write_plainly(&rig, 3, 3000);
    rig.request("sweep");
    assert_eq!(name_of("3"), "item 3");

    rig.step("update items set price = price + 1; delete from items where id = 2");
    rig.recovered();
    assert_eq!(rig.live(), live);
    assert!(!rig.events().concat().contains("SourceReplaced"));
}

#[test]
fn a_reindex_removes_copies_that_the_application_has_written_under_other_routes() {
    let rig = Rig::new()
        .items(20)
        .with(json!({"index": {"settings": {"number_of_shards": 4}}}))
        .started();
    for route in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        let path = format!("{}/_doc/1?routing={route}&refresh=true", rig.alias);
        search::call("PUT", &path, json!({"id": 1, "name": "the application's"}));
    }
    let count = || search::call("GET", &format!("{}/_count", rig.alias), "")["count"].clone();
    assert_eq!(count(), 23);

    rig.cli(&["reindex", "--id", "1", "--wait"]).ok();
    assert_eq!(rig.equal(), 20);
}

#[test]
fn spot_checks_find_damage_that_leaves_no_sign() {
    let rig = Rig::new()
        .items(3000)
        .proxied()
        .with_spot_checks()
        .started();
    let status = rig.until("a spot check", |status| status.spot_check.is_some());
    assert_eq!((status.drift, status.gap), (None, None));

    // The engine seems to take the writes of one document in a hundred, and does not.
    let cause = rig.swept_after(|| {
        rig.proxies[0].on_writes(|| Reply::DropItems);
        rig.db.run("update items set price = 0 where id % 100 = 0");
        rig.cli(&["wait"]).ok();
        rig.proxies[0].heal();
    });
    mentions(&cause, &["differed from the source"]);
    mentions(
        &rig.event("DriftFound"),
        &["Warning", "A spot check compared", "likeliest cause"],
    );

    // One document is enough if it has just been written.
    let cause = rig.swept_after(|| write_plainly(&rig, 9999, 1));
    mentions(&cause, &["another client is writing"]);
    let drift = rig.status().drift.unwrap();
    assert_eq!((drift.count, drift.extra), (2, 1));

    let labels = format!(r#"{{pipeline="{}/p""#, rig.namespace);
    let metric = |name: &str| operator()[0].metric(&format!("indexpipe_{name}{labels}"));
    assert_eq!(metric("drifts_total"), 2.0);
    assert!(metric("spot_check_documents") > 0.0);
    mentions(
        &rig.cli(&["status", "p"]).ok(),
        &["Last spot check", "Last drift"],
    );
}

#[test]
fn lost_documents_are_found_behind_a_selective_filter_and_among_outlying_keys() {
    // The 40 documents that go lie in a narrow cluster, with a lone row far out on each side of it.
    let schema = "create table items (id bigint primary key, is_shown bool);
        insert into items select n, n % 100 = 0 from generate_series(1, 200000) n;
        insert into items select 1e12 + n, true from generate_series(1, 40) n;
        insert into items values (1e12 - 1e6, false), (1e12 + 1e6, false), (1e18, true)";
    let tables = "[{name: item, table: items, where: is_shown, columns: [id]}]";
    let expected =
        "select id::text, jsonb_build_object('id', id) as document from items where is_shown";
    let rig = Rig::new()
        .schema(schema, tables, expected)
        .unprivileged()
        .with_spot_checks()
        .started();
    rig.until("a spot check", |status| status.spot_check.is_some());

    let cluster = json!({"query": {"range": {"id": {"gt": 1e12, "lt": 2e12}}}});
    rig.swept_after(|| {
        let answer = search::call("POST", &format!("{}/_delete_by_query", rig.alias), cluster);
        assert_eq!(answer["deleted"], 40);
    });
}

#[test]
fn no_command_reports_success_for_a_write_that_an_ingest_pipeline_drops() {
    let rig = Rig::new().items(5);
    let drop_free_items = json!({"processors": [{"drop": {"if": "ctx.price == 0"}}]});
    search::call(
        "PUT",
        &format!("_ingest/pipeline/{}", rig.namespace),
        drop_free_items,
    );
    let spec = json!({
        "index": {"settings": {"default_pipeline": rig.namespace}},
        "verification": {"ignoreFields": ["language"]},
    });
    let rig = rig.with(spec).started();

    rig.db.run("update items set price = 0 where id = 1");
    for command in [
        &["wait"][..],
        &["reindex", "--id", "1", "--wait"],
        &["sweep", "--wait"],
    ] {
        assert_eq!(rig.cli(command).code, 4, "{command:?}");
    }
    mentions(
        &rig.cli(&["rejected"]).text,
        &["ingest pipeline has dropped"],
    );
    assert!(search::document(&rig.alias, "1").is_null());
    rig.step("update items set price = 1 where id = 1");
}

#[test]
fn a_document_that_a_held_request_brings_back_is_deleted_again() {
    let rig = Rig::new()
        .items(3000)
        .proxied()
        .with_spot_checks()
        .started();
    // The engine forgets a delete's version after this time. Zero saves the test a minute's wait.
    search::call(
        "PUT",
        &format!("{}/_settings", rig.live()),
        json!({"gc_deletes": "0s"}),
    );

    let (release, is_first) = (Arc::new(Notify::new()), AtomicBool::new(true));
    let held = release.clone();
    rig.proxies[0].on_writes(move || match is_first.swap(false, Relaxed) {
        true => Reply::Hold(held.clone()),
        false => Reply::Pass,
    });
    rig.step("update items set name = 'held' where id = 7");
    rig.step("delete from items where id = 7");

    let cause = rig.swept_after(|| {
        release.notify_one();
        eventually("the document to come back", || {
            !search::document(&rig.alias, "7").is_null()
        });
    });
    mentions(&cause, &["a delayed request has undone a delete"]);
}

#[test]
fn another_analyser_is_reported_until_the_index_is_rebuilt() {
    let rig = Rig::new().items(20).started();
    let live = rig.live();
    search::call("POST", &format!("{live}/_close"), "");
    let analysis = json!({"analysis": {"analyzer": {"default": {"type": "keyword"}}}});
    search::call("PUT", &format!("{live}/_settings"), analysis);
    search::call("POST", &format!("{live}/_open"), "");

    mentions(
        &rig.reason("Verified", "IndexAltered"),
        &[&live, "analysers", "indexpipe rebuild"],
    );
    rig.reason("Ready", "IndexAltered");
    rig.step("update items set price = 0");

    rig.cli(&["rebuild"]).ok();
    rig.until("another index", |status| {
        status.live.as_ref().is_some_and(|now| now.index != live)
    });
    rig.recovered();
    assert_eq!(
        search::count(&rig.alias, json!({"match": {"name": "item"}})),
        Some(20)
    );
}
