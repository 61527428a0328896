//! MySQL's wording of the FROM and WHERE clauses that find an entry's rows.
//!
//! MySQL cannot tell how many keys there are, so every join says which side leads.

use crate::{
    document::{
        plan::{Column, Join, Node, Plan},
        types::{Kind, Type},
    },
    source::{
        mysql::{
            expressions::{functions, tokens},
            sql::{
                self, MySqlSyntax, NO_LIMIT, POSITION, aliased, aliases, identifier, list,
                where_clause,
            },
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
            Given::Keys => passed_keys(plan, index),
            Given::ParentRow => one_key(plan, index, &sql::columns(&parameters(plan, index))),
        };
        joined_to(plan, index, &keys)
    }

    fn has_row(&self, rows: NodeRows) -> String {
        let joined = rows.joined(Given::ParentRow);
        self.has_any(&rows.counting(joined, &ReferenceSet::new()))
    }

    /// It is a value and not EXISTS, which MySQL would turn into a join, in an order of its own.
    fn has_any(&self, from: &str) -> String {
        format!("(select 1 from {from} limit 1)")
    }

    fn typed(&self, value: &str, _: &Type) -> String {
        value.into()
    }

    fn list_of(&self, value: &str, ty: &Type) -> String {
        let element = types::element(ty, value);
        format!("coalesce(json_arrayagg({element}), json_array())")
    }

    fn totals(&self, child: NodeRows, aggregates: &[ChildOutput]) -> String {
        let mut cells = BoundSql::default();
        for ChildOutput { reference, output } in aggregates {
            let value = child.bind(&output.sql);
            let cell = format!("{} as {}", value.sql, self.reference(*reference));
            cells.push(&cell, &value.reads);
        }

        let from = to_aggregate(child, child.joined(Given::ParentRow), &cells.reads);
        format!(
            "(select {} from {from}) as `ip:totals{}`",
            cells.sql, child.index
        )
    }

    /// MySQL has no NULLS FIRST or NULLS LAST, so a term of ours sorts the nulls first.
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
        format!(" limit {}", limit.map_or(NO_LIMIT, |limit| limit as u64))
    }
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

/// Returns a subquery with a row for each key that was passed.
pub fn passed_keys(plan: &Plan, index: usize) -> String {
    sql::given(&parameters(plan, index), &key_names(plan, index))
}

/// Returns a subquery with the one key that the enclosing query has in hand, as `ip:each`.
pub fn each_key(plan: &Plan, index: usize) -> String {
    let names = key_names(plan, index);
    let values: Vec<_> = names
        .iter()
        .map(|name| format!("`ip:each`.{name}"))
        .collect();
    one_key(plan, index, &values)
}

/// Returns a FROM clause for aggregates that read these references. `joined` has the rows of one key
/// or of one parent row, which are sorted if that matters.
pub fn to_aggregate(rows: NodeRows, joined: String, reads: &ReferenceSet) -> String {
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

/// Returns the names of a key's parts: its join values, and the parent's columns that the node reads.
fn key_names(plan: &Plan, index: usize) -> Vec<String> {
    let mut names = aliases("k", plan.key_columns(index).len());
    for (position, _) in plan.nodes[index].parent_columns() {
        names.push(MySqlSyntax.reference(position));
    }
    names
}

fn one_key(plan: &Plan, index: usize, values: &[String]) -> String {
    let parts = aliased(values, &key_names(plan, index));
    format!("(select {parts}, 1 as {POSITION})")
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

/// Pairs each row of the subquery `keys` with the node's rows, whether or not they count.
pub fn joined_to(plan: &Plan, index: usize, keys: &str) -> String {
    let node = &plan.nodes[index];
    let (table, keys) = (sql::table(&node.table), format!("{keys} as `ip:keys`"));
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
        .map(|(at, _)| format!(", {}", MySqlSyntax.reference(at)))
        .collect();
    let mark = format!(
        "cast(json_array({}) as char)",
        list(MySqlSyntax.key_texts(&step.own))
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
