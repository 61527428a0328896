//! Documents from views and queries, and documents that change with the clock.

mod cases;
pub mod clock;
mod commands;
mod takeovers;
mod views;
pub mod workloads;

use crate::harness::*;

/// Returns a rig whose role has only what `indexpipe sql` grants it.
fn granted(mut rig: Rig, schema: &str, tables: &str, expected: &str) -> Rig {
    rig.db.run(schema);
    rig.spec["tables"] = yaml(tables);
    rig.expected = expected.into();
    with_least_rights(rig)
}

/// In PostgreSQL the role owns no table, so the script also makes the publication.
fn with_least_rights(mut rig: Rig) -> Rig {
    if !rig.db.is_mysql() {
        rig.spec["source"]["postgres"]["publication"] = "for_search".into();
    }
    rig.grant();
    rig
}
