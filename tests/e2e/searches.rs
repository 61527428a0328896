//! The same searches on the live index and the shadow, before a cut-over and in an audit.

use std::collections::{BTreeMap, BTreeSet};

use indexpipe::api::SearchesStatus;
use serde_json::Value;

use crate::harness::*;

const ROWS: u32 = 600;
/// The words of the titles. Users search for other forms of the first four.
const WORDS: [&str; 8] = [
    "running", "boots", "jumped", "tables", "red", "wool", "steel", "small",
];

/// Most titles share their score with many others. Lines 1 to 4 need stemming, 5 and 6 sort by `sku`,
/// and 7 filters by `colour`.
fn searches() -> Vec<Value> {
    let mut searches = Vec::new();
    let matching = |words: &str| json!({"match": {"title": words}});
    for words in ["run", "boot", "jumps", "table"] {
        searches.push(json!({"query": matching(words)}));
    }
    searches.push(json!({"query": matching("red"), "sort": [{"sku": "desc"}]}));
    searches.push(json!({"sort": ["sku"], "from": 20, "size": 20}));
    searches.push(json!({"query": {"bool": {"must": matching("wool"), "filter": {"term": {"colour": "c1"}}}}}));
    for words in [
        "red wool",
        "steel",
        "small red steel",
        "wool boot",
        "typed by a user",
    ] {
        searches.push(json!({"query": matching(words)}));
    }
    searches.push(json!({"query": {"match_all": {}}}));
    searches.push(json!({"sort": [{"price": "desc"}]}));
    searches.push(json!({"size": 0, "aggs": {"mean": {"avg": {"field": "price"}}}}));
    searches
}

fn lines(searches: &[Value]) -> String {
    searches
        .iter()
        .map(|search| format!("{search}\n"))
        .collect()
}

fn title(random: &mut fastrand::Rng) -> String {
    let words = (0..random.usize(1..5)).map(|_| random.choice(WORDS).unwrap());
    Vec::from_iter(words).join(" ")
}

fn mappings() -> Value {
    json!({"properties": {
        "title": {"type": "text", "analyzer": "english"},
        "sku": {"type": "keyword"},
        "colour": {"type": "keyword"},
    }})
}

fn goods() -> Rig {
    let mut random = fastrand::Rng::with_seed(1);
    let rows = (1..=ROWS).map(|id| {
        format!(
            "({id}, '{}', 'sku {id}', 'c{}', {id})",
            title(&mut random),
            id % 3
        )
    });
    let schema = format!(
        "create table goods (id int primary key, title text, sku text, colour text, price int);
         insert into goods values {}",
        Vec::from_iter(rows).join(", ")
    );
    let tables = "[{name: good, table: goods, columns: [title, sku, colour, price]}]";
    let expected = "select id::text, to_jsonb(goods) - 'id' as document from goods";
    let index = json!({"mappings": mappings(), "settings": {"number_of_shards": 2}});
    let rig = Rig::new().schema(&schema, tables, expected).unprivileged();
    rig.with(json!({"index": index, "cutover": {"rollbackWindow": "0s"}}))
}

fn store(rig: &Rig, text: &str) {
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "real"},
        "data": {"searches.ndjson": text}});
    run(
        "kubectl",
        &["-n", &rig.namespace, "apply", "-f", "-"],
        config_map.to_string(),
    )
    .ok();
}

fn gated() -> Rig {
    let rig = goods().with(json!({"verification": {"searches": {"configMap": "real"}}}));
    store(&rig, &lines(&searches()));
    rig.started()
}

/// Applies the spec, and returns why its revision is held.
#[track_caller]
fn held(rig: &Rig) -> (String, SearchesStatus) {
    rig.apply();
    let message = rig.reason("Ready", "AwaitingApproval");
    (
        message,
        rig.status().verification.unwrap().searches.unwrap(),
    )
}

