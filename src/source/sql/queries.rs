//! The statements that read a batch of documents: plain rows, with one query for each entry.
//!
//! Each row begins with the position of the key that it matched, counted from 1. The cells after
//! that are in the order in which `document::assemble` takes them:
//!
//! 1. For the root only: the id, the time by which the row expires, and the routing columns.
//! 2. The node's fields, or its value.
//! 3. For each child that shows in the document, the key by which the row asks for the child's
//!    rows.

use super::{
    rows::{Given, NodeRows, RowSyntax},
    stored::{BoundSql, ReferenceSet},
    syntax::Syntax,
};
use crate::{
    document::{
        plan::{Column, Node, Plan},
        types::Type,
    },
    source::{statements::Query, text::list},
};

/// How one dialect words the parts of those statements.
pub trait QuerySyntax: RowSyntax {
    /// Returns what the parts of a node's keys are passed as.
    fn parameters(&self, plan: &Plan, index: usize) -> Vec<Column>;

    /// Returns SQL for the text from which the indexer makes a value's JSON.
    fn cell(&self, value: &str, ty: &Type) -> String;

    /// Returns SQL for a date as the seconds since 1970.
    fn seconds_since_1970(&self, date: &Column) -> String;

    /// Chooses the form of a node's query, by how many rows each key may have and in what order.
    fn select_rows(&self, query: &RowQuery) -> String;

    /// Returns the query for a node's aggregates. Position 0 has their values for no rows.
    fn select_aggregates(&self, rows: NodeRows) -> String;
}

/// The parts of the query for a node's rows.
pub struct RowQuery<'a> {
    syntax: &'a dyn Syntax,
    pub node: &'a Node,
    /// The select list after the position, with a name for each cell.
    pub cells: String,
    /// The list of those names.
    names: String,
    pub from: String,
    pub order: String,
}

impl RowQuery<'_> {
    /// Returns a query for all the rows, in no particular order.
    pub fn unsorted(&self) -> String {
        let position = self.syntax.position();
        format!("select {position}, {} from {}", self.cells, self.from)
    }

    /// Returns a query for all the rows, key by key and in the node's order.
    pub fn sorted(&self) -> String {
        format!("{} order by {}", self.unsorted(), self.order)
    }

    /// Returns a query for the first rows of each key.
    pub fn first_of_each_key(&self, limit: i32) -> String {
        let position = self.syntax.position();
        let rank = self.syntax.alias("rank");
        let Self {
            cells,
            names,
            from,
            order,
            ..
        } = self;
        format!(
            "select {position}, {names} from (select {position}, {cells}, \
             row_number() over (partition by {position} order by {order}) as {rank} \
             from {from}) as ranked where {rank} <= {limit} order by {position}, {rank}"
        )
    }
}

/// Returns a plan's queries, every parent's before its children's. A hidden entry has none, since
/// it is read inside the queries that need it.
pub fn all(syntax: &dyn QuerySyntax, plan: &Plan) -> Vec<Query> {
    let mut queries = Vec::new();
    for index in 0..plan.nodes.len() {
        if index == 0 || plan.shows_rows(index) {
            queries.push(Query {
                node: index,
                aggregates: false,
                sql: syntax.select_rows(&row_query(syntax, plan, index)),
                parameters: syntax.parameters(plan, index),
            });
        }
        if plan.shows_aggregates(index) {
            queries.push(Query {
                node: index,
                aggregates: true,
                sql: syntax.select_aggregates(NodeRows::new(syntax, plan, index)),
                parameters: syntax.parameters(plan, index),
            });
        }
    }
    queries
}

/// Returns a query for the root's own cells, in the rows that exist and count.
pub fn present(syntax: &dyn QuerySyntax, plan: &Plan) -> String {
    let root = NodeRows::new(syntax, plan, 0);
    let from = root.counting(root.joined(Given::Keys), &ReferenceSet::new());
    select_root_cells(syntax, plan, &from)
}

/// Returns a query for the root's own cells, in the rows that exist, whether or not they count.
pub fn existing(syntax: &dyn QuerySyntax, plan: &Plan) -> String {
    select_root_cells(syntax, plan, &syntax.joined(plan, 0, Given::Keys))
}

