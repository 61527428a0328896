//! The statements that read a batch of documents: plain rows, one query for each entry.
//!
//! Each result begins with the position of the key that the row matched, counted from 1.

use super::sql::{self, aliases, identifier, list};
use crate::document::plan::{Clock, Column, Join, Output, Plan, TableName};

const POSITION: &str = "\"ip:n\"";

pub struct Query {
    pub node: usize,
    pub aggregates: bool,
    pub sql: String,
}

/// In an order that reads every parent before its children.
pub fn all(plan: &Plan) -> Vec<Query> {
    let mut queries = Vec::new();
    for (node, entry) in plan.nodes.iter().enumerate() {
        if node == 0 || plan.shows_rows(node) {
            queries.push(Query { node, aggregates: false, sql: rows(plan, node) });
        }
        if !entry.aggregates.is_empty() {
            queries.push(Query { node, aggregates: true, sql: aggregates(plan, node) });
        }
    }
    queries
}

/// Gives the ids of the root rows that exist and count, and nothing else.
pub fn present(plan: &Plan) -> String {
    format!("select {POSITION}, {} from {}", list(root_cells(plan)), matching(plan, 0))
}

pub fn recorded_time(clock: &Clock, schema: &str) -> String {
    let table = identifier(&clock.table.name);
    let key =
        list(clock.key.iter().map(|column| format!("{table}.{}::text collate \"default\"", identifier(&column.name))));
    format!(
        "(select \"ip:c\".changed_at from {} as \"ip:c\" where \"ip:c\".clock = {} and \"ip:c\".key = array[{key}])",
        Clock::store(schema).sql(),
        sql::literal(&clock.name())
    )
}

/// For a table with no key: what a row shows, and then the same as text. Rows that still tie look the same.
pub fn order_by_values(plan: &Plan, index: usize) -> Vec<String> {
    let node = &plan.nodes[index];
    let outputs = node.fields.iter().chain(&node.value).map(|output| (output.sql.clone(), &output.ty));
    let keys = plan.visible_children(index).flat_map(|child| plan.key_columns(child));
    let shown: Vec<_> = outputs.chain(keys.map(|column| (identifier(&column.name), &column.ty))).collect();
    // Bare, a constant would be taken for a position in the select list.
    let by_value = shown.iter().filter(|(_, ty)| ty.has_order()).map(|(sql, _)| format!("coalesce({sql})"));
    by_value.chain(shown.iter().map(|(sql, _)| format!("coalesce({sql})::text collate \"C\""))).collect()
}

fn cell(output: &Output) -> String {
    if output.ty.is_read_as_text() { format!("{}::text", output.sql) } else { format!("to_json({})::text", output.sql) }
}

fn text_cells(columns: &[Column]) -> impl Iterator<Item = String> {
    columns.iter().map(|column| format!("{}::text", identifier(&column.name)))
}

/// The id, then the time by which the row expires, if it does.
fn root_cells(plan: &Plan) -> Vec<String> {
    let age =
        plan.retention.iter().map(|expiry| format!("extract(epoch from {})::text", identifier(&expiry.column.name)));
    text_cells(&plan.id).chain(age).collect()
}

/// After the position: `root_cells` for the root, the node's own values, then the keys of its children.
fn rows(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let mut cells = if index == 0 { root_cells(plan) } else { Vec::new() };
    cells.extend(node.fields.iter().chain(&node.value).map(cell));
    cells.extend(plan.visible_children(index).flat_map(|child| text_cells(plan.key_columns(child))));
    let names = aliases("c", cells.len());
    // Unaliased, `id::text` would be named id, and ORDER BY would sort the text.
    let cells = list(cells.iter().zip(1..).map(|(cell, n)| format!("{cell} as \"ip:c{n}\"")));
    let (source, order) = (matching(plan, index), order(plan, index));
    let picks_one = node.shape != crate::api::Shape::List && !node.order.is_empty();
    match node.limit {
        Some(limit) => format!(
            "select {POSITION}, {names} from (select {POSITION}, {cells}, \
             row_number() over (partition by {POSITION} order by {order}) as \"ip:rank\" from {source}) as ranked \
             where \"ip:rank\" <= {limit} order by {POSITION}, \"ip:rank\""
        ),
        None if picks_one => {
            format!("select distinct on ({POSITION}) {POSITION}, {cells} from {source} order by {order}")
        }
        None if index == 0 => format!("select {POSITION}, {cells} from {source}"),
        None => format!("select {POSITION}, {cells} from {source} order by {order}"),
    }
}

