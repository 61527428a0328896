//! PostgreSQL's wording of the statements that read a batch of documents.

use super::rows::{self, POSITION};
use crate::{
    api::Shape,
    document::{
        plan::{Column, Plan},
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
        },
    },
};

impl QuerySyntax for PostgresSyntax {
    fn parameters(&self, plan: &Plan, index: usize) -> Vec<Column> {
        rows::parameters(plan, index)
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

        let picks_one = node.shape != Shape::List && !node.order.is_empty();
        if picks_one {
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
        let node = rows.node;
        let mut cells = BoundSql::default();
        for output in &node.aggregates {
            let value = rows.bind(&output.sql);
            cells.push(&output.ty.cell(&value.sql), &value.reads);
        }

        let mut no_rows = node.table.sql();
        if !node.references.is_empty() {
            let numbered = node.references.iter().enumerate();
            let nulls = numbered.map(|(position, read)| references::placeholder(position, read));
            no_rows += &format!(", (select {}) as \"ip:none\"", list(nulls));
        }

        let from = rows::to_aggregate(rows, Given::Keys, &cells.reads);
        format!(
            "select {POSITION}, {cells} from {from} group by {POSITION} \
             union all select 0, {cells} from {no_rows} where false",
            cells = cells.sql
        )
    }
}

/// Returns the terms that order a table with no key: what a row shows, and then the same as text.
/// Rows that still tie look the same.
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
