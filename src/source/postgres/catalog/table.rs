//! A table as PostgreSQL's catalog describes it.
//!
//! The types here are decoded from the JSON that `tables.sql` builds. The planner serves every kind
//! of database, and sees only the part of a table that `Table::outline` gives.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, Deserializer, Serialize};

use super::node_tree::TreeNode;
use crate::{
    document::{
        plan::{TableName, TableUse},
        types::Type,
    },
    protocol::fingerprint::Stamp,
    source::{
        postgres::types::BaseType,
        schema::{self, ForeignKey, Object},
    },
};

/// The query that gives a `Table` for each of the OIDs in `$1`.
pub static TABLES: LazyLock<String> =
    LazyLock::new(|| include_str!("tables.sql").replace("{base_type}", BASE_TYPE));

/// A subquery that gives the `BaseType` of a column, whose row of `pg_attribute` has the alias `a`.
pub const BASE_TYPE: &str = include_str!("base_type.sql");

/// The OID of the catalog `pg_type`, which is the same in every version.
pub const PG_TYPE: u32 = 1247;

/// The type `regconfig`, whose values can name any text search configuration.
pub const REGCONFIG: Object = (PG_TYPE, 3734);

#[derive(Clone, Debug, Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: TableName,
    pub kind: TableKind,
    pub columns: Vec<TableColumn>,
    pub indexes: Vec<TableIndex>,
    pub expression_indexes: Vec<ExpressionIndex>,
    /// The table's own foreign keys, followed by those that only its partitions have.
    pub foreign_keys: Vec<ForeignKey>,
    /// Where the rows are stored: the table itself, or its partitions.
    pub leaves: Vec<Leaf>,
    /// The partitioned tables above the leaves, from this table downwards.
    pub branches: Vec<Branch>,
    /// The partitioned tables that this table is a part of.
    pub partition_of: Vec<TableName>,
    /// Whether other tables inherit from this table, other than as its partitions.
    pub has_inheritors: bool,
    pub has_row_security: bool,
    /// Whether row security applies to our role.
    pub hides_rows: bool,
    /// Whether our role has USAGE on the table's schema.
    pub is_schema_usable: bool,
    /// Whether our role has the rights of the table's owner.
    pub owned: bool,
    /// Whether the table itself has REPLICA IDENTITY FULL, whatever its partitions have.
    pub is_itself_full: bool,
    /// Whether the server refuses updates while a generated column of the replica identity is left
    /// out of a publication.
    pub checks_generated: bool,
    /// The publications that send the table's updates or deletes.
    pub publishers: Vec<Publisher>,
    pub stamp: Stamp,
    pub schema_stamp: Stamp,
    /// A text that changes when a partition is attached, even one that was attached before.
    pub attachments: String,
    pub estimated_rows: i64,
}

/// The value of `pg_class.relkind`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum TableKind {
    #[serde(rename = "r")]
    Ordinary,
    #[serde(rename = "p")]
    Partitioned,
    #[serde(rename = "v")]
    View,
    #[serde(rename = "m")]
    Materialized,
    #[serde(rename = "f")]
    Foreign,
    /// A sequence, which a query can read too.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TableColumn {
    pub name: String,
    /// The value of `pg_attribute.attnum`.
    pub number: i32,
    /// The type that the column was declared with, as `schema.name`. It may be a domain.
    pub declared: String,
    #[serde(deserialize_with = "deserialize_base_type")]
    pub ty: Type,
    /// The OID of the declared type.
    pub type_oid: u32,
    /// `None` if the column has the database's collation, or has no collation.
    pub collation: Option<Collation>,
    /// Whether the column is NOT NULL. A constraint that is still to be validated does not count.
    pub not_null: bool,
    /// Whether our role may select the column.
    pub readable: bool,
    pub stamp: Stamp,
    pub generated: Generation,
    /// Whether only the same bytes are equal under the column's collation.
    pub deterministic_collation: bool,
    /// The labels of enums and the attribute names of composites within the column's type. Each is
    /// under a key that outlasts a rename.
    pub labels: BTreeMap<String, String>,
}

/// The value of `pg_attribute.attgenerated`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Generation {
    #[serde(rename = "")]
    NotGenerated,
    #[serde(rename = "s")]
    Stored,
    #[serde(rename = "v")]
    Virtual,
    /// A kind of generated column that a later version of PostgreSQL may bring.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Collation {
    pub oid: u32,
    /// The collation's name, as it is written after COLLATE.
    pub sql: String,
}

/// A valid index on plain columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableIndex {
    pub columns: Vec<String>,
    pub unique: bool,
    pub primary: bool,
    /// The condition of a partial index, as a `pg_node_tree`.
    pub predicate: Option<String>,
    /// Whether this is a GIN index, which finds an array by its elements.
    #[serde(default)]
    pub is_inverted: bool,
}

/// A valid index on all rows that begins with an expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpressionIndex {
    /// The expression, as a `pg_node_tree`.
    pub expression: String,
    /// Whether the index makes that expression unique by itself.
    pub unique: bool,
}

