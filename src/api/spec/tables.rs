//! The document, as a flat list of entries. Each entry names a table, a view or a query, and the
//! entry that it hangs from.
//!
//! `document::rules` checks the entries, and the planner resolves them into a plan.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::units::Span;

/// The most entries that a spec can have.
pub const MAX_ENTRIES: usize = 64;

/// The most entries on the way from the root down to any entry, counting both ends.
pub const MAX_DEPTH: usize = 16;

/// The most rows in one list. A document with a longer list is rejected.
pub const MAX_LIST_LENGTH: usize = 100_000;

/// The most JSON in one document. A larger document is rejected.
pub const MAX_DOCUMENT_BYTES: usize = 32 << 20;

/// The most characters in an entry's `query`.
pub const MAX_QUERY_LENGTH: usize = 65_536;

/// One table's part in the document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.table) != has(self.query)",
     "message": "an entry takes its rows from one place; give either table or query"},
    {"rule": "!has(self.value) || !(has(self.columns) || has(self.fields) || has(self.changedAt))",
     "message": "value stands in place of an object; remove it, or remove columns, fields and changedAt"},
    {"rule": "!has(self.value) || !has(self.shape) || self.shape != 'Flat'",
     "message": "Flat needs field names; use fields in place of value, or remove shape"},
    {"rule": "!has(self.ancestors) || (has(self.shape) && self.shape == 'List')",
     "message": "ancestors gives many rows; set shape: List"},
    {"rule": "!has(self.ancestors) || !(has(self.through) || has(self.where) || has(self.orderBy))",
     "message": "ancestors cannot go with through, where or orderBy; remove them"},
    {"rule": "!has(self.limit) || (has(self.shape) && self.shape == 'List')",
     "message": "limit applies to a list; set shape: List, or remove limit"}
]))]
pub struct Entry {
    /// A handle that is unique among the entries.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The field's name in its parent. Default: name.
    #[serde(rename = "as")]
    #[schemars(length(min = 1, max = 255))]
    pub field: Option<String>,
    /// A table or a view, as `name` or `schema.name`, spelt as stored and without quotes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(min = 1, max = 128))]
    pub table: String,
    /// One SELECT, in place of table. Its rows serve like a table's.
    #[schemars(length(min = 1, max = MAX_QUERY_LENGTH))]
    pub query: Option<String>,
    /// How changes in a table reach this entry's rows, where that cannot be inferred from the view or the query.
    #[schemars(length(max = 64))]
    pub follows: Option<Vec<Follow>>,
    /// Functions of yours that the entry may call although they read tables. List those tables under follows.
    #[schemars(length(max = 64), inner(length(min = 1, max = 128)))]
    pub functions: Option<Vec<String>>,
    /// Compare and repair all documents this often, for rows that change with no event. Allows any use of the clock.
    pub poll: Option<Span>,
    /// The name of the entry that this one hangs from. Default: the root.
    #[schemars(length(min = 1, max = 128))]
    pub parent: Option<String>,
    /// `{own column: parent's column}`. Either may be an expression over its table, or an array, which means "any
    /// of". Default: the one foreign key between the two tables.
    pub join: Option<BTreeMap<String, String>>,
    /// A junction table between the parent and this table. `join` then refers to the junction's columns.
    pub through: Option<Through>,
    /// `{id: parent_id}`: the joined row and all above it, topmost first.
    pub ancestors: Option<BTreeMap<String, String>>,
    /// Object (the default: one row, or null), List, or Flat (one row's fields, in the parent).
    pub shape: Option<Shape>,
    /// Columns to index under their own names.
    #[schemars(length(max = 1024), inner(length(max = 63)))]
    pub columns: Option<Vec<String>>,
    /// `field: SQL expression` over this table's columns, child.field of a direct child, and parent.column.
    pub fields: Option<BTreeMap<String, String>>,
    /// One SQL expression, in place of an object.
    pub value: Option<String>,
    /// `field: aggregate expression` over all matching rows, whatever limit says. They land in the parent.
    pub aggregates: Option<BTreeMap<String, String>>,
    /// An SQL condition that rows must meet.
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// Sort expressions, each with an optional asc, desc, nulls first or nulls last. The table's key breaks ties.
    #[schemars(length(max = 16))]
    pub order_by: Option<Vec<String>>,
    /// The most rows in the list.
    #[schemars(range(min = 1, max = MAX_LIST_LENGTH))]
    pub limit: Option<i32>,
    /// The parent row counts only if this entry has a row.
    pub required: Option<bool>,
    /// Root only: unique NOT NULL columns to use as the document id. Default: the table's key. A view or a query has none.
    #[schemars(length(min = 1, max = 16), inner(length(max = 63)))]
    pub id: Option<Vec<String>>,
    /// `field: {column, initial}`: when that column last changed its value.
    pub changed_at: Option<BTreeMap<String, ChangedAt>>,
    /// Root only: older rows leave the index.
    pub retention: Option<Retention>,
    /// The entry, its aggregates and all below it add nothing to the document, and are there for expressions, or for a transform to be told of their changes.
    pub hidden: Option<bool>,
    /// JSON fields whose members land in the object itself, in their place. A declared field wins.
    #[schemars(length(max = 64), inner(length(max = 255)))]
    pub spread: Option<Vec<String>>,
    /// Text fields of this entry whose HTML is turned into plain text.
    #[schemars(length(max = 64), inner(length(max = 255)))]
    pub plain_text: Option<Vec<String>>,
    /// Root only: Nulls, EmptyLists or both. Such members are left out at any depth, but not inside JSON values.
    #[schemars(length(max = 2))]
    pub omit: Option<Vec<Omit>>,
    /// Root only: a template for the document's id, such as issue_{id}. Its columns must be unique and NOT NULL.
    #[schemars(length(min = 1, max = 512))]
    pub id_format: Option<String>,
    /// Root only: a template for the document's routing, such as project_{project_id}. A null means no routing.
    #[schemars(length(min = 1, max = 512))]
    pub routing: Option<String>,
    /// Is no key of the spec. `Spec::entries` sets it on the root of a spec with a transform.
    #[serde(skip)]
    pub is_transformed: bool,
}

