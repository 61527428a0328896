//! Rule 5: after a change in the catalog, the spec must still give the ids and the documents of the stored plan.

use std::collections::BTreeMap;

use super::{
    dialect::Dialect,
    observation::{PlanFit, Watched},
    planner::Draft,
    retyping::{self, Retyping},
    schema::Table,
    sql::{stored, tokens::Lexer},
    text::list,
};
use crate::{
    api::{ChangedAt, Entry, Reason, Retention, Shape, Through},
    document::plan::{Column, Join, Node, Output, Plan},
    fault::Fault,
};

const FIX: &str = "change it back, or build anew with `indexpipe rebuild`";

/// A spec that gives this plan, for a revision that the resource no longer describes. It spells out the id and joins.
pub fn entries(dialect: &dyn Dialect, plan: &Plan, own_schema: &str) -> Vec<Entry> {
    let mut entries: Vec<_> = plan
        .nodes
        .iter()
        .map(|node| entry(dialect, plan, node, own_schema))
        .collect();
    entries[0].id = Some(plan.id.iter().map(|column| column.name.clone()).collect());
    let retention = plan.retention.as_ref();
    entries[0].retention = retention.map(|expiry| Retention {
        column: expiry.column.name.clone(),
        keep: expiry.keep,
    });
    entries[0].id_format = plan.id_format.as_ref().map(|format| format.written.clone());
    entries[0].routing = plan.routing.as_ref().map(|routing| routing.written.clone());
    entries[0].omit = Some(plan.omit.clone());
    entries
}

/// Returns the terms of a node's `orderBy`, without those that the planner added to break ties.
fn order_by(lexer: &Lexer, node: &Node) -> Vec<String> {
    node.order
        .iter()
        .filter_map(|term| stored::user_order_term(lexer, term))
        .map(|term| format!("{}{}", term.expression, term.sorting))
        .collect()
}

fn pairs(join: &Join) -> BTreeMap<String, String> {
    join.own
        .iter()
        .zip(&join.other)
        .map(|(own, other)| (own.name.clone(), other.name.clone()))
        .collect()
}

fn entry(dialect: &dyn Dialect, plan: &Plan, node: &Node, own_schema: &str) -> Entry {
    let written = |sql: &str| stored::user_expression(dialect.lexer(), sql).map(String::from);
    let expression = |output: &Output| written(&output.sql).unwrap_or_default();
    let is_child = node.parent.is_some();
    let order = order_by(dialect.lexer(), node);
    let mut entry = Entry {
        name: node.name.clone(),
        field: (is_child && node.shape != Shape::Flat).then(|| node.field.clone()),
        table: node.table.to_string(),
        parent: node.parent.map(|parent| plan.nodes[parent].name.clone()),
        join: is_child.then(|| pairs(&node.join)),
        through: node.through.as_ref().map(|junction| Through {
            table: junction.table.to_string(),
            join: Some(pairs(&junction.join)),
            filter: junction.filter.as_deref().and_then(written),
        }),
        ancestors: node.ancestors.as_ref().map(pairs),
        shape: Some(node.shape),
        value: node.value.as_ref().map(expression),
        filter: node.filter.as_deref().and_then(written),
        order_by: (!order.is_empty()).then_some(order),
        limit: node.limit,
        required: Some(node.required),
        hidden: Some(node.hidden),
        spread: (!node.spread.is_empty()).then(|| node.spread.clone()),
        ..Entry::default()
    };
    for output in &node.aggregates {
        entry
            .aggregates
            .get_or_insert_default()
            .insert(output.name.clone(), expression(output));
    }
    for output in &node.fields {
        let name = output.name.clone();
        if let Some(clock) = plan
            .changed_at
            .iter()
            .find(|clock| dialect.changed_at(clock, Some(own_schema)) == output.sql)
        {
            let initial = clock.initial.as_ref().map(|column| column.name.clone());
            entry.changed_at.get_or_insert_default().insert(
                name,
                ChangedAt {
                    column: clock.column.name.clone(),
                    initial,
                },
            );
        } else if let Some(expression) = written(&output.sql) {
            entry
                .fields
                .get_or_insert_default()
                .insert(name, expression);
        } else {
            entry.columns.get_or_insert_default().push(name);
        }
    }
    entry
}

/// Returns the spec to plan again for a running revision: the resource's own, or else one that is
/// made from the plan.
pub(super) fn entries_of(
    dialect: &dyn Dialect,
    revision: &Watched,
    own_schema: &str,
    tables: &[Table],
) -> Vec<Entry> {
    let mut spec = match revision.entries {
        Some(own) => own.to_vec(),
        None => entries(dialect, revision.plan, own_schema),
    };
    drop_lost_initials(&mut spec, revision.plan, tables);
    spec
}

/// `initial` is copied once, before the backfill, so its column may go afterwards.
fn drop_lost_initials(entries: &mut [Entry], plan: &Plan, tables: &[Table]) {
    for entry in entries {
        let node = plan.nodes.iter().find(|node| node.name == entry.name);
        let Some(table) = tables
            .iter()
            .find(|table| node.is_some_and(|node| node.table == table.name))
        else {
            continue;
        };
        for changed_at in entry.changed_at.iter_mut().flat_map(BTreeMap::values_mut) {
            changed_at
                .initial
                .take_if(|initial| table.column(initial).is_none());
        }
    }
}

