//! The statements that read a batch of documents: plain rows, one query for each entry.

use super::{
    matching::{self, Given},
    sql::{self, POSITION, aliased, aliases, list},
    types,
};
use crate::{
    api::Shape,
    document::plan::{Node, Output, Plan},
    source::{
        exclusion::Exclusion,
        statements::{self, Query},
    },
};

pub fn all(plan: &Plan) -> Vec<Query> {
    statements::queries(plan, rows, aggregates, matching::parameters)
}

pub fn present(plan: &Plan) -> String {
    format!(
        "select {POSITION}, {} from {}",
        list(root_cells(plan)),
        matching::rows(plan, 0, Given::Keys, "")
    )
}

pub fn existing(plan: &Plan) -> String {
    format!(
        "select {POSITION}, {} from {}",
        list(root_cells(plan)),
        matching::joined(plan, 0, Given::Keys)
    )
}

/// What a row shows, and then the same as bytes.
pub fn order_by_values(plan: &Plan, index: usize) -> Vec<String> {
    let node = &plan.nodes[index];
    let mut shown: Vec<_> = node
        .fields
        .iter()
        .chain(&node.value)
        .map(|output| output.sql.clone())
        .collect();
    shown.extend(
        plan.visible_children(index)
            .flat_map(|child| sql::columns(&matching::parameters(plan, child))),
    );
    // Bare, a constant would be taken for a position in the select list.
    let by_value = shown.iter().map(|value| format!("coalesce({value})"));
    by_value
        .chain(shown.iter().map(|value| format!("md5({value})")))
        .collect()
}

fn cell(node: &Node, output: &Output) -> String {
    types::cell(&output.ty, &matching::value(node, output))
}

/// The id, then the time by which the row expires, if it does, and the routing columns.
fn root_cells(plan: &Plan) -> Vec<String> {
    let age = |column| {
        format!(
            "timestampdiff(microsecond, '1970-01-01', {}) / 1e6",
            sql::column(column)
        )
    };
    let mut cells = sql::key_texts(&plan.id);
    cells.extend(plan.retention.iter().map(|expiry| age(&expiry.column)));
    cells.extend(sql::key_texts(plan.routing_columns()));
    cells
}

/// The key by which a row asks for a child's rows. Parents share those only if they agree on all that the child reads.
fn key_cells(plan: &Plan, child: usize) -> impl Iterator<Item = String> {
    let read = plan.nodes[child]
        .parent_columns()
        .map(|(_, column)| sql::nullable(column));
    sql::key_texts(plan.key_columns(child))
        .into_iter()
        .chain(read)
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
    let (cells, order) = (aliased(&cells, &names), matching::order(node));
    let source = matching::rows(plan, index, Given::Keys, &format!("{cells} {order}"));
    // The planner lets one row go without orderBy only if the join is unique. The user's terms are in parentheses.
    let picks_one =
        node.shape != Shape::List && node.order.first().is_some_and(|term| term.starts_with('('));
    match node.limit.or(picks_one.then_some(1)) {
        Some(limit) => format!(
            "select {POSITION}, {} from (select {POSITION}, {cells}, \
             row_number() over (partition by {POSITION} order by {order}) as `ip:rank` from {source}) as ranked \
             where `ip:rank` <= {limit} order by {POSITION}, `ip:rank`",
            list(names)
        ),
        None if node.shape == Shape::List => {
            format!("select {POSITION}, {cells} from {source} order by {order}")
        }
        None => format!("select {POSITION}, {cells} from {source}"),
    }
}

/// Position 0 is "no rows".
fn aggregates(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    // As text, so that the union has nothing to convert.
    let cells: Vec<_> = node
        .aggregates
        .iter()
        .map(|output| format!("cast({} as char)", cell(node, output)))
        .collect();
    let cells = aliased(&cells, &aliases("c", cells.len()));
    // GROUP BY does not keep the order of a group's rows.
    let by_key = match matching::aggregates_need_order(node) {
        true => format!(
            "select {POSITION}, `ip:totals`.* from {} as `ip:each` straight_join lateral (select {cells} from {}) as `ip:totals` on true",
            matching::keys(plan, index, Given::Keys),
            matching::to_aggregate(plan, index, Given::EachKey, &cells)
        ),
        false => format!(
            "select {POSITION}, {cells} from {} group by {POSITION}",
            matching::rows(plan, index, Given::Keys, &cells)
        ),
    };
    format!(
        "{by_key} union all select 0, {cells} from {}{} where false",
        sql::table(&node.table),
        sql::placeholders(&node.references)
    )
}

pub fn exclusions(plan: &Plan) -> Vec<(Exclusion, String)> {
    let probes = probes(plan, 0, Given::Keys).into_iter();
    probes
        .map(|(exclusion, from)| (exclusion, format!("select '' from {from} limit 1")))
        .collect()
}

/// FROM clauses that narrow a node's rows down, each with what it means if that one is the first to give none.
fn probes(plan: &Plan, index: usize, given: Given) -> Vec<(Exclusion, String)> {
    let rows = |conditions: Vec<String>| matching::rows_where(plan, index, given, "", conditions);
    let mut probes = vec![(
        Exclusion::NoRow(index),
        matching::joined(plan, index, given),
    )];
    let mut met: Vec<_> = matching::filter(&plan.nodes[index]).into_iter().collect();
    if !met.is_empty() {
        probes.push((Exclusion::Where(index), rows(met.clone())));
    }
    for child in plan
        .children(index)
        .filter(|&child| plan.nodes[child].required)
    {
        for (exclusion, from) in self::probes(plan, child, Given::ParentRow) {
            probes.push((
                exclusion,
                rows([met.clone(), vec![matching::any(&from)]].concat()),
            ));
        }
        met.push(matching::has_row(plan, child));
    }
    probes
}
