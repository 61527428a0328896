//! Aliases beside the main one: declared in the spec, or put on the index by hand.

use serde_json::Value;

use crate::harness::*;

fn cheaper_than(price: u32) -> Value {
    json!({"filter": {"range": {"price": {"lt": price}}}})
}

fn found(alias: &str) -> Option<i64> {
    search::count(alias, json!({"match_all": {}}))
}

#[test]
fn every_alias_follows_the_readers_with_its_filter() {
    let rig = Rig::new().items(20);
    let [cheap, by_hand, late] =
        ["cheap", "by-hand", "late"].map(|name| format!("{}-{name}", rig.alias));
    let mut declared = cheaper_than(6);
    declared["routing"] = "r".into();
    let rig = rig
        .with(json!({"index": {"aliases": {&cheap: declared}}}))
        .proxied()
        .started();
    let first = rig.live();
    assert_eq!(found(&cheap), Some(5));
    search::call("PUT", &format!("{first}/_alias/{by_hand}"), cheaper_than(4));
    search::call(
        "PUT",
        &format!("{first}/_alias/{}", rig.alias),
        cheaper_than(19),
    );

    let (main, others) = (
        format!("\"{}\"", rig.alias),
        [cheap.clone(), by_hand.clone()],
    );
    rig.proxies[0].set(move |request| {
        let body = String::from_utf8_lossy(&request.body);
        let moves_only_some =
            body.contains(&main) && !others.iter().all(|alias| body.contains(alias));
        if request.path.ends_with("_aliases") && moves_only_some {
            Reply::Refuse(500)
        } else {
            Reply::Pass
        }
    });
    rig.request("rebuild");
    let second = rig
        .until("the cut-over", |status| {
            status.live.as_ref().unwrap().index != first
        })
        .live
        .unwrap()
        .index;
    let all_on = |index: &str| {
        assert!(
            [&rig.alias, &cheap, &by_hand]
                .iter()
                .all(|alias| search::behind(alias) == [index])
        );
        assert_eq!(
            [&rig.alias, &cheap, &by_hand].map(|alias| found(alias).unwrap()),
            [18, 5, 3]
        );
    };
    all_on(&second);
    rig.cli(&["rollback"]).ok();
    rig.until("the rollback", |status| {
        status.live.as_ref().unwrap().index == first
    });
    all_on(&first);
    rig.cli(&["promote"]).ok();
    rig.ready();
    all_on(&second);

    search::call("PUT", &format!("{first}/_alias/{cheap}"), "{}");
    eventually("the declared alias to be on one index", || {
        search::behind(&cheap) == [second.as_str()]
    });

    // One that is put on a former index does not go down with it.
    search::call("PUT", &format!("{first}/_alias/{late}"), cheaper_than(3));
    rig.patch(json!({"cutover": {"rollbackWindow": "0s"}, "index": {"aliases": {&cheap: cheaper_than(9)}}}));
    eventually("the former index to go", || !search::exists(&first));
    assert_eq!((found(&late), found(&cheap)), (Some(2), Some(8)));
    search::call("DELETE", &format!("{second}/_alias/{cheap}"), "");
    eventually("the declared alias to be back", || found(&cheap) == Some(8));
    rig.patch(json!({"index": {"aliases": {&cheap: null}}}));
    eventually("the alias to go", || search::behind(&cheap).is_empty());
    assert_eq!(
        (rig.ready().live.unwrap().index, found(&by_hand)),
        (second, Some(3))
    );
}

#[test]
fn a_concrete_index_leaves_its_other_aliases_to_its_copy() {
    let rig = Rig::new().items(10);
    let [declared, other, copy, stranger] =
        ["declared", "other", "copy", "stranger"].map(|name| format!("{}-{name}", rig.alias));
    search::fill(&rig.alias, &rig.db, &format!("({}) e", rig.expected));
    search::call(
        "PUT",
        &format!("{}/_alias/{other}", rig.alias),
        cheaper_than(3),
    );
    search::call(
        "PUT",
        &format!("{}/_alias/{declared}", rig.alias),
        cheaper_than(3),
    );
    search::call("PUT", &stranger, json!({"aliases": {&declared: {}}}));
    let rig = rig.with(
        json!({"index": {"aliases": {&declared: cheaper_than(5)}}, "cutover": {"replaceIndex": {"keepAs": copy}}}),
    );
    rig.apply();
    mentions(
        &rig.reason("Ready", "AliasConflict"),
        &[&declared, &stranger],
    );
    search::call("DELETE", &stranger, "");
    rig.recovered();
    assert_eq!(
        (search::behind(&declared), found(&declared)),
        (vec![rig.live()], Some(4))
    );
    assert_eq!(
        (search::behind(&other), found(&other)),
        (vec![copy.clone()], Some(2))
    );
    search::call("DELETE", &copy, "");
}
