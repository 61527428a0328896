//! The workloads, the cases and the random schemas.

use super::*;
use crate::{
    claims,
    common::scenario::{Scenario, Step},
    mysql_scenarios::{canonical, cases, random_schemas},
    proof,
};

#[test]
fn claims_stay_equal_through_changes_in_every_table() {
    let rig = claims::rig_on(Server::shared_mysql(), 200).started();
    claims::change_every_table(&rig);
}

#[test]
#[ignore = "make test-mysql"]
fn a_takeover_finds_exactly_the_planted_documents() {
    proof::take_over_a_nightly_index(Server::shared_mysql(), 20_000);
}

#[test]
fn the_catalog_is_kept_from_a_replica_through_a_rebuild_and_a_rollback_and_leaves_nothing() {
    let rig = Rig::mysql().workload("catalog", 300);
    let replica = Db::new(&format!("{}/{}", env("MYSQL_REPLICA_URI"), rig.database));
    rig.secret("db", json!({"replicaUri": rig.unprivileged_uri(&replica)}));
    let rig = rig
        .with(json!({"source": {"mysql": {"replicaUri": {"secret": "db", "key": "replicaUri"}}}}))
        .started();
    let (first, writers) = (rig.live(), edits(&rig, 300));
    writers.wait_for_more(100);
    rig.cli(&["rebuild"]).ok();
    eventually("the cut-over", || rig.live() != first);
    rig.cli(&["rollback"]).ok();
    eventually("the rollback", || rig.live() == first);
    writers.wait_for_more(100);
    drop(writers);
    assert_eq!(
        rig.equal(),
        rig.equal_in(&format!("{}-r*,-{first}", rig.alias))
    );
    assert_eq!(
        rig.gaps(),
        0,
        "variants hang from their product by the key that cascades"
    );
    rig.assert_sweep_finds_nothing();
    rig.delete();
    rig.ends_clean();
}

fn start(scenario: &Scenario) -> Rig {
    println!("{}", scenario.name);
    let rig = Rig::mysql();
    let [schema, tables, expected] = [
        &scenario.schema,
        &scenario.tables.to_string(),
        &scenario.expected,
    ]
    .map(|text| text.replace("{database}", &rig.database));
    let index = json!({"refreshOnWrite": true});
    rig.schema(&schema, &tables, &expected)
        .with(json!({"index": scenario.index}))
        .with(json!({"index": index}))
}

fn play(case: Scenario) {
    let rig = start(&case).started();
    rig.play(&case.steps);
    rig.assert_sweep_finds_nothing();
}

/// `make test-fast` plays them all against MySQL alone, with made-up events. These most need Debezium's own.
const CORE: [&str; 2] = ["a chain of cascades", "times and decimals"];

#[test]
fn cascades_are_followed_or_swept() {
    CORE.map(cases::named).into_iter().for_each(play);
}

/// CASE picks some, by the start of their names.
#[test]
#[ignore = "make test-mysql"]
fn each_other_case_gives_its_documents() {
    let chosen = std::env::var("CASE").unwrap_or_default();
    let is_chosen = |case: &Scenario| {
        case.name.starts_with(&chosen) && !CORE.iter().any(|core| case.name.starts_with(core))
    };
    let cases = parking_lot::Mutex::new(cases::all().into_iter().filter(is_chosen));
    let has_failed = |case| {
        std::thread::Builder::new()
            .name("mysql".into())
            .spawn(|| play(case))
            .unwrap()
            .join()
            .is_err()
    };
    let failures = || {
        let cases = std::iter::from_fn(|| cases.lock().next());
        Vec::from_iter(
            cases.filter_map(|case| Some(case.name.clone()).filter(|_| has_failed(case))),
        )
    };
    let failed = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(failures))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(failed.concat(), [""; 0]);
}

#[test]
#[ignore = "make test-mysql"]
fn random_schemas_with_cascades_equal_what_postgres_makes_of_their_rows() {
    let first = setting("SEED", 1);
    for seed in first..first + setting("SCHEMAS", 5) {
        let random = random_schemas::scenario(seed);
        let (oracle, rig) = (Server::shared().admin(), start(&random.scenario));
        let rig = rig.with(json!({"index": {"settings": {"number_of_shards": 3}}}));
        oracle.run(&format!(
            "set jit = off; {}",
            random
                .copy_schema
                .replace("create table", "create temporary table")
        ));
        rig.apply();
        rig.ready();
        let rows = format!(
            "select json_build_array(id, routing, document::text) from ({}) e",
            random.scenario.expected
        );
        for step in ["select 1"]
            .into_iter()
            .chain(random.scenario.steps.iter().map(Step::sql))
        {
            if let Err(error) = rig.db.try_rows(step) {
                mentions(&error, &[random_schemas::REFUSED_CASCADE]);
            }
            oracle.run(&rig.db.run(&random.copy_rows).concat());
            let document = |row: &String| {
                let (id, routing, document): (String, Option<String>, String) =
                    serde_json::from_str(row).unwrap();
                (id, (routing, canonical(&document)))
            };
            let wanted = oracle.run(&rows).iter().map(document).collect();
            within(patience(), step, || {
                search::compare_with(&rig.alias, &wanted)
            });
        }
        rig.look();
        rig.holds(&["Verified"]);
        rig.assert_sweep_finds_nothing();
    }
}

#[test]
fn changed_at_moves_with_its_column_alone_and_outlives_a_rebuild() {
    let rig = Rig::mysql().schema(
        "create table t (id varchar(9) primary key, state enum('open', 'shut'), note text, at timestamp);
         insert into t values ('a', 'open', '', '2020-01-01'), ('b', 'open', '', '2020-01-01')",
        "[{name: t, table: t, columns: [note], changedAt: {since: {column: state, initial: at}}}]",
        "select id, json_object('note', note, 'since', '2020-01-01T00:00:00+00:00') from t",
    );
    let rig = rig.started();
    let since = |id| {
        search::document(&rig.alias, id)["since"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    rig.step("update t set note = 'edited', at = now()");
    mentions(&rig.cli(&["explain", "A"]).ok(), &["has document a as"]);
    let before = jiff::Timestamp::now();
    rig.db.run("update t set state = 'shut' where id = 'a'");
    eventually("the clock", || !since("a").starts_with("2020"));
    let (moved, first) = (since("a"), rig.live());
    assert!(
        (before..jiff::Timestamp::now()).contains(&moved.parse::<jiff::Timestamp>().unwrap()),
        "{moved}"
    );
    rig.db.run("update t set id = 'c' where id = 'a'");
    eventually("the clock to follow the key", || since("c") == moved);
    rig.request("rebuild");
    eventually("the cut-over", || rig.live() != first);
    assert_eq!(
        [since("b"), since("c")],
        ["2020-01-01T00:00:00+00:00", &moved]
    );
    rig.assert_sweep_finds_nothing();
    rig.delete();
    rig.ends_clean();
}
