//! Comparisons that read the index in its own order, and the sweep that never ends.

use std::time::Duration;

use crate::harness::*;

fn spoil(index: &str, id: u32) {
    search::call(
        "PUT",
        &format!("{index}/_doc/{id}"),
        json!({"id": id, "name": "spoilt", "price": id}),
    );
}

fn reads_a_page(request: &Request) -> bool {
    request.body.windows(6).any(|text| text == b"\"_doc\"")
}

#[test]
fn every_document_is_compared_though_merges_reorder_the_index_between_pages() {
    let rig = Rig::new().items(22_000).proxied().started();
    let (live, mut random) = (rig.live(), fastrand::Rng::with_seed(15));
    // This leaves holes in the index, which a merge closes.
    rig.db
        .run("update items set price = price + 1 where id % 5 = 0");
    rig.equal();
    let spoilt = random.choose_multiple(1..=22_000, 300);
    let bulk = |id: &u32| {
        format!(
            "{}\n{}\n",
            json!({"index": {"_id": id.to_string()}}),
            json!({"id": id})
        )
    };
    search::call(
        "POST",
        &format!("{live}/_bulk"),
        spoilt.iter().map(bulk).collect::<String>(),
    );
    let absent = (1..).find(|id| !spoilt.contains(id)).unwrap();
    search::call("DELETE", &format!("{live}/_doc/{absent}"), "");

    let (pages, asked) = std::sync::mpsc::channel();
    rig.proxies[0].set(move |request| match reads_a_page(request) {
        true if pages.send(()).is_ok() => Reply::Delay(Duration::from_millis(50)),
        _ => Reply::Pass,
    });
    let index = live.clone();
    let merge = std::thread::spawn(move || {
        asked.iter().nth(1).unwrap();
        search::call(
            "POST",
            &format!("{index}/_forcemerge?max_num_segments=1"),
            "",
        );
    });
    let found = rig.request("verify").verification.unwrap();
    merge.join().unwrap();
    assert_eq!(
        (found.checked, found.missing, found.extra, found.mismatched),
        (22_000, 1, 0, 300)
    );

    // The gate judges the shadow whole, and only tells of the live index.
    rig.patch(json!({"cutover": {"policy": "Manual"}}));
    rig.request("rebuild");
    rig.reason("Ready", "AwaitingApproval");
    let found = rig.status().verification.unwrap();
    let sample = found.live.unwrap();
    assert_eq!(found.checked, 22_000);
    assert!(
        (10_000..12_000).contains(&sample.sampled.unwrap())
            && (100..200).contains(&sample.differing),
        "{sample:?}"
    );
    mentions(
        &rig.cli(&["report"]).ok(),
        &[
            "22,000 documents compared",
            "a sample of 11,0",
            "not checked",
        ],
    );
    rig.cli(&["promote"]).ok();
    rig.recovered();
}

#[test]
fn a_document_that_is_spoilt_just_before_its_turn_does_not_slip_past_the_scan() {
    let rig = Rig::new()
        .items(200)
        .proxied()
        .with(json!({"index": {"settings": {"number_of_shards": 3}}}))
        .started();
    (1..=20).for_each(|id| spoil(&rig.alias, id));
    rig.proxies[0].set(|request| {
        if reads_a_page(request) {
            Reply::Refuse(503)
        } else {
            Reply::Pass
        }
    });
    rig.cli(&["verify"]).ok();
    rig.proxies[0].wait_for_faults(1);
    (11..=30).for_each(|id| spoil(&rig.alias, id));
    search::call("POST", &format!("{}/_refresh", rig.alias), "");
    rig.proxies[0].heal();
    let found = rig
        .until("the result", |status| {
            status.requests.contains_key("verify")
        })
        .verification
        .unwrap();
    assert_eq!(
        (found.checked, found.missing, found.extra, found.mismatched),
        (200, 0, 0, 30)
    );
}

#[test]
fn a_continuous_sweep_repairs_unasked_shows_its_age_and_holds_nothing_up() {
    // The function is not what it claims, so its values can drift with no event and no write to the index.
    let rig = Rig::new().schema(
        "create table items (id int primary key, price int); insert into items select n, n from generate_series(1, 300) n;
         create table tax (cents int); insert into tax values (0);
         create function taxed(price int) returns int immutable language plpgsql as
             $$ begin return price + (select cents from tax); end $$",
        "[{name: item, table: items, columns: [id], fields: {price: taxed(price)}}]",
        "select id::text, jsonb_build_object('id', id, 'price', price + cents) as document from items, tax",
    );
    // Spot checks would find the drift first.
    let rig = rig
        .unprivileged()
        .with(json!({"verification": {"spotChecks": false}}))
        .started();
    let both = r#"{"spec": {"sweep": {"continuous": {"rowsPerSecond": 100}}}}"#;
    mentions(
        &rig.kubectl(&["patch", "ixp", &rig.name, "--type=merge", "-p", both])
            .text,
        &["takes the place of every"],
    );
    let too_fast =
        r#"{"spec": {"sweep": {"every": null, "continuous": {"rowsPerSecond": 99999999999}}}}"#;
    mentions(
        &rig.kubectl(&["patch", "ixp", &rig.name, "--type=merge", "-p", too_fast])
            .text,
        &["rowsPerSecond", "less than"],
    );
    assert_eq!(rig.status().live.unwrap().oldest_unchecked, None);

    spoil(&rig.alias, 7);
    search::call("DELETE", &format!("{}/_doc/8", rig.alias), "");
    spoil(&rig.alias, 999);
    let begun = jiff::Timestamp::now();
    rig.patch(json!({"sweep": {"every": null, "continuous": {"rowsPerSecond": 100}}}));
    rig.equal();
    eventually("the warning", || {
        rig.events()
            .iter()
            .any(|event| event.starts_with("Warning DriftRepaired"))
    });
    let age = rig.recovered().live.unwrap().oldest_unchecked.unwrap();
    assert!(
        age.0
            <= begun.duration_until(jiff::Timestamp::now()).unsigned_abs() + Duration::from_secs(1)
    );
    mentions(
        &rig.cli(&["status"]).ok(),
        &["the oldest unchecked range is"],
    );

    // A round now takes five minutes. What it finds shows at once, and all else goes before it.
    rig.patch(json!({"sweep": {"continuous": null}}));
    rig.request("verify");
    rig.db.run("update tax set cents = 1");
    rig.patch(json!({"sweep": {"continuous": {"rowsPerSecond": 1}}}));
    mentions(&rig.reason("Verified", "Repaired"), &["A sweep under way"]);
    let found = rig.request("verify").verification.unwrap();
    assert!(
        found.checked == 300 && (200..300).contains(&found.mismatched),
        "{found:?}"
    );
    let former = rig.live();
    rig.request("rebuild");
    eventually("the cut-over", || rig.live() != former);
    rig.recovered();
    assert!(
        !rig.events()
            .iter()
            .any(|event| event.contains("SweepFinished")),
        "rounds are no news"
    );
}
