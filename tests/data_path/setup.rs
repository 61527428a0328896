//! What a history is played with: the revision, the services, and which faults can happen.

use std::time::Duration;

use fastrand::Rng;
use indexpipe::{
    api::{Embedding, OnReject},
    document::plan::Plan,
};
use serde_json::{Value, json};

/// More than a fan-out needs to count as wide.
const MANY_ITEMS: i64 = 620;

#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    pub is_printed: bool,
    pub consumers: usize,
    pub shards: usize,
    pub items: i64,
    pub is_routed: bool,
    pub has_vectors: bool,
    pub has_transform: bool,
    pub on_reject: OnReject,
    pub refresh_every: Duration,
    /// The most that the replica is behind. `None` if the primary is read.
    pub replica_lag: Option<Duration>,
    /// Writers give some rows values that cannot be built, mapped or embedded.
    pub has_bad_rows: bool,
    pub faults: Faults,
    /// `SPOT_CHECKS=off` turns them off, to show that the histories fail without them.
    pub has_spot_checks: bool,
}

/// Each is the chance for one call. Every history has only some of them, so that no fault is always
/// hidden behind another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub crash: f64,
    pub error: f64,
    pub stall: f64,
    /// The chance that a write request comes late, twice, in part or never.
    pub bad_request: f64,
    /// A late request can be later than the engine remembers a delete.
    pub has_very_late_requests: bool,
    pub loses_messages: bool,
    pub does_damage: bool,
}

impl Setup {
    /// One consumer, a few rows, and nothing that goes wrong.
    pub fn plain() -> Self {
        Self {
            seed: 1,
            is_printed: std::env::var_os("PRINT").is_some(),
            consumers: 1,
            shards: 1,
            items: 12,
            is_routed: false,
            has_vectors: false,
            has_transform: false,
            on_reject: OnReject::Remove,
            refresh_every: Duration::from_secs(1),
            replica_lag: None,
            has_bad_rows: false,
            faults: Faults::default(),
            has_spot_checks: true,
        }
    }

    pub fn draw(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut chance = |most: f64| {
            if random.bool() {
                random.f64() * most
            } else {
                0.0
            }
        };
        let mut faults = Faults {
            crash: chance(0.02),
            error: chance(0.05),
            stall: chance(0.03),
            bad_request: chance(0.4),
            ..Faults::default()
        };
        faults.has_very_late_requests = random.u8(..3) == 0;
        faults.loses_messages = random.u8(..8) == 0;
        faults.does_damage = random.u8(..3) == 0;
        Self {
            seed,
            is_printed: false,
            consumers: random.usize(1..=3),
            shards: random.usize(1..=3),
            items: if random.u8(..25) == 0 {
                MANY_ITEMS
            } else {
                random.i64(2..12)
            },
            is_routed: random.bool(),
            has_vectors: random.u8(..3) == 0,
            has_transform: seed.is_multiple_of(4),
            on_reject: if random.u8(..4) == 0 {
                OnReject::Keep
            } else {
                OnReject::Remove
            },
            refresh_every: Duration::from_secs([1, 1, 5, 30][random.usize(..4)]),
            replica_lag: random
                .bool()
                .then(|| Duration::from_millis([50, 1000, 8000][random.usize(..3)])),
            has_bad_rows: random.bool(),
            faults,
            has_spot_checks: std::env::var("SPOT_CHECKS").as_deref() != Ok("off"),
        }
    }

    pub fn embeddings(&self) -> Vec<Embedding> {
        if !self.has_vectors {
            return Vec::new();
        }
        let embedding = json!({"field": "vector", "input": ["name"], "url": "http://model", "model": "m", "dimensions": 1});
        vec![serde_json::from_value(embedding).unwrap()]
    }

    /// Each document is an item that is not hidden, with its category. A routed one is routed by its shop.
    pub fn plan(&self) -> Plan {
        let table = |name: &str| json!({"schema": "public", "name": name});
        let outputs = |names: &[&str]| -> Value {
            let output = |name: &&str| json!({"name": name, "sql": format!("\"{name}\""), "ty": column(name)["ty"]});
            names.iter().map(output).collect()
        };
        let table_use = |name: &str, columns: &[&str]| {
            let by_name: serde_json::Map<_, _> = columns
                .iter()
                .map(|name| (name.to_string(), column(name)))
                .collect();
            json!({"name": table(name), "entry": name, "columns": by_name, "identity": columns, "full_identity": true})
        };
        let item = json!({
            "name": "item", "field": "item", "table": table("items"), "shape": "Object", "required": false,
            "join": {"own": [], "other": []}, "filter": "(hidden = 0)", "order": [],
            "fields": outputs(&["name", "stamp"]), "aggregates": [],
        });
        let category = json!({
            "name": "category", "field": "category", "table": table("categories"), "shape": "Object", "required": false,
            "parent": 0, "join": {"own": [column("id")], "other": [column("category")]}, "order": [],
            "fields": outputs(&["stamp"]), "aggregates": [],
        });
        let routing =
            json!({"written": "{shop}", "literals": ["", ""], "columns": [column("shop")]});
        let plan = json!({
            "search_path": "public", "nodes": [item, category], "id": [column("id")], "range_key": [column("id")],
            "routing": self.is_routed.then_some(routing), "clocks": [], "is_transformed": self.has_transform,
            "tables": [
                table_use("items", &["id", "name", "stamp", "hidden", "shop", "category"]),
                table_use("categories", &["id", "stamp"]),
            ],
        });
        serde_json::from_value(plan).unwrap()
    }
}

fn column(name: &str) -> Value {
    let (sql, kind) = if name == "name" {
        ("text", "Text")
    } else {
        ("int8", "Integer")
    };
    json!({"name": name, "declared": sql, "ty": {"sql": format!("\"pg_catalog\".\"{sql}\""), "kind": kind, "array": false}})
}
