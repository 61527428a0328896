//! The joins that lead from a node's keys to its rows.
//!
//! MySQL cannot tell how many keys there are. So every join is a `straight_join`, which reads its
//! left side first.

use super::keys;
use crate::{
    document::plan::{Column, Join, Junction, Node, Plan},
    source::{
        mysql::{
            passing::{self, ElementRows},
            sql::{self, MySqlSyntax, NO_LIMIT, POSITION, aliased, aliases, list, where_clause},
            types,
        },
        sql::{rows::Given, syntax::Syntax},
    },
};

/// Returns a FROM clause that pairs each row of the subquery `keys` with the node's rows, whether
/// or not those rows count. `given` says whether those keys are among the passed ones.
pub fn keys_to_rows(plan: &Plan, index: usize, keys: &str, given: Given) -> String {
    let node = &plan.nodes[index];
    let table = match given {
        Given::Keys if node.derived.is_some() && node.through.is_none() => {
            narrowed_rows(plan, index)
        }
        _ => MySqlSyntax.rows_of(node),
    };
    let keys = JoinSide {
        rows: format!("{keys} as `ip:keys`"),
        values: keys::join_value_names(plan, index),
    };

    let is_root = index == 0;
    if is_root {
        let has_id = sql::equal(&sql::columns(&plan.id), &keys.values);
        return format!("{} straight_join {table} on {has_id}", keys.rows);
    }

    if let Some(junction) = &node.through {
        return join_node(join_junction(keys, junction, node), node, table);
    }
    let rows = join_node(keys, node, table);
    match &node.ancestors {
        Some(step) => walk_up(node, step, &rows),
        None => rows,
    }
}

/// One side of a join, as SQL.
struct JoinSide {
    /// A table, a subquery or a join, as it stands in a FROM clause.
    rows: String,
    /// The values that are compared with those of the opposite side.
    values: Vec<String>,
}

/// Returns a subquery with those rows of a view or a query that may have one of the passed keys.
fn narrowed_rows(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let pairs = plan
        .own_key_columns(index)
        .iter()
        .zip(plan.key_columns(index));

    let mut conditions = Vec::new();
    for (part, (own, passed)) in pairs.enumerate() {
        // A literal that another character set cannot hold would make the statement fail.
        let takes_any_literal =
            types::collation(&own.ty).is_none_or(|name| name.starts_with("utf8mb4"));
        let compares_as_literal =
            own.ty.sql == passed.ty.sql || types::collation(&passed.ty).is_none();
        if !own.ty.array && !passed.ty.array && takes_any_literal && compares_as_literal {
            conditions.push(format!(
                "{} in ({})",
                sql::column(own),
                passing::key_list(part)
            ));
        }
    }
    format!(
        "(select * from {}{}) as {}",
        MySqlSyntax.rows_of(node),
        where_clause(conditions),
        sql::identifier(&node.table.name)
    )
}

/// Joins a node's own `rows` to the keys or junction rows in `leading`.
fn join_node(leading: JoinSide, node: &Node, rows: String) -> String {
    let table = JoinSide {
        rows,
        values: sql::columns(&node.join.own),
    };
    join_sides(leading, table, &node.join, "`ip:any`")
}

/// Joins a junction table to the keys. Returns the side to which the node's own table is joined.
fn join_junction(keys: JoinSide, junction: &Junction, node: &Node) -> JoinSide {
    let parent_names = aliases("p", keys.values.len());
    let node_names = aliases("o", node.join.other.len());
    let subquery = format!(
        "(select {}, {} from {}{}) as `ip:junction`",
        aliased(&sql::columns(&junction.join.own), &parent_names),
        aliased(&sql::columns(&node.join.other), &node_names),
        sql::table(&junction.table),
        where_clause(junction.filter.iter().cloned().collect())
    );

    let junction_rows = JoinSide {
        rows: subquery,
        values: parent_names,
    };
    JoinSide {
        rows: join_sides(keys, junction_rows, &junction.join, "`ip:some`"),
        values: node_names,
    }
}