fn names(columns: &[Column]) -> String {
    list(columns.iter().map(|column| &column.name))
}

/// Holds the spec as it plans now against the stored plan, and notes the result in `fit`.
pub fn judge(
    fit: &mut PlanFit,
    stored: &Plan,
    draft: &Draft,
    tables: &[Table],
    warnings: Vec<String>,
) {
    let plan = match reconcile(stored, draft, tables) {
        Ok(plan) => plan,
        Err(problem) => return fit.problem = Some(problem),
    };
    fit.retyping = Retyping::between(stored, &plan);
    match &fit.retyping {
        Some(retyping) if retyping.rebuild_cause.is_some() => {
            fit.problem = Some(Fault::new(Reason::ColumnRetyped, retyping.describe()));
        }
        _ => {
            fit.outdates_indexers = retyping::outdates_indexers(stored, &plan);
            fit.replanned = Some((plan, warnings));
        }
    }
}

/// The plan to go on with, which differs from the stored one at most in its types. Or why there is none.
pub fn reconcile(stored: &Plan, draft: &Draft, tables: &[Table]) -> Result<Plan, Fault> {
    if let Some(refusal) = Fault::summary(&draft.problems) {
        return Err(refusal);
    }
    let outdated = |entry: &str, what: String| {
        Fault::new(
            Reason::PlanOutdated,
            format!("Entry {entry}: {what}; {FIX}"),
        )
    };
    let (plan, root) = (&draft.plan, &stored.nodes[0]);
    for (index, (was, now)) in stored.nodes.iter().zip(&plan.nodes).enumerate() {
        if let Some(what) = difference(was, now, draft.single_nodes.contains(&index)) {
            return Err(outdated(&was.name, what));
        }
    }
    // Runs in progress hold ranges of the stored key, so it stays for as long as it is unique.
    let range_names: Vec<_> = stored
        .range_key
        .iter()
        .map(|column| column.name.clone())
        .collect();
    let table = tables.iter().find(|table| table.name == root.table);
    let is_unique = table.is_some_and(|table| table.unique_index_within(&range_names).is_some());
    let has_same_id = stored
        .id
        .iter()
        .map(|column| &column.name)
        .eq(plan.id.iter().map(|column| &column.name));
    if !has_same_id || !is_unique {
        let (was, now) = if !has_same_id {
            (&stored.id, &plan.id)
        } else {
            (&stored.range_key, &plan.range_key)
        };
        let what = format!(
            "the key of {} is now ({}), and documents were made by ({})",
            root.table,
            names(now),
            names(was)
        );
        return Err(outdated(&root.name, what));
    }
    let range_key = range_names
        .iter()
        .filter_map(|name| plan.id.iter().find(|column| column.name == *name));
    let mut plan = Plan {
        range_key: range_key.cloned().collect(),
        ..plan.clone()
    };
    keep_rendering(stored, &mut plan);
    for (was, now) in stored.nodes.iter().zip(&mut plan.nodes) {
        keep_order(&was.join, &mut now.join);
        if let (Some(was), Some(now)) = (&was.through, &mut now.through) {
            keep_order(&was.join, &mut now.join);
        }
    }
    Ok(plan)
}

/// A revision goes on rendering each type as its stored plan does, because its documents must not change.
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

/// A spelt-out join lists its pairs by name, and a foreign key does not. A changed plan would restart the indexers.
fn keep_order(was: &Join, now: &mut Join) {
    let mut pairs: Vec<_> = now.own.drain(..).zip(now.other.drain(..)).collect();
    pairs.sort_by_key(|(own, _)| was.own.iter().position(|column| column.name == own.name));
    (now.own, now.other) = pairs.into_iter().unzip();
}

/// What a node shows, without the order of a join's pairs or their collations.
fn difference(was: &Node, now: &Node, is_single: bool) -> Option<String> {
    let joins = |node: &Node| {
        let junction = node
            .through
            .as_ref()
            .map(|junction| (junction.table.clone(), pairs(&junction.join)));
        (pairs(&node.join), junction)
    };
    let has_other_outputs = was
        .outputs()
        .zip(now.outputs())
        .any(|(before, after)| before.name != after.name || before.sql != after.sql);
    if was.table != now.table {
        Some(format!(
            "its table is now {}, and was {}",
            now.table, was.table
        ))
    } else if joins(was) != joins(now) {
        Some(format!(
            "a foreign key or a junction has changed, so {} is now joined otherwise",
            was.table
        ))
    } else if let Some(reference) = was.references.iter().find(|before| {
        !now.references
            .iter()
            .any(|after| after.written == before.written)
    }) {
        Some(format!(
            "{} now names a column of {}, and named another entry's value",
            reference.written, was.table
        ))
    } else if has_other_outputs || (was.order != now.order && !is_single) {
        Some(format!(
            "the key of {}, which orders its rows and finds their changedAt, is now another",
            was.table
        ))
    } else {
        None
    }
}
