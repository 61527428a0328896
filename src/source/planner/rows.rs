//! The checks that need the whole plan: they depend on whether an entry's rows are shown or read.

use super::context::Planner;
use crate::{
    api::{Entry, Reason, Shape},
    document::{fields, plan::Plan},
    fault::Fault,
};

/// An entry that is read in several ways is queried once for each, and so is all that it reads in turn.
const MAX_SUBQUERIES: u64 = 500;

impl Planner<'_> {
    /// `many` says whether a parent row can have several rows of it.
    pub(super) fn check_rows(
        &mut self,
        index: usize,
        entry: &Entry,
        many: bool,
        entries: &[Entry],
    ) {
        let plan = &self.draft.plan;
        let node = &plan.nodes[index];
        let uses_rows = plan.shows_rows(index) || plan.is_referenced(index).0;
        let is_parent = entries.iter().skip(1).any(|other| {
            other
                .parent
                .as_ref()
                .map_or(index == 0, |name| *name == entry.name)
        });
        let names_something =
            node.value.is_some() || !node.fields.is_empty() || !node.aggregates.is_empty();
        let mut problems = Vec::new();
        if node.value.is_some() && plan.visible_children(index).count() > 0 {
            let fix = "use fields in its place, or give them hidden: true";
            problems.push((
                Reason::InvalidSpec,
                format!("value leaves no object for its children's fields; {fix}"),
            ));
        }
        if !names_something && !is_parent && !node.required && entry.changed_at.is_none() {
            let problem =
                "it adds nothing to the document; give it columns, fields, value or aggregates";
            problems.push((Reason::InvalidSpec, problem.into()));
        }
        if uses_rows
            && many
            && node.shape != Shape::List
            && entry.order_by.as_ref().is_none_or(Vec::is_empty)
        {
            let problem = "its join can match several rows, and its shape holds one";
            problems.push((
                Reason::JoinNotUnique,
                format!("{problem}; {}", for_many_rows(plan, index)),
            ));
        }
        if !node.hidden {
            let fix = "name one of its fields that is json, jsonb, hstore or a composite";
            let each = |name| {
                (
                    Reason::InvalidSpec,
                    format!("spread names {name}, which is no JSON field of it; {fix}"),
                )
            };
            problems.extend(fields::unspreadable(plan, index).map(each));
        }
        for (reason, problem) in problems {
            self.refuse(reason, problem);
        }
        let has_key = self.catalog.tables[&entry.table]
            .as_ref()
            .is_ok_and(|table| table.key().is_some());
        if uses_rows && many && !has_key {
            let order = self.dialect.order_by_values(&self.draft.plan, index);
            self.draft.plan.nodes[index].order.extend(order);
        }
    }

    pub(super) fn check_size(&mut self) {
        let plan = &self.draft.plan;
        let Some(index) =
            (0..plan.nodes.len()).find(|&index| subqueries(plan, index) > MAX_SUBQUERIES)
        else {
            return;
        };
        let message = format!(
            "Entry {}: its query would have over {MAX_SUBQUERIES} subqueries; at each level below it, read either a \
             child's fields or its aggregates, and not both",
            plan.nodes[index].name
        );
        self.draft
            .problems
            .push(Fault::new(Reason::InvalidSpec, message));
    }
}

fn subqueries(plan: &Plan, index: usize) -> u64 {
    let of_child = |child| {
        let (rows, aggregates) = plan.is_referenced(child);
        (u64::from(rows) + u64::from(aggregates) + u64::from(plan.nodes[child].required))
            * subqueries(plan, child)
    };
    1 + plan.children(index).map(of_child).sum::<u64>()
}

/// To pick one row would give that row's total, where whoever nests aggregates nearly always wants all the rows'.
fn for_many_rows(plan: &Plan, index: usize) -> String {
    let is_counted = |&child: &usize| plan.shows_aggregates(child);
    let below = |index| plan.visible_children(index).collect::<Vec<_>>();
    let mut descendants = std::iter::successors(Some(below(index)), |level| {
        Some(
            level
                .iter()
                .flat_map(|&child| below(child))
                .collect::<Vec<_>>(),
        )
        .filter(|next| !next.is_empty())
    });
    let node = &plan.nodes[index];
    let counted = descendants.find_map(|level| level.into_iter().find(is_counted));
    let Some(counted) = counted.filter(|_| node.fields.is_empty() && node.value.is_none()) else {
        return "add orderBy to say which one counts, set shape: List, or add a unique index"
            .into();
    };
    let mut line = std::iter::successors(Some(counted), |&at| plan.nodes[at].parent);
    let child = &plan.nodes[line
        .find(|&at| plan.nodes[at].parent == Some(index))
        .unwrap_or(counted)]
    .name;
    let name = &plan.nodes[counted].aggregates[0].name;
    format!(
        "to total {name} over all its rows, give it aggregates: {{{name}: sum({child}.{name})}}, and give entry {child} \
         hidden: true. For a total in each row, set shape: List"
    )
}
