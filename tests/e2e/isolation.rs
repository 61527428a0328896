//! A service that hangs or refuses must neither stop the operator's other work nor pass unnoticed.

use serde_json::Value;

use crate::harness::*;

/// When each of the operator's markers was sent, in milliseconds. The connector's heartbeats share
/// their topic, and have no content.
fn marker_times(rig: &Rig) -> Vec<i64> {
    let mut times = Vec::new();
    for message in kafka::messages(&rig.names().markers_topic()) {
        let event: Value = serde_json::from_str(&message).unwrap_or_default();
        let content = event["message"]["content"].as_str().unwrap_or_default();
        if !content.is_empty() {
            times.push(event["source"]["ts_ms"].as_i64().unwrap());
        }
    }
    times
}

fn markers(rig: &Rig) -> usize {
    marker_times(rig).len()
}

/// Counts the markers that were sent at rest, which are about 5 s apart. A pipeline that is only
/// just ready can still send a few in quick succession.
fn markers_at_rest(rig: &Rig) -> usize {
    let times = marker_times(rig);
    times
        .windows(2)
        .filter(|pair| pair[1] - pair[0] > 4500)
        .count()
}

#[test]
fn markers_and_the_source_guard_go_on_while_the_engine_and_connect_hang() {
    let rig = Rig::new()
        .items(20)
        .proxied()
        .behind("connect", Proxy::to(connect_url()));
    // A healthy pipeline serves as the clock, so that a slow machine slows both alike.
    let healthy = rig.neighbour().items(1);
    healthy.apply();
    let rig = rig.started();
    healthy.ready();
    let wait_for_healthy_markers = |count| {
        let goal = markers_at_rest(&healthy) + count;
        eventually("the healthy pipeline's markers", || {
            markers_at_rest(&healthy) >= goal
        });
    };

    for proxy in &rig.proxies {
        proxy.set(|_| Reply::Swallow);
    }
    let before = markers(&rig);
    wait_for_healthy_markers(6);
    let sent = markers(&rig) - before;
    // PostgreSQL refuses updates to such a table for as long as it is published.
    rig.db.run("alter table items replica identity nothing");
    wait_for_healthy_markers(3);
    let update = rig.db.try_rows("update items set name = 'meanwhile'");
    for proxy in &rig.proxies {
        proxy.heal();
    }
    assert!(
        sent >= 4 && update.is_ok(),
        "{sent} markers beside the healthy pipeline's 6; the update gave {update:?}"
    );

    rig.step("alter table items replica identity full");
    rig.recovered();
}

/// Limits the operator's role to a Secret that no pipeline uses, until it is dropped.
struct SecretsDenied {
    rules: Value,
}

impl SecretsDenied {
    fn new() -> Self {
        let rules = run(
            "kubectl",
            &["get", "clusterrole/indexpipe", "-o", "jsonpath={.rules}"],
            "",
        )
        .ok();
        let rules: Value = serde_json::from_str(&rules).unwrap();
        let mut narrowed = rules.clone();
        for rule in narrowed.as_array_mut().unwrap() {
            if rule["resources"] == json!(["secrets"]) {
                rule["resourceNames"] = json!(["unused"]);
            }
        }
        set_rules(&narrowed).ok();
        Self { rules }
    }
}

impl Drop for SecretsDenied {
    fn drop(&mut self) {
        set_rules(&self.rules);
    }
}

fn set_rules(rules: &Value) -> Ran {
    let patch = json!({"rules": rules}).to_string();
    run(
        "kubectl",
        &[
            "patch",
            "clusterrole/indexpipe",
            "--type=merge",
            "-p",
            &patch,
        ],
        "",
    )
}

/// RBAC cannot take a right away in one namespace only, so this needs the stack to itself. Run from `restarts`.
pub fn an_operator_that_may_not_read_secrets_says_so() {
    let rig = Rig::alone().items(20).started();
    let denied = SecretsDenied::new();
    rig.reason("Ready", "KubernetesRefused");
    assert!(!rig.status().condition("Ready").unwrap().is_true());
    drop(denied);
    rig.step("update items set name = 'later'");
    rig.recovered();
}
