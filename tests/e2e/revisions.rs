//! A change of spec: the shadow, the cut-over and the way back.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::harness::*;

const WITH_BRAND: &str = "select e.id, document || jsonb_build_object('brand', (select name from brands b where b.id = e.id::int), \
                          'views', (select view_count from products p where p.id = e.id::int)) as document from expected_documents e";

/// The catalog's entries with a new column and a new table.
fn with_brand(rig: &Rig) -> serde_json::Value {
    rig.db.run("create table brands (id bigint primary key, name text); insert into brands select n, 'b' from generate_series(1, 99) n");
    let mut tables = rig.spec["tables"].clone();
    tables[0]["fields"] = json!({"views": "view_count"});
    tables
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "brand", "table": "brands", "join": {"id": "id"}, "value": "name"}));
    tables
}

/// Searches without pause until told to stop. Gives each count that differed from the one before; `None` is an error.
pub fn reader(alias: &str) -> impl FnOnce() -> Vec<Option<i64>> + use<> {
    let (alias, stop) = (alias.to_owned(), Arc::new(AtomicBool::new(false)));
    let stopped = stop.clone();
    let thread = std::thread::spawn(move || {
        let mut counts = Vec::new();
        while !stopped.load(Relaxed) {
            counts.push(search::count(&alias, json!({"match_all": {}})));
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        counts.dedup();
        counts
    });
    move || {
        stop.store(true, Relaxed);
        thread.join().unwrap()
    }
}

#[test]
fn a_reader_sees_a_whole_index_through_a_cut_over_and_a_rollback() {
    let mut rig = Rig::catalog(1000).started();
    let (first, tables, finish_reading) = (rig.live(), with_brand(&rig), reader(&rig.alias));
    let writers = Writers::start(&rig.db, 1, 30, |random| {
        let (id, n) = (random.u32(1..1000), random.u32(..));
        format!(
            "update brands set name = '{n}' where id = {id} % 100; update products set view_count = {n}, name = '{n}' where id = {id}"
        )
    });
    rig.patch(json!({"tables": tables}));
    rig.until("the shadow", |status| {
        status.shadow.is_some() && status.condition("Serving").unwrap().is_true()
    });
    let second = rig.ready().live.unwrap().index;
    drop(writers);
    rig.equal_in(&first);
    rig.expected = WITH_BRAND.into();
    rig.step("update products set view_count = 7");
    assert_eq!(rig.status().previous.unwrap().index, first);

    rig.cli(&["rollback"]).ok();
    assert!(!rig.status().condition("Ready").unwrap().is_true());
    rig.reason("Ready", "Pinned");
    assert_eq!(search::behind(&rig.alias), [first.as_str()]);
    let status = rig.status();
    assert_eq!(
        (status.shadow.unwrap().was_live, status.previous),
        (Some(true), None)
    );
    rig.cli(&["promote"]).ok();
    assert_eq!(rig.ready().live.unwrap().index, second);

    rig.patch(json!({"tables": rig.spec["tables"]}));
    assert_eq!(rig.ready().live.unwrap().index, first);
    assert_eq!(
        rig.events()
            .iter()
            .filter(|event| event.contains("BackfillFinished"))
            .count(),
        2
    );
    rig.patch(json!({"cutover": {"rollbackWindow": "1s"}}));
    eventually("the former revision to go", || !search::exists(&second));
    assert_eq!(finish_reading(), [Some(980)]);
    rig.wait_for_indexers(1);
    eventually("its table to leave", || {
        rig.db.number("select count(*) from pg_publication_tables") == 3
    });
    rig.expected = "select * from expected_documents".into();
    rig.step("update products set name = 'last'");
    assert_eq!(rig.gaps(), 0);
}

#[test]
fn a_second_edit_abandons_the_first_shadow_and_a_shrunken_one_waits() {
    let mut rig = Rig::catalog(200).started();
    let (live, template) = (rig.live(), format!("_index_template/{}", rig.alias));
    // The nightly job's template, which gives every new index to the readers.
    search::call(
        "PUT",
        &template,
        json!({"index_patterns": [format!("{}-r*", rig.alias)], "template": {"aliases": {&rig.alias: {}}}}),
    );
    rig.patch(json!({"consumers": 2, "index": {"settings": {"refresh_interval": "2s", "max_result_window": 20000}}}));
    let settings =
        || search::call("GET", &format!("{live}/_settings"), "")[&live]["settings"]["index"].take();
    eventually("the dynamic settings", || {
        settings()["max_result_window"] == "20000" && settings()["refresh_interval"] == "2s"
    });
    assert_eq!(rig.ready().shadow, None);

    let mut shadows = Vec::new();
    for filter in ["id <= 100", "id <= 150"] {
        rig.spec["tables"][0]["where"] = format!("status = 'active' and {filter}").into();
        rig.patch(json!({"consumers": 1, "tables": rig.spec["tables"]}));
        mentions(
            &rig.reason("Ready", "AwaitingApproval"),
            &["against the live index's 196"],
        );
        shadows.push(rig.status().shadow.unwrap());
    }
    assert_eq!(search::behind(&rig.alias), [live.as_str()]);
    search::call("DELETE", &template, "");
    eventually("the first shadow to go", || {
        !search::exists(&shadows[0].index)
    });
    rig.patch(json!({"cutover": {"approve": shadows[0].revision}}));
    rig.reason("Ready", "AwaitingApproval");
    rig.step("update products set name = 'still current'");
    rig.patch(json!({"cutover": {"approve": shadows[1].revision}}));
    rig.expected += " where id::int <= 150";
    rig.recovered();
}

#[test]
fn a_concrete_index_is_replaced_only_with_a_copy() {
    let rig = Rig::catalog(100);
    let copy = format!("{}-kept", rig.alias);
    search::fill(&rig.alias, &rig.db, "expected_documents");
    rig.apply();
    mentions(
        &rig.reason("Stalled", "AliasIsIndex"),
        &["cutover.replaceIndex.keepAs"],
    );
    assert_eq!(rig.published(), 0);
    let finish_reading = reader(&rig.alias);
    rig.patch(json!({"cutover": {"replaceIndex": {"keepAs": copy}}}));
    assert_eq!(search::behind(&rig.alias), [""; 0]);
    assert_eq!(rig.recovered().previous.unwrap().index, copy);
    // The engine closes the index's shards a moment before it shows the alias, whoever asks for the swap.
    let counts = finish_reading();
    assert!(
        counts == [Some(98)] || counts == [Some(98), None, Some(98)],
        "{counts:?}"
    );
    assert_eq!(
        (search::behind(&rig.alias), rig.equal_in(&copy)),
        (vec![rig.live()], 98)
    );
    search::call("DELETE", &copy, "");
}

#[test]
fn two_pipelines_that_claim_one_alias_are_told_and_the_first_goes_on() {
    let first = Rig::catalog(100).started();
    let second = Rig::catalog(10).with(json!({"index": {"alias": first.alias}}));
    second.apply();
    mentions(
        &second.reason("Stalled", "AliasConflict"),
        &[&first.namespace],
    );
    first.until("the warning", |status| {
        status
            .warnings
            .iter()
            .any(|warning| warning.contains(&second.namespace))
    });
    drop(second);
    first.step("update products set name = 'mine'");
}
