//! The statements that a dialect makes of a plan. They take their keys as `snapshot::Read` passes them.

use crate::document::plan::{Column, Node, Output, Plan, TableName, Target};

/// Reads one entry's rows or aggregates. Each result begins with the position of the key that it matched, from 1.
pub struct Query {
    pub node: usize,
    pub aggregates: bool,
    pub sql: String,
    /// What the parts of its keys are passed as.
    pub parameters: Vec<Column>,
}

/// In an order that reads every parent before its children. A hidden entry is read inside the queries that need it.
pub(super) fn queries(
    plan: &Plan,
    rows: fn(&Plan, usize) -> String,
    aggregates: fn(&Plan, usize) -> String,
    parameters: fn(&Plan, usize) -> Vec<Column>,
) -> Vec<Query> {
    let mut queries = Vec::new();
    for node in 0..plan.nodes.len() {
        let query = |aggregates, sql| Query {
            node,
            aggregates,
            sql,
            parameters: parameters(plan, node),
        };
        if node == 0 || plan.shows_rows(node) {
            queries.push(query(false, rows(plan, node)));
        }
        if plan.shows_aggregates(node) {
            queries.push(query(true, aggregates(plan, node)));
        }
    }
    queries
}

/// What some SQL of a node reads of one child. Each output has the position of its reference among the node's.
#[derive(Default)]
pub(super) struct ChildReads<'a> {
    pub fields: Vec<(usize, &'a Output)>,
    pub aggregates: Vec<(usize, &'a Output)>,
}

impl<'a> ChildReads<'a> {
    /// `is_read` says whether that SQL has the reference at a position.
    pub fn of(node: &Node, of: &'a Node, is_read: impl Fn(usize) -> bool) -> Self {
        let mut reads = Self::default();
        for (at, reference) in node
            .references
            .iter()
            .enumerate()
            .filter(|(at, _)| is_read(*at))
        {
            let (list, output) = match &reference.target {
                Target::Field { child, name } if *child == of.name => (
                    &mut reads.fields,
                    of.fields
                        .iter()
                        .chain(&of.value)
                        .find(|output| output.name == *name),
                ),
                Target::Aggregate { child, name } if *child == of.name => (
                    &mut reads.aggregates,
                    of.aggregates.iter().find(|output| output.name == *name),
                ),
                _ => continue,
            };
            list.extend(output.map(|output| (at, output)));
        }
        reads
    }
}

/// One way in which a table's rows reach documents.
#[derive(Debug)]
pub struct Lookup {
    pub node: usize,
    pub table: TableName,
    /// The columns whose old and new values are taken from an event.
    pub columns: Vec<Column>,
    /// Turns those values, of which a null counts too, into links. `None` when they are the links.
    pub evaluation: Option<String>,
    /// What the evaluation's values are passed as.
    pub inputs: Vec<Column>,
    /// The values by which a row joins its parent, or the root's id.
    pub links: Vec<Column>,
    /// Turns links into ids. `None` when they are the ids.
    pub sql: Option<String>,
    /// Its evaluation gives an id with the values of the routing columns, and leads nowhere else.
    pub is_for_routes: bool,
}

/// The columns that these values are made from, each once.
pub(super) fn distinct_reads(values: &[Column]) -> Vec<Column> {
    let mut reads: Vec<_> = values.iter().flat_map(Column::reads).cloned().collect();
    reads.sort_by(|a, b| a.name.cmp(&b.name));
    reads.dedup_by(|a, b| a.name == b.name);
    reads
}
