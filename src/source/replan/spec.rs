//! Turns a stored plan back into a spec, so that its revision can be planned again.
//!
//! After an edit of `tables`, the resource describes only the new revision. The live revision keeps
//! running, and its plan is then the only record of what was asked for.

use std::collections::BTreeMap;

use crate::{
    api::{ChangedAt, Entry, Retention, Shape, Through},
    document::plan::{ChangedAtColumn, Join, Junction, Node, Output, Plan},
    source::{dialect::Dialect, observation::WatchedRevision, schema::Table, sql::stored},
};

/// Returns a spec that gives this plan. The spec spells out the id and every join.
pub fn entries(dialect: &dyn Dialect, plan: &Plan, own_schema: &str) -> Vec<Entry> {
    let writer = SpecWriter {
        dialect,
        plan,
        own_schema,
    };
    let mut entries: Vec<Entry> = plan.nodes.iter().map(|node| writer.entry(node)).collect();
    add_root_settings(&mut entries[0], plan);
    entries
}

/// Returns the spec to plan again for a running revision. That is the resource's own spec if the
/// resource still describes the revision, and otherwise a spec that is made from the plan.
pub(crate) fn spec_to_plan_again(
    dialect: &dyn Dialect,
    revision: &WatchedRevision,
    own_schema: &str,
    tables: &[Table],
) -> Vec<Entry> {
    let mut spec = match revision.entries {
        Some(own) => own.to_vec(),
        None => entries(dialect, revision.plan, own_schema),
    };
    spec[0].is_transformed = revision.plan.is_transformed;
    for entry in &mut spec {
        drop_lost_initials(entry, revision.plan, tables);
    }
    spec
}

/// Returns a join as a spec writes it: the other side's name for each name on the own side.
pub(super) fn pairs(join: &Join) -> BTreeMap<String, String> {
    join.own
        .iter()
        .zip(&join.other)
        .map(|(own, other)| (own.name.clone(), other.name.clone()))
        .collect()
}

struct SpecWriter<'a> {
    dialect: &'a dyn Dialect,
    plan: &'a Plan,
    own_schema: &'a str,
}

impl SpecWriter<'_> {
    fn entry(&self, node: &Node) -> Entry {
        let mut entry = Entry {
            name: node.name.clone(),
            follows: Some(node.following.declared.clone()),
            functions: Some(node.following.functions.clone()),
            poll: node.following.poll,
            through: node.through.as_ref().map(|junction| self.through(junction)),
            ancestors: node.ancestors.as_ref().map(pairs),
            shape: Some(node.shape),
            value: node.value.as_ref().map(|value| self.expression_of(value)),
            filter: self.filter(&node.filter),
            order_by: self.order_by(node),
            limit: node.limit,
            required: Some(node.required),
            hidden: Some(node.hidden),
            ..Entry::default()
        };

        match node.query() {
            Some(query) => entry.query = self.user_expression(query),
            None => entry.table = node.table.to_string(),
        }
        if let Some(parent) = node.parent {
            entry.parent = Some(self.plan.nodes[parent].name.clone());
            entry.join = Some(pairs(&node.join));
            if node.shape != Shape::Flat {
                entry.field = Some(node.field.clone());
            }
        }
        if !node.spread.is_empty() {
            entry.spread = Some(node.spread.clone());
        }

        if !node.plain_text.is_empty() {
            entry.plain_text = Some(node.plain_text.clone());
        }
        for aggregate in &node.aggregates {
            let aggregates = entry.aggregates.get_or_insert_default();
            aggregates.insert(aggregate.name.clone(), self.expression_of(aggregate));
        }
        for field in &node.fields {
            self.add_field(&mut entry, field);
        }
        entry
    }

    /// Puts a node's field under the key that it came from: `changedAt`, `fields` or `columns`.
    fn add_field(&self, entry: &mut Entry, field: &Output) {
        let name = field.name.clone();

        if let Some(planned) = self.changed_at_column_of(field) {
            let changed_at = ChangedAt {
                column: planned.column.name.clone(),
                initial: planned.initial.as_ref().map(|column| column.name.clone()),
            };
            let changed_at_fields = entry.changed_at.get_or_insert_default();
            changed_at_fields.insert(name, changed_at);
        } else if let Some(expression) = self.user_expression(&field.sql) {
            let fields = entry.fields.get_or_insert_default();
            fields.insert(name, expression);
        } else {
            entry.columns.get_or_insert_default().push(name);
        }
    }

    /// Returns the changed-at column whose time a field shows, if the field shows one.
    fn changed_at_column_of(&self, field: &Output) -> Option<&ChangedAtColumn> {
        let schema = Some(self.own_schema);
        let mut columns = self.plan.changed_at.iter();
        columns.find(|column| self.dialect.changed_at(column, schema) == field.sql)
    }

    fn through(&self, junction: &Junction) -> Through {
        Through {
            table: junction.table.to_string(),
            join: Some(pairs(&junction.join)),
            filter: self.filter(&junction.filter),
        }
    }

    /// Returns a node's `orderBy`, without the terms that the planner added to break ties.
    fn order_by(&self, node: &Node) -> Option<Vec<String>> {
        let mut terms = Vec::new();
        for stored_term in &node.order {
            if let Some(term) = stored::user_order_term(self.dialect.lexer(), stored_term) {
                terms.push(format!("{}{}", term.expression, term.sorting));
            }
        }
        if terms.is_empty() { None } else { Some(terms) }
    }

    fn filter(&self, stored_filter: &Option<String>) -> Option<String> {
        self.user_expression(stored_filter.as_ref()?)
    }

    /// Returns the text of a value or an aggregate, which a user has always written.
    fn expression_of(&self, output: &Output) -> String {
        self.user_expression(&output.sql).unwrap_or_default()
    }

    /// Returns what the user wrote, or `None` if the planner made this SQL itself.
    fn user_expression(&self, sql: &str) -> Option<String> {
        stored::user_expression(self.dialect.lexer(), sql).map(String::from)
    }
}

/// Adds the settings that only the root's entry has.
fn add_root_settings(root: &mut Entry, plan: &Plan) {
    root.id = Some(plan.id.iter().map(|column| column.name.clone()).collect());
    root.id_format = plan.id_format.as_ref().map(|format| format.written.clone());
    root.routing = plan.routing.as_ref().map(|routing| routing.written.clone());
    root.omit = Some(plan.omit.clone());
    root.is_transformed = plan.is_transformed;

    if let Some(retention) = &plan.retention {
        root.retention = Some(Retention {
            column: retention.column.name.clone(),
            keep: retention.keep,
        });
    }
}

/// Removes each `initial` whose column no longer exists. That column is copied only once, before
/// the backfill, so the user may drop it afterwards.
fn drop_lost_initials(entry: &mut Entry, plan: &Plan, tables: &[Table]) {
    let Some(node) = plan.nodes.iter().find(|node| node.name == entry.name) else {
        return;
    };
    let Some(table) = tables.iter().find(|table| table.name == node.table) else {
        return;
    };

    for changed_at in entry.changed_at.iter_mut().flat_map(BTreeMap::values_mut) {
        if let Some(initial) = &changed_at.initial
            && table.column(initial).is_none()
        {
            changed_at.initial = None;
        }
    }
}
