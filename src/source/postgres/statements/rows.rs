//! PostgreSQL's wording of the FROM and WHERE clauses that find a node's rows.

use super::{joins, keys::POSITION};
use crate::{
    document::{
        plan::{Column, Join, Plan, TableName},
        types::Type,
    },
    source::{
        postgres::sql::{self, PostgresSyntax, identifier, list},
        sql::{
            order::OrderTerm,
            rows::{ChildOutput, Given, NodeRows, RowSyntax},
            stored::{BoundSql, ReferenceSet},
            syntax::Syntax,
        },
    },
};

impl RowSyntax for PostgresSyntax {
    fn joined(&self, plan: &Plan, index: usize, given: Given) -> String {
        joins::keys_with_rows(plan, index, given)
    }

    fn has_row(&self, rows: NodeRows) -> String {
        let node = rows.node;

        // IN compares plain values with a subquery that stands by itself. It cannot serve a filter
        // that reads other entries, or a join with an array. And it may compute the whole of a view.
        let reads_other_entries = rows.filter().is_some_and(|filter| !filter.reads.is_empty());
        let is_derived = node.derived.is_some();
        if reads_other_entries || is_derived || node.joins().any(Join::has_array) {
            let joined = rows.joined(Given::ParentRow);
            let from = rows.counting(joined, &ReferenceSet::new());
            return self.has_any(&from);
        }

        let has_own_row = has_joined_row(&node.join, &node.table, rows.conditions());
        let Some(junction) = &node.through else {
            return has_own_row;
        };

        let mut conditions = Vec::new();
        conditions.extend(junction.filter.clone());
        conditions.push(has_own_row);
        has_joined_row(&junction.join, &junction.table, conditions)
    }

    fn has_any(&self, from: &str) -> String {
        format!("exists (select from {from})")
    }

    /// Casts the value. It may be of a domain, while the expression that reads the value was
    /// checked with the domain's base type.
    fn typed(&self, value: &str, ty: &Type) -> String {
        format!("{value}::{}", ty.cast())
    }

    fn list_of(&self, value: &str, ty: &Type) -> String {
        // An array cannot hold arrays of different lengths, so a list of arrays is JSON.
        if ty.array {
            format!("coalesce(jsonb_agg({value}), '[]')")
        } else {
            format!("coalesce(array_agg({value}), '{{}}')")
        }
    }

    fn totals(&self, child: NodeRows, aggregates: &[ChildOutput]) -> String {
        let mut cells = BoundSql::default();
        let mut names = Vec::new();
        for ChildOutput { reference, output } in aggregates {
            let value = child.bind(&output.sql);
            cells.push(&self.typed(&value.sql, &output.ty), &value.reads);
            names.push(self.reference(*reference));
        }

        let from = rows_to_aggregate(child, Given::ParentRow, &cells.reads);
        let alias = format!("\"ip:totals{}\"({})", child.index, list(names));
        format!("(select {} from {from}) as {alias}", cells.sql)
    }

    fn order_term(&self, term: OrderTerm) -> String {
        format!("{}{}", term.expression, term.sorting)
    }

    fn limit_clause(&self, limit: Option<i32>) -> String {
        match limit {
            Some(limit) => format!(" limit {limit}"),
            None => String::new(),
        }
    }
}

/// Returns a FROM clause for aggregates that read the references in `reads`.
///
/// The rows reach the aggregates sorted, so that `array_agg` or a sum of floats gives the same
/// result every time.
pub fn rows_to_aggregate(rows: NodeRows, given: Given, reads: &ReferenceSet) -> String {
    let sorted = rows.sorted_for_aggregates(rows.joined(given), reads);
    let alias = identifier(&rows.node.table.name);
    format!("(select {POSITION}, {sorted}) as {alias}")
}

/// Returns the condition that the row of the enclosing query is joined to some row of `table` which
/// meets the conditions. `table` is on the join's own side.
fn has_joined_row(join: &Join, table: &TableName, conditions: Vec<String>) -> String {
    // The values are compared under the collation that an index on the join's own side has.
    let other_values = sql::collated_as(join.other.iter().map(Column::sql), &join.own);
    let own_links = joins::select(&sql::names(&join.own), table, conditions);
    format!("({other_values}) in ({own_links})")
}
