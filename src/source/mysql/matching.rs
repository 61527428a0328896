//! The FROM and WHERE clauses that find an entry's rows. What its expressions read of a child is a lateral subquery.
//!
//! MySQL cannot tell how many keys there are, so every join says which side leads.

use super::{
    functions,
    sql::{self, NO_LIMIT, POSITION, aliased, aliases, identifier, list, where_clause},
    tokens, types,
};
use crate::{
    api::Shape,
    document::{
        plan::{Column, Join, Node, Output, Plan},
        types::Kind,
    },
    source::statements::ChildReads,
};

/// Whose rows are to be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Given {
    /// Those of the keys that were passed.
    Keys,
    /// Those of the one key that the enclosing query has in hand, under the alias `ip:each`.
    EachKey,
    /// Those of the row that the enclosing query has in hand.
    ParentRow,
}

/// What the parts of a node's keys are passed as.
pub fn parameters(plan: &Plan, index: usize) -> Vec<Column> {
    let read = plan.nodes[index]
        .parent_columns()
        .map(|(_, column)| sql::as_nullable(column));
    plan.key_columns(index)
        .iter()
        .cloned()
        .chain(read)
        .collect()
}

/// A subquery with a row for each key: its join values, the parent's columns that the node reads, and its position.
pub fn keys(plan: &Plan, index: usize, given: Given) -> String {
    let (node, parameters) = (&plan.nodes[index], parameters(plan, index));
    let mut names = aliases("k", plan.key_columns(index).len());
    names.extend(node.parent_columns().map(|(at, _)| sql::reference(at)));
    let values = match given {
        Given::Keys => return sql::given(&parameters, &names),
        Given::EachKey => names
            .iter()
            .map(|name| format!("`ip:each`.{name}"))
            .collect(),
        Given::ParentRow => sql::columns(&parameters),
    };
    format!("(select {}, 1 as {POSITION})", aliased(&values, &names))
}

/// Joins the rows of `found` to those of `leading`. `own` and `other` are the SQL for their sides of the join.
fn link(
    leading: &str,
    found: &str,
    join: &Join,
    mut own: Vec<String>,
    mut other: Vec<String>,
    alias: &str,
) -> String {
    // An element that is there twice still joins once.
    let spread = |side: &[Column], values: &mut [String]| {
        let at = side.iter().position(|column| column.ty.array)?;
        let (rows, element) = sql::elements(&values[at], &side[at].ty, "`ip:all`");
        // Without the condition, MySQL can overlook that the subquery depends on the row, and compute it only once.
        let distinct = format!(
            "select distinct {element} as `ip:e` from {rows} where {} is not null",
            values[at]
        );
        values[at] = format!("{alias}.`ip:e`");
        Some(format!(
            "straight_join lateral ({distinct}) as {alias} on true"
        ))
    };
    // No index finds an array by another table's value, so that table is read once for all the keys.
    if let Some(elements) = spread(&join.own, &mut own) {
        // Parentheses take two tables at least.
        let leading = format!(
            "({leading} straight_join (select 1) as {} on true)",
            alias.replace("ip:", "ip:beside-")
        );
        return format!(
            "{found} {elements} straight_join {leading} on {}",
            sql::equal(&own, &other)
        );
    }
    let elements = spread(&join.other, &mut other).unwrap_or_default();
    format!(
        "{leading} {elements} straight_join {found} on {}",
        sql::equal(&own, &other)
    )
}

/// Pairs each key's position with the node's rows, whether or not they count.
pub fn joined(plan: &Plan, index: usize, given: Given) -> String {
    let node = &plan.nodes[index];
    let (table, keys) = (
        sql::table(&node.table),
        format!("{} as `ip:keys`", keys(plan, index, given)),
    );
    let key_names = aliases("k", plan.key_columns(index).len());
    let to_table = |leading: &str, other| {
        link(
            leading,
            &table,
            &node.join,
            sql::columns(&node.join.own),
            other,
            "`ip:any`",
        )
    };
    if index == 0 {
        format!(
            "{keys} straight_join {table} on {}",
            sql::equal(&sql::columns(&plan.id), &key_names)
        )
    } else if let Some(junction) = &node.through {
        let (near, far) = (
            aliases("p", key_names.len()),
            aliases("o", node.join.other.len()),
        );
        let rows = format!(
            "(select {}, {} from {}{}) as `ip:junction`",
            aliased(&sql::columns(&junction.join.own), &near),
            aliased(&sql::columns(&node.join.other), &far),
            sql::table(&junction.table),
            where_clause(junction.filter.iter().cloned().collect())
        );
        to_table(
            &link(&keys, &rows, &junction.join, near, key_names, "`ip:some`"),
            far,
        )
    } else if let Some(step) = &node.ancestors {
        walk(node, step, &to_table(&keys, key_names))
    } else {
        to_table(&keys, key_names)
    }
}

