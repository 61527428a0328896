//! The statements that list the ids of a root which is a view or a query.
//!
//! The ids come from the root's *id sources* if it has any, so that a page of them costs one walk
//! along an index for each branch of a union. Otherwise they come from the view or the query.

use super::syntax::Syntax;
use crate::{
    document::{
        key::{Key, KeyRange},
        plan::{Column, Plan},
    },
    source::{
        direction::Direction,
        statements::IdListing,
        text::{list, where_clause},
    },
};

/// How one dialect words the parts of those statements.
pub trait IdSyntax: Syntax {
    /// Returns SQL for a column's value that sorts in the same order in which it compares.
    fn sort_value(&self, column: &Column) -> String;

    /// Returns the condition that some columns, taken as a row, compare so with these values. The
    /// operator is `>`, `<`, `<=` or `=`.
    fn compare_row(&self, columns: &[Column], operator: &str, values: &[&str]) -> String;
}

/// Rows that have the columns of the plan's id, under the id's own names.
struct Branch {
    /// A table or a subquery, for a FROM clause.
    rows: String,
    /// How many of the first columns of the range key are constants in this branch.
    leading_constants: usize,
}

/// Returns a query for some ids of the root.
pub fn listing(syntax: &dyn IdSyntax, plan: &Plan, listing: &IdListing) -> String {
    let writer = ListingWriter { syntax, plan };
    let branches = branches(syntax, plan);
    let mut selects = Vec::new();
    match *listing {
        IdListing::Page {
            range,
            offset,
            limit,
        } => {
            for branch in &branches {
                let conditions = writer.within(branch, range);
                selects.push(writer.first_ids(branch, conditions, "asc", offset + limit));
            }
            let ids = select_ids(syntax, plan, &selects);
            let order = writer.order("asc");
            return format!("{ids} order by {order} limit {limit} offset {offset}");
        }
        IdListing::Ends => {
            for branch in &branches {
                selects.push(writer.first_ids(branch, Vec::new(), "asc", 1));
                selects.push(writer.first_ids(branch, Vec::new(), "desc", 1));
            }
        }
        IdListing::Beside {
            places,
            direction,
            rows,
        } => {
            for branch in &branches {
                for place in places {
                    let beside = writer.beside(branch, place, direction);
                    selects.push(writer.first_ids(branch, beside, direction.order(), rows));
                }
            }
        }
    }
    select_ids(syntax, plan, &selects)
}

/// Returns a query for the ids of all the root's rows, whether the root is a table or not.
pub fn all(syntax: &dyn Syntax, plan: &Plan) -> String {
    let root = &plan.nodes[0];
    if root.derived.is_none() {
        let texts = list(syntax.key_texts(&plan.id));
        return format!("select {texts} from {}", syntax.table(&root.table));
    }

    let names = id_names(syntax, plan);
    let branches = branches(syntax, plan).into_iter();
    let selects: Vec<String> = branches
        .map(|branch| format!("(select distinct {names} from {})", branch.rows))
        .collect();
    select_ids(syntax, plan, &selects)
}

fn branches(syntax: &dyn Syntax, plan: &Plan) -> Vec<Branch> {
    let sources = plan.derived_root().map_or(&[][..], |root| &root.id_sources);
    if sources.is_empty() {
        return vec![Branch {
            rows: syntax.rows_of(&plan.nodes[0]),
            leading_constants: 0,
        }];
    }

    let mut branches = Vec::new();
    for source in sources {
        let pairs = || source.id.iter().zip(&plan.id);
        let values = pairs().map(|(value, id)| {
            format!(
                "{} as {}",
                syntax.column(value),
                syntax.identifier(&id.name)
            )
        });
        let is_constant =
            |key: &&Column| pairs().any(|(value, id)| id == *key && value.reads().is_empty());

        let table = syntax.table(&source.table);
        branches.push(Branch {
            rows: format!(
                "(select {} from {table}) as {}",
                list(values),
                syntax.alias("ids")
            ),
            leading_constants: plan.range_key.iter().take_while(is_constant).count(),
        });
    }
    branches
}

/// Returns a query for the distinct ids that some queries in parentheses give, as parts of keys.
fn select_ids(syntax: &dyn Syntax, plan: &Plan, selects: &[String]) -> String {
    // Without a name of ours, `id::text` would be named id, and ORDER BY would sort the text.
    let texts = syntax.key_texts(&plan.id).into_iter().zip(1..);
    let cells =
        texts.map(|(text, number)| format!("{text} as {}", syntax.alias(&format!("c{number}"))));
    let found = syntax.alias("found");
    format!(
        "select {} from ({}) as {found}",
        list(cells),
        selects.join(" union ")
    )
}

fn id_names(syntax: &dyn Syntax, plan: &Plan) -> String {
    list(plan.id.iter().map(|column| syntax.column(column)))
}

struct ListingWriter<'a> {
    syntax: &'a dyn IdSyntax,
    plan: &'a Plan,
}

impl ListingWriter<'_> {
    /// Returns a query, in parentheses, for the first ids of a branch that meet the conditions.
    fn first_ids(
        &self,
        branch: &Branch,
        mut conditions: Vec<String>,
        direction: &str,
        limit: usize,
    ) -> String {
        for column in &self.plan.id {
            conditions.push(format!("{} is not null", self.syntax.column(column)));
        }
        format!(
            "(select distinct {} from {}{} order by {} limit {limit})",
            id_names(self.syntax, self.plan),
            branch.rows,
            where_clause(conditions),
            self.order(direction)
        )
    }

    fn order(&self, direction: &str) -> String {
        let key = self.plan.range_key.iter();
        list(key.map(|column| format!("{} {direction}", self.syntax.sort_value(column))))
    }

    fn within(&self, branch: &Branch, range: &KeyRange) -> Vec<String> {
        let mut conditions = Vec::new();
        if let Some(after) = &range.after {
            conditions.push(self.compare(branch, after, ">", ">"));
        }
        if let Some(until) = &range.until {
            conditions.push(self.compare(branch, until, "<", "<="));
        }
        conditions
    }

    /// Returns the conditions for the rows beside a place. A place has rows beside it only in the
    /// branches that have its constants.
    fn beside(&self, branch: &Branch, place: &Key, direction: Direction) -> Vec<String> {
        let values: Vec<&str> = place.parts().collect();
        let (constants, columns) = self.plan.range_key.split_at(branch.leading_constants);
        let (of_constants, of_columns) = values.split_at(branch.leading_constants);

        let mut conditions =
            vec![
                self.syntax
                    .compare_row(columns, direction.operator(), of_columns),
            ];
        if !constants.is_empty() {
            conditions.push(self.syntax.compare_row(constants, "=", of_constants));
        }
        conditions
    }

    /// Compares the range key with a bound. The constants are compared apart from the columns, so
    /// that the database can settle that part beforehand, and use an index for the rest.
    fn compare(&self, branch: &Branch, bound: &Key, strict: &str, operator: &str) -> String {
        let syntax = self.syntax;
        let values: Vec<&str> = bound.parts().collect();
        let (constants, columns) = self.plan.range_key.split_at(branch.leading_constants);
        let (of_constants, of_columns) = values.split_at(branch.leading_constants);

        let rest = syntax.compare_row(columns, operator, of_columns);
        if constants.is_empty() {
            return rest;
        }
        let is_beyond = syntax.compare_row(constants, strict, of_constants);
        let is_level = syntax.compare_row(constants, "=", of_constants);
        format!("({is_beyond} or ({is_level} and {rest}))")
    }
}
