//! The condition by which the rows of two tables belong together.

use serde::{Deserialize, Serialize};

use super::column::Column;

/// The condition that each of `own` equals the column at the same position in `other`.
///
/// At most one of all the columns is an array. Any of its elements may then be the equal one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub own: Vec<Column>,
    pub other: Vec<Column>,
}

impl Join {
    /// Returns true if a column on either side is an array.
    pub fn has_array(&self) -> bool {
        self.columns().any(|column| column.ty.array)
    }

    /// Returns the columns of both sides.
    pub(super) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.own.iter().chain(&self.other)
    }
}
