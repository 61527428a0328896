//! The plan: a spec's `tables`, resolved against a database.
//!
//! A plan is stored with its revision, so the JSON of every type here is a stored format.

mod column;
mod node;
mod tables;

pub use column::{Column, JoinExpression, TableName};
pub use node::{Join, Junction, Node, Output, Reference, Target};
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
        let expressions = joins
            .flat_map(Join::columns)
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

    /// Returns the tables that documents are read from. Leaves out the tables that only set off
    /// cascades.
    pub fn read_tables(&self) -> impl Iterator<Item = &TableUse> {
        self.tables
            .iter()
            .filter(|table| self.nodes.iter().any(|node| node.reads_table(&table.name)))
    }

    /// Returns what the plan needs of a table, or `None` if the plan does not use the table.
    pub fn table(&self, name: &TableName) -> Option<&TableUse> {
        self.tables.iter().find(|table| table.name == *name)
    }

    /// Returns true if any entry uses `spread`, so that a document can have members of any name.
    pub(super) fn has_spread(&self) -> bool {
        self.nodes.iter().any(|node| !node.spread.is_empty())
    }
}
