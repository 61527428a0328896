//! Taking over an index that another indexer built, and that is nearly what the spec gives.

use crate::{harness::*, routing::issues};

/// An index on three shards behind the rig's alias, filled from a view.
fn foreign(rig: &Rig, mappings: serde_json::Value, view: &str) -> String {
    let old = format!("{}-old", rig.alias);
    let settings = json!({"number_of_shards": 3, "number_of_replicas": 0});
    search::call(
        "PUT",
        &old,
        json!({"settings": settings, "mappings": mappings, "aliases": {&rig.alias: {}}}),
    );
    search::fill(&old, &rig.db, view);
    old
}

#[test]
fn an_index_that_is_routed_otherwise_holds_the_gate_against_approval() {
    let mut rig = issues(101, 3);
    let old = foreign(
        &rig,
        json!({"_routing": {"required": true}}),
        "expected_documents",
    );
    let routed = rig.spec["tables"].clone();
    rig.spec["tables"][0]["routing"].take();
    rig.apply();
    mentions(
        &rig.reason("Ready", "RoutingDiffers"),
        &["101 documents", "_routing"],
    );
    let live = rig.status().verification.unwrap().live.unwrap();
    assert_eq!(
        (live.missing, live.extra, live.fields),
        (0, 0, [("_routing".into(), 101)].into())
    );
    mentions(
        &rig.cli(&["diff", "issue_8"]).ok(),
        &["_routing", "project_1"],
    );
    rig.cli(&["promote"]).ok();
    rig.request("verify");
    rig.reason("Ready", "RoutingDiffers");
    assert_eq!(search::behind(&rig.alias), [old.as_str()]);

    // A second copy is extra, and no sign of another routing.
    let shards = |route: &str| {
        search::call("GET", &format!("{old}/_search_shards?routing={route}"), "")["shards"].take()
    };
    let elsewhere = (0..)
        .map(|n| format!("r{n}"))
        .find(|route| shards(route) != shards("project_1"))
        .unwrap();
    search::call(
        "PUT",
        &format!("{old}/_doc/issue_1?routing={elsewhere}&refresh"),
        json!({"id": 1}),
    );
    rig.patch(json!({"tables": routed}));
    mentions(
        &rig.reason("Ready", "AwaitingApproval"),
        &["lacks 0", "has 1 extra"],
    );
    rig.cli(&["promote"]).ok();
    rig.recovered();
    let query = json!({"query": {"term": {"project_id": 3}}});
    assert_eq!(
        search::call(
            "POST",
            &format!("{}/_count?routing=project_3", rig.alias),
            query
        )["count"],
        15
    );
    search::call("DELETE", &old, "");
}

#[test]
fn one_real_defect_stands_out_from_differences_of_form() {
    let rig = Rig::new().schema(
        "create table posts (id int primary key, note text, at timestamptz, price numeric, tags text[], links text[]);
         insert into posts select n, null, '2026-01-02 03:04:05.5+00', n + 0.5, '{a,b}', '{}' from generate_series(1, 290) n;
         create view theirs as select id::text, jsonb_build_object('id', id, 'at', '2026-01-02T12:04:05.500+09:00',
             'price', (case id when 7 then 1 else price end)::numeric(9, 2)::text, 'tags', array['b', 'a']) as document from posts",
        "[{name: post, table: posts, columns: [id, note, at, price, tags, links]}]",
        "select id::text, to_jsonb(posts) as document from posts",
    );
    let rig = rig.unprivileged();
    let old = foreign(&rig, json!({}), "theirs");
    rig.apply();
    mentions(
        &rig.reason("Ready", "AwaitingApproval"),
        &["differs in price (1), the form NullOrAbsent (290)"],
    );
    let live = rig.status().verification.unwrap().live.unwrap();
    let forms = yaml(
        "{NullOrAbsent: 290, EmptyOrAbsent: 290, SameInstant: 290, NumberAsText: 289, ListOrder: 290}",
    );
    assert_eq!(
        (live.differing, json!(live.fields), json!(live.forms)),
        (1, json!({"price": 1}), forms.clone())
    );
    let report = rig.cli(&["report"]).ok();
    assert!(
        report.find("price").unwrap() < report.find("NullOrAbsent").unwrap(),
        "{report}"
    );

    let accept: Vec<_> = forms
        .as_object()
        .unwrap()
        .keys()
        .map(|form| json!({"form": form, "reason": "harmless"}))
        .collect();
    rig.patch(json!({"cutover": {"accept": accept}}));
    mentions(
        &rig.reason("Ready", "AwaitingApproval"),
        &["differs in price (1), which"],
    );
    search::call(
        "POST",
        &format!("{old}/_update/7?refresh"),
        json!({"doc": {"price": "7.5"}}),
    );
    rig.request("verify");
    rig.recovered();

    // Our own index is held to the letter.
    search::call(
        "POST",
        &format!("{}/_update/7?refresh", rig.alias),
        json!({"doc": {"price": "7.5"}}),
    );
    assert_eq!(rig.request("verify").verification.unwrap().mismatched, 1);
    search::call("DELETE", &old, "");
}

