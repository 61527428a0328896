//! The API server takes any status after any other.

use fastrand::Rng;
use indexpipe::{api::Status, operator::write_status};
use serde_json::Value;

use crate::harness::*;

/// A value that fits the schema. Optional members come and go, and lists and maps are often empty.
fn generate(random: &mut Rng, name: &str, schema: &Value) -> Value {
    let length = random.usize(..3);
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (Some("object"), Some(properties)) => {
            let is_required = |key: &String| {
                schema["required"]
                    .as_array()
                    .is_some_and(|keys| keys.contains(&json!(key)))
            };
            let present: Vec<_> = properties
                .iter()
                .filter(|(key, _)| is_required(key) || random.u8(..4) > 0)
                .collect();
            present
                .into_iter()
                .map(|(key, member)| (key.clone(), generate(random, key, member)))
                .collect()
        }
        (Some("object"), None) => (0..length)
            .map(|n| {
                (
                    format!("a.{n}/~"),
                    generate(random, "", &schema["additionalProperties"]),
                )
            })
            .collect(),
        (Some("array"), _) => (0..length)
            .map(|_| generate(random, "", &schema["items"]))
            .collect(),
        (Some("integer"), _) => random.u8(..).into(),
        (Some("number"), _) => (f64::from(random.u8(..=8)) / 8.0).into(),
        (Some("boolean"), _) => random.bool().into(),
        _ => match name {
            "lag" | "vectorLag" | "remaining" | "oldestUnchecked" | "retention" | "left"
            | "every" => format!("{}s", random.u8(..)).into(),
            "retainedWal" | "walBudget" => format!("{}Mi", random.u8(..)).into(),
            "finishedAt" | "checkedAt" | "foundAt" | "openedAt" | "keptUntil" | "lastStartedAt"
            | "lastFinishedAt" | "lastTransitionTime" => "2026-01-02T03:04:05Z".into(),
            "selector" => "a=b".into(),
            _ => format!("text {}", random.u32(..)).into(),
        },
    }
}

#[test]
fn successive_statuses_are_stored_as_they_are_written() {
    let mut crd = yaml(&indexpipe::api::crd_yaml());
    let schema =
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"].take();
    // With no Secret, the operator writes one status and then has nothing new to say.
    let rig = Rig::new()
        .items(1)
        .with(json!({"source": {"postgres": {"uri": {"secret": "absent"}}}}));
    rig.apply();
    rig.reason("Ready", "SecretMissing");
    let metadata = rig.pipeline().unwrap().metadata;
    let client = block(kube::Client::try_default()).unwrap();
    let mut random = Rng::with_seed(setting("SEED", 1));
    for number in 0..200 {
        let mut status: Status =
            serde_json::from_value(generate(&mut random, "", &schema)).unwrap();
        // Either would tell the operator of revisions or of a state that it has lost.
        status.state_epoch = None;
        [&mut status.live, &mut status.shadow, &mut status.previous]
            .into_iter()
            .flatten()
            .for_each(|index| index.revision = None);
        // It writes again if it finds no conditions, and then this write is repeated.
        within(PATIENCE, "the status to be stored", || {
            block(write_status(client.clone(), &metadata, &status))
                .unwrap_or_else(|fault| panic!("{number}: {fault}"));
            let stored = rig.status();
            (stored == status)
                .then_some(())
                .ok_or(format!("{stored:?} is not {status:?}"))
        });
    }
}
