//! All that a release has stored opens whole.

use std::collections::BTreeMap;

use indexpipe::{
    api::{Definition, IndexPipeline, drop_nulls},
    document::{
        embedding,
        plan::Plan,
        types::{Extension, Kind, Type},
    },
    protocol::{
        cached::{Cached, PackedVector, TextClaim, TextRefusal},
        indexer_config::{self, IndexerConfig},
        migration::{self, open_state},
        records::{
            GapNote, HealthReport, QueuedDocument, ReindexProgress, Rejection, StepOutcome, Suspect,
        },
        state,
        work::Work,
        worker_config::WorkerConfig,
    },
    search::indices::Indices,
    source::replan,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const STATES: [&str; 4] = [
    "state-backfill",
    "state-verifying",
    "state-approval",
    "state-live",
];

const STATES_IN_FORMAT_2: [&str; 5] = [
    "routed/state-backfill",
    "routed/state-live",
    "mysql/state-approval",
    "mysql/state-live",
    "embeddings/state-live",
];
/// Each has the files of one pipeline.
const FOLDERS: [&str; 4] = [
    "format-1",
    "format-2/routed",
    "format-2/mysql",
    "format-2/embeddings",
];

fn fixture(folder: &str, name: &str) -> Value {
    let path = format!(
        "{}/src/protocol/fixtures/{folder}/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Every value of `stored` is in `opened`, which may have more members.
#[track_caller]
fn assert_kept(stored: &Value, opened: &Value, path: &str) {
    match (stored, opened) {
        (Value::Object(members), _) => {
            // A plan's types say the same as `value_form` did.
            for (key, member) in members.iter().filter(|(key, _)| *key != "value_form") {
                assert_kept(member, &opened[key], &format!("{path}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items
                .iter()
                .zip(others)
                .for_each(|(item, other)| assert_kept(item, other, path));
        }
        _ => assert_eq!(stored, opened, "{path}"),
    }
}

#[track_caller]
fn opens<T: Serialize + DeserializeOwned>(stored: &Value) -> T {
    let opened: T = serde_json::from_value(stored.clone()).unwrap();
    assert_kept(stored, &json!(opened), "");
    opened
}

#[test]
fn a_state_keeps_all_but_what_is_now_observed() {
    for name in STATES {
        let mut stored = fixture("format-1", name);
        let state = open_state(&stored.to_string()).unwrap();
        for (stored, opened) in stored["revisions"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .zip(&state.revisions)
        {
            let facts = stored.as_object_mut().unwrap().remove("facts").unwrap();
            assert_eq!(facts.as_object().unwrap().len(), opened.fingerprints.len());
            assert!(
                opened.fingerprints.keys().all(|key| !key.contains(' ')),
                "{:?}",
                opened.fingerprints
            );
        }
        for observed in ["begun", "has_slot", "has_connector", "may_have_offsets"] {
            stored["capture"].as_object_mut().unwrap().remove(observed);
        }
        stored["format"] = state::FORMAT.into();
        assert_kept(&stored, &json!(state), name);
        assert_eq!(open_state(&json!(state).to_string()), Some(state));
    }
}

#[test]
fn a_state_in_format_2_keeps_everything() {
    for name in STATES_IN_FORMAT_2 {
        let mut stored = fixture("format-2", name);
        let state = open_state(&stored.to_string()).unwrap();
        stored["format"] = state::FORMAT.into();
        assert_kept(&stored, &json!(state), name);
        assert_eq!(open_state(&json!(state).to_string()), Some(state));
    }
}

#[test]
fn each_fingerprint_gets_its_stable_key() {
    let stored = fixture("format-1", "state-live");
    let state = open_state(&stored.to_string()).unwrap();
    let facts: BTreeMap<String, String> =
        serde_json::from_value(stored["revisions"][1]["facts"].clone()).unwrap();
    let label = facts.keys().find_map(|key| {
        key.strip_prefix("enum label or attribute ")?
            .strip_suffix(" was renamed")
    });
    let (label, index) = (label.unwrap(), state.held.as_ref().unwrap());
    for (sentence, key) in [
        ("PostgreSQL restarted or crashed", "server-start"),
        (
            "public.items or its partitions were replaced, attached or detached",
            "table:public.items",
        ),
        (
            "public.items was truncated or rewritten",
            "table-storage:public.items",
        ),
        (
            "the replica identity of public.items changed",
            "replica-identity:public.items",
        ),
        (
            "the publication of public.items was altered",
            "publication:public.items",
        ),
        (
            "a column of public.items was replaced",
            "columns:public.items",
        ),
        (
            &format!("enum label or attribute {label} was renamed"),
            &format!("label:{label}"),
        ),
        (
            "the type of public.items.size was altered",
            "composite-type:public.items.size",
        ),
        ("the source did not fit the plan for a time", "fitness"),
        ("Kafka removed messages before they were read", "retention"),
        (&format!("{index} was replaced"), &format!("index:{index}")),
        ("an indexer noticed a gap", "gap-note"),
    ] {
        assert_eq!(
            state.revisions[1].fingerprints.get(key),
            Some(&facts[sentence]),
            "{sentence}"
        );
    }
}

/// Otherwise an upgrade would be taken for a failover, or a failover during one would pass unseen.
#[test]
fn a_migrated_revision_believes_the_timeline_that_it_was_on() {
    let states = STATES
        .map(|name| ("format-1", name))
        .into_iter()
        .chain(STATES_IN_FORMAT_2.map(|name| ("format-2", name)));
    for (folder, name) in states {
        let state = open_state(&fixture(folder, name).to_string()).unwrap();
        let is_unknown = name.contains("mysql") || state.highest_ticket.0 == 0;
        for revision in &state.revisions {
            assert_eq!(
                revision.lineage.as_ref().unwrap().timeline,
                if is_unknown { "" } else { "1" },
                "{name}"
            );
        }
    }
}

/// Every combination of the stored members of a revision's life that an operator can have written.
fn stored_lives() -> Vec<String> {
    let frozen = [
        r#""obsolete":true,"detached_at_version":null,"rejoin":null"#,
        r#""obsolete":false,"detached_at_version":0,"rejoin":null"#,
        r#""obsolete":false,"detached_at_version":281474976710663,"rejoin":null"#,
    ];
    let attached = [r#""obsolete":false,"detached_at_version":null,"rejoin":null"#];
    let rejoining = [
        r#""obsolete":false,"detached_at_version":null,"rejoin":"FromTheEnd""#,
        r#""obsolete":false,"detached_at_version":null,"rejoin":"FromItsOffsets""#,
    ];

    let mut lives = Vec::new();
    for phase in ["Planned", "Joining", "Loading", "Loaded"] {
        let mut standings = [&frozen[..], &attached].concat();
        if matches!(phase, "Loading" | "Loaded") {
            standings.extend(rejoining);
        }
        for standing in standings {
            for adopted in [false, true] {
                if adopted && phase == "Loaded" {
                    continue;
                }
                for retiring in [false, true] {
                    lives.push(format!(
                        r#""phase":"{phase}","adopted":{adopted},{standing},"retiring":{retiring}"#
                    ));
                }
            }
        }
    }
    lives
}

#[test]
fn every_life_is_stored_again_byte_for_byte() {
    for life in stored_lives() {
        let members = format!(r#""warnings":[],{life},"has_served":false"#);
        let stored = format!(r#"{{"format":3,"revisions":[{{"system_id":"s",{members}}}]}}"#);

        let written = serde_json::to_string(&open_state(&stored).unwrap()).unwrap();
        assert!(written.contains(&members), "{life} became {written}");
    }
}

/// No sample was taken in this stage, whose names in Rust are not the stored ones.
#[test]
fn a_run_that_aligns_changed_at_opens() {
    opens::<state::Stage>(&json!({"Clocks": {"clock": 1, "after": null}}));
}

#[test]
fn junk_and_later_formats_are_refused() {
    for text in [
        "junk",
        "{}",
        &json!({"format": state::FORMAT + 1}).to_string(),
    ] {
        assert_eq!(open_state(text), None);
    }
}

#[test]
fn the_resource_its_plan_and_its_index_still_belong_together() {
    for folder in FOLDERS {
        let mut stored = fixture(folder, "pipeline");
        drop_nulls(&mut stored);
        let pipeline: IndexPipeline = opens(&stored);
        let config: IndexerConfig = opens(&fixture(folder, "plan"));
        assert_eq!(
            (config.format, &config.names),
            (indexer_config::FORMAT, &pipeline.names())
        );
        assert_eq!(
            Definition::of(&pipeline.spec, 0).revision(),
            config.revision
        );
        let indices = Indices(serde_json::from_value(fixture(folder, "index")).unwrap());
        let index = indices.get(&config.names.index(&config.revision)).unwrap();
        assert!(
            index
                .aliases
                .contains_key(&config.names.write_alias(&config.revision))
        );
        assert_eq!(
            (index.owner(), index.source()),
            (Some(config.names.owner().as_str()), config.source)
        );
    }
}

/// The plan of format 1's sample, in which one field has become a vector that is rendered as given.
fn plan_with_a_vector(extension: Option<Extension>) -> Plan {
    let mut plan: Plan =
        serde_json::from_value(fixture("format-1", "plan")["plan"].take()).unwrap();
    let sql = r#""public"."vector""#.into();
    plan.nodes[0].fields[1].ty = Type {
        sql,
        kind: Kind::Other,
        array: false,
        extension,
    };
    plan
}

#[test]
fn a_revision_that_holds_vectors_as_text_keeps_them_so() {
    let as_text = plan_with_a_vector(None);
    let as_array = plan_with_a_vector(Some(Extension::Vector));
    for stored in [&as_text, &as_array] {
        let mut planned_again = as_array.clone();
        replan::keep_rendering(stored, &mut planned_again);
        assert_eq!(&planned_again, stored);

        // The plan is lost, and only the index is left.
        let mut mark = json!({});
        migration::mark_rendering(stored, &mut mark);
        let mut planned_again = as_array.clone();
        migration::fit_plan_to_index(&mut planned_again, &mark);
        assert_eq!(&planned_again, stored);
    }

    for (folder, expected) in [("format-1", &as_text), ("format-2/routed", &as_array)] {
        let indices = Indices(serde_json::from_value(fixture(folder, "index")).unwrap());
        let mut plan = as_array.clone();
        migration::fit_plan_to_index(&mut plan, indices.0.values().next().unwrap().mark());
        assert_eq!(&plan, expected, "{folder}");
    }
}

#[test]
fn work_items_and_the_ledger_open() {
    for folder in FOLDERS {
        opens::<Vec<Work>>(&fixture(folder, "work"));
        for entry in fixture(folder, "ledger").as_array().unwrap() {
            open_ledger_record(&entry["_source"]);
        }
    }
}

fn open_ledger_record(record: &Value) {
    let body = &record["body"];
    match record["kind"].as_str().unwrap() {
        "Epoch" => drop(opens::<u64>(body)),
        "Gap" => drop(opens::<GapNote>(body)),
        "Outcome" => drop(opens::<StepOutcome>(body)),
        "Pulse" => drop(opens::<HealthReport>(body)),
        "Reindex" => drop(opens::<ReindexProgress>(body)),
        "Rejected" => drop(opens::<Rejection>(body)),
        "Suspects" => drop(opens::<Vec<Suspect>>(body)),
        "Waiting" => drop(opens::<QueuedDocument>(body)),
        other => panic!("{other}"),
    }
}

#[test]
fn the_workers_configuration_opens() {
    opens::<WorkerConfig>(&fixture("format-2/routed", "worker"));
}

#[test]
fn the_vector_cache_opens() {
    for entry in fixture("format-2/embeddings", "vector_cache")
        .as_array()
        .unwrap()
    {
        let record = &entry["_source"];
        let id = entry["_id"].as_str().unwrap();
        if id.starts_with("refusal-") {
            opens::<Cached<TextRefusal>>(record);
        } else if id.starts_with("claim-") {
            opens::<Cached<TextClaim>>(record);
        } else if id == "horizon" {
            // Nothing reads its body. It is dropped by its time of use, like any record.
            opens::<Cached<Value>>(record);
        } else {
            assert_eq!(
                opens::<Cached<PackedVector>>(record)
                    .body
                    .unpack()
                    .unwrap()
                    .len(),
                384
            );
        }
    }
}

/// Another id for the same text would have every vector paid for again.
#[test]
fn a_text_keeps_its_id_in_the_vector_cache() {
    let config: IndexerConfig = opens(&fixture("format-2/embeddings", "plan"));
    let cache = fixture("format-2/embeddings", "vector_cache");
    let claimed = embedding::text_id(
        &config.embeddings[0],
        "later\nStainless steel frying pan\nNorth",
    );
    assert!(
        cache
            .as_array()
            .unwrap()
            .iter()
            .any(|entry| entry["_id"] == format!("claim-{claimed}"))
    );
}