#[test]
fn init_starts_from_an_existing_index_and_the_result_takes_it_over() {
    let mut rig = Rig::new().schema(
        "create table brands (id int primary key, name text, secret text); create table tags (id int primary key, name text);
         create table films (id int primary key, shop_id int, brand_id int references brands, release_year int, unused text);
         create table film_tags (film_id int references films, tag_id int references tags, last_update timestamptz, primary key (film_id, tag_id));
         create table reviews (id int primary key, film_id int, star_count int) partition by range (id);
         create table reviews_1 partition of reviews for values from (0) to (20); alter table reviews_1 add foreign key (film_id) references films;
         create table reviews_2 partition of reviews default; alter table reviews_2 add foreign key (film_id) references films;
         insert into brands values (1, 'b'); insert into tags values (1, 'x'), (2, 'y');
         insert into films select n, n % 4, 1, 2000 + n from generate_series(1, 30) n;
         insert into film_tags select films.id, tags.id from films, tags; insert into reviews select id, id, 5 from films;
         create view expected_documents as select 'film_' || id as id, 'shop' || shop_id as routing, jsonb_build_object(
             'id', id, 'shopId', shop_id, 'releaseYear', release_year, 'brand_name', 'b', 'tags', array['x', 'y'], 'tag_ids', array[1, 2],
             'reviews', array[jsonb_build_object('starCount', 5)], 'reviews_count', 1) as document from films",
        "[]",
        "select * from expected_documents",
    );
    rig = rig.unprivileged();
    let init = |more: &[&str]| {
        run(
            "indexpipe",
            &[&["init", "--table", "films", "--db", &rig.db.uri], more].concat(),
            "",
        )
    };
    let plain = yaml(&init(&[]).ok())["spec"]["tables"].take();
    let names: Vec<_> = plain
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["name"].as_str().unwrap())
        .collect();
    assert_eq!(
        (names, &plain[2]["through"]["table"]),
        (
            vec!["root", "brand", "tags", "reviews"],
            &json!("film_tags")
        )
    );

    let old = foreign(
        &rig,
        json!({"properties": {"tags": {"type": "keyword"}}}),
        "expected_documents",
    );
    let (recent, writer) = (
        format!("{}-recent", rig.alias),
        format!("{}-write", rig.alias),
    );
    search::call(
        "PUT",
        &format!("{old}/_alias/{recent}"),
        json!({"filter": {"range": {"releaseYear": {"gt": 2020}}}}),
    );
    search::call(
        "PUT",
        &format!("{old}/_alias/{writer}"),
        json!({"is_write_index": true}),
    );
    let from = |name: &str| init(&["--from-index", name, "--search-url", &env("SEARCH_URL")]);
    mentions(
        &from("no-such-index").text,
        &["no index or alias no-such-index"],
    );
    let starter = yaml(&from(&rig.alias).ok())["spec"].take();
    assert_eq!(
        starter["index"]["settings"],
        json!({"number_of_shards": "3", "number_of_replicas": "0"})
    );
    (rig.spec["tables"], rig.spec["index"]) = (starter["tables"].clone(), starter["index"].clone());

    // No approval is asked for, so every document and route is the same.
    let rig = rig.started();
    assert_eq!(
        (search::behind(&recent), search::behind(&writer)),
        (vec![rig.live()], vec![old.clone()])
    );
    assert_eq!(search::count(&recent, json!({"match_all": {}})), Some(10));
    assert_eq!(
        rig.cli(&["report", "-o", "json"]).json(0)["aliasesLeft"],
        json!([writer])
    );
    search::call("DELETE", &old, "");
}
