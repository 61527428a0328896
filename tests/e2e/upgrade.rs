//! Each release runs pipelines under writes, and then the working tree takes them over.

use indexpipe::api::Status;
use serde_json::Value;

use crate::{embeddings, extensions, harness::*, restores, tenants};

const FORMAT_1: &str = "a85c03ea157fbd7307f27aa8d2bea480a8a2cbc1";
const FORMAT_2: &str = "48039edc9d54e073be60bae3bb30d20775e90fbd";

const FOR_EVERY_RELEASE: [Scenario; 5] = [
    ("live", a_live_pipeline_keeps_its_clocks_and_rejections),
    ("in mid-backfill", a_backfill_goes_on),
    ("awaiting approval", an_approval_still_works),
    ("truncated", a_truncation_opens_a_gap),
    ("rewritten", a_rewrite_opens_a_gap),
];

fn take_over_from(release: &str, scenarios: &[Scenario]) {
    stack(&["release", release]);
    share_an_outage(scenarios, || drop(stack(&["operator"])));
}

#[test]
#[ignore = "make upgrade"]
fn the_working_tree_takes_over_from_format_1() {
    let vectors: Scenario = ("vectors", vectors_keep_their_form);
    take_over_from(FORMAT_1, &[&FOR_EVERY_RELEASE[..], &[vectors]].concat());
}

#[test]
#[ignore = "make upgrade"]
fn the_working_tree_takes_over_from_format_2() {
    take_over_from(FORMAT_2, &FOR_EVERY_RELEASE);
}

#[test]
#[ignore = "make upgrade"]
fn the_working_tree_takes_over_what_format_2_added() {
    let scenarios: [Scenario; 5] = [
        ("MySQL", mysql_goes_on_from_its_position),
        ("routed", a_kept_copy_leaves_a_routed_index),
        ("own worker", the_own_worker_is_replaced),
        ("embeddings", no_text_is_paid_for_again),
        (
            "spread and a placeholder",
            what_a_new_default_would_refuse_goes_on_under_a_warning,
        ),
    ];
    take_over_from(FORMAT_2, &scenarios);
}

/// Renames items 101 to 200, and leaves the others to the scenario.
fn keep_writing(rig: &Rig) -> Writers {
    Writers::start(&rig.db, 1, 10, |random| {
        format!(
            "update items set name = '{}' where id = {}",
            random.u32(..),
            random.u32(101..=200)
        )
    })
}

/// Each index of the pipeline, whose name has its revision in it, with its UUID. A rebuild changes them.
fn indices(rig: &Rig) -> Value {
    search::call("GET", &format!("{}-r*/_settings/index.uuid", rig.alias), "")
}

/// Waits until the new operator has written status, and has replaced the indexers with its own.
#[track_caller]
fn taken_over(rig: &Rig) -> Status {
    // An edit that changes nothing, so that the former operator's status is out of date.
    rig.patch(json!({"cutover": {"maxLag": "61s"}}));
    rig.until("the new operator's status", |_| true);
    let images = |namespace: &str| {
        let path = "jsonpath={.items[*].spec.containers[*].image}";
        run("kubectl", &["-n", namespace, "get", "pods", "-o", path], "").ok()
    };
    let new_image = images("indexpipe-system");
    let is_new = |image: &str| image.replace("-connect:", ":") == new_image;
    eventually("the new indexers and worker", || {
        images(&rig.namespace).split(' ').all(is_new)
    });
    rig.status()
}

fn rejected_ids(rig: &Rig) -> Vec<String> {
    let listed: Vec<Value> =
        serde_json::from_str(&rig.cli(&["rejected", "-o", "json"]).ok()).unwrap();
    let mut ids: Vec<_> = listed
        .iter()
        .map(|entry| entry["id"].as_str().unwrap().to_owned())
        .collect();
    ids.sort();
    ids
}

/// Changes a price, and notes in `price_times` the time that the index gives that change.
#[track_caller]
fn change_price(rig: &Rig, id: &str) {
    let earliest = rig.db.text("select now()");
    rig.db
        .run(&format!("update items set price = 0 where id = {id}"));
    let latest = rig.db.text("select now()");
    let since = within(patience(), "the clock to move", || {
        let document = search::document(&rig.alias, id);
        let since = document["price_since"].as_str().unwrap();
        let is_right = rig.db.text(&format!(
            "select '{since}'::timestamptz between '{earliest}' and '{latest}'"
        ));
        if is_right == "t" {
            Ok(since.to_owned())
        } else {
            Err(document.to_string())
        }
    });
    rig.db
        .run(&format!("insert into price_times values ({id}, '{since}')"));
}

