//! A plan in the making: its problems so far, and the tables and columns that it uses.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::Reason,
    document::{
        plan::{Column, Plan, Reference, TableName, TableUse},
        types::{Kind, Type},
    },
    fault::{Fault, Result},
    source::{
        dialect::Dialect,
        schema::{Catalog, Object, Table},
        text::list,
    },
};

/// The plan is whole only if there are no problems. Its `tables` can be checked either way.
#[derive(Debug, Default)]
pub struct Draft {
    pub plan: Plan,
    pub problems: Vec<Fault>,
    pub missing_indexes: BTreeSet<MissingIndex>,
    /// The nodes of which a parent row has at most one row, so that their order makes no difference.
    pub single_nodes: BTreeSet<usize>,
    /// What its expressions name.
    pub objects: BTreeSet<Object>,
}

/// A side of a join that no index serves.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MissingIndex {
    pub table: TableName,
    /// Its columns or expressions, as they were written.
    pub joined_by: Vec<String>,
    /// What follows the table's name in CREATE INDEX. `None` if the database would index none of them.
    pub definition: Option<String>,
    /// The index would make the database refuse a row on which its expression fails.
    pub can_refuse_rows: bool,
}

pub(super) struct Planner<'a> {
    pub dialect: &'a dyn Dialect,
    pub catalog: &'a Catalog,
    pub own_schema: Option<&'a str>,
    /// The name of the entry in hand.
    pub entry: &'a str,
    /// What its expressions have read of other entries so far.
    pub references: Vec<Reference>,
    pub draft: Draft,
}

impl<'a> Planner<'a> {
    pub(super) fn refuse(&mut self, reason: Reason, problem: impl std::fmt::Display) {
        self.draft.problems.push(Fault::new(
            reason,
            format!("Entry {}: {problem}", self.entry),
        ));
    }

    pub(super) fn accept<T>(&mut self, result: Result<T>) -> Option<T> {
        result
            .map_err(|fault| self.refuse(fault.reason, &fault.message))
            .ok()
    }

    pub(super) fn table(&mut self, written: &str) -> Option<&'a Table> {
        let table = self.accept(self.catalog.tables[written].as_ref().map_err(Fault::clone))?;
        self.table_use(table);
        Some(table)
    }

    pub(super) fn table_use(&mut self, table: &Table) -> &mut TableUse {
        let tables = &mut self.draft.plan.tables;
        let at = tables
            .iter()
            .position(|known| known.name == table.name)
            .unwrap_or_else(|| {
                tables.push(TableUse {
                    name: table.name.clone(),
                    entry: self.entry.into(),
                    other_entries: BTreeMap::new(),
                    columns: BTreeMap::new(),
                    identity: BTreeSet::new(),
                    full_identity: table.has_full_identity,
                    ambiguous: BTreeSet::new(),
                });
                tables.len() - 1
            });
        &mut tables[at]
    }

    pub(super) fn find_column(&mut self, table: &Table, name: &str) -> Option<Column> {
        let column = table.column(name).map(Column::from);
        if column.is_none() {
            let known = list(table.columns.iter().take(40).map(|column| &column.name));
            self.refuse(
                Reason::UnknownColumn,
                format!("{} has no column {name}; use one of: {known}", table.name),
            );
        }
        column
    }

    pub(super) fn column(&mut self, table: &Table, name: &str) -> Option<Column> {
        let column = self.find_column(table, name)?;
        let entry = self.entry;
        let used = self.table_use(table);
        let is_new = used.columns.insert(name.into(), column.clone()).is_none();
        if used.entry == entry {
            used.other_entries.remove(name);
        } else if is_new {
            used.other_entries.insert(name.into(), entry.into());
        }
        Some(column)
    }

    pub(super) fn columns(&mut self, table: &Table, names: &[String]) -> Option<Vec<Column>> {
        let each: Vec<_> = names.iter().map(|name| self.column(table, name)).collect();
        each.into_iter().collect()
    }

    /// Marks columns whose values are taken from events.
    pub(super) fn follow(&mut self, table: &Table, columns: &[Column]) {
        self.follow_if(table, columns, |dialect, ty| dialect.can_be_key(ty));
    }

    pub(super) fn follow_if(
        &mut self,
        table: &Table,
        columns: &[Column],
        is_readable: fn(&dyn Dialect, &Type) -> bool,
    ) {
        for Column { name, ty, .. } in columns {
            if table
                .column(name)
                .is_some_and(|column| !column.is_in_events)
            {
                let problem = "is generated, and events do not carry it; use the columns that it is made from";
                self.refuse(
                    Reason::UnsupportedKey,
                    format!("{}.{name} {problem}", table.name),
                );
            } else if !is_readable(self.dialect, ty) {
                let problem = "which cannot be read back from an event; use another column";
                let ty = self.dialect.type_name(ty);
                self.refuse(
                    Reason::UnsupportedKey,
                    format!("{}.{name} has type {ty}, {problem}", table.name),
                );
            }
            self.table_use(table).identity.insert(name.clone());
        }
    }

    pub(super) fn dated(&mut self, column: Column, key: &str) -> Option<Column> {
        if column.ty.kind != Kind::Date || column.ty.array {
            self.refuse(
                Reason::InvalidSpec,
                format!(
                    "{key} needs a date or timestamp column, and {} is neither",
                    column.name
                ),
            );
            return None;
        }
        Some(column)
    }

    pub(super) fn key(&mut self, table: &Table) -> Option<Vec<Column>> {
        let Some(key) = table.key() else {
            let fix = "add a primary key, or a unique index on NOT NULL columns";
            self.refuse(
                Reason::NoKey,
                format!("{} has no key to tell its rows apart; {fix}", table.name),
            );
            return None;
        };
        self.columns(table, key)
    }
}

pub(super) fn column_names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}
