//! Resolves a spec's entries against the catalog, and collects every problem on the way.

mod context;
mod expressions;
pub(super) mod joins;
mod links;
mod root;
mod rows;

use std::collections::BTreeMap;

use self::context::Planner;
pub use self::context::{Draft, MissingIndex};
use super::{
    dialect::Dialect,
    schema::{Catalog, Table},
};
use crate::{
    api::{ChangedAt, Entry, Reason},
    document::{
        fields,
        plan::{ChangedAtColumn, Join, Node, Output},
        rules,
    },
    fault::Fault,
};

/// Without `own_schema`, as in a preview before the pipeline exists, `changedAt` shows its initial value.
pub fn plan(
    dialect: &dyn Dialect,
    entries: &[Entry],
    catalog: &Catalog,
    own_schema: Option<&str>,
) -> Draft {
    let mut planner = Planner {
        dialect,
        catalog,
        own_schema,
        entry: "",
        references: Vec::new(),
        draft: Draft::default(),
    };
    planner
        .draft
        .plan
        .search_path
        .clone_from(&catalog.search_path);
    let hierarchy = match rules::hierarchy(entries) {
        Ok(hierarchy) => hierarchy,
        Err(problem) => {
            return Draft {
                problems: vec![Fault::new(Reason::InvalidSpec, problem)],
                ..planner.draft
            };
        }
    };
    for (at, problem) in hierarchy.problems {
        planner.entry = &entries[at].name;
        planner.refuse(Reason::InvalidSpec, problem);
    }
    let mut placed = BTreeMap::new();
    let mut needs_order = Vec::new();
    for (at, parent) in hierarchy.order {
        planner.entry = &entries[at].name;
        let Some((mut node, unique)) =
            planner.node(&entries[at], parent.map(|parent| &entries[parent]))
        else {
            continue;
        };
        node.parent = parent.and_then(|parent| placed.get(&parent).copied());
        node.hidden |= node
            .parent
            .is_some_and(|parent| planner.draft.plan.nodes[parent].hidden);
        if parent.is_none() || node.parent.is_some() {
            placed.insert(at, planner.draft.plan.nodes.len());
            needs_order.push((&entries[at], !unique));
            planner.draft.plan.nodes.push(node);
        }
    }
    for (index, (entry, many)) in needs_order.into_iter().enumerate() {
        planner.entry = &entry.name;
        planner.check_rows(index, entry, many, entries);
        if !many {
            planner.draft.single_nodes.insert(index);
        }
    }
    planner.check_size();
    for (entry, problem) in fields::collisions(&planner.draft.plan) {
        planner.draft.problems.push(Fault::new(
            Reason::FieldCollision,
            format!("Entry {entry}: {problem}"),
        ));
    }
    planner.draft
}

impl Planner<'_> {
    fn clock(&mut self, table: &Table, name: &str, changed_at: &ChangedAt) -> Option<Output> {
        let initial = changed_at
            .initial
            .as_ref()
            .and_then(|initial| self.find_column(table, initial));
        let initial = initial.and_then(|column| self.dated(column, "initial"));
        let (key, column) = (self.key(table), self.column(table, &changed_at.column));
        let clock = ChangedAtColumn {
            table: table.name.clone(),
            key: key?,
            column: column?,
            initial,
        };
        self.follow(table, &clock.key);
        self.follow(table, std::slice::from_ref(&clock.column));
        let sql = self.dialect.changed_at(&clock, self.own_schema);
        let is_the_same = |known: &ChangedAtColumn| {
            known.table == clock.table && known.column.name == clock.column.name
        };
        if !self.draft.plan.changed_at.iter().any(is_the_same) {
            self.draft.plan.changed_at.push(clock);
        }
        Some(Output {
            name: name.into(),
            sql,
            ty: self.dialect.time_type(),
        })
    }

    /// Gives the node, and whether a parent row is known to have at most one row of it.
    fn node(&mut self, entry: &Entry, parent: Option<&Entry>) -> Option<(Node, bool)> {
        let table = self.table(&entry.table)?;
        let mut fields = Vec::new();
        for name in entry.columns.iter().flatten() {
            let ty = self
                .column(table, name)
                .map_or(self.dialect.text_type(), |column| column.ty);
            fields.push(Output {
                name: name.clone(),
                sql: self.dialect.identifier(name),
                ty,
            });
        }
        for (name, text) in entry.fields.iter().flatten() {
            fields.push(self.output(entry, "fields", name, text));
        }
        for (name, changed_at) in entry.changed_at.iter().flatten() {
            fields.extend(self.clock(table, name, changed_at));
        }
        let aggregates = entry.aggregates.iter().flatten();
        let mut node = Node {
            name: entry.name.clone(),
            field: entry.field.clone().unwrap_or_else(|| entry.name.clone()),
            table: table.name.clone(),
            parent: None,
            join: Join::default(),
            through: None,
            ancestors: None,
            shape: entry.shape.unwrap_or_default(),
            fields,
            value: entry
                .value
                .as_ref()
                .map(|text| self.output(entry, "value", "", text)),
            aggregates: aggregates
                .map(|(name, text)| self.output(entry, "aggregates", name, text))
                .collect(),
            filter: self.filter(Some(&entry.name), &entry.table, entry.filter.as_ref()),
            order: if parent.is_some() {
                self.order(entry, table)
            } else {
                Vec::new()
            },
            limit: entry.limit,
            required: entry.required == Some(true),
            hidden: parent.is_some() && entry.hidden == Some(true),
            spread: entry.spread.clone().unwrap_or_default(),
            references: std::mem::take(&mut self.references),
        };
        let unique = match parent {
            Some(parent) => self.link(&mut node, entry, table, parent),
            None => self.root(entry, table).map(|()| true),
        };
        // A join that failed has been reported; to call it not unique as well would only mislead.
        Some((node, unique.unwrap_or(true)))
    }
}
