//! A few random schemas on the whole stack. `tests/postgres` plays many more.

use crate::{common::random_schemas, harness::*};

fn run_seed(seed: u64) {
    let scenario = random_schemas::scenario(seed);
    println!("{}", scenario.name);
    let rig = Rig::new().schema(
        &scenario.schema,
        &scenario.tables.to_string(),
        &scenario.expected,
    );
    rig.db.run("set jit = off");
    let rig = rig
        .with(json!({"index": {"refreshOnWrite": true, "settings": {"number_of_shards": 3}}}))
        .started();
    rig.play(&scenario.steps);
    rig.assert_gaps(0);
}

#[test]
fn the_index_equals_an_independent_statement_of_the_document() {
    let first = setting("SEED", 1);
    (first..first + setting("SCHEMAS", 2)).for_each(run_seed);
}
