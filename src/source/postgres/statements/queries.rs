//! PostgreSQL's wording of the statements that read a batch of documents.

use super::{
    keys::{self, POSITION},
    rows::rows_to_aggregate,
};
use crate::{
    api::Shape,
    document::{
        plan::{Column, Node, Plan},
        types::Type,
    },
    source::{
        postgres::{
            expressions::references,
            sql::{PostgresSyntax, list},
        },
        sql::{
            queries::{self, QuerySyntax, RowQuery},
            rows::{Given, NodeRows},
            stored::BoundSql,
            syntax::Syntax,
        },
    },
};

impl QuerySyntax for PostgresSyntax {
    fn parameters(&self, plan: &Plan, index: usize) -> Vec<Column> {
        keys::parameters(plan, index)
    }

    fn cell(&self, value: &str, ty: &Type) -> String {
        ty.cell(value)
    }

    fn seconds_since_1970(&self, date: &Column) -> String {
        format!("extract(epoch from {})::text", date.sql())
    }

    fn select_rows(&self, query: &RowQuery) -> String {
        let node = query.node;
        if let Some(limit) = node.limit {
            return query.first_of_each_key(limit);
        }

        let shows_only_first_row =
            node.shape != Shape::List && !node.order.is_empty() && !node.rejects_second_row;
        if shows_only_first_row {
            format!(
                "select distinct on ({POSITION}) {POSITION}, {} from {} order by {}",
                query.cells, query.from, query.order
            )
        } else if node.parent.is_none() {
            query.unsorted()
        } else {
            query.sorted()
        }
    }

    fn select_aggregates(&self, rows: NodeRows) -> String {
        let mut cells = BoundSql::default();
        for output in &rows.node.aggregates {
            let value = rows.bind(&output.sql);
            cells.push(&output.ty.cell(&value.sql), &value.reads);
        }

        // A key that has no rows gets no group. The row at position 0 gives the aggregates of no
        // rows, which stand in for every such key.
        let from = rows_to_aggregate(rows, Given::Keys, &cells.reads);
        let table = table_with_null_references(rows.node);
        format!(
            "select {POSITION}, {cells} from {from} group by {POSITION} \
             union all select 0, {cells} from {table} where false",
            cells = cells.sql
        )
    }
}

/// Returns the terms that order the rows of a table which has no key.
///
/// The rows are ordered by the values that they show, and then by the same values as text. Rows
/// that still tie look the same, so their order does not matter.
pub fn order_by_values(plan: &Plan, index: usize) -> Vec<String> {
    let shown = queries::shown_values(&PostgresSyntax, plan, index);

    // Without `coalesce`, a constant would be taken for a position in the select list.
    let mut terms = Vec::new();
    for value in &shown {
        if value.ty.has_order() {
            terms.push(format!("coalesce({})", value.sql));
        }
    }
    for value in &shown {
        terms.push(format!("coalesce({})::text collate \"C\"", value.sql));
    }
    terms
}

/// Returns a FROM clause in which the node's expressions can be parsed without any other node. It
/// has the node's table, and a null for each value that the node reads of other entries.
fn table_with_null_references(node: &Node) -> String {
    let table = PostgresSyntax.rows_of(node);
    if node.references.is_empty() {
        return table;
    }

    let mut nulls = Vec::new();
    for (position, reference) in node.references.iter().enumerate() {
        nulls.push(references::placeholder(position, reference));
    }
    format!("{table}, (select {}) as \"ip:none\"", list(nulls))
}
