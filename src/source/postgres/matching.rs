//! The FROM and WHERE clauses that find an entry's rows. What its expressions read of a child is a lateral subquery,
//! so PostgreSQL computes every value, however many entries it rests on.

use super::{
    arrays, references,
    sql::{self, aliases, each_alias, identifier, list, where_clause},
};
use crate::{
    api::Shape,
    document::{
        plan::{Column, Join, Node, Output, Plan, TableName},
        types::Type,
    },
    source::statements::ChildReads,
};

/// Of the key that a row matched, counted from 1.
pub const POSITION: &str = "\"ip:n\"";

/// Whose rows are to be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Given {
    /// Those of the keys in the statement's parameters.
    Keys,
    /// Those of the row that the enclosing query has in hand.
    ParentRow,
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

/// A row for each key: its join values, the parent's columns that the node reads, and its position.
fn keys(plan: &Plan, index: usize, given: Given) -> String {
    let (node, joined) = (&plan.nodes[index], plan.key_columns(index));
    let mut names = each_alias("k", joined.len());
    names.extend(node.parent_columns().map(|(at, _)| references::alias(at)));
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

/// Pairs each key's position with the node's rows, whether or not they count.
pub fn joined(plan: &Plan, index: usize, given: Given) -> String {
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
            .map(|(at, _)| format!(", {}", references::alias(at)))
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

/// The rows that count, with the children's values that their filter and the SQL in `reader` need.
pub fn rows(plan: &Plan, index: usize, given: Given, reader: &str) -> String {
    rows_where(plan, index, given, reader, conditions(plan, index))
}

pub fn rows_where(
    plan: &Plan,
    index: usize,
    given: Given,
    reader: &str,
    conditions: Vec<String>,
) -> String {
    let node = &plan.nodes[index];
    let reader = format!("{reader} {}", filter(node).unwrap_or_default());
    let mut from = joined(plan, index, given);
    for child in plan.children(index) {
        let of = &plan.nodes[child];
        let ChildReads { fields, aggregates } =
            ChildReads::of(node, of, |at| reader.contains(&references::alias(at)));
        if !fields.is_empty() {
            from += &format!(
                " left join lateral ({}) as \"ip:fields{child}\" on true",
                child_fields(plan, child, &fields)
            );
        }
        if !aggregates.is_empty() {
            let cells = list(aggregates.iter().map(|(_, output)| typed(of, output)));
            let names = list(aggregates.iter().map(|(at, _)| references::alias(*at)));
            let rows = to_aggregate(plan, child, Given::ParentRow, &cells);
            from += &format!(
                " left join lateral (select {cells} from {rows}) as \"ip:totals{child}\"({names}) on true"
            );
        }
    }
    from + &where_clause(conditions)
}

/// As the type that its reader was checked with, which is no domain.
fn typed(node: &Node, output: &Output) -> String {
    format!(
        "{}::{}",
        references::bind(&node.references, &output.sql),
        output.ty.cast()
    )
}

/// One row: the child's values, or arrays of them if it is a list.
fn child_fields(plan: &Plan, index: usize, outputs: &[(usize, &Output)]) -> String {
    let node = &plan.nodes[index];
    // ORDER BY prefers the select list's names, so these must differ from those of the child's own references.
    let values = list(
        outputs
            .iter()
            .map(|(at, output)| format!("{} as \"ip:c{at}\"", typed(node, output))),
    );
    let order = order(node);
    let source = rows(plan, index, Given::ParentRow, &format!("{values} {order}"));
    let limit = if node.shape == Shape::List {
        node.limit
    } else {
        Some(1)
    };
    let limit = limit.map_or(String::new(), |limit| format!(" limit {limit}"));
    let cell = |(at, output): &(usize, &Output)| match (node.shape, output.ty.array) {
        (Shape::List, true) => format!(
            "coalesce(jsonb_agg(\"ip:c{at}\"), '[]') as {}",
            references::alias(*at)
        ),
        (Shape::List, false) => format!(
            "coalesce(array_agg(\"ip:c{at}\"), '{{}}') as {}",
            references::alias(*at)
        ),
        _ => format!("\"ip:c{at}\" as {}", references::alias(*at)),
    };
    format!(
        "select {} from (select {values} from {source} order by {order}{limit}) as \"ip:rows\"",
        list(outputs.iter().map(cell))
    )
}

/// The rows go in sorted, so that `array_agg` or a sum of floats gives the same every time.
pub fn to_aggregate(plan: &Plan, index: usize, given: Given, aggregates: &str) -> String {
    let node = &plan.nodes[index];
    let own = plan
        .table(&node.table)
        .into_iter()
        .flat_map(|table| table.columns.keys())
        .map(|name| identifier(name));
    let others = (0..node.references.len())
        .map(references::alias)
        .filter(|alias| aggregates.contains(alias));
    let (columns, order) = (list(own.chain(others)), order(node));
    let source = rows(plan, index, given, &format!("{columns} {order}"));
    format!(
        "(select {POSITION}, {columns} from {source} order by {order}) as {}",
        identifier(&node.table.name)
    )
}

pub fn order(node: &Node) -> String {
    let topmost_first = node.ancestors.iter().map(|_| "\"ip:depth\" desc".into());
    let terms = node
        .order
        .iter()
        .map(|term| references::bind(&node.references, term));
    list(
        [POSITION.into()]
            .into_iter()
            .chain(topmost_first)
            .chain(terms),
    )
}

pub fn filter(node: &Node) -> Option<String> {
    node.filter
        .as_ref()
        .map(|filter| references::bind(&node.references, filter))
}

/// `required` is part of the parent's filter, so that its limit and aggregates see only the rows that count.
fn conditions(plan: &Plan, index: usize) -> Vec<String> {
    let required = plan
        .children(index)
        .filter(|&child| plan.nodes[child].required)
        .map(|child| has_row(plan, child));
    filter(&plan.nodes[index])
        .into_iter()
        .chain(required)
        .collect()
}

/// The condition that the parent's row has a row of this node.
pub fn has_row(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    if filter(node) != node.filter || node.joins().any(Join::has_array) {
        return format!(
            "exists (select from {})",
            rows(plan, index, Given::ParentRow, "")
        );
    }
    let rows = select(
        &sql::names(&node.join.own),
        &node.table,
        conditions(plan, index),
    );
    let has_row = format!("({}) in ({rows})", seeking_own(&node.join));
    let Some(junction) = &node.through else {
        return has_row;
    };
    let links = select(
        &sql::names(&junction.join.own),
        &junction.table,
        junction.filter.iter().cloned().chain([has_row]),
    );
    format!("({}) in ({links})", seeking_own(&junction.join))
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