fn order(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let topmost_first = node.ancestors.iter().map(|_| "\"ip:depth\" desc");
    list([POSITION].into_iter().chain(topmost_first).chain(node.order.iter().map(String::as_str)))
}

/// Rows go in sorted, so that `array_agg` or a sum of floats gives the same every time. Position 0 is "no rows".
fn aggregates(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let cells = list(node.aggregates.iter().map(cell));
    let used = plan.table(&node.table).into_iter().flat_map(|table| table.columns.keys());
    format!(
        "select {POSITION}, {cells} from (select {POSITION}, {} from {} order by {}) as {} group by {POSITION} \
         union all select 0, {cells} from {} where false",
        sql::identifiers(used),
        matching(plan, index),
        order(plan, index),
        identifier(&node.table.name),
        node.table.sql()
    )
}

/// The FROM and WHERE clauses that pair each key's position with the node's rows.
fn matching(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let (table, keys) = (node.table.sql(), plan.key_columns(index));
    let key_names = aliases("k", keys.len());
    let given = format!("{} with ordinality as \"ip:keys\"({key_names}, {POSITION})", sql::unnest(keys));
    let own = sql::collated(if index == 0 { &plan.id } else { &node.join.own });
    let joined = if let Some(junction) = &node.through {
        let (near, far) = (aliases("p", keys.len()), aliases("o", node.join.other.len()));
        let searched = sql::collated_as((1..=keys.len()).map(|n| format!("\"ip:p{n}\"")), &junction.join.own);
        let columns = format!("{}, {}", sql::names(&junction.join.own), sql::names(&node.join.other));
        format!(
            "{given} join ({}) as \"ip:junction\"({near}, {far}) on ({searched}) = ({key_names}) join {table} on ({own}) = ({far})",
            select(&columns, &junction.table, junction.filter.iter().cloned())
        )
    } else if let Some(step) = &node.ancestors {
        let (id, up) = (sql::names(&step.own), sql::names(&step.other));
        let searched = sql::collated(&step.own);
        let (at, next) = (aliases("at", step.own.len()), aliases("up", step.own.len()));
        format!(
            "(with recursive \"ip:walk\"({POSITION}, \"ip:depth\", \"ip:trail\", {at}, {next}) as (\
             select {POSITION}, 0, array[row({id})::text], {id}, {up} from {given} join {table} on ({own}) = ({key_names}) \
             union all select {POSITION}, \"ip:depth\" + 1, \"ip:trail\" || row({id})::text, {id}, {up} \
             from \"ip:walk\" join {table} on ({searched}) = ({next}) where row({id})::text <> all(\"ip:trail\")) \
             select {POSITION}, \"ip:depth\", {at} from \"ip:walk\") as \"ip:line\" join {table} on ({id}) = ({at})"
        )
    } else {
        format!("{given} join {table} on ({own}) = ({key_names})")
    };
    joined + &where_clause(conditions(plan, index))
}

/// `required` is part of the parent's filter, so that its limit and aggregates see only the rows that count.
fn conditions(plan: &Plan, index: usize) -> Vec<String> {
    let required = plan.children(index).filter(|&child| plan.nodes[child].required).map(|child| {
        let node = &plan.nodes[child];
        let rows = select(&sql::names(&node.join.own), &node.table, conditions(plan, child));
        let has_row = format!("({}) in ({rows})", seeking_own(&node.join));
        let Some(junction) = &node.through else { return has_row };
        let links =
            select(&sql::names(&junction.join.own), &junction.table, junction.filter.iter().cloned().chain([has_row]));
        format!("({}) in ({links})", seeking_own(&junction.join))
    });
    plan.nodes[index].filter.iter().cloned().chain(required).collect()
}

/// The join's other side, under the collation that an index on its own side has.
fn seeking_own(join: &Join) -> String {
    sql::collated_as(join.other.iter().map(|column| identifier(&column.name)), &join.own)
}

fn select(columns: &str, table: &TableName, conditions: impl IntoIterator<Item = String>) -> String {
    format!("select {columns} from {}{}", table.sql(), where_clause(conditions.into_iter().collect()))
}

pub fn where_clause(conditions: Vec<String>) -> String {
    if conditions.is_empty() { String::new() } else { format!(" where {}", conditions.join(" and ")) }
}
