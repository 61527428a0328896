//! A query, reduced to what decides which rows of its tables can affect a row of its result.
//!
//! An *item* is anything that stands in a FROM clause, or any subquery in an expression. A view or
//! a CTE is copied to each place that names it, so every place at which a table is read is an item
//! of its own.

use super::value::{ColumnRef, ItemId, Value};
use crate::{
    document::plan::{ClockSide, TableName},
    source::sql::grammar::Comparison,
};

/// A value that has grown past this many parts counts as not understood. Each level of subqueries
/// can double a value's size.
const MAX_VALUE_SIZE: usize = 100;

#[derive(Default)]
pub struct Model {
    pub items: Vec<Item>,
    /// Each comparison with the clock, by its other side.
    pub clock_comparisons: Vec<(Value, ClockSide)>,
    /// Whether the clock is read anywhere else.
    pub has_other_clock_use: bool,
}

pub struct Item {
    pub kind: ItemKind,
    pub columns: Vec<ItemColumn>,
    /// Whether a row of nulls can stand in for the item's rows, as in an outer join.
    pub is_nullable: bool,
}

pub enum ItemKind {
    Table(TableName),
    Subquery(Relation),
    /// A recursive CTE. Its `step` reads the rows that it has so far as the item `earlier_rows`.
    Recursive {
        start: Relation,
        step: Relation,
        earlier_rows: ItemId,
    },
    /// The rows so far of the recursive CTE that is this item.
    EarlierRows(ItemId),
    /// A function, or anything else whose rows are not understood.
    Unknown,
}

#[derive(Clone, Default)]
pub struct ItemColumn {
    pub name: String,
    pub comparison: Comparison,
    /// Whether the column of a table is NOT NULL.
    pub is_not_null: bool,
    /// Whether the column of a subquery is just NULL. In a union it takes another branch's type.
    pub is_null: bool,
    /// Whether the branches of a union may give the column in several types. An expression can then
    /// have another result over the column than over a branch's own value.
    pub is_converted: bool,
}

pub enum Relation {
    Select(Box<Select>),
    /// A UNION, an INTERSECT or an EXCEPT.
    SetOperation {
        branches: Vec<Relation>,
        /// Each row of the result comes from one of this many first branches.
        giving_branches: usize,
        /// Whether equal rows count as one, as in anything but UNION ALL.
        merges_rows: bool,
    },
    /// A relation under LIMIT, OFFSET or FETCH. Any of its rows can push another out.
    Limited(Box<Relation>),
    Unknown,
}

pub struct Select {
    pub from: Option<FromTree>,
    pub filter: Condition,
    /// The select list. A value that is not understood is `None`.
    pub outputs: Vec<Option<Value>>,
    pub partitioning: Partitioning,
    /// Whether GROUP BY, DISTINCT or a window takes rows with equal values together.
    pub merges_rows: bool,
    /// The subqueries outside WHERE and ON.
    pub subqueries: Vec<Subquery>,
}

/// The values by which a SELECT's rows fall into parts that have no effect on each other.
pub enum Partitioning {
    /// Any value of the select list that is no aggregate.
    ByAnyOutput,
    /// Only these values, as with PARTITION BY. An aggregate over all rows has none.
    By(Vec<Value>),
}

pub enum FromTree {
    Item(ItemId),
    Join(Box<JoinTree>),
}

pub struct JoinTree {
    pub left: FromTree,
    pub right: FromTree,
    /// Whether a row of the left side stays if it has no match, as in a left or a full join.
    pub keeps_left: bool,
    pub keeps_right: bool,
    pub on: Condition,
}

/// What is known to hold for each row that meets a WHERE or an ON.
#[derive(Default)]
pub struct Condition {
    pub equalities: Vec<Equality>,
    /// For each OR, the equalities of each of its sides.
    pub alternatives: Vec<Vec<Vec<Equality>>>,
    pub subqueries: Vec<Subquery>,
}

#[derive(Clone, Debug)]
pub struct Equality {
    pub left: Value,
    pub right: Value,
    /// Whether both sides are of one class, so that the equality can be chained with others.
    pub is_exact: bool,
}

/// A subquery in an expression.
pub struct Subquery {
    pub item: ItemId,
    /// For `x in (select y ...)`, the equality of `x` and `y`.
    pub membership: Vec<Equality>,
    /// Whether false and null have the same effect here, as they do for a term of WHERE.
    pub treats_null_as_false: bool,
}

impl Model {
    pub fn column(&self, column: ColumnRef) -> &ItemColumn {
        &self.items[column.item].columns[column.position]
    }

