//! A spec resolved against a database. It is stored with its revision, so its JSON is a stored format.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::types::Type;
use crate::api::{Shape, Span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub search_path: String,
    /// The root first, and every parent before its children.
    pub nodes: Vec<Node>,
    pub id: Vec<Column>,
    /// Columns of `id` in the order of their unique index, by which the root is cut into ranges.
    pub range_key: Vec<Column>,
    pub retention: Option<Expiry>,
    pub clocks: Vec<Clock>,
    pub tables: Vec<TableUse>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// The type that it was declared with, to notice a change.
    pub declared: String,
    pub ty: Type,
    /// Set in a join whose two sides have collations that PostgreSQL will not choose between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collation: Option<String>,
}

impl Column {
    /// One that is in no table.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), declared: String::new(), ty, collation: None }
    }
}

/// Equal columns of two tables, pair by pair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub own: Vec<Column>,
    pub other: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub field: String,
    pub table: TableName,
    pub parent: Option<usize>,
    /// To the junction if there is one, else to the parent. Empty for the root.
    pub join: Join,
    pub through: Option<Junction>,
    /// `own` identifies a row; `other`, in the same table, points at the row above.
    pub ancestors: Option<Join>,
    pub shape: Shape,
    pub fields: Vec<Output>,
    pub value: Option<Output>,
    pub aggregates: Vec<Output>,
    pub filter: Option<String>,
    /// Ends with the table's key.
    pub order: Vec<String>,
    pub limit: Option<i32>,
    pub required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Junction {
    pub table: TableName,
    /// To the parent.
    pub join: Join,
    pub filter: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub sql: String,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expiry {
    pub column: Column,
    pub keep: Span,
}

/// A column whose last change is recorded for `changedAt`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub table: TableName,
    pub key: Vec<Column>,
    pub column: Column,
    pub initial: Option<Column>,
}

/// All that a plan needs of one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableUse {
    pub name: TableName,
    /// The first entry that uses it, for messages.
    pub entry: String,
    pub columns: BTreeMap<String, Column>,
    /// The columns whose old and new values events must carry.
    pub identity: BTreeSet<String>,
    /// Whether events carry whole old rows. If not, Debezium makes up the rest.
    pub full_identity: bool,
}

impl Node {
    /// The join whose `other` side is the parent.
    pub fn parent_join(&self) -> &Join {
        self.through.as_ref().map_or(&self.join, |junction| &junction.join)
    }
}

impl Plan {
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        (parent + 1..self.nodes.len()).filter(move |&child| self.nodes[child].parent == Some(parent))
    }

    /// The children that put something in the document, as opposed to only being required.
    pub fn visible_children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        self.children(parent).filter(|&child| !self.nodes[child].aggregates.is_empty() || self.shows_rows(child))
    }

    pub fn shows_rows(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        node.value.is_some() || !node.fields.is_empty() || self.visible_children(index).count() > 0
    }

    /// The columns whose values select a node's rows.
    pub fn key_columns(&self, index: usize) -> &[Column] {
        if index == 0 { &self.id } else { &self.nodes[index].parent_join().other }
    }

    pub fn table(&self, name: &TableName) -> Option<&TableUse> {
        self.tables.iter().find(|table| table.name == *name)
    }
}
