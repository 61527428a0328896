//! How a node's rows can change, other than by an event of the node's own table.

use serde::{Deserialize, Serialize};

use super::{
    column::{Column, TableName},
    join::Join,
};
use crate::api::{Follow, Span, is_default};

/// All the ways in which a node's rows can change, apart from a change in the node's own table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Following {
    /// The entry's `follows`, as the spec has them.
    #[serde(skip_serializing_if = "is_default")]
    pub declared: Vec<Follow>,
    /// The entry's `functions`.
    #[serde(skip_serializing_if = "is_default")]
    pub functions: Vec<String>,
    /// The entry's own `poll`.
    #[serde(skip_serializing_if = "is_default")]
    pub poll: Option<Span>,
    /// The tables whose events are followed for the sake of the entry's view, query or functions.
    #[serde(skip_serializing_if = "is_default")]
    pub read_tables: Vec<TableName>,
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub polled: Vec<PolledTable>,
    #[serde(skip_serializing_if = "is_default")]
    pub boundaries: Vec<Boundary>,
    /// Whether the entry uses the clock in some other way too, which only its `poll` allows.
    #[serde(skip_serializing_if = "is_default")]
    pub has_other_clock_use: bool,
}

/// A way from a changed row of one table to the node's rows that the change may affect.
///
/// For example, a brand's `id` is matched with the `brand_id` of products, and the `id` of those
/// products is the node's key. That path has one hop, through the products.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Path {
    pub table: TableName,
    /// The changed row's values with which the path begins.
    pub columns: Vec<Column>,
    pub hops: Vec<Hop>,
    pub end: PathEnd,
    /// Whether the path comes from `follows`, and was not inferred.
    pub is_declared: bool,
}

/// A table that a path goes through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub table: TableName,
    /// The table's values that must equal those with which the path arrives.
    pub matched: Vec<Column>,
    /// Set if the path also takes in all the rows below the matched rows, as a recursive query
    /// needs. The `own` side identifies a row, and the `other` side points at the row above.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tree: Option<Join>,
    /// The values with which the path goes on.
    pub columns: Vec<Column>,
}

/// What the last values of a path say about the node's rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PathEnd {
    /// They are the parts of the node's key at these positions. The key is the id for the root,
    /// and the own side of the join for any other node. A path to the root has all the parts.
    Key(Vec<usize>),
    /// They are the parts of the root's id at these positions. Each other part can have any value
    /// of its table, as the locale can in a document for each product and locale.
    PartOfId {
        positions: Vec<usize>,
        other_parts: Vec<IdPart>,
    },
    /// They equal these values in the node's present rows.
    Rows(Vec<Column>),
    /// Every document may be affected. Such a path has no last values.
    Everything,
}

/// A part of the root's id, and the table whose rows give its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdPart {
    pub position: usize,
    pub table: TableName,
    pub value: Column,
}

/// A table whose changes are not followed. All documents are compared and repaired instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolledTable {
    pub table: TableName,
    pub every: Span,
}

/// A comparison of a row's value with the clock, such as `publish_at <= now()`. Its result changes
/// only when the clock passes that value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    pub rows: BoundaryRows,
    /// The row's side of the comparison.
    pub value: Column,
    pub clock: ClockSide,
}

/// The rows that have a boundary's value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BoundaryRows {
    /// The node's own rows.
    Own,
    /// The rows of the node's junction.
    Junction,
    /// The rows of a table whose paths lead to the node.
    Table(TableName),
    /// The value is a constant, which every document may rest on.
    Everything,
}

/// The clock's side of a comparison, such as `now() - interval '7 days'`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockSide {
    /// The SQL before the function that reads the clock.
    pub before: String,
    pub reading: ClockReading,
    /// The SQL after that function.
    pub after: String,
    /// Whether the comparison changes as soon as the clock reaches the value, as `value <= now()`
    /// does. Otherwise it changes once the clock is past the value, as `value < now()` does.
    pub flips_on_reaching: bool,
}

/// What a function that reads the clock gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClockReading {
    /// The date and time, with this many digits after the second.
    Timestamp(u8),
    /// The same, as a type that has no time zone.
    LocalTimestamp(u8),
    Date,
    /// The whole seconds since 1970.
    UnixSeconds,
}

impl Path {
    /// Returns the values with which the path ends.
    pub fn last_columns(&self) -> &[Column] {
        match self.hops.last() {
            Some(hop) => &hop.columns,
            None => &self.columns,
        }
    }

    pub fn last_columns_mut(&mut self) -> &mut Vec<Column> {
        match self.hops.last_mut() {
            Some(hop) => &mut hop.columns,
            None => &mut self.columns,
        }
    }

    /// Returns every column and expression on the path.
    pub(in crate::document) fn all_columns(&self) -> Vec<&Column> {
        let mut columns: Vec<&Column> = self.columns.iter().collect();
        for hop in &self.hops {
            columns.extend(&hop.matched);
            columns.extend(&hop.columns);
        }
        if let PathEnd::Rows(matched) = &self.end {
            columns.extend(matched);
        }
        columns
    }
}