fn a_live_pipeline_keeps_its_clocks_and_rejections(rig: Rig, outage: Outage) {
    let tables = "[{name: item, table: items, columns: [id, name, price, weight], \
                  changedAt: {price_since: {column: price, initial: created_at}}}]";
    let mappings = json!({"properties": {"weight": {"type": "long"}}});
    let mut rig = rig
        .items(200)
        .with(json!({"tables": yaml(tables), "index": {"mappings": mappings}}));
    rig.db
        .run("create table price_times (id int primary key, at timestamptz)");
    rig.expected = "select id::text, to_jsonb(items) - 'created_at' \
                    || jsonb_build_object('price_since', coalesce(at, created_at)) as document \
                    from items left join price_times using (id) where weight <> 'heavy'"
        .into();
    let rig = rig.started();
    let writers = keep_writing(&rig);
    change_price(&rig, "1");
    rig.db
        .run("insert into items values (901, 'anvil', 1, 'heavy'), (902, 'piano', 2, 'heavy')");
    rig.until("two rejections", |status| {
        status.live.as_ref().unwrap().rejected == Some(2)
    });
    let before = indices(&rig);

    outage.during(|| change_price(&rig, "2"));
    taken_over(&rig);
    change_price(&rig, "3");
    assert_eq!(rejected_ids(&rig), ["901", "902"]);
    drop(writers);
    rig.equal();
    assert_eq!(rig.request("verify").live.unwrap().rejected, Some(2));
    rig.step("delete from items where weight = 'heavy'");
    let status = rig.recovered();
    assert_eq!(status.live.unwrap().rejected, Some(0));
    assert_eq!(status.gap, None);
    assert_eq!(indices(&rig), before);
}

fn vectors_keep_their_form(rig: Rig, outage: Outage) {
    let rig = extensions::vectors_as_text(rig).started();
    let before = indices(&rig);
    outage.during(|| restores::delete_state(&rig));
    taken_over(&rig);
    rig.step("insert into chunks values (2, '[3,4]')");
    rig.recovered();
    rig.db.run("create index on chunks (dense)");
    rig.settled();
    rig.assert_sweep_finds_nothing();
    assert_eq!(indices(&rig), before);
}

fn rows_loaded(status: &Status) -> i64 {
    let progress = status
        .shadow
        .as_ref()
        .and_then(|shadow| shadow.progress.as_ref());
    progress.map_or(0, |progress| progress.rows)
}

fn a_backfill_goes_on(rig: Rig, outage: Outage) {
    // At this pace it would take a quarter of an hour.
    let rig = rig
        .items(18_000)
        .with(json!({"backfill": {"rowsPerSecond": 20}}));
    let writers = keep_writing(&rig);
    rig.apply();
    let status = rig.until("some rows", |status| rows_loaded(status) >= 300);
    let index = status.shadow.unwrap().index;
    // Nothing changes the first row, so only a backfill that starts again would give it a new version.
    let first_version = || {
        search::call("GET", &format!("{index}/_doc/1"), "")["_version"]
            .as_i64()
            .unwrap()
    };
    let version_before = first_version();
    let before = indices(&rig);

    let mut loaded = 0;
    outage.during(|| loaded = rows_loaded(&rig.status()));
    assert_eq!(taken_over(&rig).live, None);
    rig.until("more rows", |status| rows_loaded(status) > loaded);
    rig.patch(json!({"backfill": null}));
    rig.ready();
    drop(writers);
    assert_eq!(rig.recovered().gap, None);
    assert_eq!(first_version(), version_before);
    assert_eq!(indices(&rig), before);
}

fn an_approval_still_works(rig: Rig, outage: Outage) {
    let rig = rig.items(200).started();
    let live = rig.live();
    let writers = keep_writing(&rig);
    let mappings = json!({"properties": {"name": {"type": "keyword"}}});
    rig.patch(json!({"cutover": {"policy": "Manual"}, "index": {"mappings": mappings}}));
    rig.reason("Ready", "AwaitingApproval");
    let shadow = rig.status().shadow.unwrap().index;
    let before = indices(&rig);

    outage.during(|| writers.wait_for_more(10));
    taken_over(&rig);
    rig.reason("Ready", "AwaitingApproval");
    assert_eq!(search::behind(&rig.alias), [live.as_str()]);
    rig.cli(&["promote"]).ok();
    rig.ready();
    drop(writers);
    assert_eq!(rig.recovered().gap, None);
    assert_eq!(search::behind(&rig.alias), [shadow]);
    rig.equal_in(&live);
    assert_eq!(indices(&rig), before);
}

fn a_truncation_opens_a_gap(rig: Rig, outage: Outage) {
    opens_a_gap(
        rig,
        outage,
        "truncate items; insert into items values (1, 'only', 1, '1')",
    );
}

