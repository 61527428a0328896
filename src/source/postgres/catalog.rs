//! What the planner needs to know about the database.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::{node_tree::Node, types::BaseType};
use crate::{
    document::{
        plan::{Column, Reference, TableName},
        types::{Type, ValueForm},
    },
    fault::Result,
    protocol::fingerprint::Stamp,
};

#[derive(Debug, Default)]
pub struct Catalog {
    pub search_path: String,
    pub value_form: ValueForm,
    /// By the name that the spec uses.
    pub tables: BTreeMap<String, Result<Table>>,
    /// By the table's name in the spec, and the expression's checked text.
    pub expressions: BTreeMap<(String, String), Result<Analysis, String>>,
    /// Those that read other entries, by their own entry's name and their checked text.
    pub linked_expressions: BTreeMap<(String, String), Result<Analysis, String>>,
}

impl Catalog {
    /// Without an entry's name, the expression sees nothing but the table.
    pub fn analysis(&self, entry: Option<&str>, table: &str, sql: &str) -> Option<&Result<Analysis, String>> {
        let linked = entry.and_then(|entry| self.linked_expressions.get(&(entry.into(), sql.into())));
        linked.or_else(|| self.expressions.get(&(table.into(), sql.into())))
    }
}

#[derive(Clone, Debug)]
pub struct Analysis {
    pub ty: Type,
    pub columns: Vec<String>,
    pub references: Vec<Reference>,
    pub is_aggregate: bool,
    /// False only if it is known to give a value for every row.
    pub can_fail: bool,
    /// Whether PostgreSQL would take it in an index.
    pub is_immutable: bool,
    /// See `Node::terms`.
    pub terms: Vec<String>,
    /// The functions, operators, types and so on that it names, but for those that cannot be changed.
    pub objects: Vec<Object>,
}

/// The OIDs of a catalog, and of a row in it.
pub type Object = (u32, u32);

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub target: u32,
    pub target_columns: Vec<String>,
    #[serde(default)]
    pub is_on_a_partition: bool,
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

    /// The primary key, or else the narrowest unique index on NOT NULL columns.
    pub fn key(&self) -> Option<&[String]> {
        let keys = self.whole_indexes().filter(|index| index.unique && self.is_not_null(&index.columns));
        keys.min_by_key(|index| (!index.primary, index.columns.len(), &index.columns)).map(|index| &index.columns[..])
    }

    pub fn is_not_null(&self, names: &[String]) -> bool {
        names.iter().all(|name| self.column(name).is_some_and(|column| column.not_null))
    }

    pub fn unique_index_within(&self, names: &[String]) -> Option<&TableIndex> {
        self.whole_indexes().find(|index| index.is_unique_within(names))
    }

    /// Whether the columns are unique among the rows that meet all of these terms.
    pub fn is_unique_where(&self, names: &[String], terms: &[String]) -> bool {
        let is_met = |predicate: &str| {
            Node::parse(predicate).is_some_and(|node| node.terms().iter().all(|term| terms.contains(term)))
        };
        self.indexes.iter().any(|index| index.is_unique_within(names) && index.predicate.as_deref().is_none_or(is_met))
    }

    fn whole_indexes(&self) -> impl Iterator<Item = &TableIndex> {
        self.indexes.iter().filter(|index| index.predicate.is_none())
    }

    pub fn primary_key(&self) -> &[String] {
        self.indexes.iter().find(|index| index.primary).map_or(&[], |index| &index.columns)
    }

    pub fn is_indexed_by(&self, names: &[String]) -> bool {
        self.whole_indexes().any(|index| index.columns.first().is_some_and(|first| names.contains(first)))
    }

    pub fn has_inverted_index(&self, name: &String) -> bool {
        self.whole_indexes().any(|index| index.is_inverted && index.columns.contains(name))
    }

    /// `terms` are an expression's.
    pub fn indexes_on<'a>(&'a self, terms: &'a [String]) -> impl Iterator<Item = &'a ExpressionIndex> {
        let indexes = self.expression_indexes.iter();
        indexes.filter(move |index| Node::parse(&index.expression).is_some_and(|node| node.terms() == terms))
    }

    /// The form `ToJson` knows no extension's types.
    pub fn in_form(mut self, form: ValueForm) -> Self {
        if form == ValueForm::ToJson {
            self.columns.iter_mut().for_each(|column| column.ty.extension = None);
        }
        self
    }

    pub fn has_full_identity(&self) -> bool {
        self.leaves.iter().all(|leaf| leaf.full_identity)
    }
}

impl TableIndex {
    fn is_unique_within(&self, names: &[String]) -> bool {
        self.unique && self.columns.iter().all(|name| names.contains(name))
    }
}

impl TableColumn {
    /// For a value that is passed as text, and must compare and sort as it does in its table.
    pub fn with_collation(&self) -> Column {
        Column { collation: self.collation.as_ref().map(|collation| collation.sql.clone()), ..self.into() }
    }
}

impl From<&TableColumn> for Column {
    fn from(column: &TableColumn) -> Self {
        Self { declared: column.declared.clone(), ..Self::new(&column.name, column.ty.clone()) }
    }
}
