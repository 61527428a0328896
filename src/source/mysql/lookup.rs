//! The statements that lead from changed rows, up through their parents, to document ids. They ignore `where`.

use super::{
    sql::{self, aliased, aliases, identifier, list},
    types,
};
use crate::{
    document::plan::{Column, Plan, TableName},
    source::statements::{Lookup, distinct_reads},
};

/// A subquery that gives values of one side of a join, as `ip:l1` and so on.
struct Links(String);

pub fn all(plan: &Plan) -> Vec<Lookup> {
    let mut root = by(0, &plan.nodes[0].table, &plan.id);
    if !plan
        .id
        .iter()
        .all(|column| types::is_spelt_in_events(&column.ty))
    {
        root.sql = Some(format!(
            "select {} from {}",
            list(sql::key_texts(&plan.id)),
            as_rows(&root.table, &plan.id)
        ));
    }
    let is_spelt_as_id = |(link, id): (&Column, &Column)| {
        link.ty == id.ty && types::has_one_spelling(&id.ty) && types::is_spelt_in_events(&id.ty)
    };
    let mut lookups = vec![root];
    lookups.extend(for_routes(plan));
    for (index, node) in plan.nodes.iter().enumerate().skip(1) {
        let join = node.parent_join();
        let nearest = node
            .through
            .as_ref()
            .map_or(&node.table, |junction| &junction.table);
        let mut to_parent = by(index, nearest, &join.own);
        if node.parent != Some(0)
            || join.other != plan.id
            || !join.own.iter().zip(&plan.id).all(is_spelt_as_id)
        {
            to_parent.sql = Some(from_parent_link(plan, index, given(&to_parent)));
        }
        lookups.push(to_parent);
        if node.through.is_some() {
            let to_junction = by(index, &node.table, &node.join.own);
            lookups.push(Lookup {
                sql: Some(from_own_link(plan, index, given(&to_junction))),
                ..to_junction
            });
        }
        if let Some(step) = &node.ancestors {
            let downwards = by(index, &node.table, &step.own);
            let below = own_links(
                plan,
                index,
                &among(&node.table, &step.other, &given(&downwards)),
            );
            lookups.push(Lookup {
                sql: Some(from_own_link(plan, index, below)),
                ..downwards
            });
        }
    }
    lookups
}

/// MySQL spells the values, so that a route from an event is the very text that a read gave.
fn for_routes(plan: &Plan) -> Option<Lookup> {
    let values = [&plan.id[..], &plan.routing.as_ref()?.columns].concat();
    let (table, columns) = (&plan.nodes[0].table, distinct_reads(&values));
    let evaluation = format!(
        "select {} from {}",
        list(values.iter().map(sql::nullable)),
        as_rows(table, &columns)
    );
    let inputs = columns.iter().map(sql::as_nullable).collect();
    Some(Lookup {
        columns,
        inputs,
        evaluation: Some(evaluation),
        is_for_routes: true,
        ..by(0, table, &plan.id)
    })
}

/// Events' values as rows of their table, so that an expression over it can be computed.
fn as_rows(table: &TableName, columns: &[Column]) -> String {
    format!(
        "{} as {}",
        sql::given(columns, &sql::columns(columns)),
        identifier(&table.name)
    )
}

/// Goes as far as the links, which are the values of `side`.
fn by(node: usize, table: &TableName, side: &[Column]) -> Lookup {
    let links: Vec<_> = side
        .iter()
        .map(|column| Column::new(&column.name, types::of_element(&column.ty)))
        .collect();
    let (mut columns, mut inputs, mut evaluation) = (side.to_vec(), Vec::new(), None);
    if side
        .iter()
        .any(|column| column.computed.is_some() || column.ty.array)
    {
        columns = distinct_reads(side);
        inputs = columns.iter().map(sql::as_nullable).collect();
        let (from, values) = spread(&as_rows(table, &columns), side, "`ip:own`");
        let texts = links
            .iter()
            .zip(&values)
            .map(|(link, value)| types::key_text(&link.ty, value));
        evaluation = Some(format!("select {} from {from}", list(texts)));
    }
    Lookup {
        node,
        table: table.clone(),
        columns,
        evaluation,
        inputs,
        links,
        sql: None,
        is_for_routes: false,
    }
}

