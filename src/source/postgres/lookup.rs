//! The statements that lead from changed rows, up through their parents, to document ids. They ignore `where`.

use super::{
    arrays,
    sql::{self, aliases, collated, each_alias, identifier, names},
};
use crate::{
    document::{
        plan::{Column, Plan, TableName},
        types::Type,
    },
    source::statements::{Lookup, distinct_reads},
};

pub fn all(plan: &Plan) -> Vec<Lookup> {
    let spelt_as_ids = |links: &[Column]| {
        links
            .iter()
            .zip(&plan.id)
            .all(|(link, id)| link.ty == id.ty && link.ty.has_one_spelling())
    };
    let mut root = Lookup::by(0, &plan.nodes[0].table, &plan.id);
    if !spelt_as_ids(&plan.id) {
        root.sql = Some(format!(
            "select {} from {} as given({})",
            sql::texts(&plan.id),
            sql::unnest(&plan.id),
            names(&plan.id)
        ));
    }
    let mut lookups = vec![root];
    lookups.extend(for_routes(plan));
    for (index, node) in plan.nodes.iter().enumerate().skip(1) {
        let join = node.parent_join();
        let nearest = node
            .through
            .as_ref()
            .map_or(&node.table, |junction| &junction.table);
        let mut to_parent = Lookup::by(index, nearest, &join.own);
        if node.parent != Some(0) || join.other != plan.id || !spelt_as_ids(&to_parent.links) {
            to_parent.sql = Some(from_parent_link(plan, index, to_parent.given()));
        }
        lookups.push(to_parent);
        if node.through.is_some() {
            let to_junction = Lookup::by(index, &node.table, &node.join.own);
            lookups.push(Lookup {
                sql: Some(from_own_link(plan, index, to_junction.given())),
                ..to_junction
            });
        }
        if let Some(step) = &node.ancestors {
            let downwards = Lookup::by(index, &node.table, &step.own);
            let below = own_links(plan, index, &arrays::among(&step.other, &downwards.given()));
            lookups.push(Lookup {
                sql: Some(from_own_link(plan, index, below)),
                ..downwards
            });
        }
    }
    lookups
}

/// PostgreSQL spells the values, so that a route from an event is the very text that a read gave.
fn for_routes(plan: &Plan) -> Option<Lookup> {
    let values = [&plan.id[..], &plan.routing.as_ref()?.columns].concat();
    let (table, columns) = (&plan.nodes[0].table, distinct_reads(&values));
    let evaluation = format!(
        "select {} from {}",
        sql::list(values.iter().map(sql::nullable)),
        as_rows(table, &columns)
    );
    Some(Lookup {
        inputs: as_text(&columns),
        columns,
        evaluation: Some(evaluation),
        is_for_routes: true,
        ..Lookup::by(0, table, &plan.id)
    })
}

fn as_text(columns: &[Column]) -> Vec<Column> {
    columns
        .iter()
        .map(|column| Column::new(&column.name, Type::builtin("text")))
        .collect()
}

/// Events' values as rows of their table, so that an expression over it can be computed.
fn as_rows(table: &TableName, columns: &[Column]) -> String {
    let parts = each_alias("k", columns.len());
    let values = parts
        .iter()
        .zip(columns)
        .map(|(part, column)| sql::from_nullable(part, column));
    format!(
        "(select {} from {} as \"ip:keys\"({})) as {}({})",
        sql::list(values),
        sql::unnest(&as_text(columns)),
        sql::list(&parts),
        identifier(&table.name),
        names(columns)
    )
}

impl Lookup {
    /// Goes as far as the links, which are the values of `side`.
    fn by(node: usize, table: &TableName, side: &[Column]) -> Self {
        let links = side
            .iter()
            .map(|column| Column::new(&column.name, column.ty.element()))
            .collect();
        let mut lookup = Self {
            node,
            table: table.clone(),
            columns: side.into(),
            evaluation: None,
            inputs: Vec::new(),
            links,
            sql: None,
            is_for_routes: false,
        };
        if side
            .iter()
            .any(|column| column.computed.is_some() || column.ty.array)
        {
            lookup.columns = distinct_reads(side);
            lookup.inputs = as_text(&lookup.columns);
            let aliases = each_alias("l", side.len());
            lookup.evaluation = Some(format!(
                "select {} from (select {} from {}) as \"ip:links\"({})",
                sql::list(aliases.iter().map(|link| format!("{link}::text"))),
                arrays::elements(side),
                as_rows(table, &lookup.columns),
                sql::list(&aliases)
            ));
        }
        lookup
    }

    fn given(&self) -> String {
        format!("select * from {}", sql::unnest(&self.links))
    }

    /// Selects what an event would give, in the rows that have the given values of `key`.
    pub(super) fn values_by(&self, key: &[Column]) -> String {
        let values = match self.evaluation {
            Some(_) => sql::list(self.columns.iter().map(sql::nullable)),
            None => sql::texts(&self.columns),
        };
        format!(
            "select {values} from {} where ({}) in (select * from {})",
            self.table.sql(),
            names(key),
            sql::unnest(key)
        )
    }
}

/// Selects the join values of a node's rows that meet `condition`, and of all rows that have them as ancestors.
fn own_links(plan: &Plan, index: usize, condition: &str) -> String {
    let node = &plan.nodes[index];
    let (table, own) = (node.table.sql(), arrays::elements(&node.join.own));
    let Some(step) = &node.ancestors else {
        return format!("select {own} from {table} where {condition}");
    };
    let (id, at, links) = (
        names(&step.own),
        aliases("at", step.own.len()),
        aliases("link", node.join.own.len()),
    );
    format!(
        "with recursive \"ip:below\"({at}, {links}) as (select {id}, {own} from {table} where {condition} \
         union select {id}, {own} from \"ip:below\" join {table} on ({}) = ({at})) select {links} from \"ip:below\"",
        collated(&step.other)
    )
}

/// `links` selects values of the node's own join columns.
fn from_own_link(plan: &Plan, index: usize, links: String) -> String {
    let node = &plan.nodes[index];
    let links = match &node.through {
        Some(junction) => {
            let (near, far) = (
                arrays::elements(&junction.join.own),
                arrays::among(&node.join.other, &links),
            );
            format!("select {near} from {} where {far}", junction.table.sql())
        }
        None => links,
    };
    from_parent_link(plan, index, links)
}

/// `links` selects values to match with the parent's columns.
fn from_parent_link(plan: &Plan, index: usize, links: String) -> String {
    let node = &plan.nodes[index];
    let condition = arrays::among(&node.parent_join().other, &links);
    match node.parent {
        None | Some(0) => {
            format!(
                "select {} from {} where {condition}",
                sql::texts(&plan.id),
                plan.nodes[0].table.sql()
            )
        }
        Some(parent) => from_own_link(plan, parent, own_links(plan, parent, &condition)),
    }
}
