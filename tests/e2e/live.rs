//! From `kubectl apply` to a live index, and back to nothing.

use crate::harness::*;

#[test]
fn the_catalog_example_applies_unchanged_and_leaves_nothing_behind() {
    use_connect_cluster();
    let mut rig = Rig::catalog(1000);
    (rig.name, rig.alias) = ("products".into(), "products".into());
    // `make demo` leaves a pipeline that has this alias.
    run("kubectl", &["-n", "demo", "delete", "ixp", "--all"], "").ok();
    search::behind("products")
        .iter()
        .for_each(|index| drop(search::send("DELETE", index, "")));
    rig.secret(
        "catalog-db",
        json!({"uri": rig.db.uri, "replicaUri": format!("{}/{}", env("PG_REPLICA_URI"), rig.database)}),
    );
    let mut file = std::fs::read_to_string("examples/catalog/pipeline.yaml").unwrap();
    if env("SEARCH_ENGINE") == "elasticsearch" {
        file = file.replace("scaled_float, scaling_factor: 100", "double");
    }
    run("kubectl", &["-n", &rig.namespace, "apply", "-f", "-"], file).ok();
    rig.kubectl(&[
        "wait",
        "ixp/products",
        "--for=condition=Ready",
        "--timeout=180s",
    ])
    .ok();
    let live = rig.recovered().live.unwrap();
    assert_eq!(
        search::behind("products"),
        [format!("products-{}", live.revision.unwrap())]
    );
    rig.until("the count", |status| {
        status.live.as_ref().unwrap().documents == Some(980)
    });
    let merges_on_refresh =
        search::call("GET", "products/_settings/*.merge_on_flush.enabled", "").to_string();
    assert_eq!(
        merges_on_refresh.contains("false"),
        !search::is_elasticsearch()
    );
    mentions(
        &rig.kubectl(&["get", "ixp"]).ok(),
        &["READY", "True", &live.index, "980"],
    );
    mentions(
        &rig.kubectl(&["describe", "ixp"]).ok(),
        &["BackfillFinished", "AliasMoved", "Wal Budget"],
    );

    for change in [
        "update product_variants set price = 0.5 where id = 11",
        "delete from product_variants where id = 21",
        "update product_variants set product_id = 4 where id = 31",
        "update products set status = 'discontinued' where id = 7",
        "update products set status = 'active' where id in (7, 50)",
        "update categories set parent_id = 2 where id = 11",
        "update categories set name = 'renamed' where parent_id is null",
        "delete from products where id = 9",
    ] {
        rig.step(change);
    }
    assert_eq!(rig.gaps(), 0);

    let connector = format!("/connectors/{}", rig.names().connector());
    eventually("stored offsets", || {
        connect("GET", &format!("{connector}/offsets"), "").1["offsets"] != json!([])
    });
    let config = connect("GET", &format!("{connector}/config"), "").1;
    rig.kubectl(&["delete", "ixp", "products", "--timeout=180s"])
        .ok();
    assert_eq!(
        (rig.published(), connect("GET", &connector, "").0),
        (0, 404)
    );
    eventually("the topics to go", || {
        kafka::topics(&rig.names().connector()).is_empty()
    });
    // Offsets can be read only through a connector of that name.
    let stopped =
        json!({"name": rig.names().connector(), "config": config, "initial_state": "STOPPED"});
    assert_eq!(connect("POST", "/connectors", &stopped.to_string()).0, 201);
    assert_eq!(
        connect("GET", &format!("{connector}/offsets"), "").1["offsets"],
        json!([])
    );
    connect("DELETE", &connector, "");
    assert_eq!(rig.equal(), 980, "the index is retained");
    search::call("DELETE", &live.index, "");
}

/// These share a pipeline. The first counts its events, and the last deletes it.
#[test]
fn a_running_pipeline_skips_scales_mends_and_rests() {
    let rig = Rig::catalog(100).started();
    an_unused_column_reaches_neither_kafka_nor_the_index(&rig);
    scaling_under_load_rebuilds_nothing(&rig);
    what_drifts_is_restored(&rig);
    a_suspended_pipeline_keeps_indexing_and_changes_nothing(&rig);
}

fn an_unused_column_reaches_neither_kafka_nor_the_index(rig: &Rig) {
    let before = search::writes(&rig.alias);
    let recorded = kafka::record(&rig.names().changes_topic());
    rig.db.run("update products set view_count = 424242; alter table products add column note text default 'x'");
    eventually("the events to be skipped", || {
        rig.metric("events_skipped_total") == 100.0
    });
    assert_eq!(search::writes(&rig.alias), before);
    assert!(recorded().iter().all(|event| !event.contains("view_count")));
    rig.step("update products set name = 'new', note = 'y' where id = 1");
    assert_eq!((search::writes(&rig.alias), rig.gaps()), (before + 1, 0));
}