/// Returns a query that gives a row if a row of the root counts, and has a null in its id.
pub fn row_without_id(syntax: &dyn QuerySyntax, plan: &Plan) -> String {
    let root = NodeRows::new(syntax, plan, 0);
    let nulls: Vec<String> = plan
        .id
        .iter()
        .map(|column| format!("{} is null", syntax.column(column)))
        .collect();
    let rows = format!(
        "(select * from {} where {}) as {}",
        syntax.rows_of(root.node),
        nulls.join(" or "),
        syntax.identifier(&root.node.table.name)
    );
    let from = root.counting(rows, &ReferenceSet::new());
    format!("select '' from {from} limit 1")
}

/// A value that makes a difference to a row's part of the document.
pub struct ShownValue<'a> {
    /// The value's SQL, as a plan stores it.
    pub sql: String,
    pub ty: &'a Type,
}

/// Returns a node's own values, and those that find its children. Rows that agree on all of them
/// look the same, so a table with no key is sorted by them.
pub fn shown_values<'a>(syntax: &dyn Syntax, plan: &'a Plan, index: usize) -> Vec<ShownValue<'a>> {
    let node = &plan.nodes[index];

    let mut shown = Vec::new();
    for output in node.fields.iter().chain(&node.value) {
        shown.push(ShownValue {
            sql: output.sql.clone(),
            ty: &output.ty,
        });
    }
    for child in plan.visible_children(index) {
        let read_by_child = plan.nodes[child].parent_columns().map(|(_, column)| column);
        for column in plan.key_columns(child).iter().chain(read_by_child) {
            shown.push(ShownValue {
                sql: syntax.column(column),
                ty: &column.ty,
            });
        }
    }
    shown
}

fn select_root_cells(syntax: &dyn QuerySyntax, plan: &Plan, from: &str) -> String {
    let cells = list(root_cells(syntax, plan));
    format!("select {}, {cells} from {from}", syntax.position())
}

fn root_cells(syntax: &dyn QuerySyntax, plan: &Plan) -> Vec<String> {
    let mut cells = syntax.key_texts(&plan.id);
    if let Some(expiry) = &plan.retention {
        cells.push(syntax.seconds_since_1970(&expiry.column));
    }
    cells.extend(syntax.key_texts(plan.routing_columns()));
    cells
}

/// Returns the key by which a row asks for a child's rows. Parents share those rows only if they
/// agree on all that the child reads of them.
fn child_key_cells(syntax: &dyn QuerySyntax, plan: &Plan, child: usize) -> Vec<String> {
    let mut cells = syntax.key_texts(plan.key_columns(child));
    for (_, column) in plan.nodes[child].parent_columns() {
        cells.push(syntax.nullable(column));
    }
    cells
}

fn row_query<'a>(syntax: &'a dyn QuerySyntax, plan: &'a Plan, index: usize) -> RowQuery<'a> {
    let rows = NodeRows::new(syntax, plan, index);
    let BoundSql {
        sql: order,
        mut reads,
    } = rows.order();

    let mut cells = Vec::new();
    if index == 0 {
        cells.extend(root_cells(syntax, plan));
    }
    for output in rows.node.fields.iter().chain(&rows.node.value) {
        let value = rows.bind(&output.sql);
        cells.push(syntax.cell(&value.sql, &output.ty));
        reads.extend(value.reads);
    }
    for child in plan.visible_children(index) {
        cells.extend(child_key_cells(syntax, plan, child));
    }

    // Without a name of ours, `id::text` would be named id, and ORDER BY would sort the text.
    let mut names = Vec::new();
    for (cell, number) in cells.iter_mut().zip(1..) {
        let name = syntax.alias(&format!("c{number}"));
        *cell += &format!(" as {name}");
        names.push(name);
    }

    RowQuery {
        syntax,
        node: rows.node,
        cells: list(cells),
        names: list(names),
        from: rows.counting(rows.joined(Given::Keys), &reads),
        order,
    }
}