/// Updates leave deleted documents in the live index, which count in its statistics.
fn rebuild_under_writes(rig: &Rig, times: u64) {
    let _writers = Writers::start(&rig.db, 1, 30, |random| {
        let id = random.u32(1..=ROWS);
        format!(
            "update goods set title = '{}', price = {} where id = {id}",
            title(random),
            random.u16(..)
        )
    });
    for _ in 0..times {
        let before = rig.live();
        rig.request("rebuild");
        let status = rig.until("the cut-over", |status| {
            let ready = status.condition("Ready").unwrap();
            assert_ne!(ready.reason, "AwaitingApproval", "{}", ready.message);
            status.live.as_ref().unwrap().index != before
        });
        let compared = status.verification.unwrap().searches.unwrap();
        assert!(!compared.generated && compared.compared == searches().len() as i64);
        println!("overlap {:?}", compared.overlap);
    }
}

#[test]
fn a_rebuild_passes_and_an_edit_that_breaks_searches_is_held() {
    let mut rig = gated();
    rebuild_under_writes(&rig, 1);
    let live = rig.live();

    rig.spec["index"]["mappings"]["properties"]["title"]["analyzer"] = "standard".into();
    rig.spec["index"]["mappings"]["properties"]["sku"]["type"] = "text".into();
    let (message, found) = held(&rig);
    mentions(
        &message,
        &[
            "newly fail (lines 5, 6)",
            "newly find nothing (lines 1, 2, 3, 4)",
        ],
    );
    assert_eq!(found.newly_failing_lines, [5, 6]);
    let report = rig.cli(&["report"]);
    assert_eq!(report.code, 4);
    mentions(
        &report.text,
        &["do NOT pass", "line 5", "Text fields are not optimised"],
    );
    let told = format!("{:?} {:?}", rig.status(), rig.events());
    assert!(
        !told.contains("jumps") && !told.contains("optimised"),
        "{told}"
    );
    assert_eq!(search::behind(&rig.alias), [live.as_str()]);

    rig.cli(&["promote"]).ok();
    assert_ne!(rig.ready().live.unwrap().index, live);
}

#[test]
fn twenty_rebuilds_in_a_row_pass_under_writes() {
    rebuild_under_writes(&gated(), setting("REBUILDS", 20));
}

#[test]
fn each_breaking_edit_is_held_by_itself_until_the_searches_are_edited() {
    let mut rig = gated();
    let live = rig.live();

    rig.spec["index"]["mappings"]["properties"]["title"]["analyzer"] = "standard".into();
    assert_eq!(held(&rig).1.newly_empty_lines, [1, 2, 3, 4]);

    rig.spec["index"]["mappings"] = mappings();
    rig.spec["index"]["mappings"]["properties"]["sku"]["type"] = "text".into();
    assert_eq!(held(&rig).1.newly_failing_lines, [5, 6]);

    rig.spec["index"]["mappings"] = mappings();
    rig.spec["index"]["mappings"]["properties"]["colour"].take();
    rig.spec["tables"][0]["columns"] = json!(["title", "sku", "price"]);
    rig.spec["tables"][0]["fields"] = json!({"color": "colour"});
    assert_eq!(held(&rig).1.newly_empty_lines, [7]);

    // A file that cannot be read opens no gate.
    store(&rig, "{}\n{\"query\": ");
    rig.until("the bad line", |status| {
        status
            .condition("Ready")
            .unwrap()
            .message
            .contains("no JSON object on line 2")
    });
    assert_eq!(search::behind(&rig.alias), [live.as_str()]);

    store(&rig, &lines(&searches()).replace("colour", "color"));
    assert_ne!(rig.ready().live.unwrap().index, live);
}

#[test]
fn generated_searches_are_only_reported() {
    let mut rig = goods().started();
    rig.spec["index"]["mappings"]["properties"]["sku"]["type"] = "text".into();
    rig.apply();
    let found = rig.ready().verification.unwrap().searches.unwrap();
    assert!(found.generated && found.newly_failing == 1, "{found:?}");
    mentions(
        &rig.cli(&["report"]).ok(),
        &["field sku", "hold up nothing"],
    );
}

