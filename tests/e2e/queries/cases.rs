//! The cases of `cases.yaml`.

use serde::Deserialize;
use serde_json::Value;

use super::granted;
use crate::harness::*;

#[derive(Deserialize)]
struct Case {
    name: String,
    database: Option<String>,
    schema: String,
    tables: Value,
    expected: String,
    steps: Vec<String>,
}

fn play(name: &str) -> Rig {
    let cases: Vec<Case> = serde_yaml::from_str(include_str!("cases.yaml")).unwrap();
    let case = cases
        .iter()
        .find(|case| case.name.starts_with(name))
        .unwrap();
    let rig = match case.database {
        Some(_) => Rig::on(Server::shared_mysql()),
        None => Rig::new(),
    };
    let rig = granted(rig, &case.schema, &case.tables.to_string(), &case.expected);

    // Spot checks are on, and would report whatever they had to repair.
    let rig = rig.with_spot_checks().started();
    for step in &case.steps {
        rig.step(step);
    }
    let status = rig.settled();
    assert_eq!((status.gap, status.drift), (None, None));
    rig
}

#[test]
fn a_view_with_nothing_declared() {
    play("the nightly job's view").assert_sweep_finds_nothing();
}

#[test]
fn two_kinds_of_thing_in_one_index() {
    play("two kinds").assert_sweep_finds_nothing();
}

#[test]
fn attributes_grouped_by_key_in_mysql() {
    play("attributes grouped").assert_sweep_finds_nothing();
}

#[test]
fn declared_paths_and_a_materialised_view() {
    let rig = play("paths that are declared");
    let poll = rig.status().live.unwrap().poll.unwrap();
    assert_eq!(poll.every.to_string(), "20s");
    mentions(
        &rig.reason("Verified", "EqualToSource"),
        &["polled every 20s"],
    );

    // Until the next refresh, a difference is drift as in any other pipeline.
    rig.until("a poll after the refresh", |status| {
        let later = status.live.as_ref().and_then(|live| live.poll.as_ref());
        later.is_some_and(|later| later.last_started_at > poll.last_finished_at)
    });
    search::call("DELETE", &format!("{}/_doc/1", rig.alias), "");
    rig.until("drift", |status| status.drift.is_some());
    rig.recovered();
}

#[test]
fn publishing_on_a_schedule() {
    play("publishing on a schedule").assert_sweep_finds_nothing();
}
