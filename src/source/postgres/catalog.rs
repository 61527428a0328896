//! What the planner needs to know about the database.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::types::BaseType;
use crate::{
    document::{
        plan::{Column, TableName},
        types::Type,
    },
    fault::Result,
};

#[derive(Debug, Default)]
pub struct Catalog {
    pub search_path: String,
    /// By the name that the spec uses.
    pub tables: BTreeMap<String, Result<Table>>,
    /// By the table's name in the spec, and the expression's checked text.
    pub expressions: BTreeMap<(String, String), Result<Analysis, String>>,
}

#[derive(Clone, Debug)]
pub struct Analysis {
    pub ty: Type,
    pub columns: Vec<String>,
    pub is_aggregate: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: TableName,
    /// `pg_class.relkind`.
    pub kind: char,
    pub columns: Vec<TableColumn>,
    pub indexes: Vec<TableIndex>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Where the rows are stored: the table itself, or its partitions.
    pub leaves: Vec<Leaf>,
    /// The partitioned tables that this one is part of.
    pub partition_of: Vec<TableName>,
    pub has_inheritors: bool,
    pub has_row_security: bool,
    /// Whether row security applies to our role.
    pub hides_rows: bool,
    pub readable: bool,
    pub owned: bool,
    pub estimated_rows: i64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TableColumn {
    pub name: String,
    pub number: i32,
    pub declared: String,
    #[serde(deserialize_with = "base_type")]
    pub ty: Type,
    pub not_null: bool,
    /// `pg_attribute.attgenerated`: empty, `s` or `v`.
    pub generated: String,
    pub deterministic_collation: bool,
    /// The enum labels and composite attribute names within its type, by a key that outlasts a rename.
    pub labels: BTreeMap<String, String>,
}

fn base_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    BaseType::deserialize(deserializer).map(Type::from)
}

/// A valid index on plain columns that covers every row.
#[derive(Clone, Debug, Deserialize)]
pub struct TableIndex {
    pub columns: Vec<String>,
    pub unique: bool,
    pub primary: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub target: u32,
    pub target_columns: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Leaf {
    pub oid: u32,
    pub name: TableName,
    pub file: u32,
    pub logged: bool,
    pub full_identity: bool,
    /// Empty when there is no usable identity.
    pub identity: Vec<String>,
    /// Whether publishing it would need its generated columns, which PostgreSQL 18 checks at each update.
    pub generated_in_identity: bool,
    /// Whether REPLICA IDENTITY FULL would avoid that.
    pub full_is_safe: bool,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The primary key, or else the narrowest unique index on NOT NULL columns.
    pub fn key(&self) -> Option<&[String]> {
        let keys = self.indexes.iter().filter(|index| index.unique && self.is_not_null(&index.columns));
        keys.min_by_key(|index| (!index.primary, index.columns.len(), &index.columns)).map(|index| &index.columns[..])
    }

    pub fn is_not_null(&self, names: &[String]) -> bool {
        names.iter().all(|name| self.column(name).is_some_and(|column| column.not_null))
    }

    pub fn unique_index_within(&self, names: &[String]) -> Option<&TableIndex> {
        self.indexes.iter().find(|index| index.unique && index.columns.iter().all(|name| names.contains(name)))
    }

    pub fn is_indexed_by(&self, names: &[String]) -> bool {
        self.indexes.iter().any(|index| index.columns.first().is_some_and(|first| names.contains(first)))
    }

    pub fn has_full_identity(&self) -> bool {
        self.leaves.iter().all(|leaf| leaf.full_identity)
    }
}

impl From<&TableColumn> for Column {
    fn from(column: &TableColumn) -> Self {
        Self { name: column.name.clone(), declared: column.declared.clone(), ty: column.ty.clone() }
    }
}
