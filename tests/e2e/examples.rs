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
        rig.with(json!({"tables": pipeline.tables, "index": pipeline.index})).with(json!({"index": index}))
    };
    let mut rigs: Vec<_> = rigs.into_iter().zip(&pipelines).map(configure).collect();
    rigs.iter().for_each(Rig::apply);
    rigs.iter().for_each(|rig| drop(rig.ready()));
    for sql in ["select 1"].into_iter().chain(first.steps.iter().map(|step| step.sql())) {
        rigs[0].db.run(sql);
        for (rig, pipeline) in rigs.iter().zip(&pipelines) {
            within(patience(), sql, || search::compare(&rig.alias, &rigs[0].db, &pipeline.expected));
        }
    }
    rigs.iter().for_each(Rig::assert_sweep_finds_nothing);
    // The first has the database, so it goes last.
    rigs.reverse();
}

test_each_example!(play);
