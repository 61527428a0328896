//! PostgreSQL's wording of the FROM and WHERE clauses that find an entry's rows.

use super::arrays;
use crate::{
    document::{
        plan::{Column, Join, Plan, TableName},
        types::Type,
    },
    source::{
        postgres::sql::{
            self, PostgresSyntax, aliases, each_alias, identifier, list, where_clause,
        },
        sql::{
            order::OrderTerm,
            rows::{ChildOutput, Given, NodeRows, RowSyntax},
            stored::{BoundSql, ReferenceSet},
            syntax::Syntax,
        },
    },
};

/// Of the key that a row matched, counted from 1.
pub const POSITION: &str = "\"ip:n\"";

impl RowSyntax for PostgresSyntax {
    fn joined(&self, plan: &Plan, index: usize, given: Given) -> String {
        joined(plan, index, given)
    }

    fn has_row(&self, rows: NodeRows) -> String {
        let node = rows.node;
        let reads_other_entries = rows.filter().is_some_and(|filter| !filter.reads.is_empty());
        if reads_other_entries || node.joins().any(Join::has_array) {
            let joined = rows.joined(Given::ParentRow);
            return self.has_any(&rows.counting(joined, &ReferenceSet::new()));
        }

        let own_links = select(&sql::names(&node.join.own), &node.table, rows.conditions());
        let has_row = format!("({}) in ({own_links})", seeking_own(&node.join));
        let Some(junction) = &node.through else {
            return has_row;
        };

        let junction_links = select(
            &sql::names(&junction.join.own),
            &junction.table,
            junction.filter.iter().cloned().chain([has_row]),
        );
        format!("({}) in ({junction_links})", seeking_own(&junction.join))
    }

    fn has_any(&self, from: &str) -> String {
        format!("exists (select from {from})")
    }

    /// The value may be of a domain, and the reader was checked with that domain's base type.
    fn typed(&self, value: &str, ty: &Type) -> String {
        format!("{value}::{}", ty.cast())
    }

    fn list_of(&self, value: &str, ty: &Type) -> String {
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

        format!(
            "(select {} from {}) as \"ip:totals{}\"({})",
            cells.sql,
            to_aggregate(child, Given::ParentRow, &cells.reads),
            child.index,
            list(names)
        )
    }

    fn order_term(&self, term: OrderTerm) -> String {
        format!("{}{}", term.expression, term.sorting)
    }

    fn limit_clause(&self, limit: Option<i32>) -> String {
        limit.map_or(String::new(), |limit| format!(" limit {limit}"))
    }
}

/// What the parts of a node's keys are passed as. An array, and a column of the parent that may be null, go as text.
pub fn parameters(plan: &Plan, index: usize) -> Vec<Column> {
    let as_text = |column: &Column| Column::new(&column.name, Type::builtin("text"));
    let joined = plan.key_columns(index).iter().map(|column| {
        if column.ty.array {
            as_text(column)
        } else {
            column.clone()
        }
    });
    joined
        .chain(
            plan.nodes[index]
                .parent_columns()
                .map(|(_, column)| as_text(column)),
        )
        .collect()
}

/// Returns a FROM clause for aggregates that read these references. The rows go in sorted, so that
/// `array_agg` or a sum of floats gives the same every time.
pub fn to_aggregate(rows: NodeRows, given: Given, reads: &ReferenceSet) -> String {
    format!(
        "(select {POSITION}, {}) as {}",
        rows.sorted_for_aggregates(rows.joined(given), reads),
        identifier(&rows.node.table.name)
    )
}

/// A row for each key: its join values, the parent's columns that the node reads, and its position.
fn keys(plan: &Plan, index: usize, given: Given) -> String {
    let (node, joined) = (&plan.nodes[index], plan.key_columns(index));
    let mut names = each_alias("k", joined.len());
    names.extend(
        node.parent_columns()
            .map(|(at, _)| PostgresSyntax.reference(at)),
    );
    let alias = format!("\"ip:keys\"({}, {POSITION})", list(&names));
    let read = node.parent_columns().map(|(_, column)| column);
    if given == Given::ParentRow {
        return format!(
            "(select {}, 1) as {alias}",
            list(joined.iter().chain(read).map(Column::sql))
        );
    }
    let passed = format!(
        "{} with ordinality as {alias}",
        sql::unnest(&parameters(plan, index))
    );
    if names.len() == joined.len() && joined.iter().all(|column| !column.ty.array) {
        return passed;
    }
    let typed = joined
        .iter()
        .zip(&names)
        .map(|(column, name)| format!("{name}::{}", column.ty.cast()));
    let decoded = read
        .zip(&names[joined.len()..])
        .map(|(column, name)| sql::from_nullable(name, column));
    format!(
        "(select {}, {POSITION} from {passed}) as {alias}",
        list(typed.chain(decoded))
    )
}

/// See `RowSyntax::joined`.
fn joined(plan: &Plan, index: usize, given: Given) -> String {
    let node = &plan.nodes[index];
    let (table, keys) = (node.table.sql(), keys(plan, index, given));
    let key_names = each_alias("k", plan.key_columns(index).len());
    let is_own = |other| {
        arrays::equal(
            &node.join,
            node.join.own.iter().map(Column::sql).collect(),
            other,
        )
    };
    if index == 0 {
        format!(
            "{keys} join {table} on ({}) = ({})",
            sql::names(&plan.id),
            list(key_names)
        )
    } else if let Some(junction) = &node.through {
        let (near, far) = (
            each_alias("p", key_names.len()),
            each_alias("o", node.join.other.len()),
        );
        let columns = format!(
            "{}, {}",
            sql::names(&junction.join.own),
            sql::names(&node.join.other)
        );
        format!(
            "{keys} join ({}) as \"ip:junction\"({}, {}) on {} join {table} on {}",
            select(&columns, &junction.table, junction.filter.iter().cloned()),
            list(&near),
            list(&far),
            arrays::equal(&junction.join, near.clone(), key_names),
            is_own(far.clone())
        )
    } else if let Some(step) = &node.ancestors {
        let (id, up) = (sql::names(&step.own), sql::names(&step.other));
        let searched = sql::collated(&step.own);
        let (at, next) = (aliases("at", step.own.len()), aliases("up", step.own.len()));
        let read: String = node
            .parent_columns()
            .map(|(at, _)| format!(", {}", PostgresSyntax.reference(at)))
            .collect();
        format!(
            "(with recursive \"ip:walk\"({POSITION}{read}, \"ip:depth\", \"ip:trail\", {at}, {next}) as (\
             select {POSITION}{read}, 0, array[row({id})::text], {id}, {up} from {keys} join {table} on {} \
             union all select {POSITION}{read}, \"ip:depth\" + 1, \"ip:trail\" || row({id})::text, {id}, {up} \
             from \"ip:walk\" join {table} on ({searched}) = ({next}) where row({id})::text <> all(\"ip:trail\")) \
             select {POSITION}{read}, \"ip:depth\", {at} from \"ip:walk\") as \"ip:line\" join {table} on ({id}) = ({at})",
            is_own(key_names)
        )
    } else {
        format!("{keys} join {table} on {}", is_own(key_names))
    }
}

/// The join's other side, under the collation that an index on its own side has.
fn seeking_own(join: &Join) -> String {
    sql::collated_as(join.other.iter().map(Column::sql), &join.own)
}

fn select(
    columns: &str,
    table: &TableName,
    conditions: impl IntoIterator<Item = String>,
) -> String {
    format!(
        "select {columns} from {}{}",
        table.sql(),
        where_clause(conditions.into_iter().collect())
    )
}
