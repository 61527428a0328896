//! Turns one entry into a node.

use std::{mem, slice};

use super::{
    context::{EventUse, Planner, RowsPerParent},
    expressions::{ExpressionKey, ExpressionSite},
};
use crate::{
    api::{ChangedAt, Entry, Reason},
    document::plan::{ChangedAtColumn, Column, Derived, Following, Join, Node, Output},
    source::schema::{ClockUse, RowOrigin, Table},
};

/// A node that has no place in the plan yet, so that its `parent` is not set.
pub(super) struct PlannedNode {
    pub node: Node,
    pub rows_per_parent: RowsPerParent,
}

impl Planner<'_> {
    /// Plans an entry with its join to its parent. Returns `None` only if the entry's table cannot
    /// be used.
    pub fn plan_node(&mut self, entry: &Entry, parent: Option<&Entry>) -> Option<PlannedNode> {
        self.is_polled = entry.poll.is_some();
        self.clock = ClockUse::default();
        self.unfollowed_tables.clear();
        if let Some(Err(fault)) = self.catalog.queries.get(&entry.name) {
            self.refuse(fault.reason, &fault.message);
            return None;
        }

        let table = self.use_table(entry.relation())?;
        let mut node = self.plan_contents(entry, table, parent);

        let rows_per_parent = match parent {
            // A join that failed has been reported. To call it not unique as well would mislead.
            Some(parent) => self
                .link_to_parent(&mut node, entry, table, parent)
                .unwrap_or(RowsPerParent::AtMostOne),
            None => {
                self.plan_root(entry, table);
                RowsPerParent::AtMostOne
            }
        };
        self.plan_following(&mut node, entry, table, parent.is_none());
        Some(PlannedNode {
            node,
            rows_per_parent,
        })
    }

    /// Returns the entry's node with everything but its joins.
    fn plan_contents(&mut self, entry: &Entry, table: &Table, parent: Option<&Entry>) -> Node {
        let is_child = parent.is_some();

        let fields = self.plan_fields(entry, table);
        let value = entry
            .value
            .as_ref()
            .map(|text| self.plan_output(entry, ExpressionKey::Value, "", text));
        let mut aggregates = Vec::new();
        for (name, text) in entry.aggregates.iter().flatten() {
            aggregates.push(self.plan_output(entry, ExpressionKey::Aggregates, name, text));
        }

        let filter = self.plan_filter(ExpressionSite::of_entry(entry), entry.filter.as_deref());
        let order = if is_child {
            self.plan_order(entry, table)
        } else {
            Vec::new()
        };

        Node {
            name: entry.name.clone(),
            field: entry.field.as_ref().unwrap_or(&entry.name).clone(),
            table: table.name.clone(),
            derived: derived_of(table),
            following: Following::default(),
            parent: None,
            join: Join::default(),
            through: None,
            ancestors: None,
            shape: entry.shape.unwrap_or_default(),
            fields,
            value,
            aggregates,
            filter,
            order,
            rejects_second_row: false,
            limit: entry.limit,
            required: entry.required == Some(true),
            hidden: is_child && entry.hidden == Some(true),
            spread: entry.spread.clone().unwrap_or_default(),
            plain_text: entry.plain_text.clone().unwrap_or_default(),
            references: mem::take(&mut self.references),
        }
    }

    /// Plans the entry's `columns`, `fields` and `changedAt`, which all become fields of the node.
    fn plan_fields(&mut self, entry: &Entry, table: &Table) -> Vec<Output> {
        let mut fields = Vec::new();
        for name in entry.columns.iter().flatten() {
            fields.push(self.plan_column_field(table, name));
        }
        for (name, text) in entry.fields.iter().flatten() {
            fields.push(self.plan_output(entry, ExpressionKey::Fields, name, text));
        }
        for (name, changed_at) in entry.changed_at.iter().flatten() {
            if let Some(field) = self.plan_changed_at_field(table, name, changed_at) {
                fields.push(field);
            }
        }
        fields
    }

    /// Returns the field that shows a column. A missing column keeps its place, as a text.
    fn plan_column_field(&mut self, table: &Table, name: &str) -> Output {
        let ty = match self.use_column(table, name) {
            Some(column) => column.ty,
            None => self.dialect.text_type(),
        };
        Output {
            name: name.into(),
            sql: self.dialect.identifier(name),
            ty,
        }
    }

    /// Returns the field that shows when a column last changed, and has the plan record the changes
    /// of that column.
    fn plan_changed_at_field(
        &mut self,
        table: &Table,
        name: &str,
        changed_at: &ChangedAt,
    ) -> Option<Output> {
        let planned = self.plan_changed_at_column(table, changed_at)?;
        let sql = self.dialect.changed_at(&planned, self.own_schema);

        let recorded = &mut self.draft.plan.changed_at;
        let is_recorded = recorded
            .iter()
            .any(|other| other.table == planned.table && other.column.name == planned.column.name);
        if !is_recorded {
            recorded.push(planned);
        }

        Some(Output {
            name: name.into(),
            sql,
            ty: self.dialect.time_type(),
        })
    }

    fn plan_changed_at_column(
        &mut self,
        table: &Table,
        changed_at: &ChangedAt,
    ) -> Option<ChangedAtColumn> {
        if table.is_derived() {
            let problem = "changedAt needs the events of a table; move it to an entry that names \
                           the table with that column";
            self.refuse(Reason::UnsupportedTable, problem);
            return None;
        }

        // The initial column is copied only once, so it does not count as being in use.
        let mut initial = None;
        if let Some(name) = &changed_at.initial
            && let Some(column) = self.find_column(table, name)
        {
            initial = self.require_date(column, "initial");
        }

        // Both are looked up before either can end this function, so that both report problems.
        let key = self.use_key(table);
        let column = self.use_column(table, &changed_at.column);
        let planned = ChangedAtColumn {
            table: table.name.clone(),
            key: key?,
            column: column?,
            initial,
        };

        self.take_from_events(table, &planned.key, EventUse::Key);
        self.take_from_events(table, slice::from_ref(&planned.column), EventUse::Key);
        Some(planned)
    }
}

/// Returns what a node holds of a view or a query, before anything is inferred from that.
fn derived_of(table: &Table) -> Option<Derived> {
    let query = match &table.origin {
        RowOrigin::Table => return None,
        RowOrigin::View => None,
        RowOrigin::Query(query) => Some(query.clone()),
    };
    Some(Derived {
        query,
        columns: table.columns.iter().map(Column::from).collect(),
        ..Derived::default()
    })
}
