//! The statements that read a batch of documents: plain rows, one query for each entry.
//!
//! Each result begins with the position of the key that the row matched, counted from 1.

use super::{
    matching::{self, Given, POSITION},
    references,
    sql::{self, aliases, identifier, list},
};
use crate::{
    api::Shape,
    document::plan::{ChangedAtColumn, Column, Node, Output, Plan},
    source::statements::{self, Query},
};

pub fn all(plan: &Plan) -> Vec<Query> {
    statements::queries(plan, rows, aggregates, matching::parameters)
}

/// Gives the `root_cells` of the root rows that exist and count.
pub fn present(plan: &Plan) -> String {
    format!(
        "select {POSITION}, {} from {}",
        list(root_cells(plan)),
        matching::rows(plan, 0, Given::Keys, "")
    )
}

/// The same for those that exist, whether or not they count.
pub fn existing(plan: &Plan) -> String {
    format!(
        "select {POSITION}, {} from {}",
        list(root_cells(plan)),
        matching::joined(plan, 0, Given::Keys)
    )
}

pub fn recorded_time(clock: &ChangedAtColumn, schema: &str) -> String {
    let table = identifier(&clock.table.name);
    let key = list(clock.key.iter().map(|column| {
        format!(
            "{table}.{}::text collate \"default\"",
            identifier(&column.name)
        )
    }));
    format!(
        "(select \"ip:c\".changed_at from {} as \"ip:c\" where \"ip:c\".clock = {} and \"ip:c\".key = array[{key}])",
        ChangedAtColumn::store(schema).sql(),
        sql::literal(&clock.name())
    )
}

/// For a table with no key: what a row shows, and then the same as text. Rows that still tie look the same.
pub fn order_by_values(plan: &Plan, index: usize) -> Vec<String> {
    let node = &plan.nodes[index];
    let outputs = node
        .fields
        .iter()
        .chain(&node.value)
        .map(|output| (output.sql.clone(), &output.ty));
    let key_of = |child: usize| {
        let read = plan.nodes[child].parent_columns().map(|(_, column)| column);
        plan.key_columns(child).iter().chain(read)
    };
    let keys = plan.visible_children(index).flat_map(key_of);
    let shown: Vec<_> = outputs
        .chain(keys.map(|column| (column.sql(), &column.ty)))
        .collect();
    // Bare, a constant would be taken for a position in the select list.
    let by_value = shown
        .iter()
        .filter(|(_, ty)| ty.has_order())
        .map(|(sql, _)| format!("coalesce({sql})"));
    by_value
        .chain(
            shown
                .iter()
                .map(|(sql, _)| format!("coalesce({sql})::text collate \"C\"")),
        )
        .collect()
}

fn cell(node: &Node, output: &Output) -> String {
    output
        .ty
        .cell(&references::bind(&node.references, &output.sql))
}

fn text_cells(columns: &[Column]) -> impl Iterator<Item = String> {
    columns
        .iter()
        .map(|column| format!("{}::text", column.sql()))
}

/// The id, then the time by which the row expires, if it does, and the routing columns.
fn root_cells(plan: &Plan) -> Vec<String> {
    let age = plan
        .retention
        .iter()
        .map(|expiry| format!("extract(epoch from {})::text", expiry.column.sql()));
    text_cells(&plan.id)
        .chain(age)
        .chain(text_cells(plan.routing_columns()))
        .collect()
}

/// The key by which a row asks for a child's rows. Parents share those only if they agree on all that the child reads.
fn key_cells(plan: &Plan, child: usize) -> impl Iterator<Item = String> {
    let read = plan.nodes[child]
        .parent_columns()
        .map(|(_, column)| sql::nullable(column));
    text_cells(plan.key_columns(child)).chain(read)
}

/// After the position: `root_cells` for the root, the node's own values, then the keys of its children.
fn rows(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let mut cells = if index == 0 {
        root_cells(plan)
    } else {
        Vec::new()
    };
    cells.extend(
        node.fields
            .iter()
            .chain(&node.value)
            .map(|output| cell(node, output)),
    );
    cells.extend(
        plan.visible_children(index)
            .flat_map(|child| key_cells(plan, child)),
    );
    let names = aliases("c", cells.len());
    // Unaliased, `id::text` would be named id, and ORDER BY would sort the text.
    let cells = list(
        cells
            .iter()
            .zip(1..)
            .map(|(cell, n)| format!("{cell} as \"ip:c{n}\"")),
    );
    let order = matching::order(node);
    let source = matching::rows(plan, index, Given::Keys, &format!("{cells} {order}"));
    let picks_one = node.shape != Shape::List && !node.order.is_empty();
    match node.limit {
        Some(limit) => format!(
            "select {POSITION}, {names} from (select {POSITION}, {cells}, \
             row_number() over (partition by {POSITION} order by {order}) as \"ip:rank\" from {source}) as ranked \
             where \"ip:rank\" <= {limit} order by {POSITION}, \"ip:rank\""
        ),
        None if picks_one => {
            format!(
                "select distinct on ({POSITION}) {POSITION}, {cells} from {source} order by {order}"
            )
        }
        None if index == 0 => format!("select {POSITION}, {cells} from {source}"),
        None => format!("select {POSITION}, {cells} from {source} order by {order}"),
    }
}

/// Position 0 is "no rows".
fn aggregates(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let cells = list(node.aggregates.iter().map(|output| cell(node, output)));
    let placeholders = node
        .references
        .iter()
        .enumerate()
        .map(|(at, found)| references::placeholder(at, found));
    let others = match list(placeholders) {
        none if none.is_empty() => none,
        columns => format!(", (select {columns}) as \"ip:none\""),
    };
    format!(
        "select {POSITION}, {cells} from {} group by {POSITION} union all select 0, {cells} from {}{others} where false",
        matching::to_aggregate(plan, index, Given::Keys, &cells),
        node.table.sql()
    )
}
