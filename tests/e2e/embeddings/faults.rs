//! A model that is away, slow, or refuses.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indexpipe::api::Status;
use parking_lot::Mutex;

use super::*;

fn awaiting(rig: &Rig, documents: i64) -> Status {
    rig.until("the queue", |status| {
        status.live.as_ref().and_then(|live| live.awaiting_vectors) == Some(documents)
    })
}

fn reprice(rig: &Rig, id: &str, price: f64) -> Value {
    rig.db.run(&format!("update products set price = {price}"));
    within(patience(), "the price", || {
        Some(search::document(&rig.alias, id))
            .filter(|document| document["price"] == price)
            .ok_or("the old one".into())
    })
}

#[test]
fn an_outage_holds_up_vectors_and_the_gate_and_nothing_else() {
    let model = Model::new();
    let rig = shop(Rig::new(), &model, 20).with(json!({"cutover": {"maxLag": "15s"}}));
    rig.apply();
    let first = rig.ready().live.unwrap().index;

    model.set(|_| Reply::Swallow);
    rig.db
        .run("update products set description = 'Brass telescope' where id <= 3");
    model.proxy.wait_for_faults(1);
    assert!(reprice(&rig, "4", 7.5)["vector"].is_array());
    let changed = reprice(&rig, "1", 8.5);
    assert!(changed["description"] == "Brass telescope" && changed.get("vector").is_none());

    // Its claim on those texts lapses with it.
    model.set(|_| Reply::Refuse(503));
    rig.indexers()[0].signal("KILL");
    mentions(
        &rig.reason("Fresh", "ModelUnavailable"),
        &["3 documents", "wait for a vector", "503"],
    );
    let explained = rig.cli(&["explain", "1", "-o", "json"]).json(3);
    assert_eq!(explained["verdict"], "OnItsWay");
    mentions(
        explained["message"].as_str().unwrap(),
        &["waited for a vector", "503"],
    );
    assert_eq!(
        rig.cli(&["explain", "4", "-o", "json"]).json(0)["verdict"],
        "Current"
    );

    // A text that is put back has its vector at once, and a document that has gone waits for none.
    rig.db
        .run("update products set description = 'Stainless steel frying pan' where id = 2");
    rig.db.run("delete from products where id = 3");
    assert_eq!(awaiting(&rig, 1).live.unwrap().rejected, Some(0));
    assert!(has_vector(&rig.alias, "2"));
    let verified = rig.cli(&["verify", "--wait"]);
    assert_eq!(verified.code, 3, "{}", verified.text);
    mentions(
        &verified.text,
        &["0 mismatched", "1 document waits for a vector"],
    );

    rig.request("rebuild");
    mentions(&rig.reason("Ready", "ModelUnavailable"), &["1 document "]);
    assert_eq!(search::behind(&rig.alias), [first.as_str()]);
    model.heal();
    assert_ne!(
        rig.holds(&["Ready", "Fresh", "Verified"])
            .live
            .unwrap()
            .index,
        first
    );
    right(&rig);
}

