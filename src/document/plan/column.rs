//! How a plan names tables and columns.

use std::{fmt, slice};

use serde::{Deserialize, Serialize};

use crate::{api::is_default, document::types::Type};

/// A table's name and its schema's, spelt as they are stored and without quotes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    /// Returns the name that stands for an entry's query. No real table has an empty schema.
    pub fn of_query() -> Self {
        Self {
            schema: String::new(),
            name: "query".into(),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::of_query() {
            return formatter.write_str("the query");
        }
        write!(formatter, "{}.{}", self.schema, self.name)
    }
}

/// A column of a table, or an expression that takes a column's place in a join.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The column's name, or the expression as it was written.
    pub name: String,
    /// The type that the column was declared with. It is kept in order to notice a change.
    pub declared: String,
    pub ty: Type,
    /// The collation to compare by. It is set in a join whose two sides have collations that the
    /// database will not choose between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collation: Option<String>,
    /// Set if this is an expression, and not a plain column.
    #[serde(default, skip_serializing_if = "is_default")]
    pub computed: Option<Box<JoinExpression>>,
}

impl Column {
    /// Makes a column that belongs to no table.
    pub fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            declared: String::new(),
            ty,
            collation: None,
            computed: None,
        }
    }

    /// Returns the table's columns that the value is made from. A plain column returns itself.
    pub fn reads(&self) -> &[Column] {
        match &self.computed {
            Some(computed) => &computed.reads,
            None => slice::from_ref(self),
        }
    }
}

/// An expression over one table, which is one side of a join.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JoinExpression {
    pub table: TableName,
    pub sql: String,
    /// The columns of `table` that the expression reads.
    pub reads: Vec<Column>,
    /// Whether the table can hold a row on which the expression fails.
    pub can_fail: bool,
}