/// Joins the rows of `own` to those of `leading`, which is the join's other side. If either side
/// has an array, its elements get the name `alias`.
fn join_sides(mut leading: JoinSide, mut own: JoinSide, join: &Join, alias: &str) -> String {
    // No index finds an array by another table's value. So a table with an array comes first, and
    // is read once for all the keys.
    if let Some(elements) = join_elements(&join.own, &mut own.values, alias) {
        // Parentheses in a FROM clause must hold two tables at least.
        let filler = alias.replace("ip:", "ip:beside-");
        let keys = format!(
            "({} straight_join (select 1) as {filler} on true)",
            leading.rows
        );
        let condition = sql::equal(&own.values, &leading.values);
        return format!(
            "{} {elements} straight_join {keys} on {condition}",
            own.rows
        );
    }

    let elements = join_elements(&join.other, &mut leading.values, alias).unwrap_or_default();
    let condition = sql::equal(&own.values, &leading.values);
    format!(
        "{} {elements} straight_join {} on {condition}",
        leading.rows, own.rows
    )
}

/// Returns a join with a row for each element of the array among `columns`, and puts that element
/// in the array's place in `values`. Returns `None` if there is no array.
fn join_elements(columns: &[Column], values: &mut [String], alias: &str) -> Option<String> {
    let position = columns.iter().position(|column| column.ty.array)?;
    let array = &values[position];
    let ElementRows { table, element } =
        passing::element_rows(array, &columns[position].ty, "`ip:all`");

    // An element that is there twice still joins once. Without the condition, MySQL can overlook
    // that the subquery depends on the row, and compute the subquery only once.
    let distinct =
        format!("select distinct {element} as `ip:e` from {table} where {array} is not null");
    values[position] = format!("{alias}.`ip:e`");
    Some(format!(
        "straight_join lateral ({distinct}) as {alias} on true"
    ))
}

/// Returns a FROM clause with the rows in `start` and all their ancestors.
///
/// Each step of the walk carries a *trail* of the rows that it has passed, and the walk ends where
/// a row would come again.
fn walk_up(node: &Node, step: &Join, start: &str) -> String {
    let table = sql::table(&node.table);
    let id = sql::columns(&step.own);
    let current_names = aliases("at", id.len());
    let next_names = aliases("up", id.len());
    let current = list(&current_names);
    let next = list(&next_names);

    // Each step passes on the key's position, and the parent's columns that the node reads.
    let mut carried = vec![POSITION.to_owned()];
    for (position, _) in node.parent_columns() {
        carried.push(MySqlSyntax.reference(position));
    }
    let carried = list(carried);

    let id_texts = list(MySqlSyntax.key_texts(&step.own));
    let mark = format!("cast(json_array({id_texts}) as char)");
    let id_and_next = format!("{}, {}", list(&id), list(sql::columns(&step.other)));
    let is_next = sql::equal(&id, &next_names);
    let first_rows = format!("select {carried}, 0, json_array({mark}), {id_and_next} from {start}");
    let further_rows = format!(
        "select {carried}, `ip:depth` + 1, json_array_append(`ip:trail`, '$', {mark}), \
         {id_and_next} from `ip:walk` straight_join {table} on {is_next} \
         where not ({mark} member of (`ip:trail`))"
    );

    // The limit keeps the subquery apart. If MySQL merged it into a lateral subquery, every parent
    // would get the walk of the first parent.
    let is_current = sql::equal(&id, &current_names);
    format!(
        "(with recursive `ip:walk` ({carried}, `ip:depth`, `ip:trail`, {current}, {next}) \
         as ({first_rows} union all {further_rows}) \
         select {carried}, `ip:depth`, {current} from `ip:walk` limit {NO_LIMIT}) as `ip:line` \
         straight_join {table} on {is_current}"
    )
}
