//! What the planner needs to know about the database, in a form that is the same for every dialect.

use serde::{Deserialize, Serialize};

use crate::document::{
    plan::{BoundaryRows, ClockSide, Column, Reference, TableName},
    types::Type,
};

/// How much the database is asked about each expression.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AnalysisDepth {
    /// Enough to judge whether the expression's value can change while its row does not.
    #[default]
    Full,
    /// Only the expression's type, and whether it is an aggregate. An `Analysis` then has no
    /// `terms`.
    TypeOnly,
}

/// What the database says about one expression.
#[derive(Clone, Debug)]
pub struct Analysis {
    pub ty: Type,
    /// The columns of its own table that the expression reads.
    pub columns: Vec<String>,
    /// What the expression reads of other entries.
    pub references: Vec<Reference>,
    pub is_aggregate: bool,
    /// False only if the expression is known to give a value for every row.
    pub can_fail: bool,
    /// Whether the database would accept the expression in an index.
    pub is_immutable: bool,
    /// The expression, split at each AND. Every term has a form that is the same wherever the term
    /// is written, so that it can be compared with the terms of an index.
    pub terms: Vec<String>,
    /// The functions, operators, types and so on that the expression names, except for those that
    /// cannot be changed.
    pub objects: Vec<Object>,
    pub clock: ClockUse,
}

/// What a query or an expression does with the clock.
#[derive(Clone, Debug, Default)]
pub struct ClockUse {
    pub comparisons: Vec<ClockComparison>,
    /// Whether it also reads the clock in a way that no such comparison describes.
    pub has_other_use: bool,
}

/// A `Boundary` whose value is still written as a spec writes a side of a join.
#[derive(Clone, Debug, PartialEq)]
pub struct ClockComparison {
    pub rows: BoundaryRows,
    pub value: String,
    pub clock: ClockSide,
}

/// Where the rows of a [`Table`] come from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum RowOrigin {
    /// A table, whose changes come as events.
    Table,
    /// A view, a materialised view or a foreign table.
    View,
    /// An entry's query, which is here in parentheses.
    Query(String),
}

/// Something that the user has defined in the database. The first number names a system catalog,
/// and the second names a row in that catalog.
pub type Object = (u32, u32);

/// One of the user's tables, or a view or a query whose rows serve like a table's.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    pub name: TableName,
    pub origin: RowOrigin,
    /// Whether a spec usually names the table without its schema.
    pub is_in_default_schema: bool,
    /// Whether statements over the table can be tried.
    pub is_readable: bool,
    /// Whether the table's events carry whole old rows.
    pub has_full_identity: bool,
    pub columns: Vec<TableColumn>,
    pub indexes: Vec<TableIndex>,
    pub expression_indexes: Vec<ExpressionIndex>,
    /// The table's own foreign keys, and then those that only its partitions have.
    pub foreign_keys: Vec<ForeignKey>,
}

impl Table {
    /// Returns the table that stands for a query, which is in parentheses.
    pub fn of_query(query: &str, columns: Vec<TableColumn>) -> Self {
        Self {
            name: TableName::of_query(),
            origin: RowOrigin::Query(query.into()),
            is_in_default_schema: true,
            is_readable: true,
            has_full_identity: false,
            columns,
            indexes: Vec::new(),
            expression_indexes: Vec::new(),
            foreign_keys: Vec::new(),
        }
    }

    /// Returns true for a view or a query. Such rows have no events.
    pub fn is_derived(&self) -> bool {
        self.origin != RowOrigin::Table
    }

    /// Returns the name by which a spec would name the table.
    pub fn written_name(&self) -> String {
        if self.is_in_default_schema {
            self.name.name.clone()
        } else {
            self.name.to_string()
        }
    }

    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Returns the columns that tell the table's rows apart: the primary key, or else the narrowest
    /// unique index on NOT NULL columns.
    pub fn key(&self) -> Option<&[String]> {
        let candidates = self
            .whole_indexes()
            .filter(|index| index.unique && self.is_not_null(&index.columns));
        // The columns' names break a tie, so that every plan makes the same choice.
        let best =
            candidates.min_by_key(|index| (!index.primary, index.columns.len(), &index.columns))?;
        Some(&best.columns)
    }

    /// Returns the columns of the primary key, or no columns if the table has none.
    pub fn primary_key(&self) -> &[String] {
        match self.indexes.iter().find(|index| index.primary) {
            Some(index) => &index.columns,
            None => &[],
        }
    }

    /// Returns true if all these columns exist and are NOT NULL.
    pub fn is_not_null(&self, names: &[String]) -> bool {
        names
            .iter()
            .all(|name| self.column(name).is_some_and(|column| column.not_null))
    }