/// Returns an index's first ten, and those together with every hit that is level with the tenth. It
/// reads the whole ranking, which the product never does.
fn first_ten_and_ties(index: &str, search: &Value) -> (BTreeSet<String>, BTreeSet<String>) {
    let mut body = search.clone();
    body["from"] = 0.into();
    body["size"] = ROWS.into();
    let path = format!("{index}/_search?search_type=dfs_query_then_fetch");
    let answer = search::call("POST", &path, body);
    let hits = answer["hits"]["hits"].as_array().unwrap();

    let id = |hit: &Value| hit["_id"].to_string();
    let rank = |hit: &Value| [hit["_score"].clone(), hit["sort"].clone()];
    let first: BTreeSet<String> = hits.iter().take(10).map(id).collect();
    let level = hits
        .iter()
        .filter(|hit| hits.get(9).map(rank) == Some(rank(hit)));
    (
        first.clone(),
        first.into_iter().chain(level.map(id)).collect(),
    )
}

fn own_overlap(one: &str, other: &str, search: &Value) -> f64 {
    let (first, with_ties) = first_ten_and_ties(one, search);
    let (other_first, other_with_ties) = first_ten_and_ties(other, search);
    let longer = first.len().max(other_first.len());
    if longer == 0 {
        return 1.0;
    }
    let shared = (&first & &other_with_ties)
        .len()
        .min((&other_first & &with_ties).len());
    shared as f64 / longer as f64
}

#[test]
fn an_audit_needs_no_spec_and_its_overlap_agrees_with_the_whole_rankings() {
    let rig = goods();
    let mut without_lengths = mappings();
    without_lengths["properties"]["title"]["norms"] = false.into();
    let mut indices = BTreeMap::new();
    for (name, mappings, order) in [
        ("old", mappings(), "asc"),
        ("same", mappings(), "desc"),
        ("new", without_lengths, "desc"),
    ] {
        let index = format!("{}-{name}", rig.alias);
        search::call(
            "PUT",
            &index,
            json!({"mappings": mappings, "settings": {"number_of_replicas": 0}}),
        );
        search::fill(
            &index,
            &rig.db,
            &format!("({} order by goods.id {order}) e", rig.expected),
        );
        indices.insert(name, index);
    }

    let mut random = fastrand::Rng::with_seed(2);
    let mut searches = searches();
    searches.retain(|search| search["size"] != 0);
    searches.extend((0..40).map(|_| json!({"query": {"match": {"title": title(&mut random)}}})));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines(&searches)).unwrap();
    let audit = |name: &str, code: i32| {
        let arguments = [
            "audit",
            "--searches",
            file.path().to_str().unwrap(),
            "--against",
            &indices["old"],
            "--index",
            &indices[name],
            "--search-url",
            &env("SEARCH_URL"),
            "--settle",
            "0s",
            "--min-overlap",
            "0.99",
            "--searches-per-second",
            "500",
            "-o",
            "json",
        ];
        run("indexpipe", &arguments, "").json(code)["searches"].take()
    };

    assert_eq!(audit("same", 0)["overlap"], 1.0);

    let overlaps = searches
        .iter()
        .map(|search| own_overlap(&indices["old"], &indices["new"], search));
    let mean = overlaps.sum::<f64>() / searches.len() as f64;
    let reported = audit("new", 4)["overlap"].as_f64().unwrap();
    println!("overlap {reported}, and {mean} by the whole rankings");
    assert!(
        (0.1..0.9).contains(&mean) && (reported - mean).abs() < 0.001,
        "{reported} {mean}"
    );

    search::call(
        "DELETE",
        &Vec::from_iter(indices.into_values()).join(","),
        "",
    );
}
