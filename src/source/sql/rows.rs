//! The FROM and WHERE clauses that find a node's rows.
//!
//! What a node's expressions read of a child is a lateral subquery, so the database computes every
//! value, however many entries it rests on. For example, a field `stock.total > 0` adds a subquery
//! over the child `stock`, which gives its aggregate `total` under the alias of that reference.

use super::{
    order::OrderTerm,
    stored::{self, BoundSql, ReferenceSet},
    syntax::Syntax,
};
use crate::{
    api::Shape,
    document::{
        plan::{Node, Output, Plan, Target},
        types::Type,
    },
    source::text::{list, where_clause},
};

/// Whose rows are to be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Given {
    /// The rows of the keys that are passed with the statement.
    Keys,
    /// The rows that join the current row of the enclosing query.
    ParentRow,
}

/// How one dialect words the parts of those clauses.
pub trait RowSyntax: Syntax {
    /// Returns a FROM clause that pairs each key's position with the node's rows, whether or not
    /// they count.
    fn joined(&self, plan: &Plan, index: usize, given: Given) -> String;

    /// Returns the condition that the parent's row has a row of this node that counts.
    fn has_row(&self, rows: NodeRows) -> String;

    /// Returns the condition that a FROM clause gives any row.
    fn has_any(&self, from: &str) -> String;

    /// Returns a child's value as the type that its reader was checked with.
    fn typed(&self, value: &str, ty: &Type) -> String;

    /// Returns an aggregate that makes a list of a child's values.
    fn list_of(&self, value: &str, ty: &Type) -> String;

    /// Returns a subquery with its alias, whose one row has these aggregates of the child. Each is
    /// named after its reference.
    fn totals(&self, child: NodeRows, aggregates: &[ChildOutput]) -> String;

    /// Returns one term for ORDER BY.
    fn order_term(&self, term: OrderTerm) -> String;

    /// Returns what follows ORDER BY in a subquery whose order must be kept.
    fn limit_clause(&self, limit: Option<i32>) -> String;
}

/// A field or an aggregate of a child, which its parent reads.
pub struct ChildOutput<'a> {
    /// The position of the reference to it, among the parent's references.
    pub reference: usize,
    pub output: &'a Output,
}

/// Writes the SQL for the rows of one node.
#[derive(Clone, Copy)]
pub struct NodeRows<'a> {
    syntax: &'a dyn RowSyntax,
    pub plan: &'a Plan,
    pub index: usize,
    pub node: &'a Node,
}

impl<'a> NodeRows<'a> {
    pub fn new(syntax: &'a dyn RowSyntax, plan: &'a Plan, index: usize) -> Self {
        Self {
            syntax,
            plan,
            index,
            node: &plan.nodes[index],
        }
    }

    /// Binds one of the node's stored expressions.
    pub fn bind(self, stored: &str) -> BoundSql {
        BoundSql::new(self.syntax, &self.node.references, stored)
    }

    /// Returns the node's `where`, bound, if it has one.
    pub fn filter(self) -> Option<BoundSql> {
        self.node.filter.as_ref().map(|filter| self.bind(filter))
    }

    /// Returns the list for ORDER BY. Rows come key by key, and ancestors from the top down.
    pub fn order(self) -> BoundSql {
        let no_references = ReferenceSet::new();
        let mut order = BoundSql::default();
        order.push(&self.syntax.position(), &no_references);
        if self.node.ancestors.is_some() {
            let topmost_first = format!("{} desc", self.syntax.alias("depth"));
            order.push(&topmost_first, &no_references);
        }

        for stored in &self.node.order {
            let term = stored::order_term(self.syntax.lexer(), stored);
            let value = self.bind(term.expression);
            let bound = OrderTerm {
                expression: &value.sql,
                sorting: term.sorting,
            };
            order.push(&self.syntax.order_term(bound), &value.reads);
        }
        order
    }

    /// Returns the conditions under which a row counts.
    ///
    /// A child's `required` is one of them, so that the node's limit and aggregates see only the
    /// rows that count.
    pub fn conditions(self) -> Vec<String> {
        let mut conditions = Vec::new();
        if let Some(filter) = self.filter() {
            conditions.push(filter.sql);
        }
        for child in self.required_children() {
            conditions.push(self.syntax.has_row(child));
        }
        conditions
    }

