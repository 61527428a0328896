//! Situations that broke other indexers, on the whole stack.

use crate::{
    common::{cases::test_each_case, scenario::Scenario},
    harness::*,
};

fn play(case: Scenario) {
    let rig = Rig::new().schema(&case.schema, &case.tables.to_string(), &case.expected);
    let rig = rig
        .unprivileged()
        .with(json!({"index": case.index}))
        .started();
    rig.assert_gaps(0);
    rig.play(&case.steps);
    rig.assert_sweep_finds_nothing();
}

test_each_case!(play);
