//! Follows the chosen links from each table to the key, and writes the chains down by names.
//!
//! A *route* is a path whose values are still written as a spec writes the sides of a join: each
//! is a column's name, or an expression in parentheses. The planner makes a path of each.

use super::{
    choice::Chosen,
    model::Model,
    rules::{Link, Target},
    value::{ItemId, Value},
};
use crate::{document::plan::TableName, source::sql::grammar::Grammar};

/// The most paths of one entry.
pub const MAX_PATHS: usize = 500;

/// See `Path`.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub table: TableName,
    pub values: Vec<String>,
    pub hops: Vec<RouteHop>,
    /// The positions of the parts of the key that the last values are.
    pub positions: Vec<usize>,
}

/// See `Hop`.
#[derive(Clone, Debug, PartialEq)]
pub struct RouteHop {
    pub table: TableName,
    pub matched: Vec<String>,
    /// The columns that identify a row, and then those that point at the row above.
    pub tree: Option<(Vec<String>, Vec<String>)>,
    pub values: Vec<String>,
}

/// The error for links that form more than [`MAX_PATHS`] routes.
pub struct TooManyPaths;

pub struct RouteWriter<'a> {
    pub model: &'a Model,
    pub grammar: &'a Grammar,
    pub chosen: &'a Chosen,
}

impl RouteWriter<'_> {
    /// Returns the routes from a changed row of an item that has its links.
    pub fn routes(&self, item: ItemId) -> Result<Vec<Route>, TooManyPaths> {
        let mut routes = Vec::new();
        for link in &self.chosen[&item] {
            routes.extend(self.routes_by(item, link)?);
            if routes.len() > MAX_PATHS {
                return Err(TooManyPaths);
            }
        }
        Ok(routes)
    }

    fn routes_by(&self, item: ItemId, link: &Link) -> Result<Vec<Route>, TooManyPaths> {
        let start = Route {
            table: self.table(item),
            values: self.written(&link.own),
            hops: Vec::new(),
            positions: Vec::new(),
        };
        let (next, matched) = match &link.target {
            Target::Key(positions) => {
                let positions = positions.clone();
                return Ok(vec![Route { positions, ..start }]);
            }
            Target::Table(next, matched) => (*next, matched),
            Target::OwnRows(matched) => (item, matched),
        };

        let mut routes = Vec::new();
        for onward_link in &self.chosen[&next] {
            if matches!(onward_link.target, Target::OwnRows(_)) {
                continue;
            }
            for onward in self.routes_by(next, onward_link)? {
                let mut hops = vec![RouteHop {
                    table: onward.table,
                    matched: self.written(matched),
                    tree: self.tree_of(next),
                    values: onward.values,
                }];
                hops.extend(onward.hops);
                routes.push(Route {
                    hops,
                    positions: onward.positions,
                    ..start.clone()
                });
            }
            if routes.len() > MAX_PATHS {
                return Err(TooManyPaths);
            }
        }
        Ok(routes)
    }

    fn tree_of(&self, item: ItemId) -> Option<(Vec<String>, Vec<String>)> {
        self.chosen[&item]
            .iter()
            .find_map(|link| match &link.target {
                Target::OwnRows(others) => Some((self.written(&link.own), self.written(others))),
                _ => None,
            })
    }

    fn table(&self, item: ItemId) -> TableName {
        self.model
            .table(item)
            .expect("only a table has links")
            .clone()
    }

    fn written(&self, values: &[Value]) -> Vec<String> {
        let each = values.iter();
        each.map(|value| written(self.model, self.grammar, value))
            .collect()
    }
}

/// Writes a value over one table as a spec writes a side of a join.
pub fn written(model: &Model, grammar: &Grammar, value: &Value) -> String {
    let column_sql = |column| (grammar.identifier)(&model.column(column).name);
    match value {
        Value::Column(column) => model.column(*column).name.clone(),
        Value::Elements(array) => written(model, grammar, array),
        Value::Call(_) => value.sql(&column_sql),
        _ => format!("({})", value.sql(&column_sql)),
    }
}
