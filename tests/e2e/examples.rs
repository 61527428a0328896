//! The example applications, with all their pipelines on one database.

use crate::{
    common::{examples::test_each_example, scenario::Scenario},
    harness::*,
};

fn play(pipelines: Vec<Scenario>) {
    let first = &pipelines[0];
    let mut rigs = vec![Rig::new().schema(&first.schema, "[]", "").unprivileged()];
    for _ in 1..pipelines.len() {
        let neighbour = rigs[0].neighbour();
        neighbour.secret("db", json!({"uri": rigs[0].unprivileged_uri(&rigs[0].db)}));
        rigs.push(neighbour);
    }
    let configure = |(rig, pipeline): (Rig, &Scenario)| {
        let index = json!({"refreshOnWrite": true, "settings": {"number_of_replicas": 0}});
        rig.with(json!({"tables": pipeline.tables, "index": pipeline.index}))
            .with(json!({"index": index}))
    };
    let mut rigs: Vec<_> = rigs.into_iter().zip(&pipelines).map(configure).collect();
    rigs.iter().for_each(Rig::apply);
    rigs.iter().for_each(|rig| drop(rig.ready()));
    for sql in ["select 1"]
        .into_iter()
        .chain(first.steps.iter().map(|step| step.sql()))
    {
        rigs[0].db.run(sql);
        for (rig, pipeline) in rigs.iter().zip(&pipelines) {
            within(patience(), sql, || {
                search::compare(&rig.alias, &rigs[0].db, &pipeline.expected)
            });
        }
    }
    for rig in &rigs {
        rig.assert_gaps(0);
        rig.assert_sweep_finds_nothing();
    }
    // The first has the database, so it goes last.
    rigs.reverse();
}

test_each_example!(play);

#[test]
fn the_examples_kafka_rules_cover_its_pipeline_and_no_other_namespaces() {
    let text = std::fs::read_to_string("examples/strimzi-cloudnativepg/users.yaml").unwrap();
    let named = text
        .split("name: ")
        .filter_map(|rest| Some(rest.split_once(", patternType: prefix")?.0));
    let prefixes: Vec<_> = named
        .filter(|prefix| prefix.starts_with("indexpipe-"))
        .collect();
    assert_eq!(prefixes.len(), 3);
    let names = |namespace, name| {
        let names = indexpipe::api::Names::new(namespace, name, "products");
        [
            names.changes_topic(),
            names.markers_topic(),
            names.changes_group("r1"),
            names.work_topic("r1"),
        ]
    };
    for prefix in prefixes {
        assert!(
            names("shop", "products")
                .iter()
                .all(|name| name.starts_with(prefix))
        );
        let others = [
            names("shop-eu", "products"),
            names("shop-products", "4b12ec12"),
        ]
        .concat();
        assert!(
            !others.iter().any(|name| name.starts_with(prefix)),
            "{prefix}"
        );
    }
}
