//! What a table's indexes say about a join: whether it finds at most one row, and whether it can
//! find its rows without reading the whole table.

use std::slice;

use super::{
    context::{Planner, column_names},
    draft::{IndexPurpose, MissingIndex},
    expressions::ExpressionSite,
    joins::JoinedTable,
};
use crate::{
    document::plan::{Column, Join},
    source::schema::AnalysisDepth,
};

impl<'a> Planner<'a> {
    /// Returns true if a join finds at most one row of its own table, among the rows that meet a
    /// filter's terms.
    pub fn finds_at_most_one_row(
        &self,
        own: JoinedTable,
        join: &Join,
        filter_terms: &[String],
    ) -> bool {
        // Without the terms of expressions, an index that may prove uniqueness is taken on trust.
        // If a parent does have several rows, it gets the first by their key.
        let lacks_terms = self.catalog.analysis_depth == AnalysisDepth::TypeOnly;
        if lacks_terms && own.table.has_unique_index_with_terms() {
            return true;
        }

        // A pair with an array can match several values, so only the other pairs pin a column down.
        let mut pinned = Vec::new();
        for (own_column, other_column) in join.own.iter().zip(&join.other) {
            if !own_column.ty.array && !other_column.ty.array {
                pinned.push(own_column);
            }
        }

        let pinned_names = column_names(pinned.iter().copied());
        if own.table.is_unique_where(&pinned_names, filter_terms) {
            return true;
        }
        pinned
            .iter()
            .any(|column| self.is_unique_expression(own, column))
    }

    /// Notes in the draft that a search by some values needs an index, unless an index serves it.
    pub fn note_missing_index(
        &mut self,
        side: JoinedTable,
        columns: &[Column],
        purpose: IndexPurpose,
    ) {
        let searched = searched_columns(columns);
        let is_served = searched.iter().any(|column| self.is_indexed(side, column));
        if searched.is_empty() || is_served || side.table.is_derived() {
            return;
        }

        let mut indexable = searched.clone();
        indexable.retain(|column| self.can_be_indexed(side, column));
        let can_refuse_rows = searched
            .iter()
            .filter_map(|column| column.computed.as_ref())
            .any(|expression| expression.can_fail);

        let missing = MissingIndex {
            table: side.table.name.clone(),
            joined_by: column_names(searched),
            definition: self.dialect.index_definition(&indexable),
            can_refuse_rows,
            purpose,
        };
        let mut noted = self.draft.missing_indexes.iter();
        if !noted.any(|other| other.table == missing.table && other.joined_by == missing.joined_by)
        {
            self.draft.missing_indexes.insert(missing);
        }
    }

    /// Returns the terms of an expression's checked SQL, in the form in which indexes have them.
    /// There are no terms if there is no expression, or if the expression has a problem.
    pub fn terms(&self, site: ExpressionSite, sql: Option<&str>) -> &'a [String] {
        match sql.and_then(|sql| self.analysis(site, sql)) {
            Some(analysis) => &analysis.terms,
            None => &[],
        }
    }

    /// Returns the terms of a join's expression, or no terms for a plain column.
    fn terms_of_column(&self, side: JoinedTable, column: &Column) -> &'a [String] {
        let sql = column.computed.as_ref().map(|computed| &*computed.sql);
        self.terms(side.site(), sql)
    }

    fn is_unique_expression(&self, side: JoinedTable, column: &Column) -> bool {
        let terms = self.terms_of_column(side, column);
        side.table.indexes_on(terms).any(|index| index.unique)
    }

    pub fn is_indexed(&self, side: JoinedTable, column: &Column) -> bool {
        if column.computed.is_some() {
            side.table.has_index_on(self.terms_of_column(side, column))
        } else if column.ty.array {
            side.table.has_inverted_index(&column.name)
        } else {
            side.table.is_indexed_by(slice::from_ref(&column.name))
        }
    }

    fn can_be_indexed(&self, side: JoinedTable, column: &Column) -> bool {
        let Some(expression) = &column.computed else {
            return true;
        };
        self.analysis(side.site(), &expression.sql)
            .is_some_and(|analysis| analysis.is_immutable)
    }
}

/// Returns the columns of a join's side that an index should serve. A constant needs no index.
///
/// If the side has an array, only an index on the array will do. The column beside an array is
/// typically a tenant's, which is often indexed and narrows the search little.
fn searched_columns(side: &[Column]) -> Vec<&Column> {
    let columns: Vec<&Column> = side
        .iter()
        .filter(|column| !column.reads().is_empty())
        .collect();

    match columns.iter().find(|column| column.ty.array) {
        Some(&array) => vec![array],
        None => columns,
    }
}
