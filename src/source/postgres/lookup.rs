//! The statements that lead from changed rows, up through their parents, to document ids. They ignore `where`.

use super::sql::{self, aliases, collated, names};
use crate::document::plan::{Column, Join, Plan, TableName};

/// One way in which a table's rows reach documents.
#[derive(Debug)]
pub struct Route {
    pub table: TableName,
    /// The columns whose old and new values are taken from an event.
    pub columns: Vec<Column>,
    /// Turns those values into ids. `None` when they are the ids.
    pub sql: Option<String>,
}

pub fn routes(plan: &Plan) -> Vec<Route> {
    let given = |columns: &[Column]| format!("select * from {}", sql::unnest(columns));
    let spelt_as_ids =
        |columns: &[Column]| columns.iter().zip(&plan.id).all(|(c, id)| c.ty == id.ty && c.ty.has_one_spelling());
    let to_parent = |index: usize, table: &TableName, join: &Join| {
        let direct = plan.nodes[index].parent == Some(0) && join.other == plan.id && spelt_as_ids(&join.own);
        let sql = (!direct).then(|| from_parent_link(plan, index, given(&join.own)));
        Route { table: table.clone(), columns: join.own.clone(), sql }
    };
    let respell =
        format!("select {} from {} as given({})", sql::texts(&plan.id), sql::unnest(&plan.id), names(&plan.id));
    let root = plan.nodes[0].table.clone();
    let mut routes =
        vec![Route { table: root, columns: plan.id.clone(), sql: (!spelt_as_ids(&plan.id)).then_some(respell) }];
    for (index, node) in plan.nodes.iter().enumerate().skip(1) {
        let route = |columns: &[Column], links| Route {
            table: node.table.clone(),
            columns: columns.to_vec(),
            sql: Some(from_own_link(plan, index, links)),
        };
        match &node.through {
            Some(junction) => {
                routes.push(to_parent(index, &junction.table, &junction.join));
                routes.push(route(&node.join.own, given(&node.join.own)));
            }
            None => routes.push(to_parent(index, &node.table, &node.join)),
        }
        if let Some(step) = &node.ancestors {
            let just_below = format!("({}) in ({})", collated(&step.other), given(&step.own));
            routes.push(route(&step.own, own_links(plan, index, &just_below)));
        }
    }
    routes
}

impl Route {
    /// Selects the route's values in the rows that have the given values of `key`.
    pub fn values_by(&self, key: &[Column]) -> String {
        let (values, table) = (sql::texts(&self.columns), self.table.sql());
        format!("select {values} from {table} where ({}) in (select * from {})", names(key), sql::unnest(key))
    }
}

/// Selects the join values of a node's rows that meet `condition`, and of all rows that have them as ancestors.
fn own_links(plan: &Plan, index: usize, condition: &str) -> String {
    let node = &plan.nodes[index];
    let (table, own) = (node.table.sql(), names(&node.join.own));
    let Some(step) = &node.ancestors else { return format!("select {own} from {table} where {condition}") };
    let (id, at, links) = (names(&step.own), aliases("at", step.own.len()), aliases("link", node.join.own.len()));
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
            let (near, far) = (names(&junction.join.own), collated(&node.join.other));
            format!("select {near} from {} where ({far}) in ({links})", junction.table.sql())
        }
        None => links,
    };
    from_parent_link(plan, index, links)
}

/// `links` selects values to match with the parent's columns.
fn from_parent_link(plan: &Plan, index: usize, links: String) -> String {
    let node = &plan.nodes[index];
    let condition = format!("({}) in ({links})", collated(&node.parent_join().other));
    match node.parent {
        None | Some(0) => {
            format!("select {} from {} where {condition}", sql::texts(&plan.id), plan.nodes[0].table.sql())
        }
        Some(parent) => from_own_link(plan, parent, own_links(plan, parent, &condition)),
    }
}
