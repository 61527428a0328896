//! Finds what the API server would refuse in a resource.
//!
//! `indexpipe check` has no API server to ask. It checks the bounds against the CRD's own schema,
//! and has the CRD's CEL rules written again in Rust.

mod bounds;
mod rules;

use serde_json::json;

use super::{crd::spec_schema, schema::drop_nulls, spec::pipeline::IndexPipeline};

/// Matches the names that Kubernetes takes for a resource.
const RESOURCE_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// Returns a message for each problem. Each message begins with the path of what is wrong.
pub fn problems(pipeline: &IndexPipeline) -> Vec<String> {
    let mut problems = Vec::new();

    let name_schema = json!({"maxLength": 253, "pattern": RESOURCE_NAME});
    let name = json!(pipeline.metadata.name);
    bounds::check(&name_schema, &name, "metadata.name", &mut problems);

    let mut spec = json!(pipeline.spec);
    drop_nulls(&mut spec);
    bounds::check(&spec_schema(), &spec, "spec", &mut problems);

    problems.extend(rules::broken_rules(&pipeline.spec));
    problems.extend(pipeline.spec.pod_problems());
    problems
}
