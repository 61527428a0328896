//! Indexers, Kafka, Kafka Connect and the search engine.

use super::*;

#[test]
#[ignore = "make chaos"]
fn each_service_is_killed_and_comes_back() {
    let rig = Rig::catalog(500).with(json!({"consumers": 2})).started();
    for (service, kind, reasons) in [
        (
            "kafka",
            "Capturing",
            &["KafkaUnavailable", "MarkersMissing"][..],
        ),
        ("connect", "Capturing", &["ConnectUnavailable"]),
        ("search", "Serving", &["SearchUnavailable"]),
    ] {
        let writers = steady_writes(&rig, 500);
        writers.wait_for_more(40);
        stack(&["kill", service]);
        says(&rig, kind, reasons);
        stack(&["start", service]);
        drop(writers);
        if service == "kafka" {
            markers_are_seen_as_they_come(&rig);
        }
        rig.recovered();
    }
}

/// Status must not say that markers are missing while they pile up in their topic.
fn markers_are_seen_as_they_come(rig: &Rig) {
    let markers = || kafka::written(&rig.names().markers_topic());
    rig.equal();
    let before = markers();
    rig.holds(&["Capturing"]);
    assert!(
        markers() - before < 20,
        "{} markers went unseen",
        markers() - before
    );
}

#[test]
#[ignore = "make chaos"]
fn a_frozen_indexer_cannot_undo_a_delete() {
    let rig = Rig::catalog(100)
        .with(json!({"consumers": 2}))
        .proxied()
        .started();
    let (proxy, pods) = (&rig.proxies[0], rig.wait_for_indexers(2));
    search::call(
        "PUT",
        &format!("{}/_settings", rig.alias),
        json!({"gc_deletes": "1s"}),
    );
    // Whichever has the batch is frozen with a document in hand, whose delete the engine then forgets.
    proxy.on_writes(|| Reply::Refuse(503));
    rig.db.run("update products set name = 'old'");
    eventually("both to hold a batch", || {
        pods.iter()
            .all(|pod| pod.metric("indexpipe_retries_total") > 0.0)
    });
    pods[0].signal("STOP");
    let frozen_at = std::time::Instant::now();
    proxy.heal();
    rig.step("delete from products where id <= 50");
    rig.request("verify");
    // No gc_deletes that a spec may set lets the engine forget sooner, and an indexer relies on that.
    eventually("its batch to be late", || {
        frozen_at.elapsed().as_secs() > 30
    });
    pods[0].signal("CONT");
    let written = pods[0].metric("indexpipe_documents_written_total");
    eventually("it to finish its batch", || {
        pods[0].metric("indexpipe_documents_written_total") > written
            || pods[0].log().contains("recovered")
    });
    assert_eq!(rig.request("verify").verification.unwrap().extra, 0);

    pods.iter().for_each(|pod| pod.signal("STOP"));
    rig.patch(json!({"cutover": {"maxLag": "20s"}}));
    rig.db.run("delete from products where id <= 60");
    says(&rig, "Fresh", &["Lagging"]);
    pods.iter().for_each(|pod| pod.signal("CONT"));
    rig.recovered();
}

#[test]
#[ignore = "make chaos"]
fn a_write_lands_and_its_answer_never_comes() {
    let rig = Rig::catalog(100).proxied().started();
    rig.proxies[0].on_writes(|| Reply::Swallow);
    rig.step("update products set name = 'landed' where id = 1");
    rig.db.run("delete from products where id = 1");
    says(&rig, "Serving", &["SearchUnavailable"]);
    rig.proxies[0].heal();
    assert_eq!(rig.recovered().live.unwrap().rejected, Some(0));
}