    /// Returns a unique index over all rows whose columns are all among `names`.
    pub fn unique_index_within(&self, names: &[String]) -> Option<&TableIndex> {
        self.whole_indexes()
            .find(|index| index.is_unique_within(names))
    }

    /// Returns true if the columns are unique among the rows that meet all of `terms`.
    pub fn is_unique_where(&self, names: &[String], terms: &[String]) -> bool {
        self.indexes
            .iter()
            .any(|index| index.is_unique_within(names) && index.covers_rows_meeting(terms))
    }

    /// Returns true if some unique index has a condition, or is on an expression.
    pub fn has_unique_index_with_terms(&self) -> bool {
        let has_partial_index = self
            .indexes
            .iter()
            .any(|index| index.unique && index.is_partial());
        let has_expression_index = self.expression_indexes.iter().any(|index| index.unique);

        has_partial_index || has_expression_index
    }

    /// Returns true if some index over all rows begins with one of these columns.
    pub fn is_indexed_by(&self, names: &[String]) -> bool {
        self.whole_indexes()
            .filter_map(|index| index.columns.first())
            .any(|first| names.contains(first))
    }

    /// Returns true if some index over all rows finds an array column by its elements.
    pub fn has_inverted_index(&self, name: &String) -> bool {
        self.whole_indexes()
            .any(|index| index.is_inverted && index.columns.contains(name))
    }

    /// Returns the indexes that begin with the expression which has these terms.
    pub fn indexes_on<'a>(
        &'a self,
        terms: &'a [String],
    ) -> impl Iterator<Item = &'a ExpressionIndex> {
        self.expression_indexes
            .iter()
            .filter(move |index| index.terms == terms)
    }

    /// Returns true if some index begins with the expression which has these terms.
    pub fn has_index_on(&self, terms: &[String]) -> bool {
        self.indexes_on(terms).next().is_some()
    }

    /// Returns the indexes on plain columns that cover all rows.
    fn whole_indexes(&self) -> impl Iterator<Item = &TableIndex> {
        self.indexes.iter().filter(|index| !index.is_partial())
    }
}

/// A column as the catalog describes it.
#[derive(Clone, Debug, Serialize)]
pub struct TableColumn {
    pub name: String,
    /// The column's number in its table.
    pub number: i32,
    /// The type that the column was declared with.
    pub declared: String,
    pub ty: Type,
    /// The column's collation as SQL, unless the type already implies it.
    pub collation: Option<String>,
    /// Whether only the same bytes are equal under the collation.
    pub deterministic_collation: bool,
    pub not_null: bool,
    /// Whether events carry the column. They may leave out a generated column.
    pub is_in_events: bool,
}

impl TableColumn {
    /// Returns a column of a query's result, of which only the type is known.
    pub fn of_result(name: &str, number: i32, ty: Type) -> Self {
        Self {
            name: name.into(),
            number,
            declared: ty.sql.clone(),
            ty,
            collation: None,
            deterministic_collation: true,
            not_null: false,
            is_in_events: false,
        }
    }

    /// Returns the plan's form of the column, together with its collation. That is needed for a
    /// value which is passed as text, and must compare and sort as it does in its table.
    pub fn with_collation(&self) -> Column {
        Column {
            collation: self.collation.clone(),
            ..Column::from(self)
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

/// A valid index on plain columns.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TableIndex {
    pub columns: Vec<String>,
    pub unique: bool,
    pub primary: bool,
    /// The condition of a partial index, in the form of `Analysis::terms`.
    pub condition: Vec<String>,
    /// Whether the index finds an array by its elements.
    pub is_inverted: bool,
}

impl TableIndex {
    fn is_partial(&self) -> bool {
        !self.condition.is_empty()
    }

    /// Returns true if the index is unique, and all its columns are among `names`.
    fn is_unique_within(&self, names: &[String]) -> bool {
        self.unique && self.columns.iter().all(|name| names.contains(name))
    }

    /// Returns true if every row that meets all of `terms` is in the index.
    fn covers_rows_meeting(&self, terms: &[String]) -> bool {
        self.condition.iter().all(|term| terms.contains(term))
    }
}

/// A valid index over all rows that begins with an expression.
#[derive(Clone, Debug, Serialize)]
pub struct ExpressionIndex {
    /// The expression, in the form of `Analysis::terms`.
    pub terms: Vec<String>,
    /// Whether the index makes the expression unique by itself.
    pub unique: bool,
}

/// A foreign key from `columns` of its own table to `target_columns` of the table `target`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub target: TableName,
    pub target_columns: Vec<String>,
    /// Whether the key is declared on a partition, and not on the table itself.
    #[serde(default)]
    pub is_on_a_partition: bool,
}
