//! Decides whether a revision can go on after a change in the catalog (rule 5).
//!
//! The revision's spec is planned again, and must still give the ids and the documents of the
//! stored plan. For example, a join that was found by its foreign key must not have moved to other
//! columns. A new type alone is not such a difference, and is judged by `retyping`.

mod differences;
mod spec;

pub use self::spec::entries;
pub(super) use self::spec::spec_to_plan_again;
use super::{
    observation::PlanFit,
    planner::Draft,
    retyping::{self, Retyping},
    schema::Table,
};
use crate::{
    api::Reason,
    document::plan::{Column, Join, Node, Plan, TableName},
    fault::Fault,
};

/// Compares the spec as it is planned now with the stored plan, and notes the result in `fit`.
pub fn judge(
    fit: &mut PlanFit,
    stored: &Plan,
    draft: &Draft,
    tables: &[Table],
    warnings: Vec<String>,
) {
    let plan = match reconcile(stored, draft, tables) {
        Ok(plan) => plan,
        Err(problem) => {
            fit.problem = Some(problem);
            return;
        }
    };

    fit.retyping = Retyping::between(stored, &plan);
    if let Some(retyping) = &fit.retyping
        && retyping.rebuild_cause.is_some()
    {
        fit.problem = Some(Fault::new(Reason::ColumnRetyped, retyping.describe()));
        return;
    }

    fit.outdates_indexers =
        retyping::outdates_indexers(stored, &plan) || is_followed_otherwise(stored, &plan);
    fit.replanned = Some((plan, warnings));
}

/// Returns the plan to go on with, which differs from the stored plan at most in its types. The
/// error says why there is no such plan.
pub fn reconcile(stored: &Plan, draft: &Draft, tables: &[Table]) -> Result<Plan, Fault> {
    if let Some(refusal) = Fault::summary(&draft.problems) {
        return Err(refusal);
    }
    for (index, node) in stored.nodes.iter().enumerate() {
        if let Some(difference) = differences::of_node(stored, draft, index) {
            return Err(outdated(node, &difference));
        }
    }
    if let Some(difference) = differences::of_root_key(stored, &draft.plan, tables) {
        return Err(outdated(&stored.nodes[0], &difference));
    }

    let mut plan = draft.plan.clone();
    keep_range_key(stored, &mut plan);
    keep_rendering(stored, &mut plan);
    for (was, now) in stored.nodes.iter().zip(&mut plan.nodes) {
        keep_order_of_pairs(&was.join, &mut now.join);
        if let (Some(was), Some(now)) = (&was.through, &mut now.through) {
            keep_order_of_pairs(&was.join, &mut now.join);
        }
    }
    Ok(plan)
}

/// Returns true if the stored plan's views, or the tables and columns behind them, are no longer
/// those of the present plan.
pub fn is_followed_otherwise(stored: &Plan, plan: &Plan) -> bool {
    let used_columns = |plan: &Plan, name: &TableName| -> Option<Vec<String>> {
        Some(plan.table(name)?.columns.keys().cloned().collect())
    };
    let mut nodes = stored.nodes.iter().zip(&plan.nodes);
    stored.views != plan.views
        || nodes.any(|(was, now)| {
            let mut read_tables = now.following.read_tables.iter();
            was.following != now.following
                || read_tables.any(|name| used_columns(stored, name) != used_columns(plan, name))
        })
}

/// Makes `plan` render each type as the stored plan does, because a revision's documents must not
/// change.
pub fn keep_rendering(stored: &Plan, plan: &mut Plan) {
    let stored_types = stored.types();
    plan.for_each_type(&mut |ty| {
        let is_stored_as_plain = stored_types
            .iter()
            .any(|stored| stored.sql == ty.sql && stored.extension.is_none());
        if is_stored_as_plain {
            ty.extension = None;
        }
    });
}

/// Gives `plan` the columns of the stored range key, with their present types. Runs in progress
/// hold ranges of that key, so the key stays for as long as it is unique.
fn keep_range_key(stored: &Plan, plan: &mut Plan) {
    plan.range_key.clear();
    for was in &stored.range_key {
        if let Some(now) = plan.id.iter().find(|column| column.name == was.name) {
            plan.range_key.push(now.clone());
        }
    }
}

/// Sorts a join's pairs into the order that the stored join has.
///
/// A join that is spelt out lists its pairs by name, and a foreign key has an order of its own. The
/// order means nothing, but any change of the plan would restart the indexers.
fn keep_order_of_pairs(was: &Join, now: &mut Join) {
    let mut pairs: Vec<(Column, Column)> = now.own.drain(..).zip(now.other.drain(..)).collect();
    pairs.sort_by_key(|(own, _)| was.own.iter().position(|column| column.name == own.name));

    for (own, other) in pairs {
        now.own.push(own);
        now.other.push(other);
    }
}

fn outdated(node: &Node, difference: &str) -> Fault {
    let fix = "change it back, or build anew with `indexpipe rebuild`";
    let message = format!("Entry {}: {difference}; {fix}", node.name);
    Fault::new(Reason::PlanOutdated, message)
}
