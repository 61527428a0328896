//! The checks that need the whole plan, because they depend on whether an entry's rows are shown in
//! the document or are read by its parent.

use std::collections::VecDeque;

use super::context::Planner;
use crate::{
    api::{Entry, Reason, Shape},
    document::{fields, plan::Plan, types::Kind},
    fault::Fault,
};

/// The most subqueries in one query. An entry that its parent reads in several ways is queried once
/// for each way, and so is all that the entry reads in turn. The number therefore multiplies with
/// each level.
const MAX_SUBQUERIES: u64 = 500;

impl Planner<'_> {
    /// Makes sure that the node at `index` has a purpose, and has room for its children's fields.
    pub fn check_contents(&mut self, index: usize, entry: &Entry, entries: &[Entry]) {
        let plan = &self.draft.plan;
        let node = &plan.nodes[index];

        let shows_children = plan.visible_children(index).next().is_some();
        let lacks_an_object = node.value.is_some() && shows_children;
        // A transform may load the rows itself, and then needs only to be told of their changes.
        let is_only_followed = plan.is_transformed && (index == 0 || node.hidden);
        // A `changedAt` that has a problem leaves no field, so the entry itself is asked.
        let has_a_purpose = node.outputs().next().is_some()
            || entry.changed_at.is_some()
            || node.required
            || is_only_followed
            || is_parent(index, entry, entries);

        if lacks_an_object {
            let problem = "value leaves no object for its children's fields; use fields in its \
                           place, or give them hidden: true";
            self.refuse(Reason::InvalidSpec, problem);
        }
        if !has_a_purpose {
            let mut problem =
                "it adds nothing to the document; give it columns, fields, value or aggregates"
                    .to_owned();
            if self.draft.plan.is_transformed {
                problem += ", or hidden: true if the transform loads its rows";
            }
            self.refuse(Reason::InvalidSpec, problem);
        }
    }

    /// Makes sure that a node with several rows for one parent row always gives the same result.
    ///
    /// If the node's shape holds only one row, the spec must say which. If its table has no key to
    /// break ties, the rows are sorted by their values.
    pub fn settle_order(&mut self, index: usize, entry: &Entry) {
        let plan = &self.draft.plan;
        let (parent_reads_fields, _) = plan.is_referenced(index);
        if !plan.shows_rows(index) && !parent_reads_fields {
            return;
        }

        let holds_one_row = plan.nodes[index].shape != Shape::List;
        let lacks_order = entry.order_by.as_ref().is_none_or(Vec::is_empty);
        let is_derived = plan.nodes[index].derived.is_some();
        if holds_one_row && lacks_order && is_derived {
            self.draft.plan.nodes[index].rejects_second_row = true;
        } else if holds_one_row && lacks_order {
            let fix = fix_for_many_rows(plan, index);
            let problem =
                format!("its join can match several rows, and its shape holds one; {fix}");
            self.refuse(Reason::JoinNotUnique, problem);
        }

        let has_key = self.catalog.tables[entry.relation()]
            .as_ref()
            .is_ok_and(|table| table.key().is_some());
        if !has_key {
            let tie_breakers = self.dialect.order_by_values(&self.draft.plan, index);
            self.draft.plan.nodes[index].order.extend(tie_breakers);
        }
    }

    /// Makes sure that a node's `spread` names only fields which can hold a JSON object.
    pub fn check_spread(&mut self, index: usize) {
        let plan = &self.draft.plan;
        if plan.nodes[index].hidden {
            return;
        }

        let names: Vec<String> = fields::unspreadable(plan, index).cloned().collect();
        for name in names {
            let problem = format!(
                "spread names {name}, which is no JSON field of it; name one of its fields that is \
                 json, jsonb, hstore or a composite"
            );
            self.refuse(Reason::InvalidSpec, problem);
        }
    }

    /// Makes sure that a node's `plainText` names only its own text fields.
    pub fn check_plain_text(&mut self, index: usize) {
        let node = &self.draft.plan.nodes[index];
        let mut problems = Vec::new();
        for name in &node.plain_text {
            let mut outputs = node.fields.iter().chain(&node.aggregates);
            match outputs.find(|output| output.name == *name) {
                Some(output) if matches!(output.ty.kind, Kind::Text | Kind::LooseText) => {}
                Some(_) => problems.push(format!(
                    "plainText names {name}, which is no text; make a text of it under fields"
                )),
                None => problems.push(format!(
                    "plainText names {name}, which is no field of it; name one of its columns, \
                     fields or aggregates"
                )),
            }
        }
        if node.hidden && !node.plain_text.is_empty() {
            let problem = "expressions read a hidden entry's HTML as it is; move plainText to the \
                           entry that shows the text";
            problems.push(problem.into());
        }
        for problem in problems {
            self.refuse(Reason::InvalidSpec, problem);
        }
    }

    /// Reports the first node whose query would have too many subqueries.
    pub fn check_size(&mut self) {
        let plan = &self.draft.plan;
        let mut indexes = 0..plan.nodes.len();
        let Some(index) = indexes.find(|&index| count_subqueries(plan, index) > MAX_SUBQUERIES)
        else {
            return;
        };

        let message = format!(
            "Entry {}: its query would have over {MAX_SUBQUERIES} subqueries; at each level below \
             it, read either a child's fields or its aggregates, and not both",
            plan.nodes[index].name
        );
        let fault = Fault::new(Reason::InvalidSpec, message);
        self.draft.problems.push(fault);
    }
}