#[test]
fn a_backfill_survives_writes_and_a_killed_indexer() {
    let rig = Rig::catalog(8000).with(json!({"consumers": 2, "backfill": {"rowsPerSecond": 1000}}));
    let writers = Writers::start(&rig.db, 2, 60, |random| catalog::edit(random, 8000));
    rig.apply();
    rig.until("the middle of the backfill", |status| {
        let progress = status
            .shadow
            .as_ref()
            .and_then(|shadow| shadow.progress.as_ref());
        progress.is_some_and(|progress| progress.task == "Backfill" && progress.rows > 0)
    });
    rig.wait_for_indexers(2)[0].signal("KILL");
    assert!(
        search::behind(&rig.alias).is_empty(),
        "a partial index is never served"
    );
    rig.ready();
    drop(writers);
    rig.recovered();
    assert_eq!(rig.gaps(), 0);
}

fn scaling_under_load_rebuilds_nothing(rig: &Rig) {
    let (live, writers) = (
        rig.live(),
        Writers::start(&rig.db, 2, 100, |random| catalog::edit(random, 100)),
    );
    for consumers in [3, 0, 1] {
        rig.kubectl(&["scale", "ixp/p", &format!("--replicas={consumers}")])
            .ok();
        rig.wait_for_indexers(consumers);
        rig.until("the scale subresource", |status| {
            status.consumers == Some(consumers as i32)
        });
        writers.wait_for_more(100);
    }
    drop(writers);
    let status = rig.recovered();
    assert_eq!((rig.live(), status.shadow, status.gap), (live, None, None));
}

fn what_drifts_is_restored(rig: &Rig) {
    let (names, live) = (rig.names(), rig.status().live.unwrap());
    let (child, config) = (
        names.indexer(&live.revision.unwrap()),
        format!("/connectors/{}/config", names.connector()),
    );
    let wanted = connect("GET", &config, "").1;
    connect("PATCH", &config, r#"{"poll.interval.ms": "999"}"#);
    rig.kubectl(&[
        "delete",
        &format!("deployment/{child}"),
        &format!("configmap/{child}"),
    ])
    .ok();
    search::call(
        "DELETE",
        &format!("{}/_alias/{}", live.index, rig.alias),
        "",
    );
    search::call(
        "PUT",
        &format!("{}/_settings", live.index),
        json!({"refresh_interval": "-1"}),
    );
    eventually("the connector's configuration", || {
        connect("GET", &config, "").1 == wanted
    });
    rig.step("update products set name = 'after the drift'");
    rig.recovered();
    assert_eq!(search::behind(&rig.alias), [live.index]);

    // The operator keeps a copy of each, which an edit must outdate, even one that takes it out of the watch.
    let deployment = format!("deployment/{child}");
    let get = |path: &str| {
        rig.kubectl(&["get", &deployment, "-o", &format!("jsonpath={{{path}}}")])
            .ok()
    };
    rig.kubectl(&["scale", &deployment, "--replicas=0"]).ok();
    eventually("the replicas", || get(".spec.replicas") == "1");
    rig.kubectl(&["label", &deployment, "app.kubernetes.io/managed-by-"])
        .ok();
    eventually("the label", || {
        get(".metadata.labels").contains("managed-by")
    });
}

fn a_suspended_pipeline_keeps_indexing_and_changes_nothing(rig: &Rig) {
    let live = rig.live();
    rig.patch(json!({"suspend": true, "index": {"settings": {"number_of_shards": 2}}}));
    rig.reason("Ready", "Suspended");
    rig.step("update products set name = 'while suspended'");
    assert_eq!(rig.status().shadow, None);
    rig.delete();
    rig.wait_until_gone();
    assert_eq!((rig.published(), search::exists(&live)), (0, false));
}

#[test]
fn a_pipeline_applied_again_adopts_its_retained_index() {
    let policy = json!({"deletionPolicy": "Retain", "cutover": {"rollbackWindow": "1s"}});
    let mut rig = Rig::catalog(100).with(policy).started();
    // The new pipeline is not told of this rebuild, which changes the index's name.
    let first = rig.live();
    rig.request("rebuild");
    eventually("the first index to go", || !search::exists(&first));
    let live = rig.live();
    rig.delete();
    rig.wait_until_gone();
    rig.db
        .run("delete from products where id < 5; update products set name = 'meanwhile'");
    rig.spec["deletionPolicy"] = "Delete".into();
    rig.apply();
    rig.recovered();
    assert_eq!(rig.live(), live);
}