#[test]
fn a_refused_text_rejects_its_document_and_a_server_that_refuses_all_rejects_none() {
    let model = Model::new();
    let mut rig = shop(Rig::new(), &model, 40);
    edit(
        &mut rig,
        json!({"apiKey": {"secret": "models", "key": "apiKey"}, "maxCharacters": 80, "batchSize": 8, "shorten": true}),
    );
    mentions(
        &rig.reason("Stalled", "SecretMissing"),
        &["40 documents", "Secret models"],
    );
    let picky = |call: &model::Call| match () {
        _ if call.authorization != "Bearer right-key" => {
            Reply::Text(401, format!("Bad {}", call.authorization))
        }
        _ if call.body.get("dimensions").is_some() => {
            Reply::Text(400, "dimensions is not supported".into())
        }
        _ if call.texts.iter().any(|text| text.contains("forbidden")) => {
            Reply::Text(400, "a forbidden word".into())
        }
        _ if call.texts.iter().any(|text| text.contains("crash")) => Reply::Refuse(500),
        _ => Reply::Pass,
    };
    model.set(picky);
    rig.secret("models", json!({"apiKey": "wrong-key"}));
    mentions(
        &rig.reason("Stalled", "ModelLoginFailed"),
        &["401", "apiKey"],
    );
    rig.secret("models", json!({"apiKey": "right-key\n"}));
    rig.ready();

    model.paid();
    rig.db.run(
        "update products set description = case id when 11 then 'forbidden' when 12 then 'crash'
            when 13 then repeat('é', 9000) else 'new' end where id > 10",
    );
    rig.until("two rejected", |status| {
        status
            .live
            .as_ref()
            .is_some_and(|live| (live.rejected, live.awaiting_vectors) == (Some(2), Some(0)))
    });
    assert!(
        model
            .paid()
            .contains(&format!("Item 13\n{}", "é".repeat(72)))
    );
    assert!((13..=40).all(|id| has_vector(&rig.alias, &id.to_string())));
    assert!(reprice(&rig, "11", 7.5).get("vector").is_none());
    mentions(&rig.cli(&["rejected"]).text, &["11", "a forbidden word"]);
    assert_eq!(
        rig.cli(&["explain", "11", "-o", "json"]).json(4)["verdict"],
        "Rejected"
    );

    rig.db
        .run("update products set description = 'new' where id in (11, 12)");
    rig.until("no rejection", |status| {
        status
            .live
            .as_ref()
            .is_some_and(|live| live.rejected == Some(0))
    });
    let rejections = rig.metric("documents_rejected_total");

    // A server that fails by turns, as two behind one address may, has refused no text.
    let requests = AtomicU32::new(0);
    model.set(move |call| {
        if requests.fetch_add(1, Relaxed).is_multiple_of(2) {
            Reply::Refuse(500)
        } else {
            picky(call)
        }
    });
    rig.db
        .run("update products set description = 'by turns' where id > 10");
    right(&rig);

    model.set(|_| Reply::Text(400, "out of credit for right-key".into()));
    rig.db
        .run("update products set description = 'newer' where id > 10");
    mentions(
        &rig.reason("Fresh", "ModelRefused"),
        &["refuses any text", "out of credit"],
    );
    assert_eq!(rig.metric("documents_rejected_total"), rejections);
    let told = format!(
        "{:?} {:?} {}",
        rig.status(),
        rig.events(),
        rig.indexers()[0].log()
    );
    assert!(
        !told.contains("-key") && !told.contains("forbidden"),
        "{told}"
    );

    let calls = Arc::new(Mutex::new(Vec::new()));
    let noted = calls.clone();
    model.set(move |call| {
        noted.lock().push(Instant::now());
        if noted.lock().len() == 1 {
            Reply::Throttle(12)
        } else {
            picky(call)
        }
    });
    right(&rig);
    let calls = calls.lock().clone();
    assert!(calls[1] - calls[0] >= Duration::from_secs(12));
    rig.holds(&["Ready", "Fresh", "Verified"]);
}

#[test]
fn no_vector_is_lost_to_a_bad_one_in_its_batch_or_to_a_fan_out_that_is_cut_off() {
    // The real model would only make this slower.
    let stand_in = |text: &str| vec![1.0, text.len() as f32];
    let model = Model::new();
    model.set(move |call| {
        let numbers = |text: &str| {
            if text.contains("NaN") {
                json!([null, 1])
            } else {
                json!(stand_in(text))
            }
        };
        let data: Value = call
            .texts
            .iter()
            .map(|text| json!({"embedding": numbers(text)}))
            .collect();
        Reply::Answer(json!({"data": data}))
    });
    let mut rig = shop(Rig::new().proxied(), &model, 1100);
    rig.db
        .run("update products set description = 'NaN' where id = 9");
    edit(&mut rig, json!({"dimensions": 2}));
    mentions(
        &rig.reason("Stalled", "DocumentsRejected"),
        &["1 document "],
    );
    assert_eq!(model.paid().len(), 1100);
    rig.db.run("delete from products where id = 9");
    rig.ready();

    let is_for_the_queue = |request: &Request| {
        request.path.contains("/_bulk")
            && String::from_utf8_lossy(&request.body).contains("Waiting")
    };
    rig.proxies[0].set(move |request| {
        if is_for_the_queue(request) {
            Reply::Refuse(503)
        } else {
            Reply::Pass
        }
    });
    rig.db
        .run("update brands set name = 'North by northwest' where id = 1");
    rig.proxies[0].wait_for_faults(1);
    let indexer = rig.indexers().remove(0);
    indexer.signal("KILL");
    rig.proxies[0].heal();
    right_by(&rig, &rig.alias, |texts| {
        texts.iter().copied().map(stand_in).collect()
    });
}

