//! A table, as the catalog describes it.

use std::collections::BTreeMap;

use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize};

use super::node_tree::Node;
use crate::{
    document::{plan::TableName, types::Type},
    protocol::fingerprint::Stamp,
    source::{
        postgres::types::BaseType,
        schema::{self, ForeignKey, Object},
    },
};

/// The query that gives a `Table` for each of the OIDs in its parameter.
/// A subquery that gives the `BaseType` of a column `a` of `pg_attribute`.
pub const BASE_TYPE: &str = include_str!("base_type.sql");
/// Describes the tables with the OIDs in `$1`.
pub static TABLES: LazyLock<String> =
    LazyLock::new(|| include_str!("tables.sql").replace("{base_type}", BASE_TYPE));
/// The type whose values can name any text search configuration.
pub const REGCONFIG: Object = (1247, 3734);

#[derive(Clone, Debug, Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: TableName,
    /// `pg_class.relkind`.
    pub kind: char,
    pub columns: Vec<TableColumn>,
    pub indexes: Vec<TableIndex>,
    pub expression_indexes: Vec<ExpressionIndex>,
    /// Its own, and then those that sit on its partitions alone.
    pub foreign_keys: Vec<ForeignKey>,
    /// Where the rows are stored: the table itself, or its partitions.
    pub leaves: Vec<Leaf>,
    /// The partitioned tables that this one is part of.
    pub partition_of: Vec<TableName>,
    pub has_inheritors: bool,
    pub has_row_security: bool,
    /// Whether row security applies to our role.
    pub hides_rows: bool,
    pub is_schema_usable: bool,
    /// Whether it has REPLICA IDENTITY FULL, whatever its partitions have.
    pub is_itself_full: bool,
    /// Whether the server refuses updates while a generated column of the replica identity goes unpublished.
    pub checks_generated: bool,
    /// The publications that send its updates or deletes.
    pub publishers: Vec<Publisher>,
    /// The partitioned tables above its leaves, from itself downwards.
    pub branches: Vec<Branch>,
    pub stamp: Stamp,
    pub schema_stamp: Stamp,
    /// Changes when a partition is attached, even one that was there before.
    pub attachments: String,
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
    pub type_oid: u32,
    /// Unless it has the database's, or none.
    pub collation: Option<Collation>,
    /// Not while that is still to be validated.
    pub not_null: bool,
    pub readable: bool,
    pub stamp: Stamp,
    /// `pg_attribute.attgenerated`: empty, `s` or `v`.
    pub generated: String,
    pub deterministic_collation: bool,
    /// The enum labels and composite attribute names within its type, by a key that outlasts a rename.
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Collation {
    pub oid: u32,
    pub sql: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Publisher {
    pub name: String,
    pub has_column_list: bool,
    pub sends_generated: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Branch {
    pub oid: u32,
    pub name: TableName,
    pub parent: Option<u32>,
}

fn base_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    BaseType::deserialize(deserializer).map(Type::from)
}

/// A valid index on plain columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableIndex {
    pub columns: Vec<String>,
    pub unique: bool,
    pub primary: bool,
    /// The `pg_node_tree` of a partial index's condition.
    pub predicate: Option<String>,
    /// GIN, which finds an array by its elements.
    #[serde(default)]
    pub is_inverted: bool,
}

/// A valid index on all rows that begins with an expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpressionIndex {
    /// As a `pg_node_tree`.
    pub expression: String,
    /// By that expression alone.
    pub unique: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Leaf {
    pub oid: u32,
    pub name: TableName,
    pub parent: Option<u32>,
    pub file: u32,
    pub logged: bool,
    pub full_identity: bool,
    /// Empty when there is no usable identity.
    pub identity: Vec<String>,
    /// Changes when the identity's index is replaced, or leaves that role for a time.
    pub identity_version: String,
    pub index_count: u64,
    pub invalid_indexes: Vec<String>,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// What the planner sees of it.
    pub fn outline(&self) -> schema::Table {
        let terms = |tree: &str| Node::parse(tree).map(|node| node.terms());
        let index = |index: &TableIndex| {
            let condition = match &index.predicate {
                Some(predicate) => terms(predicate)?,
                None => Vec::new(),
            };
            let TableIndex {
                columns,
                unique,
                primary,
                is_inverted,
                ..
            } = index.clone();
            Some(schema::TableIndex {
                columns,
                unique,
                primary,
                is_inverted,
                condition,
            })
        };
        let expression_index = |index: &ExpressionIndex| {
            Some(schema::ExpressionIndex {
                terms: terms(&index.expression)?,
                unique: index.unique,
            })
        };
        schema::Table {
            name: self.name.clone(),
            is_in_default_schema: self.name.schema == "public",
            is_readable: self.is_schema_usable && !self.hides_rows,
            has_full_identity: self.has_full_identity(),
            columns: self.columns.iter().map(TableColumn::outline).collect(),
            indexes: self.indexes.iter().filter_map(index).collect(),
            expression_indexes: self
                .expression_indexes
                .iter()
                .filter_map(expression_index)
                .collect(),
            foreign_keys: self.foreign_keys.clone(),
        }
    }

    pub fn primary_key(&self) -> &[String] {
        self.indexes
            .iter()
            .find(|index| index.primary)
            .map_or(&[], |index| &index.columns)
    }

    pub fn has_full_identity(&self) -> bool {
        self.leaves.iter().all(|leaf| leaf.full_identity)
    }
}

impl TableColumn {
    fn outline(&self) -> schema::TableColumn {
        schema::TableColumn {
            name: self.name.clone(),
            number: self.number,
            declared: self.declared.clone(),
            ty: self.ty.clone(),
            collation: self
                .collation
                .as_ref()
                .map(|collation| collation.sql.clone()),
            deterministic_collation: self.deterministic_collation,
            not_null: self.not_null,
            is_in_events: self.generated.is_empty(),
        }
    }
}
