//! MySQL's wording of the statements that read a batch of documents.

use super::{joins, keys, rows};
use crate::{
    api::Shape,
    document::{
        plan::{Column, Plan},
        types::Type,
    },
    source::{
        mysql::{
            sql::{self, MySqlSyntax, POSITION},
            types,
        },
        sql::{
            queries::{self, QuerySyntax, RowQuery},
            rows::{Given, NodeRows},
            stored::{self, BoundSql},
            syntax::Syntax,
        },
    },
};

impl QuerySyntax for MySqlSyntax {
    fn parameters(&self, plan: &Plan, index: usize) -> Vec<Column> {
        keys::parameters(plan, index)
    }

    fn cell(&self, value: &str, ty: &Type) -> String {
        types::cell(ty, value)
    }

    fn seconds_since_1970(&self, date: &Column) -> String {
        let date = sql::column(date);
        format!("timestampdiff(microsecond, '1970-01-01', {date}) / 1e6")
    }

    fn select_rows(&self, query: &RowQuery) -> String {
        let node = query.node;
        if let Some(limit) = node.limit {
            return query.first_of_each_key(limit);
        }
        if node.shape == Shape::List {
            return query.sorted();
        }

        // The planner lets one row go without orderBy only if the join is unique, or if a second
        // row rejects the document.
        let has_order_by = node
            .order
            .first()
            .is_some_and(|term| stored::user_order_term(self.lexer(), term).is_some());
        if has_order_by {
            query.first_of_each_key(1)
        } else {
            query.unsorted()
        }
    }

    fn select_aggregates(&self, rows: NodeRows) -> String {
        let mut cells = BoundSql::default();
        for (output, number) in rows.node.aggregates.iter().zip(1..) {
            let value = rows.bind(&output.sql);
            let cell = types::cell(&output.ty, &value.sql);
            // Each cell is a text, so that the union has nothing to convert.
            cells.push(
                &format!("cast({cell} as char) as `ip:c{number}`"),
                &value.reads,
            );
        }

        // The row at position 0 has the aggregates of no rows, for the keys that match none.
        format!(
            "{} union all select 0, {} from {}{} where false",
            aggregates_by_key(rows, &cells),
            cells.sql,
            self.rows_of(rows.node),
            sql::placeholders(&rows.node.references)
        )
    }
}

/// Returns the terms that order a table with no key. They sort by the values that a row shows, and
/// then by the bytes of those values.
pub fn order_by_values(plan: &Plan, index: usize) -> Vec<String> {
    let shown = queries::shown_values(&MySqlSyntax, plan, index);

    // Without `coalesce`, a constant would be taken for a position in the select list.
    let by_value = shown.iter().map(|value| format!("coalesce({})", value.sql));
    let by_bytes = shown.iter().map(|value| format!("md5({})", value.sql));
    by_value.chain(by_bytes).collect()
}

/// Returns a query for each key's position, followed by the aggregates in `cells`.
fn aggregates_by_key(rows: NodeRows, cells: &BoundSql) -> String {
    let BoundSql { sql: cells, reads } = cells;
    if !rows::aggregates_need_order(rows.node) {
        let from = rows.counting(rows.joined(Given::Keys), reads);
        return format!("select {POSITION}, {cells} from {from} group by {POSITION}");
    }

    // GROUP BY does not keep the order of a group's rows, so each key gets a subquery.
    let NodeRows { plan, index, .. } = rows;
    let all_keys = keys::passed_keys(plan, index);
    let joined = joins::keys_to_rows(plan, index, &keys::each_key(plan, index), Given::Keys);
    let from = rows::rows_to_aggregate(rows, joined, reads);
    format!(
        "select {POSITION}, `ip:totals`.* from {all_keys} as `ip:each` \
         straight_join lateral (select {cells} from {from}) as `ip:totals` on true"
    )
}