#[test]
fn two_models_fail_apart_and_the_embeddings_can_go_again() {
    let (model, private) = (Model::new(), Proxy::to(env("MODEL_URL")).with_tls());
    let mut rig = shop(Rig::new(), &model, 6);
    let url = format!("{}/v1/embeddings", private.url);
    let second = json!({"field": "of.name", "input": ["name"], "url": url, "model": model::OTHER, "dimensions": 32, "shorten": true});
    rig.spec["embeddings"].as_array_mut().unwrap().push(second);
    rig.apply();
    mentions(
        &rig.reason("Stalled", "ModelRefused"),
        &["not trusted", "tls.ca"],
    );
    let index = rig.status().shadow.unwrap().index;
    eventually("the first model's vector", || has_vector(&index, "1"));

    rig.secret("keys", json!({"ca": pem("ca.crt")}));
    rig.spec["embeddings"][1]["tls"] = json!({"ca": key("ca")});
    rig.apply();
    assert_eq!(rig.holds(&["Ready", "Verified"]).live.unwrap().index, index);
    assert_eq!(
        search::document(&index, "1")["of.name"]
            .as_array()
            .map(Vec::len),
        Some(32)
    );
    assert_eq!(model.paid().len(), 6);

    rig.spec["embeddings"].take();
    rig.apply();
    assert_eq!(rig.ready().live.unwrap().awaiting_vectors, None);
    assert!(!has_vector(&rig.alias, "1"));
}

fn cut_texts(rig: &Rig) -> String {
    rig.kubectl(&["get", "ixp/p", "-o", "jsonpath={.status.live.cutTexts}"])
        .ok()
}

#[test]
fn a_text_that_is_too_long_for_the_model_is_cut_further_and_counted() {
    const MOST: usize = 4000;
    let model = Model::new();
    model.set(
        |call| match call.texts.iter().any(|text| text.chars().count() > MOST) {
            true => Reply::Text(400, "the input is longer than the model's context".into()),
            false => Reply::Pass,
        },
    );
    let rig = shop(Rig::new(), &model, 8);
    rig.db
        .run("update products set description = repeat('雨伞很好用。', 1166) where id = 1");
    rig.apply();
    let status = rig.until("the first index", |status| {
        status.live.is_some() || status.condition("Stalled").is_some()
    });
    assert_eq!(status.live.unwrap().rejected, Some(0));
    let cut = model
        .paid()
        .into_iter()
        .find(|text| text.contains("雨伞"))
        .unwrap();
    assert!((MOST / 2..=MOST).contains(&cut.chars().count()));
    let has_its_vector = || {
        model::numbers(&search::document(&rig.alias, "1")["vector"])
            == model::vectors(model::NAME, &[&cut]).pop()
    };
    assert!(has_its_vector());
    eventually("it to be counted", || cut_texts(&rig) == "1");
    rig.assert_sweep_finds_nothing();
    assert_eq!(model.paid(), NOTHING);

    // With the cache gone, the same cut is found again.
    search::call("DELETE", &rig.names().vector_cache_index(), "");
    rig.until("the gap", |status| status.gap.is_some());
    eventually("the same cut", || model.paid().contains(&cut));
    drained(&rig);
    assert!(has_its_vector());

    rig.db
        .run("update products set description = 'short' where id = 1");
    eventually("none to be counted", || cut_texts(&rig) == "0");
}

#[test]
fn a_missing_vector_is_its_texts_fault_and_vectors_need_no_numbers() {
    let model = Model::new();
    let vector_of = |text: &str| vec![text.bytes().map(f32::from).sum(); 384];
    let requests = Arc::new(AtomicU32::new(0));
    let counted = requests.clone();
    model.set(move |call| {
        counted.fetch_add(1, Relaxed);
        let answered = call.texts.iter().filter(|text| !text.contains("unheard"));
        let data: Vec<_> = answered
            .map(|text| json!({"index": 0, "embedding": vector_of(text)}))
            .collect();
        Reply::Answer(json!({"data": data}))
    });
    let rig = shop(Rig::new(), &model, 200);
    rig.apply();
    rig.ready();
    right_by(&rig, &rig.alias, |texts| {
        texts.iter().map(|text| vector_of(text)).collect()
    });
    assert!(
        requests.load(Relaxed) < 20,
        "{requests:?} requests for 200 texts"
    );

    rig.db.run("update products set description = case id when 11 then 'unheard' else 'new' end where id <= 40");
    rig.until("one rejected", |status| {
        status
            .live
            .as_ref()
            .is_some_and(|live| (live.rejected, live.awaiting_vectors) == (Some(1), Some(0)))
    });
    mentions(&rig.cli(&["rejected"]).ok(), &["11", "no vector"]);
    rig.db.run("delete from products where id = 11");
    right_by(&rig, &rig.alias, |texts| {
        texts.iter().map(|text| vector_of(text)).collect()
    });
}
