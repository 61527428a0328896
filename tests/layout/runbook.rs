//! The runbook explains every reason that a pipeline's status can give.

use std::{fs, path::Path};

use indexpipe::api::{Class, Reason};

#[test]
fn every_reason_has_an_entry_in_the_runbook() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/runbook.md");
    let runbook = fs::read_to_string(path).unwrap();
    let (_, healthy_table) = runbook
        .split_once("\n## Healthy reasons\n")
        .expect("a table of the healthy reasons");

    let mut missing = Vec::new();
    for reason in Reason::ALL {
        let has_section = runbook.contains(&format!("\n### {reason}\n"));
        let is_listed_as_healthy = reason.class() == Class::Healthy
            && healthy_table.contains(&format!("| `{reason}` |\n"));
        if !has_section && !is_listed_as_healthy {
            missing.push(reason);
        }
    }
    assert!(
        missing.is_empty(),
        "docs/runbook.md has no entry for {missing:?}"
    );
}
