//! A wrong vector is found, and what is lost is made up for.

use indexpipe::{ledger::vector_cache::VectorCache, net::secrets::Secrets, search::Engine};

use super::*;

/// Writes under the version that it has, so that the pipeline can write over it.
pub fn tamper(index: &str, id: &str, change: impl Fn(&mut Value)) {
    let mut stored = search::call("GET", &format!("{index}/_doc/{id}"), "");
    change(&mut stored["_source"]);
    let path = format!(
        "{index}/_doc/{id}?refresh=true&version_type=external_gte&version={}",
        stored["_version"]
    );
    search::call("PUT", &path, &stored["_source"]);
}

#[test]
fn a_vector_of_another_text_is_a_mismatch_and_a_lost_cache_or_queue_is_made_up_for() {
    let model = Model::new();
    let rig = shop(Rig::new(), &model, 10);
    rig.db
        .run("update products set (name, description, brand_id) = (null, null, null) where id = 7");
    rig.apply();
    let index = rig.ready().live.unwrap().index;
    model.paid();
    let another = search::document(&index, "2")["vector"].take();
    tamper(&index, "1", |document| document["vector"] = another.clone());
    tamper(&index, "7", |document| document["vector"] = another.clone());
    tamper(&index, "3", |document| {
        drop(document.as_object_mut().unwrap().remove("vector"))
    });
    assert_eq!(rig.request("verify").verification.unwrap().mismatched, 3);
    mentions(&rig.cli(&["diff", "1"]).ok(), &["! vector "]);
    assert_eq!(rig.request("sweep").sweep.unwrap().repaired, 3);
    right(&rig);
    assert_eq!(model.paid(), NOTHING);

    // Readers keep the vectors that they have until the model is back.
    model.set(|_| Reply::Refuse(503));
    rig.db
        .run("update products set description = 'Brass telescope' where id = 1");
    model.proxy.wait_for_faults(1);
    search::call(
        "DELETE",
        &format!(
            "{},{}",
            rig.names().ledger_index(),
            rig.names().vector_cache_index()
        ),
        "",
    );
    let status = rig.until("the sweep", |status| {
        status.gap.as_ref().is_some_and(|gap| !gap.open)
    });
    assert_eq!(status.live.unwrap().awaiting_vectors, Some(9));
    rig.reason("Verified", "AwaitingVectors");
    assert!(has_vector(&index, "2") && !has_vector(&index, "1"));
    model.heal();
    rig.holds(&["Verified", "Fresh"]);
    right(&rig);
    assert_eq!(model.paid().len(), 9);
}

/// Makes every record of the cache so much older.
fn age(cache: &str, days: i64, is_meant: fn(&str) -> bool) {
    search::call("POST", &format!("{cache}/_refresh"), "");
    let older = |time: &Value| {
        time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
            - jiff::SignedDuration::from_hours(24 * days)
    };
    let rewrite = |hits: Vec<search::Hit>| {
        for hit in hits.into_iter().filter(|hit| is_meant(&hit.id)) {
            let mut record: Value = serde_json::from_str(hit.source.get()).unwrap();
            record["used_at"] = (record["used_at"].as_i64().unwrap() - days * 86_400).into();
            for time in record["body"]
                .as_object_mut()
                .into_iter()
                .flat_map(|body| body.values_mut())
            {
                *time = json!(older(time));
            }
            search::call(
                "PUT",
                &format!("{cache}/_doc/{}?refresh=true", hit.id),
                record,
            );
        }
        Ok(())
    };
    search::each_page(cache, rewrite).unwrap();
}

#[test]
fn the_cache_outlives_its_pipeline_and_drops_only_what_nothing_has_held_for_a_day() {
    let model = Model::new();
    let rig = shop(Rig::new(), &model, 6).with(json!({"deletionPolicy": "Retain"}));
    let cache = rig.names().vector_cache_index();
    let vectors = || {
        search::count(
            &cache,
            json!({"bool": {"must_not": {"ids": {"values": ["tidy-since"]}}}}),
        )
    };
    let spec = serde_json::from_value(rig.spec["search"].clone()).unwrap();
    let own_cache = VectorCache::new(
        &Engine::new(&spec, &Secrets::default()).unwrap(),
        &rig.names(),
    );
    rig.apply();
    rig.ready();
    rig.db
        .run("update products set description = 'Brass telescope' where id = 1");
    right(&rig);
    rig.delete();
    rig.wait_until_gone();

    // Nothing has used any of the seven for a year, and the products still hold six.
    search::send("DELETE", &format!("{cache}/_doc/tidy-since"), "");
    age(&cache, 365, |_| true);
    model.paid();
    let rig = rig.with(json!({"deletionPolicy": "Delete"}));
    rig.apply();
    rig.holds(&["Ready", "Verified"]);
    // As after an upgrade, the first comparison may have noted only some of its uses.
    eventually("the first tidying", || {
        !search::document(&cache, "tidy-since").is_null()
    });
    assert!(!block(own_cache.tidy(jiff::Timestamp::now())).unwrap());
    assert_eq!(vectors(), Some(7));
    // All seven are a day older at the next sweep, which uses six. The operator does the rest.
    age(&cache, 1, |id| id != "tidy-since");
    rig.assert_sweep_finds_nothing();
    age(&cache, 1, |id| id == "tidy-since");
    eventually("the old text's vector to go", || vectors() == Some(6));
    rig.assert_sweep_finds_nothing();
    drained(&rig);
    assert_eq!(model.paid(), NOTHING);
}
