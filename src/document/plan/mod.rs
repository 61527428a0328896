//! The plan: a spec's `tables`, resolved against a database.
//!
//! A plan is stored with its revision, so the JSON of every type here is a stored format.

mod column;
mod derived;
mod following;
mod join;
mod node;
mod tables;

pub use column::{Column, JoinExpression, TableName};
pub use derived::{Derived, IdSource, ViewKind, ViewUse};
pub use following::{
    Boundary, BoundaryRows, ClockReading, ClockSide, Following, Hop, IdPart, Path, PathEnd,
    PolledTable,
};
pub use join::Join;
pub use node::{Junction, Node, Output, Reference, Target};
use serde::{Deserialize, Serialize};
pub use tables::{Cascade, CascadeTrace, ChangedAtColumn, TableUse};

use crate::api::{Omit, Span, is_default};

/// All that an indexer needs in order to build a revision's documents and follow their changes.
///
/// A node is named by its index in `nodes`, and the root's index is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The search path under which the plan's SQL runs.
    pub search_path: String,
    /// The root comes first, and every parent comes before its children.
    pub nodes: Vec<Node>,
    /// The root's columns that make a document's id.
    pub id: Vec<Column>,
    /// The columns of `id` in the order of their unique index. The root table is cut into ranges
    /// by these columns.
    pub range_key: Vec<Column>,
    pub retention: Option<PlannedRetention>,
    #[serde(rename = "clocks")]
    pub changed_at: Vec<ChangedAtColumn>,
    pub tables: Vec<TableUse>,
    /// The template of a document's id. Its columns are those of `id`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id_format: Option<Template>,
    /// The template of a document's route.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routing: Option<Template>,
    /// The kinds of member that are left out of a document.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<Omit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cascades: Vec<Cascade>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub views: Vec<ViewUse>,
    /// Whether each document passes through a transform. That service may read any column of the
    /// plan's tables, and may give any fields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_transformed: bool,
}

/// Text with the values of columns in it, such as `issue_{id}`. Its methods are in `template.rs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// The template as the spec gives it.
    pub written: String,
    /// The text before each column, and then the text after the last column.
    pub literals: Vec<String>,
    pub columns: Vec<Column>,
}

/// The root's `retention`. A document leaves the index once its `column` is older than `keep`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedRetention {
    pub column: Column,
    pub keep: Span,
}

