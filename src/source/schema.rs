//! What the planner needs to know about the database.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    document::{
        plan::{Column, Reference, TableName},
        types::Type,
    },
    fault::Result,
};

/// How much the database is asked about each expression.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AnalysisDepth {
    /// Enough to judge whether its value can change while its row does not.
    #[default]
    Full,
    /// Only its type, and whether it is an aggregate. Its `Analysis` then has no `terms`.
    TypeOnly,
}

#[derive(Debug, Default)]
pub struct Catalog {
    pub search_path: String,
    pub analysis_depth: AnalysisDepth,
    /// By the name that the spec uses.
    pub tables: BTreeMap<String, Result<Table>>,
    /// By the table's name in the spec, and the expression's checked text.
    pub expressions: BTreeMap<(String, String), Result<Analysis, String>>,
    /// Those that read other entries, by their own entry's name and their checked text.
    pub linked_expressions: BTreeMap<(String, String), Result<Analysis, String>>,
}

impl Catalog {
    /// Without an entry's name, the expression sees nothing but the table.
    pub fn analysis(
        &self,
        entry: Option<&str>,
        table: &str,
        sql: &str,
    ) -> Option<&Result<Analysis, String>> {
        let linked =
            entry.and_then(|entry| self.linked_expressions.get(&(entry.into(), sql.into())));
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
    /// Whether the database would take it in an index.
    pub is_immutable: bool,
    /// The conditions that AND joins in it, each in a form that is the same wherever it is written.
    pub terms: Vec<String>,
    /// The functions, operators, types and so on that it names, but for those that cannot be changed.
    pub objects: Vec<Object>,
}

/// Something that the user has defined in the database, by the numbers of its catalog and of its row there.
pub type Object = (u32, u32);

#[derive(Clone, Debug, Serialize)]
pub struct Table {
    pub name: TableName,
    /// Whether a spec usually names it without its schema.
    pub is_in_default_schema: bool,
    /// Whether statements over it can be tried.
    pub is_readable: bool,
    /// Whether its events carry whole old rows.
    pub has_full_identity: bool,
    pub columns: Vec<TableColumn>,
    pub indexes: Vec<TableIndex>,
    pub expression_indexes: Vec<ExpressionIndex>,
    /// Its own, and then those that sit on its partitions alone.
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableColumn {
    pub name: String,
    pub number: i32,
    pub declared: String,
    pub ty: Type,
    /// As SQL, where the type does not say it.
    pub collation: Option<String>,
    /// Whether only the same bytes are equal under that.
    pub deterministic_collation: bool,
    pub not_null: bool,
    pub is_in_events: bool,
}

/// A valid index on plain columns.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TableIndex {
    pub columns: Vec<String>,
    pub unique: bool,
    pub primary: bool,
    /// Of a partial index, as in `Analysis::terms`.
    pub condition: Vec<String>,
    /// It finds an array by its elements.
    pub is_inverted: bool,
}

/// A valid index on all rows that begins with an expression.
#[derive(Clone, Debug, Serialize)]
pub struct ExpressionIndex {
    pub terms: Vec<String>,
    /// By that expression alone.
    pub unique: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub target: TableName,
    pub target_columns: Vec<String>,
    #[serde(default)]
    pub is_on_a_partition: bool,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The primary key, or else the narrowest unique index on NOT NULL columns.
    pub fn key(&self) -> Option<&[String]> {
        let keys = self
            .whole_indexes()
            .filter(|index| index.unique && self.is_not_null(&index.columns));
        keys.min_by_key(|index| (!index.primary, index.columns.len(), &index.columns))
            .map(|index| &index.columns[..])
    }

    pub fn is_not_null(&self, names: &[String]) -> bool {
        names
            .iter()
            .all(|name| self.column(name).is_some_and(|column| column.not_null))
    }

    pub fn unique_index_within(&self, names: &[String]) -> Option<&TableIndex> {
        self.whole_indexes()
            .find(|index| index.is_unique_within(names))
    }

    /// Whether the columns are unique among the rows that meet all of these terms.
    pub fn is_unique_where(&self, names: &[String], terms: &[String]) -> bool {
        let is_met = |index: &TableIndex| index.condition.iter().all(|term| terms.contains(term));
        self.indexes
            .iter()
            .any(|index| index.is_unique_within(names) && is_met(index))
    }

    /// Returns true if some unique index has a condition, or is on an expression.
    pub fn has_unique_index_with_terms(&self) -> bool {
        let is_partial = |index: &TableIndex| index.unique && !index.condition.is_empty();
        self.indexes.iter().any(is_partial)
            || self.expression_indexes.iter().any(|index| index.unique)
    }

    fn whole_indexes(&self) -> impl Iterator<Item = &TableIndex> {
        self.indexes
            .iter()
            .filter(|index| index.condition.is_empty())
    }

    pub fn primary_key(&self) -> &[String] {
        self.indexes
            .iter()
            .find(|index| index.primary)
            .map_or(&[], |index| &index.columns)
    }

    pub fn is_indexed_by(&self, names: &[String]) -> bool {
        self.whole_indexes().any(|index| {
            index
                .columns
                .first()
                .is_some_and(|first| names.contains(first))
        })
    }

    pub fn has_inverted_index(&self, name: &String) -> bool {
        self.whole_indexes()
            .any(|index| index.is_inverted && index.columns.contains(name))
    }

    /// `terms` are an expression's.
    pub fn indexes_on<'a>(
        &'a self,
        terms: &'a [String],
    ) -> impl Iterator<Item = &'a ExpressionIndex> {
        self.expression_indexes
            .iter()
            .filter(move |index| index.terms == terms)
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
        Column {
            collation: self.collation.clone(),
            ..self.into()
        }
    }
}

impl From<&TableColumn> for Column {
    fn from(column: &TableColumn) -> Self {
        Self {
            declared: column.declared.clone(),
            ..Self::new(&column.name, column.ty.clone())
        }
    }
}
