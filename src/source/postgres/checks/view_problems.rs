//! Finds what keeps a plan's views from being read.

use crate::{
    api::Reason,
    document::plan::{Plan, ViewUse},
    fault::Fault,
    source::postgres::{catalog::views::View, sql::identifier},
};

/// Returns the problems of the plan's views. `views` are those that exist, and `role` is the role
/// that is to read them.
pub fn problems(plan: &Plan, views: &[View], role: &str) -> Vec<Fault> {
    let mut problems = Vec::new();
    for planned in &plan.views {
        let found = views.iter().find(|view| view.name == planned.name);
        if let Some((reason, problem)) = problem(plan, planned, found, &identifier(role)) {
            let message = format!("Entry {}: {problem}", planned.entry);
            problems.push(Fault::new(reason, message));
        }
    }
    problems
}

fn problem(
    plan: &Plan,
    planned: &ViewUse,
    found: Option<&View>,
    role: &str,
) -> Option<(Reason, String)> {
    let name = &planned.name;
    let Some(view) = found else {
        let problem = format!("{name} no longer exists; restore it, or correct the spec");
        return Some((Reason::UnknownTable, problem));
    };
    if !view.is_populated {
        let problem = format!(
            "{name} has no rows yet. Run: REFRESH MATERIALIZED VIEW {};",
            name.sql()
        );
        return Some((Reason::UnsupportedTable, problem));
    }
    if !plan.selects_from(planned) {
        return None;
    }

    let mut grants = Vec::new();
    if !view.is_schema_usable {
        grants.push(format!(
            "GRANT USAGE ON SCHEMA {} TO {role};",
            identifier(&name.schema)
        ));
    }
    if !view.is_readable {
        grants.push(format!("GRANT SELECT ON {} TO {role};", name.sql()));
    }
    if grants.is_empty() {
        return None;
    }
    let problem = format!("role {role} cannot read {name}. Run: {}", grants.join(" "));
    Some((Reason::PermissionDenied, problem))
}
