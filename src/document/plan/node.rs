//! The nodes of a plan. Each node is one entry of the spec's `tables`, with its joins and its
//! expressions resolved.

use serde::{Deserialize, Serialize};

use super::{
    column::{Column, TableName},
    derived::Derived,
    following::Following,
    join::Join,
};
use crate::{
    api::{Shape, is_default},
    document::types::Type,
};

/// One entry: which rows of a table it has, and what they put in the document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The entry's name.
    pub name: String,
    /// The name of the member that holds the node's rows, in its parent's object.
    pub field: String,
    /// The table or the view that has the node's rows. A query has [`TableName::of_query`].
    pub table: TableName,
    /// Set if the rows come from a view or a query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub derived: Option<Derived>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub following: Following,
    /// The parent's index among the plan's nodes. Only the root has none.
    pub parent: Option<usize>,
    /// The join to the junction if there is one, and otherwise to the parent. The root's is empty.
    pub join: Join,
    pub through: Option<Junction>,
    /// Set if the node has the joined row and all the rows above it. The `own` side identifies a
    /// row. The `other` side is in the same table, and points at the row above.
    pub ancestors: Option<Join>,
    pub shape: Shape,
    /// The members that each row gives.
    pub fields: Vec<Output>,
    /// Set if each row gives one value in place of an object.
    pub value: Option<Output>,
    /// The members that are computed over all the matching rows. They go in the parent's object.
    pub aggregates: Vec<Output>,
    /// An SQL condition that the rows must meet.
    pub filter: Option<String>,
    /// The SQL that sorts the rows. It ends with the table's key, which breaks ties.
    pub order: Vec<String>,
    /// Set if nothing but the rows themselves can show that each parent row has at most one. A
    /// document for which there are several is rejected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejects_second_row: bool,
    /// The most rows in the node's list.
    pub limit: Option<i32>,
    /// Whether the parent's row counts only if this node has a row for it.
    pub required: bool,
    /// Whether this entry, or an entry above it, is hidden.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
    /// The names of the JSON fields whose members take their place in the object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: Vec<String>,
    /// The names of the fields and aggregates whose HTML is turned into plain text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plain_text: Vec<String>,
    /// What the node's expressions read of other entries. The SQL of those expressions holds each
    /// reference as it was written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub references: Vec<Reference>,
}

impl Node {
    /// Returns the node's fields, then its value, and then its aggregates.
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.fields
            .iter()
            .chain(&self.value)
            .chain(&self.aggregates)
    }

    /// Returns the joins that lead from the parent down to the node, the junction's first.
    pub fn joins(&self) -> impl Iterator<Item = &Join> {
        let junction_join = self.through.iter().map(|junction| &junction.join);
        junction_join.chain([&self.join])
    }

    /// Returns the join whose `other` side is the parent.
    pub fn parent_join(&self) -> &Join {
        match &self.through {
            Some(junction) => &junction.join,
            None => &self.join,
        }
    }

    /// Returns the parent's columns that the node's expressions read, each after its position in
    /// `references`.
    pub fn parent_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        let references = self.references.iter().enumerate();
        references.filter_map(|(position, reference)| match &reference.target {
            Target::Parent(column) => Some((position, column)),
            Target::Field { .. } | Target::Aggregate { .. } => None,
        })
    }

    /// Returns the entry's query in parentheses, if the node has one.
    pub fn query(&self) -> Option<&str> {
        self.derived.as_ref()?.query.as_deref()
    }

    /// Returns true if the node reads `table`: as its own table, as its junction, or as a table
    /// that it follows.
    pub(super) fn reads_table(&self, table: &TableName) -> bool {
        let is_junction = self
            .through
            .as_ref()
            .is_some_and(|junction| junction.table == *table);
        self.table == *table || is_junction || self.following.read_tables.contains(table)
    }
}

/// A table that lies between a node and its parent, as in a many-to-many relation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Junction {
    pub table: TableName,
    /// The join to the parent.
    pub join: Join,
    /// An SQL condition that the junction's rows must meet.
    pub filter: Option<String>,
}

/// A value that the database computes for a node: a field, an aggregate, or the node's `value`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub sql: String,
    pub ty: Type,
}

/// A value of another entry that an expression reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// The reference as the expression spells it, such as `copies.total`.
    pub written: String,
    pub target: Target,
    pub ty: Type,
}

/// What a reference reads. `indexer` is the name of a child's entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// A column of the parent's row.
    Parent(Column),
    /// A field of a child's rows. An empty name stands for the child's value.
    Field { child: String, name: String },
    /// An aggregate over a child's rows.
    Aggregate { child: String, name: String },
}
