//! What the server says about a view or a query. `inference` works from this alone.

use std::collections::{BTreeMap, BTreeSet};

use super::schema::{Object, Table};
use crate::document::plan::{TableName, ViewKind};

/// All that is known of one entry's view or query. A view is taken as `select * from` that view.
#[derive(Clone, Debug)]
pub struct QueryFacts {
    /// The columns of the result, in the form of a table.
    pub outline: Table,
    pub text: QueryText,
    /// Each table and view that is read, by the query or by any view below it.
    pub relations: Vec<ReadRelation>,
    /// The names of the aggregates that are called.
    pub aggregates: BTreeSet<String>,
    /// The names of the called functions that give many rows, or that read more than their
    /// arguments.
    pub opaque_functions: BTreeSet<String>,
    /// Whether a function reads the clock in a way that no comparison can make predictable.
    pub has_other_clock_use: bool,
    /// The functions, types and other objects that are named.
    pub objects: Vec<Object>,
}

/// The SQL of a query or of a view.
#[derive(Clone, Debug, Default)]
pub struct QueryText {
    pub sql: String,
    /// The tables and views that the server has found in this very text. Each comes with the least
    /// number of places at which it is read.
    pub reads: BTreeMap<TableName, usize>,
}

/// A table or a view that a query reads.
#[derive(Clone, Debug)]
pub struct ReadRelation {
    pub table: Table,
    /// Whether its name without a schema stands for it.
    pub is_visible: bool,
    /// The columns that may be read.
    pub used_columns: Vec<String>,
    /// Set for anything but a table that gives events.
    pub view: Option<ViewFacts>,
}

#[derive(Clone, Debug)]
pub struct ViewFacts {
    pub kind: ViewKind,
    /// See `ViewUse::definition`.
    pub definition: String,
    /// Only a plain view has a text that runs when the view is read.
    pub text: Option<QueryText>,
}

impl QueryFacts {
    /// Returns the facts of a query that reads nothing, and whose rows are like those of `outline`.
    pub fn of_nothing(outline: &Table) -> Self {
        Self {
            outline: outline.clone(),
            text: QueryText::default(),
            relations: Vec::new(),
            aggregates: BTreeSet::new(),
            opaque_functions: BTreeSet::new(),
            has_other_clock_use: false,
            objects: Vec::new(),
        }
    }

    pub fn relation(&self, name: &TableName) -> Option<&ReadRelation> {
        let mut relations = self.relations.iter();
        relations.find(|relation| relation.table.name == *name)
    }
}

impl ReadRelation {
    /// Returns the text that runs when the relation is read, if it is a plain view.
    pub fn text(&self) -> Option<&QueryText> {
        self.view.as_ref()?.text.as_ref()
    }
}
