//! Verification, the gate and the sweep.

use serde_json::Value;

use crate::{claims, harness::*};

#[test]
fn a_nightly_index_is_taken_over_only_when_its_differences_are_accepted() {
    take_over_a_nightly_index(Server::shared(), setting("CLAIMS", 5000));
}

pub fn take_over_a_nightly_index(server: Server, count: u64) {
    let rig = claims::rig_on(server, count).with(json!({"consumers": 2}));
    let (nightly, planted) = (format!("{}-nightly", rig.alias), count as i64 / 5000);
    search::fill(
        &nightly,
        &rig.db,
        &format!(
            "({}) legacy",
            claims::with_status_times(&rig.db, "legacy_documents")
        ),
    );
    search::call("PUT", &format!("{nightly}/_alias/{}", rig.alias), "");
    let (writes, start) = (search::writes(&nightly), std::time::Instant::now());
    rig.apply();
    rig.until("the backfill", |status| {
        status
            .condition("Ready")
            .is_some_and(|ready| ready.reason == "Verifying")
    });
    let loaded = (start.elapsed(), rig.metric("source_queries_total"));
    mentions(
        &rig.reason("Ready", "AwaitingApproval"),
        &["payment.escrow", "cutover.approve"],
    );
    println!(
        "time and source queries: {loaded:?} to load, {:?} to the report",
        (start.elapsed(), rig.metric("source_queries_total"))
    );

    let found = rig.status().verification.unwrap();
    let live = found.live.unwrap();
    assert_eq!(
        (found.checked, found.missing, found.extra, found.mismatched),
        (count as i64, 0, 0, 0)
    );
    assert_eq!(
        (live.differing, json!(live.fields)),
        (planted, json!({"payment.escrow": planted}))
    );
    let report: Value = serde_json::from_str(&rig.cli(&["report", "-o", "json"]).ok()).unwrap();
    let buckets = report["buckets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bucket| format!("{}={}", bucket["key"].as_str().unwrap(), bucket["own"]));
    let years = rig.db.run("select concat(y, '=', count(*)) from (select extract(year from requested_at) as y from claims) t group by y order by 1");
    assert_eq!(
        (buckets.collect::<Vec<_>>(), &report["checks"][0]["verdict"]),
        (years, &json!("Passed"))
    );
    mentions(
        &rig.cli(&["report"]).ok(),
        &[
            "equals the source",
            "Presence",
            "Values",
            "Lag",
            "payment.escrow",
            "000",
        ],
    );
    mentions(
        &rig.cli(&["report", "-o", "markdown"]).ok(),
        &["## Revision", "| payment.escrow"],
    );
    mentions(
        &rig.cli(&["diff", "5000"]).ok(),
        &["source", "shadow", "live", "! payment.escrow"],
    );
    assert_eq!(rig.cli(&["status", "--watch"]).code, 3);
    assert_eq!(search::behind(&rig.alias), [nightly.as_str()]);
    assert_eq!(
        search::count(&format!("{}-shadow", rig.alias), json!({"match_all": {}})),
        Some(count as i64)
    );

    rig.patch(
        json!({"cutover": {"accept": [{"field": "payment.escrow", "reason": "the old job took the first payment"}]}}),
    );
    rig.ready();
    assert_eq!(rig.equal(), count as i64);
    rig.cli(&["rollback"]).ok();
    eventually("the rollback", || {
        search::behind(&rig.alias) == [nightly.as_str()]
    });
    rig.delete();
    rig.wait_until_gone();
    assert_eq!(
        search::writes(&nightly),
        writes,
        "an index that is not ours is never written to"
    );
    search::call("DELETE", &nightly, "");
}

/// A proved shadow that waits for approval, with its revision and index.
fn awaiting() -> (Rig, String, String) {
    let rig = Rig::new().schema(
        "create table t (id int primary key, big bigint, list int[], nested jsonb);
         insert into t select n, 9007199254740992, '{1,2}', '{\"a\": {\"b\": 1}}' from generate_series(1, 50) n",
        "[{name: t, table: t, columns: [id, big, list, nested]}]",
        "select id::text, to_jsonb(t) as document from t",
    );
    let rig = rig.with(json!({"cutover": {"policy": "Manual"}}));
    rig.apply();
    rig.reason("Ready", "AwaitingApproval");
    let shadow = rig.status().shadow.unwrap();
    (rig, shadow.revision.unwrap(), shadow.index)
}

fn edit(index: &str, id: &str, field: &str, value: Value) {
    let mut document = search::document(index, "1");
    (document["id"], document[field]) = (id.parse::<i64>().unwrap_or(0).into(), value);
    search::call("PUT", &format!("{index}/_doc/{id}"), document);
}

#[test]
fn each_planted_difference_blocks_an_approved_gate() {
    let (rig, revision, shadow) = awaiting();
    let remove = || drop(search::call("DELETE", &format!("{shadow}/_doc/2"), ""));
    let add = || edit(&shadow, "99", "big", json!(1));
    let plants: [(&dyn Fn(), _, _); 6] = [
        (&remove, (1, 0, 0), "missing: 2"),
        (&add, (0, 1, 0), "extra: 99"),
        (
            &|| {
                [&remove as &dyn Fn(), &add]
                    .iter()
                    .for_each(|plant| plant())
            },
            (1, 1, 0),
            "missing: 2; extra: 99",
        ),
        (
            &|| edit(&shadow, "3", "nested", json!({"a": {"b": 2}})),
            (0, 0, 1),
            "nested.a.b",
        ),
        (
            &|| edit(&shadow, "4", "big", json!(9007199254740993_i64)),
            (0, 0, 1),
            "big",
        ),
        (
            &|| edit(&shadow, "5", "list", json!([2, 1])),
            (0, 0, 1),
            "list",
        ),
    ];
    for (plant, counts, named) in plants {
        plant();
        rig.cli(&["promote"]).ok();
        rig.reason("Stalled", "VerificationFailed");
        let (found, report) = (rig.status().verification.unwrap(), rig.cli(&["report"]));
        assert_eq!(
            ((found.missing, found.extra, found.mismatched), report.code),
            (counts, 4)
        );
        mentions(&report.text, &["does NOT equal", named]);
        assert!(search::behind(&rig.alias).is_empty());
        rig.patch(json!({"cutover": {"approve": null}}));
        rig.request("sweep");
        rig.reason("Ready", "AwaitingApproval");
    }
    rig.patch(json!({"cutover": {"approve": revision}}));
    rig.recovered();
}

#[test]
fn stalled_consumers_a_failing_check_and_a_gap_each_block_an_approved_gate() {
    let (rig, revision, _) = awaiting();
    let pod = rig.wait_for_indexers(1).remove(0);
    pod.signal("STOP");
    rig.db.run("update t set big = 1");
    rig.patch(json!({"cutover": {"approve": revision, "maxLag": "10s"}}));
    rig.reason("Ready", "Lagging");

    let check =
        json!({"name": "ones", "sql": "select count(*) - 1 from t", "query": {"term": {"big": 1}}});
    let broken = json!({"name": "broken", "search": {"sort": ["absent"]}});
    let typo = json!({"name": "typo", "sql": "select count(*) from t where bgi = 1"});
    rig.patch(
        json!({"verification": {"checks": [check, broken, typo]}, "cutover": {"maxLag": null}}),
    );
    pod.signal("CONT");
    mentions(&rig.reason("Stalled", "CheckFailed"), &["ones, broken"]);
    mentions(
        &rig.cli(&["report"]).text,
        &[
            "SQL counts 49, the query 50",
            "CouldNotCheck",
            "bgi",
            "Correct its sql",
        ],
    );
    mentions(
        &rig.cli(&["verify", "--wait"]).text,
        &["did not pass: ones, broken, typo"],
    );

    rig.patch(json!({"verification": null, "cutover": {"approve": null}}));
    rig.reason("Ready", "AwaitingApproval");
    rig.db.run("alter table t alter big type bigint using id");
    rig.patch(json!({"cutover": {"approve": revision}}));
    rig.reason("Ready", "GapOpen");
    eventually("the cut-over", || !search::behind(&rig.alias).is_empty());
    assert_eq!(
        search::compare(&rig.alias, &rig.db, &rig.expected),
        Ok(50),
        "it was swept before it went live"
    );
}

#[test]
fn verification_under_hot_writes_finds_no_false_difference() {
    verify_under_hot_writes(3, 50);
}

/// This load can fill two cores, so it runs alone.
#[test]
#[ignore = "make chaos"]
fn twenty_verifications_at_200_changes_a_second_find_no_false_difference() {
    verify_under_hot_writes(20, 200);
}

fn verify_under_hot_writes(runs: u32, changes_per_second: u32) {
    let rig = Rig::catalog(500).with(json!({"consumers": 2})).started();
    let writers = Writers::start(&rig.db, 4, changes_per_second, |random| {
        catalog::edit(random, 60)
    });
    let start = std::time::Instant::now();
    for run in 0..runs {
        let found = rig.request("verify").verification.unwrap();
        assert_eq!(
            (found.missing, found.extra, found.mismatched),
            (0, 0, 0),
            "run {run}: {}",
            rig.cli(&["report"]).text
        );
        assert!(found.checked > 400);
    }
    println!("{} changes in {:?}", writers.commits(), start.elapsed());
    drop(writers);
    assert_eq!(rig.recovered().gap, None);
}

#[test]
fn a_sweep_puts_right_what_was_done_behind_the_pipelines_back() {
    let rig = Rig::catalog(300)
        .with(json!({"index": {"settings": {"number_of_shards": 3}}}))
        .started();
    edit(&rig.alias, "2", "name", json!("wrong"));
    edit(&rig.alias, "50", "name", json!("discontinued"));
    edit(&rig.alias, "no-such-id", "name", json!("foreign"));
    search::call(
        "PUT",
        &format!("{}/_doc/routed?routing=x", rig.alias),
        json!({}),
    );
    search::call("DELETE", &format!("{}/_doc/3", rig.alias), "");
    assert_eq!(rig.cli(&["verify", "--wait"]).code, 4);
    mentions(
        &rig.reason("Verified", "VerificationFailed"),
        &["1 missing, 3 extra, 1 mismatched"],
    );
    mentions(&rig.cli(&["sweep", "--wait"]).ok(), &["5 repaired"]);
    rig.recovered();
    mentions(&rig.events().join("\n"), &["Warning DriftRepaired"]);
}

#[test]
fn a_soak_compares_changed_documents_again_and_ignores_what_it_is_told_to() {
    let rig = Rig::catalog(100).started();
    let live = rig.live();
    let index = json!({"settings": {"number_of_shards": 2}});
    rig.patch(json!({"index": index, "cutover": {"soak": "1h"}, "verification": {"ignoreFields": ["description"]}}));
    mentions(&rig.reason("Ready", "Soaking"), &["to go"]);
    let shadow = rig.status().shadow.unwrap().index;
    edit(&shadow, "1", "description", json!("ignored"));
    rig.db
        .run("update products set name = 'new' where id in (2, 3)");
    let report =
        || serde_json::from_str::<Value>(&rig.cli(&["report", "-o", "json"]).text).unwrap();
    eventually("three documents to be compared again", || {
        report()["rechecked"] == 3
    });
    assert_eq!(report()["equalsSource"], true);
    edit(&shadow, "1", "name", json!("wrong"));
    rig.reason("Ready", "VerificationFailed");
    assert_eq!(rig.live(), live);
    rig.patch(json!({"cutover": {"soak": "3s"}}));
    rig.request("sweep");
    rig.recovered();
    assert_eq!(rig.live(), shadow);
}