    /// Returns the table that an item reads, if it is a table.
    pub fn table(&self, item: ItemId) -> Option<&TableName> {
        match &self.items[item].kind {
            ItemKind::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn comparison(&self, value: &Value) -> Comparison {
        match value {
            Value::Column(column) => return self.column(*column).comparison.clone(),
            Value::Extreme(value) => return self.comparison(value),
            Value::Coalesce(values) => {
                let first = self.comparison(&values[0]);
                let mut variable = values.iter().filter(|value| !value.is_constant());
                if variable.all(|value| self.comparison(value) == first) {
                    return first;
                }
            }
            _ => {}
        }

        let columns = value.columns();
        let reads_loose_column = columns
            .iter()
            .any(|&column| self.column(column).comparison.is_loose);
        let sql = value.sql(&|_| String::new()).to_lowercase();
        let is_loose = reads_loose_column || sql.contains("collate") || sql.contains("citext");

        let cast_to = match value {
            Value::Call(call) if !is_loose => call.cast_to.as_deref(),
            _ => None,
        };
        let class = match cast_to {
            Some("text") => Some("text".into()),
            Some("integer" | "bigint" | "smallint") => Some("integer".into()),
            _ => None,
        };
        Comparison {
            class,
            is_loose,
            is_text: cast_to == Some("text"),
        }
    }

    /// Returns the equality of two values.
    pub fn equality(&self, left: Value, right: Value) -> Equality {
        let class = self.comparison(&left).class;
        let is_exact = class.is_some() && class == self.comparison(&right).class;
        Equality {
            left,
            right,
            is_exact,
        }
    }

    /// Returns true if the value is null unless it comes from real rows. A value such as
    /// `coalesce(brand.id, 0)` fails this test after an outer join, since no brand has given the 0.
    pub fn comes_from_rows(&self, value: &Value) -> bool {
        let columns = value.columns();
        let reads_nullable_item = columns
            .iter()
            .any(|column| self.items[column.item].is_nullable);
        !value.has_extreme() && (value.is_strict() || !reads_nullable_item)
    }

    /// Rewrites a value that reads an item, in terms of one SELECT that gives that item's rows.
    /// Returns `None` if an output that it reads is not understood.
    pub fn look_inside(&self, value: &Value, item: ItemId, select: &Select) -> Option<Value> {
        let is_plain = value.as_column().is_some();
        let inside = value.replace(&|column| {
            if column.item != item {
                return Some(Value::Column(column));
            }
            if self.column(column).is_converted && !is_plain {
                return None;
            }
            select.outputs.get(column.position)?.clone()
        })?;
        if inside.size() > MAX_VALUE_SIZE {
            return None;
        }
        Some(inside)
    }

    /// Returns true if the value is known never to be null.
    pub fn is_never_null(&self, value: &Value) -> bool {
        match value {
            Value::Constant(_) => true,
            Value::Call(call) if call.cast_to.is_some() => self.is_never_null(&call.arguments[0]),
            Value::Coalesce(values) => values.iter().any(|value| self.is_never_null(value)),
            Value::Column(column) if !self.items[column.item].is_nullable => {
                self.is_column_never_null(*column)
            }
            _ => false,
        }
    }

    fn is_column_never_null(&self, column: ColumnRef) -> bool {
        let ItemKind::Subquery(relation) = &self.items[column.item].kind else {
            return self.column(column).is_not_null;
        };
        relation.giving_selects().into_iter().all(|select| {
            let output = select.and_then(|select| select.outputs.get(column.position)?.as_ref());
            output.is_some_and(|output| self.is_never_null(output))
        })
    }
}

impl Relation {
    /// Makes every output count as not understood, for a relation whose columns are in doubt.
    pub fn forget_outputs(&mut self) {
        match self {
            Self::Select(select) => select.outputs.clear(),
            Self::SetOperation { branches, .. } => {
                branches.iter_mut().for_each(Self::forget_outputs);
            }
            Self::Limited(relation) => relation.forget_outputs(),
            Self::Unknown => {}
        }
    }

    /// Returns each SELECT from which rows of the result can come, or `None` for one that is not
    /// understood.
    pub fn giving_selects(&self) -> Vec<Option<&Select>> {
        match self {
            Self::Select(select) => vec![Some(select)],
            Self::SetOperation {
                branches,
                giving_branches,
                ..
            } => branches[..*giving_branches]
                .iter()
                .flat_map(Self::giving_selects)
                .collect(),
            Self::Limited(relation) => relation.giving_selects(),
            Self::Unknown => vec![None],
        }
    }
}

impl Select {
    /// Returns the equalities of WHERE and of the inner joins that hold for every row.
    pub fn equalities(&self) -> Vec<&Equality> {
        let mut equalities: Vec<&Equality> = self.filter.equalities.iter().collect();
        let mut pending: Vec<&FromTree> = self.from.iter().collect();
        while let Some(tree) = pending.pop() {
            let FromTree::Join(join) = tree else {
                continue;
            };
            if !join.keeps_left && !join.keeps_right {
                equalities.extend(&join.on.equalities);
            }
            if !join.keeps_right {
                pending.push(&join.left);
            }
            if !join.keeps_left {
                pending.push(&join.right);
            }
        }
        equalities
    }
}

impl FromTree {
    pub fn items(&self) -> Vec<ItemId> {
        match self {
            Self::Item(item) => vec![*item],
            Self::Join(join) => [join.left.items(), join.right.items()].concat(),
        }
    }
}
