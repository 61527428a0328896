//! Finds the differences between two plans of one spec that would change documents or their ids.
//! Each description completes a sentence about an entry.

use super::spec::pairs;
use crate::{
    document::plan::{Column, Node, Plan, Reference},
    source::{planner::Draft, schema::Table, text::list},
};

/// Describes how the node at `index` differs between the stored plan and the draft, if it does. The
/// order of a join's pairs and their collations make no difference.
pub fn of_node(stored: &Plan, draft: &Draft, index: usize) -> Option<String> {
    let was = stored.nodes.get(index)?;
    let now = draft.plan.nodes.get(index)?;

    if was.table != now.table {
        return Some(format!(
            "its table is now {}, and was {}",
            now.table, was.table
        ));
    }
    if !has_same_joins(was, now) {
        return Some(format!(
            "a foreign key or a junction has changed, so {} is now joined otherwise",
            was.table
        ));
    }
    if let Some(reference) = lost_reference(was, now) {
        return Some(format!(
            "{} now names a column of {}, and named another entry's value",
            reference.written, was.table
        ));
    }

    let order_matters = !draft.single_nodes.contains(&index);
    // The rows of a view or a query are sorted by their values, in a way that follows their types.
    let is_reordered = order_matters && now.derived.is_none() && was.order != now.order;
    if is_reordered || !has_same_outputs(was, now) {
        return Some(format!(
            "the key of {}, which orders its rows and finds their changedAt, is now another",
            was.table
        ));
    }
    None
}

/// Describes how the root's key has changed, unless the stored key can still be used.
pub fn of_root_key(stored: &Plan, plan: &Plan, tables: &[Table]) -> Option<String> {
    if names(&stored.id) != names(&plan.id) {
        return Some(describe_new_key(stored, &stored.id, &plan.id));
    }
    if plan.derived_root().is_none() && !is_range_key_unique(stored, tables) {
        return Some(describe_new_key(stored, &stored.range_key, &plan.range_key));
    }
    None
}

fn has_same_joins(was: &Node, now: &Node) -> bool {
    let has_same_junction = match (&was.through, &now.through) {
        (Some(was), Some(now)) => was.table == now.table && pairs(&was.join) == pairs(&now.join),
        (None, None) => true,
        _ => false,
    };
    has_same_junction && pairs(&was.join) == pairs(&now.join)
}

/// Returns a name that was a reference to another entry, and no longer is.
fn lost_reference<'a>(was: &'a Node, now: &Node) -> Option<&'a Reference> {
    was.references.iter().find(|old| {
        let is_kept = now.references.iter().any(|new| new.written == old.written);
        !is_kept
    })
}

fn has_same_outputs(was: &Node, now: &Node) -> bool {
    let mut outputs = was.outputs().zip(now.outputs());
    outputs.all(|(old, new)| old.name == new.name && old.sql == new.sql)
}

/// Returns true if the root's table still has a unique index within the stored range key.
fn is_range_key_unique(stored: &Plan, tables: &[Table]) -> bool {
    let root = &stored.nodes[0];
    let Some(table) = tables.iter().find(|table| table.name == root.table) else {
        return false;
    };
    let range_key = names(&stored.range_key);
    table.unique_index_within(&range_key).is_some()
}

fn describe_new_key(stored: &Plan, was: &[Column], now: &[Column]) -> String {
    format!(
        "the key of {} is now ({}), and documents were made by ({})",
        stored.nodes[0].table,
        list(names(now)),
        list(names(was))
    )
}

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}
