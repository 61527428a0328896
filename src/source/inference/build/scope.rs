//! The names that can be used at one place of a query.

use sqlparser::ast::Cte;

use crate::source::{
    inference::{
        model::ItemColumn,
        syntax::named,
        value::{ItemId, Value},
    },
    sql::grammar::Grammar,
};

/// The names of one level of a query, with those of the levels around it.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub(super) level: Level<'s>,
    pub(super) outer: Option<&'s Scope<'s>>,
}

#[derive(Clone, Copy)]
pub(super) enum Level<'s> {
    Nothing,
    Columns(&'s Names),
    Ctes {
        ctes: &'s [Cte],
        is_recursive: bool,
    },
    /// Within a recursive CTE, its own name stands for its rows so far.
    Recursion(&'s Recursion),
}

pub(super) struct Recursion {
    pub name: String,
    /// The CTE's own item.
    pub item: ItemId,
    /// The CTE's columns, or `None` while its first branch is being built.
    pub columns: Option<Vec<ItemColumn>>,
}

/// The tables and columns of a FROM clause, or of a part of one.
#[derive(Clone, Default)]
pub struct Names {
    pub(super) tables: Vec<NamedTable>,
    /// The columns that need no qualifier, in the order of `*`.
    pub(super) columns: Columns,
}

#[derive(Clone)]
pub(super) struct NamedTable {
    pub alias: String,
    /// Set for a table or a view that goes by its own name.
    pub schema: Option<String>,
    pub columns: Columns,
}

#[derive(Clone, Default)]
pub(super) struct Columns {
    pub known: Vec<NamedValue>,
    /// Whether there may be further columns, as after a function with no list of columns.
    pub has_unknown: bool,
}

#[derive(Clone)]
pub(super) struct NamedValue {
    pub name: String,
    pub value: Option<Value>,
}

impl<'s> Scope<'s> {
    pub const EMPTY: Scope<'static> = Scope {
        level: Level::Nothing,
        outer: None,
    };

    /// Returns the scope of an expression that can read just these columns.
    pub fn of(names: &'s Names) -> Self {
        Self {
            level: Level::Columns(names),
            outer: None,
        }
    }

    pub(super) fn with(&'s self, level: Level<'s>) -> Self {
        Self {
            level,
            outer: Some(self),
        }
    }

    /// Returns this scope and each scope around it, from the innermost outwards.
    pub(super) fn outwards(&self) -> impl Iterator<Item = &Scope<'s>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    /// Returns the value of a name such as `price` or `offers.price`, if that is certain.
    pub(super) fn resolve(&self, grammar: &Grammar, parts: &[String]) -> Option<Value> {
        let (column, qualifiers) = parts.split_last()?;
        for scope in self.outwards() {
            let Level::Columns(names) = scope.level else {
                continue;
            };

            if !qualifiers.is_empty() {
                match names.tables_named(grammar, qualifiers)[..] {
                    [] => continue,
                    [table] => return table.columns.value(grammar, column),
                    _ => return None,
                }
            }
            if names.columns.has_unknown || !names.columns.named(grammar, column).is_empty() {
                return names.columns.value(grammar, column);
            }
        }
        None
    }
}

impl Names {
    pub(super) fn of_table(table: NamedTable) -> Self {
        Self {
            columns: table.columns.clone(),
            tables: vec![table],
        }
    }

    /// Returns these names followed by the `others`.
    pub(super) fn and(&self, others: &Self) -> Self {
        let mut both = self.clone();
        both.tables.extend_from_slice(&others.tables);
        both.columns.known.extend_from_slice(&others.columns.known);
        both.columns.has_unknown |= others.columns.has_unknown;
        both
    }

    /// Returns the tables that `alias` or `schema.table` can stand for.
    pub(super) fn tables_named(&self, grammar: &Grammar, parts: &[String]) -> Vec<&NamedTable> {
        let Some((alias, schemas)) = parts.split_last() else {
            return Vec::new();
        };
        let mut tables = named(grammar, self.tables.iter(), |table| &table.alias, alias);
        tables.retain(|table| match (schemas.last(), &table.schema) {
            (Some(wanted), Some(schema)) => wanted.eq_ignore_ascii_case(schema),
            _ => true,
        });
        tables
    }
}

impl Columns {
    /// Returns an item's columns under these names.
    pub fn of_item(item: ItemId, names: impl IntoIterator<Item = String>) -> Self {
        let known = names
            .into_iter()
            .enumerate()
            .map(|(position, name)| NamedValue {
                name,
                value: Some(Value::column(item, position)),
            });
        Self {
            known: known.collect(),
            has_unknown: false,
        }
    }

    pub fn named(&self, grammar: &Grammar, name: &str) -> Vec<&NamedValue> {
        named(grammar, self.known.iter(), |column| &column.name, name)
    }

    /// Returns the value of the one column that has this name.
    pub fn value(&self, grammar: &Grammar, name: &str) -> Option<Value> {
        match self.named(grammar, name)[..] {
            [column] => column.value.clone(),
            _ => None,
        }
    }
}
