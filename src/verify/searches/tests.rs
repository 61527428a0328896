use serde_json::{Value, json};

use super::{
    file::parse_file,
    generate::{generate, shared_fields},
    outcome::{Outcome, SearchError},
    report::SearchReport,
    request::{Search, SearchName},
    results::{Results, overlap},
};

fn search(body: Value) -> Search {
    Search::new(SearchName::Line(1), body.as_object().cloned().unwrap())
}

/// An index's whole ranking, as ids with their scores, the best first.
type Ranking = Vec<(u32, u32)>;

fn results(ranking: &[(u32, u32)]) -> Results {
    let hits = ranking
        .iter()
        .map(|(id, score)| json!({"_id": id.to_string(), "_score": score}));
    let answer =
        json!({"hits": {"total": {"value": ranking.len()}, "hits": Value::from_iter(hits)}});
    Results::read(&search(json!({})), answer)
}

fn first_ten(ranking: &Ranking) -> Results {
    results(&ranking[..ranking.len().min(10)])
}

/// Asks the two rankings just what the engines are asked.
fn overlap_of(one: &Ranking, other: &Ranking) -> f64 {
    let shared = [(one, other), (other, one)].map(|(own, other)| {
        let own_results = first_ten(own);
        let other_results = first_ten(other);
        let ids = own_results.ids_in_doubt(&other_results);
        let mut ranks = own.clone();
        ranks.retain(|(id, _)| ids.contains(&id.to_string().as_str()));
        own_results.count_shared(&other_results, Some(&results(&ranks)))
    });
    overlap(&first_ten(one), &first_ten(other), shared)
}

#[test]
fn the_same_scores_overlap_wholly_in_any_order_of_ties() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let distinct_scores = random.u32(1..8);
        let mut one: Ranking = (0..random.u32(..40))
            .map(|id| (id, random.u32(..distinct_scores)))
            .collect();
        // Another index has other statistics, and so other scores in the same order.
        let mut other: Ranking = one.iter().map(|(id, score)| (*id, 3 * score)).collect();
        for ranking in [&mut one, &mut other] {
            random.shuffle(ranking);
            ranking.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
        }
        assert_eq!(overlap_of(&one, &other), 1.0, "{one:?} {other:?}");
    }
}

#[test]
fn other_first_hits_lower_the_overlap() {
    let ranked = |ids: std::ops::Range<u32>| Ranking::from_iter(ids.map(|id| (id, 100 - id)));
    assert_eq!(overlap_of(&ranked(0..30), &ranked(3..30)), 0.7);
    assert_eq!(overlap_of(&ranked(0..4), &ranked(0..1)), 0.25);
    assert_eq!(overlap_of(&ranked(0..4), &ranked(0..0)), 0.0);
    assert_eq!(overlap_of(&ranked(0..0), &ranked(0..0)), 1.0);

    let unranked = Ranking::from_iter((0..30).rev().map(|id| (id, 1)));
    assert_eq!(overlap_of(&ranked(0..30), &unranked), 0.0);
}

fn outcome(line: i64, live: Option<u32>, shadow: Option<u32>, overlap: Option<f64>) -> Outcome {
    let reply = |hits: Option<u32>| match hits {
        Some(hits) => Ok(results(&Ranking::from_iter((0..hits).map(|id| (id, 1))))),
        None => Err(SearchError {
            kind: "illegal_argument_exception".into(),
            reason: "secret words".into(),
        }),
    };
    Outcome {
        name: SearchName::Line(line),
        live: reply(live),
        shadow: reply(shadow),
        overlap,
        has_other_aggregations: false,
        is_changing: false,
    }
}

#[test]
fn a_new_failure_a_newly_empty_result_and_a_low_overlap_each_need_approval() {
    let objections = |outcomes: &[Outcome]| SearchReport::of(outcomes).objections(0.7);
    let harmless = [
        outcome(1, Some(0), Some(0), Some(1.0)),
        outcome(2, None, None, None),
        outcome(3, None, Some(0), None),
        outcome(4, Some(5), Some(2), Some(0.4)),
    ];
    assert_eq!(objections(&harmless), [""; 0]);

    let harmful = [
        outcome(7, Some(3), None, None),
        outcome(8, Some(3), Some(3), Some(0.5)),
        outcome(9, Some(3), Some(0), Some(0.0)),
    ];
    assert_eq!(
        objections(&harmful),
        [
            "1 search newly fails (line 7)",
            "1 search newly finds nothing (line 9)",
            "the searches' first ten hits overlap by 0.25, which is under 0.7 (least on lines 9, 8)",
        ]
    );
    assert_eq!(objections(&harmless[1..2]).len(), 1);

    let generated = SearchReport {
        generated: true,
        ..SearchReport::of(&harmful)
    };
    assert_eq!(generated.objections(0.7), [""; 0]);
}

