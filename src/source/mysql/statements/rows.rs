//! MySQL's wording of the clauses that find, sort and aggregate an entry's rows.

use super::{joins, keys};
use crate::{
    document::{
        plan::{Node, Plan},
        types::{Kind, Type},
    },
    source::{
        mysql::{
            expressions::{functions, tokens},
            sql::{MySqlSyntax, NO_LIMIT, identifier},
            types,
        },
        sql::{
            order::{Nulls, OrderTerm, Sorting},
            rows::{ChildOutput, Given, NodeRows, RowSyntax},
            stored::{BoundSql, ReferenceSet},
            syntax::Syntax,
        },
    },
};

impl RowSyntax for MySqlSyntax {
    fn joined(&self, plan: &Plan, index: usize, given: Given) -> String {
        let keys = match given {
            Given::Keys => keys::passed_keys(plan, index),
            Given::ParentRow => keys::key_of_parent_row(plan, index),
        };
        joins::keys_to_rows(plan, index, &keys, given)
    }

    fn has_row(&self, rows: NodeRows) -> String {
        let joined = rows.joined(Given::ParentRow);
        self.has_any(&rows.counting(joined, &ReferenceSet::new()))
    }

    /// Returns a value and not an EXISTS. MySQL would turn an EXISTS into a join, and choose that
    /// join's order by itself.
    fn has_any(&self, from: &str) -> String {
        format!("(select 1 from {from} limit 1)")
    }

    fn typed(&self, value: &str, _ty: &Type) -> String {
        value.into()
    }

    fn list_of(&self, value: &str, ty: &Type) -> String {
        let element = types::array_element(ty, value);
        format!("coalesce(json_arrayagg({element}), json_array())")
    }

    fn totals(&self, child: NodeRows, aggregates: &[ChildOutput]) -> String {
        let mut cells = BoundSql::default();
        for ChildOutput { reference, output } in aggregates {
            let value = child.bind(&output.sql);
            let cell = format!("{} as {}", value.sql, self.reference(*reference));
            cells.push(&cell, &value.reads);
        }

        let from = rows_to_aggregate(child, child.joined(Given::ParentRow), &cells.reads);
        format!(
            "(select {} from {from}) as `ip:totals{}`",
            cells.sql, child.index
        )
    }

    /// Returns a term of an order. MySQL has no NULLS FIRST or NULLS LAST, so an added term sorts
    /// the nulls apart.
    fn order_term(&self, term: OrderTerm) -> String {
        let value = term.expression;
        let direction = Sorting {
            nulls: None,
            ..term.sorting
        };
        match term.sorting.nulls {
            Some(Nulls::First) => format!("{value} is null desc, {value}{direction}"),
            Some(Nulls::Last) => format!("{value} is null asc, {value}{direction}"),
            None => format!("{value}{direction}"),
        }
    }

    fn limit_clause(&self, limit: Option<i32>) -> String {
        let limit = limit.map_or(NO_LIMIT, |limit| limit as u64);
        format!(" limit {limit}")
    }
}

/// Returns a FROM clause for aggregates that read the references in `reads`. `joined` has the rows
/// of one key or of one parent row. The clause sorts those rows if their order matters.
pub fn rows_to_aggregate(rows: NodeRows, joined: String, reads: &ReferenceSet) -> String {
    if !aggregates_need_order(rows.node) {
        return rows.counting(joined, reads);
    }

    let mut read_by_any = ReferenceSet::new();
    for output in &rows.node.aggregates {
        read_by_any.extend(rows.bind(&output.sql).reads);
    }
    format!(
        "(select {} limit {NO_LIMIT}) as {}",
        rows.sorted_for_aggregates(joined, &read_by_any),
        identifier(&rows.node.table.name)
    )
}

/// Returns true if one of a node's aggregates can give another result for the same rows in another
/// order. Examples are a concatenation, a sum of floats, and the least of two texts that are equal
/// but spelt differently.
pub fn aggregates_need_order(node: &Node) -> bool {
    node.aggregates
        .iter()
        .any(|output| !is_exact_scalar(&output.ty) || may_hide_order(&output.sql))
}

/// Returns true for a type whose values are never rounded, and are spelt alike if they are equal.
fn is_exact_scalar(ty: &Type) -> bool {
    let has_exact_kind = matches!(
        ty.kind,
        Kind::Integer | Kind::Unsigned | Kind::Boolean | Kind::Date
    );
    !ty.array && (has_exact_kind || types::is_decimal(ty))
}

/// Returns true if an expression can depend on the rows' order although its type is exact, as
/// `length(group_concat(a))` and `cast(sum(weight) as signed)` can.
fn may_hide_order(sql: &str) -> bool {
    tokens::words(sql)
        .iter()
        .any(|word| word == "cast" || word == "convert" || functions::is_ordered_aggregate(word))
}