/// Returns true if the spec gives a child to the entry whose node is at `index`. The spec is asked
/// and not the plan, since a child with a problem may have no node.
fn is_parent(index: usize, entry: &Entry, entries: &[Entry]) -> bool {
    let is_root = index == 0;
    entries.iter().skip(1).any(|child| match &child.parent {
        Some(parent_name) => *parent_name == entry.name,
        None => is_root,
    })
}

/// Counts a node's own query, and all the subqueries in it.
fn count_subqueries(plan: &Plan, index: usize) -> u64 {
    let mut count = 1;
    for child in plan.children(index) {
        let (reads_fields, reads_aggregates) = plan.is_referenced(child);
        let is_required = plan.nodes[child].required;

        let uses = u64::from(reads_fields) + u64::from(reads_aggregates) + u64::from(is_required);
        count += uses * count_subqueries(plan, child);
    }
    count
}

/// Returns the advice for a node that can have several rows although its shape holds one.
///
/// The usual advice is to pick one row. That would mislead if the node only leads to aggregates
/// further down, as with customers, their orders, and a sum over each order's items. Picking one
/// order would give that order's total, and the user nearly always wants the total of all orders.
fn fix_for_many_rows(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let has_own_values = !node.fields.is_empty() || node.value.is_some();

    if !has_own_values && let Some(descendant) = nearest_aggregating_descendant(plan, index) {
        let child = &plan.nodes[child_leading_to(plan, index, descendant)].name;
        let name = &plan.nodes[descendant].aggregates[0].name;
        return format!(
            "to total {name} over all its rows, give it aggregates: \
             {{{name}: sum({child}.{name})}}, and give entry {child} hidden: true. For a total in \
             each row, set shape: List"
        );
    }
    "add orderBy to say which one counts, set shape: List, or add a unique index".into()
}

/// Searches level by level below a node for one whose aggregates are in the document.
fn nearest_aggregating_descendant(plan: &Plan, index: usize) -> Option<usize> {
    let mut queue: VecDeque<usize> = plan.visible_children(index).collect();
    while let Some(descendant) = queue.pop_front() {
        if plan.shows_aggregates(descendant) {
            return Some(descendant);
        }
        queue.extend(plan.visible_children(descendant));
    }
    None
}

/// Returns the child of `ancestor` that is `descendant` itself or lies above it.
fn child_leading_to(plan: &Plan, ancestor: usize, descendant: usize) -> usize {
    let mut current = descendant;
    while let Some(parent) = plan.nodes[current].parent
        && parent != ancestor
    {
        current = parent;
    }
    current
}
