//! What is known of one table. `tables` reads this from the catalog.
//!
//! The types that derive `Serialize` go into digests, some of which are stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    document::plan::TableName,
    source::schema::{ForeignKey, Table},
};

pub struct MySqlTable {
    /// The part of the description that every kind of database has.
    pub outline: Table,
    /// The storage engine, which is empty for a view.
    pub engine: String,
    pub estimated_rows: i64,
    /// When a row was last written, if that was since the server started.
    pub written_at: Option<Timestamp>,
    /// The details of each column, by the column's name.
    pub details: BTreeMap<String, ColumnDetails>,
    /// Those of the table's foreign keys that change its rows.
    pub rules: Vec<CascadeRule>,
}

impl MySqlTable {
    pub fn is_view(&self) -> bool {
        self.engine.is_empty()
    }
}

#[derive(Serialize)]
pub struct ColumnDetails {
    /// The type as it was declared, such as `varchar(40)`.
    pub column_type: String,
    /// A generated column's expression as the catalog shows it. It is empty for other columns.
    pub generation: String,
    /// Is set for a date with a constant default, since Debezium shows a zero date as that default.
    pub hides_zero_dates: bool,
}

/// A foreign key that acts on its own table's rows when a row of its target is deleted or changed.
#[derive(Clone, Debug, Serialize)]
pub struct CascadeRule {
    pub table: TableName,
    pub key: ForeignKey,
    pub on_delete: Option<CascadeAction>,
    pub on_update: Option<CascadeAction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum CascadeAction {
    Cascade,
    SetNull,
}

pub fn find_table<'a>(tables: &'a [MySqlTable], name: &TableName) -> Option<&'a MySqlTable> {
    tables.iter().find(|table| table.outline.name == *name)
}

/// Returns a copy of each table's outline.
pub fn outlines(tables: &[MySqlTable]) -> Vec<Table> {
    tables.iter().map(|table| table.outline.clone()).collect()
}