/// A table that stores rows: an ordinary table, or a partition that has no partitions of its own.
#[derive(Clone, Debug, Deserialize)]
pub struct Leaf {
    pub oid: u32,
    pub name: TableName,
    /// The OID of the `Branch` that the leaf is a partition of.
    pub parent: Option<u32>,
    /// The value of `pg_class.relfilenode`, which changes at a truncate or a rewrite.
    pub file: u32,
    /// Whether the leaf writes WAL. An unlogged table and a foreign partition do not.
    pub logged: bool,
    /// Whether the leaf has REPLICA IDENTITY FULL.
    pub full_identity: bool,
    /// The columns of the index that serves as the replica identity. The list is empty if no
    /// usable index serves.
    pub identity: Vec<String>,
    /// A text that changes when the identity's index is replaced, or leaves that role for a time.
    pub identity_version: String,
    pub index_count: u64,
    pub invalid_indexes: Vec<String>,
}

/// A partitioned table, which stores no rows of its own.
#[derive(Clone, Debug, Deserialize)]
pub struct Branch {
    pub oid: u32,
    pub name: TableName,
    /// The OID of the branch above, or `None` for the table that is being described.
    pub parent: Option<u32>,
}

/// A publication that sends a table's updates or deletes. It may be anyone's.
#[derive(Clone, Debug, Deserialize)]
pub struct Publisher {
    pub name: String,
    /// Whether the publication has a column list for the table, or for one of its partitions.
    pub has_column_list: bool,
    pub sends_generated: bool,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Returns the columns that a plan uses, in the order of their names. Leaves out any that the
    /// table does not have.
    pub fn used_columns(&self, used: &TableUse) -> impl Iterator<Item = &TableColumn> {
        used.columns.keys().filter_map(|name| self.column(name))
    }

    /// Returns the columns of the primary key, or no columns if the table has no primary key.
    pub fn primary_key(&self) -> &[String] {
        match self.indexes.iter().find(|index| index.primary) {
            Some(index) => &index.columns,
            None => &[],
        }
    }

    pub fn is_partitioned(&self) -> bool {
        self.kind == TableKind::Partitioned
    }

    /// Returns true if every leaf has REPLICA IDENTITY FULL.
    pub fn has_full_identity(&self) -> bool {
        self.leaves.iter().all(|leaf| leaf.full_identity)
    }

    /// Returns what the planner sees of the table. Leaves out an index whose condition or
    /// expression cannot be parsed.
    pub fn outline(&self) -> schema::Table {
        let indexes = self.indexes.iter().filter_map(TableIndex::outline);
        let expression_indexes = self
            .expression_indexes
            .iter()
            .filter_map(ExpressionIndex::outline);

        schema::Table {
            name: self.name.clone(),
            origin: match self.kind {
                TableKind::Ordinary | TableKind::Partitioned => schema::RowOrigin::Table,
                _ => schema::RowOrigin::View,
            },
            is_in_default_schema: self.name.schema == "public",
            is_readable: self.is_schema_usable && !self.hides_rows,
            has_full_identity: self.has_full_identity(),
            columns: self.columns.iter().map(TableColumn::outline).collect(),
            indexes: indexes.collect(),
            expression_indexes: expression_indexes.collect(),
            foreign_keys: self.foreign_keys.clone(),
        }
    }
}

impl TableColumn {
    pub fn is_generated(&self) -> bool {
        self.generated != Generation::NotGenerated
    }

    fn outline(&self) -> schema::TableColumn {
        let collation = self.collation.as_ref();
        schema::TableColumn {
            name: self.name.clone(),
            number: self.number,
            declared: self.declared.clone(),
            ty: self.ty.clone(),
            collation: collation.map(|collation| collation.sql.clone()),
            deterministic_collation: self.deterministic_collation,
            not_null: self.not_null,
            is_in_events: !self.is_generated(),
        }
    }
}

impl TableIndex {
    fn outline(&self) -> Option<schema::TableIndex> {
        let condition = match &self.predicate {
            Some(predicate) => TreeNode::parse(predicate)?.terms(),
            None => Vec::new(),
        };
        Some(schema::TableIndex {
            columns: self.columns.clone(),
            unique: self.unique,
            primary: self.primary,
            is_inverted: self.is_inverted,
            condition,
        })
    }
}

impl ExpressionIndex {
    fn outline(&self) -> Option<schema::ExpressionIndex> {
        Some(schema::ExpressionIndex {
            terms: TreeNode::parse(&self.expression)?.terms(),
            unique: self.unique,
        })
    }
}

impl Leaf {
    /// Returns true if the leaf has a usable replica identity, whether FULL or an index.
    pub fn has_identity(&self) -> bool {
        self.full_identity || !self.identity.is_empty()
    }

    /// Returns true if the leaf's replica identity includes the column.
    pub fn identity_has(&self, column: &str) -> bool {
        self.full_identity || self.identity.iter().any(|name| name == column)
    }
}

fn deserialize_base_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    BaseType::deserialize(deserializer).map(Type::from)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_letters_of_the_catalog_are_decoded() {
        assert_eq!(
            from_value::<[TableKind; 3]>(json!(["r", "p", "S"])).unwrap(),
            [
                TableKind::Ordinary,
                TableKind::Partitioned,
                TableKind::Other
            ]
        );
        assert_eq!(
            from_value::<[Generation; 3]>(json!(["", "s", "v"])).unwrap(),
            [
                Generation::NotGenerated,
                Generation::Stored,
                Generation::Virtual
            ]
        );
    }
}