impl Entry {
    /// Returns the text that says where the entry's rows come from: its `query`, or its `table`.
    pub fn relation(&self) -> &str {
        self.query.as_deref().unwrap_or(&self.table)
    }

    /// Returns the items of `follows`, or none if the key is absent.
    pub fn followed(&self) -> &[Follow] {
        self.follows.as_deref().unwrap_or_default()
    }

    /// Returns the items of `functions`, or none if the key is absent.
    pub fn admitted_functions(&self) -> &[String] {
        self.functions.as_deref().unwrap_or_default()
    }
}

/// How one table's changes reach an entry's rows. Give one of join, all and poll.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Follow {
    /// `table` or `schema.table`, spelt as stored and without quotes.
    #[schemars(length(min = 1, max = 128))]
    pub table: String,
    /// `{this table's column: the entry's column}`, as in any join.
    pub join: Option<BTreeMap<String, String>>,
    /// Another table in this list. `join` then refers to that table's columns.
    #[schemars(length(min = 1, max = 128))]
    pub via: Option<String>,
    /// Any change in the table may touch every document, as with settings and rates.
    pub all: Option<bool>,
    /// The table gives no events, as a materialised view does not. Compare and repair all documents this often.
    pub poll: Option<Span>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Omit {
    Nulls,
    EmptyLists,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Shape {
    #[default]
    Object,
    List,
    Flat,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Through {
    /// The junction, as `table` or `schema.table`.
    #[schemars(length(min = 1, max = 128))]
    pub table: String,
    /// `{junction's column: parent's column}`. Default: the one foreign key between the two.
    pub join: Option<BTreeMap<String, String>>,
    /// An SQL condition that the junction's rows must meet.
    #[serde(rename = "where")]
    pub filter: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedAt {
    /// The column to watch.
    #[schemars(length(min = 1, max = 63))]
    pub column: String,
    /// A date or timestamp column, copied once for rows that are older than the pipeline. Default: null.
    #[schemars(length(min = 1, max = 63))]
    pub initial: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retention {
    /// A date or timestamp column. Rows in which it is null are kept.
    #[schemars(length(min = 1, max = 63))]
    pub column: String,
    /// How long a row stays, such as 365d.
    pub keep: Span,
}
