//! A spec resolved against a database. It is stored with its revision, so its JSON is a stored format.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::types::Type;
use crate::api::{Omit, Shape, Span, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub search_path: String,
    /// The root first, and every parent before its children.
    pub nodes: Vec<Node>,
    pub id: Vec<Column>,
    /// Columns of `id` in the order of their unique index, by which the root is cut into ranges.
    pub range_key: Vec<Column>,
    pub retention: Option<Expiry>,
    #[serde(rename = "clocks")]
    pub changed_at: Vec<ChangedAtColumn>,
    pub tables: Vec<TableUse>,
    /// Its columns are those of `id`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id_format: Option<Template>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub routing: Option<Template>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<Omit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cascades: Vec<Cascade>,
}

/// What a change in one table does to the plan's rows through foreign keys, in a database that does not log that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cascade {
    pub table: TableName,
    /// Whether a delete sets it off, or else a change of `columns`.
    pub on_delete: bool,
    pub columns: Vec<String>,
    pub leads: Vec<Lead>,
    /// A table in which it changes rows whose documents nothing leads to.
    pub loses: Option<TableName>,
}

/// What is known of the rows that a cascade changes in one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    pub table: TableName,
    /// For some of its columns, the column of the event that has their value.
    pub columns: BTreeMap<String, Column>,
}

/// Text with columns' values in it, such as `issue_{id}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub written: String,
    /// The text before each column, and after the last.
    pub literals: Vec<String>,
    pub columns: Vec<Column>,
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
    /// Set in a join whose two sides have collations that the database will not choose between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collation: Option<String>,
    /// Set for a side of a join that is an expression. `name` is then that expression as it was written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub computed: Option<Box<Computed>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Computed {
    pub table: TableName,
    pub sql: String,
    pub reads: Vec<Column>,
    /// Whether the table can hold a row on which it fails.
    pub can_fail: bool,
}

impl Column {
    /// One that is in no table.
    pub fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            declared: String::new(),
            ty,
            collation: None,
            computed: None,
        }
    }

    /// The columns of its table that its value is made from.
    pub fn reads(&self) -> &[Column] {
        self.computed
            .as_ref()
            .map_or(std::slice::from_ref(self), |computed| &computed.reads)
    }
}

/// Equal values of two tables, pair by pair. One of them all may be an array, any element of which will do.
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
    /// It, or an entry above it, is hidden.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: Vec<String>,
    /// What its expressions read of other entries. Their SQL holds these as they were written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub references: Vec<Reference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// Such as `copies.total`.
    pub written: String,
    pub target: Target,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Parent(Column),
    /// A field of a child's rows, or with an empty name their value.
    Field {
        child: String,
        name: String,
    },
    Aggregate {
        child: String,
        name: String,
    },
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
pub struct ChangedAtColumn {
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
    /// For each column that this entry does not use, the first that does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_entries: BTreeMap<String, String>,
    pub columns: BTreeMap<String, Column>,
    /// The columns whose old and new values events must carry.
    pub identity: BTreeSet<String>,
    /// Whether events carry whole old rows. If not, Debezium makes up the rest.
    pub full_identity: bool,
    /// Columns in which an event can spell two values alike, although their type would not.
    #[serde(rename = "blurred", default, skip_serializing_if = "is_default")]
    pub ambiguous: BTreeSet<String>,
}

impl TableUse {
    /// The entry to name in a message about a column.
    pub fn entry_of(&self, column: &str) -> &str {
        self.other_entries.get(column).unwrap_or(&self.entry)
    }
}

impl Join {
    pub fn has_array(&self) -> bool {
        self.own
            .iter()
            .chain(&self.other)
            .any(|column| column.ty.array)
    }
}

impl Node {
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.fields
            .iter()
            .chain(&self.value)
            .chain(&self.aggregates)
    }

    pub fn joins(&self) -> impl Iterator<Item = &Join> {
        self.through
            .iter()
            .map(|junction| &junction.join)
            .chain([&self.join])
    }

    /// The parent's columns that its expressions read, each with its position among the references.
    pub fn parent_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.references
            .iter()
            .enumerate()
            .filter_map(|(at, reference)| match &reference.target {
                Target::Parent(column) => Some((at, column)),
                _ => None,
            })
    }

    /// The join whose `other` side is the parent.
    pub fn parent_join(&self) -> &Join {
        self.through
            .as_ref()
            .map_or(&self.join, |junction| &junction.join)
    }
}

impl Plan {
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        (parent + 1..self.nodes.len())
            .filter(move |&child| self.nodes[child].parent == Some(parent))
    }

    /// The children that put something in the document, as opposed to being hidden or only required.
    pub fn visible_children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        self.children(parent)
            .filter(|&child| self.shows_aggregates(child) || self.shows_rows(child))
    }

    pub fn shows_aggregates(&self, index: usize) -> bool {
        !self.nodes[index].hidden && !self.nodes[index].aggregates.is_empty()
    }

    pub fn shows_rows(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        !node.hidden
            && (node.value.is_some()
                || !node.fields.is_empty()
                || self.visible_children(index).count() > 0)
    }

    /// Whether its parent's expressions read its rows' fields, and whether they read its aggregates.
    pub fn is_referenced(&self, index: usize) -> (bool, bool) {
        let node = &self.nodes[index];
        let targets = || {
            node.parent
                .iter()
                .flat_map(|&at| &self.nodes[at].references)
                .map(|found| &found.target)
        };
        (
            targets()
                .any(|target| matches!(target, Target::Field { child, .. } if *child == node.name)),
            targets().any(
                |target| matches!(target, Target::Aggregate { child, .. } if *child == node.name),
            ),
        )
    }

    /// The expressions in joins on which a row of their table can fail.
    pub fn fallible_joins(&self) -> impl Iterator<Item = &Computed> {
        let sides = self
            .nodes
            .iter()
            .flat_map(Node::joins)
            .flat_map(|join| join.own.iter().chain(&join.other));
        sides
            .filter_map(|side| side.computed.as_deref())
            .filter(|computed| computed.can_fail)
    }

    pub fn routing_columns(&self) -> &[Column] {
        self.routing
            .as_ref()
            .map_or(&[], |routing| &routing.columns)
    }

    /// The columns whose values select a node's rows.
    pub fn key_columns(&self, index: usize) -> &[Column] {
        if index == 0 {
            &self.id
        } else {
            &self.nodes[index].parent_join().other
        }
    }

    /// Without those that only set off cascades.
    pub fn read_tables(&self) -> impl Iterator<Item = &TableUse> {
        let reads = |node: &Node, name: &TableName| {
            node.table == *name
                || node
                    .through
                    .as_ref()
                    .is_some_and(|junction| junction.table == *name)
        };
        self.tables
            .iter()
            .filter(move |used| self.nodes.iter().any(|node| reads(node, &used.name)))
    }

    pub fn table(&self, name: &TableName) -> Option<&TableUse> {
        self.tables.iter().find(|table| table.name == *name)
    }
}
