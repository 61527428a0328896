//! Decides how a column's new type is followed.
//!
//! If the index's ids, routes and mappings stay as they are, the new type is followed in place.
//! Otherwise the index is rebuilt. For example, a key that grows from `integer` to `bigint` is
//! spelt as before in an id, and a key that becomes a `uuid` is not.

use std::collections::BTreeMap;

use crate::document::{
    fields,
    plan::{Column, Node, Output, Plan, TableUse},
    types::{Kind, Type},
};

/// What an index rests on: each field's mapping, and the forms of ids and routes. The keys appear
/// in messages, and in the file of `check --types`.
pub type Footprint = BTreeMap<String, String>;

/// How the types under a plan have changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Retyping {
    /// A sentence for each changed column or expression, without its full stop.
    pub changes: Vec<String>,
    /// Why the index cannot stay, or `None` if the new types are followed in place.
    pub rebuild_cause: Option<String>,
}

impl Retyping {
    /// Compares two plans of one spec. Returns `None` if no column has another declared type, and
    /// the index can stay.
    pub fn between(was: &Plan, now: &Plan) -> Option<Self> {
        let rebuild_cause = rebuild_cause(&footprint(was), &footprint(now));

        let mut changes = Vec::new();
        for column in shared_columns(was, now) {
            if column.was.declared != column.now.declared {
                changes.push(column.describe_change());
            }
        }
        if changes.is_empty() && rebuild_cause.is_some() {
            changes.push(describe_undeclared_change(was, now));
        }

        if changes.is_empty() {
            return None;
        }
        Some(Self {
            changes,
            rebuild_cause,
        })
    }

    /// Says in whole sentences what has changed, and what follows from it.
    pub fn describe(&self) -> String {
        let changes = self.changes.join(". ");
        let consequence = consequence(self.rebuild_cause.as_deref());
        format!("{changes}. {consequence}")
    }
}

/// Returns the sentence for a column whose type has changed, without its full stop.
pub fn column_change(entry: &str, column: &str, was: &str, now: &str) -> String {
    let was = was.trim_start_matches("pg_catalog.");
    let now = now.trim_start_matches("pg_catalog.");
    format!("Entry {entry}: {column} changed from {was} to {now}")
}

/// Returns the sentences that tell how a change of type is followed.
pub fn consequence(rebuild_cause: Option<&str>) -> String {
    match rebuild_cause {
        Some(cause) => format!(
            "That is followed by a rebuild, since {cause}. The live index takes no changes until \
             the new one has passed the gate."
        ),
        None => "That is followed in place, with a sweep and no rebuild.".into(),
    }
}

/// Returns what the index of a plan rests on.
pub fn footprint(plan: &Plan) -> Footprint {
    let mut footprint = Footprint::new();
    for (path, ty) in fields::leaves(plan) {
        let mapping = ty.mapping();
        let mapped_type = mapping["type"].as_str().unwrap_or_default();
        footprint.insert(format!("mapping of {path}"), mapped_type.into());
    }

    if !plan.id.is_empty() {
        footprint.insert("form of ids".into(), key_form(&plan.id));
    }
    let routing_columns = plan.routing_columns();
    if !routing_columns.is_empty() {
        footprint.insert("form of routes".into(), key_form(routing_columns));
    }
    footprint
}

/// Describes the first difference between two footprints, if there is one.
///
/// Only what both footprints have is compared, since the spec may have gained or lost a field
/// between them.
pub fn rebuild_cause(was: &Footprint, now: &Footprint) -> Option<String> {
    for (subject, old) in was {
        if let Some(new) = now.get(subject)
            && new != old
        {
            return Some(format!("the {subject} changes from {old} to {new}"));
        }
    }
    None
}

/// Returns true if indexers that still run `was` may misread an event, or may build another
/// document than `now` would.
pub fn outdates_indexers(was: &Plan, now: &Plan) -> bool {
    let columns_read_alike = shared_columns(was, now)
        .iter()
        .all(|column| is_read_alike(&column.was.ty, &column.now.ty));
    let outputs_read_alike = shared_outputs(was, now)
        .iter()
        .all(|output| is_read_alike(&output.was.ty, &output.now.ty));

    !columns_read_alike || !outputs_read_alike
}

/// Returns true if the types are the same, or are integers or texts that differ only in width.
fn is_read_alike(was: &Type, now: &Type) -> bool {
    let is_same_kind = was.kind == now.kind && was.array == now.array;
    let is_widened = is_same_kind && matches!(was.kind, Kind::Integer | Kind::Text);
    was == now || is_widened
}

/// Names the form of an id or a route that is made from these columns.
fn key_form(columns: &[Column]) -> String {
    let spellings: Vec<String> = columns.iter().map(|column| spelling(&column.ty)).collect();
    spellings.join(", ")
}

/// Returns a name that is shared by all the types that spell a value alike in an id or a route.
fn spelling(ty: &Type) -> String {
    match ty.kind {
        Kind::Integer | Kind::Unsigned => "integer".into(),
        Kind::Text | Kind::Enum => "text".into(),
        _ => ty.sql.replace('"', ""),
    }
}

/// Describes a change that no column's declared type shows. A function may have been redefined, or
/// a column may have changed within what the database calls one type.
fn describe_undeclared_change(was: &Plan, now: &Plan) -> String {
    for output in shared_outputs(was, now) {
        if output.was.ty != output.now.ty {
            return format!(
                "Entry {}: {} now gives another type",
                output.node.name, output.was.sql
            );
        }
    }
    format!(
        "Entry {}: its key or its routing has another type",
        now.nodes[0].name
    )
}

/// A column that two plans both use.
struct SharedColumn<'a> {
    table: &'a TableUse,
    was: &'a Column,
    now: &'a Column,
}

impl SharedColumn<'_> {
    fn describe_change(&self) -> String {
        let entry = self.table.entry_of(&self.was.name);
        let name = format!("{}.{}", self.table.name, self.was.name);
        column_change(entry, &name, &self.was.declared, &self.now.declared)
    }
}

fn shared_columns<'a>(was: &'a Plan, now: &'a Plan) -> Vec<SharedColumn<'a>> {
    let mut shared = Vec::new();
    for table in &now.tables {
        let Some(old_table) = was.table(&table.name) else {
            continue;
        };
        for column in table.columns.values() {
            if let Some(old_column) = old_table.columns.get(&column.name) {
                shared.push(SharedColumn {
                    table,
                    was: old_column,
                    now: column,
                });
            }
        }
    }
    shared
}

/// A field, value or aggregate as two plans of one spec have it.
struct SharedOutput<'a> {
    node: &'a Node,
    was: &'a Output,
    now: &'a Output,
}

fn shared_outputs<'a>(was: &'a Plan, now: &'a Plan) -> Vec<SharedOutput<'a>> {
    let mut shared = Vec::new();
    for (old_node, node) in was.nodes.iter().zip(&now.nodes) {
        for (was, now) in old_node.outputs().zip(node.outputs()) {
            shared.push(SharedOutput { node, was, now });
        }
    }
    shared
}
