//! The FROM clause that joins a node's keys to the rows of the node's table.
//!
//! The root is found by its id. Any other node is joined directly, through a junction table, or to
//! a row together with all the ancestors of that row.

use super::{
    arrays,
    keys::{self, POSITION},
};
use crate::{
    document::plan::{Column, Join, Junction, Node, Plan, TableName},
    source::{
        postgres::sql::{self, PostgresSyntax, aliases, each_alias, list, where_clause},
        sql::{rows::Given, syntax::Syntax},
    },
};

/// Returns a FROM clause that pairs each key's position with the node's rows, whether or not the
/// rows pass the node's filter.
pub fn keys_with_rows(plan: &Plan, index: usize, given: Given) -> String {
    let node = &plan.nodes[index];
    let table = node.table.sql();
    let keys = keys::relation(plan, index, given);
    let key_values = keys::join_aliases(plan, index);

    if let Some(derived) = &node.derived
        && node.through.is_none()
    {
        let is_passed = given == Given::Keys && !node.join.has_array();
        let rows = if is_passed && !derived.is_read_key_by_key {
            derived_rows_of_batch(plan, index, &key_values)
        } else {
            derived_rows_of_each_key(node, &has_key(plan, index, &key_values))
        };
        format!("{keys} join {rows}")
    } else if index == 0 {
        format!(
            "{keys} join {table} on {}",
            has_key(plan, index, &key_values)
        )
    } else if let Some(junction) = &node.through {
        through_junction(node, junction, &keys, &key_values)
    } else if let Some(step) = &node.ancestors {
        with_ancestors(node, step, &keys, &key_values)
    } else {
        format!("{keys} join {table} on {}", is_joined_to(node, &key_values))
    }
}

/// Returns a query for some columns of the rows of one table that meet all the conditions.
pub fn select(columns: &str, table: &TableName, conditions: Vec<String>) -> String {
    let filter = where_clause(conditions);
    format!("select {columns} from {}{filter}", table.sql())
}

/// Returns the condition that a row of the node has a key with these values.
fn has_key(plan: &Plan, index: usize, key_values: &[String]) -> String {
    if index == 0 {
        format!("({}) = ({})", sql::names(&plan.id), list(key_values))
    } else {
        is_joined_to(&plan.nodes[index], key_values)
    }
}

/// Returns what follows JOIN for the rows of a view or a query that have any of the passed keys.
///
/// The planner cannot tell how selective a join with a view is, and may compute all of the view. A
/// list of values, though, is passed down to the view's tables. OFFSET keeps the join out of that.
fn derived_rows_of_batch(plan: &Plan, index: usize, key_values: &[String]) -> String {
    let node = &plan.nodes[index];
    let pairs = plan
        .own_key_columns(index)
        .iter()
        .zip(plan.key_columns(index));
    let conditions = pairs.zip(1..).map(|((own, passed), number)| {
        let values = format!("${number}::text[]::{}[]", passed.ty.sql);
        format!("{} = any({values})", own.collate(own.sql()))
    });
    format!(
        "(select * from {}{} offset 0) as {} on {}",
        PostgresSyntax.rows_of(node),
        where_clause(conditions.collect()),
        sql::identifier(&node.table.name),
        has_key(plan, index, key_values)
    )
}

/// Returns what follows JOIN for the rows of a view or a query that meet a condition on one key.
/// The subquery runs once for each key, and a single value is passed down even through a join.
fn derived_rows_of_each_key(node: &Node, has_key: &str) -> String {
    format!(
        "lateral (select * from {} where {has_key} offset 0) as {} on true",
        PostgresSyntax.rows_of(node),
        sql::identifier(&node.table.name)
    )
}

/// Returns a FROM clause that leads from the keys to the junction's rows, and from those rows to
/// the node's rows.
fn through_junction(node: &Node, junction: &Junction, keys: &str, key_values: &[String]) -> String {
    // The junction is a subquery whose columns are renamed, so that they cannot be mistaken for
    // columns of the node's table.
    let columns = format!(
        "{}, {}",
        sql::names(&junction.join.own),
        sql::names(&node.join.other)
    );
    let conditions = junction.filter.iter().cloned().collect();
    let junction_rows = select(&columns, &junction.table, conditions);

    let to_parent = each_alias("p", key_values.len());
    let to_node = each_alias("o", node.join.other.len());
    let alias = format!("\"ip:junction\"({}, {})", list(&to_parent), list(&to_node));

    let matches_key = arrays::join_condition(&junction.join, &to_parent, key_values);
    let matches_junction = is_joined_to(node, &to_node);
    let node_rows = match node.derived {
        Some(_) => derived_rows_of_each_key(node, &matches_junction),
        None => format!("{} on {matches_junction}", node.table.sql()),
    };
    format!("{keys} join ({junction_rows}) as {alias} on {matches_key} join {node_rows}")
}

/// Returns a FROM clause for the row that each key is joined to, and for all the rows above that
/// row. `step` is the join from a row to the row above, as from a category to its parent category.
///
/// A recursive query walks upwards, and counts its steps in `"ip:depth"`. It keeps the ids that it
/// has passed in `"ip:trail"`, so that the walk ends even if the rows form a circle.
fn with_ancestors(node: &Node, step: &Join, keys: &str, key_values: &[String]) -> String {
    let table = node.table.sql();
    let id = sql::names(&step.own);
    let collated_id = sql::collated(&step.own);
    let id_above = sql::names(&step.other);
    let id_text = format!("row({id})::text");

    // The walk's own names for the id of the row that it has reached, and of the row above.
    let reached = aliases("at", step.own.len());
    let next = aliases("up", step.own.len());

    // These columns of the key are carried along, unchanged, to every row of the walk.
    let mut carried = vec![POSITION.to_owned()];
    carried.extend(keys::parent_aliases(node));
    let carried = list(carried);

    let first_row = format!(
        "select {carried}, 0, array[{id_text}], {id}, {id_above} from {keys} join {table} on {}",
        is_joined_to(node, key_values)
    );
    let row_above = format!(
        "select {carried}, \"ip:depth\" + 1, \"ip:trail\" || {id_text}, {id}, {id_above} \
         from \"ip:walk\" join {table} on ({collated_id}) = ({next}) \
         where {id_text} <> all(\"ip:trail\")"
    );
    let walk = format!(
        "with recursive \"ip:walk\"({carried}, \"ip:depth\", \"ip:trail\", {reached}, {next}) \
         as ({first_row} union all {row_above}) \
         select {carried}, \"ip:depth\", {reached} from \"ip:walk\""
    );
    format!("({walk}) as \"ip:line\" join {table} on ({id}) = ({reached})")
}

/// Returns the condition that a row of the node's table is joined to these values.
fn is_joined_to(node: &Node, other_values: &[String]) -> String {
    let own_values: Vec<_> = node.join.own.iter().map(Column::sql).collect();
    arrays::join_condition(&node.join, &own_values, other_values)
}