    pub fn required_children(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| child.node.required)
    }

    /// Returns a FROM clause with all the node's rows, whether or not they count.
    pub fn joined(self, given: Given) -> String {
        self.syntax.joined(self.plan, self.index, given)
    }

    /// Narrows `joined` to the rows that count, and adds the children's values in `reads`.
    pub fn counting(self, joined: String, reads: &ReferenceSet) -> String {
        self.meeting(joined, reads, self.conditions())
    }

    /// Narrows `joined` to the rows that meet the conditions. Adds the children's values that are
    /// in `reads`, or that the node's filter reads.
    pub fn meeting(self, joined: String, reads: &ReferenceSet, conditions: Vec<String>) -> String {
        let mut reads = reads.clone();
        if let Some(filter) = self.filter() {
            reads.extend(filter.reads);
        }

        let mut from = joined;
        for child in self.children() {
            let ChildReads { fields, aggregates } = ChildReads::of(self.node, child.node, &reads);
            if !fields.is_empty() {
                let subquery = child.fields_for_parent(&fields);
                let alias = self.syntax.alias(&format!("fields{}", child.index));
                from += &format!(" left join lateral ({subquery}) as {alias} on true");
            }
            if !aggregates.is_empty() {
                let subquery = self.syntax.totals(child, &aggregates);
                from += &format!(" left join lateral {subquery} on true");
            }
        }
        from + &where_clause(conditions)
    }

    /// Returns what follows SELECT in a subquery that hands the rows to aggregates in order. It has
    /// the table's columns that are in use, and the references in `reads`.
    pub fn sorted_for_aggregates(self, joined: String, reads: &ReferenceSet) -> String {
        let mut columns = Vec::new();
        if let Some(derived) = &self.node.derived {
            for column in &derived.columns {
                columns.push(self.syntax.identifier(&column.name));
            }
        } else if let Some(table) = self.plan.table(&self.node.table) {
            for name in table.columns.keys() {
                columns.push(self.syntax.identifier(name));
            }
        }
        for &position in reads {
            columns.push(self.syntax.reference(position));
        }

        let order = self.order();
        let all_reads = reads | &order.reads;
        let from = self.counting(joined, &all_reads);
        format!("{} from {from} order by {}", list(columns), order.sql)
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let children = self.plan.children(self.index);
        children.map(move |child| Self::new(self.syntax, self.plan, child))
    }

    /// Returns a query with one row for the parent's row: this node's values, or lists of them.
    fn fields_for_parent(self, fields: &[ChildOutput]) -> String {
        let is_list = self.node.shape == Shape::List;

        let mut values = BoundSql::default();
        let mut cells = Vec::new();
        for ChildOutput { reference, output } in fields {
            // ORDER BY prefers the select list's names, so these must differ from the names of this
            // node's own references.
            let name = self.syntax.alias(&format!("c{reference}"));
            let value = self.bind(&output.sql);
            let typed = self.syntax.typed(&value.sql, &output.ty);
            values.push(&format!("{typed} as {name}"), &value.reads);

            let cell = if is_list {
                self.syntax.list_of(&name, &output.ty)
            } else {
                name
            };
            cells.push(format!("{cell} as {}", self.syntax.reference(*reference)));
        }

        let order = self.order();
        let reads = &values.reads | &order.reads;
        let from = self.counting(self.joined(Given::ParentRow), &reads);
        let limit = if is_list { self.node.limit } else { Some(1) };
        format!(
            "select {} from (select {} from {from} order by {}{}) as {}",
            list(cells),
            values.sql,
            order.sql,
            self.syntax.limit_clause(limit),
            self.syntax.alias("rows"),
        )
    }
}

/// What some SQL of a node reads of one child.
#[derive(Default)]
struct ChildReads<'a> {
    fields: Vec<ChildOutput<'a>>,
    aggregates: Vec<ChildOutput<'a>>,
}

impl<'a> ChildReads<'a> {
    fn of(parent: &Node, child: &'a Node, reads: &ReferenceSet) -> Self {
        let mut found = Self::default();
        for &reference in reads {
            match &parent.references[reference].target {
                Target::Field { child: entry, name } if *entry == child.name => {
                    let mut outputs = child.fields.iter().chain(&child.value);
                    if let Some(output) = outputs.find(|output| output.name == *name) {
                        found.fields.push(ChildOutput { reference, output });
                    }
                }
                Target::Aggregate { child: entry, name } if *entry == child.name => {
                    let mut outputs = child.aggregates.iter();
                    if let Some(output) = outputs.find(|output| output.name == *name) {
                        found.aggregates.push(ChildOutput { reference, output });
                    }
                }
                _ => {}
            }
        }
        found
    }
}