/// Gives `from` with a row for each element of the side's array, if it has one, and the SQL for the side's values.
fn spread(from: &str, side: &[Column], alias: &str) -> (String, Vec<String>) {
    let mut values = sql::columns(side);
    let Some(at) = side.iter().position(|column| column.ty.array) else {
        return (from.into(), values);
    };
    let (rows, element) = sql::elements(&values[at], &side[at].ty, alias);
    values[at] = element;
    (format!("{from} straight_join {rows} on true"), values)
}

fn given(lookup: &Lookup) -> Links {
    Links(sql::given(&lookup.links, &aliases("l", lookup.links.len())))
}

/// The distinct values of `side` in the rows of `from`.
fn select(side: &[Column], from: &str) -> Links {
    let (from, values) = spread(from, side, "`ip:own`");
    // The other side may tell apart two texts that are equal on this one.
    let loose = side
        .iter()
        .zip(&values)
        .filter(|(column, _)| !types::has_one_spelling(&column.ty));
    let bytes: String = loose
        .zip(1..)
        .map(|((_, value), n)| format!(", cast({value} as binary) as `ip:b{n}`"))
        .collect();
    Links(format!(
        "(select distinct {}{bytes} from {from})",
        aliased(&values, &aliases("l", side.len()))
    ))
}

/// A FROM clause with the table's rows whose `side` is among the links.
fn among(table: &TableName, side: &[Column], links: &Links) -> String {
    let (rows, values) = spread(&sql::table(table), side, "`ip:other`");
    let linked: Vec<_> = aliases("l", side.len())
        .iter()
        .map(|name| format!("`ip:links`.{name}"))
        .collect();
    let (links, condition) = (
        format!("{} as `ip:links`", links.0),
        sql::equal(&values, &linked),
    );
    match side.iter().any(|column| column.ty.array) {
        true => format!("{rows} straight_join {links} on {condition}"),
        false => format!("{links} straight_join {rows} on {condition}"),
    }
}

pub fn values_by(lookup: &Lookup, key: &[Column]) -> String {
    let values = match lookup.evaluation {
        Some(_) => lookup.columns.iter().map(sql::nullable).collect(),
        None => sql::key_texts(&lookup.columns),
    };
    let keys = Links(sql::given(key, &aliases("l", key.len())));
    format!(
        "select {} from {}",
        list(values),
        among(&lookup.table, key, &keys)
    )
}

/// The join values of a node's rows in `from`, and of all rows that have them as ancestors.
fn own_links(plan: &Plan, index: usize, from: &str) -> Links {
    let node = &plan.nodes[index];
    let Some(step) = &node.ancestors else {
        return select(&node.join.own, from);
    };
    let (table, id, at) = (
        sql::table(&node.table),
        sql::columns(&step.own),
        aliases("at", step.own.len()),
    );
    let below = format!(
        "(with recursive `ip:below` ({}) as (select {1} from {from} union select {1} from `ip:below` \
         straight_join {table} on {2}) select * from `ip:below`) as `ip:tree` straight_join {table} on {3}",
        list(&at),
        list(&id),
        sql::equal(&sql::columns(&step.other), &at),
        sql::equal(&id, &at)
    );
    select(&node.join.own, &below)
}

/// `links` has values of the node's own join columns.
fn from_own_link(plan: &Plan, index: usize, links: Links) -> String {
    let node = &plan.nodes[index];
    let links = match &node.through {
        Some(junction) => select(
            &junction.join.own,
            &among(&junction.table, &node.join.other, &links),
        ),
        None => links,
    };
    from_parent_link(plan, index, links)
}

/// `links` has values to match with the parent's columns.
fn from_parent_link(plan: &Plan, index: usize, links: Links) -> String {
    let (node, parent) = (&plan.nodes[index], plan.nodes[index].parent.unwrap_or(0));
    let from = among(&plan.nodes[parent].table, &node.parent_join().other, &links);
    match parent {
        0 => format!("select {} from {from}", list(sql::key_texts(&plan.id))),
        _ => from_own_link(plan, parent, own_links(plan, parent, &from)),
    }
}
