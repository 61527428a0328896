//! Once for each text.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use super::*;

/// Searches until told to stop, and gives the answers that were no full page of neighbours.
fn keep_searching(alias: &str) -> impl FnOnce() -> Vec<String> + use<> {
    let (path, search) = (
        format!("{alias}/_search"),
        json!({"query": knn(WORDS), "size": 3, "_source": false}),
    );
    let (stop, stopped) = mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        let mut failures = Vec::new();
        while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            let (_, answer) = search::send("POST", &path, &search);
            failures.extend((answer.matches("\"_id\"").count() != 3).then_some(answer));
        }
        failures
    });
    move || {
        drop(stop);
        thread.join().unwrap()
    }
}

/// Tells `note` what each step has cost.
pub fn pay_once(products: u64, note: impl Fn(&str, usize)) {
    let model = Model::new();
    let mut rig = shop(Rig::new(), &model, products).with(json!({"consumers": 2}));
    let costs = |step: &str, texts: u64| {
        let paid = model.paid();
        note(step, paid.len());
        assert_eq!(
            paid.len() as u64,
            texts,
            "{step}: {:?}",
            &paid[..paid.len().min(5)]
        );
    };
    let estimate = |rig: &Rig| rig.offline(&["plan", "-o", "json"]).json(0)[0].take();
    // One has no text, and one has another's.
    rig.db
        .run("update products set (name, description, brand_id) = ('', null, null) where id = 7");
    rig.db.run("update products set (name, description, brand_id) = ('Model 6', 'Wooden chess set', 1) where id = 8");
    rig.db.run("analyze");
    let first_estimate = estimate(&rig)["embeddings"][0]["texts"].as_u64().unwrap();
    assert!(
        first_estimate.abs_diff(products - 2) <= products / 100,
        "{first_estimate}"
    );
    rig.apply();
    let first = rig.holds(&["Ready", "Verified"]).live.unwrap().index;
    costs("The first load", products - 2);
    rig.wait_for_indexers(2);
    assert_eq!(rig.metric("embedding_texts_total") as u64, products - 2);
    assert!(rig.metric("embedding_tokens_total") as u64 > 4 * products);

    rig.indexers().iter().for_each(|pod| pod.signal("KILL"));
    rig.db.run("update products set price = price + 1");
    drained(&rig);
    costs("A restart, and a new price for each", 0);
    rig.request("rebuild");
    assert_ne!(
        rig.until("the cut-over", |status| status.previous.is_some())
            .live
            .unwrap()
            .index,
        first
    );
    let found = rig.request("verify").verification.unwrap();
    assert_eq!(
        (
            found.checked as u64,
            found.missing,
            found.extra,
            found.mismatched
        ),
        (products, 0, 0, 0)
    );
    rig.assert_sweep_finds_nothing();
    costs("A rebuild, a verification and a sweep", 0);

    // The model is slow, so both revisions find the text missing.
    model.set(|_| Reply::Delay(Duration::from_secs(2)));
    rig.db
        .run("update products set description = 'Brass telescope' where id = 9");
    drained(&rig);
    eventually("the former revision's vector", || has_vector(&first, "9"));
    costs("One description, with two revisions running", 1);
    model.heal();
    right(&rig);

    rig.spec["tables"][0]["where"] = "price > 0".into();
    assert_eq!(estimate(&rig)["embeddings"][0]["texts"], 0);
    rig.spec["tables"][0]["where"] = Value::Null;
    let (other, live, failed_searches) = (Model::new(), rig.live(), keep_searching(&rig.alias));
    rig.spec["embeddings"][0]["url"] = other.url().into();
    assert_eq!(estimate(&rig)["inPlace"], json!(["embeddings.vector.url"]));
    rig.spec["embeddings"][0]["model"] = model::OTHER.into();
    let planned = estimate(&rig);
    assert_eq!(
        planned["causes"],
        json!(["embedding vector changes in model"])
    );
    assert_eq!(planned["embeddings"][0]["texts"], first_estimate);
    rig.apply();
    assert_ne!(rig.ready().live.unwrap().index, live);
    assert_eq!(failed_searches(), NOTHING);
    assert_eq!(other.paid().len() as u64, products - 2);

    // The way back stays current, from the server that the spec no longer names.
    rig.db
        .run("update products set description = 'Silk scarf' where id = 9");
    right_by(&rig, &rig.alias, |texts| {
        model::vectors(model::OTHER, texts)
    });
    drained(&rig);
    let wanted = model::vectors(model::NAME, &["Item 9\nSilk scarf\nSouth"]).pop();
    eventually("the former model's vector", || {
        model::numbers(&search::document(&live, "9")["vector"]) == wanted
    });
    costs(
        "A change of model, and one description, at the former model",
        1,
    );
    rig.delete();
    rig.ends_clean();
    assert!(!search::exists(&rig.names().vector_cache_index()));
}

#[test]
fn an_estimate_looks_at_the_whole_table() {
    let rig = shop(Rig::new(), &Model::new(), 10_000);
    rig.db.run(
        "update products set (name, description, brand_id) = (null, null, null) where id % 10 = 0",
    );
    // PostgreSQL would count the new rows twice if it heard of them after the analysis.
    rig.db.run("select pg_stat_force_next_flush()");
    rig.db.run("analyze");
    let earlier = tempfile::NamedTempFile::new().unwrap();
    let mut halved = yaml(&rig.manifest());
    halved["spec"]["tables"][0]["where"] = "id <= 5000".into();
    std::fs::write(&earlier, halved.to_string()).unwrap();
    let planned = rig
        .offline(&[
            "plan",
            "-o",
            "json",
            "--from",
            earlier.path().to_str().unwrap(),
        ])
        .json(0);
    let cost = &planned[0]["embeddings"][0];
    assert_eq!(
        [&cost["texts"], &cost["withoutText"], &cost["sampledRows"]],
        [4500, 1000, 2000]
    );
}

#[test]
fn each_text_is_paid_for_once() {
    pay_once(200, |_, _| ());
}