#[test]
fn a_second_try_clears_a_search_only_by_working() {
    let empty = || outcome(1, Some(3), Some(0), Some(0.0));
    assert!(
        !empty()
            .or_later(outcome(1, Some(3), Some(3), Some(1.0)))
            .is_broken()
    );
    assert!(empty().or_later(empty()).is_broken());
    assert!(empty().or_later(outcome(1, None, None, None)).is_broken());
}

#[test]
fn a_low_overlap_is_excused_only_if_the_live_index_differs_as_much_from_itself() {
    let with_live_hits = |hits| outcome(1, Some(hits), Some(5), Some(0.5));
    assert!(!with_live_hits(10).or_later(with_live_hits(10)).is_changing);
    assert!(!with_live_hits(10).or_later(with_live_hits(9)).is_changing);
    assert!(with_live_hits(10).or_later(with_live_hits(4)).is_changing);
}

#[test]
fn aggregations_agree_apart_from_rounding_and_the_index_that_gave_them() {
    let agree = |one: Value, other: Value| {
        let read = |value| Results::read(&search(json!({})), json!({"aggregations": value}));
        read(one).take_and_compare_aggregations(&mut read(other))
    };
    assert!(agree(
        json!({"sum": 0.30000000000000004, "_index": "a"}),
        json!({"sum": 0.3, "_index": "b"})
    ));
    assert!(!agree(
        json!({"count": 10_000_000}),
        json!({"count": 10_000_001})
    ));
    assert!(!agree(json!({"buckets": [1]}), json!({"buckets": [1, 2]})));
}

#[test]
fn a_request_asks_for_the_first_ten_whatever_page_was_logged() {
    let logged =
        json!({"from": 40, "size": 20, "timeout": "1ms", "pit": {"id": "x"}, "sort": ["price"]});
    assert_eq!(
        search(logged).request(),
        json!({"size": 10, "sort": ["price"], "track_total_hits": true})
    );
    assert!(!search(json!({"size": "0"})).has_ranking());
}

#[test]
fn a_file_gives_the_same_searches_however_it_is_saved() {
    let clean = parse_file("{\"size\":1}\n{}\n").unwrap();
    for saved in [
        "\u{feff}{\"size\":1}\r\n{}",
        "  {\"size\": 1}\t\n\u{feff}{}\n\n \n",
    ] {
        assert_eq!(parse_file(saved).unwrap(), clean, "{saved:?}");
    }
}

#[test]
fn the_headers_of_a_multi_search_are_no_searches() {
    let with_headers = "{}\n{\"size\":1}\n{\"index\":\"a\",\"routing\":\"7\"}\n{}\n";
    assert_eq!(parse_file(with_headers), parse_file("\n{\"size\":1}\n\n{}"));
    assert_eq!(parse_file("{}\n{\"size\":1}\n{}").unwrap().len(), 3);
}

#[test]
fn a_bad_file_is_refused_by_its_line_and_is_never_quoted() {
    for (text, problem) in [
        ("{}\n\n{\"secret\":", "on line 3"),
        ("[\"secret\"]", "on line 1"),
        ("\n", "has no search"),
        (&"{}\n".repeat(5001), "over 5000"),
    ] {
        let message = parse_file(text).unwrap_err();
        assert!(
            message.contains(problem) && !message.contains("secret"),
            "{message}"
        );
    }
}

#[test]
fn searches_are_generated_for_the_fields_that_both_indices_have() {
    let mappings = |other: &str| {
        json!({"properties": {
            "name": {"type": "text", "fields": {"raw": {"type": "keyword"}}},
            "items": {"type": "nested", "properties": {"size": {"type": "long"}}},
            other: {"type": "keyword"},
        }})
    };
    let fields = shared_fields(&mappings("old"), &mappings("new"));
    let document =
        json!({"name": "red wool hat", "items": [{"size": null}, {"size": 7}], "old": "x"});
    let searches = generate(&fields, &[&document]);
    let queries = Value::from_iter(
        searches
            .iter()
            .map(|search| search.request()["query"].take()),
    );
    assert_eq!(
        queries,
        json!([
            {"nested": {"path": "items", "query": {"term": {"items.size": 7}}}},
            {"match": {"name": "red wool"}},
            {"term": {"name.raw": "red wool hat"}},
        ])
    );
}