/// From the rows in `start` upwards, until a row would come again.
///
/// The limit keeps the subquery apart. Merged into a lateral one, it would give every parent the first one's walk.
fn walk(node: &Node, step: &Join, start: &str) -> String {
    let (table, id) = (sql::table(&node.table), sql::columns(&step.own));
    let (at, next) = (aliases("at", id.len()), aliases("up", id.len()));
    let read: String = node
        .parent_columns()
        .map(|(at, _)| format!(", {}", sql::reference(at)))
        .collect();
    let mark = format!(
        "cast(json_array({}) as char)",
        list(sql::key_texts(&step.own))
    );
    let both = format!("{}, {}", list(&id), list(sql::columns(&step.other)));
    format!(
        "(with recursive `ip:walk` ({POSITION}{read}, `ip:depth`, `ip:trail`, {}, {}) as (\
         select {POSITION}{read}, 0, json_array({mark}), {both} from {start} \
         union all select {POSITION}{read}, `ip:depth` + 1, json_array_append(`ip:trail`, '$', {mark}), {both} \
         from `ip:walk` straight_join {table} on {} where not ({mark} member of (`ip:trail`))) \
         select {POSITION}{read}, `ip:depth`, {0} from `ip:walk` limit {NO_LIMIT}) as `ip:line` straight_join {table} on {}",
        list(&at),
        list(&next),
        sql::equal(&id, &next),
        sql::equal(&id, &at)
    )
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
            ChildReads::of(node, of, |at| reader.contains(&sql::reference(at)));
        if !fields.is_empty() {
            from += &format!(
                " left join lateral ({}) as `ip:fields{child}` on true",
                child_fields(plan, child, &fields)
            );
        }
        if !aggregates.is_empty() {
            let cells =
                list(aggregates.iter().map(|(at, output)| {
                    format!("{} as {}", value(of, output), sql::reference(*at))
                }));
            let rows = to_aggregate(plan, child, Given::ParentRow, &cells);
            from += &format!(
                " left join lateral (select {cells} from {rows}) as `ip:totals{child}` on true"
            );
        }
    }
    from + &where_clause(conditions)
}

pub fn value(node: &Node, output: &Output) -> String {
    sql::bind(&node.references, &output.sql)
}

/// One row: the child's values, or JSON arrays of them if it is a list.
fn child_fields(plan: &Plan, index: usize, outputs: &[(usize, &Output)]) -> String {
    let node = &plan.nodes[index];
    // ORDER BY prefers the select list's names, so these must differ from those of the child's own references.
    let values = list(
        outputs
            .iter()
            .map(|(at, output)| format!("{} as `ip:c{at}`", value(node, output))),
    );
    let order = order(node);
    let source = rows(plan, index, Given::ParentRow, &format!("{values} {order}"));
    let limit = if node.shape == Shape::List {
        node.limit.map_or(NO_LIMIT, |limit| limit as u64)
    } else {
        1
    };
    let cell = |(at, output): &(usize, &Output)| {
        let (value, name) = (format!("`ip:c{at}`"), sql::reference(*at));
        match node.shape {
            Shape::List => {
                format!(
                    "coalesce(json_arrayagg({}), json_array()) as {name}",
                    types::element(&output.ty, &value)
                )
            }
            _ => format!("{value} as {name}"),
        }
    };
    format!(
        "select {} from (select {values} from {source} order by {order} limit {limit}) as `ip:rows`",
        list(outputs.iter().map(cell))
    )
}

/// Whether an aggregate can give another result for the same rows in another order: a concatenation, a sum of floats,
/// or the least of two texts that are equal and spelt otherwise.
pub fn aggregates_need_order(node: &Node) -> bool {
    node.aggregates.iter().any(|output| {
        let is_exact = matches!(
            output.ty.kind,
            Kind::Integer | Kind::Unsigned | Kind::Boolean | Kind::Date
        ) || types::is_decimal(&output.ty);
        let rounds = |word: &String| {
            word == "cast"
                || word == "convert"
                || tokens::is_among(word, functions::ORDERED_AGGREGATES)
        };
        output.ty.array || !is_exact || tokens::words(&output.sql).iter().any(rounds)
    })
}

/// The rows of one key or of one parent row, sorted if that matters.
pub fn to_aggregate(plan: &Plan, index: usize, given: Given, aggregates: &str) -> String {
    let node = &plan.nodes[index];
    if !aggregates_need_order(node) {
        return rows(plan, index, given, aggregates);
    }
    let own = plan
        .table(&node.table)
        .into_iter()
        .flat_map(|table| table.columns.keys())
        .map(|name| identifier(name));
    let is_read = |name: &String| {
        node.aggregates
            .iter()
            .any(|output| value(node, output).contains(name))
    };
    let others = (0..node.references.len())
        .map(sql::reference)
        .filter(is_read);
    let (columns, order) = (list(own.chain(others)), order(node));
    let source = rows(plan, index, given, &format!("{columns} {order}"));
    format!(
        "(select {columns} from {source} order by {order} limit {NO_LIMIT}) as {}",
        identifier(&node.table.name)
    )
}

pub fn order(node: &Node) -> String {
    let mut terms = vec![POSITION.to_owned()];
    terms.extend(node.ancestors.iter().map(|_| "`ip:depth` desc".into()));
    for term in node
        .order
        .iter()
        .map(|term| sql::bind(&node.references, term))
    {
        // MySQL has no NULLS FIRST or NULLS LAST of its own.
        let nulls = [(" nulls first", "desc"), (" nulls last", "asc")];
        match nulls
            .iter()
            .find_map(|(ending, way)| Some((term.strip_suffix(ending)?, way)))
        {
            Some((term, way)) => {
                let value = term.trim_end_matches(" asc").trim_end_matches(" desc");
                terms.push(format!("{value} is null {way}, {term}"));
            }
            None => terms.push(term),
        }
    }
    list(terms)
}

pub fn filter(node: &Node) -> Option<String> {
    node.filter
        .as_ref()
        .map(|filter| sql::bind(&node.references, filter))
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
    any(&rows(plan, index, Given::ParentRow, ""))
}

/// As a value and not by EXISTS, which MySQL would turn into a join, in an order of its own.
pub fn any(from: &str) -> String {
    format!("(select 1 from {from} limit 1)")
}