impl Plan {
    /// Returns the indexes of a node's children.
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        let later_nodes = parent + 1..self.nodes.len();
        later_nodes.filter(move |&child| self.nodes[child].parent == Some(parent))
    }

    /// Returns the indexes of the children that put something in the document. The other children
    /// are hidden, or are only required to have a row.
    pub fn visible_children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        self.children(parent)
            .filter(|&child| self.shows_aggregates(child) || self.shows_rows(child))
    }

    /// Returns true if the document has aggregates over a node's rows.
    pub fn shows_aggregates(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        !node.hidden && !node.aggregates.is_empty()
    }

    /// Returns true if a node's rows are in the document: as values, for their own fields, or for
    /// what their children add.
    pub fn shows_rows(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        if node.hidden {
            return false;
        }
        node.value.is_some()
            || !node.fields.is_empty()
            || self.visible_children(index).next().is_some()
    }

    /// Returns whether the parent's expressions read the fields of a node's rows, and then whether
    /// they read the node's aggregates.
    pub fn is_referenced(&self, index: usize) -> (bool, bool) {
        let node = &self.nodes[index];
        let Some(parent) = node.parent else {
            return (false, false);
        };

        let mut reads_fields = false;
        let mut reads_aggregates = false;
        for reference in &self.nodes[parent].references {
            match &reference.target {
                Target::Field { child, .. } if *child == node.name => reads_fields = true,
                Target::Aggregate { child, .. } if *child == node.name => reads_aggregates = true,
                _ => {}
            }
        }
        (reads_fields, reads_aggregates)
    }

    /// Returns the expressions in joins that can fail on a row of their table.
    pub fn fallible_joins(&self) -> impl Iterator<Item = &JoinExpression> {
        let joins = self.nodes.iter().flat_map(Node::joins);
        let paths = self.nodes.iter().flat_map(|node| &node.following.paths);
        let boundaries = self
            .nodes
            .iter()
            .flat_map(|node| &node.following.boundaries);
        let expressions = joins
            .flat_map(Join::columns)
            .chain(paths.flat_map(Path::all_columns))
            .chain(boundaries.map(|boundary| &boundary.value))
            .filter_map(|column| column.computed.as_deref());
        expressions.filter(|expression| expression.can_fail)
    }

    /// Returns the root's columns that make a document's route. An unrouted plan has none.
    pub fn routing_columns(&self) -> &[Column] {
        match &self.routing {
            Some(routing) => &routing.columns,
            None => &[],
        }
    }

    /// Returns the columns whose values select a node's rows. They are the id for the root, and
    /// the parent's side of the join for any other node.
    pub fn key_columns(&self, index: usize) -> &[Column] {
        if index == 0 {
            &self.id
        } else {
            &self.nodes[index].parent_join().other
        }
    }

    /// Returns the columns of a node's own rows that make its key. They are the id for the root,
    /// and the own side of the join for any other node.
    pub fn own_key_columns(&self, index: usize) -> &[Column] {
        if index == 0 {
            &self.id
        } else {
            &self.nodes[index].join.own
        }
    }

    /// Returns the view or the query of the root, unless the root is a table.
    pub fn derived_root(&self) -> Option<&Derived> {
        self.nodes[0].derived.as_ref()
    }

    /// Returns true if an index has the root's ids in their order.
    pub fn has_indexed_ids(&self) -> bool {
        let Some(Derived { id_sources, .. }) = self.derived_root() else {
            return true;
        };
        !id_sources.is_empty() && id_sources.iter().all(|source| source.is_indexed)
    }

    /// Returns true if any node has its rows from a view or a query.
    pub fn has_derived_nodes(&self) -> bool {
        self.nodes.iter().any(|node| node.derived.is_some())
    }

    /// Returns true if a row of the root may have a null in its id.
    pub fn may_lack_id(&self) -> bool {
        self.derived_root().is_some_and(|root| root.may_lack_id)
    }

    /// Returns the tables whose rows, taken together, are about as many as the root's.
    pub fn root_tables(&self) -> Vec<&TableName> {
        let root = &self.nodes[0];
        let Some(derived) = &root.derived else {
            return vec![&root.table];
        };
        if derived.id_sources.is_empty() {
            let first_path = root.following.paths.first();
            return first_path.map(|path| &path.table).into_iter().collect();
        }
        derived
            .id_sources
            .iter()
            .map(|source| &source.table)
            .collect()
    }

    /// Returns true if any expression or query compares a value with the clock.
    pub fn has_boundaries(&self) -> bool {
        let mut nodes = self.nodes.iter();
        nodes.any(|node| !node.following.boundaries.is_empty())
    }

    /// Returns true if documents change as time passes, by a boundary or by `retention`.
    pub fn follows_the_clock(&self) -> bool {
        self.has_boundaries() || self.retention.is_some()
    }

    /// Returns how often all documents are compared and repaired, if anything is polled.
    pub fn poll_period(&self) -> Option<Span> {
        let mut periods = Vec::new();
        for node in &self.nodes {
            periods.extend(node.following.poll);
            periods.extend(node.following.polled.iter().map(|polled| polled.every));
        }
        periods.into_iter().min()
    }

    /// Returns true if documents can change with no trace in the log or in the catalog. The
    /// refresh of a materialised view does leave a trace in the catalog.
    pub fn changes_without_trace(&self) -> bool {
        self.nodes.iter().any(|node| {
            let following = &node.following;
            let is_untraced = |polled: &PolledTable| {
                let rows = BoundaryRows::Table(polled.table.clone());
                let has_boundary = following
                    .boundaries
                    .iter()
                    .any(|boundary| boundary.rows == rows);
                has_boundary || !self.is_materialized(&polled.table)
            };
            let is_itself_materialized = self.is_materialized(&node.table);
            let has_own_poll = following.poll.is_some() && !is_itself_materialized;
            has_own_poll
                || following.has_other_clock_use
                || following.polled.iter().any(is_untraced)
        })
    }

    fn is_materialized(&self, name: &TableName) -> bool {
        let mut views = self.views.iter();
        views.any(|view| view.name == *name && view.kind == ViewKind::Materialized)
    }

    /// Returns the tables that documents are read from. Leaves out the tables that only set off
    /// cascades.
    pub fn read_tables(&self) -> impl Iterator<Item = &TableUse> {
        self.tables
            .iter()
            .filter(|table| self.nodes.iter().any(|node| node.reads_table(&table.name)))
    }

    /// Returns the tables and views that a read locks before it takes its snapshot. A lock on a
    /// view takes in all that the view reads.
    pub fn locked_tables(&self) -> Vec<&TableName> {
        let mut names: Vec<&TableName> = self.read_tables().map(|table| &table.name).collect();
        for view in &self.views {
            let can_be_locked = matches!(view.kind, ViewKind::View | ViewKind::PolledTable);
            if view.is_named && can_be_locked {
                names.push(&view.name);
            }
        }
        names
    }

    /// Returns true if the plan's own statements name a view: an entry does, a path goes through
    /// it, or ids come from it.
    pub fn selects_from(&self, view: &ViewUse) -> bool {
        let paths = self.nodes.iter().flat_map(|node| &node.following.paths);
        let mut hops = paths.flat_map(|path| &path.hops);
        view.is_named
            || hops.any(|hop| hop.table == view.name)
            || self.root_tables().contains(&&view.name)
    }

    /// Returns what the plan needs of a table, or `None` if the plan does not use the table.
    pub fn table(&self, name: &TableName) -> Option<&TableUse> {
        self.tables.iter().find(|table| table.name == *name)
    }

    /// Returns true if a document can have members of any name.
    pub(super) fn has_undeclared_members(&self) -> bool {
        self.is_transformed || self.has_spread()
    }

    /// Returns true if any entry uses `spread`.
    pub(super) fn has_spread(&self) -> bool {
        self.nodes.iter().any(|node| !node.spread.is_empty())
    }
}