/// A rewrite sends no event, so only the fingerprints that the release stored can show it.
fn a_rewrite_opens_a_gap(rig: Rig, outage: Outage) {
    opens_a_gap(
        rig,
        outage,
        "alter table items alter price type int using price + 1",
    );
}

fn opens_a_gap(rig: Rig, outage: Outage, sql: &str) {
    let rig = rig.items(200).started();
    let before = indices(&rig);
    outage.during(|| drop(rig.db.run(sql)));
    taken_over(&rig);
    rig.until("the gap", |status| status.gap.is_some());
    rig.recovered();
    assert_eq!(indices(&rig), before);
}

/// The upgrade changes nothing for a pipeline that is written to meanwhile.
fn goes_on(rig: &Rig, outage: Outage, meanwhile: &str, afterwards: &str) -> Status {
    let before = indices(rig);
    outage.during(|| drop(rig.db.run(meanwhile)));
    taken_over(rig);
    rig.step(afterwards);
    let status = rig.recovered();
    rig.assert_sweep_finds_nothing();
    assert_eq!((&status.gap, indices(rig)), (&None, before));
    status
}

fn mysql_goes_on_from_its_position(rig: Rig, outage: Outage) {
    let rig = rig
        .neighbour_on(Server::shared_mysql())
        .workload("catalog", 100)
        .started();
    goes_on(
        &rig,
        outage,
        "update products set name = 'meanwhile'",
        "delete from products where id < 10",
    );
}

fn the_own_worker_is_replaced(rig: Rig, outage: Outage) {
    let rig = rig.items(200).with_own_worker().started();
    goes_on(
        &rig,
        outage,
        "update items set name = 'meanwhile'",
        "delete from items where id < 10",
    );
}

fn a_kept_copy_leaves_a_routed_index(rig: Rig, outage: Outage) {
    let rig = rig.schema(
        "create table posts (id int primary key, team int, weight text);
         insert into posts select n, n % 3, '1' from generate_series(1, 20) n",
        "[{name: post, table: posts, columns: [weight], routing: '{team}'}]",
        "select id::text, team::text as routing, jsonb_build_object('weight', weight) as document
         from posts where weight <> 'heavy'",
    );
    let index = json!({"mappings": {"properties": {"weight": {"type": "long"}}}, "settings": {"number_of_shards": 3}});
    let rig = rig.with(json!({"index": index})).started();
    rig.db
        .run("update posts set weight = 'heavy', team = 7 where id = 1");
    rig.until("the rejection", |status| {
        status.live.as_ref().unwrap().rejected == Some(1)
    });
    assert_eq!(
        search::count(&rig.alias, json!({"match_all": {}})),
        Some(20)
    );
    let before = indices(&rig);
    outage.during(|| drop(rig.db.run("update posts set team = 5 where id = 2")));
    taken_over(&rig);
    rig.equal();
    rig.step("update posts set weight = '2'");
    assert_eq!((rig.recovered().gap, indices(&rig)), (None, before));
}

fn no_text_is_paid_for_again(rig: Rig, outage: Outage) {
    let model = model::Model::new();
    let rig = embeddings::shop(rig, &model, 20);
    rig.apply();
    rig.holds(&["Ready", "Verified"]);
    let before = indices(&rig);
    model.paid();
    outage.during(|| ());
    taken_over(&rig);
    rig.assert_sweep_finds_nothing();
    rig.db
        .run("update products set description = 'Brass telescope' where id = 1");
    embeddings::right(&rig);
    assert_eq!(model.paid().len(), 1);
    assert_eq!((rig.gaps(), indices(&rig)), (0, before));
}

fn what_a_new_default_would_refuse_goes_on_under_a_warning(rig: Rig, outage: Outage) {
    let rig = rig.schema(
        r#"create table items (id int primary key, attributes jsonb); insert into items values (1, '{"kilos": 2}')"#,
        "[{name: item, table: items, columns: [id, attributes], spread: [attributes]}]",
        "select id::text, jsonb_build_object('id', id) || attributes as document from items",
    );
    let rig = rig.unprivileged();
    let placeholder = tenants::placeholder_for(&rig, "unprivileged");
    let rig = rig
        .with(json!({"connect": {"password": placeholder}}))
        .started();
    let status = goes_on(
        &rig,
        outage,
        "insert into items values (2, '{}')",
        r#"update items set attributes = '{"kilos": 3}'"#,
    );
    mentions(
        &status.warnings.concat(),
        &[
            "kilos as long",
            "indexpipe rebuild",
            "allowConnectPlaceholders",
        ],
    );
}
