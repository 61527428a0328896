//! Resolves a spec's entries against the catalog, and makes a plan of them. The planner does no
//! I/O, since `drafting` has put all that it needs in the catalog.
//!
//! The planner does not stop at a mistake. It notes the problem and goes on, so that the user sees
//! every problem at once. A method here that returns `None` has therefore reported why already.

mod boundaries;
mod context;
mod declared_paths;
mod draft;
mod expressions;
mod following;
mod id_sources;
mod indexes;
mod inferred_paths;
pub(super) mod joins;
mod links;
mod nodes;
mod root;
mod rows;

use std::collections::BTreeMap;

use self::context::{Planner, RowsPerParent};
pub use self::draft::{Draft, IndexPurpose, MissingIndex};
use super::{catalog::Catalog, dialect::Dialect};
use crate::{
    api::{Entry, Reason},
    document::{
        fields,
        rules::{self, Hierarchy},
    },
    fault::Fault,
};

/// Plans a spec. Without `own_schema`, as in a preview before the pipeline exists, each `changedAt`
/// shows its initial value.
pub fn plan(
    dialect: &dyn Dialect,
    entries: &[Entry],
    catalog: &Catalog,
    own_schema: Option<&str>,
) -> Draft {
    let mut planner = Planner::new(dialect, catalog, own_schema);

    planner.draft.plan.is_transformed = entries.first().is_some_and(|root| root.is_transformed);
    match rules::hierarchy(entries) {
        Ok(hierarchy) => {
            let placed = add_nodes(&mut planner, entries, hierarchy);
            check_whole_plan(&mut planner, entries, &placed);
        }
        Err(problem) => {
            let fault = Fault::new(Reason::InvalidSpec, problem);
            planner.draft.problems.push(fault);
        }
    }
    planner.draft
}

/// An entry that has become a node of the plan.
struct PlacedEntry<'a> {
    entry: &'a Entry,
    rows_per_parent: RowsPerParent,
}

/// Plans each entry from the root down, and returns the entries in the order of their nodes.
fn add_nodes<'a>(
    planner: &mut Planner<'a>,
    entries: &'a [Entry],
    hierarchy: Hierarchy,
) -> Vec<PlacedEntry<'a>> {
    for (position, problem) in hierarchy.problems {
        planner.entry_name = &entries[position].name;
        planner.refuse(Reason::InvalidSpec, problem);
    }

    let mut placed = Vec::new();
    let mut node_of_entry = BTreeMap::new();
    for (position, parent_position) in hierarchy.order {
        let entry = &entries[position];
        let parent = parent_position.map(|parent| &entries[parent]);

        planner.entry_name = &entry.name;
        let Some(planned) = planner.plan_node(entry, parent) else {
            continue;
        };

        let mut node = planned.node;
        let nodes = &mut planner.draft.plan.nodes;
        if let Some(parent_position) = parent_position {
            // If the parent has no node, this entry was planned only to find its problems.
            let Some(&parent_index) = node_of_entry.get(&parent_position) else {
                continue;
            };
            node.parent = Some(parent_index);
            node.hidden |= nodes[parent_index].hidden;
        }

        node_of_entry.insert(position, nodes.len());
        nodes.push(node);
        placed.push(PlacedEntry {
            entry,
            rows_per_parent: planned.rows_per_parent,
        });
    }
    placed
}

/// Does the work that has to wait until every node is in the plan.
fn check_whole_plan<'a>(planner: &mut Planner<'a>, entries: &[Entry], placed: &[PlacedEntry<'a>]) {
    for (index, placed) in placed.iter().enumerate() {
        planner.entry_name = &placed.entry.name;
        planner.check_contents(index, placed.entry, entries);
        match placed.rows_per_parent {
            RowsPerParent::AtMostOne => {
                planner.draft.single_nodes.insert(index);
            }
            RowsPerParent::Many => planner.settle_order(index, placed.entry),
        }
        planner.check_spread(index);
        planner.check_plain_text(index);
    }
    planner.check_size();

    for (entry, problem) in fields::collisions(&planner.draft.plan) {
        let fault = Fault::new(Reason::FieldCollision, format!("Entry {entry}: {problem}"));
        planner.draft.problems.push(fault);
    }
}
