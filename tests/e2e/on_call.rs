//! `explain`, `reindex` and `wait`.

use crate::harness::*;

#[test]
fn explain_names_each_cause() {
    let rig = Rig::new().schema(
        "create table regions (id int primary key, open boolean); create table shops (id int primary key, region_id int references regions);
         create table goods (id int primary key, shop_id int references shops, listed boolean, size text, added date);
         insert into regions values (1, true), (2, false); insert into shops values (1, 1), (2, 2);
         insert into goods values (1, 1, true, '1', null), (2, 1, false, '1', null), (3, null, true, '1', null),
             (4, 2, true, '1', null), (5, 1, true, '1', '2001-01-01'), (6, 1, true, '1', null)",
        "[{name: good, table: goods, where: listed, columns: [id], fields: {size: 'left(size, 9 / length(size))'}, retention: {column: added, keep: 30d}},
          {name: shop, table: shops, required: true}, {name: region, parent: shop, table: regions, required: true, where: open}]",
        "select id::text, jsonb_build_object('id', id, 'size', size) as document from goods where id in (1, 6)",
    );
    let rig = rig
        .unprivileged()
        .with(json!({"index": {"mappings": {"properties": {"size": {"type": "long"}}}}}))
        .started();
    let explain = |id: &str, code: i32, verdict: &str, words: &str| {
        let explained = rig.cli(&["explain", id, "-o", "json"]).json(code);
        assert_eq!(explained["verdict"], verdict, "{explained}");
        mentions(explained["message"].as_str().unwrap(), &[words]);
        explained
    };
    explain("1", 0, "Current", "as the source has it");
    explain("99", 0, "NoSuchRow", "public.goods has no such row");
    explain("abc", 0, "NoSuchRow", "no row can have that id");
    assert_eq!(explain("2", 0, "Excluded", "(listed)")["entry"], "good");
    assert_eq!(
        explain("3", 0, "Excluded", "no row of public.shops joins")["entry"],
        "shop"
    );
    assert_eq!(explain("4", 0, "Excluded", "(open)")["entry"], "region");
    explain("5", 0, "Expired", "added is older than retention's 30d");

    search::call(
        "PUT",
        &format!("{}/_doc/1?refresh", rig.alias),
        json!({"id": 1, "size": "2"}),
    );
    assert_eq!(
        explain("1", 4, "Stale", "reindex")["fields"],
        json!(["size"])
    );
    rig.db.run("update goods set size = 'big' where id = 6");
    assert_eq!(
        explain("6", 4, "Rejected", "no copy of it")["stored"],
        json!(null)
    );
    mentions(&rig.cli(&["explain", "6"]).text, &["\"big\""]);
    assert_eq!(
        rig.cli(&["reindex", "--id", "1", "--wait", "-o", "json"])
            .json(0)["rejected"],
        0
    );
    assert_eq!(
        rig.cli(&["reindex", "--id", "1", "6", "--wait", "-o", "json"])
            .json(4)["rejected"],
        1
    );

    // Expiry comes before an expression that fails.
    rig.db
        .run("update goods set size = '', added = '2001-01-01' where id = 6");
    rig.cli(&["wait"]).ok();
    assert!(explain("6", 0, "Expired", "30d")["stored"].is_null());

    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    rig.db.run("update goods set listed = true");
    explain("2", 3, "OnItsWay", "consumers is 0");
    rig.patch(json!({"consumers": 1}));
    rig.db.run("alter table goods rename size to measure");
    rig.reason("Stalled", "UnknownColumn");
    explain("1", 4, "Blocked", "size was dropped or renamed");
}

#[test]
fn reindex_builds_just_those_documents() {
    let rig = Rig::new().items(12_000).started();
    let spoil = |id: u32| {
        _ = search::call(
            "PUT",
            &format!("{}/_doc/{id}", rig.alias),
            json!({"name": "spoilt"}),
        )
    };
    let spoilt = || search::count(&rig.alias, json!({"match": {"name": "spoilt"}})).unwrap();
    [1, 2, 3, 4, 11_999, 50_000].into_iter().for_each(spoil);
    let reindex =
        |arguments: &[&str]| rig.cli(&[&["reindex", "--wait", "-o", "json"], arguments].concat());
    let writes = search::writes(&rig.live());
    assert_eq!(
        (
            &reindex(&["--id", "1", "50000"]).json(0)["documents"],
            spoilt()
        ),
        (&json!(2), 4)
    );
    assert_eq!(
        (
            &reindex(&["--where", "price in (2, 11999) -- two"]).json(0)["documents"],
            spoilt()
        ),
        (&json!(2), 2)
    );
    assert_eq!(search::writes(&rig.live()), writes + 4);

    mentions(
        &reindex(&["--id", "abc"]).text,
        &["no row can have that id"],
    );
    mentions(
        &reindex(&["--where", "true); drop table items; --"]).text,
        &["single expression"],
    );
    mentions(
        reindex(&["--where", "prise = 3"]).json(4)["error"]
            .as_str()
            .unwrap(),
        &["\"prise\" does not exist"],
    );

    let from_git = |value: &str| {
        rig.kubectl(&[
            "annotate",
            "--overwrite",
            "ixp",
            &rig.name,
            &format!("indexpipe.dev/reindex={value}"),
        ])
        .ok();
        rig.until("the echo", |status| {
            status
                .requests
                .get("reindex")
                .is_some_and(|done| done == value)
        })
        .reindex
        .unwrap()
    };
    mentions(&from_git("3").error.unwrap(), &["write JSON such as"]);
    assert_eq!((from_git(r#"{"ids": [3]}"#).documents, spoilt()), (1, 1));
    assert_eq!(
        (from_git(r#"{"where": "id > 3"}"#).documents, spoilt()),
        (11_997, 0)
    );
    assert_eq!(rig.recovered().gap, None);
}

#[test]
fn after_wait_a_search_finds_every_earlier_commit() {
    let rig = Rig::new()
        .items(3000)
        .with(
            json!({"index": {"settings": {"refresh_interval": "1h"}}, "cutover": {"maxLag": "2h"}}),
        )
        .started();
    let priced = |price: u32| search::count(&rig.alias, json!({"term": {"price": price}}));
    rig.db.run("update items set price = 0");
    assert_eq!(rig.cli(&["wait", "-o", "json"]).json(0)["searchable"], true);
    assert_eq!(priced(0), Some(3000));

    // Callers take each other's place in the annotation.
    let (namespace, alias) = (&rig.namespace, &rig.alias);
    std::thread::scope(|scope| {
        for id in 1..=4 {
            let db = rig.db.another();
            scope.spawn(move || {
                for price in [id * 10, id * 10 + 1] {
                    db.run(&format!("update items set price = {price} where id = {id}"));
                    run("indexpipe", &["wait", "-n", namespace], "").ok();
                    assert_eq!(
                        search::count(alias, json!({"term": {"price": price}})),
                        Some(1)
                    );
                }
            });
        }
    });

    // No event tells of these rows, so only the sweep that follows makes it true.
    rig.db.run("truncate items");
    rig.cli(&["wait"]).ok();
    assert_eq!(priced(0), Some(0));

    rig.patch(json!({"consumers": 0}));
    rig.wait_for_indexers(0);
    rig.db.run("insert into items values (1, 'late', 7)");
    assert_eq!(
        rig.cli(&["wait", "--timeout", "3s", "-o", "json"]).json(3)["timedOut"],
        true
    );
}
