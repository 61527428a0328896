//! Queries as applications write them, over one small shop. Each is played through the same writes.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::scenario::{Scenario, Step};

#[derive(Deserialize)]
struct Shop {
    schema: String,
    writes: Vec<String>,
    /// Root entries, each with a `query` and the columns `id` and `shown`.
    entries: Vec<Value>,
}

/// `expected` makes a scenario's SQL from a query. CASE picks one entry, by the start of its name.
pub fn scenarios(file: &str, expected: fn(&str) -> String) -> Vec<Scenario> {
    let shop: Shop = serde_yaml::from_str(file).unwrap();
    let chosen = std::env::var("CASE").unwrap_or_default();

    let mut scenarios = Vec::new();
    for mut entry in shop.entries {
        let name = entry["name"].as_str().unwrap().to_owned();
        if !name.starts_with(&chosen) {
            continue;
        }
        entry["name"] = "root".into();
        // An entry with its own format has the same ids in its column `id`.
        if entry["idFormat"].is_null() {
            entry["id"] = json!(["id"]);
        }
        entry["columns"] = json!(["shown"]);
        scenarios.push(Scenario {
            name,
            schema: shop.schema.clone(),
            expected: expected(entry["query"].as_str().unwrap()),
            tables: json!([entry]),
            index: Default::default(),
            steps: shop.writes.iter().cloned().map(Step::Edit).collect(),
        });
    }
    scenarios
}

/// Plays every scenario, even after one has failed.
pub fn play_all(scenarios: Vec<Scenario>, play: fn(Scenario)) {
    let mut failed = Vec::new();
    for scenario in scenarios {
        let name = scenario.name.clone();
        if std::thread::spawn(move || play(scenario)).join().is_err() {
            failed.push(name);
        }
    }
    assert_eq!(failed, [""; 0]);
}

/// Returns a query with enough parentheses to overflow the stack of a parser that has no limit.
pub fn nested_too_deeply() -> String {
    format!(
        "select {}1{} as id from t",
        "(".repeat(20_000),
        ")".repeat(20_000)
    )
}
